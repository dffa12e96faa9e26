//! `plan` with changes that git finds.

use serde_json::json;

use super::sandbox::{Outcome, Sandbox};
use super::{RULES, repository};
use crate::fakes;

#[test]
fn a_branch_is_compared_with_its_merge_base_and_a_rename_counts_twice() {
    let repository = repository();
    repository.git("switch --quiet --create topic");
    repository.git("mv docs/x app/moved");
    repository.commit(&[]);
    repository.git("switch --quiet main");
    repository.commit(&["core/later"]);
    assert_eq!(repository.runs("--base main --head topic"), ["app", "docs"]);
    repository.git("switch --quiet topic");
    assert_eq!(repository.write("net/uncommitted", "").runs("--base main"), ["app", "docs"]);
}

#[test]
fn the_working_tree_counts_commits_edits_and_new_files_but_not_what_git_ignores() {
    let repository = repository();
    repository.write(".gitignore", "*.o").commit(&[]);
    assert!(repository.runs("").is_empty());
    repository.git("switch --quiet --create topic");
    repository.commit(&["app/committed"]);
    repository.write("app/x", "edited").write("docs/new\nline", "").write("core/x.o", "");
    // A user's own settings must not change what git reports.
    repository.git("config diff.relative true");
    let mut command = repository.cli("plan --format json");
    let plan = Outcome::of(command.current_dir(repository.path("core")), b"").json();
    let files = [0, 1, 2].map(|index| plan["components"][index]["files"].clone());
    assert_eq!(files, [json!(["app/committed", "app/x"]), json!(["docs/new\nline"]), json!(null)]);
}

#[test]
fn a_clone_is_compared_with_its_remotes_default_branch_whatever_its_name() {
    let origin = repository();
    origin.git("branch --move amd-staging");
    let clone = Sandbox::folder();
    clone.git(&format!("clone --quiet {} .", origin.path("").display()));
    clone.commit(&["docs/unpushed"]);
    assert_eq!(clone.runs(""), ["docs"]);
}

#[test]
fn a_moved_submodule_selects_the_patterns_beneath_it() {
    let repository = Sandbox::repository();
    repository
        .write(fakes::RULES, "components: {z: {paths: ext/z/src/**, pipeline: 1}}")
        .commit(&[]);
    repository.git(&format!("update-index --add --cacheinfo 160000,{},ext/z", "1".repeat(40)));
    repository.git("commit --quiet --message move");
    assert_eq!(repository.runs("--base HEAD~1"), ["z"]);
}

#[test]
fn an_edit_of_the_rules_selects_what_it_redefines() {
    let repository = repository();
    let runs = |rules: String| repository.write(fakes::RULES, rules).runs("");
    assert!(runs(format!("# only a comment\n{RULES}")).is_empty());
    assert_eq!(runs(RULES.replace("pipeline: 2", "pipeline: 20")), ["net", "app"]);
    assert_eq!(runs(format!("unowned: fail\n{RULES}")).len(), 4);
}

#[test]
fn a_revision_that_cannot_be_compared_is_refused() {
    let repository = repository();
    repository.run("plan --base mian").refused(&["`mian`"]);
    repository.run("plan --base=--output=x").refused(&["--output=x"]);
    repository.git("checkout --quiet --orphan apart");
    repository.commit(&["unrelated"]);
    repository.run("plan --base main").refused(&["share no history", "--unshallow"]);
    repository.git("branch --quiet -D main");
    repository.run("plan").refused(&["default branch", "--base"]);
}

#[test]
fn another_revision_is_planned_with_its_own_edit_of_the_rules() {
    let repository = repository();
    repository.git("switch --quiet --create topic");
    repository.write(fakes::RULES, format!("{RULES}\n  added: {{pipeline: 9}}")).commit(&[]);
    repository.git("switch --quiet main");
    assert_eq!(repository.runs("--base main --head topic"), ["added"]);
}
