//! What one job of the action costs: CPU, requests and round trips.

use std::time::Duration;

use crate::Case::{self, Counted, Timed};
use crate::fakes::loopback::Loopback;
use crate::measure::{GIB, Timer, median, median_cost};
use crate::shapes;
use crate::story::*;
use crate::table::{Column, Figure};

pub const CASES: &[Case] = &[
    Timed("small-plan", small_plan),
    Counted("whole-job", whole_job),
    Counted("large-pull-request", large_pull_request),
    Counted("waiting", waiting),
    Counted("queueing", queueing),
    Timed("verdict", verdict),
];

const POLL: Duration = Duration::from_millis(500);

fn polling(job: Job) -> Job {
    job.input("poll-interval", &format!("{}ms", POLL.as_millis()))
}

/// A `command: plan` job for a pull request that changes ten components.
fn plan_job(world: &mut World, file_count: usize) -> Job {
    let files = shapes::changed_files(10, file_count);
    let number = world.open_pull(&Vec::from_iter(files.iter().map(|path| (&**path, "changed"))));
    world.on_pull_request(number, "opened").input("command", "plan")
}

#[track_caller]
fn assert_planned(ended: &Ended) {
    assert_eq!(ended.status, Some(0), "{}", ended.log);
    assert_eq!(output(ended, "components").as_array().unwrap().len(), 10);
}

/// A request that the fakes do not serve would make a job look cheaper than it is.
#[track_caller]
fn assert_all_served(world: &World) {
    let unserved = world.log.iter().find(|it| it.served == Some(404));
    assert_eq!(unserved.map(|it| &it.request.uri), None);
}

/// Azure drops the marks that are sent with a run, which costs the most.
fn dispatch_job(world: &mut World, runs_for: Duration) -> Job {
    world.azure.keeps_trigger_info = false;
    world.runs.direct(move |_| Some(PASS.after(runs_for)));
    let number = world.open_pull(&[("src/main.c", "changed")]);
    polling(world.on_pull_request(number, "opened"))
}

#[track_caller]
fn assert_passed(world: &World, job: &Job, ended: &Ended, run_count: usize) {
    assert_eq!(ended.status, Some(0), "{}", ended.log);
    assert_eq!(world.runs.all.len(), run_count);
    assert_eq!(world.github.check(&job.head, GATE).unwrap().state(), "success");
    assert_all_served(world);
}

async fn dispatch(s: &Story, run_count: usize, runs_for: Duration) {
    let job = dispatch_job(&mut s.world(), runs_for);
    let ended = s.run(&job).await;
    assert_passed(&s.world(), &job, &ended, run_count);
}

fn small_plan(timer: &Timer, column: &mut Column) {
    let services = Loopback::serve(World::new(&shapes::monorepo(25)));
    let mut job = plan_job(&mut services.world(), 10);
    let cost = median_cost((0..3 * timer.repeats).map(|_| {
        job = job.rerun();
        assert_planned(&services.start_with(&job, &mut timer.command("action", GIB)).wait());
        timer.reading()
    }));
    assert_all_served(&services.world());
    column.row("`command: plan` on a 10-file pull request", cost.at_most(Some(0.015), Some(15.0)));
}

fn whole_job(column: &mut Column) {
    play(&flat_rules(1), async |s| {
        dispatch(s, 1, seconds(2)).await;
        let requests = Figure::count(s.world().charged(), "GitHub requests");
        column.row("A whole job for one run", [requests.at_most(17.0)]);
    });
}

fn large_pull_request(column: &mut Column) {
    play(&shapes::monorepo(25), async |s| {
        let job = plan_job(&mut s.world(), 3000);
        assert_planned(&s.run(&job).await);
        assert_all_served(&s.world());
        let requests = Figure::count(s.world().charged(), "GitHub requests");
        column.row("Planning a pull request of 3,000 files", [requests.at_most(8.0)]);
    });
}

fn waiting(column: &mut Column) {
    const POLLS: u32 = 20;
    play(&flat_rules(80), async |s| {
        let settling = seconds(8);
        dispatch(s, 80, 2 * settling + POLLS * POLL).await;
        let world = s.world();
        let start = world.runs.all.last().unwrap().queued_at() + settling;
        let window = start..start + POLLS * POLL;
        assert!(world.runs.all.iter().all(|run| run.latest().ended(window.end).is_none()));
        let sent = |service| {
            let during = world.log.iter().filter(|it| window.contains(&it.at));
            during.filter(|it| it.service == service && it.served != Some(304)).count()
        };
        let figures = [
            Figure::count(sent(Azure).div_ceil(POLLS as usize), "Azure request a poll")
                .at_most(1.0),
            Figure::count(sent(GitHub), "of GitHub's quota").at_most(0.0),
        ];
        column.row("Waiting on 80 runs", figures);
    });
}

fn queueing(column: &mut Column) {
    const ROUND_TRIP: Duration = Duration::from_millis(400);
    /// What a request takes in virtual time, on average.
    const TRAVEL: Duration = Duration::from_millis(60);
    play(&flat_rules(50), async |s| {
        s.world().faults.choose(|_, _| Some(Fault::Delay(ROUND_TRIP - TRAVEL)));
        dispatch(s, 50, 20 * ROUND_TRIP).await;
        let world = s.world();
        let trips = |run: &Run| {
            let before = run.queued_at().duration_since(world.log[0].at).unsigned_abs();
            before.div_duration_f64(ROUND_TRIP).round() as usize + 1
        };
        let figures = [
            Figure::count(trips(&world.runs.all[0]), "round trips to the first").at_most(6.0),
            Figure::count(trips(&world.runs.all[49]), "to the last").at_most(20.0),
        ];
        column.row("Queueing 50 runs", figures);
    });
}

fn verdict(timer: &Timer, column: &mut Column) {
    // The run ends at a different moment between two polls each time.
    let lag = |step: usize| {
        let services = Loopback::serve(World::new(&flat_rules(1)));
        let runs_for = seconds(2) + POLL.mul_f64(step as f64 / timer.repeats as f64);
        let job = dispatch_job(&mut services.world(), runs_for);
        let ended = services.start_with(&job, &mut timer.command("action", GIB)).wait();
        let world = services.world();
        assert_passed(&world, &job, &ended, 1);
        let gate = format!("PATCH check-runs/{}", world.github.check(&job.head, GATE).unwrap().id);
        let mut writes = world.log.iter().filter(|it| it.request.fits(&gate));
        let verdict = writes.find(|it| it.request.json()["conclusion"] == "success").unwrap();
        verdict.at.duration_since(world.runs.all[0].latest().ends_at.unwrap()).as_secs_f64()
    };
    let lags = Vec::from_iter((0..timer.repeats).map(lag));
    let longest = lags.iter().copied().fold(0.0, f64::max);
    let figures = [
        Figure::seconds(median(lags), "s of wall time at the median"),
        Figure::seconds(longest, "s at most").at_most(POLL.as_secs_f64() + 1.0),
    ];
    column.row("From the last run's end to the gate's, polling every 0.5 s", figures);
}
