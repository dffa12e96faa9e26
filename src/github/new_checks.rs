//! The checks that this job has just created.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use crate::time::{MINUTE, later};

#[derive(Default)]
pub(super) struct NewChecks {
    /// When each creation of the last minute was sent.
    sent: VecDeque<Timestamp>,
    /// When each was made, by id.
    pub made: BTreeMap<u64, Timestamp>,
}

impl NewChecks {
    /// Counts a creation if the last minute had fewer than `most`. Otherwise tells when to ask again.
    pub fn take_turn(&mut self, now: Timestamp, most: usize) -> Result<(), Timestamp> {
        self.sent.retain(|&sent| later(sent, MINUTE) > now);
        match self.sent.len().checked_sub(most).and_then(|over| self.sent.get(over)) {
            Some(&sent) => Err(later(sent, MINUTE)),
            None => {
                self.sent.push_back(now);
                Ok(())
            }
        }
    }
}
