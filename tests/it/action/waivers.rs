//! `/azure-ci waive`: a failure passes only if a person signs for it.

use super::story::*;

const REASON: &str = "The rack is being moved.";

fn play_failed(story: impl AsyncFnOnce(&Story)) {
    play(&format!("waivers: maintain\n{RULES}"), async |s| {
        s.world().github.permissions.insert("lead".into(), "maintain");
        s.script(1, &[FAIL]);
        s.ends(&s.open(&["core/a"]), FAILED).await;
        story(s).await;
    });
}

fn waive(s: &Story, names: &str) -> Job {
    s.comment_by("lead", &format!("/azure-ci waive {} {names}\r\n{REASON}", s.head()))
}

#[test]
fn a_waiver_frees_the_dependants_retries_nothing_and_survives_edits_and_sweeps() {
    play_failed(async |s| {
        says(&s.gate().summary, &[&format!("/azure-ci waive {} core", s.head())]);
        s.script(2, &[PASS.after(minutes(5))]);
        s.ends(&detached(waive(s, "core")), DETACHED).await;
        s.sleep(minutes(10)).await;
        s.sweep().await;
        assert_eq!(s.gate().state(), "success");
        s.ends(&s.event("edited"), PASSED).await;
        says(&s.gate().summary, &["lead", REASON]);
        assert_eq!(s.runs(), ["1 failed", "2 succeeded"]);
    });
}

#[test]
fn a_mistaken_waiver_gets_a_reply_and_changes_nothing() {
    play_failed(async |s| {
        let head = s.head();
        for (author, body) in [
            ("lead", format!("{} core\n{REASON}", "7".repeat(40))),
            ("lead", format!("{} core\n{REASON}", &head[..7])),
            ("lead", format!("{head} cor\n{REASON}")),
            ("lead", format!("{head}\n{REASON}")),
            ("lead", format!("{head} core\n  \n")),
            (MAINTAINER, format!("{head} core\n{REASON}")),
        ] {
            let (gate, replies) = (s.gate().id, s.world().github.comments.len());
            s.run(&s.comment_by(author, &format!("/azure-ci waive {body}"))).await;
            assert_eq!(
                (s.gate().id, s.world().github.comments.len()),
                (gate, replies + 1),
                "{body}"
            );
        }
        assert_eq!(s.runs(), ["1 failed"]);
    });
}

#[test]
fn a_pull_request_cannot_turn_waivers_on_for_itself() {
    play(RULES, async |s| {
        s.world().github.permissions.insert("lead".into(), "admin");
        s.script(3, &[FAIL]);
        s.world().open_pull(&[(RULES_FILE, &format!("waivers: write\n{RULES}")), ("tool/a", "x")]);
        s.ends(&s.event("opened"), FAILED).await;
        omits(&s.gate().summary, &["/azure-ci waive"]);
        s.run(&waive(s, "tool")).await;
        assert_eq!(s.gate().state(), "failure");
    });
}

#[test]
fn a_waiver_reaches_no_later_push_no_other_target_and_no_merge_queue() {
    let later: [fn(&Story) -> Job; 3] =
        [|s| s.push(&["notes.md"]), |s| s.retarget("release"), Story::enqueue];
    for event in later {
        play_failed(async |s| {
            s.commit("release", &["notes.md"]);
            s.ends(&waive(s, "core"), PASSED).await;
            s.ends(&event(s), FAILED).await;
        });
    }
}

#[test]
fn a_waiver_covers_only_runs_that_had_already_failed() {
    play_failed(async |s| {
        s.script(2, &[FAIL]);
        s.ends(&waive(s, "core app"), FAILED).await;
        s.ends(&s.event("edited"), FAILED).await;
        s.ends(&waive(s, "app"), PASSED).await;
    });
}

#[test]
fn a_waiver_approves_no_fork() {
    play(&format!("waivers: write\n{RULES}"), async |s| {
        s.world().github.permissions.insert("lead".into(), "write");
        s.ends(&s.open_fork(&["tool/a"]), ACTION_REQUIRED).await;
        s.run(&waive(s, "tool")).await;
        assert!(s.runs().is_empty() && !s.gate().lets_through());
    });
}

#[test]
fn a_waiver_revives_what_fail_fast_cancelled_for_that_failure() {
    play(&format!("waivers: write\nfail-fast: true\n{RULES}"), async |s| {
        s.world().github.permissions.insert("lead".into(), "write");
        s.script(2, &[HANG, PASS]);
        s.script(3, &[FAIL.after(minutes(1))]);
        s.ends(&s.open(&["app/a", "tool/a"]), FAILED).await;
        s.ends(&waive(s, "tool"), PASSED).await;
    });
}

#[test]
fn the_reason_stays_text() {
    play_failed(async |s| {
        let body = format!("/azure-ci waive {} core\n```\n@team <img>\n::error::x", s.head());
        let ended = s.ends(&s.comment_by("lead", &body), PASSED).await;
        says(&s.gate().summary, &["````text\n```\n@team <img>\n::error::x\n````"]);
        omits(&ended.log, &["\n::error::x"]);
    });
}

/// Rules in which `lead` may waive, with these keys for `tool`.
fn play_with(keys: &str, story: impl AsyncFnOnce(&Story)) {
    play(&format!("waivers: write\n{}", rules_with("tool", keys)), async |s| {
        s.world().github.permissions.insert("lead".into(), "write");
        story(s).await;
    });
}

#[test]
fn a_waiver_of_azures_late_run_does_not_cover_its_next_one() {
    play_with("started-by: azure, timeout: 5m", async |s| {
        s.script(3, &[PASS.after(minutes(6)), FAIL]);
        let job = s.open(&["tool/a"]);
        let run = s.world().pull_request_build(3, 1);
        s.world().queue(run.clone(), None);
        s.sleep(minutes(7)).await;
        s.ends(&job, FAILED).await;
        s.ends(&waive(s, "tool"), PASSED).await;
        s.sleep(minutes(5)).await;
        s.world().queue(run, None);
        s.ends(&s.event("edited"), FAILED).await;
    });
}

#[test]
fn a_waiver_does_not_cover_a_restart_that_failed_while_no_job_watched() {
    play_with("retries: 0", async |s| {
        s.script(3, &[FAIL.after(minutes(1))]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        s.ends(&waive(s, "tool"), PASSED).await;
        s.world().attempt(9001, None);
        s.sleep(minutes(5)).await;
        s.ends(&s.event("edited"), FAILED).await;
    });
}

#[test]
fn a_waived_run_spends_no_retry_and_no_earlier_request_to_rebuild() {
    for asks_to_rebuild in [false, true] {
        play_with(if asks_to_rebuild { "retries: 0" } else { "retries: 1" }, async |s| {
            s.script(3, &[FAIL.after(minutes(5))]);
            s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
            if asks_to_rebuild {
                s.ends(&s.comment("/azure-ci run tool"), FAILED).await;
            }
            s.sleep(minutes(10)).await;
            s.ends(&waive(s, "tool"), PASSED).await;
            s.ends(&s.comment("/azure-ci retry"), PASSED).await;
            assert_eq!(s.runs(), ["3 failed"]);
        });
    }
}
