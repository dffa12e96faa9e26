//! Seeds that broke a promise in release 1.0.0, each for another cause.

use super::{
    features::Feature::{self, *},
    play,
};

/// The history must keep every promise, and still reach the situation that it is kept for.
#[track_caller]
fn holds(seed: u64, features: &[Feature], situation: &str) {
    let played = play(seed, Some(features), false);
    assert_eq!(played.breach, None, "with SIMULATION_SEEDS={seed} and features {features:?}");
    assert!(played.counts.contains_key(situation), "seed {seed} no longer has {situation}");
}

#[test]
fn a_failure_stands_after_the_target_moved_its_folder() {
    holds(3, &[MovedFolders, Failures], "folders moved on the target");
}

#[test]
fn a_run_is_repeated_when_one_that_it_comes_after_joins_the_plan() {
    holds(3, &[RunIds, Failures], "passed runs repeated for a change above them");
}

#[test]
fn a_retry_builds_a_target_that_was_mended() {
    holds(26, &[MendedTargets], "retries at a newer merge");
}

#[test]
fn an_amended_push_runs_what_the_replaced_one_failed() {
    holds(10, &[ForcedPushes, Failures], "forced pushes");
}

#[test]
fn a_late_comment_leaves_the_next_push_alone() {
    holds(64, &[LateReads], "late comments");
}

#[test]
fn a_run_that_somebody_restarted_is_not_doubled() {
    holds(41, &[Restarts], "runs restarted by hand");
}

#[test]
fn an_outage_leaves_a_detached_gate_to_the_sweep() {
    holds(3, &[Outages], "jobs that met an outage");
}

#[test]
fn a_lost_reply_from_a_service_with_another_clock_makes_no_second_run() {
    holds(21, &[Clocks], "runs whose reply was lost");
}
