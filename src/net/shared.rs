//! What every call shares: the host, the log, the job's deadline and the signal to stop.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::log::{Audience, Log};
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
    pub(super) host: Rc<dyn Host>,
    pub log: Rc<Log>,
    pub intervals: Intervals,
    pub started: Timestamp,
    /// When the job stops waiting, for runs and for rate limits alike.
    pub deadline: Timestamp,
    signalled: Cell<Option<Timestamp>>,
    is_shutting_down: Cell<bool>,
    /// Set while the work given to `impatiently` is being polled.
    pub(super) is_impatient: Cell<bool>,
}

impl Net {
    pub fn new(host: Rc<dyn Host>, audience: Audience, poll: Duration, wait: Duration) -> Rc<Self> {
        Rc::new(Self {
            log: Rc::new(Log::new(host.clone(), audience)),
            intervals: Intervals { poll },
            started: host.now(),
            deadline: later(host.now(), wait),
            signalled: Cell::new(None),
            is_shutting_down: Cell::new(false),
            is_impatient: Cell::new(false),
            host,
        })
    }

    /// For a person, who would rather hear of trouble than wait it out.
    pub fn for_terminal(host: Rc<dyn Host>) -> Rc<Self> {
        Self::new(host, Audience::Person, SECOND / 4, Duration::ZERO)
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

    /// The calls that `work` makes sit out no outage: they fail as `Error::Unavailable` after two tries.
    pub async fn impatiently<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            let outside = self.is_impatient.replace(true);
            let polled = work.as_mut().poll(context);
            self.is_impatient.set(outside);
            polled
        })
        .await
    }

    /// Fails once a list that `began` then has outlasted both the job's wait and one call's patience.
    pub fn may_turn_page(&self, service: &str, began: Timestamp) -> Result<()> {
        match self.now() < self.deadline.max(later(began, self.intervals.retry_window())) {
            true => Ok(()),
            false => Err(Error::Unavailable(format!("{service} did not finish a list in time"))),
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

    pub(super) async fn interrupted(&self) {
        if self.is_shutting_down.get() {
            std::future::pending::<()>().await;
        }
        self.host.interrupted().await;
        self.signalled.set(self.signalled.get().or(Some(self.now())));
    }
}
