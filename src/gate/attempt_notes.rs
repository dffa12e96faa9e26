//! What we know of one attempt at a run, and its CI system does not.

use jiff::Timestamp;

use super::ledger::LedgerEntry;
use crate::schedule::{CancelReason, Validity};

#[derive(Clone, Copy, Debug, Default)]
pub struct AttemptNotes {
    /// Which attempt these are about.
    number: u32,
    /// Whether `retry-on` names its failure, once that has been read.
    pub has_named_cause: Option<bool>,
    pub cancelled_for: Option<CancelReason>,
    /// An attempt after it has to build the latest merge.
    pub must_rebuild: bool,
    pub is_waived: bool,
    /// It was seen to pass in time. Its end time can move afterwards.
    pub has_passed: bool,
    /// It passed, and has been deleted since.
    pub is_deleted: bool,
    /// How often someone has started it again in its own system.
    pub restarts: u32,
    /// When that last was, for a triggered run, which takes no tag that could say.
    pub restarted: Option<Timestamp>,
}

impl AttemptNotes {
    pub fn recalled(entry: &LedgerEntry) -> Self {
        Self {
            number: entry.attempt,
            has_named_cause: None,
            cancelled_for: entry.cancelled_for,
            must_rebuild: entry.must_rebuild,
            is_waived: entry.is_waived,
            has_passed: entry.passed.is_some(),
            is_deleted: false,
            restarts: entry.restarts,
            restarted: entry.restarted,
        }
    }

    /// Blank if they are about another attempt.
    pub fn of(self, number: u32) -> Self {
        if self.number == number { self } else { Self { number, ..Self::default() } }
    }

    /// For changing them. Those about another attempt are dropped.
    pub fn about(&mut self, number: u32) -> &mut Self {
        *self = self.of(number);
        self
    }

    /// Drops what was said of the result that a restart has replaced.
    pub fn forget_result(&mut self) {
        self.has_named_cause = None;
        self.cancelled_for = None;
        self.is_waived = false;
    }

    pub fn validity(self) -> Validity {
        match self.cancelled_for {
            Some(CancelReason::FailFast) => Validity::StoppedByFailFast,
            Some(CancelReason::Outdated) => Validity::Outdated,
            _ => Validity::Counts,
        }
    }
}
