//! How the services behave in one history: their quirks, their faults and how runs turn out.

use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::{
    Dice,
    features::Feature,
    rules::{FLAKE, Rules},
};
use crate::fakes::{
    Service, World, azure,
    faults::Fault,
    github,
    runs::{Outcome, Script, Step},
    wire::Reply,
};

/// Settles each fact that the services' documentation leaves open, one way or the other.
pub fn choose_quirks(world: &mut World, dice: &mut Rng) {
    world.azure.api_version = dice.pick(&[7.1, 7.1, 7.1, 7.1, 7.1, 7.1, 7.0, 6.0]);
    world.azure.keeps_tags = dice.percent(30);
    world.azure.keeps_trigger_info = dice.percent(60);
    world.azure.lists_parameters = dice.percent(80);
    world.azure.checks_commit = dice.percent(70);
    world.azure.page_size = dice.pick(&[1000, 1000, 1000, 3]);
    world.github.dispatch_names_run = dice.bool();
    world.github.later_runs_may_conclude = dice.percent(85);
    world.github.tree_limit = dice.pick(&[100_000, 10]);
    world.github.merge_lag = dice.sometimes_up_to(20);
    world.runs.list_lag = dice.sometimes_up_to(3);
    world.runs.retry_lag = dice.sometimes_up_to(20);
    world.runs.cancel_lag = dice.sometimes_up_to(90);
}

pub fn script_runs(world: &mut World, dice: &mut Rng) {
    let (mut dice, trouble) = (dice.fork(), dice.pick(&[0, 10, 10, 35]));
    world.runs.direct(move |_| {
        let outcome = match dice.percent(trouble).then(|| dice.u8(..10)) {
            None => Outcome::Succeeded,
            Some(0) => return Some(Script::HANG),
            Some(1) => Outcome::Word("somethingNew"),
            Some(2 | 3) => Outcome::Partial,
            Some(_) => Outcome::Failed,
        };
        let script = Script::ends(outcome).after(dice.up_to(360));
        Some(script.queued(dice.sometimes_up_to(120)))
    });
}

/// Single faults, and outages in which a service refuses many requests in a row.
pub fn stir_faults(world: &mut World, dice: &mut Rng) {
    let (mut dice, rate) = (dice.fork(), dice.pick(&[0, 0, 1, 3, 8]));
    let mut outage = (Service::GitHub, 0);
    world.faults.choose(move |service, request| {
        if outage.0 == service && outage.1 > 0 {
            outage.1 -= 1;
            return Some(Fault::Refuse(Reply::html(503, "Service Unavailable")));
        }
        let weight = if request.method == "GET" { 1 } else { 3 };
        if !dice.percent(rate * weight) {
            return None;
        }
        Some(match dice.u8(..16) {
            0 => {
                outage = (service, dice.u8(3..25));
                Fault::LoseRequest
            }
            1 | 2 => Fault::LoseRequest,
            3..7 => Fault::LoseReply,
            7 | 8 => Fault::Delay(dice.up_to(150)),
            9 | 10 => Fault::Replace(Reply::html(502, "Bad Gateway")),
            11 | 12 => Fault::Refuse(Reply::text(500, "Something went wrong")),
            13 if service == Service::Azure => Fault::Header("retry-after", "20".into()),
            _ => Fault::Refuse(throttled(service).header("retry-after", dice.u8(1..90))),
        })
    });
}

/// What a feature changes in the services.
pub fn add(feature: Feature, world: &mut World, rules: &Rules, dice: &mut Rng) {
    match feature {
        Feature::Failures | Feature::MendedTargets | Feature::Restarts | Feature::Waivers => {
            fail_often(world, dice);
        }
        Feature::LateReads => world.github.pull_lag = dice.up_to(3),
        Feature::Outages | Feature::AbandonedRuns => {
            let mut dice = dice.fork();
            world.runs.direct(move |_| dice.percent(15).then_some(Script::HANG));
        }
        Feature::Clocks => {
            for service in [Service::GitHub, Service::Azure, Service::Jenkins] {
                let most = dice.pick(&[0, 3_000, 900_000, 7_200_000]);
                world.skew(service, SignedDuration::from_millis(dice.i64(-most..=most)));
            }
            // Only after a lost reply is a run looked for by its time.
            let mut dice = dice.fork();
            world.faults.choose(move |_, request| {
                let calls = ["POST build/builds", "POST dispatches", "POST buildWithParameters"];
                let queues = calls.iter().any(|it| request.fits(it));
                (queues && dice.percent(25)).then_some(Fault::LoseReply)
            });
        }
        Feature::RunAs => {
            // No call of Server 2020 takes both a reason and parameters.
            world.azure.api_version = world.azure.api_version.max(7.0);
            let all_are_ours = rules.components.iter().all(|it| !it.is_started_by_azure);
            world.azure.keeps_reason = !all_are_ours || dice.percent(80);
            world.azure.keeps_trigger_info |= world.azure.keeps_reason;
        }
        Feature::StartedByAzure => world.azure.keeps_trigger_info = true,
        Feature::RetryOn => {
            fail_often(world, dice);
            for (_, pipeline) in rules.components.iter().flat_map(|it| &it.pipeline) {
                let log = format!("curl: {}\n", dice.pick(&[FLAKE, "no such option"]));
                world
                    .runs
                    .steps
                    .insert(pipeline.clone(), vec![Step::new("Build", "Linux", "Fetch", &log)]);
            }
        }
        _ => {}
    }
}

fn fail_often(world: &mut World, dice: &mut Rng) {
    let mut dice = dice.fork();
    world.runs.direct(move |_| dice.percent(35).then(|| Script::FAIL.after(dice.up_to(120))));
}

/// GitHub's refusal while the hourly quota is spent.
pub fn spent_quota(world: &World, until: Timestamp) -> Reply {
    github::error(403, "API rate limit exceeded for installation.")
        .header("x-ratelimit-remaining", 0)
        .header("x-ratelimit-reset", world.time_on(Service::GitHub, until).as_second() + 1)
}

fn throttled(service: Service) -> Reply {
    match service {
        Service::GitHub => github::error(403, "You have exceeded a secondary rate limit."),
        _ => azure::error(429, "RequestBlockedException", "TF400733: Request was blocked."),
    }
}

/// From now on nothing goes wrong, and every new attempt passes.
pub fn calm(world: &mut World) {
    world.faults.clear();
    let brief = Script::PASS.after(Duration::from_secs(30));
    world.runs.direct(move |_| Some(brief));
}

pub fn describe(world: &World) -> String {
    let (azure, github, runs) = (&world.azure, &world.github, &world.runs);
    format!(
        "Azure {}: keeps tags {}, triggerInfo {}, lists parameters {}, checks the commit {}\n\
         GitHub: names a dispatched run {}, lets later runs conclude {}\n\
         lags: merge {:?}, list {:?}, retry {:?}, cancel {:?}, pull {:?}\n\
         clocks ahead: {:?}\n",
        azure.api_version,
        azure.keeps_tags,
        azure.keeps_trigger_info,
        azure.lists_parameters,
        azure.checks_commit,
        github.dispatch_names_run,
        github.later_runs_may_conclude,
        github.merge_lag,
        runs.list_lag,
        runs.retry_lag,
        runs.cancel_lag,
        github.pull_lag,
        Service::ALL.map(|it| (it, world.time_on(it, world.now).duration_since(world.now))),
    )
}
