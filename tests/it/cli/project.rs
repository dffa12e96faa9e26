//! `init`, `validate` and `replay`, given an Azure project.

use std::time::Duration;

use insta::assert_snapshot;
use jiff::Timestamp;
use serde_json::json;

use super::sandbox::{Outcome, Sandbox, mentions};
use crate::fakes::loopback::Loopback;
use crate::fakes::runs::{Run, Script};
use crate::fakes::{REPOSITORY, RULES, World, azure};

const OFF: &str = "trigger: none\npr: none\n";
const HOUR: Duration = Duration::from_secs(3600);

/// A fork's checkout, as most are.
fn checkout() -> Sandbox {
    let repository = Sandbox::repository();
    repository.git("remote add origin git@github.com:someone/fork.git");
    repository
        .git(&format!("remote add upstream https://github.com/{}", REPOSITORY.to_uppercase()));
    repository
}

fn run(repository: &Sandbox, services: &Loopback, arguments: &str) -> Outcome {
    let mut command = repository.cli(&format!("{arguments} --azure-devops-project-url"));
    command.arg(services.world().project_url()).env("AZURE_DEVOPS_EXT_PAT", azure::PAT);
    Outcome::of(&mut command, b"")
}

fn only_reads(services: &Loopback) -> bool {
    services.world().log.iter().all(|exchange| exchange.request.method == "GET")
}

