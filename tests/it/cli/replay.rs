use insta::assert_snapshot;

use super::sandbox::{Sandbox, mentions};
use super::{RULES, repository};

/// After the first commit: `core`, a merge of two commits to `app`, a README, and a stray file.
fn with_history() -> Sandbox {
    let repository = repository();
    repository.git("switch --quiet --create topic");
    repository.commit(&["app/one"]);
    repository.commit(&["app/two"]);
    repository.git("switch --quiet main");
    repository.commit(&["core/x"]);
    repository.git("merge --quiet --no-edit topic");
    repository.commit(&["README.md"]);
    repository.commit(&["stray"]);
    repository
}

#[test]
fn it_counts_each_pipelines_runs_beside_those_of_other_rules() {
    let repository = with_history();
    let new = RULES.replace("needs: core", "matrix: {os: [a, b]}").replace("  docs:", "  site:");
    repository.write("new.yml", new);
    assert_snapshot!(repository.run("replay --commits 4 --compare new.yml").passed(), @r"
    How often each pipeline would have run in the last 4 commits of HEAD

    Component                     .github/azure-ci.yml    new.yml   Change
    app                                       2  (50%)   1  (25%)       -1
    core                                      1  (25%)   1  (25%)
    net                                       1  (25%)   0   (0%)       -1
    docs                                      0   (0%)   -
    site                                      -          0   (0%)

    Runs, with every matrix row               4          2              -2
    Commits that run nothing                  2  (50%)   2  (50%)
    Commits with unowned files                1  (25%)   1  (25%)
    ");
}

#[test]
fn it_goes_back_to_the_first_commit_of_any_branch() {
    let repository = with_history();
    mentions(
        &repository.run("replay topic").passed(),
        &["3 commits of topic", "3 (100%)", "1  (33%)"],
    );
    repository.run("replay tpoic").refused(&["`tpoic`"]);
}

#[test]
fn the_end_of_a_shallow_clone_is_not_taken_for_a_change_to_everything() {
    let (origin, clone) = (with_history(), Sandbox::folder());
    clone.git(&format!("clone --quiet --depth 2 file://{} .", origin.path("").display()));
    let out = clone.run("replay").passed();
    mentions(&out, &["last 1 commit of", "--unshallow"]);
    assert!(
        out.lines().any(|line| line.starts_with("core") && line.ends_with("0   (0%)")),
        "{out}"
    );
}

#[test]
fn json_has_a_row_for_each_commit_and_the_totals() {
    let repository = with_history();
    repository.write("new.yml", RULES.replace(", needs: net", ""));
    let replay = repository.run("replay main~2 -n 2 --format json --compare new.yml").json();
    let commit = repository.git("rev-parse main~3");
    let expected = serde_json::json!({
        "commit": commit.trim(),
        "runs": ["core", "net", "app"],
        "missed-failures": [],
        "compare": {"runs": ["core", "net"], "missed-failures": []},
    });
    assert_eq!((&replay["version"], &replay["commits"][1]), (&1.into(), &expected));
    let totals = &replay["totals"];
    assert_eq!([&totals["commits"], &totals["runs"], &totals["compare"]["runs"]], [2, 4, 3]);
    assert!(totals["azure"].is_null());
}
