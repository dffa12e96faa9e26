//! What each folder defines and refers to, and the edges that follow.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::interpreter::Effect;
use super::packages::{Packages, nearest};
use super::scopes::UNKNOWN;
use super::syntax::LISTS;
use crate::discovery::paths::{
    Tree, ancestors, child, file_name, is_beside_code, parent, resolve_expanded, within,
};
use crate::discovery::units::{Collector, Extent, Location, UnitId};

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
    defined: HashMap<String, BTreeSet<String>>,
    project_folders: HashSet<&'a str>,
    target_folders: HashSet<&'a str>,
    packages: Packages<'a>,
    /// The projects' names, and what `install(EXPORT)` and the like put before targets', in lower case.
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
        // CUDA, HIP, Qt and others supply wrappers, such as `cuda_add_library`.
        let wrapped = ["add_library", "add_executable"].into_iter().find(|it| name.ends_with(it));
        let name = wrapped.unwrap_or(name);
        match name {
            "project" => {
                self.packages.add_project(first, folder);
                self.namespaces.insert(first.to_lowercase());
                self.project_folders.insert(folder);
            }
            "add_library" | "add_executable" | "add_custom_target" if !has("IMPORTED") => {
                if !first.is_empty() && first != UNKNOWN {
                    self.defined.entry(first.clone()).or_default().insert(folder.to_owned());
                }
                self.target_folders.insert(folder);
                self.packages.add_target(first, folder, name == "add_library");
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
                // As in `set_property` and `set_target_properties`. No other word there is a target.
                let is_links = |word: &String| word.ends_with("LINK_LIBRARIES");
                if let Some(at) =
                    rest.iter().position(is_links).filter(|_| name.starts_with("set_"))
                {
                    mentions.extend(linked(&rest[at + 1..]));
                }
                for (keyword, value) in arguments.iter().zip(rest) {
                    match &**keyword {
                        "NAMESPACE" => {
                            _ = self.namespaces.insert(value.trim_end_matches(':').to_lowercase())
                        }
                        "EXPORT_NAME" => {
                            _ = self
                                .defined
                                .entry(value.clone())
                                .or_default()
                                .insert(folder.to_owned())
                        }
                        _ => {}
                    }
                }
                if ["install", "export", "configure_", "write_basic_"]
                    .iter()
                    .any(|it| name.starts_with(it))
                {
                    arguments.iter().for_each(|file| self.packages.add_file(file, folder));
                }
            }
        }
        for mention in mentions {
            self.mentions.entry((folder, mention)).or_insert(at);
        }
    }

    pub fn is_included(&self, script: &str) -> bool {
        self.included.contains(script)
    }

    pub fn add_edges(mut self, found: &mut Collector<'_>) {
        self.packages.add_tracked_files(found.tree);
        let project = |found: &mut Collector<'_>, folder| found.project(&child(folder, LISTS));
        for ((folder, mention), &at) in &self.mentions {
            let from = project(found, folder);
            match mention {
                Mention::Target(name) => {
                    for other in self.definers(name, folder, found.tree) {
                        let to = project(found, other);
                        found.edge(from, to, at);
                    }
                }
                Mention::Extended(name) => {
                    if let [owner] = self.definers(name, folder, found.tree)[..] {
                        let owner = project(found, owner);
                        found.edge(owner, from, at);
                    }
                }
                Mention::Package(name) => {
                    for other in self.packages.folders(name, folder, found.tree) {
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
        let supplies_sources = self.target_folders.contains(folder)
            && !self.target_folders.contains(inner)
            && !is_beside_code(file_name(inner));
        if !is_beneath || supplies_sources {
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
    fn definers(&self, name: &str, from: &str, tree: &Tree<'_>) -> Vec<&str> {
        let installed = || {
            let (space, bare) = name.rsplit_once("::")?;
            self.defined.get(bare).filter(|_| self.namespaces.contains(&space.to_lowercase()))
        };
        let folders = self.defined.get(name).or_else(installed);
        folders.map(|folders| nearest(folders, from, tree)).unwrap_or_default()
    }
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
