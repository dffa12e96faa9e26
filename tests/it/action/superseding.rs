//! New pushes, closing, drafts, and jobs that are cancelled.

use super::story::*;

#[test]
fn a_push_ends_the_waiting_job_which_cancels_its_runs_in_case_no_other_comes() {
    play(RULES, async |s| {
        s.script(1, &[HANG, PASS]);
        let first = s.begin(&s.open(&["core/a"])).await;
        let pushed = s.push(&["core/b"]);
        first.ends(CANCELLED).await;
        assert!(s.latest(1).was_cancelled());
        s.ends(&pushed, PASSED).await;
        assert_eq!(s.runs(), ["1 canceled", "1 succeeded", "2 succeeded"]);
    });
}

#[test]
fn a_push_that_needs_no_run_or_breaks_the_rules_still_cancels_the_old_ones() {
    for (rules, end) in [("components: {other: {paths: x}}", NOTHING_TO_RUN), ("[", UNABLE)] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            s.begin(&s.open(&["tool/a"])).await.dies().await;
            s.ends(&s.push_files(&[(RULES_FILE, rules)]), end).await;
            assert_eq!(s.runs(), ["3 canceled"]);
        });
    }
}

#[test]
fn a_job_whose_event_is_out_of_date_queues_and_cancels_nothing() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        let late = s.open(&["tool/a"]);
        let current = s.begin(&s.push(&["tool/b"])).await;
        says(&s.does_nothing(&late).await.log, &["out of date"]);
        current.ends(PASSED).await;
    });
}

#[test]
fn an_event_that_is_ahead_of_the_api_is_not_out_of_date() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        let behind = s.event("opened").payload["pull_request"].clone();
        s.world().faults.times(5, GitHub, "GET pulls/1", Fault::Refuse(Reply::json(200, behind)));
        s.ends(&s.push(&["tool/b"]), PASSED).await;
    });
}

#[test]
fn a_head_that_comes_back_gets_its_cancelled_run_again() {
    play(RULES, async |s| {
        s.script(3, &[HANG, HANG, PASS]);
        let first = detached(s.open(&["tool/a"]));
        s.ends(&first, DETACHED).await;
        s.ends(&detached(s.push(&["tool/b"])), DETACHED).await;
        s.world().force_push(1, &first.head);
        s.ends(&s.event("synchronize"), PASSED).await;
    });
}

#[test]
fn closing_cancels_the_runs_of_that_pull_request_and_reopening_tries_them_again() {
    play(RULES, async |s| {
        s.script(3, &[HANG, HANG, PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        let waiting = s.begin(&s.open(&["tool/b"])).await;
        assert_eq!(s.run(&s.event("closed")).await.status, Some(0));
        waiting.ends(CANCELLED).await;
        assert_eq!(s.runs(), ["3 unfinished", "3 canceled"]);
        s.ends(&s.event("reopened"), PASSED).await;
    });
}

#[test]
fn closing_leaves_a_verdict_as_it_is() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.does_nothing(&s.event("closed")).await.status, Some(0));
    });
}

#[test]
fn a_late_job_for_closing_leaves_a_reopened_pull_request_alone() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        s.open(&["tool/a"]);
        let closed = s.event("closed");
        let reopened = s.begin(&s.event("reopened")).await;
        s.does_nothing(&closed).await;
        reopened.ends(PASSED).await;
    });
}

#[test]
fn a_draft_runs_unless_drafts_are_skipped() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        s.ends(&s.event("converted_to_draft"), PASSED).await;
    });
}

#[test]
fn a_skipped_draft_cancels_its_runs_until_it_is_ready() {
    play(RULES, async |s| {
        s.script(3, &[HANG, PASS]);
        let skip = |job: Job| job.input("drafts", "skip");
        let first = s.begin(&skip(s.open(&["tool/a"]))).await;
        s.ends(&skip(s.event("converted_to_draft")), ACTION_REQUIRED).await;
        first.ends(ACTION_REQUIRED).await;
        s.ends(&skip(s.comment("/azure-ci run all")), ACTION_REQUIRED).await;
        assert_eq!(s.runs(), ["3 canceled"]);
        s.ends(&skip(s.event("ready_for_review")), PASSED).await;
    });
}

