//! What becomes of a gate when the work on it stops.

#[cfg(test)]
mod tests;

use super::observed_run::ObservedRun;
use super::ownership::{OwnGate, Proof};
use super::pull::Superseded;
use super::tracked_run::TrackedRun;
use crate::error::{Error, Exit};
use crate::report::Conclusion;

/// After this many sweeps in a row that found a service away, the gate fails.
const MOST_STALLS: u32 = 8;

pub const NOT_ALL_CANCELLED: &str =
    "Some of its runs may still be going, since not all could be reached. A sweep cancels them.";

/// What a job does with a gate that is unfinished when it stops waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    TimeOut,
    Detach,
    /// The job takes one step and waits for nothing.
    Sweep,
}

/// What a job does once a newer gate has taken over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WhenReplaced {
    Wait,
    Leave,
}

/// Why the work on a gate stops.
#[derive(Debug)]
pub enum Stop {
    Decided(Decision),
    /// A newer gate, or another job, has taken over.
    TakenOver,
    Superseded(Superseded),
    OutOfTime,
    Failed(Error),
}

/// Why the work on one plan stops.
#[derive(Debug)]
pub enum Halt {
    /// Something that the plan was made from has changed.
    Replan,
    Stop(Stop),
}

#[derive(Debug, PartialEq)]
pub struct Decision {
    pub conclusion: Conclusion,
    /// `None` leaves the title to the report.
    pub title: Option<String>,
    /// Markdown.
    pub notice: String,
}

/// What a job may still touch when it ends its gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Authority {
    /// The gate, the runs' checks, earlier gates and leftover runs.
    Owner,
    /// The gate, the runs' checks, and the runs that `useless_runs` gives.
    Superseded(Superseded),
    /// Only its own gate.
    TakenOver,
}

/// The last thing to do for a gate, or what has to be learnt first.
#[derive(Debug)]
pub enum Finish {
    Conclude(Decision, Authority),
    /// Conclude as a failure that shows the error.
    Fail(Error),
    /// Leave it to the sweep.
    Detach(Option<Trouble>),
    /// Write nothing more.
    Leave(Exit, &'static str),
    /// Wait for the newer gate, and then ask `mirror`.
    Mirror,
    /// The job was cancelled: cancel its runs, unless `handover` says otherwise.
    CancelRuns,
}

/// An error that is not the gate's fault.
#[derive(Debug)]
pub enum Trouble {
    /// It cut a job's wait short.
    InJob(Error),
    /// It kept a sweep from its step.
    InSweep(Error),
}

/// How much longer a job can stay.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeLeft {
    Some,
    None,
    Signalled,
}

impl Decision {
    pub fn new(conclusion: Conclusion, title: &str, notice: impl Into<String>) -> Self {
        Self { conclusion, title: Some(title.to_owned()), notice: notice.into() }
    }

    /// A plan's result, which the report explains.
    pub fn verdict(_: Proof, conclusion: Conclusion) -> Self {
        Self { conclusion, title: None, notice: String::new() }
    }
}

impl Stop {
    pub fn decided(conclusion: Conclusion, title: &str, notice: impl Into<String>) -> Self {
        Self::Decided(Decision::new(conclusion, title, notice))
    }

