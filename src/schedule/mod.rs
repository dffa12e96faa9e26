//! From a plan and what has happened to its runs, to the next steps and the verdict.

#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::{Plan, RunId, StageId};

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Passed,
    PassedWithIssues,
    /// With the system's own word, where that is not simply "failed".
    Failed(Option<String>),
    Cancelled,
    TimedOut,
    Deleted,
    /// It was never queued, for this reason.
    Refused(String),
}

impl Ending {
    pub fn is_pass(&self) -> bool {
        matches!(self, Self::Passed | Self::PassedWithIssues)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Queued,
    Running,
    Cancelling,
    Ended(Ending),
}

impl State {
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended(_))
    }

    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Ended(ending) if ending.is_pass())
    }
}

/// The latest attempt at a planned run.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Counted from 1.
    pub number: u32,
    /// How many attempts had been made when someone last asked for another.
    pub granted: u32,
    pub queued: Timestamp,
    pub state: State,
    /// It failed, and only for causes that `retry-on` names.
    pub has_named_cause: bool,
    /// Someone has signed for its failure.
    pub is_waived: bool,
    pub validity: Validity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Validity {
    Counts,
    /// We cancelled it for another run's failure. It is made again if that failure goes.
    StoppedByFailFast,
    /// It was given something other than it would be now, so its result counts for nothing.
    Outdated,
}

/// Why we cancel a run. The names are stored in gates' records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CancelReason {
    TimedOut,
    FailFast,
    Outdated,
    JobCancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    WaitingFor(StageId),
    /// Held by `max-parallel`.
    WaitingForTurn,
    Unfinished,
    Ended(Ending),
    /// An allowed failure.
    Tolerated(Ending),
    /// Not started, because this run failed.
    NotRun(RunId),
}

impl Status {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Ended(_) | Self::Tolerated(_) | Self::NotRun(_))
    }

    fn is_acceptable(&self) -> bool {
        matches!(self, Self::Tolerated(_))
            || matches!(self, Self::Ended(ending) if ending.is_pass())
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Ended(ending) if !ending.is_pass())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Make the first attempt, or the next.
    Start(RunId),
    /// Cancel it, and count it as having ended.
    Cancel(RunId, CancelReason),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Failed,
    NothingToRun,
}

#[derive(Debug)]
pub struct Schedule {
    /// By run.
    pub statuses: Vec<Status>,
    pub steps: Vec<Step>,
    pub verdict: Option<Verdict>,
}

impl Schedule {
    pub fn has_starts(&self) -> bool {
        self.starts().next().is_some()
    }

    pub fn starts(&self) -> impl Iterator<Item = RunId> {
        self.steps.iter().filter_map(|step| match step {
            Step::Start(run) => Some(*run),
            Step::Cancel(..) => None,
        })
    }
}

/// When an attempt that is still unfinished has failed.
pub fn deadline(plan: &Plan<'_>, run: RunId, queued: Timestamp) -> Timestamp {
    queued.checked_add(plan.stage_of(run).component.timeout).unwrap_or(Timestamp::MAX)
}

/// How a stage looks to those that wait for it.
#[derive(Clone, Copy)]
struct StageResult {
    /// It and everything above it passed.
    cleared: bool,
    ended: bool,
    /// A failure in it or above it.
    culprit: Option<RunId>,
}

