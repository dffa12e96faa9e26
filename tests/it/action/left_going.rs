//! Runs that nobody waits for any more are cancelled, or the gate says that they are not.

use super::{
    other_systems::{JOB, play_on},
    story::*,
};

fn going(s: &Story) -> usize {
    s.runs().iter().filter(|run| run.ends_with("unfinished")).count()
}

#[test]
fn a_push_that_starts_no_job_has_the_former_heads_runs_cancelled() {
    for detaches in [false, true] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            let job = s.open(&["tool/a"]);
            let job = s.begin(&if detaches { detached(job) } else { job }).await;
            let former = s.head();
            s.push(&["tool/b"]);
            job.wait().await;
            s.sleep(minutes(15)).await;
            s.sweep().await;
            assert_eq!((going(s), s.check_on(&former, GATE).state()), (0, "cancelled"));
        });
    }
}

#[test]
fn a_group_that_left_the_queue_has_its_runs_cancelled_by_its_job_its_event_or_a_sweep() {
    for by in ["job", "event", "sweep"] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            s.open(&["tool/a"]);
            let group = s.enqueue();
            let job =
                s.begin(&if by == "job" { group.clone() } else { detached(group.clone()) }).await;
            s.world().git.branches.remove(&group.branch);
            s.sleep(minutes(5)).await;
            job.wait().await;
            if by == "event" {
                let mut destroyed = s.schedule();
                (destroyed.event, destroyed.payload) = ("merge_group", group.payload.clone());
                destroyed.payload["action"] = "destroyed".into();
                s.run(&destroyed).await;
            } else if by == "sweep" {
                s.sweep().await;
            }
            assert_eq!((going(s), s.check_on(&group.head, GATE).state()), (0, "cancelled"), "{by}");
        });
    }
}

#[test]
fn a_run_without_any_mark_is_cancelled_by_the_id_that_its_gate_knows() {
    for closes in [false, true] {
        play(RULES, async |s| {
            s.world().azure.keeps_trigger_info = false;
            s.always(Azure, "POST tags", refusal(403, "TF215106"));
            s.script(3, &[HANG, PASS]);
            s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
            s.run(&if closes { s.event("closed") } else { s.push(&["tool/b"]) }).await;
            assert_eq!(s.runs()[0], "3 canceled", "{closes}");
        });
    }
}

#[test]
fn a_signal_cancels_500_runs_on_a_slow_server() {
    play(&flat_rules(500), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        let job = s.begin(&s.open(&["src/a"]).input("per-run-checks", "none")).await;
        s.sleep(minutes(1)).await;
        s.always(Azure, "*", Fault::Delay(seconds(1) * 6 / 10));
        job.interrupt();
        assert!(!job.outlives(seconds(7)).await);
        job.ends(CANCELLED).await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn what_a_signal_could_not_cancel_is_said_and_left_for_the_sweep() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.always(Azure, "*", outage());
        job.interrupt();
        job.ends(CANCELLED).await;
        omits(&s.gate().summary, &["so were its runs"]);
        s.mend();
        s.sleep(minutes(15)).await;
        s.sweep().await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn a_close_that_cannot_search_one_system_cancels_the_rest_and_does_not_say_that_none_goes_on() {
    play_on(JOB, "", async |s| {
        s.world().runs.direct(|_| Some(HANG));
        s.ends(&detached(s.open(&["app/a", "tool/a"])), DETACHED).await;
        s.always(Jenkins, "*", outage());
        let ended = s.run(&s.event("closed")).await;
        omits(&ended.log, &["none of its runs goes on"]);
        assert_eq!(going(s), 1);
        s.mend();
        s.sweep().await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn a_run_that_left_the_plan_during_an_outage_is_cancelled_by_a_sweep() {
    play(&rules_with("tool", "when: {labels: full}"), async |s| {
        s.script(3, &[HANG]);
        s.open(&["tool/a"]);
        s.ends(&detached(s.label(&["full"])), DETACHED).await;
        s.always(Azure, "*", outage());
        s.ends(&detached(s.label(&[])), NOTHING_TO_RUN).await;
        says(&s.gate().summary, &["may still be going"]);
        s.mend();
        s.sweep().await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn a_run_whose_cancel_was_refused_or_whose_system_was_given_up_is_cancelled_by_a_sweep() {
    for (keys, pattern, fault, end) in [
        ("timeout: 5m", "PATCH builds/*", refusal(403, "TF215106"), FAILED),
        ("allow-failure: true", "*", outage(), PASSED),
    ] {
        play(&rules_with("tool", keys), async |s| {
            s.script(3, &[HANG]);
            let job = s.begin(&s.open(&["tool/a"])).await;
            s.always(Azure, pattern, fault);
            job.ends(end).await;
            says(&s.gate().summary, &["may still be going"]);
            omits(&s.gate().title, &["retry"]);
            s.mend();
            s.sweep().await;
            assert_eq!(going(s), 0, "{keys}");
        });
    }
}

#[test]
fn a_sweep_leaves_the_runs_of_a_gate_that_failed_before_it_could_look_for_any() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.always(GitHub, "GET compare/*", refusal(403, "Resource not accessible"));
        s.always(Azure, "*", outage());
        s.run(&s.event("edited")).await;
        assert_eq!(s.gate().state(), "failure");
        s.mend();
        s.sweep().await;
        assert_eq!(going(s), 1);
    });
}

#[test]
fn a_run_that_had_lost_its_mark_is_marked_when_it_is_retried_and_cancelled_after_a_push() {
    play(RULES, async |s| {
        s.world().azure.keeps_trigger_info = false;
        s.always(Azure, "POST tags", refusal(403, "TF215106"));
        s.script(3, &[FAIL, HANG, PASS]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.mend();
        s.ends(&detached(s.comment("/azure-ci retry")), DETACHED).await;
        s.ends(&s.push(&["tool/b"]), PASSED).await;
        assert_eq!(s.runs(), ["3 failed canceled", "3 succeeded"]);
    });
}

#[test]
fn a_push_that_conflicts_has_the_former_heads_jenkins_build_cancelled() {
    play_on(JOB, "", async |s| {
        s.script(JOB, &[HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.commit("main", &["tool/b"]);
        s.push(&["tool/b"]);
        s.ends(&s.target_event("synchronize"), FAILED).await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn a_timeout_that_could_not_be_enforced_in_an_outage_is_said_and_left_for_the_sweep() {
    play(&rules_with("tool", "timeout: 5m"), async |s| {
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.always(Azure, "PATCH builds/*", outage());
        job.wait().await;
        assert_eq!(s.gate().state(), "failure");
        says(&s.gate().summary, &["may still be going"]);
        s.mend();
        s.sweep().await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn a_groups_run_without_any_mark_is_cancelled_when_the_group_leaves() {
    play(RULES, async |s| {
        s.world().azure.keeps_trigger_info = false;
        s.always(Azure, "POST tags", refusal(403, "TF215106"));
        s.script(3, &[HANG]);
        s.open(&["tool/a"]);
        let group = s.enqueue();
        s.run(&detached(group.clone())).await;
        s.world().git.branches.remove(&group.branch);
        s.sweep().await;
        assert_eq!(going(s), 0);
    });
}

#[test]
fn a_push_ends_the_former_heads_gate_although_that_has_no_run() {
    play(RULES, async |s| {
        s.always(Azure, "*", outage());
        s.run(&detached(s.open(&["tool/a"]))).await;
        let former = s.head();
        s.mend();
        s.run(&detached(s.push(&["tool/b"]))).await;
        assert_eq!(s.check_on(&former, GATE).state(), "cancelled");
    });
}
