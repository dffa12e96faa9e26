use insta::assert_snapshot;

use super::repository;
use super::sandbox::mentions;
use crate::fakes;

#[test]
fn a_path_shows_the_pattern_that_decided_and_what_follows() {
    assert_snapshot!(repository().run("explain net/x").passed(), @r"
    net/x
      net: matched by `net` (.github/azure-ci.yml:9)

    If it changes: 2 runs for 1 changed file

    1. net  pipeline 2
       changed: net/x

    2. app  pipeline 3, after net
       downstream of net
    ");
}

#[test]
fn every_way_of_deciding_is_named() {
    let repository = repository();
    for (path, words) in [
        (
            "core/notes/x",
            &["excluded by `!core/notes` (.github/azure-ci.yml:7)", "overrules `core`"][..],
        ),
        ("net/a.md", &["ignore: matched by `**/*.md`", "but `ignore` wins", "Nothing to run"]),
        ("cmake/x", &["run-all: matched by `cmake` (.github/azure-ci.yml:2)", "4 runs"]),
        ("Makefile", &["No rule owns it", "unowned: skip"]),
        (fakes::RULES, &["This is the rules file"]),
        ("./docs", &["docs: matched by `docs`"]),
    ] {
        mentions(&repository.run(&format!("explain {path}")).passed(), words);
    }
    repository.write(fakes::RULES, "components: {z: {paths: ext/z/src/**}}");
    mentions(&repository.run("explain ext/z").passed(), &["`ext/z/src/**`", "submodule"]);
}

#[test]
fn a_component_shows_what_triggers_it_and_what_it_triggers() {
    assert_snapshot!(repository().run("explain net").passed(), @r"
    net  pipeline 2
      needs core

    Triggered by
      its paths: `net` (.github/azure-ci.yml:9)
      run-all: `cmake` (.github/azure-ci.yml:2)
      a change to core
      but see ignore: `**/*.md` (.github/azure-ci.yml:1)

    If it changes: 2 runs

    1. net  pipeline 2
       requested

    2. app  pipeline 3, after net
       downstream of net
    ");
}

#[test]
fn only_components_whose_changes_really_reach_it_are_listed() {
    let repository = repository();
    repository.write(
        fakes::RULES,
        "defaults: {pipeline: 1}\ncomponents:
          far: {}
          shy: {run-downstream: direct}
          near: {needs: [far, shy]}
          builder: {builds: it, run-downstream: none}
          it: {needs: near, when: {labels: slow}}
          below: {needs: it}
          puller: {needs: it, run-upstream: direct}",
    );
    let out = repository.run("explain it").passed();
    let causes = out.lines().filter_map(|line| line.strip_prefix("  a change to "));
    assert_eq!(Vec::from_iter(causes), ["far", "near", "builder", "puller"]);
    mentions(&out, &["runs only with one of the labels slow", "Selected, but not run"]);
    assert!(!repository.run("explain it --label slow").passed().contains("not run"));
}

#[test]
fn a_slip_gets_the_nearest_component_and_a_path_outside_is_refused() {
    let repository = repository();
    repository.run("explain cor").refused(&["`core`", "`./cor`"]);
    repository.run("explain ../elsewhere").refused(&["neither a component nor a file"]);
}

#[test]
fn a_component_shows_what_it_uses_and_is_triggered_through_a_cycle() {
    let repository = repository();
    repository.write(
        crate::fakes::RULES,
        "components:
          core: {paths: core, pipeline: 1, uses: net, started-by: azure}
          net: {paths: net, pipeline: 2, uses: core}
          app: {paths: app, pipeline: 3, uses: net}",
    );
    let app = repository.run("explain app").passed();
    mentions(&app, &["uses net", "a change to core", "a change to net"]);
    let core = repository.run("explain core").passed();
    mentions(&core, &["started by Azure's own triggers", "3 runs", "downstream of net"]);
    assert!(!core.contains("after") && !core.contains("a change to app"), "{core}");
}
