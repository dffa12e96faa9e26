//! Tags that are late, refused or too long.

use super::story::*;

fn has_open_tag(run: &Run) -> bool {
    run.tags.iter().any(|tag| tag.ends_with("-open"))
}

#[test]
fn a_run_that_is_found_by_its_trigger_info_gets_its_tags() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.once(Azure, "POST builds", Fault::LoseReply);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        assert!(
            has_open_tag(&s.latest(3)) && s.latest(3).tags.iter().any(|it| it.contains("-pr1-"))
        );
    });
}

#[test]
fn a_server_that_takes_no_long_tag_still_lets_a_push_and_a_sweep_find_runs() {
    for status in [400, 500] {
        play(RULES, async |s| {
            s.world().azure.keeps_trigger_info = false;
            s.world().faults.choose(move |_, request| {
                let tags = request.json().as_array().cloned().unwrap_or_default();
                let is_too_long = tags.iter().any(|tag| tag.as_str().unwrap().len() > 100);
                is_too_long.then(|| refusal(status, "A tag is too long"))
            });
            s.script(3, &[HANG]);
            omits(&s.ends(&detached(s.open(&["tool/a"])), DETACHED).await.log, &["::warning"]);
            assert!(has_open_tag(&s.latest(3)));
            s.world().github.checks.clear();
            s.ends(&detached(s.push(&["tool/b"])), DETACHED).await;
            s.finish(3, Outcome::Succeeded);
            s.sweep().await;
            assert_eq!(s.runs(), ["3 canceled", "3 succeeded"]);
            assert_eq!(s.gate().state(), "success");
        });
    }
}

#[test]
fn tags_stay_owed_when_a_signal_cuts_their_call_short() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.always(Azure, "POST tags", outage());
        let job = s.begin(&s.open(&["tool/a"])).await;
        let tried = s.count(Azure, "POST tags");
        s.until(|world| world.requests(Azure, "POST tags").len() > tried).await;
        // A newer head makes the cancelled job leave its run, for the next job to find.
        s.push(&["tool/b"]);
        job.interrupt();
        s.mend();
        job.wait().await;
        assert!(s.latest(3).tags.iter().any(|it| it.contains("-pr1-")));
    });
}

#[test]
fn a_title_that_looks_like_a_mark_does_not_make_a_run_ours() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        let ours = s.latest(3);
        let mut theirs = s.world().pull_request_build(3, 1);
        let mark = ours.trigger_info["dispatch-azure-ci.mark"].clone();
        theirs.trigger_info.insert("pr.title".into(), mark);
        theirs.tags = ours.tags;
        s.world().queue(theirs, None);
        s.run(&s.event("closed")).await;
        assert_eq!(s.runs(), ["3 canceled", "3 unfinished"]);
    });
}

#[test]
fn server_2020_gets_no_patch_for_tags() {
    play(RULES, async |s| {
        s.world().azure.api_version = 6.0;
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert!(s.count(Azure, "PATCH tags") == 0 && !has_open_tag(&s.latest(3)));
    });
}
