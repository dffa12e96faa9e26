//! The one HTTP policy, and the waiting that goes with it.

mod call;
mod log;
mod service;
mod token;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

pub use call::{Base, Call, Reply};
use futures_util::stream::{self, StreamExt};
use jiff::Timestamp;
pub use log::{Log, Reader};
pub use service::Service;
pub use token::{Renewed, basic, bearer};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::time::{MINUTE, SECOND, between, later};

/// Every interval follows from the poll interval, so that one input sets them all.
#[derive(Clone, Copy)]
pub struct Intervals {
    pub poll: Duration,
}

impl Intervals {
    fn polls(self, count: u32, least: Duration, most: Duration) -> Duration {
        self.poll.saturating_mul(count).clamp(least, most)
    }

    /// How long one call keeps trying.
    pub fn retry_window(self) -> Duration {
        self.polls(30, 10 * SECOND, 5 * MINUTE)
    }

    /// How long a service may stay away while runs are awaited.
    pub fn outage(self) -> Duration {
        self.polls(90, 10 * SECOND, 30 * MINUTE)
    }

    /// How long a write may take to show in reads.
    pub fn write_lag(self) -> Duration {
        self.polls(6, 3 * SECOND, MINUTE)
    }

    /// Between two looks at something that is about to happen.
    pub fn short_poll(self) -> Duration {
        self.poll.min(3 * SECOND)
    }
}

pub struct Net {
    host: Rc<dyn Host>,
    pub log: Log,
    pub intervals: Intervals,
    /// When the job stops waiting, for runs and for rate limits alike.
    pub deadline: Timestamp,
    signalled: Cell<Option<Timestamp>>,
    is_shutting_down: Cell<bool>,
}

impl Net {
    pub fn new(host: Rc<dyn Host>, reader: Reader, poll: Duration, wait: Duration) -> Rc<Self> {
        Rc::new(Self {
            log: Log::new(host.clone(), reader),
            intervals: Intervals { poll },
            deadline: later(host.now(), wait),
            signalled: Cell::new(None),
            is_shutting_down: Cell::new(false),
            host,
        })
    }

    /// For a person, who would rather hear of trouble than wait it out.
    pub fn for_terminal(host: Rc<dyn Host>) -> Rc<Self> {
        Self::new(host, Reader::Person, SECOND / 4, Duration::ZERO)
    }

    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    pub fn random(&self) -> u64 {
        self.host.random()
    }

    pub async fn pause(&self, duration: Duration) -> Result<()> {
        tokio::select! {
            biased;
            () = self.interrupted() => Err(Error::Interrupted),
            () = self.host.sleep(duration) => Ok(()),
        }
    }

    /// From now on, calls ignore the signal that came, and wait for nothing.
    pub fn begin_shutdown(&self) {
        self.is_shutting_down.set(true);
    }

    /// `None` unless a signal has cut something short.
    pub fn since_signal(&self) -> Option<Duration> {
        self.signalled.get().map(|at| between(at, self.now()))
    }

    pub fn is_shutting_down(&self) -> bool {
        self.is_shutting_down.get()
    }

    /// `None` if the work took longer.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.host.sleep(limit) => None,
        }
    }

    /// Reports the failure of something that changes no verdict.
    pub fn tolerate<T>(&self, what: &str, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.warn_of(what, error)).ok()
    }

    pub fn warn_of(&self, what: &str, error: &Error) {
        if !matches!(error, Error::Interrupted) {
            self.log.warning(&format!("Could not {what}: {error}"));
        }
    }

    async fn interrupted(&self) {
        if self.is_shutting_down.get() {
            std::future::pending::<()>().await;
        }
        self.host.interrupted().await;
        self.signalled.set(self.signalled.get().or(Some(self.now())));
    }
}

/// Does the work `width` pieces at a time, and keeps its order in the results.
pub async fn together<Work: Future>(
    width: usize,
    work: impl IntoIterator<Item = Work>,
) -> Vec<Work::Output> {
    let numbered = work.into_iter().enumerate().map(async |(index, work)| (index, work.await));
    let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(width).collect().await;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub fn http_date(text: &str) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}
