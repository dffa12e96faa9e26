//! One reader for each build tool.

mod cargo;
mod cmake;
mod go;
mod javascript;
mod listed;
mod manifest;
mod msbuild;

pub use listed::ListedGraph;
use manifest::Manifest;

use super::paths::file_name;
use super::units::{Collector, Tool};

struct ManifestReader {
    tool: Tool,
    /// Takes a file's name, without its folders.
    wants: fn(&str) -> bool,
    /// Gets all the files that it wants at once, since manifests refer to one another.
    read: fn(&[Manifest<'_>], &mut Collector<'_>),
}

const READERS: [ManifestReader; 5] = [
    ManifestReader { tool: Tool::Cargo, wants: cargo::wants, read: cargo::read },
    ManifestReader { tool: Tool::JavaScript, wants: javascript::wants, read: javascript::read },
    ManifestReader { tool: Tool::MsBuild, wants: msbuild::wants, read: msbuild::read },
    ManifestReader { tool: Tool::Go, wants: go::wants, read: go::read },
    ManifestReader { tool: Tool::CMake, wants: cmake::wants, read: cmake::read },
];

/// Whether some reader wants this file's content.
pub fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    READERS.iter().any(|reader| (reader.wants)(name))
        && !path.split('/').any(|folder| folder == "node_modules")
}

pub fn read(files: &[(String, Vec<u8>)], graph: Option<&ListedGraph>, found: &mut Collector<'_>) {
    for reader in &READERS {
        let wanted = files.iter().filter(|(path, _)| (reader.wants)(file_name(path)));
        let manifests = Vec::from_iter(wanted.map(|(path, bytes)| Manifest::new(path, bytes)));
        found.tool = reader.tool;
        (reader.read)(&manifests, found);
    }
    if let Some(graph) = graph {
        found.tool = Tool::Listed;
        graph.add_to(found);
    }
}
