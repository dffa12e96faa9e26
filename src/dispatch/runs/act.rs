//! Starting and cancelling runs.

use futures_util::future::join;

use super::planned::Runs;
use crate::dispatch::cancel::{cancel, cancel_as_owner};
use crate::dispatch::context::WIDTH;
use crate::error::{Error, Result};
use crate::gate::{Forced, ObservedRun, Proof, Start};
use crate::net::together;
use crate::plan::RunId;
use crate::schedule::{Ending, Step};
use crate::text::printable;
use crate::time::later;

/// Between two looks at whether the gate still counts.
const MOST_STEPS: usize = 100;

/// One run's trouble stops no other. Tells whether a commit was refused as stale.
pub async fn act(
    runs: &mut Runs<'_>,
    proof: Proof,
    surplus: &[ObservedRun],
    steps: &[Step],
) -> Result<bool> {
    let cancelled = cancel_as_owner(runs.context, proof, surplus).await;
    runs.context.net.tolerate("cancel a run that no longer counts", cancelled);
    runs.tracker.note_cancelled(surplus);

    let mut starts = Vec::new();
    let mut cancels = Vec::new();
    for step in steps.iter().take(MOST_STEPS) {
        match step {
            Step::Start(run) => starts.push(*run),
            Step::Cancel(run, Ending::TimedOut) => cancels.push((*run, Forced::TimedOut)),
            Step::Cancel(run, _) => cancels.push((*run, Forced::Cancelled)),
        }
    }
    let mut outcome = cancel_planned(runs, cancels).await.map(|()| false);
    let answers = together(WIDTH, starts.iter().map(|&run| start(runs, run))).await;
    for (run, answer) in starts.into_iter().zip(answers) {
        let noted = note_start(runs, run, answer);
        outcome = outcome.and_then(|is_stale| Ok(noted? || is_stale));
    }
    outcome
}

async fn start(runs: &Runs<'_>, run: RunId) -> Result<Start> {
    let tracked = &runs.tracker.runs[run];
    let system = runs.context.systems.of(&tracked.job)?;
    if let Some(failed) = tracked.retriable()
        && let Some(retried) = system.retry(failed).await?
    {
        runs.announce("Retrying", run, &retried);
        return Ok(Start::Queued(Box::new(retried)));
    }
    let request = runs.request(run, tracked.next_attempt(), runs.tracker.commit);
    let started = system.start(&request).await?;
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
    match answer {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        other => Ok(matches!(other, Ok(Start::Stale(_)))),
    }
}

/// A run counts as ended at once, so that one that is slow to stop holds up no verdict.
async fn cancel_planned(runs: &mut Runs<'_>, cancels: Vec<(RunId, Forced)>) -> Result<()> {
    let net = &runs.context.net;
    let asked =
        cancels.iter().map(|(run, _)| cancel(runs.context, runs.tracker.runs[*run].current()));
    let results = together(WIDTH, asked).await;
    let mut outcome = Ok(());
    for ((run, forced), result) in cancels.into_iter().zip(results) {
        match result {
            Err(error @ (Error::Unavailable(_) | Error::Interrupted)) => outcome = Err(error),
            result => {
                net.tolerate("cancel a run", result);
                let tracked = &mut runs.tracker.runs[run];
                tracked.force(forced);
                tracked.stops_by = Some(later(net.now(), net.intervals.write_lag()));
            }
        }
    }
    outcome
}

/// Cancels everything that is unfinished.
pub async fn abandon(runs: &mut Runs<'_>) {
    let context = runs.context;
    let surplus = runs.tracker.surplus();
    let awaited = runs.tracker.runs.iter_mut().filter(|tracked| tracked.awaited().is_some());
    // One that the request did not reach is left for the next job to adopt.
    let cancelled = awaited.map(async |tracked| {
        let result = cancel(context, tracked.awaited()).await;
        if context.net.tolerate("cancel a run", result).is_some() {
            tracked.force(Forced::Cancelled);
        }
    });
    let (_, result) = join(together(5 * WIDTH, cancelled), cancel(context, &surplus)).await;
    context.net.tolerate("cancel a run", result);
}
