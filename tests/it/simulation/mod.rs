//! Random rules and histories, played against the real action in virtual time.
//! `docs/simulation.md` says what is checked.

mod features;
mod history;
mod kept;
mod oracle;
mod recovery;
mod rules;
mod stage;
mod truth;
mod weather;

use std::{ops::Range, panic::catch_unwind, sync::mpsc, thread, time::Duration};

use fastrand::Rng;

use self::{
    features::{Feature, Features},
    oracle::Counts,
    stage::Stage,
};
use crate::fakes::memory::Memory;

/// `SIMULATION_SEEDS` replaces this with `FROM..TO`, or with one seed to be traced.
const SEEDS: Range<u64> = 0..60;

trait Dice {
    fn percent(&mut self, chance: u8) -> bool;
    fn pick<T: Copy>(&mut self, options: &[T]) -> T;
    fn up_to(&mut self, seconds: u64) -> Duration;

    fn sometimes_up_to(&mut self, seconds: u64) -> Duration {
        let seconds = self.pick(&[0, seconds]);
        self.up_to(seconds)
    }
}

impl Dice for Rng {
    fn percent(&mut self, chance: u8) -> bool {
        self.u8(..100) < chance
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.usize(..options.len())]
    }

    fn up_to(&mut self, seconds: u64) -> Duration {
        Duration::from_millis(self.u64(..=seconds * 1000))
    }
}

#[derive(Default)]
struct Played {
    breach: Option<String>,
    counts: Counts,
    trace: String,
}

/// Without `named` features, the seed draws some at random.
fn play(seed: u64, named: Option<&[Feature]>, traced: bool) -> Played {
    let history = || {
        let mut dice = Rng::with_seed(seed);
        let (world, truth) = history::create(&mut dice, Features::new(seed, named));
        let setting = traced.then(|| {
            let rules = truth.rules.text(&Default::default());
            format!("{:?}\n{rules}{}", truth.features, weather::describe(&world))
        });
        Memory::play(world, async |memory| {
            let mut stage = Stage::new(memory, dice, truth);
            stage.live().await;
            stage.recover().await;
            let trace = setting.map(|it| it + &stage.trace()).unwrap_or_default();
            let mut oracle = stage.oracle();
            Played {
                breach: oracle.breach.as_ref().map(ToString::to_string),
                counts: std::mem::take(&mut oracle.counts),
                trace,
            }
        })
    };
    catch_unwind(history)
        .unwrap_or_else(|_| Played { breach: Some("a panic".into()), ..Played::default() })
}

/// Plays every seed, and fails with a list of those that broke a promise.
fn play_all(seeds: Range<u64>, named: Option<&[Feature]>) -> Counts {
    let (mut counts, mut failures) = (Counts::new(), Vec::new());
    let (results, received) = mpsc::channel();
    let threads = thread::available_parallelism().map_or(1, usize::from);
    for first in 0..threads {
        let (mut share, results) = (seeds.clone().skip(first).step_by(threads), results.clone());
        let named = named.map(<[_]>::to_vec);
        thread::spawn(move || {
            share.try_for_each(|seed| results.send((seed, play(seed, named.as_deref(), false))))
        });
    }
    drop(results);
    for (seed, played) in received {
        for (what, count) in played.counts.into_iter().chain([("histories", 1)]) {
            *counts.entry(what).or_default() += count;
        }
        if let Some(breach) = played.breach {
            println!("seed {seed}: {breach}");
            failures.push(seed);
        }
    }
    for (what, count) in &counts {
        println!("{count:>10}  {what}");
    }
    if let Some(first) = failures.iter().min() {
        panic!(
            "{} histories broke a promise. To trace the first:\n\
             SIMULATION_SEEDS={first} cargo test --test it promises_hold -- --nocapture",
            failures.len()
        );
    }
    counts
}

#[test]
fn promises_hold_in_random_histories() {
    let seed = |text: &str| -> u64 { text.parse().expect("SIMULATION_SEEDS is N or FROM..TO") };
    let Ok(wanted) = std::env::var("SIMULATION_SEEDS") else {
        let counts = play_all(SEEDS, None);
        for situation in REACHED {
            assert!(counts.contains_key(situation), "no history had {situation}");
        }
        return;
    };
    let named = std::env::var("SIMULATION_FEATURES").ok();
    let named = named.map(|it| Vec::from_iter(it.split_terminator(',').map(Feature::named)));
    if let Some((from, to)) = wanted.split_once("..") {
        play_all(seed(from)..seed(to), named.as_deref());
    } else {
        let played = play(seed(&wanted), named.as_deref(), true);
        println!("{}", played.trace);
        assert_eq!(played.breach, None);
    }
}

/// Promises are easy to keep where nothing happens, so even the short run must reach these.
const REACHED: [&str; 16] = [
    "gates: failure",
    "gates ended by a sweep",
    "jobs interrupted",
    "jobs killed",
    "passes after a last re-run",
    "passes of a fork",
    "passes with a Jenkins job",
    "passes with a matrix",
    "passes with a reused run",
    "passes with a run id passed on",
    "passes with a run of Azure's",
    "passes with a workflow",
    "passes with pinned artifacts",
    "runs cancelled",
    "runs started by a sweep",
    "statuses written",
];

#[test]
fn a_seed_replays_the_same_history() {
    for seed in 0..4 {
        let trace = play(seed, None, true).trace;
        assert!(trace.contains("exits"));
        assert!(trace == play(seed, None, true).trace, "seed {seed} differs");
    }
}
