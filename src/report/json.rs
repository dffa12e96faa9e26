//! The plan and the action's outputs as JSON. Every key here is public.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::view::RunView;
use crate::plan::{Plan, Run, RunId};
use crate::rules::{Job, Pipeline, Placeholder, RunAs, Values};

/// An array whose items are made as they are written.
struct Streamed<Items>(Items);

impl<Items: Iterator<Item: Serialize> + Clone> Serialize for Streamed<Items> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct PlanJson<'a, Components, Runs> {
    version: u32,
    components: Components,
    runs: Runs,
    unowned: &'a [String],
    unowned_count: usize,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    removed: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct ComponentJson<'a> {
    name: &'a str,
    reason: &'static str,
    files: &'a [String],
    file_count: usize,
    via: Vec<&'a str>,
    runs: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_run: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct RunJson<'a> {
    name: &'a str,
    component: &'a str,
    #[serde(flatten)]
    job: BTreeMap<&'static str, Value>,
    started_by: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_as: Option<&'static str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    artifacts_from: &'a BTreeMap<String, String>,
    parameters: BTreeMap<&'a str, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    variables: BTreeMap<&'a str, String>,
    waits_for: Vec<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    allow_failure: bool,
}

/// For serde to write, so that a large plan need not be held as text.
pub fn plan<'a>(plan: &'a Plan<'a>) -> impl Serialize + 'a {
    let name = |run: RunId| plan.runs[run].name.as_str();
    let components = plan.components.iter().map(move |entry| ComponentJson {
        name: &entry.component.name,
        reason: entry.reason.name(),
        files: &entry.files.first,
        file_count: entry.files.count,
        via: entry.via.iter().map(|&id| plan.rules.components[id].name.as_str()).collect(),
        runs: plan.runs_building(entry.id).map(name).collect(),
        not_run: entry.idle.as_deref().filter(|_| plan.stages_building(entry.id).is_empty()),
    });
    let as_written = |values: &'a Values| {
        values.iter().map(|(key, value)| (&**key, value.to_string())).collect()
    };
    let runs = plan.runs.iter().map(move |run| {
        let stage = &plan.stages[run.stage];
        let awaited = stage.needs.iter().chain(&stage.after);
        let job = match stage.job {
            Job::Pipeline(Pipeline::Id(id)) => Value::from(*id),
            named => Value::from(named.name()),
        };
        RunJson {
            name: &run.name,
            component: &stage.component.name,
            job: BTreeMap::from([(stage.job.key(), job)]),
            started_by: stage.started_by.name(),
            run_as: Some(stage.component.run_as).filter(|it| *it != RunAs::Manual).map(RunAs::name),
            artifacts_from: &stage.component.artifacts_from,
            parameters: as_written(&run.parameters),
            variables: as_written(&run.variables),
            waits_for: awaited
                .flat_map(|&other| plan.stages[other].runs.clone())
                .map(name)
                .collect(),
            allow_failure: run.may_fail,
        }
    });
    PlanJson {
        version: 1,
        components: Streamed(components),
        runs: Streamed(runs),
        unowned: &plan.unowned.first,
        unowned_count: plan.unowned.count,
        removed: &plan.removed,
    }
}

pub fn components(plan: &Plan<'_>) -> Value {
    plan.components.iter().map(|entry| entry.component.name.as_str()).collect()
}

/// For a job's `strategy.matrix`, with the placeholders that `value_of` knows filled in.
pub fn matrix(plan: &Plan<'_>, value_of: impl Fn(&Placeholder) -> Option<String>) -> Value {
    let row = |run: &Run<'_>| {
        let mut row: Map<_, _> = run
            .parameters
            .iter()
            .map(|(key, value)| (key.to_string(), value.render(&value_of).into()))
            .collect();
        row.insert("name".into(), run.name.as_str().into());
        row.insert("component".into(), plan.stages[run.stage].component.name.as_str().into());
        row
    };
    json!({ "include": Vec::from_iter(plan.runs.iter().map(row)) })
}

pub fn runs(plan: &Plan<'_>, views: &[RunView]) -> Value {
    let row = |(run, view): (&Run<'_>, &RunView)| {
        let id = view.link.as_ref().and_then(|link| link.id);
        json!({ "name": run.name, "id": id, "url": view.url(), "status": view.grade().name() })
    };
    plan.runs.iter().zip(views).map(row).collect()
}
