//! The parameters of a registry's entries: reading their values, and describing them.

use std::collections::BTreeMap;
use std::fmt;

use weir_jobs::cluster::Preset;
use weir_wire::plugin::{About, Spec, Value, Values};

use super::{Plugin, Registry, built_in};
use crate::document::{Boolean, Form, Table, quote};
use crate::{Error, Invalid};

/// The form of a parameter's value.
struct Typed(Spec);

/// Runs `$body` with the range of a parameter of any ordered type, and its variant of `Value`.
macro_rules! with_range {
    ($spec:expr, |$range:ident, $wrap:ident| $body:expr, $flag:expr) => {
        with_range!(@ $spec, $range, $wrap, $body, $flag; Count Number Span Bytes Rate)
    };
    (@ $spec:expr, $range:ident, $wrap:ident, $body:expr, $flag:expr; $($variant:ident)*) => {
        match ($spec.min, $spec.max) {
            $((Value::$variant(min), Value::$variant(max)) => {
                let ($range, $wrap) = (min..=max, Value::$variant);
                $body
            })*
            _ => $flag,
        }
    };
}

impl Form for Typed {
    type Value = Value;

    fn parse(&self, text: &str) -> Result<Value, Invalid> {
        with_range!(
            self.0,
            |range, wrap| range.parse(text).map(wrap),
            Boolean.parse(text).map(Value::Flag)
        )
    }

    fn write(&self, value: &Value) -> String {
        match *value {
            Value::Count(own) => (own..=own).write(&own),
            Value::Number(own) => (own..=own).write(&own),
            Value::Span(own) => (own..=own).write(&own),
            Value::Bytes(own) => (own..=own).write(&own),
            Value::Rate(own) => (own..=own).write(&own),
            flag => Boolean.write(&(flag == Value::Flag(true))),
        }
    }

    fn expected(&self) -> String {
        with_range!(self.0, |range, _wrap| range.expected(), Boolean.expected())
    }
}

/// The values that one table gives the parameters of several entries.
#[derive(Default)]
pub(crate) struct Given(Vec<(&'static str, Value)>);

impl Given {
    /// Those of one entry.
    pub(crate) fn of(&self, about: &About) -> Values {
        self.mapped(about, |value| value)
    }

    /// Those of several entries, which may share some.
    pub(crate) fn of_all(&self, abouts: impl Iterator<Item = About>) -> Values {
        let names = Vec::from_iter(
            abouts
                .flat_map(|about| about.parameters())
                .map(|spec| spec.name),
        );
        let wanted = self.0.iter().filter(|given| names.contains(&given.0));
        BTreeMap::from_iter(wanted.copied()).into_iter().collect()
    }

    pub(crate) fn mapped(&self, about: &About, map: impl Fn(Value) -> Value) -> Values {
        let value = |spec: Spec| {
            let given = self.0.iter().find(|given| given.0 == spec.name);
            Some((spec.name, map(given.map(|given| given.1).or(spec.default)?)))
        };
        about.parameters().filter_map(value).collect()
    }
}

impl Registry {
    /// Reads the parameters of every entry that is `wanted`, so that changing a name alone is always
    /// enough. The defaults of entries that the first release lacked are written down only for
    /// those `in_use`, so that a run without them can be repeated by any Weir.
    pub(crate) fn read(
        &self,
        table: &mut Table,
        wanted: impl Fn(Plugin) -> bool,
        in_use: &[&str],
    ) -> Result<Given, Error> {
        let (mut given, first_own) = (Given::default(), built_in().count());
        for (position, plugin) in self.all().enumerate().filter(|(_, plugin)| wanted(*plugin)) {
            // Only these kinds had parameters then.
            let is_released = position < first_own
                && match plugin {
                    Plugin::Queue(queue) => !matches!(
                        queue.configure(Values::default()),
                        weir_switch::Discipline::Custom(_)
                    ),
                    other => matches!(other, Plugin::Allocator(_) | Plugin::Scheduler(_)),
                };
            let is_written = is_released || in_use.contains(&plugin.about().name);
            for spec in plugin.about().parameters() {
                let value = match spec.default.filter(|_| is_written) {
                    Some(default) => Some(table.or(spec.name, &Typed(spec), default)?),
                    None => table.optional(spec.name, &Typed(spec))?,
                };
                given.0.extend(value.map(|value| (spec.name, value)));
            }
        }
        Ok(given)
    }

    /// The values that `assignments`, each a `KEY=VALUE`, give the parameters of `plugins`.
    #[doc(hidden)]
    pub fn values(plugins: &[Plugin], assignments: &[String]) -> Result<Values, Invalid> {
        let specs = Vec::from_iter(plugins.iter().flat_map(|one| one.about().parameters()));
        let mut values = Vec::new();
        for assignment in assignments {
            let (key, text) = assignment.split_once('=').ok_or_else(|| {
                Invalid::new(
                    format!("`{assignment}` is not KEY=VALUE"),
                    "write a parameter, `=` and its value",
                )
            })?;
            // A scenario's `switch.rcp_alpha` is understood too.
            let key = key.trim().rsplit('.').next().unwrap_or_default();
            let Some(&spec) = specs.iter().find(|spec| spec.name == key) else {
                let names = Vec::from_iter(plugins.iter().map(|plugin| plugin.about().name));
                let what = format!("a parameter of {}", names.join(" or "));
                let unknown = Invalid::unknown(&what, key, specs.iter().map(|spec| spec.name));
                return Err(match specs.is_empty() {
                    true => unknown.with_remedy("there are none, so leave it out"),
                    false => unknown,
                });
            };
            values.retain(|(earlier, _)| *earlier != spec.name);
            values.push((spec.name, Typed(spec).parse(text.trim())?));
        }
        Ok(values.into_iter().collect())
    }
}

/// Such as `order = "fair", place = "local", dispatch = "instant"`.
pub(crate) fn choices_of(preset: &Preset) -> String {
    let choices = preset.policies().iter().map(|policy| {
        format!(
            "{} = {}",
            policy.choice().key(),
            quote(policy.as_ref().name)
        )
    });
    Vec::from_iter(choices).join(", ")
}

/// Its name and help, and a line for each parameter.
impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = self.about();
        writeln!(f, "  {:<12}  {}", about.name, about.help)?;
        if let Self::JobScheduler(preset) = self {
            writeln!(f, "      {}", choices_of(preset))?;
        }
        for spec in about.parameters() {
            let (form, section, name) = (Typed(spec), self.section(), spec.name);
            let default = spec
                .default
                .map(|value| format!(" = {}", form.write(&value)));
            writeln!(f, "      {section}.{name}{}", default.unwrap_or_default())?;
            writeln!(f, "          {}; {}", spec.help, form.expected())?;
        }
        Ok(())
    }
}
