//! The `/azure-ci` commands.

use super::story::*;

#[test]
fn run_adds_components_for_this_head_and_never_narrows_the_plan() {
    play(RULES, async |s| {
        s.script(3, &[FAIL, FAIL, PASS]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.ends(&s.comment("/azure-ci run app"), FAILED).await;
        assert_eq!(s.check("app").state(), "success");
        says(&s.gate().summary, &["requested"]);
        let ended = s.ends(&s.push(&["tool/b"]), PASSED).await;
        assert_eq!(ended.outputs["components"], r#"["tool"]"#);
    });
}

#[test]
fn editing_a_title_erases_no_failure_of_a_requested_component() {
    play(RULES, async |s| {
        s.script(3, &[FAIL]);
        s.ends(&s.open(&["README.md"]), NOTHING_TO_RUN).await;
        s.ends(&s.comment("/azure-ci run all"), FAILED).await;
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(s.sorted_runs(), ["1 succeeded", "2 succeeded", "3 failed"]);
    });
}

#[test]
fn cancel_stops_the_runs_and_the_waiting_job_until_someone_asks_again() {
    play(RULES, async |s| {
        s.script(1, &[HANG, PASS]);
        let waiting = s.begin(&s.open(&["core/a"])).await;
        s.ends(&s.comment("/azure-ci cancel"), CANCELLED).await;
        waiting.ends(CANCELLED).await;
        s.sweep().await;
        assert_eq!(s.runs(), ["1 canceled"]);
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
    });
}

#[test]
fn retry_during_a_wait_tries_the_failure_and_adopts_the_rest() {
    play(RULES, async |s| {
        s.script(2, &[FAIL, PASS]);
        s.script(3, &[PASS.after(minutes(5))]);
        let waiting = s.begin(&s.open(&["app/a", "tool/a"])).await;
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        waiting.ends(PASSED).await;
        assert_eq!(s.sorted_runs(), ["2 failed succeeded", "3 succeeded"]);
    });
}

#[test]
fn other_comments_are_ignored_without_a_request_to_azure() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        let (mut on_issue, mut edited) = (s.comment("/azure-ci run"), s.comment("/azure-ci run"));
        on_issue.payload["issue"] = serde_json::json!({"number": 1});
        edited.payload["action"] = "edited".into();
        let by_stranger = s.comment_by("stranger", "/azure-ci run");
        for job in [s.comment("Try /azure-ci run"), by_stranger, on_issue, edited] {
            assert_eq!(s.does_nothing(&job).await.status, Some(0));
        }
        s.event("closed");
        s.does_nothing(&s.comment("/azure-ci run")).await;
        assert_eq!(s.count(Azure, "*"), 0);
    });
}

#[test]
fn a_mistyped_command_is_answered_and_leaves_the_gate_as_it_is() {
    for (command, hint) in [("/azure-ci rety", "`retry`"), ("/azure-ci run tol", "`tool`")] {
        play(RULES, async |s| {
            s.ends(&s.open(&["app/a"]), PASSED).await;
            assert_eq!(s.run(&s.comment(command)).await.status, Some(2));
            says(&s.world().github.comments[0].1, &[hint]);
            s.ends(&s.event("edited"), PASSED).await;
        });
    }
}

#[test]
fn editing_a_title_does_not_undo_a_cancel() {
    play(RULES, async |s| {
        s.script(3, &[HANG, PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.ends(&s.comment("/azure-ci cancel"), CANCELLED).await;
        s.ends(&s.event("edited"), CANCELLED).await;
        assert_eq!(s.runs(), ["3 canceled"]);
    });
}

#[test]
fn a_request_outlives_a_job_that_is_killed_once_its_gate_is_open() {
    for calls in 7..24 {
        play(RULES, async |s| {
            s.script(3, &[FAIL, PASS]);
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            let asked = s.launch(&s.comment("/azure-ci run app"));
            asked.kill_after(calls);
            asked.wait().await;
            s.ends(&s.event("edited"), PASSED).await;
            assert_eq!(s.runs().concat().matches("succeeded").count(), 2, "after {calls}");
        });
    }
}

#[test]
fn cancel_does_not_undo_a_pass() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.does_nothing(&s.comment("/azure-ci cancel")).await.status, Some(0));
    });
}

#[test]
fn a_cancel_that_a_push_overtakes_leaves_the_new_runs_alone() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        s.open(&["tool/a"]);
        s.once(GitHub, "POST check-runs", Fault::Delay(seconds(20)));
        let cancel = s.launch(&s.comment("/azure-ci cancel"));
        s.sleep(seconds(5)).await;
        s.ends(&s.push(&["tool/b"]), PASSED).await;
        cancel.ends(CANCELLED).await;
    });
}
