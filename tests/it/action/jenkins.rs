//! What is peculiar to Jenkins.

use super::{
    other_systems::{JOB, play_on, results},
    story::*,
};

#[test]
fn links_are_made_from_the_input_and_not_from_what_jenkins_calls_itself() {
    play_on(JOB, "", async |s| {
        let ended = s.ends(&s.open(&["tool/a"]), PASSED).await;
        let url = format!("{}/job/math/job/GPU%20tests/1/", s.world().jenkins_url());
        assert_eq!(output(&ended, "runs")[0]["url"], url);
        omits(&(ended.log + &ended.summary), &["jenkins.invalid"]);
    });
}

#[test]
fn a_success_that_is_set_while_still_building_is_not_the_result() {
    play_on(JOB, "", async |s| {
        s.script(JOB, &[FAIL.after(minutes(5))]);
        s.ends(&s.open(&["tool/a"]), FAILED).await;
    });
}

#[test]
fn a_build_is_found_after_its_queue_item_is_forgotten() {
    play_on(JOB, "", async |s| {
        s.script(JOB, &[PASS.queued(minutes(1)).after(minutes(1))]);
        s.ends(&s.open(&["tool/a"]).input("poll-interval", "10m"), PASSED).await;
    });
}

#[test]
fn an_item_that_someone_cancels_in_the_queue_is_not_retried_even_once_it_is_forgotten() {
    play_on(JOB, "retries: 1, allow-failure: true", async |s| {
        s.script(JOB, &[PASS.queued(hours(1))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.world().cancel(9001, None);
        job.ends(FAILED).await;
        s.sleep(minutes(10)).await;
        s.ends(&s.event("edited"), FAILED).await;
        assert_eq!((s.check("tool").state(), s.runs().len()), ("cancelled", 1));
    });
}

#[test]
fn an_item_that_starts_just_as_it_is_cancelled_has_its_build_stopped() {
    play_on(JOB, "timeout: 1m", async |s| {
        s.script(JOB, &[HANG.queued(hours(1))]);
        s.world().faults.before(Jenkins, "POST cancelItem", |world| {
            world.runs.all[0].attempts[0].starts_at = world.now;
        });
        s.ends(&s.open(&["tool/a"]), FAILED).await;
        assert_eq!(results(s), ["canceled"]);
    });
}

#[test]
fn a_job_that_is_missing_or_disabled_or_turned_away_fails_its_run() {
    type Change = fn(&mut World);
    let turned_away: Change = |world| {
        let to_the_job = Fault::Refuse(Reply::redirect(302, "/ci/job/math/"));
        world.faults.always(Jenkins, "POST buildWithParameters", to_the_job);
    };
    let disabled: Change = |world| world.jenkins.jobs.get_mut(JOB).unwrap().buildable = false;
    let renamed: Change = |world| {
        world.jenkins.jobs.clear();
        world.jenkins.define("other", &[]);
    };
    for (change, reason) in
        [(turned_away, "queue"), (disabled, "disabled"), (renamed, "there is no")]
    {
        play_on(JOB, "", async |s| {
            change(&mut s.world());
            s.ends(&s.open(&["tool/a"]), FAILED).await;
            says(&s.check("tool").summary, &[reason]);
        });
    }
}

#[test]
fn a_wrong_or_missing_input_is_named_but_only_when_jenkins_is_needed() {
    for (name, value) in
        [("jenkins-token", "wrong0token"), ("jenkins-user", ""), ("jenkins-url", "")]
    {
        play_on(JOB, "", async |s| {
            s.ends(&s.open(&["app/a"]).input(name, value), PASSED).await;
            s.ends(&s.open(&["tool/a"]).input(name, value), UNABLE).await;
            says(&s.gate().summary, &[&format!("`{name}`")]);
        });
    }
}

#[test]
fn jenkins_being_away_does_not_hold_up_a_plan_that_does_not_use_it() {
    play_on(JOB, "", async |s| {
        s.always(Jenkins, "*", outage());
        let began = s.now();
        s.ends(&s.open(&["app/a"]), PASSED).await;
        assert!(s.since(began) < minutes(2), "{:?}", s.since(began));
    });
}

#[test]
fn all_rows_of_one_job_are_polled_with_two_requests() {
    play_on(JOB, "matrix: {n: [1, 2, 3, 4, 5, 6]}", async |s| {
        s.world().jenkins.define(JOB, &["id", "sha", "n"]);
        s.script(JOB, &[PASS.after(minutes(5))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        s.world().log.clear();
        s.sleep(seconds(100)).await;
        assert!(s.count(Jenkins, "*") <= 20);
        job.ends(PASSED).await;
        assert_eq!(s.runs().len(), 6);
    });
}

#[test]
fn an_item_cancelled_and_forgotten_between_two_sweeps_is_no_allowed_failure() {
    play_on(JOB, "retries: 1, allow-failure: true", async |s| {
        s.script(JOB, &[PASS.queued(hours(1))]);
        s.ends(&detached(s.open(&["tool/a"])), DETACHED).await;
        s.world().cancel(9001, None);
        s.sleep(minutes(15)).await;
        s.sweep().await;
        assert_eq!((s.gate().state(), s.runs().len()), ("failure", 1));
    });
}

#[test]
fn a_sweep_whose_jenkins_token_is_refused_still_ends_the_gates_that_need_none() {
    play_on(JOB, "", async |s| {
        s.world().runs.direct(|_| Some(PASS.after(minutes(5))));
        let on_jenkins = detached(s.open(&["tool/a"]));
        s.ends(&on_jenkins, DETACHED).await;
        s.ends(&detached(s.open(&["app/a"])), DETACHED).await;
        s.sleep(minutes(15)).await;
        let sweep = s.world().on_sweep().input("jenkins-token", "expired0token");
        assert_eq!(s.run(&sweep).await.status, Some(2));
        assert_eq!(s.gate().state(), "success");
        assert_eq!(s.check_on(&on_jenkins.head, GATE).state(), "in_progress");
    });
}

#[test]
fn a_builds_link_is_printed_once_it_has_left_the_queue() {
    play_on(JOB, "", async |s| {
        s.script(JOB, &[HANG.queued(seconds(5))]);
        let job = s.begin(&s.open(&["tool/a"])).await;
        says(&job.log(), &["/GPU%20tests/1/"]);
        job.dies().await;
    });
}
