//! Completion triggers, under `resources.pipelines`, turned into `needs`.

use std::collections::HashMap;

use super::pipeline_file::PipelineFile;
use super::{Draft, names, triggers};
use crate::graph::{ComponentId, EdgeKind, Graph};
use crate::text::quoted;
use crate::yaml::Node;

/// A pipeline whose success starts the one that names it.
pub struct Source<'a> {
    /// As Azure knows it: a name, or `\folder\name`.
    name: &'a str,
    alias: &'a str,
    line: usize,
    project: Option<&'a str>,
}

pub fn sources(document: &Node) -> impl Iterator<Item = Source<'_>> {
    let pipelines = document.get("resources").and_then(|resources| resources.get("pipelines"));
    pipelines.map_or(&[][..], Node::items).iter().filter_map(|resource| {
        let text = |key| resource.get(key).and_then(Node::text).map(str::trim);
        resource.get("trigger").filter(|trigger| !triggers::is_off(trigger))?;
        let alias = text("pipeline").unwrap_or_default();
        let name = text("source").unwrap_or(alias);
        Some(Source { name, alias, line: resource.span.line, project: text("project") })
    })
}

/// `pipelines` is in the order of the draft's components.
pub fn tie(pipelines: &[(&PipelineFile, &Node)], draft: &mut Draft) {
    let index = Index::new(pipelines, draft);
    let mut ties = Vec::new();
    for (down, &(file, document)) in pipelines.iter().enumerate() {
        for source in sources(document) {
            let (remark, name) = (|text| file.remark(Some(source.line), text), quoted(source.name));
            let Some((up, is_sure)) = index.find(&source).filter(|&(up, _)| up != down) else {
                draft.doubts.push(remark(format!(
                    "it follows the pipeline {name}, which no one file here is named after; if that is one of the components, add it to `needs`"
                )));
                continue;
            };
            let upstream = &mut draft.components[up];
            if is_sure && source.project.is_none() {
                upstream.pipeline = source.name.replace('\\', "/");
            } else {
                let project = source.project.map(|it| format!(" of the project {}", quoted(it)));
                draft.doubts.push(remark(format!(
                    "the pipeline {name}{} was taken to be the component {}",
                    project.unwrap_or_default(),
                    quoted(&upstream.name)
                )));
            }
            let advice = format!("remove the `trigger` on {name}; `needs` replaces it");
            draft.triggers_to_turn_off.push(remark(advice));
            ties.push((up, down, EdgeKind::Needs));
        }
    }
    while let Err(cycle) = Graph::new(pipelines.len(), ties.iter().copied()) {
        let [down, up, ..] = cycle[..] else { return };
        ties.retain(|&tie| tie != (up, down, EdgeKind::Needs));
        let name = quoted(&draft.components[up].name);
        let text = format!("it follows {name} in a cycle, so that was left out of its `needs`");
        draft.doubts.push(pipelines[down].0.remark(None, text));
    }
    for (up, down, _) in ties {
        let name = draft.components[up].name.clone();
        draft.components[down].needs.insert(name);
    }
}

/// A file does not hold its pipeline's name, so these are the names that it is likely to have, best first.
struct Index([HashMap<String, Vec<ComponentId>>; 4]);

impl Index {
    fn new(pipelines: &[(&PipelineFile, &Node)], draft: &Draft) -> Self {
        let mut index = Self(Default::default());
        for (id, (file, document)) in pipelines.iter().enumerate() {
            let likely = [
                Some(&*draft.components[id].name),
                Some(names::stem(&file.path)),
                document.get("name").and_then(Node::text),
                file.path.rsplit('/').nth(1),
            ];
            for (table, name) in index.0.iter_mut().zip(likely) {
                table.entry(fold(name.unwrap_or_default())).or_default().push(id);
            }
        }
        index
    }

    /// The one component that fits, and whether its file has just the source's name.
    fn find(&self, source: &Source<'_>) -> Option<(ComponentId, bool)> {
        let bare = source.name.rsplit(['\\', '/']).next().unwrap_or_default();
        let without_ci = fold(bare).trim_end_matches("ci").to_owned();
        let words = [fold(source.name), fold(bare), without_ci, fold(source.alias)];
        words.iter().enumerate().filter(|(_, word)| !word.is_empty()).find_map(|(guess, word)| {
            self.0.iter().enumerate().find_map(|(rank, table)| match table.get(word)?[..] {
                [id] => Some((id, guess < 2 && rank < 2)),
                _ => None,
            })
        })
    }
}

fn fold(name: &str) -> String {
    name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}
