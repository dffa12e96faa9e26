//! Where unfinished gates may be, found without reading every pull request's checks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join4;

use crate::dispatch::cancel;
use crate::dispatch::context::Context;
use crate::dispatch::plan_inputs::rules_at;
use crate::error::{Error, Result};
use crate::gate::{ObservedRun, Origin};
use crate::github::Actions;
use crate::github::{Pull, WorkflowRun};
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::systems::Search;
use crate::time::{HOUR, earlier};

/// What a sweep cannot get to, the next one does.
const MOST_GROUPS: usize = 200;
/// Of each kind of guess, the newest are always checked. Some others are drawn by lot, so that all are in time.
const NEWEST_GUESSES: usize = 10;
const DRAWN_GUESSES: usize = 10;

/// A commit, and a name under which to look for gates on it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GateSite {
    pub head: Sha,
    pub name: String,
}

/// The runs of one pull request, or of one other subject.
pub struct RunGroup {
    pub origin: Origin,
    /// Never empty.
    pub runs: Vec<ObservedRun>,
}

pub struct Discovered {
    pub groups: Vec<RunGroup>,
    /// Where a job may have died before its first run.
    pub guesses: Vec<GateSite>,
    pub pulls: BTreeMap<u64, Pull>,
    /// Systems that could not be searched.
    pub errors: Vec<Error>,
}

impl GateSite {
    pub fn new(context: &Context, origin: Origin, head: &Sha) -> Self {
        Self { head: head.clone(), name: context.gate_name(origin) }
    }
}

/// `commit` is where to read the rules, which name the Jenkins jobs and workflows to search.
pub async fn gather(context: &Context, commit: Option<&Sha>) -> Result<Discovered> {
    let (net, github) = (&context.net, &context.github);
    let mut jobs = Vec::new();
    if let Some(commit) = commit {
        let rules =
            net.tolerate("read the rules", rules_at(context, &context.rules_path, commit).await);
        jobs.extend(rules.flatten().iter().flat_map(cancel::listed_jobs));
    }
    let lately = earlier(net.now(), 2 * HOUR);
    let search = Search {
        subject: None,
        jobs: &jobs,
        since: earlier(net.now(), 48 * HOUR),
        triggered: false,
    };
    let (found, mut errors) = context.systems.find(&search, &[]).await?;
    // Shut out of the only system in use, the sweep could do nothing for any gate.
    if let Some(refusal) =
        errors.pop_if(|error| jobs.is_empty() && matches!(error, Error::Credential(_)))
    {
        return Err(refusal);
    }
    let mut runs = found.ours;
    // Should there be too many, those that have just ended come first, and then those that are going.
    runs.sort_by_key(|run| {
        (run.finished < Some(lately), run.state.has_ended(), Reverse(run.finished))
    });
    // Only Azure's runs can be marked as done with. Those of other systems fade with time.
    // A deleted run's tag cannot be taken off.
    let is_long_gone = |run: &ObservedRun| {
        run.state == State::Ended(Ending::Deleted) && run.queued < earlier(net.now(), 7 * 24 * HOUR)
    };
    let is_live = |run: &ObservedRun| {
        run.is_open && !is_long_gone(run) || !run.state.has_ended() || run.finished > Some(lately)
    };
    let (runs, faded): (Vec<_>, Vec<_>) = runs.into_iter().partition(is_live);
    let groups = groups(runs);

    // Read after the runs, so that a pull request found closed has started none of them since.
    let actions = Actions(github);
    let ended = |conclusion| actions.runs_that_ended(conclusion);
    let (pulls, failed, cancelled, succeeded) =
        join4(open_pulls(context), ended("failure"), ended("cancelled"), ended("success")).await;
    // A job that detached has succeeded, and outside a pull request only its runs tell of its gate.
    let succeeded = succeeded.unwrap_or_default();
    let detached = succeeded
        .iter()
        .filter(|job| !job.event.as_deref().is_some_and(|event| event.starts_with("pull_request")));
    let detached = detached.filter_map(|job| place_of(context, job));
    let mut pulls = pulls?;
    pulls.sort_by_key(|pull| Reverse(pull.updated_at));
    let mut jobs = [failed, cancelled]
        .map(|runs| net.tolerate("list workflow runs", runs).unwrap_or_default())
        .concat();
    jobs.sort_by_key(|job| Reverse(job.updated_at.unwrap_or(job.created_at)));
    let kinds = [
        Vec::from_iter(jobs.iter().filter_map(|job| place_of(context, job))),
        Vec::from_iter(
            pulls.iter().map(|pull| {
                GateSite::new(context, Origin::PullRequest(pull.number), &pull.head.sha)
            }),
        ),
        Vec::from_iter(detached.chain(
            faded.iter().map(|run| GateSite::new(context, run.mark.key.origin, &run.mark.key.head)),
        )),
    ];
    let followed = groups
        .iter()
        .flat_map(|group| &group.runs)
        .map(|run| GateSite::new(context, run.mark.key.origin, &run.mark.key.head));
    let guesses = choose(kinds, followed.collect(), || net.random());
    Ok(Discovered {
        groups,
        guesses,
        pulls: pulls.into_iter().map(|pull| (pull.number, pull)).collect(),
        errors,
    })
}

fn groups(runs: Vec<ObservedRun>) -> Vec<RunGroup> {
    let (mut groups, mut positions) = (Vec::new(), BTreeMap::new());
    for run in runs {
        let key = &run.mark.key;
        let subject = (key.origin, key.origin.pull_request().is_none().then(|| key.clone()));
        let position = *positions.entry(subject).or_insert(groups.len());
        if position == groups.len() {
            groups.push(RunGroup { origin: key.origin, runs: Vec::new() });
        }
        groups[position].runs.push(run);
    }
    groups.truncate(MOST_GROUPS);
    groups
}

/// The most recently updated, and one other page of them.
async fn open_pulls(context: &Context) -> Result<Vec<Pull>> {
    let (mut pulls, pages) = context.github.open_pulls(1).await?;
    if pages > 1 {
        pulls.extend(context.github.open_pulls(2 + context.net.random() % (pages - 1)).await?.0);
    }
    Ok(pulls)
}

fn place_of(context: &Context, job: &WorkflowRun) -> Option<GateSite> {
    let origin = match job.event.as_deref()? {
        // These share the gate's name.
        "pull_request" | "pull_request_target" | "merge_group" => Origin::MergeGroup,
        "push" => Origin::Push,
        "schedule" => Origin::Schedule,
        "workflow_dispatch" => Origin::Manual,
        _ => return None,
    };
    Some(GateSite::new(context, origin, &Sha::parse(job.head_sha.as_ref()?)?))
}

fn choose(
    kinds: [Vec<GateSite>; 3],
    mut seen: BTreeSet<GateSite>,
    random: impl Fn() -> u64,
) -> Vec<GateSite> {
    let (mut chosen, mut rest) = (Vec::new(), Vec::new());
    for (mut places, newest) in kinds.into_iter().zip([NEWEST_GUESSES, NEWEST_GUESSES, 2]) {
        places.retain(|place| !seen.contains(place));
        let mut unique = BTreeSet::new();
        places.retain(|place| unique.insert(place.clone()));
        rest.extend(places.split_off(newest.min(places.len())));
        seen.extend(places.iter().cloned());
        chosen.extend(places);
    }
    rest.retain(|place| seen.insert(place.clone()));
    for _ in 0..DRAWN_GUESSES.min(rest.len()) {
        chosen.push(rest.swap_remove((random() % rest.len() as u64) as usize));
    }
    chosen
}