    pub fn job_cancelled(are_runs_cancelled: bool) -> Self {
        let what = match are_runs_cancelled {
            true => "The job was cancelled, and so were its runs.".to_owned(),
            false => format!("The job was cancelled. {NOT_ALL_CANCELLED}"),
        };
        let notice = format!("{what} Re-run it, or comment `/azure-ci retry`.");
        Self::decided(Conclusion::Cancelled, "Cancelled", notice)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl<Cause: Into<Stop>> From<Cause> for Halt {
    fn from(cause: Cause) -> Self {
        Self::Stop(cause.into())
    }
}

/// `stalls` counts the sweeps in a row that have found a service away.
pub fn finish(stop: Stop, mode: Mode, stalls: u32) -> Finish {
    match (stop, mode) {
        (Stop::Decided(decision), _) => Finish::Conclude(decision, Authority::Owner),
        (Stop::Superseded(how), _) => superseded(how),
        (Stop::TakenOver, Mode::Sweep) => Finish::Leave(Exit::Passed, "Taken over by another job"),
        (Stop::TakenOver, _) => Finish::Mirror,
        (Stop::OutOfTime, Mode::TimeOut) => {
            let notice = "The job stopped waiting. The runs go on, and a re-run or `/azure-ci retry` picks them up.";
            Finish::Conclude(
                Decision::new(Conclusion::TimedOut, "Timed out", notice),
                Authority::Owner,
            )
        }
        (Stop::OutOfTime, _) => Finish::Detach(None),
        (Stop::Failed(Error::Interrupted), Mode::Sweep) => {
            Finish::Leave(Exit::DidNotPass, "Interrupted")
        }
        (Stop::Failed(Error::Interrupted), _) => Finish::CancelRuns,
        (Stop::Failed(error @ Error::Unavailable(_)), Mode::Detach) => {
            Finish::Detach(Some(Trouble::InJob(error)))
        }
        (Stop::Failed(error @ (Error::Unavailable(_) | Error::Credential(_))), Mode::Sweep)
            if stalls < MOST_STALLS =>
        {
            Finish::Detach(Some(Trouble::InSweep(error)))
        }
        (Stop::Failed(error), _) => Finish::Fail(error),
    }
}

fn superseded(how: Superseded) -> Finish {
    let notice = format!("{}, so this check no longer counts.", how.title());
    let decision = Decision::new(Conclusion::Cancelled, how.title(), notice);
    Finish::Conclude(decision, Authority::Superseded(how))
}

/// For a job whose gate was taken over, and which ends as the newer one does. `Mirror` asks for another look.
pub fn mirror(gate: &OwnGate, mode: Mode, when: WhenReplaced, time_left: TimeLeft) -> Finish {
    let conclude = |conclusion, title| {
        let notice = "A newer check of this name took over, and has the report.";
        Finish::Conclude(Decision::new(conclusion, title, notice), Authority::TakenOver)
    };
    if let Some(how) = gate.superseded() {
        return superseded(how);
    }
    // Should the newer gate be deleted, nothing is left that could pass.
    let Some(newer) = gate.successor().filter(|newer| newer.mark.key == gate.mark.key) else {
        return conclude(Conclusion::Cancelled, "Superseded");
    };
    let is_done_waiting = when == WhenReplaced::Leave
        || mode == Mode::Detach && (newer.is_detached() || time_left == TimeLeft::None);
    match (newer.conclusion, time_left) {
        (Some(conclusion), _) => conclude(conclusion, "Decided by a newer check"),
        (None, TimeLeft::Signalled) => conclude(Conclusion::Cancelled, "Cancelled"),
        _ if is_done_waiting => Finish::Leave(Exit::Passed, "Left to a newer check of this name"),
        (None, TimeLeft::None) => conclude(Conclusion::TimedOut, "Timed out"),
        (None, TimeLeft::Some) => Finish::Mirror,
    }
}

/// Why a cancelled job leaves its runs alone, if it does: another job has a use for them.
pub fn handover(gate: &OwnGate) -> Option<Stop> {
    let superseded =
        gate.superseded().filter(|how| matches!(how, Superseded::Pushed | Superseded::Retargeted));
    superseded.map(Stop::Superseded).or(gate.successor().map(|_| Stop::TakenOver))
}

/// The runs that a superseded job cancels itself, since no other job may come: a push can say `[skip ci]`, or conflict.
pub fn useless_runs<'r>(
    gate: &OwnGate,
    how: Superseded,
    runs: impl Iterator<Item = &'r TrackedRun>,
) -> Vec<&'r ObservedRun> {
    // The subject may have come back, to a newer gate that has adopted them.
    let runs = runs.filter(|_| gate.successor().is_none_or(|it| it.mark.key != gate.mark.key));
    let may_be_reused = |run: &&TrackedRun| how == Superseded::Pushed && run.is_reusable;
    runs.filter(|run| !may_be_reused(run)).filter_map(TrackedRun::awaited).collect()
}
