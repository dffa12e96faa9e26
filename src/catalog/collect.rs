//! Finds the pipelines among a repository's files, or takes them from the project.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::classify::{self, FileKind};
use super::file_line::FileLine;
use super::includes::{self, IncludeGraph, ReadFiles, YamlFile, first_sign};
use super::pipeline::RepoPipeline;
use super::pipeline_names::{self, LikelyNames};
use super::project_pipeline::{ProjectPipeline, TriggerSetting};
use super::references::{self, FileFinder};
use super::triggers::AzureTrigger;
use crate::changes::Changes;
use crate::diagnostic::Diagnostic;
use crate::text::quoted;
use crate::yaml::Node;

#[derive(Debug, Default)]
pub struct Catalog {
    /// In the order of their files.
    pub pipelines: Vec<RepoPipeline>,
    /// Each line that includes a local template, with that template. Only what some pipeline reaches.
    pub includes: Vec<(FileLine, String)>,
    /// Files that hold stages, jobs or steps, but have no sign of being a pipeline and are included by none.
    pub fragments: Vec<String>,
    /// Pipelines that could not be read, each with the reason.
    pub unreadable: Vec<(FileLine, String)>,
}

/// A pipeline before its templates are followed.
struct Root<'a> {
    file: Option<&'a str>,
    document: Option<Node>,
    definition: Option<&'a ProjectPipeline>,
}

impl Catalog {
    /// `definitions` are those that build this repository, if a project was asked.
    pub fn new(
        files: &Changes,
        definitions: Option<&[ProjectPipeline]>,
        read: &mut ReadFiles<'_>,
    ) -> Self {
        let yaml = read_yaml(files, definitions.unwrap_or_default(), read);
        let mut catalog = Self::default();
        let mut roots = match definitions {
            Some(definitions) => catalog.defined_roots(definitions, &yaml),
            None => catalog.likely_roots(&yaml),
        };
        let root_files = roots.iter().filter_map(|root| root.file.map(str::to_owned)).collect();
        let graph = IncludeGraph::new(root_files, &yaml, &FileFinder::new(files), read);
        for (path, file) in &graph.files {
            let at = |line| FileLine { path: path.clone(), line: Some(line) };
            catalog
                .includes
                .extend(file.templates.iter().map(|(to, &line)| (at(line), to.clone())));
        }
        if definitions.is_none() {
            let included = HashSet::<&str>::from_iter(catalog.includes.iter().map(|(_, it)| &**it));
            let is_template =
                |path: &str| included.contains(path) && yaml[path].kind.may_be_included();
            roots.retain(|root| !root.file.is_some_and(is_template));
            catalog.unreadable.retain(|(location, _)| !included.contains(&*location.path));
            let fragments = yaml.iter().filter(|(_, file)| matches!(file.kind, FileKind::Fragment));
            let unused = fragments.map(|(path, _)| path).filter(|it| !included.contains(&***it));
            catalog.fragments = unused.cloned().collect();
        }
        let named = roots.iter().zip(names_of(&roots));
        catalog.pipelines = named.map(|(root, name)| describe(root, name, &graph)).collect();
        catalog.link_resources();
        catalog
    }

