//! Where unfinished gates may be, found without reading every pull request's checks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join4;

use crate::dispatch::cancel;
use crate::dispatch::context::{Context, GateSite};
use crate::error::{Error, Result};
use crate::gate::due::{self, RunGroup};
use crate::gate::{ObservedRun, Origin, Pull};
use crate::github::WorkflowRun;
use crate::rules::{Rules, StartedBy};
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::systems::Search;
use crate::time::{HOUR, earlier};

/// The most that `gather` asks of GitHub, apart from searching workflows.
pub const REQUESTS: u64 = MOST_PULL_PAGES + 4;
const MOST_PULL_PAGES: u64 = 10;
/// Of each kind of guess, so many of the newest are always read: jobs that did not succeed, open
/// pull requests, merge groups' jobs, and other jobs.
const NEWEST_GUESSES: [usize; 4] = [10, 10, 5, 2];
/// Others are drawn at random, so that every gate is read in time: at least 4, and up to this many in
/// all. A gate that is due counts as three.
const GUESSES: usize = 20;

#[derive(Default)]
pub struct Candidates {
    pub groups: Vec<RunGroup>,
    /// Where a job may have stopped before its first run, or with a step or a status left undone.
    pub guesses: Vec<GateSite>,
    /// Some of the open ones.
    pub pulls: BTreeMap<u64, Pull>,
    /// Systems that could not be searched.
    pub errors: Vec<Error>,
}

/// The group of the run that a check links, once that run has ended.
pub async fn linked(context: &Context, link: &str) -> Result<Candidates> {
    for system in &context.systems.open {
        // The check can be a moment ahead of the run.
        for _ in 0..3 {
            match system.identify(link).await? {
                None => break,
                Some(run) if run.state.has_ended() => {
                    let number = run.mark.key.origin.pull_request();
                    let mut found = Candidates { groups: due::group([run]), ..Default::default() };
                    if let Some(number) = number {
                        found.pulls.insert(number, context.github.repository.pull(number).await?);
                    }
                    found.pulls.retain(|_, pull| pull.is_open());
                    return Ok(found);
                }
                Some(_) => context.net.pause(context.net.intervals.short_poll()).await?,
            }
        }
    }
    Ok(Candidates::default())
}

/// `rules` are the default branch's, which name the Jenkins jobs and workflows to search.
pub async fn gather(context: &Context, rules: Option<&Rules>) -> Result<Candidates> {
    let net = &context.net;
    let (runs, errors) = search(context, rules).await?;
    // Only a tag can say that a run is done with, and a deleted run's cannot be taken off. The others fade with time.
    let is_long_gone = |run: &ObservedRun| {
        run.state == State::Ended(Ending::Deleted) && run.queued < earlier(net.now(), 7 * 24 * HOUR)
    };
    let lately = Some(earlier(net.now(), 2 * HOUR));
    let (runs, faded): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| {
        run.is_open && !is_long_gone(run) || !run.state.has_ended() || run.finished > lately
    });
    let groups = due::group(runs);

    // Read after the runs, so that a pull request found closed has started none of them since.
    let actions = &context.github.actions;
    let ended = |conclusion| actions.runs_that_ended(conclusion);
    let pulls = open_pulls(context, &groups);
    let (pulls, failed, cancelled, succeeded) =
        join4(pulls, ended("failure"), ended("cancelled"), ended("success")).await;
    let mut pulls = pulls?;
    pulls.sort_by_key(|pull| Reverse(pull.updated_at));
    let mut stopped = [failed, cancelled]
        .map(|runs| net.tolerate("list workflow runs", runs).unwrap_or_default())
        .concat();
    stopped.sort_by_key(|job| Reverse(job.updated_at.unwrap_or(job.created_at)));
    // A job that detached has succeeded, and outside a pull request nothing else may tell of its gate.
    let succeeded = succeeded.unwrap_or_default();
    let detached = |events: &'static [&str]| {
        let jobs =
            succeeded.iter().filter(|job| events.contains(&job.event.as_deref().unwrap_or("")));
        jobs.filter_map(|job| site_of(context, job))
    };
    let faded = faded.iter().map(|run| context.site(&run.mark.key));
    let kinds = [
        Vec::from_iter(stopped.iter().filter_map(|job| site_of(context, job))),
        Vec::from_iter(pulls.iter().map(|pull| context.site(&pull.subject().key()))),
        Vec::from_iter(detached(&["merge_group"])),
        Vec::from_iter(detached(&["push", "schedule", "workflow_dispatch"]).chain(faded)),
    ];
    let pulls = BTreeMap::from_iter(pulls.into_iter().map(|pull| (pull.number, pull)));
    let is_due = |group: &&RunGroup| {
        let pull = group.key.origin.pull_request().and_then(|number| pulls.get(&number));
        group.due(pull, net.now()).is_some()
    };
    let followed = groups.iter().filter(is_due).flat_map(|group| &group.runs);
    let followed = followed.map(|run| context.site(&run.mark.key)).collect();
    Ok(Candidates { guesses: choose(kinds, followed, || net.random()), groups, pulls, errors })
}

