//! What each folder defines and refers to, and the edges that follow.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::LISTS;
use super::interpreter::Effect;
use crate::discovery::paths::{
    ancestors, child, common_folder, file_name, is_beside_code, parent, resolve_expanded, within,
};
use crate::discovery::units::{Collector, Extent, Location, UnitId};

/// A name that more folders than this define, all equally near, is too common to mean one of them.
const MAX_NAMESAKES: usize = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    /// A target that this folder links, or waits for.
    Target(String),
    /// A target that this folder adds sources or libraries to.
    Extended(String),
    /// In lower case.
    Package(String),
    Subdirectory(String),
    Script(String),
    /// A folder of headers or sources.
    Folder(String),
}

#[derive(Default)]
pub struct Targets<'a> {
    /// The folders that define each target or alias.
    defined: HashMap<String, BTreeSet<&'a str>>,
    /// The folders that name each project, in lower case.
    projects: HashMap<String, BTreeSet<&'a str>>,
    project_folders: HashSet<&'a str>,
    target_folders: HashSet<&'a str>,
    library_folders: BTreeSet<&'a str>,
    /// Those that `install(EXPORT)` and the like put before targets' names, in lower case.
    namespaces: HashSet<String>,
    mentions: BTreeMap<(&'a str, Mention), Location<'a>>,
    included: HashSet<String>,
}

impl<'a> Targets<'a> {
    pub fn observe(&mut self, &Effect { folder, at, name, arguments }: &Effect<'a, '_>) {
        let [first, rest @ ..] = arguments else { return };
        let has = |keyword: &str| rest.iter().any(|word| word == keyword);
        let path = |text: &str| resolve_expanded(folder, text);
        let outside = |path: &String| within(folder, path).or(within(path, folder)).is_none();
        let paths = || pieces(arguments).filter(|it| it.contains(['/', '\\'])).filter_map(path);
        let source_folders = || paths().map(|file| parent(&file).to_owned()).filter(outside);
        let linked = |words| pieces(words).map(|name| Mention::Target(name.to_owned()));
        let mut mentions = Vec::new();
        match name {
            "project" => {
                self.projects.entry(first.to_lowercase()).or_default().insert(folder);
                self.project_folders.insert(folder);
            }
            "add_library" | "add_executable" | "add_custom_target" if !has("IMPORTED") => {
                self.defined.entry(first.clone()).or_default().insert(folder);
                self.target_folders.insert(folder);
                if name == "add_library" {
                    self.library_folders.insert(folder);
                }
                let objects = rest.iter().filter(|it| has("ALIAS") || it.contains("$<TARGET_"));
                mentions.extend(objects.flat_map(|word| linked(std::slice::from_ref(word))));
                if name != "add_custom_target" {
                    mentions.extend(source_folders().map(Mention::Folder));
                }
            }
            "target_link_libraries" => {
                mentions.push(Mention::Extended(first.clone()));
                mentions.extend(linked(rest));
            }
            "add_dependencies" => {
                // A target of another folder, such as `check`, gathers others and is not built here.
                let is_own = self.defined.get(first).is_some_and(|it| it.contains(folder));
                mentions.extend(linked(rest).filter(|_| is_own));
            }
            "link_libraries" => mentions.extend(linked(arguments)),
            "target_sources" => {
                mentions.push(Mention::Extended(first.clone()));
                let objects = rest.iter().filter(|word| word.contains("$<TARGET_"));
                mentions.extend(objects.flat_map(|word| linked(std::slice::from_ref(word))));
                mentions.extend(source_folders().map(Mention::Folder));
            }
            "include_directories" | "target_include_directories" => {
                mentions.extend(paths().filter(outside).map(Mention::Folder));
            }
            "find_package" | "find_dependency" => {
                mentions.push(Mention::Package(first.to_lowercase()));
            }
            "add_subdirectory" => mentions.extend(path(first).map(Mention::Subdirectory)),
            "include" => {
                self.included.extend(path(first));
                mentions.extend(path(first).map(Mention::Script));
            }
            _ => {
                let namespaces = arguments.windows(2).filter(|pair| pair[0] == "NAMESPACE");
                let namespaces =
                    namespaces.map(|pair| pair[1].trim_end_matches(':').to_lowercase());
                self.namespaces.extend(namespaces);
            }
        }
        for mention in mentions {
            self.mentions.entry((folder, mention)).or_insert(at);
        }
    }

    pub fn is_included(&self, script: &str) -> bool {
        self.included.contains(script)
    }

    pub fn add_edges(&self, found: &mut Collector<'_>) {
        let configured = package_configurations(found);
        let project = |found: &mut Collector<'_>, folder| found.project(&child(folder, LISTS));
        for ((folder, mention), &at) in &self.mentions {
            let from = project(found, folder);
            match mention {
                Mention::Target(name) => {
                    for other in self.definers(name, folder) {
                        let to = project(found, other);
                        found.edge(from, to, at);
                    }
                }
                Mention::Extended(name) => {
                    if let [owner] = self.definers(name, folder)[..] {
                        let owner = project(found, owner);
                        found.edge(owner, from, at);
                    }
                }
                Mention::Package(name) => {
                    for other in self.package_folders(name, folder, &configured) {
                        let to = project(found, other);
                        found.edge(from, to, at);
                    }
                }
                Mention::Subdirectory(inner) => self.add_subdirectory(folder, inner, at, found),
                Mention::Script(path) => {
                    if folder.is_empty() || within(folder, path).is_none() {
                        found.edge_to_file(from, path, at);
                    }
                    let settings = self.settings(folder, found);
                    if settings != from {
                        found.edge_to_file(settings, path, at);
                    }
                }
                Mention::Folder(path) => {
                    let to = found.tracked(path);
                    found.edge(from, to, at);
                }
            }
        }
    }

