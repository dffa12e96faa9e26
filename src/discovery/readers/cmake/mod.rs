//! CMake's targets and packages: one folder defines them, and another links or finds them.
//!
//! This is a guess. No condition is evaluated, and where several folders define a name, the nearest counts.

mod interpreter;
mod syntax;
mod targets;
mod variables;

use std::collections::HashMap;

use interpreter::Interpreter;
use targets::Targets;

use super::manifest::{Malformed, Manifest};
use crate::discovery::units::Collector;

const LISTS: &str = "CMakeLists.txt";

pub fn wants(name: &str) -> bool {
    name == LISTS || name.ends_with(".cmake")
}

pub fn read(manifests: &[Manifest<'_>], found: &mut Collector<'_>) {
    let mut lists = Vec::from_iter(manifests.iter().filter(|it| it.name() == LISTS));
    if lists.is_empty() {
        return;
    }
    lists.sort_by_cached_key(|it| Vec::from_iter(it.folder().split_terminator('/')));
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
    for manifest in lists {
        found.project(manifest.path);
        if !interpreter.run_folder(manifest.path) {
            found.skip(manifest.path, None, "it expands to too much, so only its start was read");
        }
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
