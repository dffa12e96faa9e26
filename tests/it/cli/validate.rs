use insta::assert_snapshot;

use super::sandbox::{Outcome, Sandbox, mentions};
use super::{RULES, repository};
use crate::fakes;

#[test]
fn rules_that_fit_the_tracked_files_pass_from_any_folder() {
    let repository = repository();
    repository.write("untracked", "");
    let mut command = repository.cli("validate --strict");
    assert_snapshot!(Outcome::of(command.current_dir(repository.path("net")), b"").passed(), @r"
    .github/azure-ci.yml is valid: 4 components
    Every pattern has an effect, and none of the 8 tracked files is unowned.
    ");
}

#[test]
fn findings_are_warnings_unless_it_is_strict() {
    let repository = repository();
    repository.git("mv net network");
    repository.git("rm --quiet core/notes/x");
    repository.commit(&["network/y", "Makefile"]);
    let out = repository.run("validate").passed();
    assert_snapshot!(out, @r"
    .github/azure-ci.yml is valid: 4 components

    2 patterns without effect on the 9 tracked files
      .github/azure-ci.yml:7: `!core/notes` in core excludes nothing: no file matches it
      .github/azure-ci.yml:9: `net` in net matches nothing; did you mean `network`?

    Unowned: no rule matches 3 files
      Makefile
      network/ (2 files)
    A change to these runs nothing. Add them to a component's `paths`, to `run-all` or to `ignore`.
    ");
    assert_eq!(repository.run("validate --strict").exited(1), out);
}

#[test]
fn outside_a_repository_only_the_rules_are_checked() {
    let folder = Sandbox::folder();
    mentions(
        &folder.write(fakes::RULES, RULES).run("validate").passed(),
        &["no files were checked"],
    );
    folder.run("validate --strict").refused(&["not in a git repository"]);
}

#[test]
fn the_pre_commit_hook_judges_what_is_about_to_be_committed() {
    let hooks = include_str!("../../../.pre-commit-hooks.yaml");
    let entry = hooks.lines().find_map(|line| line.trim().strip_prefix("entry: ")).unwrap();
    let repository = repository();
    // `commit --all` stages into an index of its own, which the hook must be seen to read.
    repository.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{entry} --strict"));
    Outcome::of(repository.command("chmod").args(["+x", ".git/hooks/pre-commit"]), b"").passed();
    std::fs::remove_file(repository.path("docs/x")).unwrap();
    let commit = Outcome::of(repository.command("git").args(["commit", "--all", "-m", "x"]), b"");
    assert_eq!(commit.status, Some(1));
    mentions(&commit.err, &["`docs` in docs matches nothing"]);
}
