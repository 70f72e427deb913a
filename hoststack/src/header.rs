//! A protocol's header, without its type.

/// A type of shim.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Header {
    /// Its first byte.
    pub tag: u8,
    /// Its greatest length on the wire.
    pub len: usize,
    pub(crate) type_name: fn() -> &'static str,
}

impl Header {
    /// The name of its Rust type.
    #[doc(hidden)]
    pub fn type_name(&self) -> &'static str {
        (self.type_name)()
    }
}
