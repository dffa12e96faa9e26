use super::{drafted, occasions, parsed, with_draft};
use crate::import::{rules_text, summary, workflow};
use crate::rules::{DEFAULT_PATH, RunAs, StartedBy};
use crate::yaml::{self, RepeatedKeys};

const DEPLOYMENT: &str = "jobs:\n- deployment: ship\n  environment: production";

#[test]
fn a_pipeline_runs_only_for_the_events_and_branches_that_started_it() {
    for (trigger, pr, expected) in [
        ("none", "none", ""),
        ("[main]", "none", "push:main"),
        ("none", "[main]", "pull_request:main"),
        ("None", "{branches: {exclude: [rel/*]}}", "pull_request:main,dev"),
        ("{branches: {include: [refs/heads/rel/*]}}", "false", "push:rel/7/x"),
        ("{branches: {include: ['*'], exclude: [d?v]}}", "[]", "push:main,rel/7/x"),
        ("{branches: {exclude: ['*']}}", "{branches: {include: ['*'], exclude: ['*']}}", ""),
        ("{tags: {include: [v*]}}", "none", ""),
        ("{tags: {include: [v*]}, paths: {include: [a]}}", "none", ""),
        ("{tags: {include: [v*]}, branches: {include: }}", "none", ""),
        ("[refs/tags/*]", "none", ""),
        ("{branches: {include: [refs/tags/v*]}}", "[main]", "pull_request:main"),
        ("{branches: {include: [main, refs/tags/v*]}, tags: [v*]}", "none", "push:main"),
        ("[$(branch)]", "none", ""),
        ("[rel*]", "[main]", "pull_request:main,rel/7/x push:main,rel/7/x"),
        (
            "[main]",
            "{branches: {exclude: [main, dev]}}",
            "pull_request:main,rel/7/x push:main,rel/7/x",
        ),
        ("{paths: {include: [a]}}", "{paths: {include: [a]}}", "pull_request merge_group push"),
        ("['*']", "none", "push"),
        ("[gh-readonly-queue/*]", "[main]", "pull_request:main merge_group:main"),
        ("[gh-readonly-queue/dev/*]", "none", "merge_group:dev"),
        ("{branches: {exclude: [gh-readonly-queue/*]}}", "['*']", "pull_request push"),
    ] {
        let text = drafted(&[("p.yml", &format!("trigger: {trigger}\npr: {pr}"))]);
        assert_eq!(occasions(&text, "p"), expected, "trigger: {trigger}, pr: {pr}\n{text}");
    }
}

#[test]
fn a_file_without_triggers_runs_only_if_it_is_plainly_the_main_pipeline() {
    let body = "pool: x\nsteps: [script: make]";
    let text = drafted(&[("api/azure-pipelines.yml", body), ("release.yml", body)]);
    assert_eq!(occasions(&text, "azure-pipelines"), "pull_request merge_group push");
    assert_eq!(occasions(&text, "release"), "");
    let habit = ["a.yml", "b.yml", "c.yml"].map(|path| (path, "pr: [main]"));
    assert_eq!(occasions(&drafted(&[&habit[..], &[("p.yml", "trigger: none")]].concat()), "p"), "");
    let ships = format!("trigger: [main]\n{DEPLOYMENT}");
    assert_eq!(occasions(&drafted(&[&habit[..], &[("p.yml", &ships)]].concat()), "p"), "push:main");
    for (rest, expected) in [(body, "pull_request"), (DEPLOYMENT, ""), ("schedules: []", "")] {
        let text = drafted(&[("p.yml", &format!("trigger: none\n{rest}"))]);
        assert_eq!(occasions(&text, "p"), expected, "{rest}");
    }
    assert_eq!(occasions(&drafted(&[("ci.yml", body)]), "ci"), "pull_request merge_group push");
    for (path, runs) in [("azure-pipelines.yml", true), ("samples/azure-pipelines.yml", false)] {
        let text = drafted(&[(path, DEPLOYMENT)]);
        assert_eq!(!occasions(&text, "azure-pipelines").is_empty(), runs, "{path}");
    }
}

#[test]
fn a_deployment_never_gets_the_wider_filters_of_its_pull_requests() {
    let other = ("other.yml", "trigger: [dev, rel/*]\npr: none");
    for (triggers, expected) in [
        ("trigger: [main]\npr: [main]", "pull_request:main push:main"),
        ("trigger: [main]\npr: [main, dev]", "pull_request:main,dev"),
        ("trigger: {branches: [main], paths: [a]}\npr: [main]", "pull_request:main"),
        ("trigger: [main]\npr: [main, rel/7/x]", "pull_request:main,rel/7/x"),
        ("trigger: {include: [rel/*], exclude: [rel/7/x]}\npr: [rel/*]", "pull_request:rel/7/x"),
        ("trigger: {branches: [main], paths: {exclude: [docs/*]}}\npr: none", ""),
    ] {
        for body in [DEPLOYMENT, "extends: {template: ship.yml@elsewhere}"] {
            with_draft(&[("p.yml", &format!("{triggers}\n{body}")), other], false, |draft| {
                assert_eq!(occasions(&rules_text(draft), "p"), expected, "{triggers}");
                let keeps_pushes = !draft.components[1].edits.concat().contains("trigger: none");
                assert_eq!(keeps_pushes, !expected.contains("push"), "{triggers}");
            });
        }
    }
}

