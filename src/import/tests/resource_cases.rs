use super::{drafted, occasions, parsed, with_draft};
use crate::import::rules_text;

const OFF: &str = "trigger: none\npr: none";
const LIB: &str = "trigger: [main, rel/*]\npr: [main, rel/*]";

fn with_resource(start: &str, source: &str, rest: &str) -> String {
    format!("{start}\nresources:\n  pipelines:\n  - {{pipeline: up, source: '{source}', {rest}}}")
}

fn pins(text: &str, name: &str) -> Vec<String> {
    let rules = parsed(text);
    let component = &rules.components[rules.find(name).unwrap()];
    assert_eq!(
        component.needs.len(),
        component.artifacts_from.len(),
        "`needs` alone is a false pass"
    );
    component.artifacts_from.values().cloned().collect()
}

#[test]
fn a_resource_is_pinned_where_that_runs_nothing_on_a_new_event() {
    let deploys = &format!("{OFF}\njobs: [deployment: ship]");
    let reads = &format!("{OFF}\nsteps: [script: echo $BUILD_REASON]");
    for (start, rest, is_pinned, expected) in [
        (OFF, "trigger: true", true, "pull_request:main,rel/7/x push:main,rel/7/x"),
        (
            "pool: x\nsteps: [download: up]",
            "trigger: true",
            true,
            "pull_request:main,rel/7/x push:main,rel/7/x",
        ),
        (OFF, "trigger: {branches: [main]}", true, "push:main"),
        (deploys, "trigger: true", true, "push:main,rel/7/x"),
        ("trigger: none\npr: [main]", "trigger: true", true, "pull_request:main"),
        ("trigger: none\npr: [main]", "trigger: none", true, "pull_request:main"),
        ("trigger: none\npr: [main]", "branch: main", false, "pull_request:main"),
        ("trigger: [dev]\npr: none", "trigger: true", false, "push:dev"),
        (OFF, "trigger: {branches: [dev]}", false, ""),
        (OFF, "trigger: {tags: [verified]}", false, ""),
        (OFF, "trigger: {stages: [Sign]}", false, ""),
        (&format!("{OFF}\nextends: {{template: ship.yml@far}}"), "trigger: true", false, ""),
        (OFF, "trigger: none", false, ""),
        (reads, "trigger: true", false, ""),
    ] {
        let files = [("app.yml", &*with_resource(start, "lib", rest)), ("lib.yml", LIB)];
        with_draft(&files, false, |draft| {
            let text = rules_text(draft);
            let found = (pins(&text, "app") == ["lib"], &*occasions(&text, "app"));
            assert_eq!(found, (is_pinned, expected), "{start} with {rest}\n{text}");
            let removes_trigger = draft.components[0].edits.concat().contains("resource");
            assert_eq!(removes_trigger, is_pinned && !rest.contains("none"), "{start} with {rest}");
        });
    }
}

#[test]
fn a_resource_that_a_template_declares_is_pinned_too() {
    let text = drafted(&[
        ("app.yml", "trigger: none\npr: [main]\nextends: {template: templates/x.yml}"),
        ("lib.yml", LIB),
        ("templates/x.yml", &with_resource("steps: [download: up]", "lib", "")),
    ]);
    assert_eq!(pins(&text, "app"), ["lib"]);
}

#[test]
fn a_chain_takes_its_names_from_the_resources_and_a_cycle_or_a_stranger_stays_with_azure() {
    let follows = |source| with_resource(OFF, source, "trigger: true");
    let text = drafted(&[
        ("a-test.yml", &follows("app")),
        ("app.yml", &follows("\\libs\\Core Lib")),
        ("core-lib.yml", "trigger: none\npr: {paths: {include: [core]}}"),
        ("ping.yml", &follows("pong")),
        ("pong.yml", &follows("ping")),
        ("stray.yml", &follows("elsewhere")),
    ]);
    let names = ["a-test", "app", "ping", "pong", "stray"];
    assert_eq!(names.map(|name| pins(&text, name).concat()), ["app", "core-lib", "", "", ""]);
    assert_eq!(
        names.map(|name| occasions(&text, name)),
        ["pull_request", "pull_request", "", "", ""]
    );
    for words in ["pipeline: \"/libs/Core Lib\"", "a cycle", "after `elsewhere`"] {
        assert!(text.contains(words), "{words}\n{text}");
    }
}

#[test]
fn a_pipeline_that_deploys_is_not_made_to_run_for_another_that_follows_it() {
    let lib = format!("{LIB}\nsteps: [script: npm publish]");
    let text =
        drafted(&[("app.yml", &with_resource(OFF, "lib", "trigger: true")), ("lib.yml", &lib)]);
    assert_eq!((pins(&text, "app").len(), &*occasions(&text, "app")), (0, ""));
}

#[test]
fn with_the_triggers_kept_a_completion_trigger_is_kept_too() {
    let files = [("app.yml", &*with_resource(OFF, "lib", "trigger: true")), ("lib.yml", LIB)];
    let text = with_draft(&files, true, rules_text);
    assert_eq!((pins(&text, "app").len(), &*occasions(&text, "app")), (0, ""));
    assert!(text.contains("Azure still starts it after `lib`"), "{text}");
}

#[test]
fn any_mix_of_triggers_and_resources_drafts_rules_that_load_and_spare_what_was_spared() {
    let triggers = [
        "none",
        "[main]",
        "[main, dev]",
        "{branches: {exclude: [dev, rel/*]}}",
        "[gh-readonly-queue/*]",
    ];
    let followed = ["trigger: true", "trigger: none", "trigger: {branches: [main]}", "branch: x"];
    for seed in 0..500 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let mut file = || {
            let mut text = dice
                .choice(["steps: [script: x]\n", "jobs: [deployment: x]\n"])
                .unwrap()
                .to_owned();
            for key in ["trigger", "pr"] {
                text += &triggers
                    .get(dice.usize(..6))
                    .map_or("pool: x\n".into(), |it| format!("{key}: {it}\n"));
            }
            text += "resources:\n  pipelines:\n";
            for alias in 0..dice.usize(..3) {
                let [source, rest] =
                    [dice.choice(["a", "b", "c"]), dice.choice(followed)].map(Option::unwrap);
                text += &format!("  - {{pipeline: r{alias}, source: {source}, {rest}}}\n");
            }
            text
        };
        let files = [("a.yml", &*file()), ("b.yml", &*file()), ("c.yml", &*file())];
        let text = drafted(&files);
        for (path, source) in files {
            let runs = occasions(&text, &path[..1]);
            let follows =
                source.contains("trigger: true") || source.contains("trigger: {branches: [main]}");
            for (off, event) in [("\npr: none", "pull_request"), ("\ntrigger: none", "push")] {
                assert!(
                    follows || !source.contains(off) || !runs.contains(event),
                    "{files:?}\n{text}"
                );
            }
        }
    }
}
