use insta::assert_snapshot;

use super::sandbox::{Outcome, Sandbox, mentions, saved_forms};
use crate::fakes::RULES;

const IO: &str = "\
trigger: [main]
pr:
  paths:
    exclude: [lib/io/docs/]
    include: [/lib/io, lib/io/docs/api]
stages:
- ${{ if true }}:
  - template: templates/build.yml
";
const APP: &str = "\
pr: none
trigger:
  branches: [main]
  paths:
    include: [app/*]
resources:
  pipelines:
  - {pipeline: upstream, source: \\libs\\io, trigger: true}
";
const TEMPLATE: &str = "\
stages:
- stage: publish
  condition: ne(variables['Build.Reason'], 'PullRequest')
";

fn with_pipelines() -> Sandbox {
    let repository = Sandbox::repository();
    repository.write("ci/io.yml", IO).write("ci/app.yaml", APP);
    repository.write("ci/templates/build.yml", TEMPLATE);
    repository.commit(&["app/main.c", "lib/io/read.c", "lib/io/docs/x", "lib/io/docs/api/x"]);
    repository
}

#[test]
fn trigger_files_become_rules_and_a_list_of_things_to_do() {
    let repository = with_pipelines();
    let out = repository.run("init").passed();
    assert_snapshot!(repository.read(RULES), @r#"
    # yaml-language-server: $schema=https://raw.githubusercontent.com/org/dispatch-azure-ci/v1/rules/schema.json
    # Each `pipeline` is an Azure pipeline's name, folder/name or id.
    version: 1
    unowned: skip # what a file that no rule matches does: skip, run-all or fail

    components:
      app:
        paths: [app, ci/app.yaml]
        pipeline: app
        artifacts-from: {upstream: io}
        when: {events: [push], branches: [main]}
      io:
        # CHECK: Azure ran it for every push; the paths of `pr` now hold for pushes too
        paths:
          - lib/io
          - "!lib/io/docs"
          - lib/io/docs/api
          - ci/io.yml
          - ci/templates/build.yml
        pipeline: "/libs/io"
        # CHECK: `trigger` and `pr` have different branches; it runs for those of both
        when: {events: [pull_request, push]}
        run-as: event # ci/templates/build.yml:3 reads the run's reason or pull request
    "#);
    let (advice, workflow) = out.split_once("Add this as").unwrap();
    assert_snapshot!(advice, @r#"
    Wrote .github/azure-ci.yml: 2 components.
    Of 2 pipelines, as in Azure: 1 for pull requests, 0 for merge queues, 2 for pushes, 0 disabled.

    Before you merge
      Each `pipeline` is a guess, and Azure's web editor can overrule a file's triggers. Correct them, or draft again with --azure-devops-project-url.
      In Azure, turn off "Report build status" for the pipelines of pull requests.
      Read the 2 lines marked `# CHECK` in the draft.
        `trigger` and `pr` have different branches; it runs for those of both (io)

    Edit these pipelines in the same change, or they run twice (`init --keep-triggers` needs no edit)
      ci/app.yaml: set `trigger: none`; remove the `trigger` of the resource `upstream`
      ci/io.yml: set `pr: none`; set `trigger: none`
    "#);
    mentions(workflow, &[include_str!("../../../examples/workflows/private.yml")]);
}

#[test]
fn three_commands_lead_to_a_correct_dry_run() {
    let repository = with_pipelines();
    repository.run("init").passed();
    assert!(!repository.run("validate").passed().contains("without effect"));
    assert_eq!(repository.runs("lib/io/read.c"), ["io"]);
    assert_eq!(repository.runs("ci/templates/build.yml"), ["io"]);
    assert_eq!(repository.runs("lib/io/docs/x app/deep/x"), [""; 0]);
    assert_eq!(repository.runs("--event push lib/io/read.c"), ["io", "app"]);
}

#[test]
fn trigger_files_read_the_same_however_they_were_saved() {
    let repository = with_pipelines();
    let draft = || {
        let outcome = repository.run("init --rules -");
        (outcome.status, outcome.out, outcome.err)
    };
    let clean = draft();
    mentions(&clean.1, &["lib/io/docs/api"]);
    for form in saved_forms(IO) {
        repository.write("ci/io.yml", form);
        assert_eq!(draft(), clean);
    }
    assert!(!repository.path(RULES).exists());
}

#[test]
fn it_reads_new_files_and_those_outside_a_sparse_checkout_but_not_ignored_ones() {
    let repository = with_pipelines();
    repository.git("sparse-checkout set app");
    repository
        .write("app/new.yml", APP)
        .write("app/vendored.yml", APP)
        .write(".gitignore", "vendored*");
    Outcome::of(repository.cli("init").current_dir(repository.path("app")), b"").passed();
    assert_eq!(repository.runs("--event push --components all"), ["io", "new", "app"]);
}

#[test]
fn validate_is_content_once_the_listed_edits_are_made_or_if_the_triggers_are_kept() {
    let repository = with_pipelines();
    repository.run("init").passed();
    let out = repository.run("validate").passed();
    assert_snapshot!(&out[out.find("4 warnings").expect(&out)..], @r"
    4 warnings about pipelines
      ci/app.yaml:2: `trigger` is on and the dispatcher starts `app` too, so it runs twice; set `trigger: none`, or write `started-by: azure`
      ci/app.yaml:8: the resource `upstream` has a `trigger` and the dispatcher starts `app` too, so it runs twice; remove that `trigger`
      ci/io.yml:2: `pr` is on and the dispatcher starts `io` too, so it runs twice; set `pr: none`, or write `started-by: azure`
      ci/io.yml:1: `trigger` is on and the dispatcher starts `io` too, so it runs twice; set `trigger: none`, or write `started-by: azure`
    ");
    let off = "trigger: none\npr: none\n";
    repository.write("ci/io.yml", format!("{off}{}", &IO[IO.find("stages").unwrap()..]));
    let resources = APP[APP.find("resources").unwrap()..].replace("true", "none");
    repository.write("ci/app.yaml", format!("{off}{resources}"));
    assert!(!repository.run("validate").passed().contains("warning"));

    let kept = with_pipelines();
    assert!(!kept.run("init --keep-triggers").passed().contains(": none"));
    assert!(!kept.run("validate").passed().contains("warning"));
}

#[test]
fn shared_templates_become_a_component_and_validate_names_one_that_is_added_later() {
    let repository = with_pipelines();
    repository.write("ci/net.yml", IO.replace("lib/io", "lib/net")).commit(&[]);
    repository.run("init --keep-triggers").passed();
    assert_eq!(repository.read(RULES).matches("paths: [ci/templates").count(), 1);
    assert_eq!(repository.runs("ci/templates/build.yml"), ["io", "net"]);
    repository.write("ci/templates/build.yml", format!("{TEMPLATE}- template: /eng/sign.yml\n"));
    repository.write("eng/sign.yml", "stages: []").commit(&[]);
    let out = repository.run("validate --strict").exited(1);
    mentions(&out, &["ci/templates/build.yml:4: includes eng/sign.yml", "paths: [eng"]);
}

#[test]
fn it_never_overwrites_rules_that_a_sparse_checkout_hides() {
    let repository = with_pipelines();
    repository.write(RULES, "mine").commit(&[]);
    repository.git("sparse-checkout set app");
    repository.run("init").refused(&[RULES, "never overwritten"]);
    assert!(!repository.path(RULES).exists());
}

#[test]
fn it_never_overwrites() {
    let repository = with_pipelines();
    repository.write(RULES, "mine").run("init").refused(&[RULES, "never overwritten"]);
    assert_eq!(repository.read(RULES), "mine");
    repository.run("init --rules app/main.c/rules.yml").refused(&["cannot be written"]);
}

#[test]
fn without_trigger_files_it_starts_from_the_top_folders() {
    let repository = Sandbox::repository();
    repository.git("branch --move develop");
    repository.commit(&["README", ".devcontainer/x", "client/a/x", "server/x"]);
    let out = repository.run("init --rules ci/rules.yml").passed();
    mentions(&out, &["top folders", "branches: [develop]", "rules: ci/rules.yml"]);
    assert_eq!(repository.runs("--rules ci/rules.yml --components all"), ["client", "server"]);
}

#[test]
fn an_empty_repository_gets_one_component_and_a_plain_folder_none() {
    let repository = Sandbox::repository();
    repository.run("init").passed();
    assert_eq!(repository.runs("main.c"), ["build"]);
    Sandbox::folder().run("init").refused(&["not in a git repository"]);
}
