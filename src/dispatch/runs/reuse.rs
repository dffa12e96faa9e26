//! Letting a pull request's earlier run stand, if nothing that it reads has changed since.

use std::collections::BTreeSet;

use super::planned::Runs;
use crate::dispatch::cancel;
use crate::error::Result;
use crate::gate::{Found, Origin, Pull, reuse};
use crate::plan::RunId;
use crate::time::earlier;

pub(super) async fn reuse(runs: &mut Runs<'_>) {
    let Runs { context, plan, .. } = *runs;
    let net = &context.net;
    let origin = runs.tracker.subject.origin;
    let is_wanted = |&run: &RunId| {
        runs.tracker.runs[run].attempt().is_none()
            && !runs.tracker.is_out_of_reach(run)
            && reuse::is_allowed(plan, run, origin)
    };
    let wanted = Vec::from_iter((0..plan.runs.len()).filter(is_wanted));
    if wanted.is_empty() {
        return;
    }
    let queued = match origin {
        Origin::MergeGroup => {
            let found = net.within(net.intervals.write_lag(), of_queued_pull(runs, &wanted)).await;
            let found = found.and_then(|it| net.tolerate("look for the pull request's runs", it));
            let Some(queued) = found.flatten() else { return };
            Some(queued)
        }
        _ => None,
    };
    let pull = queued.as_ref().map(|(pull, _)| pull).or(runs.pull.as_ref());
    let is_fork = pull.is_none_or(Pull::is_from_fork);
    for run in wanted {
        let stage = plan.stage_of(run);
        let above = stage.needs.iter().chain(&stage.after);
        let mut above = above.flat_map(|&other| plan.stages[other].runs.clone());
        if !above.all(|other| runs.tracker.runs[other].reused().is_some()) {
            continue;
        }
        let found = queued.as_ref().map_or(&runs.tracker.found, |(_, found)| found);
        let tracked = &runs.tracker.runs[run];
        let Some(seen) = reuse::candidate(plan, run, tracked, found, is_fork, net.now()) else {
            continue;
        };
        let impact = runs.impact_since(&seen.commit).await;
        if impact.is_some_and(|impact| !impact.touched[plan.runs[run].stage]) {
            runs.tracker.runs[run].run = Some(seen);
        }
    }
    // Judged together, since that is one pass over the plan.
    let givens = runs.tracker.givens();
    let is_reused = |&run: &RunId| runs.tracker.runs[run].reused().is_some();
    let (outdated, reused): (Vec<_>, Vec<_>) =
        (0..plan.runs.len()).filter(is_reused).partition(|&run| givens.is_outdated(run));
    outdated.into_iter().for_each(|run| runs.tracker.runs[run].run = None);
    for run in reused {
        runs.tracker.runs[run].run.iter().for_each(|seen| runs.announce("Reused", run, seen));
    }
}

/// The pull request that a merge group adds to the queue, and its runs.
async fn of_queued_pull(runs: &Runs<'_>, wanted: &[RunId]) -> Result<Option<(Pull, Found)>> {
    let context = runs.context;
    let Some(number) = runs.tracker.subject.queued_pull_request() else { return Ok(None) };
    let pull = context.github.repository.pull(number).await?;
    let jobs = BTreeSet::from_iter(wanted.iter().map(|&run| runs.tracker.runs[run].job.clone()));
    let longest = wanted.iter().filter_map(|&run| runs.plan.stage_of(run).component.reuse).max();
    let since = earlier(context.net.now(), longest.unwrap_or_default());
    let subject = pull.subject();
    let jobs = Vec::from_iter(jobs);
    let (mut found, _) = context.systems.find(&cancel::search(&subject, &jobs, since)).await?;
    found.ours.retain(|run| subject.answers_for(&run.mark.key));
    Ok(Some((pull, found)))
}
