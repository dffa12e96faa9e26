use super::*;
use crate::gate::examples::*;

const PASSED: State = State::Ended(Ending::Passed);
const FAILED: State = State::Ended(Ending::Failed(None));
const CANCELLED: State = State::Ended(Ending::Cancelled);
const DELETED: State = State::Ended(Ending::Deleted);
const GOING: State = State::Running;

fn state(tracked: &TrackedRun) -> Option<(u32, State)> {
    tracked.attempt().map(|attempt| (attempt.number, attempt.state))
}

fn waiver(second: i64) -> Waiver {
    let components = ["a".to_owned()].into();
    Waiver {
        components,
        by: "lead".into(),
        reason: "why".into(),
        written: at(second),
        is_applied: false,
    }
}

#[test]
fn which_run_stands() {
    // Each run is its id, its attempt and its state, in the order seen.
    for (story, seen, expected) in [
        ("the older of two duplicates", vec![(2, 1, GOING), (1, 1, GOING)], (1, GOING)),
        ("even if the newer passed", vec![(2, 1, PASSED), (1, 1, FAILED)], (1, FAILED)),
        ("but not one that was cancelled", vec![(1, 1, CANCELLED), (2, 1, GOING)], (2, GOING)),
        ("a later attempt over an earlier", vec![(3, 2, FAILED), (1, 1, PASSED)], (3, FAILED)),
        ("a pass outlives its run", vec![(1, 1, PASSED), (1, 1, DELETED)], (1, PASSED)),
        ("an unfinished run does not", vec![(1, 1, GOING), (1, 1, DELETED)], (1, DELETED)),
    ] {
        let mut tracked = tracked();
        for (id, attempt, state) in seen {
            tracked.see(&observed(&tracked, id, attempt, state));
        }
        let id = tracked.current().unwrap().id;
        assert_eq!((id, state(&tracked).unwrap().1), expected, "{story}");
    }
}

#[test]
fn what_becomes_of_a_start_without_a_clear_answer() {
    let lost = Error::Unavailable("no reply".into());
    let stale = Start::Stale("gone".into());
    let refused = |reason: &str| Some((1, State::Ended(Ending::Refused(reason.into()))));
    let unsettled = || Some((1, State::Queued));
    for (story, answer, times, searched, expected) in [
        ("it counts as queued while lists may lag", Err(&lost), 1, 59, unsettled()),
        ("after that it is made again", Err(&lost), 1, 60, None),
        ("but not for ever", Err(&lost), 6, 60, refused("no reply")),
        ("a stale commit gets three tries", Ok(&stale), 3, 60, refused("gone")),
        ("an accepted start gets longer to show", Ok(&Start::Accepted), 1, 299, unsettled()),
    ] {
        let mut tracked = tracked();
        for _ in 0..times {
            tracked.note_start(answer, at(0), LAG);
            tracked.settle(at(searched));
        }
        assert_eq!(state(&tracked), expected, "{story}");
    }
}

#[test]
fn a_lost_start_is_settled_by_its_run_turning_up() {
    let mut tracked = tracked();
    tracked.note_start(Err(&Error::Interrupted), at(0), LAG);
    tracked.see(&observed(&tracked, 1, 1, GOING));
    tracked.settle(at(600));
    assert_eq!(state(&tracked), Some((1, GOING)));
}

#[test]
fn who_gets_another_attempt() {
    use RetryRequest::{Nothing, Resume, Retry};
    for (story, seen, retry, expected) in [
        ("a failure stays without a request", FAILED, Nothing, false),
        ("a retry takes it up", FAILED, Retry, true),
        ("a reopening takes up what was cancelled", CANCELLED, Resume, true),
        ("and no failure", FAILED, Resume, false),
        ("no request repeats a pass", PASSED, Retry, false),
        ("or doubles a run that is going", GOING, Retry, false),
    ] {
        let mut tracked = tracked();
        tracked.see(&observed(&tracked, 1, 1, seen));
        assert_eq!(tracked.grant_retry(retry, false), expected, "{story}");
    }
}

#[test]
fn a_pass_after_the_timeout_counts_only_once_someone_asks_again() {
    let mut tracked = tracked();
    tracked.see(&ObservedRun { finished: Some(at(3700)), ..observed(&tracked, 1, 1, PASSED) });
    assert_eq!(state(&tracked), Some((1, State::Ended(Ending::TimedOut))));
    tracked.grant_retry(RetryRequest::Retry, false);
    assert_eq!(state(&tracked), Some((1, PASSED)));
}

