//! Azure Pipelines. A run is marked with tags, after it is queued.

mod api;
mod artifacts;
mod build;
mod builds;
pub(super) mod checkout;
mod inspection;
mod inventory;
mod pipelines;
mod queue;
mod rejection;
mod retry;
mod run_as;
mod search;
mod sign_in;
mod tags;
mod target_runs;
mod test_results;
mod timeline;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

pub use api::{AzureClient, project_url};
use async_trait::async_trait;
use builds::Builds;
use inspection::Inspection;
pub use inventory::Inventory;
pub use pipelines::PipelineList;
use queue::Queue;
pub use search::HostedRepository;
pub use sign_in::{AzureCredential, Federation};
use target_runs::TargetRuns;
use timeline::Timeline;

use super::log_tail::MATCHED_LOGS;
use super::system::{BaselineQuery, Search, StartRequest, System};
use crate::error::Result;
use crate::gate::{DetailLevel, Found, ObservedRun, Scope, Start, Unmarked};
use crate::report::{Baseline, Details};
use crate::rules::{Job, Pipeline};

pub struct Azure {
    builds: Rc<Builds>,
    queue: Queue,
    pipelines: PipelineList,
    target_runs: TargetRuns,
    repository: HostedRepository,
    /// By id and attempt, the runs that were found to take no retry in place.
    declined: RefCell<BTreeSet<(u64, u32)>>,
}

impl Azure {
    pub fn new(client: AzureClient, scope: Scope, repository: HostedRepository) -> Self {
        let client = Rc::new(client);
        let builds = Rc::new(Builds::new(client.clone(), scope));
        Self {
            queue: Queue::new(builds.clone(), repository.page.clone()),
            builds,
            pipelines: PipelineList::new(client),
            target_runs: TargetRuns::default(),
            repository,
            declined: RefCell::default(),
        }
    }

    fn inspection(&self, run: &ObservedRun, depth: DetailLevel) -> Inspection<'_> {
        Inspection { builds: &self.builds, repository: &self.repository.name, id: run.id, depth }
    }

    /// Whether we may write to the run. Of a recalled one, only Azure can say who started it.
    async fn is_ours(&self, run: &ObservedRun) -> Result<bool> {
        if run.is_triggered || !run.is_recalled() {
            return Ok(!run.is_triggered);
        }
        Ok(self.builds.get(run.id).await?.is_some_and(|build| !build.is_triggered()))
    }
}

#[async_trait(?Send)]
impl System for Azure {
    fn runs(&self, job: &Job) -> bool {
        matches!(job, Job::Pipeline(_))
    }

    async fn resolve(&self, jobs: &[&Job]) -> Result<Vec<Job>> {
        let pipelines = jobs.iter().filter_map(|job| match job {
            Job::Pipeline(pipeline) => Some(pipeline),
            _ => None,
        });
        let ids = self.pipelines.ids_of(&Vec::from_iter(pipelines)).await?;
        Ok(ids.into_iter().map(|id| Job::Pipeline(Pipeline::Id(id))).collect())
    }

    async fn start(&self, request: &StartRequest<'_>) -> Result<Start> {
        self.queue.start(request).await
    }

    async fn find(&self, search: &Search<'_>) -> Result<Found> {
        self.builds.tags.pay_owed().await;
        search::find(&self.builds, &self.repository, search).await
    }

    async fn identify(&self, link: &str) -> Result<Option<ObservedRun>> {
        search::identify(&self.builds, &self.repository, link).await
    }

    async fn claim(
        &self,
        run: &Unmarked,
        request: &StartRequest<'_>,
    ) -> Result<Option<ObservedRun>> {
        self.queue.adopt(run.id, request).await
    }

    async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        self.builds.tags.pay_owed().await;
        self.builds.observe(runs).await
    }

    /// A no is remembered, so that asking cannot keep holding up the new run under a rate limit.
    async fn retry(&self, run: &ObservedRun) -> Result<Option<ObservedRun>> {
        let attempt = (run.id, run.mark.attempt);
        if run.is_triggered || self.declined.borrow().contains(&attempt) {
            return Ok(None);
        }
        let retried = retry::in_place(&self.builds, run).await?;
        self.declined.borrow_mut().extend(retried.is_none().then_some(attempt));
        Ok(retried)
    }

    async fn cancel(&self, run: &ObservedRun) -> Result<()> {
        if self.is_ours(run).await? { self.builds.cancel(run.id).await } else { Ok(()) }
    }

    async fn restart_clock(&self, run: &ObservedRun) -> ObservedRun {
        self.builds.restart_clock(run, self.builds.client.net().now()).await
    }

    async fn mark_open(&self, run: &ObservedRun) {
        let tags = &self.builds.tags;
        if self.is_ours(run).await.unwrap_or(false) {
            tags.put(run.id, tags.of_new_run(&run.mark)).await;
        }
    }

    async fn finish_marking(&self) {
        self.builds.tags.settle().await;
    }

    async fn mark_done(&self, run: &ObservedRun) -> Result<()> {
        if self.is_ours(run).await? { self.builds.tags.close(run.id).await } else { Ok(()) }
    }

    async fn explain(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details> {
        self.inspection(run, depth).explain(run).await
    }

    async fn failures(&self, run: &ObservedRun) -> Result<Details> {
        self.inspection(run, DetailLevel::Full).of_failure(MATCHED_LOGS).await
    }

    async fn baseline(&self, query: &BaselineQuery<'_>) -> Result<Option<Baseline>> {
        self.target_runs.compare(&self.builds, query).await
    }

    async fn activity(&self, run: &ObservedRun) -> Result<Option<String>> {
        Ok(Timeline::read(&self.builds.client, run.id).await?.activity())
    }
}
