//! The commit status that repeats a gate.
//!
//! A check made with a job's token can join a suite that branch protection no longer looks at, and a
//! status belongs to the commit itself:
//! <https://docs.github.com/en/pull-requests/how-tos/merge-and-close-pull-requests/troubleshooting-required-status-checks>
//!
//! The last write wins. So only the newest gate is repeated, and whoever writes reads the gates again.

use super::history::GateCheck;
use crate::report::Conclusion;

/// GitHub refuses a longer description, and one with a character outside the basic plane.
const DESCRIPTION_CHARACTERS: usize = 140;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StatusState {
    Pending,
    Success,
    Failure,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommitStatus {
    pub state: StatusState,
    pub description: String,
    pub url: Option<String>,
}

impl CommitStatus {
    pub fn new(conclusion: Option<Conclusion>, title: &str, url: Option<&str>) -> Self {
        let state = match conclusion {
            None => StatusState::Pending,
            Some(conclusion) if conclusion.passes() => StatusState::Success,
            Some(_) => StatusState::Failure,
        };
        let characters = title.chars().filter(|character| character.len_utf8() < 4);
        let description = characters.take(DESCRIPTION_CHARACTERS).collect();
        Self { state, description, url: url.map(str::to_owned) }
    }

    pub fn of(gate: &GateCheck) -> Self {
        Self::new(gate.conclusion, &gate.title, gate.url.as_deref())
    }

    /// What to write over this status, which was just written for the gate `id`, if `newest` shows that it came too late.
    pub fn correction(&self, id: u64, newest: &GateCheck) -> Option<Self> {
        // A list can lag, so a gate that was ended may still show as unfinished, but never the reverse.
        let is_later = newest.id > id || newest.id == id && self.state == StatusState::Pending;
        Some(Self::of(newest)).filter(|wanted| is_later && wanted.state != self.state)
    }
}

/// The newest of `gates`, unless it passed before the event of a job that got no further than the
/// status, such as a label that selects more. `opener` is the workflow run that the status links.
pub fn gate_to_repeat(gates: &[GateCheck], opener: Option<u64>) -> Option<&GateCheck> {
    let mut owners = gates.iter().filter_map(|gate| Some(gate.record.as_ref()?.owner.workflow_run));
    let has_its_gate = opener.is_none_or(|job| owners.any(|owner| owner == job));
    gates.last().filter(|gate| has_its_gate || !gate.conclusion.is_some_and(Conclusion::passes))
}

#[cfg(test)]
mod tests {
    use super::StatusState::{Failure, Pending, Success};
    use super::*;
    use crate::gate::examples::gate;

    #[test]
    fn a_status_that_came_too_late_is_corrected() {
        let passed = Some(Conclusion::Neutral);
        let cancelled = Some(Conclusion::Cancelled);
        for (story, written, (id, listed), expected) in [
            ("a pass does not cover a newer gate", passed, (6, None), Some(Pending)),
            ("nor its failure", passed, (6, cancelled), Some(Failure)),
            ("pending does not hold up a newer pass", None, (6, passed), Some(Success)),
            ("or the same gate, ended by a sweep", None, (5, passed), Some(Success)),
            ("a list that lags undoes no verdict", passed, (5, None), None),
            ("an older gate has no say", None, (4, passed), None),
            ("what agrees stays", None, (6, None), None),
        ] {
            let newest = GateCheck { conclusion: listed, ..gate(id) };
            let correction = CommitStatus::new(written, "", None).correction(5, &newest);
            assert_eq!(correction.map(|status| status.state), expected, "{story}");
        }
    }

    #[test]
    fn a_title_is_cut_to_what_github_takes() {
        let status = CommitStatus::new(None, &"é🎉".repeat(200), None);
        assert_eq!(status.description, "é".repeat(140));
    }
}
