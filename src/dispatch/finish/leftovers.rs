//! Cancelling the runs that a gate leaves behind as it ends.

use std::collections::BTreeMap;

use futures_util::future::join;

use super::others::end_former_heads;
use crate::digest::Digest;
use crate::dispatch::cancel;
use crate::dispatch::gate_check::Gate;
use crate::dispatch::shutdown::{TIME_TO_CANCEL, TIME_TO_LOOK};
use crate::error::{Error, Result};
use crate::gate::{ObservedRun, Stop, Superseded, TrackedRun, finish};
use crate::rules::Job;

/// Which unfinished runs are cancelled once the gate has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Leftovers {
    None,
    /// Those of other heads and targets.
    Outdated,
    /// All that stand for no planned run.
    Unplanned,
}

/// Tells whether all were reached. After a signal they are left to the job that took over.
pub async fn cancel_superseded(
    gate: &Gate<'_>,
    tracked: &BTreeMap<Digest, TrackedRun>,
    how: Superseded,
) -> bool {
    let context = gate.context;
    if context.net.is_shutting_down() {
        return true;
    }
    let runs = finish::useless_runs(&gate.own, how, tracked.values());
    let limit = context.net.intervals.write_lag();
    let cancelled = context.net.within(limit, cancel::cancel(context, runs)).await;
    cancelled.and_then(|result| context.net.tolerate("cancel a superseded run", result)).is_some()
}

/// For a job that is cancelled before it follows any run.
pub async fn cancel_after_signal(gate: &mut Gate<'_>, jobs: &[Job]) -> Stop {
    let context = gate.context;
    context.net.begin_shutdown();
    let record = gate.own.record.clone();
    let mut found = (Vec::new(), Err(Error::Interrupted));
    let search = async {
        found = cancel::find(context, &record.subject, jobs, record.since).await;
    };
    TIME_TO_LOOK.limit(&context.net, join(gate.refresh(), search)).await;
    if let Some(stop) = finish::handover(&gate.own) {
        return stop;
    }
    let (runs, searched) = found;
    let cancelled = TIME_TO_CANCEL.limit(&context.net, cancel::cancel(context, &runs)).await;
    let is_done = cancelled.is_some_and(|cancelled| cancelled.and(searched).is_ok());
    gate.own.record.owes_cancels = !is_done;
    Stop::job_cancelled(is_done)
}

/// The runs are found first and ownership is read second, so that none of a newer job's is among them.
pub async fn cancel_leftovers(
    gate: &mut Gate<'_>,
    tracked: &BTreeMap<Digest, TrackedRun>,
    jobs: &[Job],
    leftovers: Leftovers,
) -> Result<()> {
    let context = gate.context;
    let own = &gate.own;
    let can_have_any = own.pull.is_some() || own.is_shared() || !tracked.is_empty();
    if leftovers == Leftovers::None || !can_have_any {
        return Ok(());
    }
    let entries = own.inherited().entries;
    let is_reused = |run: &ObservedRun| {
        entries.get(&run.mark.definition).is_some_and(|entry| entry.id == Some(run.id))
    };
    let stands = |run: &ObservedRun| match tracked.get(&run.mark.definition) {
        Some(tracked) => !tracked.has_no_use_for(run),
        None => {
            leftovers == Leftovers::Outdated && (run.mark.key == own.mark.key || is_reused(run))
        }
    };
    let (mut runs, searched) = cancel::find(context, own.subject(), jobs, own.record.since).await;
    runs.retain(|run| !stands(run));
    if runs.is_empty() {
        return searched;
    }
    gate.read_heads_of(&runs).await;
    gate.refresh().await?;
    let Some(proof) = gate.own.ownership_after_end() else { return Ok(()) };
    let cancelled = cancel::cancel_as_owner(context, proof, &runs).await;
    end_former_heads(context, gate.subject(), &runs).await;
    cancelled.and(searched)
}
