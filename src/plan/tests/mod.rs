mod edits;
mod limits;
mod uses;

use super::*;
use crate::changes::Changes;
use crate::rules::{Occasion, Rules, RulesChange};

fn rules(source: &str) -> Rules {
    Rules::parse("rules.yml", source.as_bytes()).unwrap()
}

fn try_plan<'a>(
    rules: &'a Rules,
    changes: &Changes,
    rules_change: Option<&RulesChange>,
) -> Result<Plan<'a>, TooLarge> {
    let request = Request {
        changes: Some(changes),
        rules_paths: &["rules.yml".to_owned()],
        rules_change,
        requested: &[],
        occasion: &Occasion::default(),
    };
    Plan::new(rules, &request)
}

fn plan<'a>(rules: &'a Rules, paths: &[&str]) -> Plan<'a> {
    try_plan(rules, &Changes::new(paths.iter().copied()).unwrap(), None).unwrap()
}

/// Each run, then `?` if it may fail, `<` what it needs and `~` what it only waits for.
fn runs(source: &str, paths: &[&str]) -> String {
    let rules = rules(source);
    let plan = plan(&rules, paths);
    let names = |sign: char, stages: &[StageId]| {
        String::from_iter(
            stages.iter().map(|&stage| format!("{sign}{}", plan.stages[stage].component.name)),
        )
    };
    let describe = |run: &Run<'_>| {
        let stage = &plan.stages[run.stage];
        format!(
            "{}{}{}{}",
            run.name,
            if run.may_fail { "?" } else { "" },
            names('<', &stage.needs),
            names('~', &stage.after)
        )
    };
    Vec::from_iter(plan.runs.iter().map(describe)).join(" ")
}

fn chain(a: &str, b: &str, c: &str) -> String {
    format!(
        "components:\n  a: {{paths: a, pipeline: 1, {a}}}\n  b: {{paths: b, pipeline: 2, needs: a, {b}}}\n  c: {{paths: c, pipeline: 3, needs: b, {c}}}\n"
    )
}

#[test]
fn selection_and_order_follow_the_keys() {
    for (story, source, paths, expected) in [
        ("a change reaches all dependants", chain("", "", ""), &["a/x"][..], "a b<a c<b"),
        (
            "the changed component decides how far",
            chain("", "run-downstream: none", ""),
            &["a/x"],
            "a b<a c<b",
        ),
        ("direct stops after one tie", chain("run-downstream: direct", "", ""), &["a/x"], "a b<a"),
        (
            "order holds across what is not run",
            chain("run-downstream: none", "", ""),
            &["a/x", "c/x"],
            "a c<a",
        ),
        ("upstream can be asked for", chain("", "", "run-upstream: direct"), &["c/x"], "b c<b"),
        (
            "and asks in turn",
            chain("", "run-upstream: direct", "run-upstream: direct"),
            &["c/x"],
            "a b<a c<b",
        ),
        (
            "a disabled component passes changes on",
            chain("", "disabled: away", ""),
            &["a/x"],
            "a c<a",
        ),
        ("so does an unmet condition", chain("", "when: {events: push}", ""), &["a/x"], "a c<a"),
        ("builds is transitive", chain("builds: b", "builds: c", ""), &["a/x", "c/x"], "a"),
        ("an unplanned builder covers nothing", chain("builds: b", "", ""), &["b/x"], "b c<b"),
        ("nor does a disabled one", chain("builds: b, disabled: away", "", ""), &["a/x"], "b c<b"),
        (
            "a builder may not fail for another",
            chain("builds: b, allow-failure: true", "", ""),
            &["a/x"],
            "a c<a",
        ),
        (
            "unless that may too",
            chain("builds: b, allow-failure: true", "allow-failure: true", ""),
            &["a/x"],
            "a? c<a",
        ),
        (
            "after selects nothing",
            chain("", "", "") + "  d: {paths: d, pipeline: 4, after: c}",
            &["c/x"],
            "c",
        ),
        (
            "after waits for the builder",
            chain("", "builds: c", "") + "  d: {paths: d, pipeline: 4, after: c}",
            &["b/x", "d/x"],
            "b d~b",
        ),
        (
            "uses selects without ordering, also in a cycle",
            chain("uses: d", "", "") + "  d: {pipeline: 4, uses: [c, d]}",
            &["c/x"],
            "a b<a c<b d",
        ),
        (
            "an artifact's source runs too, and its own source",
            chain("", "artifacts-from: {up: a}", "artifacts-from: {up: b}"),
            &["c/x"],
            "a b<a c<b",
        ),
        (
            "even if another run builds it",
            chain("builds: b", "", "artifacts-from: {up: b}"),
            &["a/x"],
            "a b<a c<b",
        ),
        (
            "but not for a pipeline that does not run",
            chain("", "", "artifacts-from: {up: b}, when: {events: push}"),
            &["c/x"],
            "",
        ),
        (
            "ignore beats run-all",
            "ignore: '**.md'\nrun-all: e\n".to_owned() + &chain("", "", ""),
            &["e/x.md"],
            "",
        ),
        (
            "ignore never hides the rules",
            "ignore: '*.yml'\nrun-all: '*'\n".to_owned() + &chain("", "", ""),
            &["rules.yml"],
            "a b<a c<b",
        ),
    ] {
        assert_eq!(runs(&source, paths), expected, "{story}");
    }
}

