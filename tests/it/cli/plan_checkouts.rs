//! `plan` in checkouts as people have them, and with names as people paste them.

use super::sandbox::{Outcome, Sandbox, mentions};
use super::{RULES, repository};
use crate::fakes;

fn clone_of(origin: &Sandbox) -> Sandbox {
    let clone = Sandbox::folder();
    clone.git(&format!("clone --quiet {} .", origin.path("").display()));
    clone
}

fn piped(folder: &Sandbox, within: &str, source: &str, input: &str) -> Outcome {
    let mut command = folder.cli(&format!("plan --format json {source} -"));
    Outcome::of(command.current_dir(folder.path(within)), input.as_bytes())
}

/// A fork whose `origin` lacks the central repository's latest change to `core`.
fn stale_fork(remote: &str, default_branch: &str) -> (Sandbox, [Sandbox; 2]) {
    let central = repository();
    central.git(&format!("branch --move {default_branch}"));
    let fork = clone_of(&central);
    let checkout = clone_of(&fork);
    central.commit(&["core/later"]);
    checkout.git(&format!("remote add {remote} {}", central.path("").display()));
    checkout.git(&format!("-c remote.{remote}.followRemoteHEAD=never fetch --quiet {remote}"));
    checkout.git(&format!("switch --quiet --create topic {remote}/{default_branch}"));
    checkout.commit(&["docs/mine"]);
    (checkout, [central, fork])
}

#[test]
fn a_fork_is_compared_with_the_repository_that_it_was_forked_from() {
    for (remote, branch) in [("upstream", "main"), ("upstream", "amd-staging"), ("rocm", "main")] {
        let (checkout, _remotes) = stale_fork(remote, branch);
        assert_eq!(checkout.runs(""), ["docs"], "{remote}/{branch}");
        mentions(&checkout.run("plan").passed(), &[&format!("{remote}/{branch}")]);
    }
    let (checkout, _remotes) = stale_fork("rocm", "main");
    checkout.git("branch --unset-upstream");
    assert_eq!(checkout.runs("").len(), 4, "with no sign of a fork, origin is the base");
    checkout.git("config remote.rocm.gh-resolved base");
    assert_eq!(checkout.runs(""), ["docs"]);
}

#[test]
fn a_remote_of_any_name_gives_the_base_and_the_branch_for_conditions() {
    let origin = repository();
    let rules = format!("{RULES}  soak: {{paths: docs, pipeline: 9, when: {{branches: main}}}}");
    origin.write(fakes::RULES, rules).commit(&[]);
    let clone = clone_of(&origin);
    clone.git("remote rename origin github");
    clone.commit(&["docs/unpushed"]);
    assert_eq!(clone.runs(""), ["docs", "soak"]);
    assert_eq!(clone.runs("--base github/main"), ["docs", "soak"]);
    clone.git("branch --move topic");
    assert_eq!(clone.runs("--base main"), ["docs", "soak"], "a branch that is only on the remote");
}

#[test]
fn a_tag_with_a_branchs_name_does_not_stand_for_it() {
    let repository = repository();
    repository.git("switch --quiet --create topic");
    repository.git("tag topic");
    repository.commit(&["docs/x"]);
    repository.git("tag main");
    for arguments in ["", "--base main", "--base main~0 --head topic"] {
        assert_eq!(repository.runs(arguments), ["docs"], "{arguments}");
    }
    assert!(repository.runs("--base tags/main").is_empty());
}

#[test]
fn a_merge_in_progress_does_not_count_what_it_brings() {
    let repository = repository();
    repository.git("branch topic");
    repository.commit(&["core/later"]);
    repository.git("switch --quiet topic");
    repository.commit(&["docs/x"]);
    Outcome::of(repository.command("git").args(["merge", "--no-commit", "main"]), b"");
    assert!(repository.path("core/later").exists());
    assert_eq!(repository.runs(""), ["docs"]);
}

#[test]
fn gits_own_reason_is_shown() {
    let repository = repository();
    for arguments in ["plan", "plan --base main", "plan --base main --head main", "replay"] {
        let mut command = repository.cli(arguments);
        command.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
        Outcome::of(&mut command, b"").refused(&["safe.directory"]);
    }
}

#[test]
fn rules_that_a_sparse_checkout_leaves_out_are_found_and_not_overwritten() {
    let repository = repository();
    repository.git("sparse-checkout set docs");
    assert!(!repository.path(fakes::RULES).exists());
    assert_eq!(repository.write("docs/x", "edited").runs(""), ["docs"]);
    repository.run("init").refused(&["exists already", "sparse"]);
    repository.git("sparse-checkout disable");
    std::fs::remove_file(repository.path(fakes::RULES)).unwrap();
    repository.run("plan").refused(&["was deleted", "git restore"]);
}

#[cfg(unix)]
fn with_linked_rules() -> Sandbox {
    let repository = repository();
    repository.write("ci/rules.yml", format!("unowned: fail\n{RULES}"));
    std::fs::remove_file(repository.path(fakes::RULES)).unwrap();
    std::os::unix::fs::symlink("../ci/rules.yml", repository.path(fakes::RULES)).unwrap();
    repository.git("rm --quiet core/notes/x");
    repository.commit(&[]);
    repository.git("switch --quiet --create topic");
    let edited = repository.read("ci/rules.yml").replace("pipeline: 3", "pipeline: 30");
    repository.write("ci/rules.yml", edited).commit(&[]);
    repository
}

