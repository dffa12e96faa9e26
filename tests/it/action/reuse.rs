//! An earlier push's run stands only if nothing that it depends on differs.

use super::story::*;

fn reusing(rules: &str) -> String {
    format!("defaults: {{reuse: 24h}}\nrun-all: cmake\n{rules}")
}

/// The pipelines that a second push runs, after a first that passed everywhere.
fn queued_by(rules: &str, second: impl AsyncFnOnce(&Story) -> Job) -> String {
    let mut queued = Vec::new();
    play(rules, async |s| {
        s.ends(&s.open(&["core/a", "tool/a"]), PASSED).await;
        let before = s.runs().len();
        s.ends(&second(s).await, PASSED).await;
        queued.extend(s.world().runs.all[before..].iter().map(|run| run.pipeline.clone()));
    });
    queued.sort();
    queued.join(" ")
}

#[test]
fn only_what_a_push_touches_and_what_needs_that_runs_again() {
    for (file, queued) in [
        ("README.md", ""),
        ("app/b", "2"),
        ("core/b", "1 2"),
        ("tool/b", "3"),
        ("cmake/b", "1 2 3"),
    ] {
        assert_eq!(queued_by(&reusing(RULES), async |s| s.push(&[file])), queued, "{file}");
    }
}

#[test]
fn nothing_is_reused_by_default_or_past_its_age() {
    assert_eq!(queued_by(RULES, async |s| s.push(&["README.md"])), "1 2 3");
    let next_day = async |s: &Story| {
        s.sleep(hours(25)).await;
        s.push(&["README.md"])
    };
    assert_eq!(queued_by(&reusing(RULES), next_day), "1 2 3");
}

#[test]
fn what_the_target_gained_between_two_pushes_counts() {
    let after_the_target_moved = async |s: &Story| {
        s.commit("main", &["app/theirs"]);
        s.push(&["README.md"])
    };
    assert_eq!(queued_by(&reusing(RULES), after_the_target_moved), "2");
}

#[test]
fn a_need_counts_whatever_its_run_downstream_says() {
    let rules =
        rules_with("tool", "needs: headers") + "  headers: {paths: h, run-downstream: none}";
    assert_eq!(queued_by(&reusing(&rules), async |s| s.push(&["h/a"])), "3");
}

#[test]
fn a_component_that_the_run_builds_counts() {
    let rules = reusing(&rules_with("tool", "builds: plugin")) + "  plugin: {paths: plugin}";
    assert_eq!(queued_by(&rules, async |s| s.push(&["plugin/a"])), "3");
}

#[test]
fn a_changed_definition_runs_again() {
    let changed = reusing(&rules_with("tool", "parameters: {a: b}"));
    assert_eq!(queued_by(&reusing(RULES), async |s| s.push_files(&[(RULES_FILE, &changed)])), "3");
}

#[test]
fn a_run_does_not_stand_if_one_that_it_needs_does_not() {
    let rules = reusing(&rules_with("core", "reuse: never"));
    assert_eq!(queued_by(&rules, async |s| s.push(&["README.md"])), "1 2");
}

#[test]
fn everything_runs_if_the_earlier_merge_cannot_be_compared() {
    let forgotten = async |s: &Story| {
        s.always(GitHub, &format!("GET trees/{}", s.merge()), refusal(404, "Not Found"));
        s.push(&["README.md"])
    };
    assert_eq!(queued_by(&reusing(RULES), forgotten), "1 2 3");
}

#[test]
fn nothing_is_reused_across_pull_requests_or_targets_nor_in_a_merge_queue() {
    let rules = reusing(RULES);
    let same_head = async |s: &Story| {
        let head = s.head();
        s.open(&[]);
        s.world().force_push(2, &head);
        s.event("opened")
    };
    let retargeted = async |s: &Story| {
        s.commit("release", &["NOTES.md"]);
        s.retarget("release")
    };
    assert_eq!(queued_by(&rules, same_head), "1 2 3");
    assert_eq!(queued_by(&rules, retargeted), "1 2 3");
    assert_eq!(queued_by(&rules, async |s| s.enqueue()), "1 2 3");
}

#[test]
fn nothing_is_reused_for_a_push() {
    play(&reusing(RULES), async |s| {
        for _ in 0..2 {
            s.ends(&s.commit("main", &["README.md"]).input("components", "tool"), PASSED).await;
        }
        assert_eq!(s.runs(), ["3 succeeded"; 2]);
    });
}

#[test]
fn the_report_says_what_was_reused_and_from_which_commit() {
    play(
        &reusing(&rules_with("app", "parameters: {from: '${{ needs.core.run-id }}'}")),
        async |s| {
            let first = s.open(&["core/a"]);
            s.ends(&first, PASSED).await;
            s.ends(&s.push(&["README.md"]), PASSED).await;
            s.ends(&s.push(&["app/a"]), PASSED).await;
            says(&s.gate().summary, &[&format!("reused from `{}", &first.head[..7])]);
            assert_eq!(s.latest(2).parameters["from"], "9001");
        },
    );
}

#[test]
fn a_failure_is_never_reused_nor_hidden_by_an_older_pass() {
    play(&reusing(RULES), async |s| {
        s.script(3, &[PASS, FAIL]);
        s.open(&[]);
        s.ends(&s.push_files(&[("tool/a", "good")]), PASSED).await;
        s.ends(&s.push_files(&[("tool/a", "bad")]), FAILED).await;
        s.ends(&s.push(&["README.md"]), FAILED).await;
        assert_eq!(s.runs(), ["3 succeeded", "3 failed", "3 failed"]);
    });
}

#[test]
fn an_unfinished_run_goes_on_and_its_result_is_the_new_gates() {
    play(&reusing(RULES), async |s| {
        s.script(3, &[FAIL.after(minutes(5))]);
        let first = s.begin(&s.open(&["tool/a"])).await;
        s.ends(&s.push(&["README.md"]), FAILED).await;
        first.ends(CANCELLED).await;
        assert_eq!(s.runs(), ["3 failed"]);
    });
}

#[test]
fn a_sweep_finishes_a_gate_that_rests_on_a_reused_run() {
    play(&reusing(RULES), async |s| {
        s.script(3, &[PASS.after(hours(2))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.ends(&detached(s.push(&["README.md"])), DETACHED).await;
        s.sweep().await;
        s.sleep(hours(3)).await;
        s.sweep().await;
        assert_eq!((s.gate().state(), s.runs()), ("success", vec!["3 succeeded".into()]));
    });
}

#[test]
fn an_earlier_pushs_pass_does_not_replace_this_ones_failure() {
    play(&reusing(RULES), async |s| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        s.always(GitHub, "GET trees/*", refusal(404, "Not Found"));
        s.once(Azure, "POST builds", refusal(400, "No such pool"));
        s.ends(&s.push(&["README.md"]), FAILED).await;
        s.mend();
        s.ends(&s.event("edited"), FAILED).await;
    });
}
