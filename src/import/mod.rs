//! A first rules file, drafted from a repository's Azure pipeline files.

mod completion;
mod filter;
mod filters;
mod names;
mod pipeline_file;
mod render;
#[cfg(test)]
mod tests;
mod triggers;

use std::collections::{BTreeSet, HashSet};

pub use render::workflow;

use crate::changes::Changes;
use crate::matcher::exactly;
use crate::text::{self, quoted};
use pipeline_file::{Kind, PipelineFile};

#[derive(Debug, Default)]
pub struct Draft {
    pub components: Vec<Component>,
    /// False when there was no pipeline file, so that the components are the top folders.
    pub is_imported: bool,
    pub templates: Vec<String>,
    pub doubts: Vec<Remark>,
    /// Azure's own triggers, which would start a second run beside ours.
    pub triggers_to_turn_off: Vec<Remark>,
    /// Lines that read variables which a run queued through the API does not have.
    pub conditions: Vec<Remark>,
}

#[derive(Debug, Default)]
pub struct Component {
    pub name: String,
    pub pipeline: String,
    pub paths: Vec<String>,
    pub needs: BTreeSet<String>,
    pub disabled: Option<&'static str>,
    pub only_on_push: bool,
}

#[derive(Debug, PartialEq)]
pub struct Remark {
    pub path: String,
    pub line: Option<usize>,
    pub text: String,
}

/// Whether [`Draft::new`] wants this file's content.
pub fn is_candidate(path: &str) -> bool {
    let path = path.to_lowercase();
    (path.ends_with(".yml") || path.ends_with(".yaml")) && !path.starts_with(".github/workflows/")
}

impl Draft {
    /// `files` is the whole repository, and `candidates` holds paths with their content.
    pub fn new(files: &Changes, candidates: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let read = candidates
            .into_iter()
            .map(|(path, bytes)| PipelineFile::read(path, &text::decode(&bytes).0));
        let read = Vec::from_iter(read);
        let included: HashSet<&str> =
            read.iter().flat_map(|file| &file.templates).map(String::as_str).collect();
        let (mut draft, mut pipelines) = (Self::default(), Vec::new());
        for file in &read {
            match &file.kind {
                _ if included.contains(&*file.path) => draft.templates.push(file.path.clone()),
                Kind::Template => draft.templates.push(file.path.clone()),
                Kind::Pipeline(document) => pipelines.push((file, document)),
                Kind::Unreadable(error) => draft.doubts.push(file.remark(
                    error.span.map(|span| span.line),
                    format!("not imported, so add its component yourself: {}", error.message),
                )),
                Kind::Other => continue,
            }
            let conditions = file.conditions.iter();
            draft.conditions.extend(conditions.map(|(at, text)| file.remark(Some(*at), text)));
        }
        draft.is_imported = !pipelines.is_empty();
        if !draft.is_imported {
            draft.components = top_folders(files);
            return draft;
        }
        let paths = Vec::from_iter(pipelines.iter().map(|(file, _)| &*file.path));
        for (&(file, document), name) in pipelines.iter().zip(names::for_files(&paths)) {
            let component = triggers::component(name, file, document, files, &mut draft);
            draft.components.push(component);
        }
        completion::tie(&pipelines, &mut draft);
        for remarks in [&mut draft.doubts, &mut draft.triggers_to_turn_off] {
            remarks.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
            remarks.dedup();
        }
        draft
    }
}

fn top_folders(files: &Changes) -> Vec<Component> {
    let folders = files.paths().filter_map(|path| Some(path.split_once('/')?.0));
    let folders = Vec::from_iter(BTreeSet::from_iter(folders.filter(|it| !it.starts_with('.'))));
    let component = |name: String, pattern| Component {
        pipeline: name.clone(),
        name,
        paths: vec![pattern],
        ..Component::default()
    };
    if folders.is_empty() {
        return vec![component("build".to_owned(), "**".to_owned())];
    }
    let names = names::distinct(folders.iter().map(|&folder| vec![folder.to_owned()]).collect());
    let named = names.into_iter().zip(folders);
    named.map(|(name, folder)| component(name, exactly(folder))).collect()
}

fn listed<'a>(words: impl ExactSizeIterator<Item = &'a str>) -> String {
    let total = words.len();
    text::some_of(words.map(quoted), 8, total)
}
