//! Detaching, and the sweep that carries gates on.

use super::story::*;

#[test]
fn each_sweep_takes_one_step_and_the_last_ends_every_check() {
    play(RULES, async |s| {
        s.world().runs.direct(|_| Some(HANG));
        s.ends(&detached(s.open(&["core/a"])), DETACHED).await;
        says(&s.sweep().await.summary, &["#1", "unchanged"]);
        assert_eq!(s.runs(), ["1 unfinished"]);

        s.finish(1, Outcome::Succeeded);
        s.sweep().await;
        assert_eq!(s.runs(), ["1 succeeded", "2 unfinished"]);
        assert_eq!([s.gate().state(), s.check("core").state()], ["in_progress", "success"]);

        s.finish(2, Outcome::Failed);
        says(&s.sweep().await.summary, &["#1", "failure"]);
        assert_eq!([s.gate().state(), s.check("app").state()], ["failure", "failure"]);
        says(&s.sweep().await.summary, &["No gate needed anything"]);
    });
}

#[test]
fn a_job_that_may_detach_still_gives_a_verdict_that_comes_in_time() {
    play(RULES, async |s| {
        s.script(3, &[FAIL.after(minutes(5))]);
        s.ends(&detached(s.open(&["tool/a"])).input("wait", "10m"), FAILED).await;
    });
}

#[test]
fn a_gate_with_a_live_job_is_left_alone() {
    play(RULES, async |s| {
        s.script(1, &[HANG]);
        let job = s.begin(&s.open(&["core/a"]).input("poll-interval", "10m")).await;
        s.finish(1, Outcome::Succeeded);
        let sweep = s.world().on_sweep();
        s.does_nothing(&sweep).await;
        job.ends(PASSED).await;
    });
}

#[test]
fn merge_groups_pushes_and_schedules_are_carried_on_alike() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(hours(1))]);
        let (nightly, push) = (s.schedule(), s.commit("main", &["core/a"]));
        s.open(&["core/b"]);
        let group = s.enqueue();
        for job in [&nightly, &push, &group] {
            s.ends(&detached(job.clone()), DETACHED).await;
        }
        s.sleep(hours(2)).await;
        s.sweep().await;
        s.sweep().await;
        for (job, name) in
            [(nightly, "Azure CI (schedule)"), (push, "Azure CI (push)"), (group, GATE)]
        {
            assert_eq!(s.check_on(&job.head, name).state(), "success", "{name}");
            assert!(s.world().runs.of(2).iter().any(|run| run.commit == job.head));
        }
        assert_eq!(s.runs().len(), 7);
    });
}

#[test]
fn a_sweep_enforces_timeouts_and_makes_automatic_retries() {
    play(&rules_with("tool", "timeout: 2h, retries: 1"), async |s| {
        s.script(3, &[FAIL.after(hours(1)), HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        for runs in ["3 failed unfinished", "3 failed unfinished", "3 failed canceled"] {
            s.sleep(minutes(90)).await;
            s.sweep().await;
            assert_eq!(s.runs(), [runs]);
        }
        assert_eq!([s.gate().state(), s.check("tool").state()], ["failure", "timed_out"]);
    });
}

#[test]
fn a_sweep_cancels_what_a_closed_pull_request_left() {
    play(RULES, async |s| {
        s.script(1, &[HANG]);
        s.ends(&detached(s.open(&["core/a"])), DETACHED).await;
        s.event("closed");
        s.sweep().await;
        assert_eq!(s.runs(), ["1 canceled"]);
        assert_eq!([s.gate().state(), s.check("app").state()], ["cancelled"; 2]);
    });
}

#[test]
fn a_sweep_cancels_what_a_vanished_merge_group_left() {
    play(RULES, async |s| {
        s.script(1, &[HANG]);
        s.open(&["core/a"]);
        let group = detached(s.enqueue());
        s.ends(&group, DETACHED).await;
        s.world().git.branches.remove(&group.branch);
        s.sweep().await;
        assert_eq!(s.runs(), ["1 canceled"]);
        assert_eq!(s.check_on(&group.head, GATE).state(), "cancelled");
    });
}

#[test]
fn a_new_push_ends_the_detached_gate_before_it() {
    play(RULES, async |s| {
        s.script(3, &[HANG, PASS]);
        let first = detached(s.open(&["tool/a"]));
        s.ends(&first, DETACHED).await;
        s.ends(&s.push(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["3 canceled", "3 succeeded"]);
        assert_eq!(s.check_on(&first.head, GATE).state(), "cancelled");
    });
}

#[test]
fn a_sweep_keeps_the_gates_own_rules_approval_requests_and_inputs() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(hours(1))]);
        s.ends(&s.open_fork(&["app/a"]), ACTION_REQUIRED).await;
        let approval = s.comment(&format!("/azure-ci run {} core", s.head()));
        s.ends(&detached(approval).input("per-run-checks", "none"), DETACHED).await;
        s.world().git.commit("main", &[(RULES_FILE, &RULES.replace("pipeline: 2", "pipeline: 9"))]);
        s.sleep(hours(2)).await;
        s.sweep().await;
        s.sweep().await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
        assert_eq!(s.gate().state(), "success");
        assert!(s.world().github.checks.iter().all(|check| check.name == GATE));
    });
}

