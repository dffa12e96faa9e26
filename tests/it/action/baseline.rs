//! "Also fails on main": a failure beside the target branch's newest run.

use serde_json::json;

use super::story::*;

const ALSO: &str = "Also fails on `main`";

fn fail_in(s: &Story, jobs: &[&str]) {
    s.script(3, &[FAIL]);
    let steps = jobs.iter().map(|job| Step::new("Build", job, "Compile", "")).collect();
    s.world().runs.steps.insert("3".into(), steps);
}

/// A run on main that has ended like this. Its steps stay as they are now.
async fn on_main(s: &Story, outcome: Outcome, change: impl FnOnce(&mut Run)) -> u64 {
    let mut run = s.world().branch_build(3, "main");
    change(&mut run);
    let id = s.world().queue(run, None);
    s.world().finish(id, outcome);
    let ended = s.latest(3);
    let timeline = s.world().timeline(&ended);
    s.always(Azure, &format!("GET {id}/timeline"), Fault::Refuse(timeline));
    s.sleep(hours(1)).await;
    id
}

#[test]
fn a_shared_failure_is_linked_with_its_age_and_still_fails() {
    play(RULES, async |s| {
        fail_in(s, &["Linux"]);
        on_main(s, Outcome::Succeeded, |_| ()).await;
        let id = on_main(s, Outcome::Failed, |_| ()).await;
        on_main(s, Outcome::Cancelled, |_| ()).await;
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        for summary in [s.gate().summary, s.check("tool").summary] {
            says(&summary, &[ALSO, "2h ago", &format!("buildId={id})")]);
            omits(&summary, &["New"]);
        }
    });
}

#[test]
fn the_newest_run_is_taken_whatever_it_was_selected_for() {
    let keys = "uses: [core, app], parameters: {only: '${{ selected }}'}";
    play(&rules_with("tool", keys), async |s| {
        fail_in(s, &["Linux"]);
        s.script(3, &[FAIL, PASS, FAIL]);
        s.ends(&s.commit("main", &["app/a"]), FAILED).await;
        s.ends(&s.commit("main", &["core/a"]), PASSED).await;
        s.ends(&s.open(&["app/b"]), FAILED).await;
        omits(&s.gate().summary, &[ALSO]);
        says(&s.gate().summary, &["New"]);
    });
}

#[test]
fn what_is_new_is_told_from_what_is_shared() {
    for (theirs, outcome, phrases, is_shared) in [
        ("Linux", Outcome::Failed, "New failed steps: `Build › Mac › Compile`\n", true),
        ("Windows", Outcome::Failed, "failed in another way", false),
        ("Linux", Outcome::Succeeded, "**New:** `main` passed", false),
    ] {
        play(RULES, async |s| {
            fail_in(s, &[theirs]);
            on_main(s, outcome, |_| ()).await;
            fail_in(s, &["Linux", "Mac"]);
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            says(&s.gate().summary, &[phrases]);
            assert_eq!(s.gate().summary.contains(ALSO), is_shared);
        });
    }
}

#[test]
fn of_one_step_the_failed_tests_are_compared() {
    play(RULES, async |s| {
        fail_in(s, &["Linux"]);
        let id = on_main(s, Outcome::Failed, |_| ()).await;
        s.world().azure.define(3, "tool").failed_tests = vec!["Old", "Fresh"];
        let theirs = Reply::json(200, json!({"value": [{"automatedTestName": "Old"}]}));
        s.always(Azure, &format!("GET {id}/results"), Fault::Refuse(theirs));
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        let lines = ["Partly new", "New failed tests: `Fresh`", "also fail on `main`: `Old`"];
        says(&s.gate().summary, &lines);
    });
}

#[test]
fn a_matrix_row_is_set_beside_the_same_row() {
    for lists_parameters in [true, false] {
        play(&rules_with("tool", "matrix: {gpu: [a, b]}"), async |s| {
            s.world().azure.lists_parameters = lists_parameters;
            fail_in(s, &["Linux"]);
            for (gpu, outcome) in [("b", Outcome::Succeeded), ("a", Outcome::Failed)] {
                on_main(s, outcome, |run| {
                    run.reason = None;
                    run.parameters.insert("gpu".into(), gpu.into());
                })
                .await;
            }
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            says(&s.check("tool (a)").summary, &[ALSO]);
            says(&s.check("tool (b)").summary, &["`main` passed"]);
        });
    }
}

#[test]
fn nothing_is_claimed_without_a_comparison_or_beyond_failure_details() {
    for (level, fault) in
        [("none", None), ("full", Some(outage())), ("full", Some(Fault::Refuse(Reply::empty(204))))]
    {
        play(RULES, async |s| {
            fail_in(s, &["Linux"]);
            let id = on_main(s, Outcome::Failed, |_| ()).await;
            s.mend();
            fault.into_iter().for_each(|it| s.always(Azure, &format!("GET {id}/timeline"), it));
            s.ends(&s.open(&["tool/a"]).input("failure-details", level), FAILED).await;
            omits(&s.gate().summary, &["Also fails", "New"]);
        });
    }
}

#[test]
fn only_ten_failures_are_compared_with_three_requests_each() {
    play(&flat_rules(12), async |s| {
        s.world().runs.direct(|_| Some(FAIL));
        for pipeline in 1..=12 {
            s.world().azure.define(pipeline, "p").failed_tests = vec!["Old"];
            let run = s.world().branch_build(pipeline, "main");
            s.world().queue(run, None);
        }
        s.ends(&s.open(&["src/a"]), FAILED).await;
        assert_eq!(s.gate().summary.matches(ALSO).count(), 10);
        let world = s.world();
        let is_about_main = |address: &String| {
            address.contains("heads%2Fmain")
                || (9001..=9012).any(|id| address.contains(&id.to_string()))
        };
        let addresses = world.requests(Azure, "*").into_iter().map(|it| it.uri.to_string());
        assert_eq!(addresses.filter(is_about_main).count(), 30);
    });
}
