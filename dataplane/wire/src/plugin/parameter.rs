//! Typed parameters, and the values that a scenario or a command gives them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::panic::RefUnwindSafe;
use std::sync::{Mutex, PoisonError};

use crate::{Bytes, Rate, Span};

/// The value of a parameter of any type.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Value {
    /// True or false.
    Flag(bool),
    /// A whole number.
    Count(u64),
    /// A number, which users may write as a percentage or a fraction.
    Number(f64),
    /// A time.
    Span(Span),
    /// A size.
    Bytes(Bytes),
    /// A rate.
    Rate(Rate),
}

mod sealed {
    pub trait Sealed {}
}

/// A type that a [`Parameter`] can have: that of a [`Value`], or an `Option` of one.
pub trait Setting: Copy + Sync + RefUnwindSafe + 'static + sealed::Sealed {
    #[doc(hidden)]
    fn to_value(self) -> Option<Value>;
    #[doc(hidden)]
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! settings {
    ($($variant:ident($type:ty)),*) => {$(
        impl sealed::Sealed for $type {}

        impl Setting for $type {
            fn to_value(self) -> Option<Value> {
                Some(Value::$variant(self))
            }

            fn from_value(value: Value) -> Option<Self> {
                match value {
                    Value::$variant(own) => Some(own),
                    _ => None,
                }
            }
        }
    )*};
}

settings! { Flag(bool), Count(u64), Number(f64), Span(Span), Bytes(Bytes), Rate(Rate) }

impl<T: Setting> sealed::Sealed for Option<T> {}

impl<T: Setting> Setting for Option<T> {
    fn to_value(self) -> Option<Value> {
        self?.to_value()
    }

    fn from_value(value: Value) -> Option<Self> {
        T::from_value(value).map(Some)
    }
}

/// A setting of a protocol, queue or scheduler, with its range, default and help.
///
/// ```
/// use weir_wire::plugin::{Parameter, Values};
///
/// const GAIN: Parameter<f64> = Parameter::new("my_gain", 0.5, 0.0..=1.0, "The weight of a sample");
/// assert_eq!(Values::default().get(&GAIN), 0.5);
/// assert_eq!(Values::default().with(&GAIN, 0.25).get(&GAIN), 0.25);
/// ```
#[derive(Debug)]
pub struct Parameter<T> {
    name: &'static str,
    help: &'static str,
    default: T,
    range: [T; 2],
}

impl<T: Setting> Parameter<T> {
    /// The `name` is its key in scenarios: lower-case letters, digits and `_`.
    pub const fn new(
        name: &'static str,
        default: T,
        range: RangeInclusive<T>,
        help: &'static str,
    ) -> Self {
        Self {
            name,
            help,
            default,
            range: [*range.start(), *range.end()],
        }
    }
}

impl<T: Setting> Parameter<Option<T>> {
    /// A parameter without a fixed default, such as one that follows from the link's rate.
    pub const fn optional(
        name: &'static str,
        range: RangeInclusive<T>,
        help: &'static str,
    ) -> Self {
        Self {
            name,
            help,
            default: None,
            range: [Some(*range.start()), Some(*range.end())],
        }
    }
}

/// A [`Parameter`] without its type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spec {
    /// Its key in scenarios.
    pub name: &'static str,
    /// What it sets.
    pub help: &'static str,
    /// Its value where none is given.
    pub default: Option<Value>,
    /// Its least value.
    pub min: Value,
    /// Its greatest value.
    pub max: Value,
}

/// A [`Parameter`] of any type.
pub trait AnyParameter: Sync + RefUnwindSafe + sealed::Sealed {
    /// Its description.
    fn spec(&self) -> Spec;
}

impl<T: Setting> sealed::Sealed for Parameter<T> {}

impl<T: Setting> AnyParameter for Parameter<T> {
    fn spec(&self) -> Spec {
        let bound = |end: T| end.to_value().expect("a range's ends are not `None`");
        let [min, max] = self.range.map(bound);
        Spec {
            name: self.name,
            help: self.help,
            default: self.default.to_value(),
            min,
            max,
        }
    }
}

impl fmt::Debug for dyn AnyParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spec().name)
    }
}

type Named = (&'static str, Value);

/// The values given to some parameters. The others have their defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Values(&'static [Named]);

impl Values {
    /// The value of `parameter`, or its default.
    pub fn get<T: Setting>(&self, parameter: &Parameter<T>) -> T {
        let given = self.0.iter().find(|(name, _)| *name == parameter.name);
        let given = given.and_then(|&(_, value)| T::from_value(value));
        given.unwrap_or(parameter.default)
    }

    /// These values, with `parameter` set to `value`. Its range is not checked.
    pub fn with<T: Setting>(self, parameter: &Parameter<T>, value: T) -> Self {
        let others = self.0.iter().filter(|(name, _)| *name != parameter.name);
        let own = value.to_value().map(|value| (parameter.name, value));
        others.copied().chain(own).collect()
    }
}

impl FromIterator<Named> for Values {
    /// Port settings are `Copy`, so each distinct list is stored once, for the life of the process.
    fn from_iter<I: IntoIterator<Item = Named>>(named: I) -> Self {
        static STORED: Mutex<BTreeMap<String, &'static [Named]>> = Mutex::new(BTreeMap::new());
        let mut list = Vec::from_iter(named);
        list.sort_by_key(|(name, _)| *name);
        let mut stored = STORED.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = stored.entry(format!("{list:?}"));
        Self(entry.or_insert_with(|| list.leak()))
    }
}