#[test]
fn a_later_gate_recalls_what_the_system_cannot_tell() {
    let mut earlier = tracked();
    earlier.see(&observed(&earlier, 1, 2, GOING));
    earlier.note_cancel(CancelReason::TimedOut, true, at(0));
    let mut later = tracked();
    later.recall(&earlier.entry(), &sha('c'), at(0));
    assert_eq!(state(&later), Some((2, State::Ended(Ending::TimedOut))));
    assert_eq!(later.entry(), earlier.entry());
}

#[test]
fn whether_azures_run_or_ours_counts() {
    // Each is its id, and our attempt or `None` for Azure's own, in the order seen.
    for (story, seen, expected) in [
        ("Azure's over the one that we queued in its place", vec![(1, Some(1)), (2, None)], 2),
        ("even if it was only listed late", vec![(2, Some(1)), (1, None), (2, Some(1))], 1),
        ("our retry over Azure's", vec![(1, None), (2, Some(2)), (1, None)], 2),
        ("until Azure starts a newer one", vec![(2, Some(2)), (3, None), (2, Some(2))], 3),
        ("the newer of Azure's", vec![(1, None), (2, None), (1, None)], 2),
    ] {
        let mut tracked = tracked();
        for (id, attempt) in seen {
            let run = observed(&tracked, id, attempt.unwrap_or(1), FAILED);
            match attempt {
                Some(_) => tracked.see(&run),
                None => tracked.see_triggered(&ObservedRun { is_triggered: true, ..run }),
            }
        }
        assert_eq!(tracked.current().map(|run| run.id), Some(expected), "{story}");
    }
}

#[test]
fn whether_a_run_that_we_cancelled_was_restarted() {
    for (story, cancels_at_once, in_between, expected) in [
        ("going in a later job, it was", true, GOING, GOING),
        ("unless its system is slow to cancel", false, GOING, CANCELLED),
        ("and it was never seen to stop", false, CANCELLED, GOING),
    ] {
        let mut earlier = tracked();
        earlier.see(&observed(&earlier, 1, 1, GOING));
        earlier.note_cancel(CancelReason::JobCancelled, true, at(0));
        earlier.see(&observed(&earlier, 1, 1, in_between));
        let mut later = tracked();
        later.system.cancels_at_once = cancels_at_once;
        later.recall(&earlier.entry(), &sha('c'), at(0));
        later.see(&observed(&later, 1, 1, GOING));
        assert_eq!(state(&later), Some((1, expected)), "{story}");
    }
}

#[test]
fn a_waiver_does_not_pass_on_to_azures_next_run() {
    let late = |id, state| ObservedRun {
        is_triggered: true,
        finished: Some(at(9000)),
        ..observed(&tracked(), id, 1, state)
    };
    let mut earlier = tracked();
    earlier.see_triggered(&late(1, PASSED));
    earlier.weigh_waiver(&waiver(9500));
    assert!(earlier.entry().is_waived);
    let mut later = tracked();
    later.recall(&earlier.entry(), &sha('c'), at(9600));
    later.see_triggered(&late(2, FAILED));
    assert!(later.has_failed() && !later.is_waived());
}

#[test]
fn a_restart_that_fails_again_is_another_attempt_to_those_that_wait() {
    let mut tracked = tracked();
    let identities = [FAILED, GOING, FAILED].map(|state| {
        tracked.see(&observed(&tracked, 1, 1, state));
        tracked.identity()
    });
    assert_ne!(identities[0], identities[2]);
}

#[test]
fn what_a_waiver_written_at_second_500_covers() {
    for (story, seen, finished, expected) in [
        ("a failure before it", FAILED, Some(400), true),
        ("not one after it", FAILED, Some(502), false),
        ("not a run that is still going", GOING, None, false),
        ("not a cancellation", CANCELLED, Some(400), false),
    ] {
        let mut tracked = tracked();
        tracked.see(&ObservedRun { finished: finished.map(at), ..observed(&tracked, 1, 1, seen) });
        tracked.weigh_waiver(&waiver(500));
        assert_eq!(tracked.is_waived(), expected, "{story}");
        tracked.see(&observed(&tracked, 2, 2, FAILED));
        assert!(!tracked.is_waived(), "{story}, and never a later attempt");
    }
}
