//! Which gates a sweep has to read, as far as their runs tell, and which runs nothing waits for.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::history::GateCheck;
use super::observed_run::ObservedRun;
use super::pull::Pull;
use super::subject::{Key, Origin};
use crate::time::{MINUTE, later};

/// How long after a push its job may still be waiting for a runner, with a use for the runs before it.
const TIME_TO_REUSE: Duration = MINUTE.saturating_mul(30);

/// The runs of one pull request, or of one other subject.
pub struct RunGroup {
    /// The first run's.
    pub key: Key,
    pub runs: Vec<ObservedRun>,
}

/// Why a group's gate has to be read. The least is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Due {
    /// A step has been owed since then.
    Since(Timestamp),
    /// One may have been since then, but the run does not show whether a sweep has seen to it.
    MaybeSince(Timestamp),
}

/// What has become of the subject behind a group.
pub enum SubjectNow<'a> {
    /// Closed, or out of the merge queue.
    Over,
    Open(&'a Pull),
    /// It is no pull request, and cannot be superseded or has not been.
    Unchanged,
}

pub fn group(runs: impl IntoIterator<Item = ObservedRun>) -> Vec<RunGroup> {
    let mut groups = BTreeMap::new();
    for run in runs {
        let key = run.mark.key.clone();
        let subject = (key.origin, key.origin.pull_request().is_none().then(|| key.clone()));
        groups.entry(subject).or_insert(RunGroup { key, runs: Vec::new() }).runs.push(run);
    }
    groups.into_values().collect()
}

impl RunGroup {
    /// Whether Azure's own trigger has started a run that would count instead of this one.
    pub fn is_displaced(&self, run: &ObservedRun) -> bool {
        let displaces = |other: &ObservedRun| {
            other.is_triggered
                && (&other.job, &other.mark.key) == (&run.job, &run.mark.key)
                && (other.id > run.id || !run.is_triggered && run.mark.attempt == 1)
        };
        self.runs.iter().any(displaces)
    }

    /// `None` while every run goes on within its time. `pull` is the pull request, if it is known to be open.
    pub fn due(&self, pull: Option<&Pull>, now: Timestamp) -> Option<Due> {
        let current = pull.map(|pull| pull.subject().key());
        let has_moved = |run: &ObservedRun| match self.key.origin {
            Origin::PullRequest(_) => current.as_ref() != Some(&run.mark.key),
            origin => origin == Origin::MergeGroup,
        };
        let due = |run: &ObservedRun| {
            let deadline = run.mark.timeout.map(|timeout| later(run.queued, timeout));
            let since = match (run.is_going(), deadline) {
                // Whatever became of its subject, it is not ours to cancel.
                _ if run.is_triggered
                    && self.key.origin != Origin::MergeGroup
                    && has_moved(run) =>
                {
                    return None;
                }
                (false, _) => run.finished.unwrap_or(now),
                (true, Some(deadline)) if deadline <= now => deadline,
                (true, Some(_)) if !has_moved(run) && !self.is_displaced(run) => return None,
                (true, _) => return Some(Due::MaybeSince(now)),
            };
            Some(if run.is_open { Due::Since(since) } else { Due::MaybeSince(since) })
        };
        self.runs.iter().filter_map(due).min()
    }

    /// The runs to cancel. `gates` has the newest of each head, as the sweep has left it.
    pub fn unwanted(
        &self,
        subject: &SubjectNow<'_>,
        gates: &[GateCheck],
        may_reuse: bool,
        now: Timestamp,
    ) -> Vec<&ObservedRun> {
        let gate_for = |key: &Key| gates.iter().find(|gate| gate.mark.key == *key);
        let is_unwanted = |run: &&ObservedRun| {
            let own_gate = gate_for(&run.mark.key);
            match subject {
                SubjectNow::Open(pull) if pull.subject().key() != run.mark.key => {
                    // What a fork has pushed since may not be approved, and a pipeline with a full fetch would build it.
                    pull.is_from_fork() && pull.head.sha != run.mark.key.head
                        || own_gate.is_none_or(|gate| gate.conclusion.is_some())
                            && match gate_for(&pull.subject().key()) {
                                Some(gate) => gate.conclusion.is_some() && !gate.names(run),
                                None => {
                                    let pushed = pull.updated_at.unwrap_or(Timestamp::MIN);
                                    !may_reuse || now >= later(pushed, TIME_TO_REUSE)
                                }
                            }
                }
                _ if own_gate.is_some_and(|gate| gate.conclusion.is_none()) => false,
                SubjectNow::Over => true,
                _ => own_gate.is_some_and(|gate| gate.owes_cancel_of(run)),
            }
        };
        self.runs
            .iter()
            .filter(|run| run.is_going() && !run.is_triggered)
            .filter(is_unwanted)
            .collect()
    }
}
