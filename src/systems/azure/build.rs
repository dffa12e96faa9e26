//! A build as Azure writes it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::api::parse_time;
use crate::digest::Digest;
use crate::gate::{Origin, Subject};
use crate::rules::{Job, Pipeline};
use crate::schedule::{Ending, State};
use crate::sha::Sha;

/// Keys of `triggerInfo`.
const OUR_PREFIX: &str = "dispatch-azure-ci.";
pub const MARK_KEY: &str = "dispatch-azure-ci.mark";
pub const GIVEN_KEY: &str = "dispatch-azure-ci.given";
pub const HEAD_KEY: &str = "pr.sourceSha";

/// Of the variables that a pull request's build has.
pub const PULL_REQUEST_PREFIX: &str = "system.pullRequest.";

/// Also reads what the Runs API shows of one. Its times are on Azure's clock.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Build {
    pub id: u64,
    definition: Option<DefinitionReference>,
    build_number: Option<String>,
    repository: Value,
    resources: Value,
    pub source_branch: Option<String>,
    source_version: Option<String>,
    status: Option<String>,
    result: Option<String>,
    reason: Option<String>,
    queue_time: Option<String>,
    start_time: Option<String>,
    finish_time: Option<String>,
    deleted: Option<bool>,
    tags: Option<Vec<String>>,
    trigger_info: Option<BTreeMap<String, Value>>,
    requested_by: Option<Identity>,
    pub template_parameters: Option<BTreeMap<String, Value>>,
    /// The variables, as JSON text.
    parameters: Option<String>,
    validation_results: Option<Vec<Validation>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DefinitionReference {
    id: u32,
    queue_status: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Identity {
    pub id: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Validation {
    result: Option<String>,
    message: Option<String>,
}

impl Build {
    pub fn pipeline(&self) -> Option<u32> {
        Some(self.definition.as_ref()?.id)
    }

    pub fn job(&self) -> Option<Job> {
        Some(Job::Pipeline(Pipeline::Id(self.pipeline()?)))
    }

    pub fn commit(&self) -> Option<Sha> {
        let in_runs_api = self.resources["repositories"]["self"]["version"].as_str();
        Sha::parse(self.source_version.as_deref().or(in_runs_api)?)
    }

    pub fn caller(&self) -> Option<&str> {
        self.requested_by.as_ref()?.id.as_deref()
    }

    pub fn tags(&self) -> &[String] {
        self.tags.as_deref().unwrap_or_default()
    }

    pub fn trigger_fact(&self, key: &str) -> Option<&str> {
        self.trigger_info.as_ref()?.get(key)?.as_str()
    }

    pub fn has_trigger_info(&self) -> bool {
        self.trigger_info.as_ref().is_some_and(|info| !info.is_empty())
    }

    /// What we put in its trigger info, and its tags. Other trigger info is an author's own text.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let facts =
            self.trigger_info.iter().flatten().filter(|(key, _)| key.starts_with(OUR_PREFIX));
        facts.filter_map(|(_, value)| value.as_str()).chain(self.tags().iter().map(String::as_str))
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("manual")
    }

    /// Whether one of Azure's own triggers started it, and neither a person nor `run-as`.
    pub fn is_triggered(&self) -> bool {
        !matches!(self.reason(), "manual" | "userCreated") && self.trigger_fact(MARK_KEY).is_none()
    }

    pub fn target_branch(&self) -> Option<String> {
        let variables = self.variables()?;
        let name = variables.get(&format!("{PULL_REQUEST_PREFIX}targetBranch"))?.as_str()?;
        Some(name.strip_prefix("refs/heads/").unwrap_or(name).to_owned())
    }

    /// Its commit, if the reason is a push.
    pub fn pushed_commit(&self) -> Option<Sha> {
        self.commit().filter(|_| matches!(self.reason(), "individualCI" | "batchedCI"))
    }

    /// The pull request or merge group that it was started for.
    pub fn triggering_subject(&self) -> Option<Subject> {
        let git_ref = self.source_branch.as_deref()?;
        if self.reason() == "pullRequest" {
            let number =
                git_ref.strip_prefix("refs/pull/")?.strip_suffix("/merge")?.parse().ok()?;
            let head = Sha::parse(self.trigger_fact(HEAD_KEY)?)?;
            return Some(Subject::pull_request(number, head, &self.target_branch()?));
        }
        let (target, _) =
            git_ref.strip_prefix("refs/heads/gh-readonly-queue/")?.rsplit_once('/')?;
        let target = format!("refs/heads/{target}");
        Some(Subject { origin: Origin::MergeGroup, target, ..self.pushed_subject()? })
    }

    pub fn pushed_subject(&self) -> Option<Subject> {
        let git_ref = self.source_branch.clone()?;
        let head = self.pushed_commit()?;
        Some(Subject {
            origin: Origin::Push,
            head,
            target: git_ref.clone(),
            git_ref,
            before: None,
            workflow_run: None,
        })
    }

    pub fn is_of_repository(&self, name: &str) -> bool {
        self.repository["id"].as_str().is_some_and(|id| id.eq_ignore_ascii_case(name))
    }

    pub fn number(&self) -> Option<&str> {
        self.build_number.as_deref()
    }

    pub fn resource_version(&self, alias: &str) -> Option<&str> {
        self.resources["pipelines"][alias]["version"].as_str()
    }

    /// Azure writes a boolean back as `True`.
    pub fn has_parameters(&self, wanted: &BTreeMap<String, String>) -> bool {
        let shown = |name| self.template_parameters.as_ref()?.get(name)?.as_str();
        wanted
            .iter()
            .all(|(name, value)| shown(name).is_some_and(|it| it.eq_ignore_ascii_case(value)))
    }

    pub fn queued(&self) -> Option<Timestamp> {
        parse_time(self.queue_time.as_deref())
    }

    pub fn started(&self) -> Option<Timestamp> {
        parse_time(self.start_time.as_deref())
    }

    pub fn finished(&self) -> Option<Timestamp> {
        parse_time(self.finish_time.as_deref()).filter(|_| self.state().has_ended())
    }

    pub fn is_going(&self) -> bool {
        matches!(self.state(), State::Queued | State::Running)
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted == Some(true)
    }

    pub fn is_paused(&self) -> bool {
        self.definition.as_ref().is_some_and(|it| it.queue_status.as_deref() == Some("paused"))
    }

    pub fn variables(&self) -> Option<BTreeMap<String, Value>> {
        serde_json::from_str(
            self.parameters.as_deref().filter(|text| !text.is_empty()).unwrap_or("{}"),
        )
        .ok()
    }

    pub fn validation_errors(&self) -> Vec<&str> {
        let results = self.validation_results.iter().flatten();
        let errors = results.filter(|validation| validation.result.as_deref() == Some("error"));
        errors.filter_map(|validation| validation.message.as_deref()).collect()
    }

    /// Changes when an attempt ends.
    pub fn ending(&self) -> Digest {
        Digest::of(&self.finish_time)
    }

    /// `result` lingers from an earlier attempt, so it counts only in a completed build.
    pub fn state(&self) -> State {
        match (self.status.as_deref(), self.result.as_deref()) {
            _ if self.is_deleted() => State::Ended(Ending::Deleted),
            (Some("completed"), result) => State::Ended(match result {
                Some("succeeded") => Ending::Passed,
                Some("partiallySucceeded") => Ending::PassedWithIssues,
                Some("canceled") => Ending::Cancelled,
                Some("failed") => Ending::Failed(None),
                other => Ending::Failed(Some(other.unwrap_or("no result").to_owned())),
            }),
            (Some("cancelling"), _) => State::Cancelling,
            (Some("inProgress"), _) => State::Running,
            _ => State::Queued,
        }
    }
}
