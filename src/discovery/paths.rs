//! Paths within the repository. They have forward slashes, and the root is the empty path.

use std::ops::Range;

use crate::changes::Changes;

/// The tracked files, in order.
pub struct Tree<'a> {
    pub paths: Vec<&'a str>,
}

impl<'a> Tree<'a> {
    pub fn new(files: &'a Changes) -> Self {
        Self { paths: files.paths().collect() }
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.paths.binary_search(&path).ok()
    }

    pub fn file(&self, path: &str) -> Option<&'a str> {
        self.position(path).map(|at| self.paths[at])
    }

    /// The positions of the files beneath a folder.
    pub fn beneath(&self, folder: &str) -> Range<usize> {
        beneath(&self.paths, folder)
    }
}

/// The positions, among sorted paths, of those beneath a folder.
pub fn beneath(sorted: &[&str], folder: &str) -> Range<usize> {
    let prefix = child(folder, "");
    let start = sorted.partition_point(|path| **path < *prefix);
    start..start + sorted[start..].partition_point(|path| path.starts_with(&prefix))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The path itself, and then each folder above it, up to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent(path)))
}

/// The path from `folder`, if it is that folder or lies beneath it.
pub fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Where a manifest's relative path leads from `folder`, unless that is outside the repository.
pub fn resolve(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with(['/', '\\']) || relative.get(1..2) == Some(":") {
        return None;
    }
    let mut segments = Vec::new();
    for segment in folder.split('/').chain(relative.split(['/', '\\'])) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop()?,
            name => segments.push(name),
        }
    }
    Some(segments.join("/"))
}

/// Stands for the checkout's own path in the variables that build tools define.
const CHECKOUT: &str = "/<checkout>";

/// A folder as a build tool's variables give it.
pub fn absolute(folder: &str) -> String {
    format!("{CHECKOUT}/{folder}")
}

/// Like [`resolve`], for a path that may have been made from an [`absolute`] one.
pub fn resolve_expanded(folder: &str, path: &str) -> Option<String> {
    match path.strip_prefix(CHECKOUT) {
        Some(rest) => resolve("", rest.trim_start_matches(['/', '\\'])),
        None => resolve(folder, path),
    }
}

/// The deepest folder that holds both paths.
pub fn common_folder<'a>(one: &'a str, other: &str) -> &'a str {
    ancestors(one).find(|folder| within(folder, other).is_some()).unwrap_or_default()
}

/// Whether a project's folder of this name is one that its dependants do not build.
pub fn is_beside_code(folder_name: &str) -> bool {
    let names = ["benches", "doc", "docs", "examples", "samples", "test", "tests"];
    names.iter().any(|name| name.eq_ignore_ascii_case(folder_name))
}
