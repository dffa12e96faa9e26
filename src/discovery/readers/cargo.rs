//! Cargo's path dependencies: <https://doc.rust-lang.org/cargo/reference/specifying-dependencies.html>

use std::collections::{BTreeMap, HashMap};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::manifest::{self, Manifest};
use crate::discovery::paths::{ancestors, child, parent, resolve, within};
use crate::discovery::units::Collector;

const NAME: &str = "Cargo.toml";
const SECTIONS: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "build-dependencies",
    "dev_dependencies",
    "build_dependencies",
];

type TomlValue<'a> = Spanned<DeValue<'a>>;

struct CargoFile<'a> {
    manifest: &'a Manifest<'a>,
    document: DeValue<'a>,
}

/// By folder.
type CargoFiles<'a> = BTreeMap<&'a str, CargoFile<'a>>;

pub fn wants(name: &str) -> bool {
    name == NAME
}

pub fn read(manifests: &[Manifest<'_>], found: &mut Collector<'_>) {
    let mut files = CargoFiles::new();
    for manifest in manifests {
        match DeTable::parse(&manifest.text) {
            Ok(table) => {
                let document = DeValue::Table(table.into_inner());
                files.insert(manifest.folder(), CargoFile { manifest, document });
            }
            Err(error) => {
                let line = error.span().map(|span| manifest.line_at(span.start));
                found.skip(manifest.path, line, format!("not valid TOML: {}", error.message()));
            }
        }
    }
    let mut path_dependencies: HashMap<&str, Vec<String>> = HashMap::new();
    for (&folder, file) in files.iter().filter(|(_, file)| file.package().is_some()) {
        let project = found.project(file.manifest.path);
        let workspace = file.workspace_root(&files);
        for source in file.sources() {
            let path = source.get_ref().as_str().and_then(|path| resolve(folder, path));
            if let Some(path) = path.filter(|path| within(folder, path).is_none()) {
                // Its modules lie beside it.
                let to = found.tracked(parent(&path)).or_else(|| found.tracked(&path));
                found.edge(project, to, file.manifest.location(source.span().start));
            }
        }
        for (name, value) in file.dependencies() {
            let at = file.manifest.location(value.span().start);
            let inherits = value.get_ref().get("workspace").is_some();
            let declared = match workspace {
                _ if !inherits => Some((file, value)),
                Some(root) => root.get(&["workspace", "dependencies", name]).map(|it| (root, it)),
                None => None,
            };
            let Some((declaring, value)) = declared else {
                let reason = format!("no workspace that was read defines `{name}`");
                found.skip(at.0, Some(at.1), reason);
                continue;
            };
            let patched = || workspace.unwrap_or(file).patch(name, value);
            if let Some(target) = declaring.path_of(value).or_else(patched) {
                let to = found.named_project(&child(&target, NAME));
                found.edge(project, to, at);
                path_dependencies.entry(folder).or_default().push(target);
            }
        }
    }
    let paths = Vec::from_iter(manifests.iter().map(|manifest| manifest.path));
    for root in files.values() {
        let Some(table) = root.get(&["workspace"]) else { continue };
        let at = root.manifest.location(table.span().start);
        for member in root.members(&paths, &files, &path_dependencies) {
            let project = found.project(member);
            if member != root.manifest.path {
                found.edge_to_file(project, root.manifest.path, at);
            }
            found.edge_to_file(project, &child(root.manifest.folder(), "Cargo.lock"), at);
        }
    }
}

impl<'a> CargoFile<'a> {
    fn get(&self, keys: &[&str]) -> Option<&TomlValue<'a>> {
        let (first, rest) = keys.split_first()?;
        rest.iter().try_fold(self.document.get(*first)?, |value, key| value.get_ref().get(*key))
    }

    fn package(&self) -> Option<&TomlValue<'a>> {
        self.get(&["package"]).or_else(|| self.get(&["project"]))
    }

    fn texts<'s>(&'s self, keys: &[&str]) -> impl Iterator<Item = &'s str> + use<'s, 'a> {
        let items = self.get(keys).and_then(|value| value.get_ref().as_array());
        items.into_iter().flat_map(|items| items.iter()).filter_map(|item| item.get_ref().as_str())
    }

    /// Of every kind, and for every target.
    fn dependencies(&self) -> impl Iterator<Item = (&str, &TomlValue<'a>)> {
        let targets = entries(self.get(&["target"])).map(|(_, target)| target.get_ref());
        let tables = std::iter::once(&self.document).chain(targets);
        tables.flat_map(|table| SECTIONS.iter().flat_map(|section| entries(table.get(*section))))
    }

    /// The files that its targets and its build script start from, where it names them.
    fn sources(&self) -> impl Iterator<Item = &TomlValue<'a>> {
        let lists = ["bin", "test", "bench", "example"].map(|key| self.get(&[key]));
        let listed = lists.into_iter().filter_map(|list| list?.get_ref().as_array()).flatten();
        let paths = listed.chain(self.get(&["lib"])).filter_map(|it| it.get_ref().get("path"));
        paths.chain(self.get(&["package", "build"]))
    }

    fn path_of(&self, dependency: &TomlValue<'_>) -> Option<String> {
        resolve(self.manifest.folder(), text(dependency, "path")?)
    }

    /// The folder that `[patch]` puts in the place of a published crate.
    fn patch(&self, name: &str, dependency: &TomlValue<'_>) -> Option<String> {
        let package = text(dependency, "package").unwrap_or(name);
        let source = text(dependency, "git").or(text(dependency, "registry"));
        let mut patches = entries(self.get(&["patch", source.unwrap_or("crates-io")]));
        let (_, patch) =
            patches.find(|(name, it)| text(it, "package").unwrap_or(name) == package)?;
        self.path_of(patch)
    }

    fn excludes(&self, folder: &str) -> bool {
        let holds = |key| {
            let mut folders = self.texts(&["workspace", key]);
            folders.any(|text| {
                resolve(self.manifest.folder(), text)
                    .is_some_and(|it| within(&it, folder).is_some())
            })
        };
        holds("exclude") && !holds("members")
    }

    fn workspace_root<'f>(&self, files: &'f CargoFiles<'a>) -> Option<&'f Self> {
        let folder = self.manifest.folder();
        if let Some(named) = self.package().and_then(|package| text(package, "workspace")) {
            return files.get(&*resolve(folder, named)?);
        }
        let mut above = ancestors(folder).filter_map(|folder| files.get(folder));
        above.find(|file| file.get(&["workspace"]).is_some() && !file.excludes(folder))
    }

    /// The manifests of those listed, and of the path dependencies that they have within the workspace.
    fn members(
        &self,
        paths: &[&'a str],
        files: &CargoFiles<'a>,
        path_dependencies: &HashMap<&str, Vec<String>>,
    ) -> Vec<&'a str> {
        let root = self.manifest.folder();
        let globs = self.texts(&["workspace", "members"]);
        let mut pending = manifest::members(root, globs, NAME, paths);
        pending.extend(self.package().map(|_| self.manifest.path));
        let mut members = BTreeMap::new();
        while let Some(path) = pending.pop() {
            let folder = parent(path);
            if self.excludes(folder) || members.insert(folder, path).is_some() {
                continue;
            }
            let targets = path_dependencies.get(folder).into_iter().flatten();
            let inside = targets.filter_map(|target| files.get(target.as_str())).filter(|file| {
                !members.contains_key(file.manifest.folder())
                    && file.workspace_root(files).is_some_and(|it| it.manifest.folder() == root)
            });
            pending.extend(inside.map(|file| file.manifest.path));
        }
        members.into_values().collect()
    }
}

fn text<'v>(table: &'v TomlValue<'_>, key: &str) -> Option<&'v str> {
    table.get_ref().get(key)?.get_ref().as_str()
}

fn entries<'v, 'a>(
    table: Option<&'v TomlValue<'a>>,
) -> impl Iterator<Item = (&'v str, &'v TomlValue<'a>)> {
    let table = table.and_then(|table| table.get_ref().as_table());
    table.into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value))
}
