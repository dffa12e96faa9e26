//! Bad rules, arguments and inputs end with status 2 and a message that names the cause.

use super::repository;
use super::sandbox::{Outcome, Sandbox};
use crate::fakes;

#[test]
fn a_mistake_in_the_rules_shows_its_line_and_the_fix() {
    let repository = repository();
    for (component, words) in [
        ("b: {pipline: 1}", &["`pipline`", "`pipeline`"][..]),
        ("b: {needs: alhpa}", &["`alhpa`", "`alpha`"]),
        ("b: {needs: b}", &["cycle"]),
        ("alpha: {}", &["duplicate", "`alpha`"]),
        ("b: {paths: **/*.c}", &["quote it"]),
        ("b: {paths: [b, !b/docs]}", &["quote it"]),
        ("b: {paths: 'src\\core'}", &["forward slashes"]),
        ("b: {paths: '!docs'}", &["only `!` patterns"]),
        ("b: {paths: '@(a|b)'}", &["{a,b}"]),
        ("b: {timeout: 90}", &["`90`", "unit"]),
        ("b: {pipeline: 1, parameters: {x: '${{ title }}'}}", &["`title`"]),
    ] {
        repository.write(fakes::RULES, format!("components:\n  alpha: {{}}\n  {component}\n"));
        repository.run("plan x").refused(&[words, &[".github/azure-ci.yml:3"]].concat());
    }
}

#[test]
fn every_command_refuses_rules_that_are_missing_empty_or_not_text() {
    let repository = Sandbox::repository();
    repository
        .write("empty.yml", "# nothing\n")
        .write("latin1.yml", b"# gr\xf6\xdfe\n")
        .commit(&[]);
    for command in ["plan x", "validate", "explain x", "replay"] {
        repository.run(command).refused(&[fakes::RULES, "init"]);
        for (file, cause) in [
            ("gone.yml", "cannot be read"),
            (".git", "cannot be read"),
            ("empty.yml", "is empty"),
            ("latin1.yml", "save it as UTF-8"),
        ] {
            repository.run(&format!("{command} --rules {file}")).refused(&[file, cause]);
        }
    }
}

#[test]
fn a_mistake_in_the_arguments_is_named() {
    let repository = repository();
    for (arguments, words) in [
        ("pln", &["'plan'"][..]),
        ("plan --fromat json", &["--format"]),
        ("plan --format jsno", &["'json'"]),
        ("plan --event psuh", &["'push'"]),
        ("plan x --base main", &["cannot be used with"]),
        ("plan --head main", &["--base"]),
        ("plan --files gone", &["`gone`", "cannot be read"]),
        ("plan --rules - --files -", &["standard input"]),
        ("replay --commits 0", &["--commits"]),
        ("completions dos", &["bash", "zsh"]),
    ] {
        let outcome = Outcome::of(&mut repository.cli(arguments), super::RULES.as_bytes());
        outcome.refused(words);
    }
}

#[test]
fn input_of_the_wrong_kind_is_not_taken_for_a_change_that_runs_nothing() {
    let repository = repository();
    repository.commit(&["core/x"]);
    for (git, option, advice) in [
        ("diff HEAD~1", "--files", "--diff"),
        ("diff --name-status HEAD~1", "--files", "--name-only"),
        ("diff --name-only HEAD~1", "--diff", "--files"),
    ] {
        repository.write("input", repository.git(git));
        repository.run(&format!("plan {option} input")).refused(&[advice]);
    }
}

#[test]
fn each_limit_is_refused_by_name() {
    let folder = Sandbox::folder();
    let components = String::from_iter((0..10_001).map(|index| format!("  c{index}:\n")));
    let axis = Vec::from_iter(0..17);
    for (rules, words) in [
        ("#".repeat((4 << 20) + 1), "4 MiB"),
        (format!("components:\n{components}"), "10,000"),
        (format!("components: {{a: {{matrix: {{x: {axis:?}, y: {axis:?}}}}}}}"), "256 rows"),
        (format!("ignore: {}{}", "[".repeat(40), "]".repeat(40)), "nested"),
    ] {
        folder.write(fakes::RULES, rules).run("plan x").refused(&[words]);
    }
    folder.write(fakes::RULES, super::RULES).write("list", "x\n".repeat(2_000_001));
    folder.run("plan --files list").refused(&["2,000,000"]);
}