#[test]
fn a_component_that_two_runs_build_needs_both() {
    let source = "components: {a: {paths: a, pipeline: 1, builds: c}, b: {paths: b, pipeline: 2, builds: c}, c: {pipeline: 3}, d: {pipeline: 4, needs: c}}";
    assert_eq!(runs(source, &["a", "b"]), "a b d<a<b");
}

#[test]
fn run_ids_come_from_rows_that_agree() {
    let rules = rules(
        "components: {a: {paths: a, pipeline: 1, matrix: {os: [x, y], gpu: [1, 2]}}, b: {pipeline: 2, needs: a, matrix: [{name: n, os: y, suite: s}]}}",
    );
    let plan = plan(&rules, &["a"]);
    assert_eq!(
        Vec::from_iter(plan.runs_feeding(4, "a").map(|run| &plan.runs[run].name)),
        ["a (y, 1)", "a (y, 2)"]
    );
}

#[test]
fn requested_names_may_hold_spaces() {
    let rules = rules("components: {math: {}, math ci: {}, b: {}}");
    assert_eq!(requested(&rules, " b,math ci\n"), Ok(vec![1, 2]));
    assert_eq!(requested(&rules, "math b"), Ok(vec![0, 2]));
    assert_eq!(requested(&rules, "all"), Ok(vec![0, 1, 2]));
    assert!(requested(&rules, "b maht").unwrap_err().contains("did you mean `math`"));
}

/// Marks hold this digest, so a change here would orphan every run that a release has started.
#[test]
fn a_definition_keeps_its_digest() {
    let rules = rules(
        "components: {a: {paths: a, pipeline: 1, parameters: {p: '${{commit}}'}, variables: {v: 1}, matrix: {os: x}}}",
    );
    insta::assert_snapshot!(plan(&rules, &["a"]).definition(0), @"880f29e4f380a639");
}

#[test]
fn only_keys_that_change_the_build_change_its_digest() {
    let digest = |keys: &str| {
        let rules = rules(&chain("", keys, ""));
        plan(&rules, &["a"]).definition(1)
    };
    let neutral = "started-by: dispatcher, run-as: manual, artifacts-from: {}, uses: c, ignore-uses: a, retry-on: x, reuse-in-queue: true";
    assert_eq!(digest(neutral), digest(""));
    let others = [
        "",
        "started-by: azure",
        "run-as: event",
        "run-as: event-without-variables",
        "artifacts-from: {x: a}",
        "artifacts-from: {y: a}",
    ];
    assert_eq!(std::collections::HashSet::from(others.map(digest)).len(), others.len());
}
