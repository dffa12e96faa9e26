//! Which of the repository's pipelines each component runs. The rules name a pipeline, and not its file.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::catalog::{Catalog, RepoPipeline};
use crate::graph::ComponentId;
use crate::matcher::{LeadingFolders, Matcher, exactly};
use crate::rules::{Component, Job, Pipeline, Rules};

pub struct PipelineFiles {
    /// By component, a position in the catalog.
    pub of_component: Vec<Option<usize>>,
    /// Components with an Azure pipeline whose file cannot be told.
    pub unknown: Vec<ComponentId>,
    /// Pipelines that no component runs or, for all we know, could run.
    pub without_component: Vec<usize>,
}

pub fn azure_pipeline(component: &Component) -> Option<&Pipeline> {
    match &component.job {
        Some(Job::Pipeline(pipeline)) => Some(pipeline),
        _ => None,
    }
}

impl PipelineFiles {
    pub fn new(rules: &Rules, catalog: &Catalog) -> Self {
        let is_from_project = catalog.pipelines.iter().any(|it| it.definition.is_some());
        let owned = owned_pipelines(rules, catalog);
        let of_component = match is_from_project {
            true => Vec::from_iter(rules.components.iter().map(|it| defined(it, catalog))),
            false => guessed(rules, catalog, &owned),
        };
        let is_unknown = |&id: &ComponentId| {
            of_component[id].is_none() && azure_pipeline(&rules.components[id]).is_some()
        };
        // What a project does not list, the check against Azure reports.
        let components = (0..rules.components.len()).filter(|_| !is_from_project);
        let unknown = Vec::from_iter(components.filter(is_unknown));

        let may_run = unknown.iter().flat_map(|&id| &owned[id]);
        let taken = HashSet::<&usize>::from_iter(of_component.iter().flatten().chain(may_run));
        let mut ignore = Matcher::new([&rules.settings.ignore[..]], LeadingFolders::DoNotMatch);
        let mut without_component = Vec::new();
        for (position, pipeline) in catalog.pipelines.iter().enumerate() {
            let is_ignored = pipeline.file.as_ref().is_some_and(|file| ignore.is_match(file));
            if !taken.contains(&position) && !is_ignored && pipeline.stopped().is_none() {
                without_component.push(position);
            }
        }
        Self { of_component, unknown, without_component }
    }
}

/// By component, the pipelines whose files are among its `paths`.
fn owned_pipelines(rules: &Rules, catalog: &Catalog) -> Vec<Vec<usize>> {
    let lists = rules.components.iter().map(|component| &component.paths[..]);
    let mut matcher = Matcher::new(lists, LeadingFolders::DoNotMatch);
    let mut owned = vec![Vec::new(); rules.components.len()];
    for (position, pipeline) in catalog.pipelines.iter().enumerate() {
        let Some(file) = &pipeline.file else { continue };
        matcher.lists_with(file).for_each(|id| owned[id].push(position));
    }
    owned
}

fn defined(component: &Component, catalog: &Catalog) -> Option<usize> {
    let pipeline = azure_pipeline(component)?;
    let is_it = |it: &RepoPipeline| it.definition.as_ref().is_some_and(|it| it.is(pipeline));
    catalog.pipelines.iter().position(is_it)
}

/// The file that its `paths` name, or that is named like it. Failing that, the one file left among its `paths`.
fn guessed(rules: &Rules, catalog: &Catalog, owned: &[Vec<usize>]) -> Vec<Option<usize>> {
    let likely = catalog.likely_names();
    let files = catalog.pipelines.iter().map(|pipeline| pipeline.file.as_deref().map(exactly));
    let by_pattern: HashMap<String, usize> =
        files.enumerate().filter_map(|(position, pattern)| Some((pattern?, position))).collect();
    let by_name = |(component, owned): (&Component, &Vec<usize>)| {
        let name = match azure_pipeline(component)? {
            Pipeline::Name(name) => name,
            Pipeline::Id(_) => &component.name,
        };
        let written = component.paths.iter().map(|pattern| pattern.text.trim_start_matches('/'));
        let spelled_out = Vec::from_iter(written.filter_map(|text| by_pattern.get(text).copied()));
        let namesakes = [name, &component.name].map(|name| likely.find(name, ""));
        let namesake = |fits: &dyn Fn(usize, bool) -> bool| {
            let mut found = namesakes.iter().flatten();
            found.find(|(position, is_sure)| fits(*position, *is_sure)).map(|it| it.0)
        };
        match spelled_out[..] {
            [only] => namesake(&|it, is_sure| is_sure && owned.contains(&it)).or(Some(only)),
            [] => namesake(&|it, is_sure| is_sure || owned.contains(&it)),
            // A trigger's paths may name other pipelines' files. `init` puts the component's own after those.
            [.., last] => namesake(&|it, _| spelled_out.contains(&it)).or(Some(last)),
        }
    };
    let mut found = Vec::from_iter(rules.components.iter().zip(owned).map(by_name));
    let taken = HashSet::<usize>::from_iter(found.iter().flatten().copied());
    for ((component, owned), found) in rules.components.iter().zip(owned).zip(&mut found) {
        let left = Vec::from_iter(owned.iter().filter(|position| !taken.contains(position)));
        if let ([only], Some(_), None) = (&left[..], azure_pipeline(component), &found) {
            *found = Some(**only);
        }
    }
    // Two components with one pipeline have one file.
    let pipelines = || rules.components.iter().map(azure_pipeline);
    let known = BTreeMap::from_iter(pipelines().zip(&found).filter_map(|(it, file)| it.zip(*file)));
    pipelines().zip(found).map(|(it, file)| file.or_else(|| known.get(it?).copied())).collect()
}
