//! A lost start: how long its run has to show, and what follows if it does not.

use std::time::Duration;

use jiff::Timestamp;

use crate::time::later;

const MOST_UNANSWERED_STARTS: u32 = 6;
const MOST_STALE_STARTS: u32 = 3;

/// Why a start has no run to show yet.
pub enum Doubt {
    /// No clear answer came, for this reason.
    Unanswered(String),
    /// Its commit was refused as no longer on the ref, with these words.
    Stale(String),
    /// It was accepted, without an id.
    Accepted,
}

/// A start whose run has not been seen.
#[derive(Clone, Debug)]
pub struct Unsettled {
    pub attempt: u32,
    pub since: Timestamp,
    /// If no search has found it by then, it did not happen.
    pub until: Timestamp,
    /// With this the attempt ends then. Without, it is started again.
    pub refusal: Option<String>,
}

impl Unsettled {
    /// `tries` counts the starts of this attempt so far. `lag` is how long a write may take to show.
    pub fn new(doubt: Doubt, attempt: u32, tries: u32, now: Timestamp, lag: Duration) -> Self {
        let (lags, refusal) = match doubt {
            Doubt::Unanswered(why) => (1, (tries >= MOST_UNANSWERED_STARTS).then_some(why)),
            Doubt::Stale(why) => (1, (tries >= MOST_STALE_STARTS).then_some(why)),
            Doubt::Accepted => {
                let why = "it was accepted and cannot be found; a workflow must show `${{ dispatch-id }}` in its `run-name`";
                (5, Some(why.to_owned()))
            }
        };
        Self { attempt, since: now, until: later(now, lag * lags), refusal }
    }
}
