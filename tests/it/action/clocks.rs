//! Services whose clocks differ from the runner's.

use jiff::SignedDuration;

use super::{
    other_systems::{JOB, WORKFLOW, play_on, results},
    story::*,
};

const FAR: [SignedDuration; 2] = [SignedDuration::from_hours(-3), SignedDuration::from_hours(3)];

/// Plays it on each system, with that system's clock far behind and far ahead.
fn play_skewed(keys: &str, story: impl AsyncFn(&Story, &str)) {
    for (pipeline, service) in [("3", Azure), (JOB, Jenkins), (WORKFLOW, GitHub)] {
        for ahead in FAR {
            println!("{service:?} is {ahead} ahead");
            let skewed = async |s: &Story| {
                s.world().skew(service, ahead);
                story(s, pipeline).await;
            };
            match service {
                Azure => play(&rules_with("tool", keys), skewed),
                _ => play_on(pipeline, keys, skewed),
            }
        }
    }
}

#[test]
fn a_timeout_comes_neither_early_nor_late() {
    play_skewed("timeout: 30m", async |s, pipeline| {
        s.script(pipeline, &[HANG]);
        let began = s.now();
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        assert!((minutes(29)..minutes(32)).contains(&s.since(began)), "{:?}", s.since(began));
    });
}

#[test]
fn a_later_job_finds_a_pushs_run_by_its_mark_alone() {
    play_skewed("timeout: 30m", async |s, pipeline| {
        s.script(pipeline, &[PASS.after(minutes(8))]);
        let job = s.commit("main", &["tool/a"]);
        s.begin(&job).await.dies().await;
        s.world().github.checks.clear();
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(results(s), ["succeeded"]);
    });
}

#[test]
fn a_run_whose_reply_was_lost_is_adopted_however_little_the_clocks_differ() {
    for behind in [300, 900, 1500, 2900, 600_000] {
        play(RULES, async |s| {
            s.world().skew(Azure, SignedDuration::from_millis(-behind));
            s.world().azure.keeps_trigger_info = false;
            s.once(Azure, "POST builds", Fault::LoseReply);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            assert_eq!(s.runs(), ["3 succeeded"], "{behind}");
        });
    }
}

#[test]
fn a_retry_in_place_has_its_whole_time() {
    for ahead in FAR {
        play(&rules_with("tool", "retries: 1, timeout: 30m"), async |s| {
            s.world().skew(Azure, ahead);
            s.script(3, &[FAIL.after(minutes(20)), PASS.after(minutes(20))]);
            s.ends(&s.open(&["tool/a"]), PASSED).await;
        });
    }
}

#[test]
fn a_quota_resets_and_an_apps_token_lives_by_githubs_clock() {
    for ahead in FAR {
        play(RULES, async |s| {
            s.world().skew(GitHub, ahead);
            s.script(3, &[PASS.after(minutes(90))]);
            let reset = s.now() + minutes(20) + ahead;
            let used_up = crate::fakes::github::error(403, "API rate limit exceeded")
                .header("x-ratelimit-remaining", 0)
                .header("x-ratelimit-reset", reset.as_second());
            s.once(GitHub, "POST check-runs", Fault::Refuse(used_up));
            let began = s.now();
            s.ends(&s.open(&["tool/a"]).with_app(), PASSED).await;
            let waited = s.latest(3).queued_at().duration_since(began).unsigned_abs();
            assert!((minutes(19)..minutes(21)).contains(&waited), "{waited:?}");
            assert!(s.count(GitHub, "POST access_tokens") <= 3);
        });
    }
}
