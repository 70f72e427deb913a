//! The calls of BMv2's `standard` and `simple_switch` services that a controller needs.

use std::net::SocketAddr;
use std::time::Duration;

use thrift::protocol::TType;

use crate::Error;
use crate::thrift::{Answer, Connection, Value};

/// `simple_switch` has a single context.
const CONTEXT: Value = Value::I32(0);

// BmMatchParamType, and the field of BmMatchParam that goes with each.
const EXACT: (i32, i16) = (0, 2);
const RANGE: (i32, i16) = (4, 6);

/// A connection to a `simple_switch`, whatever program it runs.
pub struct Client(Connection);

/// The value of a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Count {
    /// The frames counted.
    pub packets: u64,
    /// Their length as received.
    pub bytes: u64,
}

/// A key or a parameter. BMv2 wants exactly as many bytes as its field has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub(crate) value: u64,
    pub(crate) bytes: usize,
}

impl Field {
    fn encoded(self) -> Value {
        Value::Binary(self.value.to_be_bytes()[8 - self.bytes..].to_vec())
    }
}

/// One field of a table's key.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Match {
    Exact(Field),
    Range(Field, Field),
}

/// A table entry as it is read back. A range gives two numbers of `key`.
pub(crate) struct Entry {
    pub(crate) handle: i32,
    pub(crate) key: Vec<u64>,
    pub(crate) parameters: Vec<u64>,
}