#[cfg(unix)]
#[test]
fn rules_behind_a_symlink_count_under_both_names() {
    let repository = with_linked_rules();
    for arguments in ["", "--base main", "--base main --head topic", "--rules ci/rules.yml"] {
        assert_eq!(repository.runs(arguments), ["app"], "{arguments}");
    }
    for name in ["ci/rules.yml", fakes::RULES] {
        assert_eq!(repository.runs(name).len(), 4, "{name}");
    }
    repository.git("sparse-checkout set .github");
    assert_eq!(repository.runs(""), ["app"], "the target is left out");
    repository.git("sparse-checkout set docs");
    assert_eq!(repository.runs(""), ["app"], "both are left out");

    let as_on_windows = Sandbox::folder();
    let source = repository.path("");
    as_on_windows.git(&format!("clone --quiet -c core.symlinks=false {} .", source.display()));
    assert_eq!(as_on_windows.read(fakes::RULES), "../ci/rules.yml");
    assert_eq!(as_on_windows.runs("--base main"), ["app"]);
}

#[test]
fn an_absolute_path_counts_even_if_its_folder_is_gone() {
    let repository = repository();
    for path in ["docs/x", "docs/gone/x", "app/../docs/x"] {
        let absolute = repository.path(path).display().to_string();
        assert_eq!(repository.runs(&absolute), ["docs"], "{path}");
        for list in [format!("{absolute}\n"), format!("{absolute}\0")] {
            assert_eq!(piped(&repository, "", "--files", &list).runs(), ["docs"], "{path}");
        }
    }
    assert_eq!(piped(&repository, "", "--files", "/docs/x\n").runs(), ["docs"]);
    for elsewhere in
        ["/home/runner/work/r/r/docs/x", "C:\\src\\r\\docs\\x", "../r/docs/x", "~/docs/x"]
    {
        piped(&repository, "", "--files", elsewhere).refused(&["outside this repository"]);
        repository.run(&format!("plan {elsewhere}")).refused(&["outside this repository"]);
    }
}

#[test]
fn a_line_with_more_than_a_name_is_refused() {
    let repository = repository();
    for list in [
        "docs/x app/x",
        "docs/x,app/x",
        "docs/x, app/new",
        "docs/new;app/new",
        "docs/x\tapp/x",
        "\"docs/x\" \"app/x\"",
        "'docs/x', 'app/x'",
        "['docs/x']",
        "docs app",
        "docs/x README.md",
        "new/a.c other/b.c",
        "docs/x\n M app/x",
        "?? app/new",
        " D gone.txt",
        " M app/x\0",
        "modified:   app/x",
        "1\t2\tapp/x",
        " app/x | 2 +-",
        "- app/x",
        "`app/x`",
        "app/x:12:text",
        "https://github.com/o/r/blob/main/app/x",
    ] {
        let outcome = piped(&repository, "", "--files", list);
        assert_eq!(outcome.status, Some(2), "{list:?}: {}", outcome.out);
        outcome.refused(&["more than one file's name"]);
    }
    piped(&repository, "", "--files", "r/docs/x\nr/app/x").refused(&["but `docs/x` is"]);
    repository.run("plan main").refused(&["--base main"]);
    repository.run("plan main..HEAD").refused(&["--base main"]);
}

#[test]
fn a_name_that_only_looks_like_several_is_one() {
    let repository = repository();
    repository.commit(&["docs/on app/x", "docs/old app/x"]);
    repository.git("rm --quiet -r docs/old*");
    repository.commit(&[]);
    for name in ["docs/on app/x", "docs/old app/x", "docs/x y", "docs/the app", "docs/a, b (1).c"] {
        let plan = piped(&repository, "", "--files", name).json();
        assert_eq!(plan["components"][0]["files"], serde_json::json!([name]));
    }
    assert_eq!(piped(&repository, "", "--files", "docs/a app/b\0").runs(), ["docs"]);
}

#[test]
fn a_list_made_in_a_subfolder_starts_there_or_at_the_root() {
    let repository = repository();
    for list in ["x", "./x\n./gone", "app/x", "../app/x"] {
        assert_eq!(piped(&repository, "app", "--files", list).runs(), ["app"], "{list}");
    }
    let relative = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+new\n";
    assert_eq!(piped(&repository, "app", "--diff", relative).runs(), ["app"]);
}

#[test]
fn a_folder_or_a_wildcard_stands_for_its_files() {
    let repository = repository();
    let rules = format!("{RULES}  gpu: {{paths: '**/*.cu', pipeline: 9}}");
    repository.write(fakes::RULES, rules).commit(&["docs/deep/a.cu"]);
    for argument in ["docs", "docs/", "*/deep/*"] {
        assert_eq!(repository.runs(argument), ["docs", "gpu"], "{argument}");
    }
    assert_eq!(piped(&repository, "", "--files", "docs/deep/\n").runs(), ["docs", "gpu"]);
    assert_eq!(repository.runs(".").len(), 5);
    let mut command = repository.cli("plan --format json");
    assert_eq!(Outcome::of(command.arg("docs/x\napp/x"), b"").runs(), ["app", "docs"]);
}

#[test]
fn a_submodule_counts_however_git_shows_it() {
    let repository = repository();
    for digit in ["1", "2"] {
        repository
            .git(&format!("update-index --add --cacheinfo 160000,{},app/z", digit.repeat(40)));
        repository.write("docs/x", digit).git("add docs");
        repository.git("commit --quiet --message move");
    }
    for form in ["short", "log", "diff"] {
        for (paths, runs) in [("", &["app", "docs"][..]), ("app", &["app"])] {
            let patch = repository.git(&format!("diff --submodule={form} HEAD~1 HEAD -- {paths}"));
            assert_eq!(piped(&repository, "", "--diff", &patch).runs(), runs, "{patch}");
        }
    }
}
