//! Learning what the CI systems have. Each is asked by itself, so that one that is away holds up no other.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join, join_all};
use jiff::Timestamp;

use super::planned::Runs;
use super::takeover::take_over;
use crate::dispatch::cancel;
use crate::error::Result;
use crate::gate::availability::Patience;
use crate::gate::{Found, SystemName, Unmarked, lost_starts};
use crate::plan::RunId;
use crate::rules::Job;
use crate::systems::System;

/// Each planned job, as the rules and as its system name it.
type JobNames = BTreeMap<Job, Job>;

/// The answers of the systems that needed a search.
pub struct Searched {
    began: Timestamp,
    patience: BTreeMap<SystemName, Patience>,
    planned: Vec<(SystemName, Result<(JobNames, Found)>)>,
    /// From the systems that the plan does not use.
    others: Found,
}

impl Searched {
    pub fn has_runs(&self) -> bool {
        let planned = self.planned.iter().filter_map(|(_, answer)| Some(&answer.as_ref().ok()?.1));
        planned
            .chain([&self.others])
            .any(|found| !found.ours.is_empty() || !found.unmarked.is_empty())
    }
}

/// One request a poll and system: by id, or by ref while a run may turn up.
pub async fn poll(runs: &mut Runs<'_>) -> Result<()> {
    let since = runs.tracker.inherited.since.unwrap_or(runs.context.net.now());
    let searched = search(runs, &[], since).await;
    absorb(runs, searched).await
}

/// `others` are unplanned jobs in which earlier runs may still be going.
pub async fn search(runs: &Runs<'_>, others: &[Job], since: Timestamp) -> Searched {
    let Runs { context, plan, tracker, .. } = runs;
    let began = context.net.now();
    let patience = runs.patience();
    let others = others.iter().filter(|_| tracker.subject.origin.pull_request().is_some());
    let due = Vec::from_iter(tracker.systems.keys().filter(|system| tracker.needs_search(system)));
    let planned = due.iter().map(async |&&name| {
        let written = BTreeSet::from_iter(tracker.runs_on(name).map(|run| plan.stage_of(run).job));
        let written = Vec::from_iter(written);
        let asked = async {
            // Names are looked up first, so that a wrong one stops the plan before any run.
            let resolved = context.systems.resolve(&written).await?;
            let mut jobs = BTreeSet::from_iter(others.clone().cloned());
            jobs.extend(resolved.iter().cloned());
            let jobs = Vec::from_iter(jobs);
            let query = cancel::search(tracker.subject, &jobs, since);
            let found = context.systems.of(written[0])?.find(&query).await?;
            Ok((written.iter().map(|&job| job.clone()).zip(resolved).collect(), found))
        };
        (name, runs.ask(name, patience[name], asked).await)
    });
    let jobs = Vec::from_iter(others.clone().cloned());
    let is_unplanned = |system: &dyn System| {
        !due.is_empty() && !plan.stages.iter().any(|stage| system.runs(stage.job))
    };
    let unplanned = context.systems.open.iter().filter(|system| is_unplanned(system.as_ref()));
    let unplanned = unplanned.map(async |system| {
        let query = cancel::search(tracker.subject, &jobs, since);
        let name = "A system that this plan does not use";
        let found = runs.ask(name, Patience::Short, system.find(&query)).await;
        context.net.tolerate("look for earlier runs", found).unwrap_or_default()
    });
    let (planned, unplanned) = join(join_all(planned), join_all(unplanned)).await;
    let mut others = Found::default();
    unplanned.into_iter().for_each(|found| others.extend(found));
    Searched { began, patience, planned, others }
}

/// Takes in a search, reads by id what it did not show, and takes over the runs of a system read for the first time.
pub async fn absorb(runs: &mut Runs<'_>, searched: Searched) -> Result<()> {
    let context = runs.context;
    let Searched { began, patience, planned, others: mut found } = searched;
    let is_first = !runs.tracker.has_resumed();
    let mut answering = BTreeSet::from_iter(patience.keys().copied());
    let mut searched = Vec::new();
    for (system, answer) in planned {
        let Some((names, own)) = runs.note_answer(system, began, patience[system], answer)? else {
            answering.remove(system);
            continue;
        };
        for run in Vec::from_iter(runs.tracker.runs_on(system)) {
            runs.tracker.runs[run].job = names[runs.plan.stage_of(run).job].clone();
        }
        runs.tracker.recall(system, began);
        found.extend(own);
        searched.push(system);
    }
    if is_first {
        let tracker = &runs.tracker;
        let is_former = |run: &&Unmarked| {
            run.commit != *tracker.commit && !tracker.inherited.commits.contains(&run.commit)
        };
        let former = found.unmarked.iter().filter(is_former);
        found.ours.extend(cancel::recognise(context, tracker.subject, former).await);
    }
    runs.tracker.take_in(found);

    let asked = answering.iter().map(async |&system| {
        let known = runs.tracker.to_observe(system, began);
        (system, runs.ask(system, patience[system], context.systems.observe(&known)).await)
    });
    for (system, answer) in join_all(asked).await {
        match runs.note_answer(system, began, patience[system], answer)? {
            Some(fresh) => {
                runs.tracker.availability(system).outage = None;
                runs.tracker.see(&fresh);
            }
            None => searched.retain(|other| *other != system),
        }
    }
    // A duplicate that lost to a recalled run may win, now that the run's state is known.
    runs.tracker.weigh_found();
    let new = Vec::from_iter(searched.iter().copied().filter(|it| !runs.tracker.has_read(it)));
    if !is_first {
        adopt_unmarked(runs, &[]).await?;
    }
    searched.iter().for_each(|system| runs.tracker.settle(system, began));
    if !new.is_empty() {
        take_over(runs, &new).await;
    }
    runs.announce_late_links();
    Ok(())
}

/// Looks among the unmarked runs for lost starts, and for the `due` ones in case a job that died made
/// them already. Tells whether it found any.
pub async fn adopt_unmarked(runs: &mut Runs<'_>, due: &[RunId]) -> Result<bool> {
    let mut has_adopted = false;
    for candidate in lost_starts::candidates(&runs.tracker) {
        for (run, attempt) in lost_starts::claimants(&runs.tracker, &candidate, due) {
            let given = runs.tracker.givens_as_known().of(run);
            let request = runs.request(run, attempt, &candidate.commit, given);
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
