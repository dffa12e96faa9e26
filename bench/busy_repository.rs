//! The builds, requests and runners that each option saves, beside what the default costs.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use crate::Case::{self, Counted};
use crate::shapes;
use crate::story::*;
use crate::table::{Column, Figure};

pub const CASES: &[Case] = &[
    Counted("merge-queue", merge_queue),
    Counted("run-checks", run_checks),
    Counted("replaced-jobs", replaced_jobs),
];

fn merge_queue(column: &mut Column) {
    let work = "A merge queue of 30 pull requests";
    column.row(work, queue_builds("reuse: 24h", None));
    let figures = queue_builds("reuse: 24h, reuse-in-queue: true", Some(0.0));
    column.row("The same, with `reuse-in-queue`", figures);
}

/// Each pull request changes one of four chains of three components. Five at a time pass their own
/// gates, and then merge one after another.
fn queue_builds(defaults: &str, target: Option<f64>) -> [Figure; 2] {
    const CHAIN: usize = 3;
    let rules = format!("defaults: {{{defaults}}}\n{}", shapes::chains(4 * CHAIN, CHAIN));
    let mut dice = fastrand::Rng::with_seed(1);
    let (mut builds, mut needless) = (0, 0);
    play(&rules, async |s| {
        s.world().runs.direct(|_| Some(PASS.after(minutes(1))));
        for _ in 0..6 {
            let mut batch = Vec::new();
            for _ in 0..5 {
                let changed = dice.usize(..4 * CHAIN);
                s.ends(&s.open(&[&format!("c{changed}/{}", s.number())]), PASSED).await;
                batch.push((s.number(), s.merge(), changed));
            }
            for (number, merge, changed) in batch {
                let before = s.world().runs.all.len();
                let tip = s.world().git.tip("main");
                let group = s.world().on_merge_group(number, &tip);
                s.ends(&group, PASSED).await;

                let mut world = s.world();
                let component = |run: &Run| run.pipeline.parse::<usize>().unwrap() - 1;
                let built = BTreeSet::from_iter(world.runs.all[before..].iter().map(component));
                let moved = world.git.changed(&merge, &group.head);
                let owns = |n: usize| moved.iter().any(|path| path.starts_with(&format!("c{n}/")));
                let root = changed - changed % CHAIN;
                for selected in changed..root + CHAIN {
                    let is_stale = (root..=selected).any(owns);
                    assert!(built.contains(&selected) || !is_stale, "c{selected} was not rebuilt");
                    needless += usize::from(built.contains(&selected) && !is_stale);
                }
                builds += world.runs.all.len() - before;
                world.git.branches.remove(&group.branch);
                world.git.branches.insert("main".into(), group.head);
                world.edit_pull(number).open = false;
            }
        }
    });
    [
        Figure::count(builds, "builds in the queue"),
        Figure::count(needless, "of them of unchanged code").at_most(target),
    ]
}

fn run_checks(column: &mut Column) {
    let requests = |count| Figure::count(count, "GitHub requests");
    let (count, _) = fifty_runs("selected", 25);
    column.row("A job whose 50 runs end over an hour, one in failure", [requests(count)]);
    let (count, _) = fifty_runs("none", 25);
    column.row("The same, with `per-run-checks: none`", [requests(count)]);

    let trials = [1, 13, 25, 50].map(|failing| fifty_runs("failed", failing));
    let count = trials.iter().map(|(count, _)| *count).max().unwrap();
    let polls = trials.iter().map(|(_, polls)| polls.expect("the failure has a check")).max();
    let figures = [
        requests(count).at_most(45.0),
        Figure::count(polls.unwrap(), "polls until the failure shows").at_most(3.0),
    ];
    column.row("The same, with `per-run-checks: failed`", figures);
}

/// The requests of the job, and how many polls after its end the failing run's check showed it.
fn fifty_runs(per_run_checks: &str, failing: u64) -> (usize, Option<usize>) {
    let mut result = (0, None);
    play(&flat_rules(50), async |s| {
        s.world().runs.direct(move |run| {
            let number: u64 = run.pipeline.parse().unwrap();
            Some(if number == failing { FAIL } else { PASS }.after(seconds(72 * number)))
        });
        let job = s.open(&["src/a"]).input("per-run-checks", per_run_checks);
        let shown_at = Rc::new(Cell::new(None));
        let (seen, head) = (shown_at.clone(), s.head());
        s.watch(move |world| {
            let check = world.github.check(&head, &format!("{GATE} / c{failing}"));
            if seen.get().is_none() && check.is_some_and(|it| it.state() == "failure") {
                seen.set(Some(world.now));
            }
        });
        s.ends(&job.input("poll-interval", "10s"), FAILED).await;
        assert_eq!(s.runs().len(), 50);
        let failed_at = s.latest(failing).latest().ends_at.unwrap();
        let lag = shown_at.get().map(|at| at.duration_since(failed_at).as_secs_f64());
        result = (s.world().charged(), lag.map(|lag| (lag / 10.0).ceil() as usize));
    });
    result
}

fn replaced_jobs(column: &mut Column) {
    column.row("Runners held by one build after two labels and an edit", [runners_held(None)]);
    let figure = runners_held(Some("leave")).at_most(1.0);
    column.row("The same, with `when-replaced: leave`", [figure]);
}

fn runners_held(when_replaced: Option<&str>) -> Figure {
    let mut held = 0;
    play(&flat_rules(1), async |s| {
        s.script(1, &[PASS.after(hours(1))]);
        let begin = async |job: Job| {
            s.begin(&job.input("when-replaced", when_replaced.unwrap_or(""))).await
        };
        let earlier = [
            begin(s.open(&["src/a"])).await,
            begin(s.label(&["one"])).await,
            begin(s.label(&["one", "two"])).await,
        ];
        let newest = begin(s.event("edited")).await;
        s.sleep(minutes(2)).await;
        held = earlier.iter().chain([&newest]).filter(|job| job.is_running()).count();
        newest.ends(PASSED).await;
        for job in earlier {
            assert_eq!(job.wait().await.status, Some(0));
        }
        assert_eq!(s.runs(), ["1 succeeded"]);
    });
    Figure::count(held, "held")
}
