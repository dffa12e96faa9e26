//! What a job does with a system's runs when it first reads them: adopt, reuse, waive and grant retries.

use super::planned::Runs;
use super::reuse::reuse;
use crate::dispatch::context::WIDTH;
use crate::gate::{ObservedRun, RetryRequest, SystemName};
use crate::net::together;
use crate::plan::RunId;

pub(super) async fn take_over(runs: &mut Runs<'_>, systems: &[SystemName]) {
    let own = Vec::from_iter(systems.iter().flat_map(|system| runs.tracker.runs_on(system)));
    restart_clocks(runs, &own).await;
    adopt(runs, &own).await;
    reuse(runs).await;
    let to_rebuild = runs.inputs.named(&runs.tracker.inherited.rebuild);
    let to_rebuild =
        Vec::from_iter(to_rebuild.into_iter().flat_map(|it| runs.plan.runs_building(it)));
    for run in own {
        let name = &runs.plan.stage_of(run).component.name;
        let waivers = runs.tracker.inherited.waivers.iter();
        let waivers = waivers.filter(|waiver| waiver.components.contains(name));
        if let Some(waiver) = waivers.max_by_key(|waiver| waiver.written) {
            runs.tracker.runs[run].weigh_waiver(waiver);
        }
        let asked = runs.tracker.inherited.retry_for(runs.tracker.runs[run].definition);
        if to_rebuild.contains(&run) {
            runs.tracker.runs[run].demand_rebuild();
        }
        // Reopening is how people ask for a merge with a target that has been mended.
        let is_mended = asked == RetryRequest::Resume
            && runs.tracker.runs[run].has_failed()
            && runs.reads_changed_files(run).await == Some(true);
        let tracker = &mut runs.tracker;
        let retry = if is_mended { RetryRequest::Retry } else { asked };
        let was_dropped = tracker.inherited.was_dropped(tracker.runs[run].definition);
        runs.has_granted |= tracker.runs[run].grant_retry(retry, was_dropped);
        if retry == RetryRequest::Retry {
            rebuild_deleted_artifacts(runs, run);
        }
    }
}

/// A run that an earlier gate saw end, and that is going again, was restarted in its own system.
async fn restart_clocks(runs: &mut Runs<'_>, own: &[RunId]) {
    for &run in own {
        let tracked = &mut runs.tracker.runs[run];
        let entry = runs.tracker.inherited.entries.get(&tracked.definition);
        if let Some((entry, seen)) = entry.filter(|it| !it.is_awaited).zip(tracked.awaited())
            && (entry.id, entry.attempt) == (Some(seen.id), seen.mark.attempt)
            && let Ok(system) = runs.context.systems.of(&seen.job)
        {
            let restarted = system.restart_clock(seen).await;
            tracked.note_restart(restarted);
        }
    }
}

async fn adopt(runs: &Runs<'_>, own: &[RunId]) {
    let awaited = own.iter().filter_map(|&run| Some((run, runs.tracker.runs[run].awaited()?)));
    let marked = awaited.map(async |(run, seen)| {
        runs.announce("Adopted", run, seen);
        let timeout = runs.tracker.runs[run].timeout;
        let is_marked = seen.is_open && seen.mark.timeout.is_some_and(|marked| marked <= timeout);
        if let Some(system) = runs.context.systems.of(&seen.job).ok().filter(|_| !is_marked) {
            let mut seen = ObservedRun::clone(seen);
            seen.mark.timeout = Some(timeout);
            system.mark_open(&seen).await;
        }
    });
    together(WIDTH, marked).await;
}

/// Otherwise no retry could ever queue the run that takes them.
fn rebuild_deleted_artifacts(runs: &mut Runs<'_>, run: RunId) {
    let tracked = &mut runs.tracker.runs;
    if tracked[run].attempt().is_some_and(|attempt| attempt.state.has_passed()) {
        return;
    }
    for (_, upstream) in runs.plan.pinned_runs(run) {
        if tracked[upstream].is_deleted_pass() {
            tracked[upstream].note_outdated();
            runs.has_granted = true;
        }
    }
}
