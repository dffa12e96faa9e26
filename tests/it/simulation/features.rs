//! The kinds of trouble, and the optional keys, that a history can have beside the basic ones.
//!
//! Each feature draws from a random stream of its own. So a seed that is played with named
//! features keeps its history when another feature is added.

use fastrand::Rng;
use sha2::{Digest, Sha256};

use super::Dice;

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Feature {
            $($(#[$doc])* $name,)*
        }

        const ALL: &[Feature] = &[$(Feature::$name,)*];
    };
}

features! {
    /// Many runs fail, and people ask for retries.
    Failures,
    /// A component's folder moves, with rules to match.
    MovedFolders,
    /// Runs are given the ids of their needs, and labels bring needs into the plan.
    RunIds,
    /// The target changes after a failure, and somebody asks for a retry.
    MendedTargets,
    ForcedPushes,
    /// GitHub shows a pull request as it was a moment ago, and comments wait for a runner.
    LateReads,
    /// People restart runs in their CI system.
    Restarts,
    /// One CI system is away for a long time, or GitHub's quota is spent.
    Outages,
    Clocks,
    /// Pushes that start no job, and merge groups that leave the queue, while runs go on.
    AbandonedRuns,
    /// Broken rules, expired tokens and missing permissions.
    Errors,
    /// The workflow has `statuses: write`.
    Statuses,
    /// The checks are made by a GitHub App.
    App,
    Stacks,
    StartedByAzure,
    RunAs,
    ArtifactsFrom,
    /// `uses` and `${{ selected }}`.
    Uses,
    Waivers,
    RetryOn,
    SinceLastPass,
    ReuseInQueue,
    /// `per-run-checks: failed`, `when-replaced: leave`, and sweeps that Azure's checks start.
    Thrift,
}

impl Feature {
    pub fn named(name: &str) -> Self {
        let found = ALL.iter().find(|it| format!("{it:?}") == name);
        *found.unwrap_or_else(|| panic!("{name:?} is not one of {ALL:?}"))
    }
}

#[derive(Clone, Debug)]
pub struct Features {
    seed: u64,
    on: Vec<Feature>,
}

impl Features {
    /// Those named, or else a few at random: with all at once, they would get in each other's way.
    pub fn new(seed: u64, named: Option<&[Feature]>) -> Self {
        let is_on = |feature: &Feature| match named {
            Some(named) => named.contains(feature),
            None => stream(seed, *feature, "lot").percent(match feature {
                Feature::Statuses => 70,
                Feature::App => 5,
                _ => 18,
            }),
        };
        Self { seed, on: ALL.iter().copied().filter(is_on).collect() }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.on.contains(&feature)
    }

    /// Each feature that is on, with its stream for one part of the history.
    pub fn streams(&self, part: &str) -> Vec<(Feature, Rng)> {
        self.on.iter().map(|&it| (it, stream(self.seed, it, part))).collect()
    }
}

fn stream(seed: u64, feature: Feature, part: &str) -> Rng {
    let hash = Sha256::digest(format!("{seed} {feature:?} {part}"));
    Rng::with_seed(u64::from_le_bytes(hash[..8].try_into().unwrap()))
}