async fn search(
    context: &Context,
    rules: Option<&Rules>,
) -> Result<(Vec<ObservedRun>, Vec<Error>)> {
    let jobs = rules.map(cancel::listed_jobs).unwrap_or_default();
    let components = rules.iter().flat_map(|rules| &rules.components);
    let triggered = components.filter(|component| component.started_by == StartedBy::Azure);
    // Azure's own runs carry no tag, so the shortest of their timeouts has to serve for all.
    let timeout = triggered.map(|component| component.timeout).min();
    let since = earlier(context.net.now(), 48 * HOUR);
    let search = Search { subject: None, jobs: &jobs, since, triggered: timeout.is_some() };
    let (mut found, errors) = context.systems.find(&search).await?;
    found.triggered.iter_mut().for_each(|run| run.mark.timeout = timeout);
    Ok(([found.ours, found.triggered].concat(), errors))
}

/// The most recently updated, as many more as it takes to show the groups' open, and one page at random.
async fn open_pulls(context: &Context, groups: &[RunGroup]) -> Result<Vec<Pull>> {
    let with_own_runs = groups.iter().filter(|group| group.runs.iter().any(|it| !it.is_triggered));
    let mut unseen =
        BTreeSet::from_iter(with_own_runs.filter_map(|group| group.key.origin.pull_request()));
    let mut pulls = Vec::new();
    for number in 1.. {
        let (page, pages) = context.github.repository.open_pulls(number).await?;
        page.iter().for_each(|pull| _ = unseen.remove(&pull.number));
        pulls.extend(page);
        if number >= pages {
            break;
        }
        if unseen.len() <= 1 || number == MOST_PULL_PAGES {
            let drawn = number + 1 + context.net.random() % (pages - number);
            pulls.extend(context.github.repository.open_pulls(drawn).await?.0);
            break;
        }
    }
    Ok(pulls)
}

fn site_of(context: &Context, job: &WorkflowRun) -> Option<GateSite> {
    let origin = match job.event.as_deref()? {
        // These share the gate's name.
        "pull_request" | "pull_request_target" | "merge_group" => Origin::MergeGroup,
        "push" => Origin::Push,
        "schedule" => Origin::Schedule,
        "workflow_dispatch" => Origin::Manual,
        _ => return None,
    };
    Some(GateSite { head: Sha::parse(job.head_sha.as_ref()?)?, name: context.gate_name(origin) })
}

fn choose(
    kinds: [Vec<GateSite>; 4],
    mut seen: BTreeSet<GateSite>,
    random: impl Fn() -> u64,
) -> Vec<GateSite> {
    let room = GUESSES.saturating_sub(3 * seen.len());
    let mut chosen = Vec::new();
    let mut rest = Vec::new();
    for (mut sites, newest) in kinds.into_iter().zip(NEWEST_GUESSES) {
        let mut unique = BTreeSet::new();
        sites.retain(|site| !seen.contains(site) && unique.insert(site.clone()));
        rest.extend(sites.split_off(newest.min(sites.len())));
        seen.extend(sites.iter().cloned());
        chosen.extend(sites);
    }
    rest.retain(|site| seen.insert(site.clone()));
    for _ in 0..room.saturating_sub(chosen.len()).max(4).min(rest.len()) {
        chosen.push(rest.swap_remove((random() % rest.len() as u64) as usize));
    }
    chosen
}
