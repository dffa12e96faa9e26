//! Runs, as their CI systems last showed them.

use jiff::Timestamp;

use super::mark::Mark;
use crate::report::Link;
use crate::rules::Job;
use crate::schedule::{Ending, State};
use crate::sha::Sha;

#[derive(Clone, Debug, PartialEq)]
pub struct ObservedRun {
    /// A pipeline is given by its id.
    pub job: Job,
    /// Rises with time. For Jenkins it is the queue item's, which a build keeps.
    pub id: u64,
    /// With the latest attempt's number.
    pub mark: Mark,
    pub commit: Sha,
    pub state: State,
    /// Of the latest attempt.
    pub queued: Timestamp,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    pub link: Link,
    /// A sweep still finds it.
    pub is_open: bool,
    /// A retry in place was asked for and never began.
    pub resists_retry: bool,
    /// How often someone has started it again, where its system counts that.
    pub restarts: u32,
    /// Its pipeline starts nothing for now.
    pub is_paused: bool,
    /// Its system's own trigger started it. It may count, and is never tagged, retried or cancelled.
    pub is_triggered: bool,
}

impl ObservedRun {
    /// One that was just queued, or of which only the id is known.
    pub fn new(job: Job, id: u64, mark: Mark, commit: Sha, queued: Timestamp, link: Link) -> Self {
        Self {
            job,
            id,
            mark,
            commit,
            state: State::Queued,
            queued,
            started: None,
            finished: None,
            link,
            is_open: false,
            resists_retry: false,
            restarts: 0,
            is_paused: false,
            is_triggered: false,
        }
    }

    pub fn deleted(&self) -> Self {
        Self { state: State::Ended(Ending::Deleted), is_open: false, ..self.clone() }
    }

    /// Only an earlier gate's record tells of it.
    pub fn is_recalled(&self) -> bool {
        self.link.url.is_empty()
    }

    pub fn is_same_run(&self, other: &Self) -> bool {
        self.id == other.id && self.job == other.job
    }

    /// Unfinished, and not on its way out.
    pub fn is_going(&self) -> bool {
        matches!(self.state, State::Queued | State::Running)
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.state, State::Cancelling | State::Ended(Ending::Cancelled))
    }
}

/// The answer to a request for a run.
pub enum Start {
    Queued(Box<ObservedRun>),
    /// It will show in a search.
    Accepted,
    Refused(String),
    /// Refused because the commit is not on the ref, as when a merge commit has been remade.
    Stale(String),
}

/// The result of a search.
#[derive(Default)]
pub struct Found {
    pub ours: Vec<ObservedRun>,
    pub unmarked: Vec<Unmarked>,
    /// Runs that the system's own trigger started. Only the key of their marks means anything.
    pub triggered: Vec<ObservedRun>,
}

impl Found {
    pub fn extend(&mut self, other: Self) {
        self.ours.extend(other.ours);
        self.unmarked.extend(other.unmarked);
        self.triggered.extend(other.triggered);
    }
}

/// A run that may be ours, from between its queueing and its marking.
#[derive(Clone)]
pub struct Unmarked {
    pub job: Job,
    pub id: u64,
    pub commit: Sha,
    pub queued: Timestamp,
}

/// What there is to know about a CI system, in place of which one it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SystemTraits {
    pub name: &'static str,
    /// One search finds the runs of all its jobs.
    pub lists_across_jobs: bool,
    /// A run gets a number once it starts, which is not its id.
    pub numbers_builds: bool,
    /// A person can start a run that has ended again, under the same id.
    pub can_restart: bool,
    /// A run shows as cancelling as soon as the request for that has been answered.
    pub cancels_at_once: bool,
}
