//! Learning what the CI systems have: searches and polls.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::planned::Runs;
use super::reuse::reuse;
use crate::dispatch::cancel;
use crate::dispatch::context::WIDTH;
use crate::error::Result;
use crate::gate::{Found, InheritedState, Tracker};
use crate::net::together;
use crate::plan::RunId;
use crate::rules::Job;

/// `others` are unplanned jobs in which earlier runs may still be going.
pub async fn search(runs: &Runs<'_>, others: &[Job], since: Timestamp) -> Result<Found> {
    let Tracker { runs: tracked, subject, .. } = &runs.tracker;
    let planned = Vec::from_iter(BTreeSet::from_iter(tracked.iter().map(|run| run.job.clone())));
    let others = others
        .iter()
        .filter(|job| subject.origin.pull_request().is_some() && !planned.contains(job));
    let jobs = Vec::from_iter(planned.iter().chain(others).cloned());
    let (found, errors) =
        runs.context.systems.find(&cancel::search(subject, &jobs, since), &planned).await?;
    errors.iter().for_each(|error| runs.context.net.warn_of("look for earlier runs", error));
    Ok(found)
}

/// Joins what the systems show with what earlier gates knew. Tells whether a retry was granted.
pub async fn resume(
    runs: &mut Runs<'_>,
    found: Found,
    inherited: &InheritedState,
    is_fork: bool,
) -> Result<bool> {
    let now = runs.context.net.now();
    runs.tracker.recall(inherited, now);
    runs.tracker.take_in(found);
    let unseen = runs.tracker.not_found(|tracked| tracked.run.as_ref());
    let fresh = runs.context.systems.observe(&unseen).await?;
    runs.tracker.see(&fresh);
    // A duplicate that lost to a recalled run may win, now that the run's state is known.
    runs.tracker.weigh_found();
    note_outside_retries(runs, inherited).await?;
    adopt(runs).await;
    reuse(runs, is_fork).await;
    Ok(runs.tracker.resume(inherited, now))
}

/// A run that an earlier gate saw end, and that is going again, was retried in its own system.
async fn note_outside_retries(runs: &mut Runs<'_>, inherited: &InheritedState) -> Result<()> {
    for tracked in &mut runs.tracker.runs {
        let entry = inherited.entries.get(&tracked.definition).filter(|entry| !entry.is_awaited);
        if let Some((entry, run)) = entry.zip(tracked.awaited())
            && (entry.id, entry.attempt) == (Some(run.id), run.mark.attempt)
        {
            tracked.run = Some(runs.context.systems.of(&run.job)?.restart_clock(run).await);
        }
    }
    Ok(())
}

async fn adopt(runs: &Runs<'_>) {
    let tracked = runs.tracker.runs.iter().enumerate();
    let awaited = tracked.filter_map(|(run, tracked)| Some((run, tracked.awaited()?)));
    let marked = awaited.map(async |(run, seen)| {
        runs.announce("Adopted", run, seen);
        if let Some(system) = runs.context.systems.of(&seen.job).ok().filter(|_| !seen.is_open) {
            system.mark_open(seen).await;
        }
    });
    together(WIDTH, marked).await;
}

/// One request a poll, either way: by id, or by ref while a run may turn up.
pub async fn poll(runs: &mut Runs<'_>) -> Result<()> {
    let began = runs.context.net.now();
    runs.tracker.found = Found::default();
    if runs.tracker.needs_search() {
        let since = runs.tracker.window.as_ref().map_or(began, |window| window.since);
        let found = search(runs, &[], since).await?;
        runs.tracker.take_in(found);
        adopt_unmarked(runs, &[]).await?;
        runs.tracker.settle(began);
    }
    let unseen = runs.tracker.not_found(|tracked| tracked.awaited().or(tracked.stopping(began)));
    let fresh = runs.context.systems.observe(&unseen).await?;
    runs.tracker.see(&fresh);
    runs.announce_late_links();
    Ok(())
}

/// Looks among the unmarked runs for lost starts, and for the `due` ones in case a job that died made
/// them already. Tells whether it found any.
pub async fn adopt_unmarked(runs: &mut Runs<'_>, due: &[RunId]) -> Result<bool> {
    let mut has_adopted = false;
    for candidate in runs.tracker.unmarked_candidates() {
        for (run, attempt) in runs.tracker.claimants(&candidate, due) {
            let request = runs.request(run, attempt, &candidate.commit);
            let system = runs.context.systems.of(&candidate.job)?;
            let Some(claimed) = system.claim(&candidate, &request).await? else { continue };
            runs.announce("Found", run, &claimed);
            runs.tracker.adopt(run, claimed);
            has_adopted = true;
            break;
        }
    }
    Ok(has_adopted)
}
