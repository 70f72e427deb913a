//! Policies by name, and a scheduler as one for each choice.

use std::fmt;

use weir_wire::plugin::{About, Values};

use super::data::Data;
use super::dispatch::Dispatch;
use super::order::Order;
use super::place::Placement;
use super::plan::Plan;
use super::speculate::Speculation;

/// A question that a policy answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Choice {
    /// Which job goes next?
    Order,
    /// Which task goes where?
    Place,
    /// Who decides, when, and on what view?
    Dispatch,
    /// What is copied or started again?
    Speculate,
    /// What is a job promised, and what limits it?
    Plan,
    /// Which blocks are cached or copied?
    Data,
}

impl Choice {
    /// All of them.
    pub const ALL: &[Self] = &[
        Self::Order,
        Self::Place,
        Self::Dispatch,
        Self::Speculate,
        Self::Plan,
        Self::Data,
    ];

    /// Its key in scenarios.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Order => "order",
            Self::Place => "place",
            Self::Dispatch => "dispatch",
            Self::Speculate => "speculate",
            Self::Plan => "plan",
            Self::Data => "data",
        }
    }

    /// Whether a scheduler can do without.
    pub const fn is_optional(self) -> bool {
        matches!(self, Self::Speculate | Self::Plan | Self::Data)
    }
}

/// A policy by name: one answer to one [`Choice`].
#[derive(Debug)]
pub struct PolicyType {
    about: About,
    build: Build,
}

impl AsRef<About> for PolicyType {
    fn as_ref(&self) -> &About {
        &self.about
    }
}

impl PartialEq for PolicyType {
    fn eq(&self, other: &Self) -> bool {
        (self.choice(), self.about.name) == (other.choice(), other.about.name)
    }
}

macro_rules! choices {
    ($($variant:ident($trait:ident): $name:ident,)*) => {
        #[derive(Debug)]
        enum Build {
            $($variant(fn(&Values) -> Box<dyn $trait>),)*
        }

        impl PolicyType {
            $(
                #[doc = concat!("`build` makes the [`", stringify!($trait), "`] of one run.")]
                pub const fn $name(about: About, build: fn(&Values) -> Box<dyn $trait>) -> Self {
                    let build = Build::$variant(build);
                    Self { about, build }
                }
            )*

            /// The question that it answers.
            pub const fn choice(&self) -> Choice {
                match self.build {
                    $(Build::$variant(_) => Choice::$variant,)*
                }
            }
        }

        impl Policies {
            $(
                pub(super) fn $name(&self) -> Option<Box<dyn $trait>> {
                    match self.get(Choice::$variant)?.build {
                        Build::$variant(build) => Some(build(&self.values)),
                        _ => None,
                    }
                }
            )*
        }
    };
}

choices! {
    Order(Order): order,
    Place(Placement): place,
    Dispatch(Dispatch): dispatch,
    Speculate(Speculation): speculate,
    Plan(Plan): plan,
    Data(Data): data,
}

/// A named system: the policies in which it differs from [`Policies::default`].
#[derive(Debug)]
pub struct Preset {
    about: About,
    policies: &'static [&'static PolicyType],
}

impl Preset {
    /// A system with these `policies`.
    pub const fn new(about: About, policies: &'static [&'static PolicyType]) -> Self {
        Self { about, policies }
    }

    /// Its policies, with the defaults of their parameters.
    pub fn policies(&self) -> Policies {
        let own = self.policies.iter().copied();
        own.fold(Policies::default(), Policies::with)
    }
}

impl AsRef<About> for Preset {
    fn as_ref(&self) -> &About {
        &self.about
    }
}

/// A scheduler: a policy for each [`Choice`]. The default is `fifo`, `local` and `instant`.
#[derive(Clone, Copy, PartialEq)]
pub struct Policies {
    pub(super) chosen: [Option<&'static PolicyType>; 6],
    /// The values of the parameters of all its policies.
    pub values: Values,
}

impl Policies {
    /// Puts `policy` in place of the one that has its choice.
    #[must_use]
    pub fn with(mut self, policy: &'static PolicyType) -> Self {
        self.chosen[policy.choice() as usize] = Some(policy);
        self
    }

    /// Gives `choice` its default, which for an optional one is no policy.
    #[must_use]
    pub fn without(mut self, choice: Choice) -> Self {
        self.chosen[choice as usize] = Self::default().get(choice);
        self
    }

    /// The policy that answers `choice`.
    pub fn get(&self, choice: Choice) -> Option<&'static PolicyType> {
        self.chosen[choice as usize]
    }

    /// Its policies, in the order of [`Choice::ALL`].
    pub fn iter(&self) -> impl Iterator<Item = &'static PolicyType> + use<> {
        self.chosen.into_iter().flatten()
    }
}

impl fmt::Debug for Policies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.iter().map(|policy| policy.about.name));
        write!(f, "{} {:?}", names.join("+"), self.values)
    }
}
