//! Starting and cancelling runs.

use futures_util::future::join;

use super::planned::Runs;
use crate::digest::Digest;
use crate::dispatch::cancel::{cancel, cancel_as_owner};
use crate::dispatch::context::WIDTH;
use crate::error::{Error, Result};
use crate::gate::{DetailLevel, Mode, ObservedRun, Proof, Start};
use crate::net::together;
use crate::plan::RunId;
use crate::schedule::{CancelReason, Step, Validity};
use crate::text::{printable, shorten};
use crate::time::later;

/// Between two looks at whether the gate still counts.
const MOST_STEPS: usize = 100;
const KEPT_FAILURE_BYTES: usize = 200;
/// One fewer than would fail the run.
const UNANSWERED_STARTS_BEFORE_DETACHING: u32 = 5;

/// For the runs that are about to get another attempt: keeps what failed, and decides which cannot be retried in place.
pub async fn prepare_retries(runs: &mut Runs<'_>, starts: &[RunId], level: DetailLevel) {
    let tracked = &runs.tracker.runs;
    let again = Vec::from_iter(starts.iter().copied().filter(|&run| tracked[run].attempts() > 0));
    if again.is_empty() {
        return;
    }
    runs.notes.keep_failures(runs.context, tracked, &again, level).await;
    let attempts = runs.tracker.attempts();
    for run in again {
        if let Some(problem) = runs.notes.earlier_failure(run).first() {
            let line = shorten(&problem.summary(), KEPT_FAILURE_BYTES).into_owned();
            runs.tracker.retried_failures.insert(run, line);
        }
        let Some(attempt) = &attempts[run] else { continue };
        let was_asked = attempt.number <= attempt.granted;
        let tracked = &runs.tracker.runs[run];
        let is_in_doubt = was_asked && tracked.retriable(runs.tracker.commit).is_some();
        if attempt.validity == Validity::Outdated {
            runs.tracker.runs[run].note_outdated();
        } else if is_in_doubt && runs.reads_changed_files(run).await != Some(false) {
            runs.tracker.runs[run].demand_rebuild();
        }
    }
}

/// One run's trouble stops no other. Tells whether a commit was refused as stale.
pub async fn act(
    runs: &mut Runs<'_>,
    proof: Proof,
    surplus: &[ObservedRun],
    steps: &[Step],
) -> Result<bool> {
    let cancelled = cancel_as_owner(runs.context, proof, surplus).await;
    let cancelled = runs.context.net.tolerate("cancel a run that no longer counts", cancelled);
    runs.has_failed_to_cancel |= cancelled.is_none();
    runs.tracker.note_cancelled(surplus);

    let mut starts = Vec::new();
    let mut cancels = Vec::new();
    let givens = runs.tracker.givens_as_known();
    for step in steps.iter().take(MOST_STEPS) {
        match *step {
            Step::Start(run) => starts.push((run, givens.of(run))),
            Step::Cancel(run, reason) => cancels.push((run, reason)),
        }
    }
    cancel_planned(runs, cancels).await?;
    let answers = together(WIDTH, starts.iter().map(|&(run, given)| start(runs, run, given))).await;
    let mut outcome = Ok(false);
    for ((run, _), answer) in starts.into_iter().zip(answers) {
        let noted = note_start(runs, run, answer);
        outcome = outcome.and_then(|is_stale| Ok(noted? || is_stale));
    }
    outcome
}

async fn start(runs: &Runs<'_>, run: RunId, given: Option<Digest>) -> Result<Start> {
    let tracked = &runs.tracker.runs[run];
    let commit = runs.tracker.commit;
    let system = runs.context.systems.of(&tracked.job)?;
    if let Some(failed) = tracked.retriable(commit)
        && let Some(retried) = system.retry(failed).await?
    {
        runs.announce("Retrying", run, &retried);
        return Ok(Start::Queued(Box::new(retried)));
    }
    let started = system.start(&runs.request(run, tracked.next_attempt(), commit, given)).await?;
    if let Start::Queued(seen) = &started {
        runs.announce("Queued", run, seen);
    }
    Ok(started)
}

