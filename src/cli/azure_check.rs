//! `validate` against Azure: whether each run would be accepted. Nothing is queued.

use std::collections::BTreeMap;
use std::fmt::Write;

use indicatif::{ProgressBar, ProgressFinish};

use super::project::AzureProject;
use crate::catalog::ProjectPipeline;
use crate::error::Result;
use crate::git::{self, Git};
use crate::net::together;
use crate::report::terminal::{BAD, GOOD};
use crate::rules::{Event, Job, Pipeline, Placeholder, Rules, filled};
use crate::systems::azure::PipelineList;
use crate::text::{count, nearest, printable, quoted, shorten, some_of};

const AT_ONCE: usize = 4;

/// What a run would send.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SampleRun<'a> {
    pipeline: &'a Pipeline,
    parameters: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Objection {
    Reason(String),
    /// The project has no such pipeline. These are named together.
    Unknown,
}

pub struct AzureCheck<'a> {
    pub project: &'a AzureProject,
    /// All of the project's.
    pub pipelines: &'a [ProjectPipeline],
    /// Empty if no remote tells which repository this is.
    pub repositories: &'a [String],
}

impl AzureCheck<'_> {
    /// Returns whether Azure would accept every run.
    pub fn write(&self, out: &mut String, rules: &Rules) -> Result<bool> {
        let samples = samples(rules);
        let objections = self.objections(&samples)?;
        let total = count(samples.values().map(Vec::len).sum(), "run");
        let _ = match objections.values().map(Vec::len).sum() {
            0 => writeln!(out, "\n{GOOD}Azure would accept {total}{GOOD:#}, which is all of them"),
            refused => writeln!(out, "\n{BAD}Azure would not start {refused} of {total}{BAD:#}"),
        };
        let mut unknown = Vec::new();
        for ((pipeline, objection), runs) in &objections {
            let Objection::Reason(reason) = objection else {
                unknown.push(self.with_hint(pipeline));
                continue;
            };
            let names = some_of(runs.iter().map(|name| name.to_string()), 3, runs.len());
            let reason = Vec::from_iter(reason.lines()).join("; ");
            let job = Job::Pipeline((*pipeline).clone());
            let line = format!("{names}, {job}: {}", shorten(&reason, 2000));
            let _ = writeln!(out, "  {}", printable(&line));
        }
        if !unknown.is_empty() {
            let pipelines = count(unknown.len(), "pipeline");
            let _ = writeln!(out, "  {pipelines} not found in the project: {}", unknown.join(", "));
        }
        Ok(objections.is_empty())
    }

    /// Each with the runs that it holds for.
    fn objections<'s>(
        &self,
        samples: &'s BTreeMap<SampleRun<'s>, Vec<String>>,
    ) -> Result<BTreeMap<(&'s Pipeline, Objection), Vec<&'s String>>> {
        let mut objections: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut to_preview = Vec::new();
        for (sample, runs) in samples {
            match self.plain_objection(sample.pipeline) {
                Some(it) => objections.entry((sample.pipeline, it)).or_default().extend(runs),
                None => to_preview.push((sample, runs)),
            }
        }
        self.project.connect(async |client| {
            let azure = PipelineList::new(client.into());
            let progress = ProgressBar::new(to_preview.len() as u64);
            let progress = progress.with_finish(ProgressFinish::AndClear);
            // In batches, so that a bad credential or an outage ends it early.
            for batch in to_preview.chunks(AT_ONCE) {
                let checks = batch
                    .iter()
                    .map(|(it, _)| azure.check(it.pipeline, &it.parameters, &it.variables));
                for ((sample, runs), answer) in batch.iter().zip(together(AT_ONCE, checks).await) {
                    let is_listed = self.pipelines.iter().any(|it| it.is(sample.pipeline));
                    if let Some(reason) = answer? {
                        let objection =
                            if is_listed { Objection::Reason(reason) } else { Objection::Unknown };
                        objections.entry((sample.pipeline, objection)).or_default().extend(*runs);
                    }
                    progress.inc(1);
                }
            }
            Ok(objections)
        })
    }

    /// What the list of pipelines already shows.
    fn plain_objection(&self, pipeline: &Pipeline) -> Option<Objection> {
        let is_ours = |it: &ProjectPipeline| self.repositories.iter().any(|name| it.builds(name));
        match Vec::from_iter(self.pipelines.iter().filter(|it| it.is(pipeline)))[..] {
            [] => matches!(pipeline, Pipeline::Name(_)).then_some(Objection::Unknown),
            [only] if !only.repository.is_empty() && !is_ours(only) => {
                Some(Objection::Reason(format!(
                    "it builds the repository {}, and this is {}",
                    quoted(&only.repository),
                    quoted(self.repositories.first()?)
                )))
            }
            _ => None,
        }
    }

    fn with_hint(&self, pipeline: &Pipeline) -> String {
        let name = match pipeline {
            Pipeline::Id(id) => return id.to_string(),
            Pipeline::Name(name) => name,
        };
        let bare = name.rsplit(['/', '\\']).next().unwrap_or(name);
        let near = nearest(bare, self.pipelines.iter().map(|it| &*it.name));
        let near = self.pipelines.iter().find(|it| Some(&*it.name) == near).map(|it| {
            let spelled =
                if bare == name { it.name.clone() } else { format!("{}/{}", it.folder, it.name) };
            format!(" (did you mean {}?)", quoted(&spelled))
        });
        quoted(name) + &near.unwrap_or_default()
    }
}

/// Each distinct request, with the names of the runs that make it.
fn samples(rules: &Rules) -> BTreeMap<SampleRun<'_>, Vec<String>> {
    let branch = Git::discover().and_then(|git| git::default_branch(&git));
    let stand_in = |placeholder: &Placeholder| {
        Some(match placeholder {
            Placeholder::Commit | Placeholder::Head => "1".repeat(40),
            Placeholder::Target => branch.as_deref().unwrap_or("main").to_owned(),
            Placeholder::Event => Event::PullRequest.name().to_owned(),
            _ => "1".to_owned(),
        })
    };
    let mut samples: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for component in rules.components.iter().filter(|component| component.disabled.is_none()) {
        let Some(Job::Pipeline(pipeline)) = &component.job else { continue };
        let selected =
            component.uses.first().or(component.needs.first()).map_or("", String::as_str);
        for row in component.rows() {
            let [parameters, variables] = [component.parameters(row), component.variables(row)]
                .map(|mut values| {
                    values.values_mut().for_each(|value| value.fill_selection(selected));
                    filled(&values, stand_in)
                });
            let sample = SampleRun { pipeline, parameters, variables };
            samples.entry(sample).or_default().push(component.run_name(row));
        }
    }
    samples
}
