//! Calls to BMv2's Thrift services: binary protocol, unframed, multiplexed.
//!
//! The few calls that we make are spelt out as [`Value`]s, so that the build needs neither Thrift's
//! compiler nor BMv2's interface files.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};

use crate::Error;

/// BMv2's deepest answer, a list of table entries, nests six levels.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Bool(bool),
    I32(i32),
    I64(i64),
    /// Also a string.
    Binary(Vec<u8>),
    List(TType, Vec<Value>),
    /// Fields by number.
    Struct(Vec<(i16, Value)>),
    /// The answer of a `void` call, or a type that we never need.
    Nothing,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Binary(text.into())
    }
}

impl Value {
    /// A struct whose fields are numbered from 1.
    pub(crate) fn of(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Struct((1..).zip(fields).collect())
    }

    pub(crate) fn field(&self, number: i16) -> Option<&Self> {
        let Self::Struct(fields) = self else {
            return None;
        };
        let found = fields.iter().find(|field| field.0 == number);
        found.map(|field| &field.1)
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        match *self {
            Self::I32(number) => Some(number.into()),
            Self::I64(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    /// Each item of a list as `read` gives it; `None` if it fails on any.
    pub(crate) fn each<T>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        match self {
            Self::List(_, items) => items.iter().map(read).collect(),
            _ => None,
        }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Binary(_) => TType::String,
            Self::List(..) => TType::List,
            Self::Struct(_) => TType::Struct,
            Self::Nothing => TType::Void,
        }
    }

    fn write(&self, to: &mut impl TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => to.write_bool(*value),
            Self::I32(number) => to.write_i32(*number),
            Self::I64(number) => to.write_i64(*number),
            Self::Binary(bytes) => to.write_bytes(bytes),
            Self::List(kind, items) => {
                to.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(to))
            }
            Self::Struct(fields) => {
                for (number, value) in fields {
                    let field = TFieldIdentifier::new::<_, &str, _>(None, value.kind(), *number);
                    to.write_field_begin(&field)?;
                    value.write(to)?;
                }
                to.write_field_stop()
            }
            Self::Nothing => Ok(()),
        }
    }

    fn read(from: &mut impl TInputProtocol, kind: TType, depth: usize) -> thrift::Result<Self> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply".into());
        }
        Ok(match kind {
            TType::Bool => Self::Bool(from.read_bool()?),
            TType::I32 => Self::I32(from.read_i32()?),
            TType::I64 => Self::I64(from.read_i64()?),
            TType::String => Self::Binary(from.read_bytes()?),
            TType::List => {
                let list = from.read_list_begin()?;
                let items = (0..list.size).map(|_| Self::read(from, list.element_type, depth + 1));
                Self::List(list.element_type, items.collect::<Result<_, _>>()?)
            }
            TType::Struct => {
                let mut fields = Vec::new();
                loop {
                    let field = from.read_field_begin()?;
                    if field.field_type == TType::Stop {
                        break Self::Struct(fields);
                    }
                    let value = Self::read(from, field.field_type, depth + 1)?;
                    fields.push((field.id.unwrap_or_default(), value));
                }
            }
            other => from.skip(other).map(|()| Self::Nothing)?,
        })
    }
}

/// A stream that gives up at a deadline, and remembers why a read failed.
struct Answers {
    stream: TcpStream,
    deadline: Instant,
    timed_out: bool,
    closed: bool,
}

impl Read for Answers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        self.timed_out = left.is_zero();
        self.stream.set_read_timeout(Some(left))?;
        let read = self.stream.read(buffer);
        match read.as_ref().map_err(io::Error::kind) {
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => self.timed_out = true,
            Err(io::ErrorKind::Interrupted) | Ok(1..) => {}
            _ => self.closed = true,
        }
        read
    }
}

/// What a service said.
pub(crate) enum Answer {
    Returned(Value),
    /// One of the call's declared exceptions, each of which is a struct that holds a code.
    Threw(i64),
}

pub(crate) struct Connection {
    answers: BufReader<Answers>,
    patience: Duration,
    sequence: i32,
}

impl Connection {
    pub(crate) fn open(address: SocketAddr, patience: Duration) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, patience)?;
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(patience))?;
        let answers = Answers {
            stream,
            deadline: Instant::now(),
            timed_out: false,
            closed: false,
        };
        Ok(Self {
            answers: BufReader::new(answers),
            patience,
            sequence: 0,
        })
    }

    /// Calls `method`, which is `service:name`. `call` describes that in errors.
    pub(crate) fn call(
        &mut self,
        method: &str,
        arguments: &Value,
        call: impl Fn() -> String,
    ) -> Result<Answer, Error> {
        let outcome = self.exchange(method, arguments);
        let Answers {
            timed_out, closed, ..
        } = *self.answers.get_ref();
        let patience = self.patience;
        match outcome {
            Ok((TMessageType::Reply, result)) => {
                let code = result.field(1).and_then(|thrown| thrown.field(1));
                Ok(match code.and_then(Value::integer) {
                    Some(code) => Answer::Threw(code),
                    None => Answer::Returned(result.field(0).cloned().unwrap_or(Value::Nothing)),
                })
            }
            Ok((_, exception)) => Err(Error::Refused {
                call: call(),
                reason: exception.field(1).and_then(Value::text).unwrap_or_default(),
            }),
            Err(_) if timed_out => Err(Error::Timeout {
                call: call(),
                patience,
            }),
            Err(_) if closed => Err(Error::Closed { call: call() }),
            Err(cause) => Err(Error::Garbled {
                call: call(),
                cause: cause.to_string(),
            }),
        }
    }

    fn exchange(&mut self, method: &str, with: &Value) -> thrift::Result<(TMessageType, Value)> {
        self.sequence = self.sequence.wrapping_add(1);
        let mut request = Vec::new();
        let mut writer = TBinaryOutputProtocol::new(&mut request, true);
        let head = TMessageIdentifier::new(method, TMessageType::Call, self.sequence);
        writer.write_message_begin(&head)?;
        with.write(&mut writer)?;

        let answers = self.answers.get_mut();
        answers.deadline = Instant::now() + self.patience;
        let sent = answers.stream.write_all(&request);
        answers.closed |= sent.is_err();
        sent?;
        let mut reader = TBinaryInputProtocol::new(&mut self.answers, true);
        let head = reader.read_message_begin()?;
        if head.sequence_number != self.sequence {
            return Err("it answers another call".into());
        }
        let body = Value::read(&mut reader, TType::Struct, 0)?;
        Ok((head.message_type, body))
    }
}
