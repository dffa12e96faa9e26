use std::collections::BTreeSet;

use insta::assert_snapshot;

use super::{Sample, package, with_dependencies};
use crate::changes::Changes;
use crate::discovery::{Addition, Drift, Outline, complete};
use crate::plan::Owners;
use crate::rules::Rules;

/// The additions as text, and the rules with them, which must leave no drift.
fn drafted(sample: Sample<'_>, components: &[(&str, &[&str])]) -> (String, Rules) {
    let paths = components.iter().map(|(_, paths)| paths.iter().map(|it| it.to_string()).collect());
    let paths: Vec<Vec<String>> = paths.collect();
    let outlines = components.iter().zip(&paths);
    let outlines = outlines.map(|(&(name, _), paths)| Outline { name, paths, needs: Vec::new() });
    let outlines = Vec::from_iter(outlines);
    with_dependencies(sample, |dependencies| {
        let additions = complete(dependencies, &outlines);
        let own =
            outlines.iter().zip(&additions.components).map(|(it, more)| (it.name, it.paths, more));
        let shared = additions.shared.iter().map(|(name, more)| (&**name, &[][..], more));
        let mut text = String::new();
        let mut yaml = "components:\n".to_owned();
        for (name, own, Addition { paths, uses, comment }) in own.chain(shared) {
            let comment = comment.as_ref().map(|it| format!(" # {it}")).unwrap_or_default();
            text += &format!("{name}: paths {paths:?}, uses {uses:?}{comment}\n").replace('"', "");
            let pipeline = if own.is_empty() { "" } else { ", pipeline: 1" };
            yaml += &format!(
                "  {name}: {{paths: {:?}, uses: {uses:?}{pipeline}}}\n",
                [own, paths].concat()
            );
        }
        let rules = Rules::parse("", yaml.as_bytes()).unwrap();
        assert_eq!(Drift::new(dependencies, &rules).count(), 0, "{yaml}");
        (text, rules)
    })
}

