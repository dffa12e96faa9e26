use serde_json::json;

use super::*;
use crate::gate::Ledger;
use crate::gate::examples::*;
use crate::report::Conclusion;
use crate::schedule::{Ending, State};

/// Going since second 100, with an hour to run in.
fn run_with(change: impl Fn(&mut ObservedRun)) -> RunGroup {
    let mut run = ObservedRun { is_open: true, ..observed(&tracked(), 1, 1, State::Running) };
    change(&mut run);
    group([run]).remove(0)
}

fn end(run: &mut ObservedRun) {
    run.state = State::Ended(Ending::Passed);
    run.finished = Some(at(500));
}

#[test]
fn when_a_gate_has_to_be_read() {
    let open = Some(pull(json!({})));
    let pushed = Some(pull(json!({"head": {"sha": sha('d'), "ref": "topic"}})));
    let maybe = |second| Some(Due::MaybeSince(at(second)));
    let trigger = |run: &mut ObservedRun| {
        end(run);
        run.is_triggered = true;
        run.is_open = false;
    };
    for (story, group, pull, now, expected) in [
        ("not while its run goes on", run_with(|_| {}), &open, 3699, None),
        (
            "once the run is past its time",
            run_with(|_| {}),
            &open,
            9000,
            Some(Due::Since(at(3700))),
        ),
        ("or has ended", run_with(end), &open, 900, Some(Due::Since(at(500)))),
        ("if the pull request is not seen open", run_with(|_| {}), &None, 900, maybe(900)),
        ("or has a new head", run_with(|_| {}), &pushed, 900, maybe(900)),
        (
            "if the run does not tell its time",
            run_with(|it| it.mark.timeout = None),
            &open,
            900,
            maybe(900),
        ),
        ("if Azure's own run has ended", run_with(trigger), &open, 900, maybe(500)),
        ("but not its run for a former head", run_with(trigger), &pushed, 900, None),
    ] {
        assert_eq!(group.due(pull.as_ref(), at(now)), expected, "{story}");
    }
}

#[test]
fn which_runs_nothing_waits_for() {
    use SubjectNow::{Open, Over};
    let same = pull(json!({}));
    let repo = json!({"full_name": "acme/mono"});
    let pushed = pull(json!({
        "head": {"sha": sha('d'), "ref": "topic", "repo": repo},
        "base": {"sha": sha('b'), "ref": "main", "repo": repo},
        "updated_at": at(0),
    }));
    let ended = |gate| GateCheck { conclusion: Some(Conclusion::Cancelled), ..gate };
    let next = || gate_with(6, |record| record.subject.head = sha('d'));
    let reusing = gate_with(6, |record| {
        let mut tracked = tracked();
        tracked.see(&observed(&tracked, 1, 1, State::Running));
        let runs = [(tracked.definition, tracked.entry())].into();
        record.ledger = Some(Ledger { runs, ..Ledger::default() });
        record.subject.head = sha('d');
    });
    let owing = gate_with(5, |record| record.owes_cancels = true);
    for (story, subject, gates, may_reuse, now, expected) in [
        ("a closed pull request's", Over, vec![ended(gate(5))], true, 0, true),
        ("not while their job is alive", Over, vec![gate(5)], true, 0, false),
        (
            "not those that a timed-out gate left going",
            Open(&same),
            vec![ended(gate(5))],
            true,
            0,
            false,
        ),
        (
            "those that a cancelled job could not reach",
            Open(&same),
            vec![ended(owing)],
            true,
            0,
            true,
        ),
        ("a former head's, if the push started no job", Open(&pushed), vec![], false, 0, true),
        ("not while that job may come and reuse them", Open(&pushed), vec![], true, 1799, false),
        ("but not for ever", Open(&pushed), vec![], true, 1800, true),
        (
            "the new head's open gate sees to them itself",
            Open(&pushed),
            vec![next()],
            false,
            0,
            false,
        ),
        ("one that has ended does not", Open(&pushed), vec![ended(next())], true, 0, true),
        ("unless it reused them", Open(&pushed), vec![ended(reusing)], true, 0, false),
    ] {
        let group = run_with(|_| {});
        let unwanted = group.unwanted(&subject, &gates, may_reuse, at(now));
        assert_eq!(!unwanted.is_empty(), expected, "{story}");
    }
    assert!(run_with(|run| run.is_triggered = true).unwanted(&Over, &[], false, at(0)).is_empty());
}
