//! Workflow runs: those that we dispatch, and those that our own jobs belong to.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{GitHub, NAME};
use crate::error::{Result, optional};
use crate::host::Keep;
use crate::net::Call;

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
struct Runs {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
pub struct WorkflowJob {
    pub id: u64,
    pub name: String,
    pub conclusion: Option<String>,
    #[serde(default)]
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
pub struct Step {
    pub name: String,
    pub conclusion: Option<String>,
}

impl GitHub {
    /// The run's id, where the server tells it.
    pub async fn dispatch_workflow(
        &self,
        file: &str,
        git_ref: &str,
        inputs: &BTreeMap<String, String>,
    ) -> Result<Option<u64>> {
        let call = Call::post(self.at(&format!("actions/workflows/{file}/dispatches"))).starting();
        let mut body = json!({ "ref": git_ref, "inputs": inputs });
        let plain = call.clone().json(&body);
        body["return_run_details"] = json!(true);
        let reply = match self.send(call.json(&body)).await {
            // Enterprise Server does not know the field.
            Err(error)
                if error.status().is_some() && error.to_string().contains("return_run_details") =>
            {
                self.send(plain).await?
            }
            other => other?,
        };
        Ok(reply
            .json::<serde_json::Value>(NAME)
            .ok()
            .and_then(|body| body["workflow_run_id"].as_u64()))
    }

    /// The newest hundred, and all back to `since`.
    pub async fn dispatched_runs(&self, file: &str, since: Timestamp) -> Result<Vec<WorkflowRun>> {
        let call = Call::get(self.at(&format!("actions/workflows/{file}/runs")));
        let (call, mut runs) = (call.query("event", "workflow_dispatch"), Vec::new());
        // GitHub gives no more than 1,000 of a filtered list.
        for number in 1..=10 {
            let Some((page, has_more)) = optional(self.page::<Runs>(&call, number).await)? else {
                break;
            };
            runs.extend(page.workflow_runs);
            if !has_more || runs.last().is_none_or(|run| run.created_at < since) {
                break;
            }
        }
        Ok(runs)
    }

    /// The repository's newest runs with this conclusion.
    pub async fn runs_that_ended(&self, conclusion: &str) -> Result<Vec<WorkflowRun>> {
        let call = Call::get(self.at("actions/runs")).query("status", conclusion);
        Ok(self.page::<Runs>(&call, 1).await?.0.workflow_runs)
    }

    /// Its latest attempt, unless one is named.
    pub async fn workflow_run(&self, id: u64, attempt: Option<u32>) -> Result<Option<WorkflowRun>> {
        let attempt = attempt.map(|number| format!("/attempts/{number}")).unwrap_or_default();
        let reply =
            optional(self.poll(Call::get(self.at(&format!("actions/runs/{id}{attempt}")))).await)?;
        reply.map(|reply| reply.json(NAME)).transpose()
    }

    pub async fn cancel_workflow_run(&self, id: u64) -> Result<()> {
        match self.send(Call::post(self.at(&format!("actions/runs/{id}/cancel")))).await {
            // It has ended, or is gone.
            Err(error) if matches!(error.status(), Some(404 | 409)) => Ok(()),
            other => other.map(drop),
        }
    }

    pub async fn workflow_jobs(&self, run: u64) -> Result<Vec<WorkflowJob>> {
        #[derive(Deserialize)]
        struct Jobs {
            jobs: Vec<WorkflowJob>,
        }
        let call =
            Call::get(self.at(&format!("actions/runs/{run}/jobs"))).query("filter", "latest");
        let (call, mut jobs) = (call.brief(), Vec::new());
        for number in 1..=3 {
            let (page, has_more) = self.page::<Jobs>(&call, number).await?;
            jobs.extend(page.jobs);
            if !has_more {
                break;
            }
        }
        Ok(jobs)
    }

    pub async fn job_log_end(&self, job: u64, bytes: usize) -> Result<String> {
        let call = Call::get(self.at(&format!("actions/jobs/{job}/logs")));
        Ok(self.send(call.keep(Keep::Last(bytes)).brief()).await?.text())
    }
}