    fn likely_roots<'a>(&mut self, yaml: &'a BTreeMap<String, YamlFile>) -> Vec<Root<'a>> {
        let mut roots = Vec::new();
        for (path, file) in yaml {
            match &file.kind {
                FileKind::Triggered(document) | FileKind::Untriggered(document) => {
                    let document = Some(document.clone());
                    roots.push(Root { file: Some(path), document, definition: None });
                }
                FileKind::Unreadable(error) => self.note_unreadable(path, error),
                FileKind::Fragment | FileKind::Other => {}
            }
        }
        roots
    }

    fn defined_roots<'a>(
        &mut self,
        definitions: &'a [ProjectPipeline],
        yaml: &BTreeMap<String, YamlFile>,
    ) -> Vec<Root<'a>> {
        let mut roots = Vec::new();
        for definition in definitions {
            let file = definition.file.as_deref();
            let read = |path| match yaml.get(path) {
                Some(file) => classify::read_pipeline(&file.source),
                None => Err(Diagnostic::new(format!(
                    "the pipeline {} is defined by this file, which is not in this checkout",
                    quoted(&definition.name)
                ))),
            };
            match file.map(read).transpose() {
                Ok(document) => roots.push(Root { file, document, definition: Some(definition) }),
                Err(error) => self.note_unreadable(file.unwrap_or_default(), &error),
            }
        }
        roots.sort_by_key(|root| (root.file, root.definition.map(|it| it.id)));
        roots
    }

    fn note_unreadable(&mut self, path: &str, error: &Diagnostic) {
        let location = FileLine { path: path.to_owned(), line: error.span.map(|span| span.line) };
        self.unreadable.push((location, error.message.clone()));
    }

    /// Finds the source of each pipeline resource: by its name in the project, or else by a likely one.
    fn link_resources(&mut self) {
        let likely = self.likely_names();
        let definitions = Vec::from_iter(self.pipelines.iter().map(|it| it.definition.clone()));
        for (own, pipeline) in self.pipelines.iter_mut().enumerate() {
            for resource in &mut pipeline.resources {
                let is_source = |position: &usize| {
                    definitions[*position].as_ref().is_some_and(|it| it.is_called(&resource.source))
                };
                let found = match Vec::from_iter((0..definitions.len()).filter(is_source))[..] {
                    _ if pipeline.definition.is_none() => {
                        likely.find(&resource.source, &resource.alias)
                    }
                    [only] => Some((only, true)),
                    _ => None,
                };
                // A source that names its project may well be another repository's.
                let found = found.filter(|&(_, is_sure)| is_sure || resource.project.is_none());
                if let Some((upstream, is_sure)) = found.filter(|&(upstream, _)| upstream != own) {
                    resource.upstream = Some(upstream);
                    resource.is_upstream_sure = is_sure && resource.project.is_none();
                }
            }
        }
    }

    pub fn likely_names(&self) -> LikelyNames {
        let pipelines = self.pipelines.iter();
        LikelyNames::new(pipelines.map(|it| (&*it.name, it.file.as_deref().unwrap_or_default())))
    }

    /// Whether all that would start a pipeline is a key that its file leaves out, and that is not to
    /// be trusted. Such files are mostly for releases or nightly runs, and Azure's web editor has
    /// their triggers off.
    pub fn has_unknown_triggers(&self, pipeline: &RepoPipeline) -> bool {
        let file = pipeline.file.as_deref().unwrap_or_default();
        let is_main_pipeline = match pipeline.deploys {
            Some(_) => classify::has_default_name(file) && !file.contains('/'),
            None => classify::has_default_name(file) || self.pipelines.len() == 1,
        };
        match (&pipeline.push, &pipeline.pull_request) {
            _ if pipeline.definition.is_some() => false,
            (AzureTrigger::Implied, AzureTrigger::Implied) => !is_main_pipeline,
            (AzureTrigger::Off { .. }, AzureTrigger::Implied) => {
                pipeline.deploys.is_some() || pipeline.is_scheduled || self.spells_out_pr()
            }
            _ => false,
        }
    }

    /// Whether a pipeline deploys for pushes, and seems to take pull requests only by an omission.
    pub fn has_unlikely_pr(&self, pipeline: &RepoPipeline) -> bool {
        matches!(pipeline.pull_request, AzureTrigger::Implied)
            && pipeline.push.filters().is_some()
            && pipeline.definition.is_none()
            && pipeline.deploys.is_some()
            && self.spells_out_pr()
    }

    /// Where people write `pr` as a habit, a file without it is not meant for pull requests.
    fn spells_out_pr(&self) -> bool {
        self.pipelines.iter().filter(|it| it.pull_request.filters().is_some()).nth(2).is_some()
    }
}

fn read_yaml(
    files: &Changes,
    definitions: &[ProjectPipeline],
    read: &mut ReadFiles<'_>,
) -> BTreeMap<String, YamlFile> {
    let defining =
        HashSet::<&str>::from_iter(definitions.iter().filter_map(|it| it.file.as_deref()));
    let is_wanted = |path: &&str| {
        references::is_yaml(path) && !path.starts_with(".github/workflows/")
            || defining.contains(path)
    };
    let contents = read(&Vec::from_iter(files.paths().filter(is_wanted)));
    let classified = contents.into_iter().map(|(path, bytes)| {
        let source = includes::decoded(&bytes);
        let kind = FileKind::of(&path, &source);
        (path, YamlFile { source, kind })
    });
    classified.collect()
}

/// After their files, unless several share one or there is none: then as Azure calls them.
fn names_of(roots: &[Root<'_>]) -> Vec<String> {
    let mut users: HashMap<Option<&str>, usize> = HashMap::new();
    roots.iter().for_each(|root| *users.entry(root.file).or_default() += 1);
    let choices = |root: &Root<'_>| match (root.file, root.definition) {
        (Some(path), _) if users[&root.file] == 1 => pipeline_names::choices_for_file(path),
        (_, definition) => Vec::from_iter(definition.map(|it| it.name.clone())),
    };
    pipeline_names::distinct(roots.iter().map(choices).collect())
}

fn describe(root: &Root<'_>, name: String, graph: &IncludeGraph) -> RepoPipeline {
    let trigger = |key, setting: Option<&TriggerSetting>| match (setting, &root.document) {
        (Some(TriggerSetting::Overridden(filters)), _) => filters.clone().into(),
        (Some(TriggerSetting::Off), _) | (_, None) => AzureTrigger::Off { line: None },
        (_, Some(document)) => AzureTrigger::read(document, key),
    };
    let reached = root.file.map(|file| graph.reached_from(file)).unwrap_or_default();
    RepoPipeline {
        name,
        file: root.file.map(str::to_owned),
        definition: root.definition.cloned(),
        push: trigger("trigger", root.definition.map(|it| &it.push)),
        pull_request: trigger("pr", root.definition.map(|it| &it.pull_request)),
        resources: reached.iter().flat_map(|(_, file)| &file.resources).cloned().collect(),
        is_scheduled: root.document.as_ref().is_some_and(|it| it.get("schedules").is_some()),
        deploys: first_sign(&reached, |file| file.deploys),
        reads_context: first_sign(&reached, |file| file.reads_context),
        foreign_template: first_sign(&reached, |file| file.foreign_template),
    }
}
