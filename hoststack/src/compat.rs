//! The enum that names the first protocols' needs one by one. Every other's are its `Custom`.

use crate::Profile;

/// What a protocol needs the switches to tell it, or to do for it.
///
/// Each variant stands for a [`Profile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// Loss alone, or classic ECN where [`Transport::ecn`](crate::Transport::ecn) is set.
    Loss,
    /// ECN marks, echoed one for one (RFC 8257).
    Marks,
    /// Queues that order packets by the rank in their shim.
    Rank,
    /// The rate from RCP allocators.
    Rcp,
    /// Grants from D3 allocators.
    D3,
    /// Rates and pauses from PDQ allocators.
    Pdq,
    /// Rates from Baraat allocators.
    Baraat,
    /// What the profile says.
    Custom(&'static Profile),
}
