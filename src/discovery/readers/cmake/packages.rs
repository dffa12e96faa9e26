//! Which folders `find_package` means: <https://cmake.org/cmake/help/latest/manual/cmake-packages.7.html>

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::syntax::LISTS;
use crate::discovery::paths::{
    Tree, ancestors, child, common_folder, file_name, is_beside_code, parent, within,
};

/// A name that more folders than this define, all equally near, is too common to mean one of them.
const MAX_NAMESAKES: usize = 3;

const VENDORED: [&str; 7] =
    ["3rdparty", "extern", "external", "third-party", "third_party", "thirdparty", "vendor"];

/// The folders that define each name, in lower case.
type Definers = HashMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct Packages<'a> {
    projects: Definers,
    /// By a `NameConfig.cmake` that the folder holds, or writes.
    configurations: Definers,
    libraries: Definers,
    /// Each folder with targets, and whether one of them is a library.
    target_folders: BTreeMap<&'a str, bool>,
}

impl<'a> Packages<'a> {
    pub fn add_project(&mut self, name: &str, folder: &str) {
        define(&mut self.projects, name, folder);
    }

    pub fn add_target(&mut self, name: &str, folder: &'a str, is_library: bool) {
        *self.target_folders.entry(folder).or_default() |= is_library;
        if is_library {
            define(&mut self.libraries, name, folder);
        }
    }

    /// A file that a folder writes or installs.
    pub fn add_file(&mut self, path: &str, folder: &str) {
        if let Some(name) = configured_package(path) {
            define(&mut self.configurations, name, folder);
        }
    }

    pub fn add_tracked_files(&mut self, tree: &Tree<'_>) {
        let has_lists = |folder: &&str| tree.file(&child(folder, LISTS)).is_some();
        for path in tree.paths.iter().filter(|path| configured_package(path).is_some()) {
            if let Some(folder) =
                ancestors(parent(path)).find(has_lists).filter(|it| !it.is_empty())
            {
                self.add_file(path, folder);
            }
        }
    }

    /// The package's own folder, and those of its libraries. `name` is in lower case.
    pub fn folders(&self, name: &str, from: &str, tree: &Tree<'_>) -> Vec<&str> {
        let definers = [&self.projects, &self.configurations, &self.libraries];
        let Some(candidates) = definers.into_iter().find_map(|it| it.get(name)) else {
            return Vec::new();
        };
        let mut folders = Vec::new();
        for top in nearest(candidates, from, tree) {
            let after = self.target_folders.range(top..).take_while(|(it, _)| it.starts_with(top));
            let inside = Vec::from_iter(after.filter(|(folder, _)| {
                within(top, folder).is_some_and(|inner| !inner.split('/').any(is_beside_code))
            }));
            let libraries = inside.iter().filter(|(_, has_library)| **has_library);
            let libraries = Vec::from_iter(libraries.map(|(folder, _)| **folder));
            // A program that shows how to use a package is often named after it.
            let is_program = libraries.is_empty() && !inside.is_empty();
            if !is_program || self.configurations.contains_key(name) {
                folders.extend(libraries.into_iter().chain([top]));
            }
        }
        folders
    }
}

fn define(definers: &mut Definers, name: &str, folder: &str) {
    definers.entry(name.to_lowercase()).or_default().insert(folder.to_owned());
}

fn configured_package(path: &str) -> Option<&str> {
    let name = file_name(path);
    let stem = name.strip_suffix(".in").unwrap_or(name).strip_suffix(".cmake")?;
    let ends = ["Config", "-config", "ConfigVersion", "-config-version"];
    ends.into_iter().find_map(|end| stem.strip_suffix(end))
}

/// Of the folders that define one name, those that a mention in `from` means.
pub fn nearest<'a>(folders: &'a BTreeSet<String>, from: &str, tree: &Tree<'_>) -> Vec<&'a str> {
    if let Some(own) = folders.get(from) {
        return vec![own];
    }
    let nearness = |folder: &str| common_folder(from, folder).len();
    let best = folders.iter().map(|folder| nearness(folder)).max();
    let nearest = folders.iter().map(String::as_str).filter(|it| Some(nearness(it)) == best);
    let nearest = nearest.filter(|folder| !is_private(folder, from, tree));
    Some(Vec::from_iter(nearest)).filter(|it| it.len() <= MAX_NAMESAKES).unwrap_or_default()
}

/// Whether a folder is among the tests or the copied libraries of a project that is built apart.
fn is_private(folder: &str, from: &str, tree: &Tree<'_>) -> bool {
    let common = common_folder(from, folder);
    let mut names = within(common, folder).unwrap_or_default().split('/').skip(1);
    names.any(|name| is_beside_code(name) || VENDORED.contains(&name))
        && !ancestors(common).any(|above| tree.file(&child(above, LISTS)).is_some())
}
