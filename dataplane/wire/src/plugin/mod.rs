//! What protocols, queues and schedulers have in common: a name, help and parameters.

mod parameter;

use std::fmt;

pub use self::parameter::{AnyParameter, Parameter, Setting, Spec, Value, Values};

/// How users know a protocol, queue or scheduler.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct About {
    /// The name in scenarios and on the command line: lower-case letters, digits and `-`.
    pub name: &'static str,
    /// One line that says what it does.
    pub help: &'static str,
    /// The name in plots and reports.
    pub title: &'static str,
    /// Its colour in plots, as `0xRRGGBB`. Black follows the colour of the page's text.
    pub colour: Option<u32>,
    parameters: &'static [&'static dyn AnyParameter],
}

impl About {
    /// Something without parameters.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            title: name,
            colour: None,
            parameters: &[],
        }
    }

    /// Gives it parameters, each of which becomes a key of scenarios.
    pub const fn with(mut self, parameters: &'static [&'static dyn AnyParameter]) -> Self {
        self.parameters = parameters;
        self
    }

    /// Sets its title and colour.
    pub const fn drawn_as(mut self, title: &'static str, colour: u32) -> Self {
        (self.title, self.colour) = (title, Some(colour));
        self
    }

    /// Sets its title.
    pub const fn titled(mut self, title: &'static str) -> Self {
        self.title = title;
        self
    }

    /// Its parameters.
    pub fn parameters(&self) -> impl Iterator<Item = Spec> + use<> {
        self.parameters.iter().map(|parameter| parameter.spec())
    }
}

/// A type of queue, allocator, program or scheduler, with values for its parameters.
pub struct Configured<T: 'static> {
    kind: &'static T,
    values: Values,
}

impl<T: AsRef<About>> Configured<T> {
    /// Parameters that `values` lacks have their defaults.
    pub fn new(kind: &'static T, values: Values) -> Self {
        Self { kind, values }
    }

    /// The type.
    pub fn kind(&self) -> &'static T {
        self.kind
    }

    /// The type's name.
    pub fn name(&self) -> &'static str {
        self.kind.as_ref().name
    }

    /// The values of its parameters.
    pub fn values(&self) -> Values {
        self.values
    }
}

impl<T> Clone for Configured<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Configured<T> {}

impl<T: AsRef<About>> PartialEq for Configured<T> {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.values == other.values
    }
}

impl<T: AsRef<About>> fmt::Debug for Configured<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.name(), self.values)
    }
}
