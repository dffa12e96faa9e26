//! The whole draft: a component for each pipeline, and what its user must do.

use std::collections::BTreeSet;

use super::completion;
use super::conditions::pushed_branches;
use super::draft_component::{DraftComponent, DraftKey};
use crate::catalog::{Catalog, FileLine, RepoPipeline, pipeline_names};
use crate::changes::Changes;
use crate::discovery::{self, Addition, Dependencies, Outline};
use crate::matcher::exactly;
use crate::rules::{Event, Pipeline};

#[derive(Clone, Copy, Debug)]
pub struct DraftOptions<'a> {
    /// Whether Azure's triggers go on starting the pipelines.
    pub keeps_triggers: bool,
    pub default_branch: &'a str,
}

#[derive(Debug)]
pub struct Draft<'a> {
    pub catalog: &'a Catalog,
    pub keeps_triggers: bool,
    /// Those of the catalog's pipelines come first, in its order.
    pub components: Vec<DraftComponent>,
    /// The branches on whose pushes the workflow starts, in Azure's syntax.
    pub pushed_branches: Vec<String>,
    /// Manifests whose dependencies could not be read, each with the reason.
    pub skipped_manifests: Vec<(FileLine, String)>,
}

impl<'a> Draft<'a> {
    pub fn new(catalog: &'a Catalog, files: &Changes, options: DraftOptions<'_>) -> Self {
        let pushed_branches = dispatched_pushes(catalog, options.default_branch);
        let pipelines = &catalog.pipelines;
        let component = |pipeline: &RepoPipeline| {
            if catalog.has_unknown_triggers(pipeline) {
                let mut component = DraftComponent::named_after(pipeline);
                component.disabled =
                    Some("its file spells out no trigger that starts it".to_owned());
                return component;
            }
            DraftComponent::new(catalog, pipeline, files, &pushed_branches)
        };
        let mut components = Vec::from_iter(pipelines.iter().map(component));
        // A pipeline that takes no runs can be no upstream.
        disable_stopped(pipelines, &mut components);
        if !options.keeps_triggers {
            completion::pin_resources(pipelines, &mut components);
        }
        for (pipeline, component) in pipelines.iter().zip(&mut components) {
            component.choose_run_as(pipeline);
            if options.keeps_triggers {
                let followed =
                    pipeline.resources.iter().filter(|it| it.completion_trigger.is_some());
                followed.for_each(|it| completion::leave_to_azure(component, it, None));
            } else {
                hand_over(component, pipeline);
            }
        }
        if pipelines.is_empty() {
            components = top_folders(files);
        }
        let mut draft = Self {
            catalog,
            keeps_triggers: options.keeps_triggers,
            components,
            pushed_branches,
            skipped_manifests: Vec::new(),
        };
        draft.doubt_drafts();
        draft
    }

    /// Adds the templates and the code that each pipeline depends on.
    pub fn add_dependencies(&mut self, dependencies: &Dependencies<'_>) {
        let outlines = self.components.iter().map(|component| Outline {
            name: &component.name,
            paths: &component.paths,
            needs: component.artifacts_from.values().map(String::as_str).collect(),
        });
        let additions = discovery::complete(dependencies, &Vec::from_iter(outlines));
        let add = |component: &mut DraftComponent, addition: Addition| {
            component.paths.extend(addition.paths);
            component.uses = addition.uses;
            let key = if component.uses.is_empty() { DraftKey::Paths } else { DraftKey::Uses };
            addition.comment.into_iter().for_each(|comment| component.doubt(key, comment));
        };
        for (position, addition) in additions.components.into_iter().enumerate() {
            let component = &mut self.components[position];
            let deploys =
                self.catalog.pipelines.get(position).is_some_and(|it| it.deploys.is_some());
            let grows = !addition.paths.is_empty() || !addition.uses.is_empty();
            add(component, addition);
            // While Azure keeps its triggers, it alone decides about pushes.
            if deploys && grows && component.runs_on(Event::Push) && !self.keeps_triggers {
                component.differ("it deploys, and now also runs for pushes that change its templates or dependencies");
            }
        }
        for (name, addition) in additions.shared {
            let mut component = DraftComponent { name, ..DraftComponent::default() };
            add(&mut component, addition);
            self.components.push(component);
        }
        let skipped = dependencies.skipped.iter();
        self.skipped_manifests = skipped
            .map(|it| (FileLine { path: it.path.clone(), line: it.line }, it.reason.clone()))
            .collect();
    }

