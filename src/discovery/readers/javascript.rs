//! The workspaces of npm, pnpm and Yarn, and their dependencies by path.
//!
//! <https://docs.npmjs.com/cli/using-npm/workspaces>, <https://pnpm.io/workspaces>

use std::collections::{BTreeMap, HashMap};

use semver::{Version, VersionReq};
use serde_json::Value;

use super::manifest::{self, Manifest};
use crate::discovery::paths::{child, common_folder, parent, resolve};
use crate::discovery::units::{Collector, Location, UnitId};
use crate::yaml::{self, RepeatedKeys};

const PACKAGE: &str = "package.json";
const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";
const SECTIONS: [&str; 4] =
    ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
const ROOT_FILES: [&str; 7] = [
    PACKAGE,
    PNPM_WORKSPACE,
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
];

struct Package<'a> {
    manifest: &'a Manifest<'a>,
    json: Value,
    /// The folder of the innermost workspace that lists it, or its own if it is only a root.
    workspace: Option<&'a str>,
}

struct Workspace<'a> {
    globs: Vec<String>,
    declared: Location<'a>,
}

pub fn wants(name: &str) -> bool {
    name == PACKAGE || name == PNPM_WORKSPACE
}

pub fn read(manifests: &[Manifest<'_>], found: &mut Collector<'_>) {
    let mut packages = BTreeMap::new();
    let mut workspaces = BTreeMap::new();
    for manifest in manifests {
        let workspace = if manifest.name() == PNPM_WORKSPACE {
            pnpm_workspace(manifest, found)
        } else {
            let Some(package) = Package::parse(manifest, found) else { continue };
            packages.entry(manifest.path).or_insert(package).declared_workspace()
        };
        // pnpm's file sorts later, and so wins, as it does for pnpm.
        workspaces.extend(workspace.map(|workspace| (manifest.folder(), workspace)));
    }
    let paths = manifests.iter().filter(|it| it.name() == PACKAGE).map(|it| it.path);
    let paths = Vec::from_iter(paths);
    for (&root, Workspace { globs, declared }) in &workspaces {
        let own = child(root, PACKAGE);
        let members = manifest::members(root, globs, PACKAGE, &paths);
        for member in members.into_iter().chain(found.tree.file(&own)) {
            let project = found.project(member);
            for file in ROOT_FILES.map(|name| child(root, name)).iter().filter(|it| *it != member) {
                found.edge_to_file(project, file, *declared);
            }
            if let Some(package) = packages.get_mut(member) {
                package.workspace = package.workspace.filter(|_| member == own).or(Some(root));
            }
        }
    }
    let mut by_name: HashMap<&str, Vec<&Package<'_>>> = HashMap::new();
    for package in packages.values() {
        if let Some(name) = package.json["name"].as_str() {
            by_name.entry(name).or_default().push(package);
        }
    }
    for package in packages.values() {
        let lines = package.manifest.json_lines();
        let root = package.workspace.and_then(|root| packages.get(&*child(root, PACKAGE)));
        let root = root.unwrap_or(package);
        for section in SECTIONS {
            for (name, wanted) in package.json[section].as_object().into_iter().flatten() {
                let wanted = wanted.as_str().unwrap_or_default().trim();
                let replaced =
                    root.overrides(name).and_then(|it| root.dependency(name, it, &by_name, found));
                if let Some(to) =
                    replaced.or_else(|| package.dependency(name, wanted, &by_name, found))
                {
                    let line = lines.get(&[section, name.as_str()]).copied().unwrap_or(1);
                    let from = found.project(package.manifest.path);
                    found.edge(from, to, (package.manifest.path, line));
                }
            }
        }
    }
}

fn pnpm_workspace<'a>(manifest: &Manifest<'a>, found: &mut Collector<'_>) -> Option<Workspace<'a>> {
    let document = yaml::parse(&manifest.text, RepeatedKeys::KeepFirst).map_err(|error| {
        found.skip(manifest.path, error.span.map(|span| span.line), error.message);
    });
    let document = document.ok()??;
    let list = document.get("packages")?;
    let globs = list.items().iter().filter_map(|item| Some(item.text()?.to_owned()));
    let mut globs = Vec::from_iter(globs);
    // For pnpm an exclusion holds wherever it stands.
    globs.sort_by_key(|glob| glob.starts_with('!'));
    Some(Workspace { globs, declared: (manifest.path, list.span.line) })
}

impl<'a> Package<'a> {
    fn parse(manifest: &'a Manifest<'a>, found: &mut Collector<'_>) -> Option<Self> {
        let json = serde_json::from_str(&manifest.text).map_err(|error| {
            found.skip(manifest.path, Some(error.line()), format!("not valid JSON: {error}"));
        });
        Some(Self { manifest, json: json.ok()?, workspace: None })
    }

    fn declared_workspace(&self) -> Option<Workspace<'a>> {
        let value = &self.json["workspaces"];
        let list = value.as_array().or(value["packages"].as_array())?;
        let line = self.manifest.json_lines().get(&["workspaces", ""]).copied();
        Some(Workspace {
            globs: list.iter().filter_map(|glob| Some(glob.as_str()?.to_owned())).collect(),
            declared: (self.manifest.path, line.unwrap_or(1)),
        })
    }

    /// What it installs in place of a package, for its whole workspace.
    fn overrides(&self, name: &str) -> Option<&str> {
        let json = &self.json;
        let tables = [&json["overrides"], &json["resolutions"], &json["pnpm"]["overrides"]];
        let mut tables = tables.into_iter().filter_map(Value::as_object);
        tables.find_map(|it| it.get(name).or_else(|| it.get(&format!("**/{name}")))?.as_str())
    }

    /// What in the repository an entry of its dependencies names, if anything.
    fn dependency(
        &self,
        name: &str,
        wanted: &str,
        by_name: &HashMap<&str, Vec<&Package<'_>>>,
        found: &mut Collector<'_>,
    ) -> Option<UnitId> {
        let folder = self.manifest.folder();
        let (protocol, rest) = wanted.split_once(':').unwrap_or(("", wanted));
        let is_relative = ["./", "../", ".\\", "..\\"].iter().any(|start| rest.starts_with(start));
        let candidates = |name| by_name.get(name).into_iter().flatten().copied();
        let is_sibling = |other: &&Package<'_>| {
            other.workspace.is_some_and(|root| self.workspace == Some(root) || root == folder)
        };
        let package = match protocol {
            "file" | "link" | "portal" => return package_at(folder, rest, found),
            "" | "workspace" if is_relative || rest == ".." => {
                return package_at(folder, rest, found);
            }
            "workspace" => {
                let alias = rest.rsplit_once('@').map(|(alias, _)| alias);
                let name = alias.filter(|alias| !alias.is_empty()).unwrap_or(name);
                // Rush and others keep the list of members elsewhere, so the nearest package counts.
                let nearness =
                    |it: &&Package<'_>| common_folder(folder, it.manifest.folder()).len();
                candidates(name).find(is_sibling).or_else(|| candidates(name).max_by_key(nearness))
            }
            // `user/repository` names GitHub.
            "" if rest.contains('/') => None,
            "" | "catalog" => candidates(name).filter(is_sibling).find(|it| it.satisfies(wanted)),
            _ => None,
        };
        package.map(|package| found.project(package.manifest.path))
    }

    /// If it does not, the published package is installed. In doubt it does, which selects more.
    fn satisfies(&self, range: &str) -> bool {
        let version = self.json["version"].as_str().and_then(|text| Version::parse(text).ok());
        let Some(version) = version.filter(|version| version.pre.is_empty()) else { return true };
        range.split("||").any(|range| match Version::parse(range.trim()) {
            Ok(exact) => exact.cmp_precedence(&version).is_eq(),
            Err(_) => VersionReq::parse(range).ok().is_none_or(|range| range.matches(&version)),
        })
    }
}

/// A package's folder or its archive.
fn package_at(folder: &str, relative: &str, found: &mut Collector<'_>) -> Option<UnitId> {
    let path = resolve(folder, relative)?;
    // A link to a package's build output, which is not tracked, is a link to the package.
    let is_tracked = found.tree.file(&path).is_some() || !found.tree.beneath(&path).is_empty();
    let beside = found.tree.file(&child(parent(&path), PACKAGE)).filter(|it| *it != PACKAGE);
    match beside {
        Some(manifest) if !is_tracked => Some(found.project(manifest)),
        _ => found.named_project(&child(&path, PACKAGE)),
    }
}
