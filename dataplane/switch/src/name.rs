//! A plug-in's name, as control messages carry it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The name of a queue or an allocator, which the program that reads it may lack.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name {
    bytes: [u8; Self::MAX_LEN],
    len: u8,
}

impl Name {
    /// The most bytes in a name.
    pub const MAX_LEN: usize = 32;

    /// `name`, cut to the greatest length.
    pub(crate) fn new(name: &str) -> Self {
        let (mut bytes, len) = ([0; _], name.floor_char_boundary(Self::MAX_LEN));
        bytes[..len].copy_from_slice(&name.as_bytes()[..len]);
        let len = len as u8;
        Self { bytes, len }
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len.into()]).unwrap_or_default()
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.len() {
            ..=Self::MAX_LEN => Ok(Self::new(&name)),
            _ => Err(format!("a name has at most {} bytes", Self::MAX_LEN)),
        }
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.as_str().into()
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
