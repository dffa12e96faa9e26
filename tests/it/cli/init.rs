use insta::assert_snapshot;

use super::sandbox::{Outcome, Sandbox, mentions, saved_forms};
use crate::fakes::RULES;

const IO: &str = "\
trigger: none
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
        needs: [io]
      io:
        paths:
          - lib/io
          - "!lib/io/docs"
          - lib/io/docs/api
          - ci/io.yml
        pipeline: "/libs/io"
    "#);
    let (advice, workflow) = out.split_once("Add this as").unwrap();
    assert_snapshot!(advice, @r"
    Wrote .github/azure-ci.yml: 2 components, one for each Azure pipeline file.
    Each `pipeline` is a guess: put in its name or id from Azure, where that differs.
    Skipped as templates: ci/templates/build.yml

    Check what was unsure
      ci/app.yaml:2: it will now run for pull requests too; if it deploys, add `when: {events: push}`

    Turn off Azure's own triggers, or these pipelines run twice
      ci/app.yaml:2: change `trigger:` to `trigger: none`
      ci/app.yaml:7: remove the `trigger` on `\libs\io`; `needs` replaces it
      ci/io.yml:2: change `pr:` to `pr: none`

    Check these lines: in a dispatched run Build.Reason is Manual, and System.PullRequest is empty
      ci/templates/build.yml:3: condition: ne(variables['Build.Reason'], 'PullRequest')
    ");
    mentions(workflow, &[include_str!("../../../examples/workflows/private.yml")]);
}

#[test]
fn three_commands_lead_to_a_correct_dry_run() {
    let repository = with_pipelines();
    repository.run("init").passed();
    assert!(!repository.run("validate").passed().contains("without effect"));
    assert_eq!(repository.runs("lib/io/read.c"), ["io", "app"]);
    assert_eq!(repository.runs("lib/io/docs/x app/deep/x"), ["app"]);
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
    assert_eq!(repository.runs("--components all"), ["io", "new", "app"]);
}

#[test]
fn advice_for_several_files_is_given_once() {
    let out = with_pipelines().write("ci/net.yml", IO).run("init").passed();
    mentions(&out, &["  change `pr:` to `pr: none`:\n    ci/io.yml:2\n    ci/net.yml:2\n"]);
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