#[test]
fn what_nobody_owns_goes_to_its_one_user_or_to_a_shared_component() {
    let [a, b, util, leaf] =
        [&["../util", "../own"][..], &["../util", "../a"], &["../core"], &[]].map(package);
    let sample = [
        ("Cargo.toml", "[workspace]\nmembers = ['a', 'b', 'core']"),
        ("Cargo.lock", ""),
        ("a/Cargo.toml", &a),
        ("b/Cargo.toml", &b),
        ("util/Cargo.toml", &util),
        ("core/Cargo.toml", &leaf),
        ("own/Cargo.toml", &leaf),
        ("own/src/x", ""),
        ("own/fuzz/Cargo.toml", &package(&["../../b"])),
    ];
    let components = [("a", &["a"][..]), ("b", &["b"]), ("core", &["core"]), ("all", &["**"])];
    assert_snapshot!(drafted(&sample, &components).0, @r"
    a: paths [own/*, own/src], uses [cargo-files, util]
    b: paths [], uses [a, cargo-files, util]
    core: paths [], uses [cargo-files]
    all: paths [], uses []
    cargo-files: paths [Cargo.lock, Cargo.toml], uses []
    util: paths [util], uses [cargo-files, core]
    ");
}

#[test]
fn templates_with_the_same_users_share_a_component() {
    let sample = [
        ("ci/0.yml", "eng/stages.yml\neng/own.yml"),
        ("ci/1.yml", "eng/stages.yml"),
        ("ci/2.yml", "eng/step.yml"),
        ("ci/3.yml", "eng/stages.yml"),
        ("eng/stages.yml", "eng/job.yml"),
        ("eng/job.yml", "eng/step.yml"),
        ("eng/step.yml", ""),
        ("eng/own.yml", ""),
    ];
    let components = [("a", &["a"][..]), ("b", &["b"]), ("c", &["c"]), ("eng", &["eng"])];
    assert_snapshot!(drafted(&sample, &components).0, @r"
    a: paths [eng/own.yml], uses [stages-templates]
    b: paths [], uses [stages-templates]
    c: paths [], uses [step-template]
    eng: paths [], uses []
    stages-templates: paths [eng/job.yml, eng/stages.yml], uses [step-template]
    step-template: paths [eng/step.yml], uses []
    ");
}

#[test]
fn a_pipeline_that_only_lists_a_dependency_is_not_used_for_it() {
    let [user, leaf] = [&["../core"][..], &[]].map(package);
    let sample = [("a/Cargo.toml", &*user), ("b/Cargo.toml", &user), ("core/Cargo.toml", &leaf)];
    assert_snapshot!(drafted(&sample, &[("a", &["a", "core"]), ("b", &["b"])]).0, @r"
    a: paths [], uses []
    b: paths [core], uses []
    ");
}

#[test]
fn what_a_pipeline_only_watches_does_not_reach_the_users_of_its_code() {
    let [user, leaf] = [&["../core"][..], &[]].map(package);
    let sample = [
        ("ci/0.yml", "eng/t.yml"),
        ("eng/t.yml", ""),
        ("app/Cargo.toml", &user),
        ("core/Cargo.toml", &leaf),
    ];
    for (other, expected) in [
        ("**/*.md", "app: paths [core], uses []"),
        ("eng", "app: paths [core], uses []"),
        ("schemas", "app: paths [], uses [core]"),
    ] {
        let (text, _) = drafted(&sample, &[("core", &["core", other]), ("app", &["app"])]);
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn of_two_pipelines_for_one_folder_the_main_one_is_used() {
    let [user, leaf] = [&["../core"][..], &[]].map(package);
    let sample = [
        ("ci/perf/0.yml", ""),
        ("ci/1.yml", ""),
        ("app/Cargo.toml", &user),
        ("core/Cargo.toml", &leaf),
    ];
    let (text, _) =
        drafted(&sample, &[("perf", &["core"]), ("main", &["core"]), ("app", &["app"])]);
    assert!(text.contains("app: paths [], uses [main]"), "{text}");
}

#[test]
fn cmake_is_marked_and_another_tool_s_project_in_an_added_folder_is_followed() {
    let sample = [
        ("app/CMakeLists.txt", "target_link_libraries(app native)"),
        ("native/CMakeLists.txt", "add_library(native)"),
        ("native/rust/Cargo.toml", &package(&["../../core"])),
        ("core/Cargo.toml", &package(&[])),
    ];
    assert_snapshot!(drafted(&sample, &[("app", &["app"]), ("core", &["core"])]).0, @r"
    app: paths [native], uses [core] # a guess from CMake files: native
    core: paths [], uses []
    ");
}

/// With one project for each pipeline, the draft selects the closure of the edges: no less and no more.
#[test]
fn random_graphs_with_cycles_are_carried_exactly() {
    for seed in 0..200 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let size = dice.usize(2..10);
        let folders = Vec::from_iter((0..size).map(|id| format!("p{id}")));
        let mut targets = || Vec::from_iter((0..dice.usize(..3)).map(|_| dice.usize(..size)));
        let graph = Vec::from_iter((0..size).map(|_| targets()));
        let manifests = Vec::from_iter(graph.iter().zip(&folders).map(|(targets, folder)| {
            let paths = Vec::from_iter(targets.iter().map(|id| format!("../p{id}")));
            (format!("{folder}/Cargo.toml"), package(&Vec::from_iter(paths.iter().map(|it| &**it))))
        }));
        let sample = Vec::from_iter(manifests.iter().map(|(path, text)| (&**path, &**text)));
        let owned = Vec::from_iter(folders[..dice.usize(1..=size)].iter().map(|it| [&**it]));
        let components = Vec::from_iter(owned.iter().map(|paths| (paths[0], &paths[..])));
        let (_, rules) = drafted(&sample, &components);
        for (changed, (path, _)) in sample.iter().enumerate() {
            let mut affected = BTreeSet::from([changed]);
            let owners = Owners::new(&rules).of(&Changes::new([path]).unwrap(), &[]).unwrap().owned;
            let mut selected =
                BTreeSet::from_iter((0..owners.len()).filter(|&id| owners[id].count > 0));
            for _ in 0..2 * size {
                for (id, targets) in graph.iter().enumerate() {
                    if targets.iter().any(|target| affected.contains(target)) {
                        affected.insert(id);
                    }
                }
                for (id, component) in rules.components.iter().enumerate() {
                    if component.uses.iter().any(|it| selected.contains(&rules.id_of(it).unwrap()))
                    {
                        selected.insert(id);
                    }
                }
            }
            assert!(affected.range(..owned.len()).eq(selected.range(..owned.len())), "seed {seed}");
        }
    }
}
