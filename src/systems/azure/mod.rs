//! Azure Pipelines. A run is marked with tags, after it is queued.

mod auth;
mod build;
mod client;
mod details;
mod pipelines;
mod queue;
mod retry;
mod timeline;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use async_trait::async_trait;
pub use auth::{AzureCredential, Federation};
use build::Build;
use client::Client;
pub use client::project_url;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{Found, Search, Start, StartRequest, System, Unmarked};
use crate::error::{Error, Result, optional};
use crate::gate::{DetailLevel, ObservedRun, Retry, Scope};
use crate::net::{Base, Call, Net, together};
use crate::report::Details;
use crate::rules::{Job, Pipeline};

/// Longer lists of ids have been answered with "not found".
const IDS_A_CALL: usize = 100;

pub struct Azure {
    client: Client,
    scope: Scope,
    definitions: OnceCell<Vec<pipelines::Definition>>,
    caller: OnceCell<Option<String>>,
    /// By build, the tags that we have put on it or still owe it.
    written: RefCell<BTreeMap<u64, Vec<String>>>,
    owed: RefCell<BTreeSet<u64>>,
    /// Unmarked builds that were read in full.
    examined: RefCell<BTreeMap<u64, Build>>,
    /// By id and attempt, the runs that were found to take no retry in place.
    declined: RefCell<BTreeSet<(u64, u32)>>,
}

impl Azure {
    pub fn new(net: Rc<Net>, project: Base, credential: AzureCredential, scope: Scope) -> Self {
        Self {
            client: Client::new(net, project, credential),
            scope,
            definitions: OnceCell::new(),
            caller: OnceCell::new(),
            written: RefCell::default(),
            owed: RefCell::default(),
            examined: RefCell::default(),
            declined: RefCell::default(),
        }
    }

    fn builds(&self) -> Call {
        Call::get(self.client.at("build/builds")).query("queryOrder", "queueTimeDescending")
    }

    async fn build(&self, id: u64) -> Result<Option<Build>> {
        optional(self.client.get(Call::get(self.client.at(&format!("build/builds/{id}")))).await)
    }
}

#[async_trait(?Send)]
impl System for Azure {
    fn runs(&self, job: &Job) -> bool {
        matches!(job, Job::Pipeline(_))
    }

    async fn resolve(&self, job: &Job) -> Result<Job> {
        match job {
            Job::Pipeline(pipeline) => Ok(Job::Pipeline(Pipeline::Id(self.id_of(pipeline).await?))),
            other => Ok(other.clone()),
        }
    }

    async fn start(&self, request: &StartRequest<'_>) -> Result<Start> {
        self.queue(request).await
    }

    async fn find(&self, search: &Search<'_>) -> Result<Found> {
        self.pay_owed_tags().await;
        let call = self.builds().query("$top", 500);
        // A pull request's ref is its own, and any of its runs may matter. A branch has years of them.
        let since =
            search.subject.filter(|it| it.origin.pull_request().is_none()).map(|_| search.since);
        let call = match (search.subject, since) {
            (None, _) => call
                .query("tagFilters", self.scope.open_tag())
                .query("deletedFilter", "includeDeleted"),
            (Some(subject), None) => call.query("branchName", &subject.git_ref),
            (Some(subject), Some(since)) => {
                call.query("branchName", &subject.git_ref).query("minTime", since)
            }
        };
        let is_old = |build: &Build| {
            self.client.time(build.queue_time.as_deref()).is_some_and(|time| Some(time) < since)
        };
        let builds = self.client.list(call, is_old).await.map_err(|error| match error {
            Error::Refused { message, .. } => Error::Credential(format!(
                "the builds of `azure-devops-project-url` cannot be listed ({message}); check the address, and that the credential may view builds"
            )),
            other => other,
        })?;
        let on_ref = |build: &&Build| {
            search.subject.is_none_or(|it| build.source_branch.as_ref() == Some(&it.git_ref))
        };
        let builds = builds.iter().filter(on_ref);
        Ok(Found {
            ours: builds.clone().filter_map(|build| self.recognise(build)).collect(),
            unmarked: builds.filter_map(|build| self.unmarked(build)).collect(),
            ..Found::default()
        })
    }

