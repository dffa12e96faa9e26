//! Never twice, and never someone else's.

use super::story::*;
use crate::fakes::azure::CALLER;

/// What the action would queue for `tool`, less its marks.
fn twin(s: &Story) -> Run {
    Run {
        pipeline: "3".into(),
        git_ref: "refs/pull/1/merge".into(),
        commit: s.merge(),
        caller: CALLER.into(),
        ..Run::default()
    }
}

#[test]
fn a_run_whose_reply_was_lost_is_adopted_however_late_it_is_listed_or_marked() {
    let faults = [Fault::LoseReply, Fault::Replace(Reply::html(502, "")), Fault::Delay(hours(1))];
    for fault in faults {
        for keeps_trigger_info in [true, false] {
            play(&rules_with("tool", "parameters: {a: b}, variables: {c: d}"), async |s| {
                s.world().azure.keeps_trigger_info = keeps_trigger_info;
                s.world().azure.lists_parameters = false;
                s.world().runs.list_lag = seconds(20);
                s.once(Azure, "POST builds", fault.clone());
                s.ends(&s.open(&["tool/a"]), PASSED).await;
                assert_eq!(s.runs(), ["3 succeeded"]);
            });
        }
    }
}

#[test]
fn a_request_that_never_arrived_is_sent_again() {
    play(RULES, async |s| {
        s.once(Azure, "POST builds", Fault::LoseRequest);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_run_that_turns_up_after_it_was_queued_again_stands_as_the_older() {
    for keeps_trigger_info in [true, false] {
        play(RULES, async |s| {
            s.world().azure.keeps_trigger_info = keeps_trigger_info;
            s.script(3, &[PASS.after(minutes(10))]);
            s.world().runs.list_lag = minutes(3);
            s.once(Azure, "POST builds", Fault::LoseReply);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            assert_eq!(s.runs(), ["3 succeeded", "3 canceled"]);
        });
    }
}

#[test]
fn a_rerun_adopts_what_a_job_killed_after_any_request_had_queued() {
    for calls in 1..30 {
        play(RULES, async |s| {
            s.world().runs.direct(|_| Some(PASS.after(seconds(15))));
            s.world().azure.keeps_trigger_info = false;
            let job = s.open(&["core/a"]);
            let first = s.launch(&job);
            first.kill_after(calls);
            first.wait().await;
            s.ends(&job.rerun(), PASSED).await;
            assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"], "after {calls}");
            assert!(s.world().github.checks.iter().all(|check| check.conclusion.is_some()));
        });
    }
}

#[test]
fn an_unmarked_run_is_ours_only_if_everything_agrees() {
    type Change = fn(&mut Run, &World);
    let changes: [(Change, bool); 6] = [
        (|_, _| {}, true),
        (|run, _| run.caller = "someone".into(), false),
        (|run, _| run.git_ref = "refs/pull/1/head".into(), false),
        (|run, world| run.commit = world.git.tip("main"), false),
        (|run, _| run.parameters = [("skipTests".into(), "true".into())].into(), false),
        (|run, _| run.variables = [("skipTests".into(), "true".into())].into(), false),
    ];
    for (change, is_ours) in changes {
        play(RULES, async |s| {
            s.script(3, &[PASS, FAIL]);
            let job = s.open(&["tool/a"]);
            let mut run = twin(s);
            s.once(Azure, "POST builds", Fault::LoseRequest);
            s.world().faults.before(Azure, "POST builds", move |world| {
                change(&mut run, world);
                world.queue(run, None);
            });
            s.ends(&job, if is_ours { PASSED } else { FAILED }).await;
            assert_eq!(s.world().runs.all[0].tags.is_empty(), !is_ours);
        });
    }
}

#[test]
fn a_twin_from_before_the_first_gate_is_neither_adopted_nor_cancelled() {
    play(RULES, async |s| {
        s.script(3, &[HANG, FAIL]);
        let job = s.open(&["tool/a"]);
        let run = twin(s);
        s.world().queue(run, None);
        s.sleep(minutes(1)).await;
        s.once(Azure, "POST builds", Fault::LoseRequest);
        s.ends(&job, FAILED).await;
        s.run(&s.event("closed")).await;
        assert_eq!(s.runs(), ["3 unfinished", "3 failed"]);
    });
}

#[test]
fn another_check_name_has_runs_of_its_own() {
    play(RULES, async |s| {
        s.script(3, &[HANG, FAIL, PASS]);
        s.run(&detached(s.open(&["tool/a"])).input("check-name", "Other")).await;
        s.ends(&s.event("opened"), FAILED).await;
        s.ends(&s.push(&["tool/a"]), PASSED).await;
        assert_eq!(s.runs(), ["3 unfinished", "3 failed", "3 succeeded"]);
    });
}

#[test]
fn a_run_that_cannot_be_tagged_is_still_adopted_by_a_rerun() {
    play(RULES, async |s| {
        s.world().azure.keeps_trigger_info = false;
        s.always(Azure, "POST tags", refusal(403, "TF215106: Access denied."));
        let job = s.open(&["tool/a"]);
        says(&s.ends(&job, PASSED).await.log, &["::warning::", "tagged"]);
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn of_two_jobs_that_race_one_run_counts_and_both_end_with_its_verdict() {
    for gap in [0, 60, 150, 300, 450, 600] {
        play(RULES, async |s| {
            s.script(3, &[FAIL.after(minutes(3))]);
            let first = s.launch(&s.open(&["tool/a"]));
            s.sleep(std::time::Duration::from_millis(gap)).await;
            let second = s.launch(&s.event("labeled"));
            s.sleep(minutes(5)).await;
            second.ends(FAILED).await;
            first.ends(FAILED).await;
            let runs = s.runs();
            assert!(runs == ["3 failed"] || runs == ["3 failed", "3 canceled"], "{gap}: {runs:?}");
        });
    }
}

#[test]
fn the_newest_gate_owns_the_head_and_adopts_its_runs_although_the_merge_was_remade() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(5))]);
        let first = s.begin(&s.open(&["core/a"])).await;
        s.commit("main", &["tool/a"]);
        s.remake_merge();
        let edited = s.event("edited");
        s.ends(&edited, PASSED).await;
        first.ends(PASSED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
        assert_eq!(s.latest(2).latest().asked_by, Some(edited.id));
    });
}

#[test]
fn a_check_of_the_gates_name_by_another_app_or_without_our_id_is_not_a_gate() {
    play(RULES, async |s| {
        s.script(3, &[FAIL.after(minutes(5))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        let passed =
            Check { status: "completed".into(), conclusion: Some("success".into()), ..s.gate() };
        s.world().github.add_check(Check { app: 99, ..passed.clone() });
        s.world().github.add_check(Check { external_id: String::new(), ..passed });
        assert_eq!(job.wait().await.status, Some(1));
        assert_eq!(s.world().github.checks[0].state(), "failure");
    });
}

#[test]
fn two_pull_requests_with_one_head_each_have_their_own_runs() {
    play(RULES, async |s| {
        s.script(3, &[PASS, FAIL]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        let head = s.head();
        s.open(&[]);
        s.world().force_push(2, &head);
        s.ends(&s.event("opened"), FAILED).await;
    });
}

#[test]
fn an_older_job_leaves_the_newer_gates_checks_and_runs_as_they_are() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(10))]);
        let first = s.begin(&s.open(&["tool/a"]).input("wait", "3m")).await;
        let second = s.begin(&s.event("edited")).await;
        assert_eq!(first.wait().await.outputs["conclusion"], "timed_out");
        assert_eq!([s.gate().state(), s.check("tool").state()], ["in_progress"; 2]);
        second.ends(PASSED).await;
    });
}

#[test]
fn a_run_is_marked_before_its_job_leaves_although_tagging_failed_at_first() {
    play(RULES, async |s| {
        s.world().azure.keeps_trigger_info = false;
        s.script(3, &[HANG, PASS]);
        s.world().faults.times(7, Azure, "POST tags", outage());
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.ends(&s.push(&["tool/b"]), PASSED).await;
        assert_eq!(s.runs(), ["3 canceled", "3 succeeded"]);
    });
}
