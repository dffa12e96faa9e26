//! Which rules a job reads, and what a change to them selects.

use super::story::*;

fn open_with_rules(s: &Story, rules: &str) -> Job {
    s.world().open_pull(&[(RULES_FILE, rules)]);
    s.event("opened")
}

fn other_tool() -> String {
    RULES.replace("pipeline: 3", "pipeline: 9")
}

#[test]
fn only_pull_request_target_reads_the_targets_rules_for_a_branch() {
    for (event, run) in [("own", "9 succeeded"), ("target", "3 succeeded"), ("", "9 succeeded")] {
        play(RULES, async |s| {
            let opened = open_with_rules(s, &other_tool());
            let job = match event {
                "own" => opened,
                "target" => s.target_event("opened"),
                _ => s.comment("/azure-ci run"),
            };
            s.ends(&job, PASSED).await;
            assert_eq!(s.runs(), [run]);
        });
    }
}

#[test]
fn the_default_branchs_rules_serve_only_a_target_that_has_none() {
    play(RULES, async |s| {
        s.world().git.commit("release", &[(RULES_FILE, &other_tool())]);
        s.world().git.edit("old", |files| files.clear());
        s.open(&["tool/a"]);
        s.ends(&s.retarget("release"), PASSED).await;
        s.ends(&s.retarget("old"), PASSED).await;
        assert_eq!(s.runs(), ["9 succeeded", "3 succeeded"]);
    });
}

#[test]
fn a_comment_continues_with_the_rules_of_the_newest_gate() {
    play(RULES, async |s| {
        s.script(9, &[FAIL, PASS]);
        s.ends(&open_with_rules(s, &other_tool()), FAILED).await;
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(s.runs(), ["9 failed succeeded"]);
    });
}

#[test]
fn a_changed_top_level_key_selects_everything_although_the_file_is_ignored() {
    play(&RULES.replace("*.md", "*.yml"), async |s| {
        s.ends(&open_with_rules(s, &RULES.replace("'**/*.md'", "['**/*.yml', x]")), PASSED).await;
        assert_eq!(s.runs().len(), 3);
    });
}

#[test]
fn a_removed_component_is_listed_and_a_new_comment_selects_nothing() {
    play(RULES, async |s| {
        let job = open_with_rules(s, &RULES.replace("  tool:", "  # tool:"));
        s.ends(&job, NOTHING_TO_RUN).await;
        says(&s.gate().summary, &["Removed", "`tool`"]);
    });
}

#[test]
fn a_change_that_breaks_the_rules_fails_the_gate_whichever_rules_are_in_force() {
    play(RULES, async |s| {
        let opened = open_with_rules(s, &RULES.replace("needs", "neds"));
        for job in [opened, s.target_event("edited")] {
            s.ends(&job, UNABLE).await;
            says(&s.gate().summary, &["azure-ci.yml:4", "`needs`"]);
        }
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_change_that_mends_the_rules_runs_everything() {
    play("components: [", async |s| {
        s.ends(&open_with_rules(s, RULES), PASSED).await;
        assert_eq!(s.runs().len(), 3);
    });
}

#[test]
fn the_rules_may_lie_elsewhere_and_missing_ones_fail_the_gate() {
    play(RULES, async |s| {
        s.world().git.commit("main", &[("ci/my rules.yml", &other_tool())]);
        s.ends(&s.open(&["tool/a"]).input("rules", "./ci/my rules.yml"), PASSED).await;
        assert_eq!(s.runs(), ["9 succeeded"]);
        s.ends(&s.open(&["tool/a"]).input("rules", "ci/none.yml"), UNABLE).await;
        says(&s.gate().summary, &["ci/none.yml"]);
    });
}

#[test]
fn a_run_whose_definition_has_changed_on_the_target_does_not_stand() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        s.ends(&s.target_event("opened"), PASSED).await;
        s.world().git.commit("main", &[(RULES_FILE, &rules_with("tool", "parameters: {a: b}"))]);
        s.remake_merge();
        s.ends(&s.target_event("edited"), PASSED).await;
        assert_eq!((s.runs().len(), s.latest(3).parameters.len()), (2, 1));
    });
}
