//! Faults that look final and are not, and lists without end.

use serde_json::json;

use super::{
    other_systems::{JOB, WORKFLOW, play_on, results},
    story::*,
};
use crate::fakes::azure::error;

fn page(status: u16) -> Fault {
    Fault::Refuse(Reply::html(status, "Back soon"))
}

#[test]
fn a_credential_that_has_worked_outlives_a_minute_of_refusals_and_pages() {
    let faults = [refusal(401, "Bad credentials"), page(200), page(404)];
    for (pipeline, service) in [("3", Azure), (JOB, Jenkins), (WORKFLOW, GitHub)] {
        let sign_in = (service == Azure).then(|| page(203));
        for fault in faults.clone().into_iter().chain(sign_in) {
            let story = async |s: &Story| {
                println!("{service:?} {fault:?}");
                s.script(pipeline, &[PASS.after(minutes(5))]);
                let job = s.begin(&s.open(&["tool/a"])).await;
                s.always(service, "*", fault);
                s.sleep(minutes(1)).await;
                s.mend();
                job.ends(PASSED).await;
                assert_eq!(results(s), ["succeeded"]);
            };
            match service {
                Azure => play(&rules_with("tool", "retries: 1"), story),
                _ => play_on(pipeline, "retries: 1", story),
            }
        }
    }
}

#[test]
fn even_the_first_request_to_github_may_get_a_stray_401() {
    for with_app in [false, true] {
        play(RULES, async |s| {
            s.once(GitHub, "*", refusal(401, "Bad credentials"));
            let job = s.open(&["tool/a"]);
            s.ends(&if with_app { job.with_app() } else { job }, PASSED).await;
        });
    }
}

#[test]
fn a_page_in_place_of_the_reply_to_a_start_makes_no_second_run() {
    for status in [200, 203, 404] {
        play(RULES, async |s| {
            s.once(Azure, "POST builds", Fault::Replace(Reply::html(status, "Back soon")));
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            assert_eq!(s.runs(), ["3 succeeded"]);
        });
    }
}

#[test]
fn long_maintenance_is_not_blamed_on_the_token() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.always(Azure, "*", page(200));
        job.ends(UNABLE).await;
        omits(&s.gate().summary, &["`azure-devops-token`"]);
    });
}

#[test]
fn a_project_that_is_not_found_for_a_while_has_not_deleted_the_run() {
    play(&rules_with("tool", "retries: 1"), async |s| {
        s.script(3, &[PASS.after(minutes(5))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.always(
            Azure,
            "GET",
            Fault::Refuse(error(404, "ProjectDoesNotExistException", "VS800075")),
        );
        s.sleep(minutes(1)).await;
        s.mend();
        job.ends(PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn a_start_is_judged_by_the_type_of_azures_error_and_not_by_stray_words() {
    for (status, kind, words, end) in [
        (400, "ServiceEndpointException", "The registry is not reachable", FAILED),
        (500, "InvalidGitVersionSpec", "No such version", PASSED),
    ] {
        play(RULES, async |s| {
            s.once(Azure, "POST builds", Fault::Refuse(error(status, kind, words)));
            s.ends(&s.open(&["tool/a"]), end).await;
        });
    }
    play(RULES, async |s| {
        // Taken for a stale commit, these would be given up after three.
        let away = error(503, "ServiceUnavailableException", "The database is not reachable");
        s.world().faults.times(4, Azure, "POST builds", Fault::Refuse(away));
        s.ends(&s.open(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn a_warning_does_not_stop_a_run_from_being_queued() {
    play(RULES, async |s| {
        s.world().faults.choose(|to, request| {
            let is_strict = to == Azure && request.query("ignoreWarnings") != Some("true");
            (is_strict && request.fits("POST builds")).then(|| refusal(409, "No agent is online"))
        });
        s.ends(&s.open(&["tool/a"]), PASSED).await;
    });
}

#[test]
fn a_workflow_is_found_although_filtered_lists_are_stale() {
    play_on(WORKFLOW, "", async |s| {
        s.once(GitHub, "POST dispatches", Fault::LoseReply);
        s.world().faults.choose(|_, request| {
            let is_filtered = request.queries().iter().any(|(name, _)| !name.ends_with("page"));
            let none = Reply::json(200, json!({"total_count": 0, "workflow_runs": []}));
            (request.fits("GET runs") && is_filtered).then_some(Fault::Refuse(none))
        });
        s.ends(&s.open(&["tool/a"]), PASSED).await;
        assert_eq!(results(s), ["succeeded"]);
    });
}

#[test]
fn a_list_without_end_does_not_outlast_the_wait() {
    play(RULES, async |s| {
        let mut pages = 0;
        s.world().faults.choose(move |to, request| {
            pages += 1;
            let page = Reply::json(200, json!({"value": [{"id": 1}]}));
            let page = page.header("x-ms-continuationtoken", pages).header("retry-after", 20);
            (to == Azure && request.fits("GET builds")).then_some(Fault::Refuse(page))
        });
        let began = s.now();
        s.ends(&s.open(&["tool/a"]).input("wait", "2m"), UNABLE).await;
        assert!(s.since(began) < minutes(15), "{:?}", s.since(began));
    });
}

#[test]
fn closing_cancels_a_run_that_150_newer_ones_have_pushed_off_the_list() {
    for pipeline in [JOB, WORKFLOW] {
        play_on(pipeline, "timeout: 10h", async |s| {
            s.script(pipeline, &[HANG, PASS]);
            s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
            s.sleep(minutes(5)).await;
            let ours = s.latest(pipeline);
            for _ in 0..150 {
                let other =
                    Run { parameters: Default::default(), attempts: Vec::new(), ..ours.clone() };
                s.world().queue(other, None);
            }
            s.sleep(hours(1)).await;
            s.run(&s.event("closed")).await;
            assert!(s.world().runs.get(ours.id).was_cancelled(), "{pipeline}");
        });
    }
}