#[test]
fn a_sweep_never_starts_an_unapproved_fork() {
    play(RULES, async |s| {
        s.once(GitHub, "GET permission", Fault::Delay(minutes(1)));
        s.begin(&s.open_fork(&["core/a"])).await.dies().await;
        s.sweep().await;
        assert_eq!(s.gate().state(), "action_required");
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_detached_gate_whose_run_was_deleted_fails() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.world().runs.all[0].deleted = true;
        s.sweep().await;
        assert_eq!(s.gate().state(), "failure");
    });
}

#[test]
fn a_sweep_runs_on_any_event_and_only_for_its_own_check_name() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(hours(1))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.sleep(hours(2)).await;
        let mut sweep = s.world().on_sweep();
        sweep.event = "repository_dispatch";
        s.does_nothing(&sweep.clone().input("check-name", "Other")).await;
        assert_eq!(s.run(&sweep.rerun()).await.status, Some(0));
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn a_pass_after_the_timeout_has_timed_out_until_someone_asks_again() {
    for (takes, conclusion) in [(hours(1), "success"), (hours(3), "failure")] {
        play(&rules_with("tool", "timeout: 2h"), async |s| {
            s.script(3, &[PASS.after(takes)]);
            s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
            s.sleep(hours(4)).await;
            s.sweep().await;
            assert_eq!(s.gate().state(), conclusion);
            s.ends(&s.comment("/azure-ci retry"), PASSED).await;
            s.ends(&s.event("edited"), PASSED).await;
            assert_eq!(s.runs(), ["3 succeeded"]);
        });
    }
}

#[test]
fn a_detached_gate_is_carried_on_while_the_rest_of_its_workflow_still_runs() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(10))]);
        let job = detached(s.open(&["tool/a"]));
        s.ends(&job, DETACHED).await;
        s.world().github.jobs.get_mut(&job.id).unwrap().ended = None;
        s.sleep(minutes(15)).await;
        s.sweep().await;
        assert_eq!(s.gate().state(), "success");
    });
}

#[test]
fn a_gate_that_nothing_leads_to_is_found_in_time() {
    play(RULES, async |s| {
        s.once(GitHub, "GET compare/*", Fault::Delay(minutes(1)));
        s.begin(&s.open(&["README.md"])).await.dies().await;
        let head = s.head();
        s.world().github.jobs.clear();
        s.sleep(minutes(1)).await;
        (0..110).for_each(|_| _ = s.open(&["README.md"]));
        for _ in 0..100 {
            if s.check_on(&head, GATE).state() == "neutral" {
                return;
            }
            s.sweep().await;
        }
        panic!("a hundred sweeps did not find it");
    });
}
