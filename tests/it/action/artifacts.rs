//! `artifacts-from`: a pipeline resource is this plan's run, or the run is not made.

use serde_json::json;

use super::story::*;

const PINNED: &str = "components:
  core: {paths: core, pipeline: 1}
  app: {paths: app, pipeline: 2, artifacts-from: {libs: core}}
";

#[test]
fn the_resource_is_pinned_to_this_plans_run_and_not_to_a_newer_one() {
    play(PINNED, async |s| {
        s.script(1, &[PASS.after(minutes(2)), PASS]);
        let job = s.begin(&s.open(&["app/a"])).await;
        let ours = s.latest(1);
        let on_main = s.world().branch_build(1, "main");
        s.world().queue(on_main, None);
        job.ends(PASSED).await;
        assert_eq!(json!(s.latest(2).resources), json!({"libs": ours.build_number()}));
        assert_eq!(s.latest(2).commit, s.merge());
    });
}

#[test]
fn a_pinned_run_whose_reply_was_lost_is_adopted() {
    play(PINNED, async |s| {
        s.once(Azure, "POST runs", Fault::LoseReply);
        s.ends(&s.open(&["app/a"]), PASSED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded"]);
    });
}

#[test]
fn with_no_run_to_pin_nothing_is_queued() {
    play(&PINNED.replace("pipeline: 1", "pipeline: 1, allow-failure: true"), async |s| {
        s.world().azure.missing.insert(1);
        s.ends(&s.open(&["app/a"]), FAILED).await;
        says(&s.check("app").summary, &["artifacts-from", "has no run"]);
        assert!(s.runs().is_empty());
    });
}

#[test]
fn a_number_that_another_commits_run_shares_is_no_pin() {
    play(PINNED, async |s| {
        s.world().faults.choose(|_, request| {
            let number = request.query("buildNumber")?;
            let other = json!({"id": 77, "buildNumber": number, "sourceVersion": "7".repeat(40)});
            Some(Fault::Refuse(Reply::json(200, json!({"value": [other]}))))
        });
        s.ends(&s.open(&["app/a"]), FAILED).await;
        says(&s.check("app").summary, &["9001 and 77", "$(Rev:r)"]);
        assert_eq!(s.runs(), ["1 succeeded"]);
    });
}

#[test]
fn a_run_that_azure_pins_to_something_else_is_cancelled() {
    play(PINNED, async |s| {
        s.script(2, &[HANG]);
        let run = json!({"id": 9002, "resources": {"pipelines": {"libs": {"version": "other"}}}});
        s.once(Azure, "POST runs", Fault::Replace(Reply::json(200, run)));
        s.ends(&s.open(&["app/a"]), FAILED).await;
        assert_eq!(s.runs(), ["1 succeeded", "2 canceled"]);
    });
}

#[test]
fn a_retry_builds_artifacts_again_whose_run_has_been_deleted() {
    play(PINNED, async |s| {
        s.script(2, &[FAIL, PASS]);
        s.ends(&s.open(&["app/a"]), FAILED).await;
        s.world().runs.all[0].deleted = true;
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!(s.runs().len(), 2);
        s.ends(&s.comment("/azure-ci retry"), PASSED).await;
        assert_eq!(s.runs()[2..], ["1 succeeded", "2 succeeded"]);
    });
}
