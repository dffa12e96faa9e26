//! `run-as`: runs that look as if Azure's own trigger had started them.

use serde_json::json;

use super::story::*;

fn rules() -> String {
    rules_with("tool", "run-as: event, variables: {own: kept}")
}

#[test]
fn a_pull_requests_run_gets_what_azures_trigger_gives_but_the_title() {
    play(&rules(), async |s| {
        let job = s.open(&["tool/a"]);
        s.ends(&job, PASSED).await;
        let (ours, mut theirs) = (s.latest(3), s.world().pull_request_build(3, 1));
        assert_eq!(ours.reason(), "pullRequest");
        theirs.variables.insert("own".into(), "kept".into());
        assert_eq!(ours.variables, theirs.variables);
        theirs.trigger_info.remove("pr.title");
        theirs.trigger_info.insert("pr.autoCancel".into(), "false".into());
        let mut given = ours.trigger_info;
        given.retain(|key, _| key.starts_with("pr."));
        assert_eq!(given, theirs.trigger_info);

        s.world().github.checks.clear();
        s.ends(&job.rerun(), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_fork_is_called_one() {
    play(&rules(), async |s| {
        s.ends(&s.open_fork(&["tool/a"]), ACTION_REQUIRED).await;
        s.ends(&s.approve(), PASSED).await;
        let run = s.latest(3);
        assert_eq!(
            [&run.trigger_info["pr.isFork"], &run.variables["system.pullRequest.isFork"]],
            ["True"; 2]
        );
    });
}

#[test]
fn each_other_event_has_its_reason() {
    play(&rules(), async |s| {
        s.open(&["tool/a"]);
        let group = s.enqueue();
        let manual = s.world().on_workflow_dispatch("main");
        for (job, reason) in [
            (group, "individualCI"),
            (s.schedule(), "schedule"),
            (manual, "manual"),
            (s.commit("topic", &["tool/b"]), "individualCI"),
        ] {
            s.ends(&job, PASSED).await;
            let run = s.latest(3);
            assert_eq!((run.reason(), json!(run.variables)), (reason, json!({"own": "kept"})));
        }
    });
}

#[test]
fn such_a_run_is_retried_and_superseded_like_any_other() {
    play(&rules_with("tool", "run-as: event, retries: 1"), async |s| {
        s.script(3, &[HANG, FAIL, PASS]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.ends(&s.push(&["tool/b"]), PASSED).await;
        assert_eq!(s.runs(), ["3 canceled", "3 failed succeeded"]);
    });
}

#[test]
fn a_run_that_loses_its_context_is_cancelled_and_fails_even_if_the_reply_is_lost() {
    for (keeps_reason, keeps_trigger_info) in [(false, true), (true, false), (false, false)] {
        for (lost_replies, keeps_tags) in [(0, false), (0, true), (1, false), (1, true)] {
            play(&rules(), async |s| {
                s.world().azure.keeps_tags = keeps_tags;
                s.world().azure.keeps_reason = keeps_reason;
                s.world().azure.keeps_trigger_info = keeps_trigger_info;
                s.script(3, &[PASS.after(minutes(1))]);
                s.world().faults.times(lost_replies, Azure, "POST builds", Fault::LoseReply);
                s.ends(&s.open(&["tool/a"]), FAILED).await;
                says(&s.gate().summary, &["`run-as: manual`"]);
                s.ends(&s.event("edited"), FAILED).await;
                assert_eq!(s.runs(), vec!["3 canceled"; 1 + lost_replies]);
            });
        }
    }
}

#[test]
fn variables_that_are_refused_or_dropped_name_the_way_out() {
    play(&rules_with("tool", "run-as: event"), async |s| {
        s.world().azure.define(3, "tool").variables = Some(Vec::new());
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.gate().summary, &["run-as: event-without-variables"]);
        let rules = rules_with("tool", "run-as: event-without-variables");
        s.ends(&s.push_files(&[(RULES_FILE, &rules)]), PASSED).await;
        assert_eq!((s.latest(3).reason(), s.latest(3).variables.len()), ("pullRequest", 0));
    });
    play(&rules_with("tool", "run-as: event"), async |s| {
        s.script(3, &[HANG]);
        s.once(Azure, "POST builds", Fault::LoseReply);
        let drop_variables = |world: &mut World| world.runs.all[0].variables.clear();
        let job = s.launch(&s.open(&["tool/a"]));
        s.until(|world| !world.runs.all.is_empty()).await;
        drop_variables(&mut s.world());
        s.sleep(seconds(30)).await;
        assert_eq!(s.runs(), ["3 canceled"]);
        job.dies().await;
    });
}

#[test]
fn a_server_that_cannot_send_a_reason_with_parameters_is_sent_nothing() {
    play(&rules_with("tool", "run-as: event, parameters: {a: b}"), async |s| {
        s.world().azure.api_version = 6.0;
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        says(&s.gate().summary, &["run-as: event"]);
        assert!(s.runs().is_empty());
    });
}
