//! A run of ours, as its CI system last showed it.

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
    /// Its pipeline starts nothing for now.
    pub is_paused: bool,
}

impl ObservedRun {
    /// One that was just queued, or of which only the id is known.
    pub fn new(job: Job, id: u64, mark: Mark, commit: Sha, queued: Timestamp, link: Link) -> Self {
        let (state, started, finished) = (State::Queued, None, None);
        Self {
            job,
            id,
            mark,
            commit,
            state,
            queued,
            started,
            finished,
            link,
            is_open: false,
            resists_retry: false,
            is_paused: false,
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