/// `attempts` is by run.
pub fn schedule(plan: &Plan<'_>, attempts: &[Option<Attempt>], now: Timestamp) -> Schedule {
    // `None` is a run that is due for an attempt.
    let own: Vec<Option<Status>> = attempts
        .iter()
        .enumerate()
        .map(|(run, attempt)| own_status(plan, run, attempt.as_ref()?))
        .collect();
    let first_failure = |runs: std::ops::Range<RunId>| {
        let failures = runs.filter(|&run| own[run].as_ref().is_some_and(Status::is_failure));
        // Those that fail-fast cancelled are not the cause.
        failures.min_by_key(|&run| own[run] == Some(Status::Ended(Ending::Cancelled)))
    };
    let room = |limit: Option<NonZeroUsize>, runs: &[Option<Status>]| {
        let unfinished = runs.iter().filter(|status| **status == Some(Status::Unfinished)).count();
        limit.map_or(usize::MAX, NonZeroUsize::get).saturating_sub(unfinished)
    };
    let stops_all = first_failure(0..own.len()).filter(|_| plan.rules.settings.fail_fast);
    let mut room_in_plan = room(plan.rules.settings.max_parallel, &own);
    let mut statuses = Vec::with_capacity(own.len());
    let mut steps = Vec::new();
    let mut results: Vec<StageResult> = Vec::with_capacity(plan.stages.len());

    for stage in &plan.stages {
        let failure = first_failure(stage.runs.clone());
        // What comes `after` runs whatever the results, since it may be a teardown.
        let may_be_teardown = !stage.component.after.is_empty();
        let stopped_by = failure
            .filter(|_| stage.component.fail_fast)
            .or(failure.or(stops_all).filter(|_| stops_all.is_some() && !may_be_teardown));
        let blocked_by = stage.needs.iter().find_map(|&need| results[need].culprit);
        let unmet_need = stage.needs.iter().find(|&&need| !results[need].cleared);
        let awaited =
            unmet_need.or_else(|| stage.after.iter().find(|&&other| !results[other].ended));
        let mut room_in_stage = room(stage.component.max_parallel, &own[stage.runs.clone()]);
        for run in stage.runs.clone() {
            let attempt = attempts[run].as_ref();
            let validity = attempt.map(|attempt| attempt.validity);
            statuses.push(match (&own[run], blocked_by.or(stopped_by), awaited) {
                (Some(Status::Unfinished), ..) => {
                    if attempt.is_some_and(|attempt| now >= deadline(plan, run, attempt.queued)) {
                        steps.push(Step::Cancel(run, CancelReason::TimedOut));
                    } else if validity == Some(Validity::Outdated) && !may_be_teardown {
                        steps.push(Step::Cancel(run, CancelReason::Outdated));
                    } else if stopped_by.is_some() {
                        steps.push(Step::Cancel(run, CancelReason::FailFast));
                    }
                    Status::Unfinished
                }
                (Some(status), ..) => status.clone(),
                (None, Some(_), _) if validity == Some(Validity::StoppedByFailFast) => {
                    Status::Ended(Ending::Cancelled)
                }
                (None, Some(culprit), _) => Status::NotRun(culprit),
                (None, None, Some(&other)) => Status::WaitingFor(other),
                (None, None, None) if room_in_plan.min(room_in_stage) == 0 => {
                    Status::WaitingForTurn
                }
                (None, None, None) => {
                    room_in_plan -= 1;
                    room_in_stage -= 1;
                    steps.push(Step::Start(run));
                    Status::Unfinished
                }
            });
        }
        let rows = &statuses[stage.runs.clone()];
        let not_run = own[stage.runs.clone()].contains(&None);
        results.push(StageResult {
            cleared: unmet_need.is_none() && rows.iter().all(Status::is_acceptable),
            ended: rows.iter().all(Status::is_final),
            culprit: blocked_by.or(failure).or(stopped_by.filter(|_| not_run)),
        });
    }
    Schedule { verdict: verdict(&statuses), statuses, steps }
}

/// Whether the attempt has failed, and `retry-on` decides if there is another.
pub fn hangs_on_cause(plan: &Plan<'_>, run: RunId, attempt: &Attempt) -> bool {
    let status =
        |has_named_cause| own_status(plan, run, &Attempt { has_named_cause, ..attempt.clone() });
    matches!(attempt.state, State::Ended(Ending::Failed(_))) && status(true) != status(false)
}

fn own_status(plan: &Plan<'_>, run: RunId, attempt: &Attempt) -> Option<Status> {
    let State::Ended(ending) = &attempt.state else { return Some(Status::Unfinished) };
    if attempt.validity != Validity::Counts {
        return None;
    }
    let component = plan.stage_of(run).component;
    // A cancellation is someone's decision, and a refusal would only be repeated.
    let automatic = match ending {
        Ending::Cancelled | Ending::Refused(_) => 0,
        _ if attempt.is_waived => 0,
        _ if !component.retry_on.is_empty() && !attempt.has_named_cause => 0,
        _ => component.retries,
    };
    if ending.is_pass() {
        Some(Status::Ended(ending.clone()))
    } else if attempt.number <= attempt.granted.saturating_add(automatic) {
        None
    } else if (plan.runs[run].may_fail || attempt.is_waived) && *ending != Ending::Cancelled {
        Some(Status::Tolerated(ending.clone()))
    } else {
        Some(Status::Ended(ending.clone()))
    }
}

fn verdict(statuses: &[Status]) -> Option<Verdict> {
    if statuses.is_empty() {
        Some(Verdict::NothingToRun)
    } else if statuses.iter().all(Status::is_acceptable) {
        Some(Verdict::Passed)
    } else {
        statuses.iter().all(Status::is_final).then_some(Verdict::Failed)
    }
}