    fn add_subdirectory(
        &self,
        folder: &str,
        inner: &str,
        at: Location<'_>,
        found: &mut Collector<'_>,
    ) {
        let from = found.project(&child(folder, LISTS));
        let Some(to) = found.named_project(&child(inner, LISTS)) else { return };
        let is_beneath = within(folder, inner).is_some();
        // A folder without targets of its own supplies sources to those above it.
        if !is_beneath
            || self.target_folders.contains(folder) && !self.target_folders.contains(inner)
        {
            found.edge(from, to, at);
        }
        if is_beneath && found.tree.file(&child(inner, LISTS)).is_some() {
            let outer = self.settings(folder, found);
            for heir in [to, self.settings(inner, found)] {
                found.edge(heir, outer, at);
            }
        }
    }

    /// What a folder passes to those that it adds. Within a project that is the whole folder, which
    /// often holds their headers. Above all projects it is only the file, like a workspace's manifest.
    fn settings(&self, folder: &str, found: &mut Collector<'_>) -> UnitId {
        let manifest = child(folder, LISTS);
        let is_project = |above: &str| !above.is_empty() && self.project_folders.contains(above);
        if ancestors(folder).any(is_project) {
            found.project(&manifest)
        } else {
            found.unit(Extent::File, &manifest)
        }
    }

    /// `Space::name` without an alias means the target `name` as it is installed.
    fn definers(&self, name: &str, from: &str) -> Vec<&'a str> {
        let installed = || {
            let (space, bare) = name.rsplit_once("::")?;
            let space = space.to_lowercase();
            let is_ours = self.namespaces.contains(&space) || self.projects.contains_key(&space);
            self.defined.get(bare).filter(|_| is_ours)
        };
        let folders = self.defined.get(name).or_else(installed);
        folders.map(|folders| nearest(folders, from)).unwrap_or_default()
    }

    /// The package's own folder, and those of its libraries.
    fn package_folders<'s>(
        &'s self,
        name: &str,
        from: &str,
        configured: &'s HashMap<String, BTreeSet<&'s str>>,
    ) -> Vec<&'s str> {
        let mut folders = Vec::new();
        let candidates = self.projects.get(name).or(configured.get(name));
        for top in candidates.map(|folders| nearest(folders, from)).unwrap_or_default() {
            let after = self.library_folders.range(top..).take_while(|it| it.starts_with(top));
            let libraries = after.filter(|folder| {
                within(top, folder).is_some_and(|inner| !inner.split('/').any(is_beside_code))
            });
            let libraries = Vec::from_iter(libraries.copied());
            // An example is often named after the package that it shows.
            if !libraries.is_empty() || configured.contains_key(name) {
                folders.extend(libraries.into_iter().chain([top]));
            }
        }
        folders
    }
}

/// For each package that has a `NameConfig.cmake` or a template of one, the folders that hold them.
fn package_configurations<'a>(found: &Collector<'a>) -> HashMap<String, BTreeSet<&'a str>> {
    let mut packages: HashMap<String, BTreeSet<&str>> = HashMap::new();
    for &path in &found.tree.paths {
        let name = file_name(path);
        let name = name.strip_suffix(".in").unwrap_or(name);
        let Some(package) =
            name.strip_suffix("Config.cmake").or(name.strip_suffix("-config.cmake"))
        else {
            continue;
        };
        let has_lists = |folder: &&str| found.tree.file(&child(folder, LISTS)).is_some();
        if let Some(folder) = ancestors(parent(path)).find(has_lists).filter(|it| !it.is_empty()) {
            packages.entry(package.to_lowercase()).or_default().insert(folder);
        }
    }
    packages
}

fn nearest<'a>(folders: &BTreeSet<&'a str>, from: &str) -> Vec<&'a str> {
    if let Some(own) = folders.get(from) {
        return vec![own];
    }
    let nearness = |folder: &str| common_folder(from, folder).len();
    let best = folders.iter().map(|folder| nearness(folder)).max();
    let nearest = Vec::from_iter(folders.iter().copied().filter(|it| Some(nearness(it)) == best));
    if nearest.len() <= MAX_NAMESAKES { nearest } else { Vec::new() }
}

/// The names and paths in some arguments, also within generator expressions such as `$<$<A:b>:name>`.
fn pieces(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().flat_map(|word| word.split(';')).flat_map(|item| {
        let parts = item.split("$<").flat_map(|part| part.split(','));
        parts.flat_map(|part| part.split(">:")).map(|part| {
            let keyword = part.split_once(':').filter(|(keyword, rest)| {
                !rest.starts_with(':')
                    && keyword.bytes().all(|it| it.is_ascii_uppercase() || it == b'_')
            });
            keyword.map_or(part, |(_, rest)| rest).trim_end_matches('>')
        })
    })
}
