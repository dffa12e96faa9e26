//! Workflow runs: those that we dispatch, and those that our own jobs belong to.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use octocrab::params::workflows::Filter;
use serde::Deserialize;
use serde_json::json;

use super::client::GitHubClient;
use super::wire::{NAME, segment};
use crate::error::{Error, Result, optional};
use crate::host::Keep;
use crate::net::Call;

const ASKS_FOR_ID: &str = "return_run_details";
const MOST_PAGES_OF_RUNS: u64 = 10;
/// A matrix has at most 256 jobs.
const MOST_PAGES_OF_JOBS: u64 = 3;

/// Its times are on our clock.
#[derive(Clone, Debug, Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub event: Option<String>,
    pub head_branch: Option<String>,
    pub head_sha: Option<String>,
    pub display_title: Option<String>,
    pub run_attempt: Option<u32>,
    pub created_at: Timestamp,
    /// Of the latest attempt.
    pub run_started_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

impl WorkflowRun {
    pub fn has_ended(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }
}

#[derive(Deserialize)]
pub struct WorkflowJob {
    pub id: u64,
    pub name: String,
    pub conclusion: Option<String>,
    #[serde(default)]
    pub steps: Vec<WorkflowStep>,
}

#[derive(Deserialize)]
pub struct WorkflowStep {
    pub name: String,
    pub conclusion: Option<String>,
}

/// GitHub Actions, in the repository.
pub struct ActionsApi {
    client: Rc<GitHubClient>,
}

impl ActionsApi {
    pub(super) fn new(client: Rc<GitHubClient>) -> Self {
        Self { client }
    }

    /// The run's id, where the server tells it.
    pub async fn dispatch(
        &self,
        file: &str,
        git_ref: &str,
        inputs: &BTreeMap<String, String>,
    ) -> Result<Option<u64>> {
        let github = &self.client;
        // octocrab's request cannot ask for the id.
        let call =
            Call::post(github.at(&format!("actions/workflows/{file}/dispatches"))).starting();
        let mut body = json!({ "ref": git_ref, "inputs": inputs });
        let plain = call.clone().json(&body);
        body[ASKS_FOR_ID] = json!(true);
        let reply = match github.try_send(call.json(&body)).await? {
            // Enterprise Server does not know the field, and may refuse the request for it.
            Err(refusal) if refusal.is_about_field(ASKS_FOR_ID) => github.send(plain).await?,
            other => other?,
        };
        Ok(reply.value()["workflow_run_id"].as_u64())
    }

    /// The newest hundred, and up to a thousand back to `since`. If there are older ones, also how far back these go.
    ///
    /// No filter is sent, because filtered lists come from a search index that can lack a new run:
    /// <https://github.com/dawidd6/action-download-artifact/issues/147>
    pub async fn dispatched_runs(
        &self,
        file: &str,
        since: Timestamp,
    ) -> Result<(Vec<WorkflowRun>, Option<Timestamp>)> {
        let call = self.client.call(async |it, owner, name| {
            it.workflows(owner, name).list_runs(segment(file)).send().await
        });
        self.dispatched(&call.await?, since).await
    }

    /// Of any age. The search index has had time to learn of those that `dispatched_runs` does not reach.
    pub async fn unfinished_runs(&self, file: &str) -> Result<Vec<WorkflowRun>> {
        let lists = ["in_progress", "queued", "waiting", "pending"].map(async |status| {
            let call = self.client.call(async |it, owner, name| {
                it.workflows(owner, name).list_runs(segment(file)).status(status).send().await
            });
            Ok::<_, Error>(self.dispatched(&call.await?, Timestamp::MIN).await?.0)
        });
        Ok(try_join_all(lists).await?.concat())
    }

    async fn dispatched(
        &self,
        call: &Call,
        since: Timestamp,
    ) -> Result<(Vec<WorkflowRun>, Option<Timestamp>)> {
        let is_old =
            |run: &WorkflowRun| self.client.clock().to_ours_at_latest(run.created_at) < since;
        let listed = optional(self.client.list(call, MOST_PAGES_OF_RUNS, is_old).await)?;
        let (mut runs, has_older) = listed.unwrap_or_default();
        let reach = runs
            .last()
            .filter(|_| has_older)
            .map(|run| self.client.clock().to_ours(run.created_at));
        // Another event's title is the author's own text, and could hold a dispatch id.
        runs.retain(|run| run.event.as_deref() == Some("workflow_dispatch"));
        Ok((runs.into_iter().map(|run| self.on_our_clock(run)).collect(), reach))
    }

    /// The repository's newest runs with this conclusion.
    pub async fn runs_that_ended(&self, conclusion: &str) -> Result<Vec<WorkflowRun>> {
        let call = self.client.call(async |it, owner, name| {
            it.workflows(owner, name).list_all_runs().status(conclusion).send().await
        });
        let page = self.client.items(&call.await?, 1).await?;
        Ok(page.into_iter().map(|run| self.on_our_clock(run)).collect())
    }

    /// Its latest attempt, unless one is named.
    pub async fn run(&self, id: u64, attempt: Option<u32>) -> Result<Option<WorkflowRun>> {
        let call = self.client.call(async |it, owner, name| match attempt {
            Some(number) => it.workflows(owner, name).get_attempt(id.into(), number).await,
            None => it.workflows(owner, name).get(id.into()).await,
        });
        let reply = optional(self.client.poll(call.await?).await)?;
        reply.map(|reply| Ok(self.on_our_clock(reply.json(NAME)?))).transpose()
    }

    fn on_our_clock(&self, run: WorkflowRun) -> WorkflowRun {
        let ours = |time| self.client.clock().to_ours(time);
        WorkflowRun {
            created_at: ours(run.created_at),
            run_started_at: run.run_started_at.map(ours),
            updated_at: run.updated_at.map(ours),
            ..run
        }
    }

    pub async fn cancel(&self, id: u64) -> Result<()> {
        let call = self.client.call(async |it, owner, name| {
            it.actions().cancel_workflow_run(owner, name, id.into()).await
        });
        match self.client.send(call.await?).await {
            // It has ended, or is gone.
            Err(error) if matches!(error.status(), Some(404 | 409)) => Ok(()),
            other => other.map(drop),
        }
    }

    /// Those of the latest attempt.
    pub async fn jobs(&self, run: u64) -> Result<Vec<WorkflowJob>> {
        let call = self.client.call(async |it, owner, name| {
            it.workflows(owner, name).list_jobs(run.into()).filter(Filter::Latest).send().await
        });
        Ok(self.client.list(&call.await?.brief(), MOST_PAGES_OF_JOBS, |_| false).await?.0)
    }

    pub async fn log_end(&self, job: u64, bytes: usize) -> Result<String> {
        let call = self.client.call(async |it, owner, name| {
            it.workflows(owner, name).download_job_logs(job.into()).await
        });
        Ok(self.client.send(call.await?.keep(Keep::Last(bytes)).brief()).await?.text())
    }
}
