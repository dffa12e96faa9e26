//! The plan and the action's outputs as JSON. Every key here is public.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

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
    unowned: &'a [Rc<str>],
    unowned_count: usize,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    removed: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct ComponentJson<'a> {
    name: &'a str,
    reason: &'static str,
    files: &'a [Rc<str>],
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
        via: plan.via(entry),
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

pub fn components<'a>(plan: &'a Plan<'a>) -> impl Serialize + 'a {
    Streamed(plan.components.iter().map(|entry| &entry.component.name))
}

/// For a job's `strategy.matrix`, with the placeholders that `value_of` knows filled in.
pub fn matrix<'a>(
    plan: &'a Plan<'a>,
    value_of: impl Fn(&Placeholder) -> Option<String> + Clone + 'a,
) -> impl Serialize + 'a {
    let row = move |run: &Run<'_>| {
        let mut row: Map<_, _> = run
            .parameters
            .iter()
            .map(|(key, value)| (key.to_string(), value.render(&value_of).into()))
            .collect();
        row.insert("name".into(), run.name.as_str().into());
        row.insert("component".into(), plan.stages[run.stage].component.name.as_str().into());
        row
    };
    BTreeMap::from([("include", Streamed(plan.runs.iter().map(row)))])
}

pub fn runs<'a>(plan: &'a Plan<'a>, views: &'a [RunView]) -> impl Serialize + 'a {
    let row = |(run, view): (&Run<'_>, &RunView)| {
        let id = view.link.as_ref().and_then(|link| link.id);
        json!({ "name": run.name, "id": id, "url": view.url(), "status": view.grade().name(), "attempt": view.attempt })
    };
    Streamed(plan.runs.iter().zip(views).map(row))
}

/// The text of one of the action's outputs, or `None` if it is over `MAX_OUTPUT_BYTES`.
pub fn output(value: &impl Serialize) -> Option<String> {
    let mut text = BoundedText(Vec::new());
    serde_json::to_writer(&mut text, value).ok()?;
    String::from_utf8(text.0).ok()
}

/// A plan that fits in memory can be gigabytes as JSON, where each run names all that it waits for.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

struct BoundedText(Vec<u8>);

impl io::Write for BoundedText {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_is_whole_or_missing() {
        let names = |count| Streamed(std::iter::repeat_n("x".repeat(1 << 20), count));
        assert_eq!(output(&names(2)).map(|text| text.len()), Some((2 << 20) + 7));
        assert_eq!(output(&names(usize::MAX)), None);
    }
}