#[test]
fn the_summary_warns_that_merging_the_draft_runs_a_deployment() {
    for (paths, warns) in [(", paths: [src]", true), ("", false)] {
        let pipeline = format!("trigger: {{branches: [main]{paths}}}\npr: none\n{DEPLOYMENT}");
        let said = with_draft(&[("p.yml", &pipeline)], false, summary);
        assert_eq!(said.contains("merging this draft"), warns, "{said}");
    }
}

#[test]
fn leaving_its_pushes_to_azure_does_not_widen_a_pipelines_pull_requests() {
    let pipeline = format!("trigger: {{branches: [main], paths: [a]}}\n{DEPLOYMENT}");
    with_draft(&[("a.yml", &pipeline), ("b.yml", "trigger: [dev]")], false, |draft| {
        assert_eq!(occasions(&rules_text(draft), "a"), "pull_request");
        assert_eq!(draft.components[0].paths, ["a", "a.yml"]);
    });
}

#[test]
fn a_run_is_told_its_event_if_a_manual_one_could_differ() {
    for (body, expected) in [
        ("steps: [script: make]", RunAs::Manual),
        (DEPLOYMENT, RunAs::Event),
        ("steps: [script: echo $(Build.Reason)]", RunAs::Event),
        ("extends: {template: t.yml@elsewhere}", RunAs::Event),
    ] {
        let rules = parsed(&drafted(&[("p.yml", &format!("pr: [main]\ntrigger: none\n{body}"))]));
        assert_eq!(rules.components[0].run_as, expected, "{body}");
    }
}

#[test]
fn what_cannot_be_kept_is_said_in_the_draft_and_in_the_summary() {
    let lossy = "trigger: {batch: true, branches: [main], tags: [v*]}\n\
        pr: {branches: [dev], drafts: false, autoCancel: false}";
    with_draft(&[("a.yml", lossy), ("b.yml", "pr: [main]")], false, |draft| {
        for word in ["`batch`", "`drafts: false`", "`autoCancel: false`", "different branches"] {
            assert!(rules_text(draft).contains(word) && summary(draft).contains(word), "{word}");
        }
        assert_eq!(
            draft.components[0].edits,
            ["set `pr: none`", "leave only the tags in `trigger`"]
        );
        assert_eq!(draft.components[1].edits, ["set `pr: none`", "add `trigger: none`"]);
    });
}

#[test]
fn keeping_the_triggers_asks_for_no_edit() {
    let files =
        [("a.yml", "trigger: {batch: true}\npr: [main]"), ("b.yml", "trigger: [main]\npr: none")];
    with_draft(&files, true, |draft| {
        let text = rules_text(draft);
        assert!(parsed(&text).components.iter().all(|it| it.started_by == StartedBy::Azure));
        assert!(draft.components.iter().all(|component| component.edits.is_empty()));
        assert!(!text.contains("batch"), "{text}");
        assert_eq!(occasions(&text, "b"), "push:main");
    });
}

#[test]
fn the_workflow_has_the_repositorys_branches_rules_and_project() {
    let files = [
        ("a.yml", "trigger: [rel/*, c++, gh-readonly-queue/*]\npr: {drafts: false}"),
        ("b.yml", "trigger: ['*']\npr: none"),
    ];
    let text =
        with_draft(&files, false, |it| workflow(it, "ci/rules.yml", Some("https://x/a%20b")));
    let document = yaml::parse(&text, RepeatedKeys::Refuse).unwrap().unwrap();
    let at = |keys: &str| {
        let node = keys.split('.').fold(&document, |node, key| node.items()[0].get(key).unwrap());
        Vec::from_iter(node.items().iter().map(|item| item.text().unwrap()))
    };
    assert_eq!(at("on.push.branches"), ["main", "rel/**", "c\\+\\+"]);
    assert_eq!(at("jobs.dispatch.permissions.statuses"), ["write"]);
    assert_eq!(at("jobs.dispatch.steps.with.rules"), ["ci/rules.yml"]);
    assert_eq!(at("jobs.dispatch.steps.with.drafts"), ["skip"]);
    assert_eq!(at("jobs.dispatch.steps.with.azure-devops-project-url"), ["https://x/a%20b"]);
    let plain = with_draft(&files[1..], false, |it| workflow(it, DEFAULT_PATH, None));
    assert_eq!(plain, include_str!("../../../examples/workflows/private.yml"));
}
