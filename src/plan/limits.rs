//! Bounds on a plan. Rules that are small can still multiply into more than a job has memory for.

/// Which bound a plan would pass.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum TooLarge {
    #[error(
        "the plan's names and values are over 128 MiB between its runs; shorten the parameters, or make the matrices smaller"
    )]
    Text,
    #[error(
        "a run's values can be over 4 MiB once their placeholders are filled; shorten its parameters and variables"
    )]
    RunText,
    #[error(
        "the plan has over 5,000,000 links between components and the runs that build them or come before them; use fewer `builds`, `needs` and `after`"
    )]
    Links,
    #[error(
        "the plan has over 50,000,000 pairs of a run and a run that it waits for; make the matrices smaller, or use fewer `needs`"
    )]
    Waits,
    #[error(
        "matching the changed files takes over 10,000,000,000 steps; give fewer components the same patterns, and start patterns with a folder"
    )]
    Matching,
    #[error(
        "the patterns of the rules before and after the edit are over 256 MiB together once expanded; edit them in several steps"
    )]
    Patterns,
}

impl TooLarge {
    pub fn limit(self) -> usize {
        match self {
            Self::Text => 128 << 20,
            Self::RunText => 4 << 20,
            Self::Links => 5_000_000,
            Self::Waits => 50_000_000,
            Self::Matching => 10_000_000_000,
            Self::Patterns => 256 << 20,
        }
    }

    pub fn check(self, amount: usize) -> Result<(), Self> {
        if amount > self.limit() { Err(self) } else { Ok(()) }
    }
}

/// A running total under one bound.
pub struct Meter {
    bound: TooLarge,
    total: usize,
}

impl Meter {
    pub fn new(bound: TooLarge) -> Self {
        Self { bound, total: 0 }
    }

    pub fn add(&mut self, amount: usize) -> Result<(), TooLarge> {
        self.total = self.total.saturating_add(amount);
        self.bound.check(self.total)
    }
}
