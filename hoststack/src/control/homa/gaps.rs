//! When Homa's receiver asks for missing data again (RESEND).

/// The gaps in one connection's stream. Each is asked for once; the sender's timeout covers a
/// retransmission that is lost too.
#[derive(Clone, Copy, Default)]
pub(super) struct Gaps {
    /// The end of the highest data seen.
    highest: u64,
    /// Data before this may be in a less urgent class than later data, and so be overtaken.
    excused: u64,
    /// The end of the latest gap, and that of the one whose wait is running, if any.
    latest: u64,
    awaited: Option<u64>,
    /// All that is missing before this has been asked for.
    pub(super) asked: u64,
}

impl Gaps {
    /// Data from `offset` on will be in a more urgent class than what is before it.
    pub(super) fn excuse(&mut self, offset: u64) {
        self.excused = self.excused.max(offset);
    }

    pub(super) fn may_be_overtaken(&self, offset: u64) -> bool {
        offset < self.excused
    }

    /// Hears of data. True if a wait must begin, in which a gap before it may yet fill.
    pub(super) fn on_data(&mut self, offset: u64, len: u64) -> bool {
        if offset > self.highest.max(self.excused) {
            self.latest = offset;
        }
        self.highest = self.highest.max(offset + len);
        self.begin_wait()
    }

    /// Ends the wait, when all before `received` has come. True if there is something to ask for.
    pub(super) fn end_wait(&mut self, received: u64) -> bool {
        self.asked = self.awaited.take().unwrap_or(self.asked);
        received < self.asked
    }

    /// True if there is a gap that no wait has covered, and none was running.
    pub(super) fn begin_wait(&mut self) -> bool {
        let begins = self.awaited.is_none() && self.latest > self.asked;
        if begins {
            self.awaited = Some(self.latest);
        }
        begins
    }
}
