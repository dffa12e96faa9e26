use serde_json::json;

use super::*;
use crate::gate::GateCheck;
use crate::gate::examples::*;

fn words(finish: Finish) -> String {
    match finish {
        Finish::Conclude(decision, authority) => {
            format!("{} as {authority:?}", decision.conclusion.name())
        }
        Finish::Fail(_) => "fail".into(),
        Finish::Detach(None) => "detach".into(),
        Finish::Detach(Some(Trouble::InJob(_))) => "detach with a warning".into(),
        Finish::Detach(Some(Trouble::InSweep(_))) => "stall".into(),
        Finish::Leave(exit, _) => format!("leave with {}", exit as u8),
        Finish::Mirror => "mirror".into(),
        Finish::CancelRuns => "cancel the runs".into(),
    }
}

#[test]
fn how_a_gate_ends() {
    use Mode::{Detach, Sweep, TimeOut};
    let away = || Stop::Failed(Error::Unavailable("away".into()));
    let refused = || Stop::Failed(Error::Credential("expired".into()));
    let signal = || Stop::Failed(Error::Interrupted);
    let pushed = || Stop::Superseded(Superseded::Pushed);
    let failed = || Stop::decided(Conclusion::Failure, "", "");
    for (story, stop, mode, stalls, expected) in [
        ("a decision is the owner's", failed(), Sweep, 0, "failure as Owner"),
        ("a superseded gate is cancelled", pushed(), Detach, 0, "cancelled as Superseded(Pushed)"),
        ("a job that was taken over mirrors", Stop::TakenOver, TimeOut, 0, "mirror"),
        ("a sweep that was taken over leaves", Stop::TakenOver, Sweep, 0, "leave with 0"),
        ("the end of the wait times out", Stop::OutOfTime, TimeOut, 0, "timed_out as Owner"),
        ("unless the job detaches", Stop::OutOfTime, Detach, 0, "detach"),
        ("a cancelled job cancels its runs", signal(), Detach, 0, "cancel the runs"),
        ("a cancelled sweep does not", signal(), Sweep, 0, "leave with 1"),
        ("an outage fails a waiting job's gate", away(), TimeOut, 0, "fail"),
        ("with detach it is left to the sweep", away(), Detach, 0, "detach with a warning"),
        ("a refused credential is not", refused(), Detach, 0, "fail"),
        ("a sweep's own credential is no fault of the gate", refused(), Sweep, 7, "stall"),
        ("the ninth sweep in a row gives up", away(), Sweep, 8, "fail"),
        ("a mistake fails at once", Error::Input("typo".into()).into(), Sweep, 0, "fail"),
    ] {
        assert_eq!(words(finish(stop, mode, stalls)), expected, "{story}");
    }
}

#[test]
fn how_a_job_follows_the_gate_that_replaced_its_own() {
    use Mode::{Detach, TimeOut};
    use TimeLeft::{None, Signalled, Some};
    let passed = || GateCheck { conclusion: Conclusion::Success.into(), ..gate(6) };
    let detached = || gate_with(6, |record| record.owner.detached = true);
    let elsewhere = gate_with(6, |record| record.subject.target = "refs/heads/release".into());
    for (story, newer, mode, time_left, expected) in [
        ("it waits for the verdict", vec![gate(6)], TimeOut, Some, "mirror"),
        ("and takes it", vec![passed()], TimeOut, Signalled, "success as TakenOver"),
        ("it waits no longer than it may", vec![gate(6)], TimeOut, None, "timed_out as TakenOver"),
        ("a signal ends the wait", vec![gate(6)], Detach, Signalled, "cancelled as TakenOver"),
        ("it detaches when the newer job has", vec![detached()], Detach, Some, "leave with 0"),
        ("but only if it may", vec![detached()], TimeOut, Some, "mirror"),
        ("a deleted gate passes nothing", vec![], TimeOut, Some, "cancelled as TakenOver"),
        ("nor does another target's", vec![elsewhere], TimeOut, Some, "cancelled as TakenOver"),
    ] {
        let next = mirror(&own_gate(newer), mode, WhenReplaced::Wait, time_left);
        assert_eq!(words(next), expected, "{story}");
    }
    let leaving = mirror(&own_gate(vec![gate(6)]), TimeOut, WhenReplaced::Leave, Some);
    assert_eq!(words(leaving), "leave with 0");
}

#[test]
fn whether_a_cancelled_job_leaves_its_runs_to_another() {
    let pushed = json!({"head": {"sha": sha('d'), "ref": "topic"}});
    for (story, others, pull_fields, is_left) in [
        ("alone, it cancels them", vec![gate(4)], json!({}), false),
        ("a newer gate adopts them", vec![gate(6)], json!({}), true),
        ("a newer push may reuse them", vec![], pushed, true),
        ("nothing needs a closed pull request's", vec![], json!({"state": "closed"}), false),
    ] {
        let mut own = own_gate(others);
        own.pull = Some(pull(pull_fields));
        assert_eq!(handover(&own).is_some(), is_left, "{story}");
    }
}

#[test]
fn which_runs_a_superseded_job_cancels() {
    use Superseded::{Closed, Pushed};
    for (story, how, is_reusable, others, expected) in [
        ("after a push, those that cannot be reused", Pushed, false, vec![], 1),
        ("not those that can", Pushed, true, vec![], 0),
        ("after a close, all", Closed, true, vec![], 1),
        ("none that a newer gate of its head may have adopted", Closed, false, vec![gate(6)], 0),
    ] {
        let mut run = tracked();
        run.is_reusable = is_reusable;
        run.see(&observed(&run, 1, 1, crate::schedule::State::Running));
        let useless = useless_runs(&own_gate(others), how, [&run].into_iter());
        assert_eq!(useless.len(), expected, "{story}");
    }
}