    /// The pipelines that run for pull requests, with whether each skips drafts.
    fn pull_request_pipelines(&self) -> impl Iterator<Item = (usize, bool)> {
        let both = self.catalog.pipelines.iter().zip(&self.components).enumerate();
        let running = both.filter(|(_, (_, component))| component.runs_on(Event::PullRequest));
        running.map(|(position, (pipeline, _))| {
            (position, pipeline.pull_request.filters().is_some_and(|it| it.skips_drafts))
        })
    }

    /// The action can only skip drafts for all pipelines or for none.
    pub fn skips_drafts(&self) -> bool {
        let mut skipping = self.pull_request_pipelines().map(|(_, skips)| skips).peekable();
        skipping.peek().is_some() && skipping.all(|skips| skips)
    }

    fn doubt_drafts(&mut self) {
        let skipping = self.pull_request_pipelines().filter(|(_, skips)| *skips);
        let skipping = Vec::from_iter(skipping.map(|(position, _)| position));
        for position in if self.skips_drafts() { Vec::new() } else { skipping } {
            let text =
                "`drafts: false` cannot be kept for one pipeline: it now runs for drafts too";
            self.components[position].differ(text);
        }
    }
}

/// A trigger without a branch filter adds only the default branch, so that not every push costs a job.
fn dispatched_pushes(catalog: &Catalog, default_branch: &str) -> Vec<String> {
    let mut branches = vec![default_branch.to_owned()];
    for filter in catalog.pipelines.iter().filter_map(|pipeline| pushed_branches(&pipeline.push)) {
        for name in filter.include {
            if name != "*" && !branches.contains(&name) {
                branches.push(name);
            }
        }
    }
    branches
}

fn disable_stopped(pipelines: &[RepoPipeline], components: &mut [DraftComponent]) {
    for (pipeline, component) in pipelines.iter().zip(components) {
        if let Some(status) = pipeline.stopped() {
            component.disabled = Some(format!("it is {status} in Azure"));
        }
    }
}

/// Lists the edits that leave starting the pipeline to the dispatcher, and what they lose.
fn hand_over(component: &mut DraftComponent, pipeline: &RepoPipeline) {
    let takes_pulls = component.runs_on(Event::PullRequest);
    let takes_pushes = component.runs_on(Event::Push) || component.runs_on(Event::MergeGroup);
    let mut edits = Vec::new();
    edits.extend(pipeline.pull_request.how_to_turn_off("pr").filter(|_| takes_pulls));
    edits.extend(pipeline.push.how_to_turn_off("trigger").filter(|_| takes_pushes));
    if takes_pulls && pipeline.definition.as_ref().is_some_and(|it| it.reports_status) {
        edits.push("turn off \"Report build status\"".to_owned());
    }
    component.edits.splice(..0, edits);

    let pulls = pipeline.pull_request.filters().filter(|_| takes_pulls);
    let batches = pipeline.push.filters().is_some_and(|it| it.batches);
    let takes_every_branch =
        pushed_branches(&pipeline.push).is_some_and(|it| it.include.iter().any(|name| name == "*"));
    let has_paths = pipeline.push.filters().is_some_and(|it| it.paths.is_some());
    let losses = [
        (
            component.runs_on(Event::Push) && has_paths && pipeline.deploys.is_some(),
            "it deploys, and a push that changes its file or its rules runs it, so merging this draft will",
        ),
        (takes_pushes && batches, "`batch` cannot be kept: each push gets its own run"),
        (
            pulls.is_some_and(|it| it.keeps_superseded_runs),
            "`autoCancel: false` cannot be kept: a new push cancels the run",
        ),
        (
            takes_pushes && takes_every_branch,
            "Azure ran it for pushes to any branch; the workflow starts only for those that it lists",
        ),
    ];
    for (_, loss) in losses.into_iter().filter(|(is_lost, _)| *is_lost) {
        component.differ(loss);
    }
}

fn top_folders(files: &Changes) -> Vec<DraftComponent> {
    let folders = files.paths().filter_map(|path| Some(path.split_once('/')?.0));
    let folders = Vec::from_iter(BTreeSet::from_iter(folders.filter(|it| !it.starts_with('.'))));
    let component = |name: String, pattern| DraftComponent {
        pipeline: Some(Pipeline::Name(name.clone())),
        name,
        paths: vec![pattern],
        ..DraftComponent::default()
    };
    if folders.is_empty() {
        return vec![component("build".to_owned(), "**".to_owned())];
    }
    let names =
        pipeline_names::distinct(folders.iter().map(|&folder| vec![folder.to_owned()]).collect());
    let named = names.into_iter().zip(folders);
    named.map(|(name, folder)| component(name, exactly(folder))).collect()
}
