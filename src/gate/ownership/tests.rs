use serde_json::json;

use super::*;
use crate::gate::examples::*;
use crate::report::Conclusion;

#[test]
fn who_owns_the_head() {
    let current = || Ownership::Current(Proof(()));
    let superseded = Ownership::Superseded;
    let same = || json!({});
    let for_release = |record: &mut Record| record.subject.target = "refs/heads/release".into();
    let ended = |gate| GateCheck { conclusion: Some(Conclusion::Success), ..gate };
    let claimed =
        |detached| gate_with(5, |it| it.owner = crate::gate::Owner { detached, ..record(9).owner });
    for (story, others, pull_fields, expected) in [
        ("the only gate counts", vec![], same(), current()),
        ("an older gate changes nothing", vec![gate(4)], same(), current()),
        ("a newer gate takes over", vec![gate(6)], same(), Ownership::TakenOver),
        (
            "another App's newer gate does not",
            vec![GateCheck { app: Some(2), ..gate(6) }],
            same(),
            current(),
        ),
        (
            "a late copy of our own gate is ours",
            vec![GateCheck { id: 6, ..gate(5) }],
            same(),
            current(),
        ),
        ("a sweep can claim our gate", vec![claimed(false)], same(), Ownership::TakenOver),
        ("one that has detached again has let go", vec![claimed(true)], same(), current()),
        ("a gate that was ended is not ours", vec![ended(gate(5))], same(), Ownership::TakenOver),
        (
            "a newer gate for a former target hides ours",
            vec![gate_with(6, for_release)],
            same(),
            Ownership::Hidden,
        ),
        ("a close supersedes", vec![], json!({"state": "closed"}), superseded(Superseded::Closed)),
        (
            "a push supersedes, whatever other gates there are",
            vec![gate(6)],
            json!({"head": {"sha": sha('d'), "ref": "topic"}}),
            superseded(Superseded::Pushed),
        ),
        (
            "so does a change of target",
            vec![],
            json!({"base": {"sha": sha('b'), "ref": "release"}}),
            superseded(Superseded::Retargeted),
        ),
        (
            "a target that moves on does not",
            vec![],
            json!({"base": {"sha": sha('e'), "ref": "main"}}),
            current(),
        ),
        (
            "a label needs a new plan",
            vec![],
            json!({"labels": [{"name": "x"}]}),
            Ownership::Changed,
        ),
        (
            "so does joining a stack",
            vec![],
            json!({"stack": {"base": {"ref": "trunk"}}}),
            Ownership::Changed,
        ),
        (
            "and an earlier gate of another rules file",
            vec![gate_with(4, |record| record.rules.as_mut().unwrap().path = "other.yml".into())],
            same(),
            Ownership::Changed,
        ),
        ("a draft does not, where drafts run", vec![], json!({"draft": true}), current()),
        (
            "an approval that shows late needs a new plan",
            vec![gate_with(4, |record| record.approved = true)],
            same(),
            Ownership::Changed,
        ),
        (
            "so does a cancel command",
            vec![gate_with(4, |record| record.retry = RetryRequest::Cancel)],
            same(),
            Ownership::Changed,
        ),
    ] {
        let mut own = own_gate(Vec::new());
        let before = own.premises();
        own.pull = Some(pull(pull_fields));
        own.note_siblings(with_own(others));
        assert_eq!(own.ownership(&before), expected, "{story}");
    }
}

#[test]
fn an_earlier_gate_is_remembered_after_it_is_deleted() {
    let mut own = own_gate(vec![gate_with(4, |record| record.approved = true)]);
    own.inherit();
    own.note_siblings(with_own(Vec::new()));
    assert!(own.is_shared() && own.record.approved);
    assert!(!own_gate(vec![gate(6)]).is_shared());
}

#[test]
fn a_read_that_lags_neither_replaces_a_later_one_nor_goes_unnoticed() {
    let mut own = own_gate(Vec::new());
    own.note_pull(pull(json!({"updated_at": at(20), "labels": [{"name": "x"}]})));
    own.note_pull(pull(json!({"updated_at": at(10)})));
    assert_eq!(own.pull.as_ref().unwrap().labels(), ["x"]);
    assert!(!own.is_pull_stale());
    own.note_siblings(with_own(vec![gate_with(4, |record| record.pull_updated = Some(at(30)))]));
    assert!(own.is_pull_stale());
}