#[test]
fn init_takes_ids_files_and_overruled_triggers_from_the_project() {
    let mut world = World::new("");
    world.azure.page_size = 2;
    world.azure.define(1, "core").settings.reports_status = true;
    world.azure.define(2, "old").settings.repository = "acme/other".into();
    world.azure.define(3, "release").settings.triggers = vec![json!({
        "triggerType": "continuousIntegration",
        "branchFilters": ["+refs/heads/release/*"],
        "pathFilters": ["+/core", "-/core/docs"],
    })];
    world.azure.define(4, "resting").queue_status = "disabled";
    let (repository, services) = (checkout(), Loopback::serve(world));
    for name in ["core", "old", "release", "resting"] {
        repository.write(&format!("ci/{name}.yml"), "trigger: none\npr: {paths: [core]}");
    }
    let out = run(&repository, &services, "init").passed();
    let rules = repository.read(RULES);
    assert_snapshot!(rules.split_once("components:\n").unwrap().1, @r#"
    core:
      paths: [core, ci/core.yml]
      pipeline: 1 # core in Azure
      when: {events: [pull_request]}
    release:
      paths:
        - core
        - "!core/docs"
        - ci/release.yml
      pipeline: 3 # release in Azure
      when: {events: [push], branches: ["release/**"]}
    resting:
      paths: [core, ci/resting.yml]
      pipeline: 4 # resting in Azure
      when: {events: [pull_request]}
      disabled: "it is disabled in Azure"
    "#);
    let project = services.world().project_url();
    mentions(&out, &[&project, "Report build status", "in Azure's web editor", "\"release/**\""]);
    assert!(!out.contains("guess") && only_reads(&services), "{out}");
}

#[test]
fn init_says_when_the_repository_is_unknown_or_has_no_pipeline_there() {
    let services = Loopback::serve(World::new(""));
    run(&Sandbox::repository(), &services, "init").refused(&["no git remote"]);
    let repository = checkout();
    run(&repository, &services, "init").refused(&["no pipeline of this project builds"]);
    assert!(!repository.path(RULES).exists());
}

#[test]
fn validate_finds_foreign_reporting_repeated_and_forgotten_pipelines() {
    let mut world = World::new("");
    world.azure.define(1, "core").settings.reports_status = true;
    world.azure.define(2, "app").settings.repository = "acme/other".into();
    world.azure.define(3, "forgotten");
    let (repository, services) = (checkout(), Loopback::serve(world));
    let rules = "ignore: x\ncomponents:
      a: {paths: ci, pipeline: 1}
      b: {pipeline: core}
      c: {pipeline: 2}
      d: {pipeline: nowhere}
      e: {pipeline: forgoten}";
    repository.write(RULES, rules).write("ci/core.yml", OFF).write("ci/forgotten.yml", OFF);
    repository.commit(&["x"]);
    let out = run(&repository, &services, "validate").exited(1);
    assert_snapshot!(out.split_once("\n\n").unwrap().1, @r#"
    3 warnings about pipelines
      ci/forgotten.yml: no component has this pipeline `forgotten` (id 3), so the gate does not wait for it; add one, which may be `disabled`
      `a` and `b` would queue the same run of pipeline core; give the pipeline to one of them, and let that one list the other in `uses`
      `core` (id 1) reports its status on the test merge, where it can hide the gate; turn off "Report build status" in its settings

    Azure would not start 3 of 5 runs
      c, pipeline 2: it builds the repository `acme/other`, and this is `ACME/WIDGETS`
      2 pipelines not found in the project: `forgoten` (did you mean `forgotten`?), `nowhere`
    "#);
}

#[test]
fn replay_sets_the_rules_beside_azures_runs_for_pushes_and_pull_requests() {
    let repository = checkout();
    let rules = "components:
      core: {paths: core, pipeline: 1, started-by: azure}
      app: {paths: app, pipeline: app, uses: core, when: {events: pull_request}}
      docs: {paths: docs, pipeline: 3}
      ship: {paths: core, pipeline: 4, when: {events: push}}";
    repository.write(RULES, rules).commit(&[]);
    repository.commit(&["core/x"]);
    repository.git("commit --quiet --amend --message Squashed(#7)");
    let commit = repository.git("rev-parse HEAD").trim().to_owned();

    let mut world = World::new("");
    world.now = Timestamp::now() - 24 * HOUR;
    for (id, name) in [(1, "core"), (2, "app"), (3, "docs"), (4, "ship")] {
        world.azure.define(id, name);
    }
    for (pipeline, git_ref, built, reason, script) in [
        ("1", "refs/pull/7/merge", "1111", "pullRequest", Script::PASS.after(HOUR)),
        ("3", "refs/pull/7/merge", "1111", "pullRequest", Script::FAIL.after(2 * HOUR)),
        ("1", "refs/heads/main", &commit, "individualCI", Script::PASS.after(HOUR)),
        ("3", "refs/heads/main", &commit, "individualCI", Script::PASS.after(HOUR)),
        ("4", "refs/heads/main", &commit, "individualCI", Script::FAIL.after(2 * HOUR)),
        ("3", "refs/heads/main", &commit, "schedule", Script::FAIL),
        ("3", "refs/heads/main", &commit, "manual", Script::FAIL),
        ("3", "refs/pull/8/merge", "2222", "pullRequest", Script::FAIL),
    ] {
        world.runs.script(pipeline, &[script]);
        let [pipeline, git_ref, commit] = [pipeline, git_ref, built].map(str::to_owned);
        world.queue(
            Run { pipeline, git_ref, commit, reason: Some(reason.into()), ..Run::default() },
            None,
        );
    }
    let mut ours = world.runs.all[2].clone();
    ours.attempts.clear();
    ours.trigger_info.insert("dispatch-azure-ci.mark".into(), "dac1".into());
    world.queue(ours, None);
    let services = Loopback::serve(world);
    let replay = run(&repository, &services, "replay --format json").json();
    let url = services.world().build_url(9002);
    let missed = json!([{"id": 9002, "pipeline": 3, "pipeline-name": "docs", "event": "pull_request", "url": url}]);
    assert_eq!(
        replay["commits"][0],
        json!({"commit": commit, "runs": ["core", "app"], "missed-failures": missed})
    );
    let totals = json!({
        "commits": 1, "runs": 5, "hours": 7.0, "planned-runs": 4, "planned-hours": 4.0,
        "unmeasured-runs": 1, "missed-failures": 1,
    });
    assert_eq!(replay["totals"]["azure"], totals);
    let text = run(&repository, &services, "replay").passed();
    let text = text.replace(&url, "URL").replace(&commit[..12], "COMMIT");
    assert_snapshot!(&text[text.find("Beside").unwrap()..], @r"
    Beside Azure, for the 1 commit that its runs reach back to, with their pull requests

                           Runs   Hours
    Azure's triggers          5     7.0
    .github/azure-ci.yml      4     4.0
    The hours of .github/azure-ci.yml leave out 1 run of pipelines that Azure did not run here.

    .github/azure-ci.yml would have skipped 1 failed run
      COMMIT  docs (pull_request)  URL
    ");
    assert!(only_reads(&services));
}
