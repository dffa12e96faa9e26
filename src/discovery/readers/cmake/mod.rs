//! CMake's targets and packages: one folder defines them, and another links or finds them.
//!
//! This is a guess. No condition is evaluated, and where several folders define a name, the nearest counts.

mod interpreter;
mod packages;
mod scopes;
mod syntax;
mod targets;

use std::collections::{HashMap, HashSet};

use interpreter::Interpreter;
use syntax::LISTS;
use targets::Targets;

use super::manifest::{Malformed, Manifest};
use crate::discovery::paths::ancestors;
use crate::discovery::units::Collector;

pub fn wants(name: &str) -> bool {
    name == LISTS || name.ends_with(".cmake")
}

pub fn read(manifests: &[Manifest<'_>], found: &mut Collector<'_>) {
    let lists = Vec::from_iter(manifests.iter().filter(|it| it.name() == LISTS));
    if lists.is_empty() {
        return;
    }
    let mut scripts = HashMap::new();
    let mut malformed = Vec::new();
    for manifest in manifests {
        let commands = syntax::parse(manifest).unwrap_or_else(|error| {
            malformed.push((manifest, error));
            Vec::new()
        });
        scripts.insert(manifest.path, commands);
    }
    let mut targets = Targets::default();
    let mut interpreter = Interpreter::new(&scripts, |effect| targets.observe(&effect));
    // In CMake's order, since a folder may set variables for the next. Those that none adds come last.
    let mut inner = inner_lists(&lists);
    let mut pending = inner.remove(&None).unwrap_or_default();
    pending.reverse();
    while let Some(manifest) = pending.pop() {
        found.project(manifest.path);
        if !interpreter.run_folder(manifest.path) {
            found.skip(manifest.path, None, "it expands to too much, so only its start was read");
        }
        let mut next = inner.remove(&Some(manifest.folder())).unwrap_or_default();
        next.sort_by_key(|it| interpreter.position(it.folder()).unwrap_or(usize::MAX));
        pending.extend(next.into_iter().rev());
    }
    drop(interpreter);
    // Many a `.cmake` file is a template for `configure_file`, which nothing includes.
    for (manifest, Malformed { line, reason }) in malformed {
        if manifest.name() == LISTS || targets.is_included(manifest.path) {
            found.skip(manifest.path, Some(line), reason);
        }
    }
    targets.add_edges(found);
}

/// The files by the nearest folder above them that has one too.
fn inner_lists<'a>(lists: &[&'a Manifest<'a>]) -> HashMap<Option<&'a str>, Vec<&'a Manifest<'a>>> {
    let folders: HashSet<&str> = lists.iter().map(|manifest| manifest.folder()).collect();
    let mut inner: HashMap<_, Vec<_>> = HashMap::new();
    for &manifest in lists {
        let above = ancestors(manifest.folder()).skip(1).find(|folder| folders.contains(folder));
        inner.entry(above).or_default().push(manifest);
    }
    inner
}
