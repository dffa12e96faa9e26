//! `retry-on`: retries are spent only on the failures that it names.

use super::{
    other_systems::{JOB, WORKFLOW, play_on, results},
    real_failures::{broken_job, lost_job, timeline},
    story::*,
};

const KEYS: &str = "retries: 2, retry-on: [lost-agent, Connection Reset]";

fn fails_with(s: &Story, pipeline: &str, logs: &[&str]) {
    s.script(pipeline, &[FAIL, PASS]);
    let step = |(job, log): (usize, &&str)| Step::new("Build", &format!("job {job}"), "Fetch", log);
    s.world().runs.steps.insert(pipeline.into(), logs.iter().enumerate().map(step).collect());
}

#[test]
fn every_failed_job_must_match_whatever_the_report_may_show() {
    let reset = "curl: connection reset by peer";
    for (logs, end) in [
        (&[reset][..], PASSED),
        (&[reset; 12], PASSED),
        (&["expected ';'"], FAILED),
        (&[reset, reset, reset, reset, "expected ';'"], FAILED),
    ] {
        play(&rules_with("tool", KEYS), async |s| {
            fails_with(s, "3", logs);
            let ended = s.ends(&s.open(&["tool/a"]).input("failure-details", "none"), end).await;
            omits(&format!("{} {:?}", ended.log, s.world().github.checks), &["curl", "expected"]);
            assert_eq!(ended.log.contains("tool is not retried"), end == FAILED);
        });
    }
}

#[test]
fn a_lost_agent_is_retried_unless_another_job_failed_by_itself() {
    for (jobs, end) in
        [(vec![lost_job("a")], PASSED), (vec![lost_job("a"), broken_job("b")], FAILED)]
    {
        play(&rules_with("tool", KEYS), async |s| {
            s.script(3, &[FAIL, PASS]);
            s.once(Azure, "GET timeline", timeline(&jobs));
            s.ends(&s.open(&["tool/a"]), end).await;
        });
    }
}

#[test]
fn a_failure_that_cannot_be_read_or_a_timeout_is_not_retried_but_a_person_can() {
    for first in [FAIL, HANG] {
        play(&rules_with("tool", &format!("{KEYS}, timeout: 5m")), async |s| {
            fails_with(s, "3", &["connection reset"]);
            s.script(3, &[first, PASS]);
            s.always(Azure, "GET timeline", outage());
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        });
    }
}

#[test]
fn each_attempt_is_judged_anew_also_by_a_sweep() {
    play(&rules_with("tool", KEYS), async |s| {
        fails_with(s, "3", &["connection reset"]);
        s.script(3, &[FAIL.after(minutes(5))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.sleep(minutes(10)).await;
        s.sweep().await;
        fails_with(s, "3", &["expected ';'"]);
        s.sleep(minutes(10)).await;
        s.sweep().await;
        assert_eq!((s.runs(), s.gate().state()), (vec!["3 failed failed".to_owned()], "failure"));
    });
}

#[test]
fn jenkins_and_workflows_are_judged_by_the_end_of_their_logs() {
    for (pipeline, lost) in [
        (JOB, "hudson.remoting.ChannelClosedException: Channel \"gpu-1\" is gone"),
        (WORKFLOW, "##[error]The runner has received a shutdown signal."),
    ] {
        for (log, runs) in [(lost, 2), ("connection reset", 2), ("expected ';'", 1)] {
            play_on(pipeline, KEYS, async |s| {
                fails_with(s, pipeline, &[log]);
                s.run(&s.open(&["tool/a"])).await;
                assert_eq!(results(s).len(), runs, "{pipeline} {log}");
            });
        }
    }
}
