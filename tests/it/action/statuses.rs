//! The commit status, by which branch protection counts the gate.

use super::story::*;

fn state(s: &Story) -> String {
    s.status().map(|status| status.state).unwrap_or_default()
}

#[test]
fn the_gate_still_counts_after_a_label() {
    play(&rules_with("tool", "when: {labels: full}"), async |s| {
        s.script(3, &[HANG]);
        s.ends(&s.open(&["tool/a"]), NOTHING_TO_RUN).await;
        assert_eq!(s.required(), Required::Passed);
        let job = s.begin(&s.label(&["full"])).await;
        assert_eq!(
            (s.required(), s.status().unwrap().description),
            (Required::Pending, "1 unfinished".into())
        );
        s.finish(3, Outcome::Succeeded);
        job.ends(PASSED).await;
        let status = s.status().unwrap();
        assert_eq!((s.required(), &*status.description), (Required::Passed, "1 passed"));
        assert!(format!("{:?}", status.target_url).contains(&s.gate().id.to_string()));
    });
}

#[test]
fn wherever_a_job_is_killed_the_status_never_passes_before_its_gate_and_a_sweep_mends_it() {
    for calls in 1..30 {
        play(&rules_with("tool", "when: {labels: full}"), async |s| {
            s.script(3, &[PASS.after(seconds(15))]);
            s.ends(&s.open(&["tool/a"]), NOTHING_TO_RUN).await;
            let job = s.launch(&s.label(&["full"]));
            job.kill_after(calls);
            job.wait().await;
            assert!(state(s) != "success" || s.gate().conclusion.is_some(), "after {calls}");
            let has_only_a_status = state(s) == "pending" && s.gate().state() == "neutral";
            for _ in 0..2 {
                s.sleep(minutes(5)).await;
                s.sweep().await;
            }
            let expected = if has_only_a_status { "failure" } else { "success" };
            assert_eq!(state(s), expected, "after {calls}");
        });
    }
}

#[test]
fn every_way_of_ending_without_a_pass_fails_the_status() {
    for way in ["comment", "signal", "close", "wait", "error", "no check"] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            let job = s.open(&["tool/a"]);
            match way {
                "comment" | "close" => {
                    s.ends(&detached(job), DETACHED).await;
                    assert_eq!(state(s), "pending");
                    let next = if way == "close" {
                        s.event("closed")
                    } else {
                        s.comment("/azure-ci cancel")
                    };
                    s.run(&next).await
                }
                "signal" => {
                    let job = s.begin(&job).await;
                    job.interrupt();
                    job.wait().await
                }
                "wait" => s.run(&job.input("wait", "1m")).await,
                "error" => s.run(&job.input("components", "nobody")).await,
                _ => {
                    s.always(GitHub, "POST check-runs", refusal(403, "Resource not accessible"));
                    s.run(&job).await
                }
            };
            assert_eq!(state(s), "failure", "{way}");
        });
    }
}

#[test]
fn a_pass_that_lands_after_a_newer_gate_has_opened_is_taken_back() {
    play(&rules_with("tool", "when: {labels: full}"), async |s| {
        s.script(1, &[HANG]);
        s.script(3, &[HANG]);
        s.script(2, &[PASS.after(seconds(1))]);
        let first = s.begin(&s.open(&["app/a", "tool/a"]).input("poll-interval", "1m")).await;
        s.once(GitHub, "POST statuses/*", throttled(120));
        s.sleep(minutes(1)).await;
        assert_eq!((s.gate().state(), &*state(s)), ("success", "pending"));
        s.ends(&detached(s.label(&["full"])), DETACHED).await;
        first.wait().await;
        assert_eq!(state(s), "pending");
    });
}

#[test]
fn the_owner_mends_a_status_that_disagrees() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        let head = s.head();
        s.world().github.add_status(&head, GATE, "success");
        s.sleep(seconds(45)).await;
        assert_eq!(state(s), "pending");
        job.dies().await;
    });
}

#[test]
fn a_workflow_without_the_permission_works_and_is_told_once() {
    play(RULES, async |s| {
        let ended = s.ends(&s.open(&["tool/a"]).without_statuses(), PASSED).await;
        assert_eq!(ended.log.matches("statuses: write").count(), 1, "{}", ended.log);
        assert_eq!(ended.log.matches("::warning").count(), 1, "{}", ended.log);
    });
}

#[test]
fn a_sweep_does_not_bring_back_the_pass_before_a_job_that_could_not_open_its_gate() {
    play(&rules_with("tool", "when: {labels: full}"), async |s| {
        s.ends(&s.open(&["tool/a"]), NOTHING_TO_RUN).await;
        s.always(GitHub, "POST check-runs", outage());
        let job = s.label(&["full"]);
        s.run(&job).await;
        s.mend();
        s.sweep().await;
        assert_eq!(s.required(), Required::Failed);
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.required(), Required::Passed);
    });
}

#[test]
fn a_stray_refusal_of_a_status_is_not_taken_for_a_missing_permission() {
    for fault in [refusal(404, "Not Found"), Fault::Refuse(Reply::text(403, "Forbidden"))] {
        play(&rules_with("tool", "when: {labels: full}"), async |s| {
            s.script(3, &[FAIL]);
            s.ends(&s.open(&["tool/a"]), NOTHING_TO_RUN).await;
            s.once(GitHub, "POST statuses/*", fault);
            let ended = s.ends(&s.label(&["full"]), FAILED).await;
            omits(&ended.log, &["statuses: write"]);
            assert_eq!(state(s), "failure");
        });
    }
}

#[test]
fn an_apps_gate_needs_no_status() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]).with_app(), PASSED).await;
        assert_eq!((s.required(), &*state(s)), (Required::Passed, ""));
    });
}

#[test]
fn a_status_on_the_test_merge_is_named() {
    play(RULES, async |s| {
        let job = s.open(&["tool/a"]);
        let merge = s.merge();
        s.world().github.add_status(&merge, "coverage <b>", "success");
        s.ends(&job, PASSED).await;
        says(&s.gate().summary, &["`coverage <b>`", "will judge that commit"]);
    });
}

#[test]
fn a_new_check_that_is_not_found_at_first_is_not_posted_again() {
    play(RULES, async |s| {
        s.world().faults.times(2, GitHub, "PATCH check-runs/*", refusal(404, "Not Found"));
        s.ends(&s.open(&["README.md"]), NOTHING_TO_RUN).await;
        assert_eq!(s.world().github.checks.len(), 1);
    });
}

#[test]
fn an_ended_gate_has_no_row_in_progress() {
    play(RULES, async |s| {
        s.script(1, &[HANG]);
        let ended = s.ends(&s.open(&["core/a"]).input("wait", "1m"), TIMED_OUT).await;
        for report in [&s.gate().summary, &ended.summary] {
            says(report, &["No result", "Not run"]);
            omits(report, &["In progress", "Waiting", "⏳"]);
        }
    });
}
