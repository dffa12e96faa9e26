//! What a project holds, for `init`, `validate` and `replay`: its pipelines and their past runs. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::api::{AzureClient, parse_time};
use super::build::MARK_KEY;
use crate::catalog::{
    BranchFilter, ProjectPipeline, TriggerFilters, TriggerSetting, WrittenPath, WrittenPaths,
};
use crate::changes::normalise;
use crate::error::Result;
use crate::net::Call;
use crate::replay::PastRun;
use crate::rules::Event;

/// The value of `settingsSourceType` when the YAML file decides.
const FROM_FILE: u64 = 2;

pub struct Inventory {
    client: AzureClient,
}

impl Inventory {
    pub fn new(client: AzureClient) -> Self {
        Self { client }
    }

    /// Those of every repository, since Azure's own filter needs to be told the repository's type.
    pub async fn pipelines(&self) -> Result<Vec<ProjectPipeline>> {
        let call = Call::get(self.client.at("build/definitions"))
            .query("includeAllProperties", "true")
            .query("queryOrder", "definitionNameAscending")
            .query("$top", 500);
        let listed = self.client.list::<FullDefinition>(call, |_| false).await?;
        let listed = listed.into_iter().filter(|it| it.quality.as_deref() != Some("draft"));
        // A server that hands out a page again must not make a pipeline count twice.
        let by_id = BTreeMap::from_iter(listed.map(|definition| (definition.id, definition)));
        Ok(by_id.into_values().map(project_pipeline).collect())
    }

    /// The finished runs of one repository's pipelines that a change started, and not a person or a schedule.
    pub async fn runs(
        &self,
        pipelines: &[ProjectPipeline],
        since: Timestamp,
    ) -> Result<Vec<PastRun>> {
        let repositories =
            pipelines.iter().map(|it| (&it.repository_type, it.repository.to_lowercase()));
        let names = BTreeMap::from_iter(pipelines.iter().map(|it| (it.id, &it.name)));
        let mut runs = BTreeMap::new();
        for (kind, repository) in BTreeSet::from_iter(repositories) {
            let as_spelled = pipelines.iter().find(|it| it.repository.to_lowercase() == repository);
            let call = Call::get(self.client.at("build/builds"))
                .query("repositoryType", kind)
                .query("repositoryId", as_spelled.map_or(&repository, |it| &it.repository))
                .query("statusFilter", "completed")
                .query("queryOrder", "queueTimeDescending")
                .query("minTime", since)
                .query("$top", 1000);
            for build in self.client.list::<FinishedBuild>(call, |_| false).await? {
                let run =
                    names.get(&build.definition.id).and_then(|name| self.past_run(&build, name));
                runs.extend(run.map(|run| (run.id, run)));
            }
        }
        Ok(runs.into_values().collect())
    }

