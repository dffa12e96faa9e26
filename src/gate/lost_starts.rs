//! Which unmarked run may be a start of ours whose reply was lost, or whose job died before marking it.

use super::observed_run::Unmarked;
use super::tracker::Tracker;
use crate::plan::RunId;
use crate::time::{SECOND, later};

/// Unmarked runs that a job of this subject may have started, oldest first.
pub fn candidates(tracker: &Tracker<'_>) -> Vec<Unmarked> {
    if !tracker.may_have_unseen_runs() {
        return Vec::new();
    }
    let inherited = &tracker.inherited;
    // A run that could not be tagged is unmarked too, and stands for one planned run only.
    let is_taken = |candidate: &Unmarked| {
        let mut known = tracker.runs.iter().filter_map(|tracked| tracked.run.as_ref());
        known.any(|run| (run.id, &run.job) == (candidate.id, &candidate.job))
    };
    let fits = |candidate: &&Unmarked| {
        inherited.since.is_some_and(|since| candidate.queued >= since)
            && (candidate.commit == *tracker.commit
                || inherited.commits.contains(&candidate.commit))
            && !is_taken(candidate)
    };
    let mut candidates = Vec::from_iter(tracker.found.unmarked.iter().filter(fits).cloned());
    candidates.sort_by_key(|candidate| candidate.id);
    candidates
}

/// The planned runs that it could be, with its attempt. Those that lack a run come first.
pub fn claimants(tracker: &Tracker<'_>, candidate: &Unmarked, due: &[RunId]) -> Vec<(RunId, u32)> {
    let mut lacking = Vec::new();
    let mut doubled = Vec::new();
    for (run, tracked) in tracker.runs.iter().enumerate().filter(|(_, it)| it.job == candidate.job)
    {
        let is_due = due.contains(&run)
            && tracked.current().is_none_or(|it| it.state.has_ended())
            && has_waited(tracker, run, candidate);
        // A run from before a failure is no further attempt.
        let is_later = tracked.run.as_ref().is_none_or(|known| known.id < candidate.id);
        if tracked.unsettled.is_some() || is_due {
            lacking.extend(is_later.then_some((run, tracked.next_attempt())));
        } else if tracked.doubts > 0 {
            // A start that was given up for lost has turned up after all.
            doubled.push((run, tracked.attempts().max(1)));
        }
    }
    [lacking, doubled].concat()
}

/// It has no mark to say what it was given, but one from before its needs ended was given something else.
fn has_waited(tracker: &Tracker<'_>, run: RunId, candidate: &Unmarked) -> bool {
    let stage = tracker.plan.stage_of(run);
    let above = stage.needs.iter().chain(&stage.after);
    let above = above.flat_map(|&other| tracker.plan.stages[other].runs.clone());
    // One that we cancelled counted as ended before it was.
    let ends =
        above.filter_map(|other| tracker.runs[other].current().filter(|it| !it.is_cancelled()));
    ends.filter_map(|seen| seen.finished).all(|end| end <= later(candidate.queued, 2 * SECOND))
}
