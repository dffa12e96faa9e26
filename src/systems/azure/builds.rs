//! Reading builds, and what each is to us: ours, Azure's own, or unmarked.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::json;

use super::api::{AzureClient, NAME};
use super::build::{Build, MARK_KEY};
use super::run_as::missing_context;
use super::tags::Tags;
use crate::digest::Digest;
use crate::error::{Result, optional};
use crate::gate::{Key, Mark, ObservedRun, Retry, Scope, Unmarked};
use crate::net::{Call, together};
use crate::report::Link;
use crate::rules::Job;
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::time::later;

/// Longer lists have been answered with "not found": <https://github.com/microsoft/azure-devops-dotnet-samples/issues/49>
const IDS_A_CALL: usize = 100;

pub struct Builds {
    pub client: Rc<AzureClient>,
    pub tags: Tags,
    pub scope: Scope,
    /// Those that Azure said it no longer has.
    gone: RefCell<BTreeSet<u64>>,
    cancelled: RefCell<BTreeSet<u64>>,
    /// When someone restarted a run of Azure's own, which takes no tag to say so.
    restarts: RefCell<BTreeMap<u64, Timestamp>>,
}

impl Builds {
    pub fn new(client: Rc<AzureClient>, scope: Scope) -> Self {
        Self {
            tags: Tags::new(client.clone(), scope),
            client,
            scope,
            gone: RefCell::default(),
            cancelled: RefCell::default(),
            restarts: RefCell::default(),
        }
    }

    /// Azure's default order can hide a running build behind finished ones.
    pub fn newest_first(&self) -> Call {
        Call::get(self.client.at("build/builds")).query("queryOrder", "queueTimeDescending")
    }

    /// `None` only if Azure itself says that there is no such build.
    pub async fn get(&self, id: u64) -> Result<Option<Build>> {
        let call = Call::get(self.client.at(&format!("build/builds/{id}")));
        self.client.send_about_build(call).await?.map(|reply| reply.json(NAME)).transpose()
    }

