use super::*;
use crate::gate::availability::Patience;
use crate::gate::examples::*;
use crate::gate::{Start, Unmarked, lost_starts};
use crate::plan::Request;
use crate::rules::{Occasion, Pipeline, Rules};
use crate::schedule::Ending;

const PASSED: State = State::Ended(Ending::Passed);
const GOING: State = State::Running;

/// Every component is planned, and run N is on pipeline N + 1.
fn with_tracker(rules: &str, test: impl FnOnce(&mut Tracker<'_>)) {
    let rules = Rules::parse("rules.yml", rules.as_bytes()).unwrap();
    let request = Request {
        changes: None,
        rules_paths: &[],
        rules_change: None,
        requested: &[],
        occasion: &Occasion::default(),
    };
    let plan = Plan::new(&rules, &request).unwrap();
    let run = |run: RunId| {
        let mut tracked = tracked();
        tracked.job = Job::Pipeline(Pipeline::Id(run as u32 + 1));
        tracked.definition = plan.definition(run);
        tracked
    };
    let runs = (0..plan.runs.len()).map(run).collect();
    let subject = subject();
    let commit = sha('c');
    let mut tracker = Tracker::new(&plan, &subject, &commit, runs);
    tracker.settle("CI", at(0));
    test(&mut tracker);
}

const ONE: &str = "components: {a: {pipeline: 1}}";

#[test]
fn which_runs_are_surplus() {
    type Change = fn(&mut ObservedRun);
    let rows: [(&str, Change, &[u64]); 6] = [
        ("the newer of two duplicates", |_| {}, &[2]),
        ("but not once it has ended", |run| run.state = PASSED, &[]),
        ("an attempt that a later one replaced", |run| run.mark.attempt = 2, &[1]),
        ("a former head's run", |run| run.mark.key.head = sha('f'), &[2]),
        ("one that left the plan", |run| run.mark.definition = Digest::of(["other"]), &[2]),
        (
            "never another pull request's",
            |run| run.mark.key.origin = crate::gate::Origin::PullRequest(8),
            &[],
        ),
    ];
    for (story, change, expected) in rows {
        with_tracker(ONE, |tracker| {
            let mut ours = [2, 1].map(|id| observed(&tracker.runs[0], id, 1, GOING));
            change(&mut ours[0]);
            tracker.take_in(Found { ours: ours.into(), ..Found::default() });
            let surplus = tracker.surplus();
            assert_eq!(Vec::from_iter(surplus.iter().map(|run| run.id)), expected, "{story}");
            tracker.note_cancelled(&surplus);
            assert_eq!(tracker.surplus(), [], "{story}");
        });
    }
}

#[test]
fn which_unmarked_run_may_be_a_lost_start() {
    type Change = fn(&mut Unmarked);
    let rows: [(&str, Change, bool); 5] = [
        ("one for the commit being built", |_| {}, true),
        ("or for one that an earlier gate built", |run| run.commit = sha('e'), true),
        ("not for any other", |run| run.commit = sha('f'), false),
        ("not from before the head's first gate", |run| run.queued = at(10), false),
        ("not of another pipeline", |run| run.job = Job::Pipeline(Pipeline::Id(9)), false),
    ];
    for (story, change, expected) in rows {
        with_tracker(ONE, |tracker| {
            tracker.inherited.commits = [sha('e')].into();
            tracker.inherited.since = Some(at(50));
            tracker.runs[0].note_start(Ok(&Start::Accepted), at(100), LAG);
            tracker.expect_unseen_runs(at(100), LAG);
            let job = tracker.runs[0].job.clone();
            let mut run = Unmarked { job, id: 1, commit: sha('c'), queued: at(100) };
            change(&mut run);
            tracker.take_in(Found { unmarked: vec![run], ..Found::default() });
            let candidates = lost_starts::candidates(tracker);
            let is_claimed =
                candidates.iter().any(|run| lost_starts::claimants(tracker, run, &[]) == [(0, 1)]);
            assert_eq!(is_claimed, expected, "{story}");
        });
    }
}

#[test]
fn a_search_is_made_until_one_began_after_every_run_had_time_to_show() {
    with_tracker(ONE, |tracker| {
        assert!(!tracker.needs_search("CI"));
        tracker.expect_unseen_runs(at(0), LAG);
        tracker.settle("CI", at(59));
        assert!(tracker.needs_search("CI"));
        tracker.settle("CI", at(60));
        assert!(!tracker.needs_search("CI"));
    });
}

#[test]
fn a_gate_is_idle_until_its_first_timeout_unless_a_step_is_due() {
    with_tracker("components: {a: {pipeline: 1, timeout: 1h}, b: {pipeline: 2, needs: a}}", |it| {
        let going = observed(&it.runs[0], 1, 1, GOING);
        it.see(std::slice::from_ref(&going));
        assert_eq!(it.ledger(at(200)).idle_until, Some(at(3700)));
        it.see(&[ObservedRun { state: PASSED, ..going }]);
        assert_eq!(it.ledger(at(200)).idle_until, None);
    });
}

#[test]
fn whether_a_run_stands_for_what_it_was_given() {
    const FAILED: State = State::Ended(Ending::Failed(None));
    let rules =
        "components: {a: {pipeline: 1}, b: {pipeline: 2, after: a}, c: {pipeline: 3, needs: b}}";
    // `a` has failed, and `b` and `c` have passed after it. Then `a` is seen with this id, attempt and state.
    for (story, has_given, (id, attempt, state), expected) in [
        ("while nothing changes", true, (1, 1, FAILED), [false, false]),
        ("not after another attempt, however far down", true, (1, 2, FAILED), [true, true]),
        ("nor once a restart has passed", true, (1, 1, PASSED), [true, true]),
        ("a duplicate is the same attempt", true, (0, 1, FAILED), [false, false]),
        ("a run of version 1.0 always does", false, (1, 2, PASSED), [false, false]),
    ] {
        with_tracker(rules, |tracker| {
            for (run, state) in [FAILED, PASSED, PASSED].into_iter().enumerate() {
                let mut seen = observed(&tracker.runs[run], run as u64 + 1, 1, state);
                seen.mark.given = tracker.givens().of(run).filter(|_| has_given);
                tracker.see(&[seen]);
            }
            tracker.see(&[observed(&tracker.runs[0], id, attempt, state)]);
            assert_eq!([1, 2].map(|run| tracker.givens().is_outdated(run)), expected, "{story}");
        });
    }
}

#[test]
fn nothing_is_started_or_timed_out_on_a_system_that_is_away() {
    with_tracker("components: {a: {pipeline: 1, timeout: 1h}, b: {pipeline: 2}}", |tracker| {
        tracker.see(&[observed(&tracker.runs[0], 1, 1, GOING)]);
        assert_eq!(tracker.schedule(at(9000)).steps.len(), 2);
        tracker.availability("CI").note_outage(at(0), "away".into(), Patience::Full);
        assert_eq!(tracker.schedule(at(9000)).steps, []);
        tracker.give_up("CI", at(9000));
        assert_eq!(tracker.schedule(at(9000)).verdict, Some(schedule::Verdict::Failed));
    });
}

#[test]
fn a_run_is_queued_in_azures_place_only_after_a_search_from_past_its_time() {
    with_tracker("components: {a: {pipeline: 1, started-by: azure}}", |tracker| {
        tracker.triggers_until = at(120);
        tracker.settle("CI", at(119));
        assert_eq!(tracker.schedule(at(500)).steps, []);
        tracker.settle("CI", at(120));
        assert_eq!(tracker.schedule(at(500)).steps, [Step::Start(0)]);
    });
}
