//! What must hold for any manifests and any graph.

use std::collections::BTreeMap;

use super::additions::{Outline, complete};
use super::dependencies::{Dependencies, Pipelines};
use super::drift::Drift;
use super::readers::{ListedGraph, is_manifest};
use crate::changes::Changes;
use crate::rules::Rules;
use crate::yaml::scalar;

/// Paths and contents in turn, separated by NUL.
pub fn manifests(bytes: &[u8]) {
    let parts = Vec::from_iter(bytes.split(|&byte| byte == 0));
    let files =
        parts.chunks_exact(2).map(|it| (String::from_utf8_lossy(it[0]).into(), it[1].into()));
    let in_git = |path: &str| !path.split('/').any(|part| matches!(part, "" | "." | ".."));
    let files: BTreeMap<String, Vec<u8>> =
        files.filter(|(path, _): &(String, _)| in_git(path)).collect();
    let all = Changes::new(files.keys()).unwrap();
    let manifests = Vec::from_iter(files.into_iter().filter(|(path, _)| is_manifest(path)));
    draft_carries_every_edge(&Dependencies::new(&all, &manifests, &Pipelines::default(), None));
}

pub fn graph(bytes: &[u8]) {
    let Ok(graph) = ListedGraph::parse("graph", bytes) else { return };
    let files = Changes::new(["a/x", "b/x/y", "c"]).unwrap();
    let dependencies = Dependencies::new(&files, &[], &Pipelines::default(), Some(&graph));
    let rules = Rules::parse("", b"components: {a: {paths: a}, b: {paths: b}}").unwrap();
    for gap in Drift::new(&dependencies, &rules).gaps() {
        assert!(!gap.uses.is_empty() || !gap.paths.is_empty(), "a finding comes with its fix");
    }
}

fn draft_carries_every_edge(dependencies: &Dependencies<'_>) {
    let paths = ["a", "b"].map(|name| [name.to_owned()]);
    let outlines =
        paths.each_ref().map(|paths| Outline { name: &paths[0], paths, needs: Vec::new() });
    let additions = complete(dependencies, &outlines);
    let own =
        outlines.iter().zip(&additions.components).map(|(it, more)| (it.name, it.paths, more));
    let shared = additions.shared.iter().map(|(name, more)| (&**name, &[][..], more));
    let list = |items: &[String]| Vec::from_iter(items.iter().map(|it| scalar(it))).join(", ");
    let lines = own.chain(shared).map(|(name, own, more)| {
        let paths = list(&[own, &more.paths].concat());
        let pipeline = if own.is_empty() { "" } else { "pipeline: 1" };
        format!(
            "  {}: {{paths: [{paths}], uses: [{}], {pipeline}}}\n",
            scalar(name),
            list(&more.uses)
        )
    });
    let text = format!("components:\n{}", String::from_iter(lines));
    let rules = Rules::parse("", text.as_bytes()).expect("a draft is valid");
    assert_eq!(Drift::new(dependencies, &rules).count(), 0, "{text}");
}
