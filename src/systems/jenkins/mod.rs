//! Jenkins jobs. A build is known by the dispatch id among its parameters.

pub(super) mod console;
mod parameters;
mod remote_api;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use async_trait::async_trait;
use jiff::Timestamp;
use remote_api::{BUILD_FIELDS, ITEM_FIELDS, JenkinsApi, JenkinsBuild, QueueItem};
use serde::Deserialize;

use super::system::{Search, StartRequest, System, refusal};
use crate::error::{Error, Result};
use crate::gate::{DetailLevel, Found, Mark, ObservedRun, Origin, Scope, Start};
use crate::net::{Base, Call, Net, together};
use crate::report::{Details, Link, NamedLink, Problem};
use crate::rules::Job;
use crate::schedule::{Ending, State};
use crate::sha::Sha;

/// How many builds Jenkins lists unless it is asked for all.
const LISTED: usize = 100;

pub struct Jenkins {
    api: JenkinsApi,
    scope: Scope,
    /// By id. A build does not tell how long it was queued.
    first_seen: RefCell<BTreeMap<u64, Timestamp>>,
    /// The jobs that were found to have no old unfinished build for a pull request.
    cleared: RefCell<BTreeSet<(Job, Origin)>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct BuildsOrItems {
    items: Vec<QueueItem>,
    builds: Vec<JenkinsBuild>,
    all_builds: Vec<JenkinsBuild>,
}

impl Jenkins {
    pub fn new(net: Rc<Net>, root: Base, user: &str, token: &str, scope: Scope) -> Self {
        Self {
            api: JenkinsApi::new(net, root, user, token),
            scope,
            first_seen: RefCell::default(),
            cleared: RefCell::default(),
        }
    }

    fn ours(&self, theirs: Option<Timestamp>) -> Option<Timestamp> {
        theirs.map(|time| self.api.clock().to_ours(time))
    }

    fn queued(&self, id: u64, no_later_than: Option<Timestamp>) -> Timestamp {
        let mut first_seen = self.first_seen.borrow_mut();
        let known = first_seen.entry(id).or_insert(self.api.net().now());
        *known = no_later_than.map_or(*known, |time| time.min(*known));
        *known
    }

    fn in_queue(&self, job: &Job, id: u64, (mark, commit): (Mark, Sha)) -> ObservedRun {
        let link = Link { id: None, url: format!("{}/", self.api.job(&job.name()).url()) };
        ObservedRun::new(job.clone(), id, mark, commit, self.queued(id, None), link)
    }

    /// `None` unless the build carries a dispatch id of ours.
    fn built(&self, job: &Job, build: &JenkinsBuild) -> Option<ObservedRun> {
        let id = build.queue_id?.try_into().ok()?;
        let run = self.in_queue(job, id, build.actions.dispatch_id(self.scope)?);
        let started = self.ours(build.started());
        Some(ObservedRun {
            state: build.state(),
            queued: self.queued(id, started),
            started,
            finished: self.ours(build.finished()),
            link: Link {
                id: Some(build.number),
                url: format!("{}{}/", run.link.url, build.number),
            },
            ..run
        })
    }

    /// The queue is read first, so that an item that leaves it meanwhile shows among the builds.
    async fn list(
        &self,
        jobs: BTreeSet<&Job>,
        since: Option<Timestamp>,
    ) -> Result<Vec<ObservedRun>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let queue: Option<BuildsOrItems> =
            self.api.get(&self.api.root.under("queue"), &format!("items[{ITEM_FIELDS}]")).await?;
        let queue = queue.ok_or_else(|| {
            Error::Credential(
                "there is no Jenkins at `jenkins-url`; give the address of its front page".into(),
            )
        })?;
        let lists = jobs.into_iter().map(async |job| {
            let builds = self.builds(&job.name(), since).await?;
            let mut runs = Vec::from_iter(builds.iter().filter_map(|build| self.built(job, build)));
            for item in queue.items.iter().filter(|item| item.is_for(&job.name())) {
                let Some(identity) = item.actions.dispatch_id(self.scope) else { continue };
                let mut run = self.in_queue(job, item.id, identity);
                run.queued = self.queued(
                    item.id,
                    self.ours(
                        item.in_queue_since.and_then(|at| Timestamp::from_millisecond(at).ok()),
                    ),
                );
                if !runs.iter().any(|built| built.id == run.id && built.mark == run.mark) {
                    runs.push(run);
                }
            }
            Ok(runs)
        });
        Ok(together(4, lists).await.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    async fn builds(&self, job: &str, since: Option<Timestamp>) -> Result<Vec<JenkinsBuild>> {
        let job = self.api.job(job);
        let list = async |fields: String| {
            Ok::<_, Error>(self.api.get::<BuildsOrItems>(&job, &fields).await?.unwrap_or_default())
        };
        let mut builds = list(format!("builds[{BUILD_FIELDS}]")).await?.builds;
        if builds.len() >= LISTED
            && since.is_some()
            && self.ours(builds.last().and_then(JenkinsBuild::started)) > since
        {
            builds.extend(
                list(format!("allBuilds[{BUILD_FIELDS}]{{{LISTED},1000}}")).await?.all_builds,
            );
        }
        Ok(builds)
    }

    /// For a run in neither list: between the two, cancelled in the queue, older than the list, or gone.
    async fn look_up(&self, run: &ObservedRun) -> Result<ObservedRun> {
        let cancelled = || ObservedRun { state: State::Ended(Ending::Cancelled), ..run.clone() };
        let number = match run.link.id {
            Some(number) => number,
            None => {
                let address = self.api.root.under(&format!("queue/item/{}", run.id));
                let item: Option<QueueItem> = self.api.get(&address, ITEM_FIELDS).await?;
                // After a restart, the number may be another item's.
                let is_ours = |item: &QueueItem| {
                    item.actions
                        .dispatch_id(self.scope)
                        .is_some_and(|(mark, _)| mark.definition == run.mark.definition)
                };
                match item.filter(is_ours).map(|item| (item.cancelled, item.build_number())) {
                    Some((Some(true), _)) => return Ok(cancelled()),
                    Some((_, Some(number))) => number,
                    Some(_) => return Ok(run.clone()),
                    None => {
                        let builds = self.builds(&run.job.name(), Some(Timestamp::MIN)).await?;
                        let mut built =
                            builds.iter().filter_map(|build| self.built(&run.job, build));
                        // Jenkins forgets an item soon after it is cancelled, and a deleted run could be tolerated.
                        return Ok(built
                            .find(|found| found.mark.is_same_attempt(&run.mark))
                            .unwrap_or_else(cancelled));
                    }
                }
            }
        };
        let address = self.api.job(&run.job.name()).under(&number.to_string());
        let build: Option<JenkinsBuild> = self.api.get(&address, BUILD_FIELDS).await?;
        let found = build.and_then(|build| self.built(&run.job, &build));
        Ok(found
            .filter(|found| found.mark.definition == run.mark.definition)
            .unwrap_or_else(|| run.deleted()))
    }
}

#[async_trait(?Send)]
impl System for Jenkins {
    fn runs(&self, job: &Job) -> bool {
        matches!(job, Job::Jenkins(_))
    }