fn note_start(runs: &mut Runs<'_>, run: RunId, answer: Result<Start>) -> Result<bool> {
    let net = &runs.context.net;
    runs.deferred.take_if(|_| !matches!(answer, Err(Error::Deferred(_))));
    match &answer {
        Ok(Start::Queued(_) | Start::Refused(_)) => {}
        Ok(Start::Accepted | Start::Stale(_)) => runs.expect_unseen_runs(1),
        Err(error @ (Error::Unavailable(_) | Error::Interrupted)) => {
            let name = printable(&runs.plan.runs[run].name);
            net.log.info(&format!("{name} may or may not be queued: {error}"));
            runs.expect_unseen_runs(10);
        }
        // The start is due again at once, for as long as the job waits.
        Err(Error::Deferred(message)) => {
            let since = *runs.deferred.get_or_insert(net.now());
            let has_time = net.now() < net.deadline.max(later(since, net.intervals.outage()));
            return if has_time { Ok(false) } else { Err(Error::Unavailable(message.clone())) };
        }
        Err(_) => return answer.map(|_| false),
    }
    runs.tracker.runs[run].note_start(answer.as_ref(), net.now(), net.intervals.write_lag());
    // A system that answers reads and no start is away too, and a sweep can try again later.
    let is_left_to_a_sweep = runs.context.mode != Mode::TimeOut
        && !runs.plan.runs[run].may_fail
        && runs.tracker.runs[run].doubts >= UNANSWERED_STARTS_BEFORE_DETACHING;
    match answer {
        Err(error @ Error::Unavailable(_)) if is_left_to_a_sweep => Err(error),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        other => Ok(matches!(other, Ok(Start::Stale(_)))),
    }
}

/// A run counts as ended at once, so that one that is slow to stop holds up no verdict.
async fn cancel_planned(runs: &mut Runs<'_>, cancels: Vec<(RunId, CancelReason)>) -> Result<()> {
    if cancels.is_empty() {
        return Ok(());
    }
    let net = &runs.context.net;
    let began = net.now();
    let patience = runs.patience();
    let asked = cancels.iter().map(|(run, _)| {
        let tracked = &runs.tracker.runs[*run];
        let system = tracked.system.name;
        runs.ask(system, patience[system], cancel(runs.context, tracked.current()))
    });
    let results = together(WIDTH, asked).await;
    let mut outcome = Ok(());
    for ((run, reason), result) in cancels.into_iter().zip(results) {
        let tracked = &mut runs.tracker.runs[run];
        let system = tracked.system.name;
        match result {
            Err(Error::Interrupted) => outcome = Err(Error::Interrupted),
            Err(Error::Unavailable(message)) => {
                runs.tracker.availability(system).note_outage(began, message, patience[system]);
            }
            result => {
                let is_heeded = net.tolerate("cancel a run", result).is_some();
                runs.has_failed_to_cancel |= !is_heeded;
                tracked.note_cancel(reason, is_heeded, later(net.now(), net.intervals.write_lag()));
            }
        }
    }
    outcome
}

/// Cancels everything of ours that is unfinished. Tells whether all of it was reached.
pub async fn abandon(runs: &mut Runs<'_>) -> bool {
    let context = runs.context;
    let surplus = runs.tracker.surplus();
    let is_all_known = runs.tracker.has_read_all() && !runs.tracker.is_unsettled();
    let tracked = runs.tracker.runs.iter_mut();
    let awaited = tracked.filter(|tracked| tracked.awaited().is_some_and(|it| !it.is_triggered));
    // One that the request did not reach is left for the next job to adopt, or a sweep to cancel.
    let cancelled = awaited.map(async |tracked| {
        let result = cancel(context, tracked.awaited()).await;
        let is_heeded = context.net.tolerate("cancel a run", result).is_some();
        if is_heeded {
            tracked.note_cancel(CancelReason::JobCancelled, true, context.net.now());
        }
        is_heeded
    });
    let (heeded, result) = join(together(25 * WIDTH, cancelled), cancel(context, &surplus)).await;
    context.net.tolerate("cancel a run", result).is_some()
        && is_all_known
        && !heeded.contains(&false)
}
