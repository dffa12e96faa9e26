use super::*;
use crate::catalog::ProjectPipeline;
use crate::catalog::tests::catalog_of;
use crate::rules::Rules;

const OFF: &str = "trigger: none\npr: none\n";
const EVERY_EVENT: DispatchedEvents = DispatchedEvents { pushes: true, merge_groups: true };

fn rules(components: &str) -> Rules {
    Rules::parse("", format!("ignore: samples\ncomponents: {{{components}}}").as_bytes()).unwrap()
}

fn findings(components: &str, files: &[(&str, &str)], dispatched: DispatchedEvents) -> Vec<String> {
    let rules = &rules(components);
    let catalog = &catalog_of(files, None).1;
    PipelineAudit { rules, catalog, files: &PipelineFiles::new(rules, catalog), dispatched }
        .findings()
}

#[track_caller]
fn assert_starts(found: &[String], expected: &[&str]) {
    let agrees =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.starts_with(b));
    assert!(agrees, "expected {expected:#?}, found {found:#?}");
}

#[test]
fn a_trigger_must_be_on_exactly_where_azure_is_to_start_the_run() {
    for (keys, file, expected) in [
        ("", OFF, &[][..]),
        ("", "trigger: none\npr: [main]", &["a.yml:2: `pr` is on"]),
        ("", "pr: none", &["a.yml: `trigger` is on"]),
        ("", "pr: none\ntrigger: {tags: [v*]}", &[]),
        ("when: {events: pull_request}", "pr: none\ntrigger: [main]", &[]),
        ("disabled: for now", "pr: [main]", &[]),
        ("started-by: azure", "trigger: none\npr: [main]", &[]),
        ("started-by: azure", OFF, &["a.yml:2: `pr` is off"]),
        ("started-by: azure, when: {events: push}", OFF, &["a.yml:1: `trigger` is off"]),
    ] {
        assert_starts(
            &findings(&format!("a: {{pipeline: a, {keys}}}"), &[("a.yml", file)], EVERY_EVENT),
            expected,
        );
    }
}

#[test]
fn a_push_trigger_may_stay_on_if_no_workflow_dispatches_its_events() {
    let step = "jobs: {x: {steps: [uses: org/dispatch-azure-ci@v1]}}";
    for (workflow, trigger, is_doubled) in [
        (format!("on: [pull_request, merge_group]\n{step}"), "[main]", false),
        (format!("on: [pull_request, merge_group]\n{step}"), "['*']", true),
        (format!("on: {{push: {{branches: [main]}}}}\n{step}"), "[main]", true),
        ("on: pull_request".to_owned(), "[main]", true),
    ] {
        let dispatched = DispatchedEvents::new([workflow.as_bytes()].into_iter());
        let found = findings(
            "a: {pipeline: a}",
            &[("a.yml", &format!("pr: none\ntrigger: {trigger}"))],
            dispatched,
        );
        assert_eq!(!found.is_empty(), is_doubled, "{workflow} with {trigger}");
    }
}

#[test]
fn a_manual_run_must_not_read_the_pull_requests_context() {
    let files =
        [("a.yml", &*format!("{OFF}steps: [script: ci/x.sh]")), ("ci/x.sh", "echo $BUILD_REASON")];
    assert_starts(
        &findings("a: {pipeline: a}", &files, EVERY_EVENT),
        &["ci/x.sh:1: this reads Build.Reason"],
    );
    assert_starts(&findings("a: {pipeline: a, run-as: event}", &files, EVERY_EVENT), &[]);
}

#[test]
fn a_resource_must_be_pinned_if_the_run_could_take_other_codes_artifacts() {
    const LOOSE: &str = "app.yml:4: the resource `up` is not pinned";
    for (keys, rest, expected) in [
        ("artifacts-from: {up: lib}", "", &[][..]),
        ("", "", &[LOOSE]),
        ("", "branch: main", &[]),
        ("needs: lib", "version: '1.2'", &[]),
        ("needs: lib", "branch: main", &[LOOSE]),
        ("run-as: event", "", &[]),
        ("run-as: event, needs: lib", "", &[LOOSE]),
        ("run-as: event, uses: lib", "", &[LOOSE]),
        (
            "artifacts-from: {up: lib}",
            "trigger: true",
            &["app.yml:4: the resource `up` has a `trigger`"],
        ),
        ("artifacts-from: {upp: lib}", "", &[LOOSE, "app.yml: `app` pins `upp`"]),
    ] {
        let app = format!("{OFF}resources:\n  pipelines: [{{pipeline: up, source: lib, {rest}}}]");
        let components = format!("lib: {{pipeline: 1}}, app: {{pipeline: 2, {keys}}}");
        assert_starts(
            &findings(&components, &[("app.yml", &app), ("lib.yml", OFF)], EVERY_EVENT),
            expected,
        );
    }
}

#[test]
fn a_components_file_is_the_one_that_it_names_is_named_like_or_holds() {
    let files = ["a/ci.yml", "b/ci.yml", "ci/docs.yml", "samples/demo.yml"].map(|path| (path, OFF));
    let catalog = catalog_of(&files, None).1;
    for (components, expected, without_component) in [
        ("x: {pipeline: 1, paths: [b, a/ci.yml]}", &[Some(0)][..], &[1, 2][..]),
        ("x: {pipeline: Docs}, a-ci: {pipeline: 2}", &[Some(2), Some(0)], &[1]),
        (
            "x: {pipeline: 1, paths: b}, y: {pipeline: 1}, z: {paths: a}",
            &[Some(1), Some(1), None],
            &[0, 2],
        ),
        ("x: {pipeline: 1, paths: [a, b]}", &[None], &[2]),
    ] {
        let found = PipelineFiles::new(&rules(components), &catalog);
        assert_eq!(
            (&*found.of_component, &*found.without_component),
            (expected, without_component),
            "{components}"
        );
    }
}

#[test]
fn two_components_repeat_a_run_only_if_both_can_send_the_same() {
    let project = [ProjectPipeline { id: 1, name: "one".into(), ..ProjectPipeline::default() }];
    for (components, is_repeated) in [
        ("a: {pipeline: 1}, b: {pipeline: 1}", true),
        ("a: {pipeline: 1}, b: {pipeline: One}", true),
        ("a: {pipeline: 1, matrix: {os: [x, y]}}, b: {pipeline: 1, parameters: {os: y}}", true),
        ("a: {pipeline: 1}, b: {pipeline: 2}", false),
        ("a: {pipeline: 1}, b: {pipeline: 1, variables: {x: y}}", false),
        (
            "a: {pipeline: 1, when: {events: push}}, b: {pipeline: 1, when: {events: pull_request}}",
            false,
        ),
        ("a: {pipeline: 1, builds: b}, b: {pipeline: 1}", false),
        ("a: {pipeline: 1}, b: {pipeline: 1, disabled: true}", false),
    ] {
        assert_eq!(
            same_runs(&rules(components), &project).len(),
            usize::from(is_repeated),
            "{components}"
        );
    }
}