    async fn start(&self, request: &StartRequest<'_>) -> Result<Start> {
        if let Some(objection) = parameters::objection(&self.api, request).await? {
            return Ok(Start::Refused(objection));
        }
        let call = Call::post(self.api.job(&request.job.name()).at("buildWithParameters"))
            .query("delay", "0sec");
        let fields = request.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let reply = match self.api.send(call.form(fields).starting()).await {
            Ok(reply) => reply,
            Err(error) => return refusal(error),
        };
        let item = reply
            .header("location")
            .and_then(|url| url.rsplit_once("queue/item/")?.1.trim_end_matches('/').parse().ok());
        Ok(match (reply.status, item) {
            (201 | 303, Some(id)) => Start::Queued(Box::new(self.in_queue(
                request.job,
                id,
                (request.mark.clone(), request.commit.clone()),
            ))),
            (201, None) => Start::Accepted,
            (status, _) => Start::Refused(format!(
                "Jenkins did not take the build into its queue (status {status})"
            )),
        })
    }

    async fn find(&self, search: &Search<'_>) -> Result<Found> {
        let jobs = BTreeSet::from_iter(search.jobs.iter().filter(|job| self.runs(job)));
        // The whole list is costly for Jenkins, so it is read again only while it has something to show.
        let origin = search.subject.map(|it| it.origin).filter(|it| it.pull_request().is_some());
        let is_cleared = |job: &&Job| {
            origin.is_none_or(|it| self.cleared.borrow().contains(&((*job).clone(), it)))
        };
        let since = match jobs.iter().all(is_cleared) {
            true => search.since,
            false => search.oldest_unfinished(self.api.net().now()),
        };
        let ours = self.list(jobs.clone(), Some(since)).await?;
        let is_old = |run: &ObservedRun| {
            Some(run.mark.key.origin) == origin && run.is_going() && run.queued < search.since
        };
        if let Some(origin) = origin.filter(|_| !ours.iter().any(is_old)) {
            self.cleared.borrow_mut().extend(jobs.into_iter().map(|job| (job.clone(), origin)));
        }
        Ok(Found { ours, ..Found::default() })
    }

    async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        let listed = self.list(runs.iter().map(|run| &run.job).collect(), None).await?;
        let mut fresh = Vec::new();
        for &run in runs {
            let found = listed.iter().find(|found| {
                found.is_same_run(run) && found.mark.definition == run.mark.definition
            });
            fresh.push(match found {
                Some(found) => found.clone(),
                None => ObservedRun { id: run.id, ..self.look_up(run).await? },
            });
        }
        Ok(fresh)
    }

    async fn cancel(&self, run: &ObservedRun) -> Result<()> {
        let mut run = run.clone();
        for _ in 0..3 {
            if !run.is_going() {
                return Ok(());
            }
            if let Some(number) = run.link.id {
                let call = Call::post(self.api.job(&run.job.name()).at(&format!("{number}/stop")));
                return crate::error::optional(self.api.send(call).await).map(drop);
            }
            // Any answer but 204 can mean that the item has just left the queue.
            let call = Call::post(self.api.root.at("queue/cancelItem")).query("id", run.id);
            if self.api.send(call.brief()).await.is_ok_and(|reply| reply.status == 204) {
                return Ok(());
            }
            run = self.look_up(&run).await?;
        }
        Err(Error::Refused {
            status: 422,
            message: "Jenkins keeps the build in its queue; allow `jenkins-user` to cancel".into(),
        })
    }

    async fn explain(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details> {
        let has_failed = matches!(run.state, State::Ended(Ending::Failed(_)));
        let Some(number) = run.link.id.filter(|_| has_failed && depth == DetailLevel::Full) else {
            return Ok(Details::default());
        };
        let url = Some(format!("{}console", run.link.url));
        let log_tail = console::tail(&self.api, &run.job.name(), number).await?;
        let problem = Problem {
            places: vec![NamedLink { name: "Console output".to_owned(), url }],
            lost_agent: console::tells_of_lost_agent(&log_tail),
            log_tail,
            ..Problem::default()
        };
        Ok(Details { problems: vec![problem], ..Details::default() })
    }
}