    fn past_run(&self, build: &FinishedBuild, name: &str) -> Option<PastRun> {
        const BY_CHANGES: [&str; 5] =
            ["pullRequest", "individualCI", "batchedCI", "buildCompletion", "resourceTrigger"];
        build.reason.as_deref().filter(|reason| BY_CHANGES.contains(reason))?;
        // With `run-as: event`, our own runs have those reasons too.
        if build.trigger_info.get(MARK_KEY).is_some() {
            return None;
        }
        let git_ref = build.source_branch.as_deref()?;
        let pull_request =
            git_ref.strip_prefix("refs/pull/").and_then(|it| it.split('/').next()?.parse().ok());
        let (event, branch) = match git_ref.strip_prefix("refs/heads/") {
            Some(branch) => match branch.strip_prefix("gh-readonly-queue/") {
                Some(rest) => (Event::MergeGroup, rest.rsplit_once('/').map(|it| it.0.to_owned())),
                None => (Event::Push, Some(branch.to_owned())),
            },
            None => pull_request.map(|_| (Event::PullRequest, build.target_branch()))?,
        };
        let [started, finished] =
            [&build.start_time, &build.finish_time].map(|time| parse_time(time.as_deref()));
        let duration = finished.zip(started).map(|(end, start)| end.duration_since(start));
        Some(PastRun {
            id: build.id,
            pipeline: build.definition.id,
            name: name.to_owned(),
            url: self.client.page_of(build.id),
            event,
            branch,
            commit: build.source_version.as_ref()?.to_lowercase(),
            pull_request,
            head: build.trigger_info["pr.sourceSha"].as_str().map(str::to_lowercase),
            has_failed: build.result.as_deref() == Some("failed"),
            is_cancelled: build.result.as_deref() == Some("canceled"),
            duration: duration.and_then(|it| it.try_into().ok()).unwrap_or_default(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FinishedBuild {
    id: u64,
    definition: DefinitionId,
    reason: Option<String>,
    result: Option<String>,
    source_branch: Option<String>,
    source_version: Option<String>,
    start_time: Option<String>,
    finish_time: Option<String>,
    trigger_info: Value,
    /// The variables, as JSON text.
    parameters: Option<String>,
}

#[derive(Default, Deserialize)]
struct DefinitionId {
    id: u32,
}

impl FinishedBuild {
    fn target_branch(&self) -> Option<String> {
        let variables: Value = serde_json::from_str(self.parameters.as_ref()?).ok()?;
        let target = variables["system.pullRequest.targetBranch"].as_str()?;
        Some(target.trim_start_matches("refs/heads/").to_owned())
    }
}

/// See <https://learn.microsoft.com/rest/api/azure/devops/build/definitions/get#builddefinition>.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FullDefinition {
    id: u32,
    name: String,
    path: Option<String>,
    quality: Option<String>,
    queue_status: Option<String>,
    process: Value,
    repository: Value,
    triggers: Value,
}

fn project_pipeline(definition: FullDefinition) -> ProjectPipeline {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let file = definition.process["yamlFilename"].as_str();
    let setting = |kind: &str| {
        let mut triggers = definition.triggers.as_array().into_iter().flatten();
        match triggers.find(|trigger| trigger["triggerType"] == kind) {
            None => TriggerSetting::Off,
            Some(trigger) if trigger["settingsSourceType"] == FROM_FILE => TriggerSetting::FromFile,
            Some(trigger) => overridden(trigger),
        }
    };
    let reports_status = text(&definition.repository["properties"]["reportBuildStatus"]);
    ProjectPipeline {
        id: definition.id,
        folder: definition
            .path
            .as_deref()
            .unwrap_or_default()
            .replace('\\', "/")
            .trim_matches('/')
            .to_owned(),
        file: file.map(|path| normalise(&path.replace('\\', "/")).into_owned()),
        repository: text(&definition.repository["id"]),
        repository_type: text(&definition.repository["type"]),
        reports_status: reports_status.eq_ignore_ascii_case("true"),
        push: setting("continuousIntegration"),
        pull_request: setting("pullRequest"),
        stopped: definition.queue_status.filter(|status| status != "enabled"),
        name: definition.name,
    }
}

/// The web editor stores an inclusion as `+main`, and an exclusion as `-docs`.
fn overridden(trigger: &Value) -> TriggerSetting {
    let signed = |key: &str| {
        let filters = trigger[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        ['+', '-']
            .map(|sign| Vec::from_iter(filters.clone().filter_map(|it| it.strip_prefix(sign))))
    };
    let branches = signed("branchFilters");
    if branches[0].is_empty() {
        return TriggerSetting::Off;
    }
    let written = |path: &str| WrittenPath { text: Some(path.to_owned()), line: None };
    let [include, exclude] =
        signed("pathFilters").map(|it| Vec::from_iter(it.into_iter().map(written)));
    let has_paths = !include.is_empty() || !exclude.is_empty();
    TriggerSetting::Overridden(TriggerFilters {
        branches: BranchFilter::new(&branches[0], &branches[1]),
        paths: has_paths.then_some(WrittenPaths { include, exclude }),
        batches: trigger["batchChanges"] == true,
        ..TriggerFilters::default()
    })
}