#[test]
fn the_draft_state_is_read_live() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        let as_draft = s.event("converted_to_draft").input("drafts", "skip");
        s.event("ready_for_review");
        s.ends(&as_draft, PASSED).await;
    });
}

#[test]
fn a_cancelled_job_cancels_50_runs_and_ends_their_checks_within_seven_seconds() {
    play(&flat_rules(50), async |s| {
        s.world().runs.direct(|_| Some(HANG));
        let job = s.begin(&s.open(&["src/a"])).await;
        let began = s.now();
        job.interrupt();
        job.ends(CANCELLED).await;
        assert!(s.since(began) < seconds(7));
        assert!(s.world().runs.all.iter().all(Run::was_cancelled));
        assert!(s.world().github.checks.iter().all(|check| check.state() == "cancelled"));
    });
}

#[test]
fn a_job_cancelled_at_any_moment_leaves_no_run_going_and_no_check_pending() {
    for moment in (0..1200).step_by(25) {
        play(RULES, async |s| {
            s.world().runs.direct(|_| Some(HANG));
            let job = s.launch(&s.open(&["core/a", "tool/a"]));
            s.sleep(std::time::Duration::from_millis(moment)).await;
            job.interrupt();
            let log = job.wait().await.log;
            let world = s.world();
            assert!(world.runs.all.iter().all(Run::was_cancelled), "{moment} ms\n{log}");
            let states = Vec::from_iter(world.github.checks.iter().map(Check::state));
            assert!(states.iter().all(|it| *it == "cancelled"), "{moment} ms: {states:?}\n{log}");
        });
    }
}

#[test]
fn a_cancelled_job_does_what_it_can_in_time_when_one_service_hangs() {
    for hung in [Azure, GitHub] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            let job = s.begin(&s.open(&["tool/a"])).await;
            s.always(hung, "*", Fault::Delay(hours(1)));
            s.sleep(seconds(35)).await;
            let began = s.now();
            job.interrupt();
            job.wait().await;
            assert!(s.since(began) < seconds(7));
            assert_eq!((s.gate().state(), s.runs()), ("cancelled", vec!["3 canceled".into()]));
        });
    }
}

#[test]
fn a_cancelled_job_leaves_its_runs_to_a_newer_push_or_gate() {
    for is_push in [true, false] {
        play(&rules_with("tool", "reuse: 1h"), async |s| {
            s.script(3, &[PASS.after(minutes(5))]);
            let first = s.begin(&s.open(&["tool/a"]).input("poll-interval", "1h")).await;
            let next = if is_push { s.push(&["README.md"]) } else { s.event("edited") };
            let second = s.begin(&next).await;
            first.interrupt();
            assert_eq!(first.wait().await.status, Some(1));
            second.ends(PASSED).await;
            assert_eq!(s.runs(), ["3 succeeded"]);
        });
    }
}

#[test]
fn a_job_cancelled_while_a_reply_is_overdue_finds_and_ends_what_it_made() {
    for (service, pattern) in [(GitHub, "POST check-runs"), (Azure, "POST builds")] {
        play(RULES, async |s| {
            s.script(3, &[HANG]);
            s.once(service, pattern, Fault::Delay(hours(1)));
            let job = s.launch(&s.open(&["tool/a"]));
            s.sleep(seconds(10)).await;
            let began = s.now();
            job.interrupt();
            job.ends(CANCELLED).await;
            assert!(s.since(began) < seconds(7));
            assert!(s.world().runs.all.iter().all(Run::was_cancelled));
        });
    }
}

#[test]
fn a_job_with_nothing_to_run_leaves_the_runs_of_the_next_push_alone() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        s.once(GitHub, "PATCH", Fault::Delay(seconds(20)));
        let first = s.launch(&s.open(&["README.md"]));
        s.sleep(seconds(5)).await;
        s.ends(&s.push(&["tool/a"]), PASSED).await;
        first.ends(NOTHING_TO_RUN).await;
    });
}

#[test]
fn leaving_the_draft_state_does_not_restart_a_run_that_someone_cancelled() {
    play(RULES, async |s| {
        s.script(3, &[Script::ends(Outcome::Cancelled), PASS]);
        s.open(&["tool/a"]);
        s.ends(&s.event("converted_to_draft"), FAILED).await;
        s.ends(&s.event("ready_for_review"), FAILED).await;
    });
}