/// What a call concerns, which decides the meaning of its error codes.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Switch,
    Table(&'a str),
    Register(&'a str),
    Counter(&'a str),
}

impl Subject<'_> {
    fn explain(self, code: i64) -> String {
        let reason = match (self, code) {
            (Self::Table(_), 1) => "the table is full",
            (Self::Table(_), 7) => "the program has no such table",
            (Self::Table(_), 8) => "the table has no such action",
            (Self::Table(_), 17) => "the table has that entry already",
            (Self::Table(_), 18) => "the key does not fit the table",
            (Self::Table(_), 26) => "the parameters do not fit the action",
            (Self::Register(_), 1) => "the program has no such register",
            (Self::Counter(_), 1) => "the program has no such counter",
            (Self::Register(_) | Self::Counter(_), 2) => "the index is past its end",
            _ => return format!("error {code}"),
        };
        reason.to_owned()
    }
}

impl Client {
    /// Connects from the calling thread's network namespace. No call waits longer than `patience`.
    pub fn connect(address: SocketAddr, patience: Duration) -> Result<Self, Error> {
        let connection = Connection::open(address, patience);
        let connection = connection.map_err(|cause| Error::Connect { address, cause });
        connection.map(Self)
    }

    fn call<T>(
        &mut self,
        method: &str,
        subject: Subject<'_>,
        arguments: impl IntoIterator<Item = Value>,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        let name = match subject {
            Subject::Switch => None,
            Subject::Table(name) | Subject::Register(name) | Subject::Counter(name) => Some(name),
        };
        let call = || {
            let method = method.rsplit(':').next().unwrap_or(method);
            format!("{method}({})", name.unwrap_or_default())
        };
        let first = name.into_iter().flat_map(|name| [CONTEXT, name.into()]);
        let arguments = Value::of(first.chain(arguments));
        match self.0.call(method, &arguments, call)? {
            Answer::Returned(value) => read(&value).ok_or_else(|| Error::Garbled {
                call: call(),
                cause: "it has the wrong type".to_owned(),
            }),
            Answer::Threw(code) => Err(Error::Refused {
                call: call(),
                reason: subject.explain(code),
            }),
        }
    }

    /// One cell of a register of at most 63 bits, or of a wider one while its value fits them.
    pub fn register(&mut self, name: &str, index: usize) -> Result<u64, Error> {
        let (method, subject) = ("standard:bm_register_read", Subject::Register(name));
        self.call(method, subject, [small(index)], unsigned)
    }

    /// Every cell of such a register.
    pub fn registers(&mut self, name: &str) -> Result<Vec<u64>, Error> {
        let (method, subject) = ("standard:bm_register_read_all", Subject::Register(name));
        self.call(method, subject, [], |list| list.each(unsigned))
    }

    /// Writes one cell, which keeps as many bits of `value` as it has.
    pub fn set_register(&mut self, name: &str, index: usize, value: u64) -> Result<(), Error> {
        let (method, subject) = ("standard:bm_register_write", Subject::Register(name));
        let arguments = [small(index), Value::I64(value as i64)];
        self.call(method, subject, arguments, |_| Some(()))
    }

    /// One cell of a counter.
    pub fn counter(&mut self, name: &str, index: usize) -> Result<Count, Error> {
        let (method, subject) = ("standard:bm_counter_read", Subject::Counter(name));
        self.call(method, subject, [small(index)], |count| {
            Some(Count {
                bytes: unsigned(count.field(1)?)?,
                packets: unsigned(count.field(2)?)?,
            })
        })
    }

    /// Sets the rate, in packets a second, and the depth of one queue. A rate of 0 is no limit.
    pub fn set_queue(
        &mut self,
        port: usize,
        priority: usize,
        rate: u64,
        depth: usize,
    ) -> Result<(), Error> {
        for (setting, value) in [("rate", Value::I64(rate as i64)), ("depth", small(depth))] {
            let method = format!("simple_switch:set_egress_priority_queue_{setting}");
            let arguments = [small(port), small(priority), value];
            self.call(&method, Subject::Switch, arguments, |status| {
                (status.integer()? == 0).then_some(())
            })?;
        }
        Ok(())
    }

    /// The switch's clock, which counts from the start of its process.
    pub fn elapsed(&mut self) -> Result<Duration, Error> {
        let method = "simple_switch:get_time_elapsed_us";
        let micros = self.call(method, Subject::Switch, [], unsigned);
        micros.map(Duration::from_micros)
    }

    /// The number and the interface of each port.
    pub fn ports(&mut self) -> Result<Vec<(usize, String)>, Error> {
        let port =
            |port: &Value| Some((unsigned(port.field(1)?)? as usize, port.field(2)?.text()?));
        let method = "standard:bm_dev_mgr_show_ports";
        self.call(method, Subject::Switch, [], |list| list.each(port))
    }

    /// Adds a table entry. If several entries match a frame, the lowest `priority` wins.
    pub(crate) fn add_entry(
        &mut self,
        table: &str,
        key: &[Match],
        priority: Option<usize>,
        action: &str,
        parameters: &[Field],
    ) -> Result<(), Error> {
        let key = key.iter().map(|field| {
            let ((kind, number), values) = match *field {
                Match::Exact(value) => (EXACT, Value::of([value.encoded()])),
                Match::Range(first, last) => (RANGE, Value::of([first.encoded(), last.encoded()])),
            };
            Value::Struct(vec![(1, Value::I32(kind)), (number, values)])
        });
        let parameters = parameters.iter().map(|field| field.encoded());
        let arguments = [
            Value::List(TType::Struct, key.collect()),
            action.into(),
            Value::List(TType::String, parameters.collect()),
            Value::of(priority.map(small)),
        ];
        let method = "standard:bm_mt_add_entry";
        self.call(method, Subject::Table(table), arguments, |_| Some(()))
    }

    pub(crate) fn delete_entry(&mut self, table: &str, handle: i32) -> Result<(), Error> {
        let (method, subject) = ("standard:bm_mt_delete_entry", Subject::Table(table));
        self.call(method, subject, [Value::I32(handle)], |_| Some(()))
    }

    pub(crate) fn entries(&mut self, table: &str) -> Result<Vec<Entry>, Error> {
        let number = |field: &Value| {
            let bytes = field.bytes()?.iter();
            Some(bytes.fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
        };
        let key = |field: &Value| {
            let values = field.field(EXACT.1).or(field.field(RANGE.1))?;
            let values = [1, 2].into_iter().filter_map(|at| values.field(at));
            values.map(number).collect::<Option<Vec<_>>>()
        };
        let entry = |entry: &Value| {
            Some(Entry {
                handle: entry.field(3)?.integer()? as i32,
                key: entry.field(1)?.each(key)?.concat(),
                parameters: entry.field(4)?.field(3)?.each(number)?,
            })
        };
        let method = "standard:bm_mt_get_entries";
        self.call(method, Subject::Table(table), [], |list| list.each(entry))
    }
}

fn small(number: usize) -> Value {
    Value::I32(i32::try_from(number).unwrap_or(i32::MAX))
}

fn unsigned(value: &Value) -> Option<u64> {
    value.integer().map(|number| number as u64)
}
