//! Nothing of a stranger's runs until someone who can write approves that very commit.

use super::story::*;

#[test]
fn a_fork_runs_once_a_maintainer_comments_the_line_that_the_gate_prints() {
    play(RULES, async |s| {
        s.ends(&s.open_fork(&["tool/a"]), ACTION_REQUIRED).await;
        assert!(s.runs().is_empty());
        let summary = s.gate().summary;
        let line = summary.lines().find(|line| line.starts_with("/azure-ci run")).unwrap();
        s.ends(&s.comment(line), PASSED).await;
        s.ends(&s.target_event("edited"), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn nothing_else_approves() {
    play(RULES, async |s| {
        let job = s.open_fork(&["tool/a"]);
        s.world().github.permissions.insert("reader".into(), "read");
        s.ends(&job, ACTION_REQUIRED).await;
        let head = s.head();
        for attempt in [
            job.rerun(),
            s.target_event("labeled").input("components", "all"),
            s.comment("/azure-ci retry"),
            s.comment("/azure-ci run"),
            s.comment("/azure-ci run all"),
            s.comment(&format!("/azure-ci run {}", &head[..39])),
            s.comment(&format!("/azure-ci run {}", s.merge())),
            s.comment(&format!("/azure-ci retry {head}")),
            s.comment(&format!("> /azure-ci run {head}")),
            s.comment_by("stranger", &format!("/azure-ci run {head}")),
            s.comment_by("reader", &format!("/azure-ci run {head}")),
        ] {
            s.run(&attempt).await;
            assert_eq!((s.gate().state(), s.runs().len()), ("action_required", 0));
        }
    });
}

#[test]
fn a_fork_needs_no_approval_for_an_empty_plan_or_if_its_owner_can_write() {
    play(RULES, async |s| {
        s.ends(&s.open_fork(&["README.md"]), NOTHING_TO_RUN).await;
        s.world().github.permissions.insert("stranger".into(), "write");
        s.ends(&s.open_fork(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn a_permission_that_cannot_be_read_approves_nothing() {
    play(RULES, async |s| {
        s.always(GitHub, "GET permission", outage());
        s.ends(&s.open_fork(&["tool/a"]), UNABLE).await;
        assert_eq!(s.does_nothing(&s.approve()).await.status, Some(2));
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_push_cancels_a_forks_runs_before_it_waits_for_anything_and_needs_its_own_approval() {
    play(&rules_with("tool", "reuse: 24h"), async |s| {
        s.script(3, &[HANG]);
        s.open_fork(&["tool/a"]);
        s.ends(&detached(s.approve()), DETACHED).await;
        s.world().github.merge_lag = minutes(2);
        let job = s.begin(&s.push(&["README.md"])).await;
        assert_eq!(s.runs(), ["3 canceled"]);
        job.ends(ACTION_REQUIRED).await;
    });
}

#[test]
fn an_approval_that_a_push_overtakes_starts_nothing() {
    play(RULES, async |s| {
        s.open_fork(&["tool/a"]);
        let approval = s.approve();
        s.push(&["tool/b"]);
        s.run(&approval).await;

        s.world().faults.before(GitHub, "GET compare/*", |world| _ = world.push(1, &[("x", "")]));
        s.ends(&s.approve(), CANCELLED).await;
        assert!(s.runs().is_empty());
    });
}

#[test]
fn an_approval_is_for_one_target_even_when_its_job_is_rerun() {
    play(RULES, async |s| {
        s.commit("release", &["NOTES.md"]);
        s.open_fork(&["tool/a"]);
        let approval = s.approve();
        s.ends(&approval, PASSED).await;
        s.ends(&s.retarget("release"), ACTION_REQUIRED).await;
        s.run(&approval.rerun()).await;
        assert_eq!((s.gate().state(), s.runs().len()), ("action_required", 1));
        s.ends(&s.approve(), PASSED).await;
    });
}

#[test]
fn an_approval_in_another_apps_check_is_not_inherited() {
    play(RULES, async |s| {
        s.open_fork(&["tool/a"]);
        s.ends(&s.approve(), PASSED).await;
        s.ends(&s.target_event("edited").with_app(), ACTION_REQUIRED).await;
    });
}

#[test]
fn a_forks_own_rules_are_never_in_force() {
    play(RULES, async |s| {
        s.open_fork(&["tool/a"]);
        let job = s.push_files(&[(RULES_FILE, &RULES.replace("pipeline: 3", "pipeline: 9"))]);
        s.ends(&job, ACTION_REQUIRED).await;
        s.ends(&s.approve(), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_forks_pull_request_job_fails_and_says_why() {
    play(RULES, async |s| {
        s.open_fork(&["tool/a"]);
        let ended = s.run(&s.event("opened")).await;
        assert_eq!((ended.status, s.runs().len()), (Some(2), 0));
        says(&ended.log, &["::error::", "fork", "pull_request_target"]);
    });
}

#[test]
fn a_fork_that_was_deleted_is_still_a_fork() {
    play(RULES, async |s| {
        let job = s.open_fork(&["tool/a"]);
        let mut pull = job.payload["pull_request"].clone();
        pull["head"]["repo"] = serde_json::Value::Null;
        s.always(GitHub, "GET pulls/1", Fault::Refuse(Reply::json(200, pull)));
        s.ends(&job, ACTION_REQUIRED).await;
    });
}

#[test]
fn a_forks_passed_run_is_reused_once_the_next_push_is_approved() {
    play(&rules_with("tool", "reuse: 24h"), async |s| {
        s.open_fork(&["tool/a"]);
        s.ends(&s.approve(), PASSED).await;
        s.ends(&s.push(&["app/a"]), ACTION_REQUIRED).await;
        s.ends(&s.approve(), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded", "2 succeeded"]);
    });
}

#[test]
fn a_forks_unfinished_run_is_not_reused_even_if_it_cannot_be_cancelled() {
    play(&rules_with("tool", "reuse: 24h"), async |s| {
        s.script(3, &[PASS.after(hours(1)), FAIL]);
        s.open_fork(&["tool/a"]);
        s.ends(&detached(s.approve()), DETACHED).await;
        s.always(Azure, "PATCH builds/*", refusal(403, "TF215106: Access denied."));
        s.push(&["README.md"]);
        s.ends(&s.approve(), FAILED).await;
    });
}
