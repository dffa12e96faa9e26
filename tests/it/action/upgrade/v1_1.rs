//! Gates that release 1.1.0 left: with a waiver, a run of Azure's own, a commit status, and marks that
//! say what a run was given and when it times out.

use std::path::Path;

use super::snapshot::{self, restore};
use super::{runs_at_the_end, schedule_endings, sweep_to_the_end};
use crate::action::{other_systems::JOB, story::*};
use crate::fakes::github::protection::Required;

const RULES: &str = include_str!("../../../fixtures/marks/v1.1-chain.yml");
const WHOLE_TAGS: &str = include_str!("../../../fixtures/marks/v1.1-chain-whole-tags.json");
/// From a server that keeps no `triggerInfo` and takes no long tag.
const HALF_TAGS: &str = include_str!("../../../fixtures/marks/v1.1-chain-half-tags.json");
const CORE: &str = "1";
const LIB: &str = "2";
const FLAKY: &str = "3";
const APP: &str = "4";
const OWN: &str = "5";

/// Plays the story that the fixtures were taken from, with today's source.
fn record(takes_long_tags: bool) -> String {
    let mut json = String::new();
    play(RULES, async |s| {
        s.world().azure.keeps_trigger_info = takes_long_tags;
        s.world().faults.choose(move |_, request| {
            let tags = request.json().as_array().cloned().unwrap_or_default();
            let is_long = tags.iter().any(|tag| tag.as_str().unwrap().len() > 100);
            (is_long && !takes_long_tags).then(|| refusal(400, "A tag is too long"))
        });
        s.world().runs.direct(|_| Some(HANG));
        s.script(CORE, &[PASS.after(minutes(2))]);
        s.script(FLAKY, &[FAIL.after(minutes(2))]);
        let job = snapshot::open(s);
        let own = s.world().pull_request_build(OWN, 1);
        s.world().queue(own, None);
        s.ends(&detached(job.input("per-run-checks", "failed")), DETACHED).await;
        s.sleep(minutes(5)).await;
        s.sweep().await;
        let waiver = format!("/azure-ci waive {} flaky\nThe rack is being moved.", s.head());
        s.ends(&detached(s.comment(&waiver)), DETACHED).await;
        json = snapshot::take(s);
    });
    json
}

fn assert_carried_to_the_end(json: &str) {
    for by_sweep in [false, true] {
        play(RULES, async |s| {
            restore(s, json).await;
            let expected = runs_at_the_end(s, &[APP]);
            schedule_endings(s);
            if by_sweep {
                sweep_to_the_end(s).await;
            } else {
                s.ends(&s.event("edited"), PASSED).await;
            }
            assert_eq!(s.runs(), expected);
            assert_eq!((s.gate().state(), s.required()), ("success", Required::Passed));
            says(&s.gate().summary, &["The rack is being moved"]);
            assert!(s.latest(OWN).tags.is_empty());
        });
    }
}

#[test]
fn a_job_or_sweeps_carry_the_gate_to_its_end_with_its_waiver() {
    assert_carried_to_the_end(WHOLE_TAGS);
    assert_carried_to_the_end(HALF_TAGS);
}

/// It leaves them in target/tmp, from where a release's fixtures are copied.
#[test]
fn snapshots_of_todays_source_are_carried_on_too() {
    for (name, takes_long_tags) in [("whole", true), ("half", false)] {
        let json = record(takes_long_tags);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("chain-{name}-tags.json"));
        std::fs::write(path, &json).unwrap();
        assert_carried_to_the_end(&json);
    }
}

/// With the checks gone, only the runs' marks are left. The waiver is lost, so the gate fails.
fn play_without_checks(story: impl AsyncFn(&Story)) {
    for json in [WHOLE_TAGS, HALF_TAGS] {
        play(RULES, async |s| {
            restore(s, json).await;
            s.world().github.checks.clear();
            story(s).await;
        });
    }
}

#[test]
fn the_marks_alone_let_a_job_adopt_every_run() {
    play_without_checks(async |s| {
        let expected = runs_at_the_end(s, &[APP]);
        schedule_endings(s);
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(s.runs(), expected);
    });
}

#[test]
fn the_marks_alone_tell_which_attempt_a_run_waited_for() {
    play_without_checks(async |s| {
        let core = s.latest(CORE).id;
        s.world().runs.get_mut(core).deleted = true;
        schedule_endings(s);
        s.ends(&s.event("edited"), FAILED).await;
        let counts = [CORE, LIB, JOB, APP].map(|pipeline| s.world().runs.of(pipeline).len());
        assert_eq!(counts, [2, 2, 2, 1], "{:?}", s.runs());
    });
}

#[test]
fn a_sweep_ends_a_run_at_the_time_in_its_tag() {
    for json in [WHOLE_TAGS, HALF_TAGS] {
        play(RULES, async |s| {
            restore(s, json).await;
            for is_overdue in [false, true] {
                s.sleep(hours(6)).await;
                s.sweep().await;
                assert_eq!(s.latest(LIB).was_cancelled(), is_overdue);
            }
        });
    }
}
