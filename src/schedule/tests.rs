use super::*;
use crate::plan::Request;
use crate::rules::{Occasion, Rules};

/// `seen` has a word for each run: `-` for no attempt, or a state, then its attempt and `!` if granted.
fn next(source: &str, seen: &str) -> String {
    let rules = Rules::parse("rules.yml", source.as_bytes()).unwrap();
    let request = Request {
        changes: None,
        rules_paths: &[],
        rules_change: None,
        requested: &[],
        occasion: &Occasion::default(),
    };
    let plan = Plan::new(&rules, &request).unwrap();
    let now = Timestamp::from_second(1_000_000).unwrap();
    let attempt = |word: &str| {
        let number = if word.contains('2') { 2 } else { 1 };
        let state = match word.trim_end_matches(['2', '!']) {
            "-" => return None,
            "going" | "late" | "stale-going" => State::Running,
            "pass" | "stale" => State::Ended(Ending::Passed),
            "fail" | "waived" => State::Ended(Ending::Failed(None)),
            "cancelled" | "stopped" => State::Ended(Ending::Cancelled),
            other => panic!("no state {other}"),
        };
        let queued = if word == "late" { Timestamp::UNIX_EPOCH } else { now };
        Some(Attempt {
            is_waived: word == "waived",
            validity: match word {
                "stale" | "stale-going" => Validity::Outdated,
                "stopped" => Validity::StoppedByFailFast,
                _ => Validity::Counts,
            },
            has_named_cause: false,
            number,
            granted: if word.ends_with('!') { number } else { 0 },
            queued,
            state,
        })
    };
    let schedule = schedule(&plan, &Vec::from_iter(seen.split(' ').map(attempt)), now);
    let words = schedule
        .steps
        .iter()
        .map(|step| format!("{step:?}"))
        .chain(schedule.verdict.map(|verdict| format!("{verdict:?}")));
    Vec::from_iter(words).join(" ")
}

#[test]
fn steps_and_verdicts() {
    let chain = |keys: &str| {
        format!(
            "components: {{a: {{pipeline: 1, {keys}}}, b: {{pipeline: 2, needs: a}}, c: {{pipeline: 3, needs: b}}}}"
        )
    };
    let rows = |keys: &str| {
        format!(
            "components: {{a: {{pipeline: 1, matrix: {{n: [1, 2, 3]}}, {keys}}}, z: {{pipeline: 2, after: a}}}}"
        )
    };
    for (story, source, seen, expected) in [
        ("only the first link starts", chain(""), "- - -", "Start(0)"),
        ("a pass starts the next", chain(""), "pass - -", "Start(1)"),
        ("all passes pass", chain(""), "pass pass pass", "Passed"),
        ("a failure ends the chain", chain(""), "fail - -", "Failed"),
        ("an old pass does not bridge an open need", chain(""), "going pass -", ""),
        (
            "an allowed failure holds nothing back",
            chain("allow-failure: true"),
            "fail - -",
            "Start(1)",
        ),
        (
            "a cancellation is not allowed",
            chain("allow-failure: true, retries: 1"),
            "cancelled - -",
            "Failed",
        ),
        ("a retry is automatic", chain("retries: 1"), "fail - -", "Start(0)"),
        ("and bounded", chain("retries: 1"), "fail2 - -", "Failed"),
        ("asking retries even a cancellation", chain(""), "cancelled2! - -", "Start(0)"),
        ("but repeats no pass", chain(""), "pass! pass! pass!", "Passed"),
        ("a waived failure holds nothing back", chain(""), "waived - -", "Start(1)"),
        ("and is not retried", chain("retries: 1"), "waived - -", "Start(1)"),
        ("an outdated pass is made again", chain(""), "pass stale stale", "Start(1)"),
        ("and is no pass if its need fails", chain(""), "fail stale stale", "Failed"),
        ("an outdated run is cancelled", chain(""), "going stale-going -", "Cancel(1, Outdated)"),
        ("unless it may be a teardown", rows(""), "going pass pass stale-going", ""),
        ("what fail-fast stopped stays so", rows("fail-fast: true"), "fail stopped pass pass", "Failed"),
        ("until the failure goes", rows("fail-fast: true"), "waived stopped pass -", "Start(1)"),
        (
            "the plan's fail-fast spares the rows of a teardown",
            "fail-fast: true\ncomponents: {a: {pipeline: 1}, z: {pipeline: 2, after: a, matrix: {n: [1, 2]}}}".to_owned(),
            "pass fail -",
            "Start(2)",
        ),
        ("a late run is cancelled", chain(""), "late - -", "Cancel(0, TimedOut)"),
        ("rows keep to their limit", rows("max-parallel: 2"), "going - - -", "Start(1)"),
        ("and to the plan's", format!("max-parallel: 1\n{}", rows("")), "pass - - -", "Start(1)"),
        (
            "fail-fast cancels siblings",
            rows("fail-fast: true"),
            "fail going - -",
            "Cancel(1, FailFast)",
        ),
        ("teardown follows a failure", rows("fail-fast: true"), "fail cancelled - -", "Start(3)"),
        (
            "a row about to be retried stops nothing",
            rows("fail-fast: true, retries: 1"),
            "fail going going -",
            "Start(0)",
        ),
        (
            "the plan's fail-fast stops other components",
            "fail-fast: true\ncomponents: {a: {pipeline: 1}, b: {pipeline: 2}, c: {pipeline: 3}}"
                .to_owned(),
            "fail going -",
            "Cancel(1, FailFast)",
        ),
        (
            "but spares a teardown",
            format!("fail-fast: true\n{}", rows("")),
            "fail pass pass -",
            "Start(3)",
        ),
    ] {
        assert_eq!(next(&source, seen), expected, "{story}");
    }
}
