//! Gates that release 1.0.0 (commit eaacdcc) left.

use std::collections::BTreeSet;

use super::{runs_at_the_end, schedule_endings, snapshot::restore, sweep_to_the_end};
use crate::action::story::*;

const RULES: &str = include_str!("../../../fixtures/marks/v1-chain.yml");
const LIB: &str = "2";
const FLAKY: &str = "3";
const APP: &str = "4";
const EXTRA: &str = "5";

struct Fixture {
    json: &'static str,
    /// The pipelines that are planned and not queued yet.
    to_come: &'static [&'static str],
}

/// A job is waiting. One run passed at its automatic retry, and the runs that need it are queued.
const WAITING: Fixture =
    Fixture { json: include_str!("../../../fixtures/marks/v1-chain-job.json"), to_come: &[APP] };
/// The same, but the job detached, and sweeps did the rest.
const SWEPT: Fixture =
    Fixture { json: include_str!("../../../fixtures/marks/v1-chain-sweep.json"), to_come: &[APP] };
/// After those sweeps, `/azure-ci run extra` opened a second gate and retried a failed run.
const COMMENTED: Fixture = Fixture {
    json: include_str!("../../../fixtures/marks/v1-chain-comment.json"),
    to_come: &[APP, EXTRA],
};

fn lose_runner(s: &Story, job: &Job) {
    s.world().end(job.id, None, false);
}

/// `carry` must end the gate with a pass, and queue only what the release had not.
fn carries_each_gate(carry: impl AsyncFn(&Story, Job)) {
    for (name, fixture) in [("waiting", WAITING), ("swept", SWEPT), ("commented", COMMENTED)] {
        for target_moves in [false, true] {
            println!("the {name} gate; the target moves: {target_moves}");
            play(RULES, async |s| {
                let first = restore(s, fixture.json).await;
                lose_runner(s, &first);
                if target_moves {
                    s.commit("main", &["core/b"]);
                    s.remake_merge();
                }
                let expected = runs_at_the_end(s, fixture.to_come);
                schedule_endings(s);

                carry(s, first).await;
                assert_eq!(s.runs(), expected);
                assert_eq!(s.gate().state(), "success", "{}", s.gate().summary);
                let (app, head) = (s.latest(APP), s.head());
                let world = s.world();
                let libs = Vec::from_iter(world.runs.of(LIB).iter().map(|it| it.id.to_string()));
                let given = BTreeSet::from_iter(app.parameters["libRuns"].split(','));
                assert!(given.iter().eq(&libs), "{given:?}");
                assert!(world.github.latest_checks(&head).iter().all(|it| it.lets_through()));
            });
        }
    }
}

#[test]
fn a_waiting_job_carries_a_released_gate_to_its_end() {
    carries_each_gate(async |s, _| drop(s.ends(&s.event("edited"), PASSED).await));
}

#[test]
fn a_rerun_carries_a_released_gate_to_its_end() {
    carries_each_gate(async |s, first| drop(s.ends(&first.rerun(), PASSED).await));
}

#[test]
fn sweeps_carry_a_released_gate_to_its_end() {
    carries_each_gate(async |s, _| sweep_to_the_end(s).await);
}

#[test]
fn a_comment_carries_a_released_gate_to_its_end() {
    carries_each_gate(async |s, _| drop(s.ends(&s.comment("/azure-ci retry"), PASSED).await));
}

#[test]
fn a_sweep_leaves_the_gate_of_a_released_job_that_is_still_waiting() {
    play(RULES, async |s| {
        restore(s, WAITING.json).await;
        schedule_endings(s);
        s.sleep(minutes(15)).await;
        let (runs, gate) = (s.runs(), s.gate());
        s.sweep().await;
        assert_eq!((s.runs(), s.gate().text), (runs, gate.text));
    });
}

#[test]
fn a_released_run_that_fails_fails_the_gate_and_is_the_only_one_retried() {
    play(RULES, async |s| {
        restore(s, SWEPT.json).await;
        s.finish(FLAKY, Outcome::Failed);
        schedule_endings(s);
        sweep_to_the_end(s).await;
        assert_eq!(s.gate().state(), "failure");

        let retried = |run: &String| run.replace("3 failed", "3 failed succeeded");
        let expected = Vec::from_iter(s.runs().iter().map(retried));
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(s.runs(), expected);
    });
}
