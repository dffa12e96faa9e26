//! Whether each of a plan's CI systems answers. One that is away holds up only its own runs.

use std::time::Duration;

use jiff::Timestamp;

use crate::time::between;

#[derive(Clone, Debug, Default)]
pub struct Availability {
    /// When its latest search that was answered began. `None` while its runs are unknown.
    pub searched: Option<Timestamp>,
    pub outage: Option<Outage>,
    /// Since when no turn has gone without trouble. Reads can work while cancelling does not.
    troubled_since: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub since: Timestamp,
    pub message: String,
    pub last_try: Patience,
}

/// How long a call to a system keeps trying.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// Nothing else is waiting.
    Full,
    /// Another system has runs to see to.
    Short,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OutageStep {
    /// Go on with the other systems, and leave when the job's wait ends.
    GoOn,
    /// Go on, even past the job's wait.
    Stay,
    /// Its runs have failed, which the rules allow.
    GiveUpRuns,
    /// The gate cannot go on.
    Stop,
}

#[derive(Clone, Copy)]
pub struct OutageFacts {
    /// Every run that it holds up is allowed to fail.
    pub may_fail: bool,
    pub others_have_work: bool,
    pub is_wait_over: bool,
    /// How long an outage is sat out, and how long even a job that waits for nothing keeps trying.
    pub longest: Duration,
    pub shortest: Duration,
}

impl Availability {
    pub fn note_outage(&mut self, began: Timestamp, message: String, last_try: Patience) {
        let since = *self.troubled_since.get_or_insert(began);
        self.outage = Some(Outage { since, message, last_try });
    }

    pub fn end_turn(&mut self) {
        self.troubled_since.take_if(|_| self.outage.is_none());
    }
}

impl Outage {
    pub fn step(&self, now: Timestamp, facts: OutageFacts) -> OutageStep {
        let away_for = between(self.since, now);
        let has_lasted = away_for >= facts.longest;
        let end = if facts.may_fail { OutageStep::GiveUpRuns } else { OutageStep::Stop };
        match (self.last_try, facts.is_wait_over) {
            _ if has_lasted && facts.may_fail => end,
            (Patience::Full, is_wait_over) if has_lasted || is_wait_over => end,
            (_, false) => OutageStep::GoOn,
            // It has yet to get a full try, or a few short ones.
            (_, true) if !facts.others_have_work || away_for < facts.shortest => OutageStep::Stay,
            (_, true) if facts.may_fail => OutageStep::GoOn,
            (_, true) => OutageStep::Stop,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::OutageStep::{GiveUpRuns, GoOn, Stay, Stop};
    use super::Patience::{Full, Short};
    use super::*;
    use crate::gate::examples::{LAG, at};

    #[test]
    fn what_an_outage_leads_to() {
        let required = OutageFacts {
            may_fail: false,
            others_have_work: false,
            is_wait_over: false,
            longest: LAG * 15,
            shortest: LAG,
        };
        let busy = OutageFacts { others_have_work: true, ..required };
        let allowed = |facts| OutageFacts { may_fail: true, ..facts };
        let leaving = |facts| OutageFacts { is_wait_over: true, ..facts };
        for (story, last_try, seconds, facts, expected) in [
            ("it is sat out", Full, 899, required, GoOn),
            ("but not for ever", Full, 900, required, Stop),
            ("nor past the wait", Full, 300, leaving(required), Stop),
            ("the other systems' runs are seen to their end first", Short, 9000, busy, GoOn),
            (
                "an allowed failure holds nothing back for long",
                Short,
                900,
                allowed(busy),
                GiveUpRuns,
            ),
            ("and never fails the gate", Full, 300, leaving(allowed(required)), GiveUpRuns),
            ("not even from a sweep", Short, 60, leaving(allowed(busy)), GoOn),
            ("a blip does not end a job that waits for nothing", Short, 59, leaving(busy), Stay),
            ("an outage does", Short, 60, leaving(busy), Stop),
            ("unless it was never given a full try", Short, 60, leaving(required), Stay),
        ] {
            let outage = Outage { since: at(0), message: String::new(), last_try };
            assert_eq!(outage.step(at(seconds), facts), expected, "{story}");
        }
    }
}
