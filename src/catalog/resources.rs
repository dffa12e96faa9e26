//! The other pipelines that a pipeline names under `resources.pipelines`.
//!
//! See <https://learn.microsoft.com/azure/devops/pipelines/yaml-schema/resources-pipelines-pipeline>.

use super::branches::BranchFilter;
use super::file_line::FileLine;
use super::triggers::is_off;
use crate::yaml::Node;

#[derive(Clone, Debug)]
pub struct PipelineResource {
    pub alias: String,
    /// As Azure knows it: a name, or `\folder\name`.
    pub source: String,
    pub project: Option<String>,
    pub place: FileLine,
    /// The branches on which the source's success starts this pipeline, if it does.
    pub completion_trigger: Option<BranchFilter>,
    /// The completion trigger also asks for tags or stages of the source's run.
    pub trigger_has_conditions: bool,
    pub has_version: bool,
    /// It takes the newest run of one branch, or with some tags, and not of all.
    pub is_filtered: bool,
    /// The source's position in the catalog, if it is a pipeline of this repository.
    pub upstream: Option<usize>,
    /// False if `upstream` only has a similar name.
    pub is_upstream_sure: bool,
}

pub fn read(path: &str, document: &Node) -> Vec<PipelineResource> {
    let listed = document.get("resources").and_then(|resources| resources.get("pipelines"));
    let read_one = |resource: &Node| {
        let part = |key| resource.get(key).filter(|part| !part.is_null());
        let text = |key| part(key).and_then(Node::text).map(|text| text.trim().to_owned());
        let alias = text("pipeline")?;
        let trigger = resource.get("trigger").filter(|trigger| !is_off(trigger));
        let branches = |trigger: &Node| trigger.get("branches").map(BranchFilter::read);
        Some(PipelineResource {
            source: text("source").unwrap_or_else(|| alias.clone()),
            alias,
            project: text("project"),
            place: FileLine { path: path.to_owned(), line: Some(resource.span.line) },
            completion_trigger: trigger.map(|trigger| branches(trigger).unwrap_or_default()),
            trigger_has_conditions: trigger
                .is_some_and(|it| it.get("tags").or(it.get("stages")).is_some()),
            has_version: part("version").is_some(),
            is_filtered: part("branch").or(part("tags")).is_some(),
            upstream: None,
            is_upstream_sure: false,
        })
    };
    listed.map_or(&[][..], Node::items).iter().filter_map(read_one).collect()
}