    async fn claim(
        &self,
        run: &Unmarked,
        request: &StartRequest<'_>,
    ) -> Result<Option<ObservedRun>> {
        self.adopt_untagged(run.id, request).await
    }

    async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        self.pay_owed_tags().await;
        let lists = runs.chunks(IDS_A_CALL).map(|runs| {
            let ids = Vec::from_iter(runs.iter().map(|run| run.id.to_string())).join(",");
            self.client.list::<Build>(self.builds().query("buildIds", ids), |_| false)
        });
        let mut builds = BTreeMap::new();
        for list in together(4, lists).await {
            builds.extend(optional(list)?.into_iter().flatten().map(|build| (build.id, build)));
        }
        let mut fresh = Vec::new();
        for &run in runs {
            let build = match builds.remove(&run.id) {
                None => self.build(run.id).await?,
                listed => listed,
            };
            fresh.push(build.map_or_else(|| run.deleted(), |build| self.refreshed(run, &build)));
        }
        Ok(fresh)
    }

    /// A no is remembered, so that asking cannot keep holding up the new run under a rate limit.
    async fn retry(&self, run: &ObservedRun) -> Result<Option<ObservedRun>> {
        let attempt = (run.id, run.mark.attempt);
        if self.declined.borrow().contains(&attempt) {
            return Ok(None);
        }
        let retried = self.retry_in_place(run).await?;
        self.declined.borrow_mut().extend(retried.is_none().then_some(attempt));
        Ok(retried)
    }

    async fn cancel(&self, run: &ObservedRun) -> Result<()> {
        let call = Call::patch(self.client.at(&format!("build/builds/{}", run.id)));
        optional(self.client.send(call.json(&json!({ "status": "cancelling" }))).await).map(drop)
    }

    async fn restart_clock(&self, run: &ObservedRun) -> ObservedRun {
        let (asked, replaces) = (self.client.net().now(), Build::default().ending());
        let retry = Retry { attempt: run.mark.attempt, asked, replaces };
        self.put_tags(run.id, vec![retry.tag(self.scope)]).await;
        ObservedRun { queued: asked, ..run.clone() }
    }

    async fn mark_open(&self, run: &ObservedRun) {
        self.put_tags(run.id, self.first_tags(&run.mark)).await;
    }

    async fn finish_marking(&self) {
        let net = self.client.net();
        let give_up = crate::time::later(net.now(), net.intervals.retry_window());
        self.pay_owed_tags().await;
        while !self.owed.borrow().is_empty()
            && !net.is_shutting_down()
            && net.now() < give_up
            && net.pause(net.intervals.short_poll()).await.is_ok()
        {
            self.pay_owed_tags().await;
        }
    }

    async fn mark_done(&self, run: &ObservedRun) -> Result<()> {
        let open = self.scope.open_tag();
        self.written.borrow_mut().entry(run.id).or_default().retain(|tag| *tag != open);
        let url = |rest: &str| self.client.at(&format!("build/builds/{}/tags{rest}", run.id));
        let call = |version: &str| {
            let call = match version < "6" {
                true => Call::delete(url(&format!("/{open}"))),
                false => Call::patch(url("")).json(&json!({ "tagsToRemove": [open] })),
            };
            Ok(call.query("api-version", version).brief())
        };
        optional(self.client.send_versioned(call).await).map(drop)
    }

    async fn explain(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details> {
        self.details(run, depth).await
    }

    async fn activity(&self, run: &ObservedRun) -> Result<Option<String>> {
        Ok(self.timeline(run.id).await?.activity())
    }
}
