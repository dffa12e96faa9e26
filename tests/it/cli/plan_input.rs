//! `plan` with changes that are typed, listed or patched.

use serde_json::json;

use super::sandbox::{Outcome, Sandbox, saved_forms};
use super::{RULES, repository};
use crate::fakes;

#[test]
fn a_path_is_read_as_a_shell_user_means_it() {
    let repository = repository();
    let absolute = repository.path("net/x");
    for path in ["net/x", "./net/new", "net//x", "net\\x", "net/", absolute.to_str().unwrap()] {
        assert_eq!(repository.runs(path), ["net", "app"], "{path}");
    }
    for (path, runs) in
        [("x", &["app"][..]), (".", &["app"]), ("../docs/x", &["docs"]), ("docs/new", &["docs"])]
    {
        let mut command = repository.cli("plan --format json");
        let outcome = Outcome::of(command.arg(path).current_dir(repository.path("app")), b"");
        assert_eq!(outcome.runs(), runs, "{path}");
    }
}

#[test]
fn paths_need_neither_a_repository_nor_git() {
    let folder = Sandbox::folder();
    let mut command = folder.write("r.yml", RULES).cli("plan --rules r.yml --format json app/x");
    assert_eq!(Outcome::of(command.env("PATH", ""), b"").runs(), ["app"]);
    folder.run("plan --rules r.yml").refused(&["not in a git repository", "--files"]);
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let repository = repository();
    let others = [
        &b"./app/gr\xc3\xb6\xc3\x9fe 1\0docs/x\0"[..],
        b"\"app/gr\\303\\266\\303\\237e 1\"\n\n  docs\\x  \n",
    ];
    for list in saved_forms("app/größe 1\ndocs/x\n").into_iter().chain(others.map(Vec::from)) {
        repository.write("list", &list);
        for source in ["--files list", "--files -", "-"] {
            let mut command = repository.cli(&format!("plan --format json {source}"));
            let plan = Outcome::of(&mut command, &list).json();
            let files = [0, 1].map(|index| plan["components"][index]["files"].clone());
            assert_eq!(files, [json!(["app/größe 1"]), json!(["docs/x"])], "{list:?}");
        }
    }
    assert_eq!(repository.write("list", b"app/\xff\n").runs("--files list"), ["app"]);
    assert!(repository.write("list", "").runs("--files list").is_empty());
}

#[test]
fn rules_read_the_same_however_they_were_saved() {
    let repository = repository();
    let clean = repository.run("plan core/x stray").passed();
    for rules in saved_forms(&format!("# größe\n---\n{RULES}")) {
        assert_eq!(repository.write(fakes::RULES, &rules).run("plan core/x stray").passed(), clean);
        let piped = Outcome::of(&mut repository.cli("plan --rules - core/x stray"), &rules);
        assert_eq!(piped.passed(), clean);
    }
}

#[test]
fn a_patch_gives_the_same_plan_as_the_commits_that_it_came_from() {
    let repository = repository();
    repository.git("switch --quiet --create topic");
    repository.git("mv docs/x app/größe");
    repository.git("rm --quiet core/notes/x");
    repository.write("net/image", [0, 1, 2]).write("net/empty", "").commit(&["net/a b"]);
    let expected = repository.run("plan --format json --base main").json();
    assert_eq!(expected["runs"].as_array().unwrap().len(), 3);
    for command in [
        "diff main",
        "diff --binary --no-renames main",
        "diff --no-prefix main",
        "diff --color=always main",
        "-c diff.mnemonicPrefix=true -c core.quotePath=false diff main",
        "format-patch --stdout main",
        "show",
    ] {
        let patch = repository.git(command);
        for patch in saved_forms(&patch).into_iter().skip(1).chain([patch.into()]) {
            let outcome = Outcome::of(&mut repository.cli("plan --format json --diff -"), &patch);
            assert_eq!(outcome.json(), expected, "{command}");
        }
    }
}

#[test]
fn requested_components_count_as_changed() {
    let repository = repository();
    assert_eq!(repository.runs("--components net,docs"), ["net", "app", "docs"]);
    assert_eq!(repository.runs("--components app docs"), ["app", "docs"]);
    assert_eq!(repository.runs("--components all").len(), 4);
    repository.run("plan --components cor").refused(&["`cor`", "`core`"]);
}

#[test]
fn the_event_the_branch_and_the_labels_decide_conditions() {
    let repository = repository();
    repository.write(
        fakes::RULES,
        "defaults: {paths: x, pipeline: 1}\ncomponents:
          nightly: {when: {events: schedule}}
          release: {when: {branches: release/*}}
          slow: {when: {labels: slow, unless-labels: quick}}",
    );
    for (arguments, runs) in [
        ("x", &[][..]),
        ("--event schedule", &["nightly"]),
        ("x --branch release/7", &["release"]),
        ("x --label other --label Slow", &["slow"]),
        ("x --label slow --label quick", &[]),
    ] {
        assert_eq!(repository.runs(arguments), runs, "{arguments}");
    }
}
