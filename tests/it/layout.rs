//! The rules of docs/architecture.md that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

/// A module or an item, from the crate's root.
type ItemPath = Vec<String>;

const CORE: [&str; 4] = ["gate", "plan", "report", "schedule"];
const EDGES: [&str; 9] =
    ["action", "cli", "dispatch", "git", "github", "host", "native", "net", "systems"];

/// By module, its text without tests and comments.
fn modules(folder: &Path, path: &[String], all: &mut BTreeMap<ItemPath, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = match &*name {
            "tests" | "examples" | "fuzzing" | "main" => continue,
            "mod" | "lib" => path.to_vec(),
            _ => [path, &[name]].concat(),
        };
        if file.is_dir() {
            modules(&file, &own, all);
        } else {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            all.insert(
                own,
                Vec::from_iter(code.filter(|it| !it.trim().starts_with("//"))).join("\n"),
            );
        }
    }
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn flatten(tree: &str) -> Vec<ItemPath> {
    let mut paths = Vec::new();
    let mut prefixes = vec![String::new()];
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let word = piece.trim_end_matches(['{', '}', ',']).split_whitespace().next().unwrap_or("");
        let whole = format!("{}{word}", prefixes.last().unwrap());
        if piece.ends_with('{') {
            prefixes.push(whole);
            continue;
        }
        paths.extend((!word.is_empty()).then(|| whole.split("::").map(str::to_owned).collect()));
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// What the module's `use` lines name in this crate, and whether each is passed on.
fn imports(module: &[String], all: &BTreeMap<ItemPath, String>) -> Vec<(ItemPath, bool)> {
    let mut found = Vec::new();
    for statement in all[module].split(';') {
        let Some((before, tree)) = statement.rsplit_once("use ") else { continue };
        let before = before.lines().last().unwrap_or("").trim();
        let is_path = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_:{},*".contains(c);
        let is_visibility = before.is_empty() || before.starts_with("pub") && !before.contains(' ');
        if !is_visibility || !tree.chars().all(is_path) {
            continue;
        }
        for path in flatten(tree) {
            let ups = path.iter().take_while(|word| *word == "super").count();
            let whole = match &*path[0] {
                "crate" => path[1..].to_vec(),
                _ => [&module[..module.len() - ups], &path[ups..]].concat(),
            };
            if path[0] == "crate" || ups > 0 || all.contains_key(&whole[..=module.len()]) {
                found.push((whole, !before.is_empty()));
            }
        }
    }
    found
}

/// The module that defines the item, behind any re-exports.
fn home(item: &[String], all: &BTreeMap<ItemPath, String>) -> ItemPath {
    let length = (0..=item.len()).rfind(|&length| all.contains_key(&item[..length])).unwrap();
    let mut passed_on =
        imports(&item[..length], all).into_iter().filter(|(_, is_public)| *is_public);
    match passed_on.find(|(source, _)| source.last() == item.get(length)) {
        Some((source, _)) => home(&source, all),
        None => item[..length].to_vec(),
    }
}

/// Pairs of a module and one that it imports from.
fn dependencies() -> Vec<(ItemPath, ItemPath)> {
    let mut all = BTreeMap::new();
    modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut all);
    let of = |module: &ItemPath| {
        let own = imports(module, &all).into_iter().filter(|(_, is_public)| !is_public);
        Vec::from_iter(own.map(|(item, _)| (module.clone(), home(&item, &all))))
    };
    all.keys().flat_map(of).collect()
}

/// Between the files and subfolders of one folder. A folder's own `mod.rs` counts as one of them.
fn circles(dependencies: &[(ItemPath, ItemPath)]) -> Vec<Vec<String>> {
    let mut graph = DiGraph::<String, ()>::new();
    let mut nodes = BTreeMap::new();
    for (from, to) in dependencies {
        let shared = from.iter().zip(to).take_while(|(from, to)| from == to).count();
        let [from, to] = [from, to].map(|module| {
            let file = module.get(shared).map_or("mod", String::as_str);
            let name = format!("{}/{file}", module[..shared].join("/"));
            *nodes.entry(name.clone()).or_insert_with(|| graph.add_node(name))
        });
        graph.add_edge(from, to, ());
    }
    let circles = tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > 1);
    circles.map(|circle| circle.iter().map(|&node| graph[node].clone()).collect()).collect()
}

#[test]
fn no_folder_has_an_import_circle() {
    let mut dependencies = dependencies();
    assert_eq!(circles(&dependencies), Vec::<Vec<String>>::new());
    let module = |name: &str| vec!["dispatch".to_owned(), name.to_owned()];
    dependencies.push((module("gate_check"), module("session")));
    assert_eq!(circles(&dependencies).len(), 1, "a circle would go unnoticed");
}

#[test]
fn the_core_imports_no_edge() {
    let is_in =
        |module: &ItemPath, names: &[&str]| module.first().is_some_and(|it| names.contains(&&**it));
    let wrong =
        dependencies().into_iter().filter(|(from, to)| is_in(from, &CORE) && is_in(to, &EDGES));
    assert_eq!(BTreeSet::from_iter(wrong), BTreeSet::new());
}
