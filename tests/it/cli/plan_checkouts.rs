//! `plan` in checkouts as people have them.

use super::sandbox::{Outcome, Sandbox, mentions};
use super::{RULES, repository};
use crate::fakes::git::File;
use crate::fakes::github::tokens::PERSONAL_TOKEN;
use crate::fakes::loopback::Loopback;
use crate::fakes::{self, REPOSITORY, Service, World};

fn clone_of(origin: &Sandbox) -> Sandbox {
    let clone = Sandbox::folder();
    clone.git(&format!("clone --quiet {} .", origin.path("").display()));
    clone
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
fn a_pull_request_that_edits_rules_behind_a_symlink_selects_what_it_redefines() {
    let rules = format!("unowned: fail\n{RULES}");
    let mut world = World::new(RULES);
    world.git.edit("main", |files| {
        files.insert(fakes::RULES.into(), File { mode: "120000", ..File::new("../ci/rules") });
        files.insert("ci/rules".into(), File::new(&rules));
    });
    world.open_pull(&[("ci/rules", &rules.replace("pipeline: 3", "pipeline: 30"))]);
    let services = Loopback::serve(world);
    let site = services.world().origin(Service::GitHub).to_owned();
    let folder = Sandbox::folder();
    let mut command = folder.cli(&format!("plan --format json --pr {site}/{REPOSITORY}/pull/1"));
    command.env("GITHUB_API_URL", services.world().api_url()).env("GH_TOKEN", PERSONAL_TOKEN);
    assert_eq!(Outcome::of(&mut command, b"").runs(), ["app"]);
}

#[test]
fn a_component_can_be_moved_under_unowned_fail() {
    let repository = repository();
    repository.write(fakes::RULES, format!("unowned: fail\n{RULES}")).commit(&[]);
    repository.git("mv docs manual");
    let moved = repository.read(fakes::RULES).replace("paths: docs", "paths: manual");
    let plan = repository.write(fakes::RULES, moved).run("plan --format json").json();
    assert_eq!(plan["components"][0]["files"], serde_json::json!(["docs/x", "manual/x"]));
}

#[test]
fn an_edit_inside_a_submodule_counts_before_it_is_committed() {
    let inner = repository();
    let repository = repository();
    let source = inner.path("");
    repository.git(&format!("clone --quiet {} docs/z", source.display()));
    repository.git("-c advice.addEmbeddedRepo=false add --no-warn-embedded-repo docs/z");
    repository.commit(&[]);
    assert!(repository.write("docs/z/built.o", "").runs("").is_empty());
    assert_eq!(repository.write("docs/z/app/x", "edited").runs(""), ["docs"]);
}
