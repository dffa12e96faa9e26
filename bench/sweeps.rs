//! What sweeps cost in requests and runner minutes, and how soon they end a gate.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;

use crate::Case::{self, Counted};
use crate::shapes;
use crate::story::*;
use crate::table::{Column, Figure};

pub const CASES: &[Case] = &[
    Counted("busy-gates", busy_gates),
    Counted("finished-gates", finished_gates),
    Counted("long-chain", long_chain),
];

const RULES: &str = "components:
  slow: {paths: slow, pipeline: 1}
  limited: {paths: limited, pipeline: 2, timeout: 1h}";

/// Opens a pull request for each path, and leaves its gate to the sweep with a run that goes on.
async fn detach_all(s: &Story, paths: impl Iterator<Item = &str>) {
    s.world().runs.direct(|_| Some(HANG));
    for path in paths {
        s.ends(&detached(s.open(&[path])), DETACHED).await;
    }
}

fn gate_state(s: &Story, number: u64) -> String {
    let head = s.world().pull(number).head.clone();
    s.check_on(&head, GATE).state().into()
}

fn run_of(s: &Story, number: u64) -> Run {
    s.world().runs.all[number as usize - 1].clone()
}

async fn sweep_requests(s: &Story) -> usize {
    s.world().log.clear();
    s.sweep().await;
    s.world().charged()
}

fn busy_gates(column: &mut Column) {
    const TIMES_OUT: u64 = 40;
    const CLOSED: u64 = 60;
    let figure = |requests| Figure::count(requests, "GitHub requests").at_most(60.0);
    play(RULES, async |s| {
        let path = |number| if number == TIMES_OUT { "limited/a" } else { "slow/a" };
        detach_all(s, (1..=300).map(path)).await;
        s.sleep(minutes(15)).await;
        column.row("A sweep over 300 gates whose runs go on", [figure(sweep_requests(s).await)]);
        assert!((1..=300).all(|number| gate_state(s, number) == "in_progress"));

        s.world().edit_pull(CLOSED).open = false;
        s.sleep(hours(1)).await;
        let requests = figure(sweep_requests(s).await);
        for number in 1..=300 {
            let is_due = [TIMES_OUT, CLOSED].contains(&number);
            assert_eq!(run_of(s, number).was_cancelled(), is_due, "the run of #{number}");
            assert_eq!(gate_state(s, number) != "in_progress", is_due, "the gate of #{number}");
        }
        column.row("The same, when one has timed out and one pull request was closed", [requests]);
    });
}

/// A sweep may start from either end, so the worse of the two counts.
fn finished_gates(column: &mut Column) {
    let (left, requests) = sweep_finished(1..=20).max(sweep_finished(281..=300));
    let figures = [
        Figure::count(left, "left after one sweep").at_most(0.0),
        Figure::count(requests, "GitHub requests"),
    ];
    column.row("20 finished gates behind 280 busy ones", figures);
}

/// How many of the `finished` gates one sweep leaves, and its requests.
fn sweep_finished(finished: RangeInclusive<u64>) -> (usize, usize) {
    let mut result = (0, 0);
    play(RULES, async |s| {
        detach_all(s, std::iter::repeat_n("slow/a", 300)).await;
        for number in finished.clone() {
            let id = run_of(s, number).id;
            s.world().finish(id, Outcome::Succeeded);
        }
        // As after an outage: the runs did not end just now, and nothing else points to them.
        s.sleep(hours(2)).await;
        let requests = sweep_requests(s).await;
        let mut busy = (1..=300).filter(|number| !finished.contains(number));
        assert!(busy.all(|number| gate_state(s, number) == "in_progress"));
        assert_eq!(s.runs().len(), 300);
        result = (finished.filter(|&number| gate_state(s, number) != "success").count(), requests);
    });
    result
}

fn long_chain(column: &mut Column) {
    let work = "Three builds of 10 hours in a chain, with a sweep every 15 minutes";
    column.row(work, chain_cost(minutes(15), Wake::OnSchedule));
    // The schedule of examples/workflows/sweep-on-check.yml.
    let [billed, late] = chain_cost(hours(4), Wake::OnAzuresCheck);
    let work = "The same, with a sweep on Azure's `check_run` and one every 4 hours";
    column.row(work, [billed.at_most(12.0), late.at_most(4.9)]);
}

#[derive(PartialEq)]
enum Wake {
    OnSchedule,
    OnAzuresCheck,
}

/// What is allowed for Azure to post its check, and for GitHub to start a runner.
const WAKING: Duration = minutes(1);

/// The minutes that GitHub bills, which rounds each job up, and how late the verdict is.
fn chain_cost(interval: Duration, wake: Wake) -> [Figure; 2] {
    let (mut billed, mut late) = (0, Duration::ZERO);
    play(&shapes::chain(3), async |s| {
        s.world().runs.direct(|_| Some(PASS.after(hours(10))));
        let began = s.now();
        let mut job = detached(s.open(&["c0/a"]));
        let (mut scheduled, mut announced) = (began + interval, 0);
        loop {
            let start = s.now();
            let ended = s.run(&job).await;
            assert_eq!(ended.status, Some(0), "{}", ended.log);
            billed += s.since(start).as_secs() as usize / 60 + 1;
            if s.gate().conclusion.is_some() {
                break;
            }
            assert!(s.since(began) < hours(48), "{:?}", s.runs());

            let next = s.world().runs.all.get(announced).cloned();
            let next = next.filter(|_| wake == Wake::OnAzuresCheck);
            let woken = next.map(|run| (run.latest().ends_at.unwrap() + WAKING, run));
            if let Some((at, run)) = woken.filter(|(at, _)| *at < scheduled) {
                sleep_until(s, at).await;
                announced += 1;
                job = s.world().on_check_run(run.id);
            } else {
                sleep_until(s, scheduled).await;
                scheduled += interval;
                job = s.world().on_sweep();
            }
        }
        assert_eq!(s.gate().state(), "success");
        assert_eq!(s.runs(), ["1 succeeded", "2 succeeded", "3 succeeded"]);
        late = s.since(began) - hours(30);
    });
    [
        Figure::count(billed, "runner minutes"),
        Figure::rounded(late.as_secs_f64() / 60.0, 0, "minutes late"),
    ]
}

async fn sleep_until(s: &Story, time: Timestamp) {
    s.sleep(time.duration_since(s.now()).try_into().unwrap_or_default()).await;
}
