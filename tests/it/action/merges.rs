//! The merge commit: late, stale, remade, conflicting, or into another branch.

use super::story::*;

#[test]
fn the_gate_is_opened_before_the_wait_for_a_merge_commit() {
    play(RULES, async |s| {
        s.world().github.merge_lag = minutes(2);
        s.open(&["tool/a"]);
        let job = s.begin(&s.target_event("opened")).await;
        assert_eq!((s.gate().state(), s.runs().len()), ("in_progress", 0));
        job.ends(PASSED).await;
    });
}

#[test]
fn the_wait_for_a_merge_commit_ends_after_five_minutes() {
    play(RULES, async |s| {
        s.world().github.merge_lag = hours(1);
        s.open(&["tool/a"]);
        let began = s.now();
        s.ends(&s.target_event("opened"), UNABLE).await;
        assert_eq!(s.since(began).as_secs() / 60, 5);
        says(&s.gate().summary, &["no merge commit"]);
    });
}

#[test]
fn the_merge_of_an_earlier_head_is_never_built() {
    play(RULES, async |s| {
        let stale = s.open(&["README.md"]).sha;
        s.world().github.merge_lag = minutes(1);
        let job = s.push(&["tool/a"]);
        assert_eq!(job.sha, stale);
        s.ends(&job, PASSED).await;
        assert_eq!(s.latest(3).commit, s.merge());
    });
}

#[test]
fn a_conflict_fails_the_gate_although_the_old_merge_lingers() {
    play(RULES, async |s| {
        s.open(&["tool/a"]);
        s.commit("main", &["tool/a"]);
        s.remake_merge();
        s.ends(&s.target_event("edited"), FAILED).await;
        says(&s.gate().summary, &["conflict"]);
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_conflict_that_arises_between_two_runs_fails_the_gate() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(5))]);
        let job = s.begin(&s.open(&["core/a"])).await;
        s.commit("main", &["core/a"]);
        s.remake_merge();
        job.ends(FAILED).await;
        says(&s.gate().summary, &["conflict"]);
        assert_eq!(s.runs(), ["1 succeeded"]);
    });
}

#[test]
fn a_merge_that_is_remade_between_two_runs_is_built_by_the_second_only() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(5))]);
        let job = s.begin(&s.open(&["core/a"])).await;
        let first = s.merge();
        s.commit("main", &["tool/a"]);
        s.remake_merge();
        job.ends(PASSED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
        assert_eq!([s.latest(1).commit, s.latest(2).commit], [first, s.merge()]);
    });
}

#[test]
fn a_merge_that_is_remade_just_as_a_run_is_queued_is_read_again() {
    play(RULES, async |s| {
        s.world().faults.before(Azure, "POST builds", |world| world.remake_merge(1));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!((s.runs().len(), s.latest(3).commit), (1, s.merge()));
    });
}

#[test]
fn a_rerun_builds_todays_merge_and_not_the_one_in_its_event() {
    play(RULES, async |s| {
        s.script(1, &[FAIL, PASS]);
        let job = s.open(&["core/a"]);
        s.ends(&job, FAILED).await;
        s.commit("main", &["tool/a"]);
        s.remake_merge();
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.latest(2).commit, s.merge());
    });
}

#[test]
fn another_target_ends_the_waiting_job_and_the_next_builds_anew() {
    play(RULES, async |s| {
        s.script(3, &[HANG, PASS]);
        s.commit("release", &["NOTES.md"]);
        let first = s.begin(&s.open(&["tool/a"])).await;
        let edited = s.retarget("release");
        first.ends(CANCELLED).await;
        s.sleep(minutes(1)).await;
        assert_eq!(s.runs(), ["3 canceled"]);

        s.ends(&edited, PASSED).await;
        assert_eq!(s.runs(), ["3 canceled", "3 succeeded"]);
        assert_eq!(s.latest(3).commit, s.merge());
    });
}

#[test]
fn a_pass_for_the_former_target_does_not_stand_even_while_its_merge_is_still_offered() {
    play(RULES, async |s| {
        s.script(3, &[PASS, FAIL]);
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        s.commit("release", &["NOTES.md"]);
        s.world().github.merge_lag = minutes(2);
        let job = s.begin(&s.retarget("release")).await;
        assert_eq!(s.gate().state(), "in_progress");
        job.ends(FAILED).await;
        assert_eq!(s.latest(3).commit, s.merge());
    });
}

#[test]
fn another_target_brings_another_diff() {
    play(RULES, async |s| {
        s.commit("release", &["NOTES.md"]);
        s.commit("main", &["tool/a"]);
        s.ends(&s.open(&["README.md"]), NOTHING_TO_RUN).await;
        s.ends(&s.retarget("release"), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn the_job_for_the_former_target_does_not_spoil_the_new_gate() {
    play(RULES, async |s| {
        s.script(3, &[HANG, PASS]);
        s.commit("release", &["NOTES.md"]);
        let first = s.begin(&s.open(&["tool/a"]).input("poll-interval", "5m")).await;
        s.ends(&s.retarget("release"), PASSED).await;
        assert_eq!(first.wait().await.status, Some(1));
        assert_eq!([s.gate().state(), s.check("tool").state()], ["success"; 2]);
    });
}

#[test]
fn going_back_to_the_first_target_revives_what_was_cancelled() {
    play(RULES, async |s| {
        s.script(3, &[HANG, HANG, PASS]);
        s.commit("release", &["NOTES.md"]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.ends(&detached(s.retarget("release")), DETACHED).await;
        s.ends(&s.retarget("main"), PASSED).await;
    });
}

#[test]
fn a_job_that_comes_before_the_one_for_the_new_target_does_not_build_the_former_merge() {
    for had_a_gate in [true, false] {
        play(RULES, async |s| {
            let opened = s.open(&["tool/a"]);
            if had_a_gate {
                s.ends(&opened, PASSED).await;
            }
            s.commit("release", &["NOTES.md"]);
            s.world().github.merge_lag = minutes(2);
            let edited = s.retarget("release");
            let early = s.begin(&s.target_event("labeled")).await;
            s.ends(&edited, PASSED).await;
            early.ends(PASSED).await;
            assert_eq!(s.latest(3).commit, s.merge());
        });
    }
}

#[test]
fn a_job_that_waits_for_nothing_still_waits_for_its_merge_commit() {
    play(RULES, async |s| {
        s.world().github.merge_lag = minutes(1);
        s.script(3, &[HANG]);
        s.open(&["tool/a"]);
        s.ends(&detached(s.target_event("opened")), DETACHED).await;
        assert_eq!(s.runs(), ["3 unfinished"]);
    });
}