    pub async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        let lists = runs.chunks(IDS_A_CALL).map(|runs| {
            let ids = Vec::from_iter(runs.iter().map(|run| run.id.to_string())).join(",");
            self.client.list::<Build>(self.newest_first().query("buildIds", ids), |_| false)
        });
        let mut listed = BTreeMap::new();
        for list in together(4, lists).await {
            listed.extend(optional(list)?.into_iter().flatten().map(|build| (build.id, build)));
        }
        let mut fresh = Vec::new();
        for &known in runs {
            let is_gone = self.gone.borrow().contains(&known.id);
            let build = match listed.remove(&known.id) {
                None if !is_gone => self.get(known.id).await?,
                other => other,
            };
            fresh.push(match build {
                Some(build) => self.noting_restart(known, self.refreshed(known, &build)).await,
                None => {
                    self.gone.borrow_mut().insert(known.id);
                    known.deleted()
                }
            });
        }
        Ok(fresh)
    }

    /// "Rerun failed jobs" keeps the id and the queue time, so the new attempt could time out at once.
    async fn noting_restart(&self, known: &ObservedRun, run: ObservedRun) -> ObservedRun {
        let Some(ended) = known.finished else { return run };
        let has_own_clock = run.queued > ended && !known.resists_retry;
        match &run.state {
            _ if has_own_clock || run.mark.attempt > known.mark.attempt && !known.resists_retry => {
                run
            }
            State::Queued | State::Running => {
                self.restart_clock(&run, self.client.net().now()).await
            }
            // It was restarted and has passed since the last look.
            state if state.has_passed() && !known.state.has_passed() && !known.resists_retry => {
                self.restart_clock(&run, ended).await
            }
            _ => run,
        }
    }

    pub async fn restart_clock(&self, run: &ObservedRun, at: Timestamp) -> ObservedRun {
        if run.is_triggered {
            self.restarts.borrow_mut().insert(run.id, at);
        } else {
            let tag = self.retry_tag(run.mark.attempt, at, &Build::default());
            self.tags.put(run.id, vec![tag]).await;
        }
        ObservedRun { queued: at, started: run.started.map(|time| time.max(at)), ..run.clone() }
    }

    /// Its time is on Azure's clock, the only one that every job can read.
    pub fn retry_tag(&self, attempt: u32, asked: Timestamp, replaced: &Build) -> String {
        let asked = self.client.clock().to_theirs(asked);
        Retry { attempt, asked, replaces: replaced.ending() }.tag(self.scope)
    }

    pub async fn cancel(&self, id: u64) -> Result<()> {
        let call = Call::patch(self.client.at(&format!("build/builds/{id}")));
        self.client.send_about_build(call.json(&json!({ "status": "cancelling" }))).await?;
        self.cancelled.borrow_mut().insert(id);
        Ok(())
    }

    /// The run may pass before the cancellation reaches it, or be restarted, so it is tagged too.
    pub async fn discard(&self, id: u64) {
        self.client.net().tolerate("cancel a run that cannot count", self.cancel(id).await);
        self.tags.put(id, vec![self.scope.void_tag()]).await;
    }

    /// Whether it was queued otherwise than we asked.
    pub fn is_void(&self, build: &Build) -> bool {
        missing_context(build).is_some() || self.labels(build).contains(&self.scope.void_tag())
    }

    pub fn was_cancelled_by_us(&self, id: u64) -> bool {
        self.cancelled.borrow().contains(&id)
    }

    /// What we put in its trigger info, its tags, and what we wrote that Azure may not show yet.
    fn labels(&self, build: &Build) -> Vec<String> {
        build.labels().map(str::to_owned).chain(self.tags.written_on(build.id)).collect()
    }

    /// A pipeline can tag its own runs and cannot write their trigger info, so that goes first.
    pub fn mark_of(&self, build: &Build) -> Option<Mark> {
        match build.trigger_fact(MARK_KEY) {
            Some(text) => Mark::from_tag(self.scope, text),
            None if build.is_triggered() => None,
            None => Mark::from_tags(self.scope, &self.labels(build)),
        }
    }

    pub fn recognise(&self, build: &Build) -> Option<ObservedRun> {
        let mark = self.mark_of(build).filter(|_| !self.is_void(build))?;
        Some(self.refreshed(&self.bare_run(build.job()?, build.id, mark, build.commit()?), build))
    }

    /// A run that Azure's own trigger started for `key`.
    pub fn triggered_for(&self, key: Key, build: &Build) -> Option<ObservedRun> {
        let mark = Mark::new(key, Digest::of([""]), 1);
        let run = self.bare_run(build.job()?, build.id, mark, build.commit()?);
        build.is_triggered().then(|| self.refreshed(&run, build))
    }

    pub fn unmarked(&self, build: &Build) -> Option<Unmarked> {
        let is_bare = !self.labels(build).iter().any(|label| Scope::is_any_mark(label));
        // One that was queued just after the gate must not seem to be from before it.
        let queued = self.client.clock().to_ours_at_latest(build.queued()?);
        let run = Unmarked { job: build.job()?, id: build.id, commit: build.commit()?, queued };
        // Azure's triggers for changes always leave some trigger info.
        (is_bare && !(build.is_triggered() && build.has_trigger_info())).then_some(run)
    }

    pub fn bare_run(&self, job: Job, id: u64, mark: Mark, commit: Sha) -> ObservedRun {
        let link = Link { id: Some(id), url: self.client.page_of(id) };
        ObservedRun::new(job, id, mark, commit, self.client.net().now(), link)
    }

    pub fn refreshed(&self, known: &ObservedRun, build: &Build) -> ObservedRun {
        let net = self.client.net();
        let clock = self.client.clock();
        let labels = if build.is_triggered() { Vec::new() } else { self.labels(build) };
        let ours = |time: Option<Timestamp>| time.map(|time| clock.to_ours(time));
        let restarted = self.restarts.borrow().get(&build.id).copied();
        let mut run = ObservedRun {
            state: build.state(),
            queued: restarted.or(ours(build.queued())).unwrap_or(known.queued),
            started: ours(build.started()).map(|time| time.max(restarted.unwrap_or(time))),
            finished: ours(build.finished()),
            link: Link { id: Some(build.id), url: self.client.page_of(build.id) },
            is_open: labels.contains(&self.scope.open_tag()),
            resists_retry: false,
            is_paused: build.is_paused(),
            is_triggered: build.is_triggered(),
            mark: known.mark.clone().with_tags(self.scope, &labels),
            ..known.clone()
        };
        let Some(retry) =
            labels.iter().filter_map(|label| Retry::from_tag(self.scope, label)).max()
        else {
            return run;
        };
        let asked = clock.to_ours(retry.asked);
        // For a moment after a retry, Azure can still show the attempt before.
        let has_begun = !run.state.has_ended()
            || run.state == State::Ended(Ending::Deleted)
            || build.ending() != retry.replaces;
        if !has_begun && net.now() > later(asked, net.intervals.write_lag()) {
            run.mark.attempt = retry.attempt.saturating_sub(1);
            run.resists_retry = true;
            return run;
        }
        run.mark.attempt = retry.attempt;
        run.queued = asked;
        run.started = run.started.map(|started| started.max(asked));
        if !has_begun {
            (run.state, run.started, run.finished) = (State::Queued, None, None);
        }
        run
    }
}
