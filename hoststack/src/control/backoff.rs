//! Waits that grow, for senders whose TCP has a fixed timeout. Without them, the retries of a large
//! incast could fill a link with headers for good.

use weir_wire::{Random, Span};

/// As for TCP's own timeout.
pub(super) const LONGEST: Span = Span::from_secs(10);

/// `first`, doubled for each of the `failures`. Up to a half is added by chance, so that senders
/// that failed together do not try together.
pub(super) fn backed_off(first: Span, failures: u32, random: &mut Random) -> Span {
    let wait = (first * (1 << failures.min(30))).min(LONGEST.max(first));
    let wait = wait.max(Span::from_nanos(100));
    wait + Span::from_picos(random.below(wait.as_picos() / 2))
}
