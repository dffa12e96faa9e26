//! The commands that ask GitHub or Azure, against the fakes.

use insta::assert_snapshot;

use super::sandbox::{Outcome, Sandbox, mentions};
use super::{RULES, repository};
use crate::fakes::github::tokens::PERSONAL_TOKEN;
use crate::fakes::loopback::Loopback;
use crate::fakes::{self, REPOSITORY, Service, World, azure};

/// `{site}` in the arguments is the repository's page.
fn plan(folder: &Sandbox, services: &Loopback, arguments: &str, token: (&str, &str)) -> Outcome {
    let site = format!("{}/{REPOSITORY}", services.world().origin(Service::GitHub));
    let mut command =
        folder.cli(&format!("plan --format json {}", arguments.replace("{site}", &site)));
    command.env("GITHUB_API_URL", services.world().api_url()).env(token.0, token.1);
    Outcome::of(&mut command, b"")
}

const TOKEN: (&str, &str) = ("GH_TOKEN", PERSONAL_TOKEN);

#[test]
fn a_pull_request_is_planned_from_its_url_with_no_checkout_and_nothing_is_written() {
    let mut world = World::new(RULES);
    world.open_pull(&[("net/x", "new")]);
    world.git.commit("main", &[("core/later", "new")]);
    let (folder, services) = (Sandbox::folder(), Loopback::serve(world));
    for (url, variable) in
        [("{site}/pull/1", "GH_TOKEN"), ("{site}/pull/1/files?w=1", "GITHUB_TOKEN")]
    {
        let outcome = plan(&folder, &services, &format!("--pr {url}"), (variable, PERSONAL_TOKEN));
        assert_eq!(outcome.runs(), ["net", "app"]);
    }
    assert!(services.world().log.iter().all(|exchange| exchange.request.method == "GET"));
}

#[test]
fn a_number_is_looked_up_at_the_remote_and_planned_with_local_rules_and_live_labels() {
    let mut world = World::new(RULES);
    let number = world.open_pull(&[("docs/x", "new")]);
    world.edit_pull(number).labels.push("slow".into());
    let (repository, services) = (repository(), Loopback::serve(world));
    plan(&repository, &services, "--pr 1", TOKEN).refused(&["git remote", "URL"]);
    let origin = services.world().origin(Service::GitHub).to_owned();
    repository.git(&format!("remote add origin {origin}/{REPOSITORY}.git"));
    let soak = "  soak: {paths: docs, pipeline: 9, when: {labels: slow, branches: main}}";
    repository.write(fakes::RULES, format!("{RULES}{soak}"));
    assert_eq!(plan(&repository, &services, "--pr 1", TOKEN).runs(), ["docs", "soak"]);
}

#[test]
fn a_pull_request_that_edits_the_rules_selects_what_it_redefines() {
    let mut world = World::new(RULES);
    world.open_pull(&[(fakes::RULES, &RULES.replace("pipeline: 3", "pipeline: 30"))]);
    let outcome = plan(&Sandbox::folder(), &Loopback::serve(world), "--pr {site}/pull/1", TOKEN);
    assert_eq!(outcome.runs(), ["app"]);
}

#[test]
fn a_pull_request_that_cannot_be_read_is_an_error_and_not_an_empty_plan() {
    let mut world = World::new(RULES);
    world.open_pull(&[("net/x", "new")]);
    let (folder, services) = (Sandbox::folder(), Loopback::serve(world));
    plan(&folder, &services, "--pr {site}/pull/2", TOKEN).refused(&["no pull request 2"]);
    plan(&folder, &services, "--pr {site}/issues/1", TOKEN).refused(&["not a pull request"]);
    let outcome = plan(&folder, &services, "--pr {site}/pull/1", ("GH_TOKEN", "ghp_expired"));
    assert!(!outcome.err.contains("ghp_expired"));
    outcome.refused(&["GH_TOKEN"]);
}

fn validate(rules: &str, services: &Loopback, token: &str) -> Outcome {
    let folder = Sandbox::folder();
    let mut command = folder.write(fakes::RULES, rules).cli("validate --azure-devops-project-url");
    command.arg(services.world().project_url()).env("AZURE_DEVOPS_EXT_PAT", token);
    Outcome::of(&mut command, b"")
}

#[test]
fn validate_asks_azure_about_every_run_and_queues_none() {
    let rules = "components:
      good: {pipeline: /libs/good, parameters: {pr: '${{ pr }}'}}
      gone: {pipeline: 2}
      off: {pipeline: 3}
      picky: {pipeline: 4, matrix: [{os: a}, {os: b, gpu: c}, {os: c, gpu: c}]}
      slip: {pipeline: god}
      resting: {pipeline: 2, disabled: for now}
      plain: {}";
    let mut world = World::new(rules);
    world.azure.define(1, "good").folder = "\\libs".into();
    world.azure.missing.insert(2);
    world.azure.define(3, "off").queue_status = "disabled";
    world.azure.define(4, "picky").parameters = Some(vec!["os"]);
    let services = Loopback::serve(world);
    let out = validate(rules, &services, azure::PAT).exited(1);
    assert_snapshot!(out.rsplit_once("\n\n").unwrap().1, @r"
    Azure would not start 5 of 7 runs
      off, pipeline 3: the pipeline is disabled
      picky (b, c), picky (c, c), pipeline 4: Unexpected parameter 'gpu'
      2 pipelines not found in the project: 2, `god` (did you mean `good`?)
    ");
    let world = services.world();
    let posts = world.log.iter().filter(|exchange| exchange.request.method != "GET");
    assert!(posts.clone().all(|exchange| exchange.request.segments().last() == Some(&"preview")));
    assert_eq!(posts.count(), 4);
}

#[test]
fn validate_passes_when_azure_accepts_and_names_a_bad_credential() {
    let rules = "components: {a: {pipeline: 1}, b: {pipeline: 1}}";
    let services = Loopback::serve(World::new(rules));
    let padded = format!("{}\r\n", azure::PAT);
    mentions(&validate(rules, &services, &padded).passed(), &["Azure would accept 2 runs"]);
    for token in ["", "expired"] {
        validate(rules, &services, token).refused(&["AZURE_DEVOPS_EXT_PAT"]);
    }
}

#[test]
fn verbose_logs_each_request_beside_the_output() {
    let mut world = World::new(RULES);
    world.open_pull(&[("net/x", "new")]);
    let (folder, services) = (Sandbox::folder(), Loopback::serve(world));
    let outcome = plan(&folder, &services, "--verbose --pr {site}/pull/1", TOKEN);
    mentions(&outcome.err, &["GET http://", "/pulls/1 200 in "]);
    assert!(!outcome.err.contains(PERSONAL_TOKEN));
    assert_eq!(Outcome { err: String::new(), ..outcome }.runs(), ["net", "app"]);
}

#[test]
fn validate_asks_older_servers_only_what_they_can_answer_and_queues_nothing() {
    let rules = "components: {picky: {pipeline: 4, parameters: {gpu: a}}, good: {pipeline: 1}}";
    for (version, status) in [(6.0, 1), (5.0, 0)] {
        let mut world = World::new(rules);
        world.azure.api_version = version;
        world.azure.define(1, "good");
        world.azure.define(4, "picky").parameters = Some(Vec::new());
        let services = Loopback::serve(world);
        let out = validate(rules, &services, azure::PAT).exited(status);
        assert_eq!(out.contains("Unexpected parameter 'gpu'"), status == 1, "{out}");
        let world = services.world();
        assert!(world.runs.all.is_empty() && world.log.iter().all(|it| it.status != Some(404)));
    }
}
