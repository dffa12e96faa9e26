//! The outside world, as the action sees it: a network, a clock, dice, a log and a stop signal.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;

/// Everything that the action cannot compute. The simulation replaces it in memory.
pub trait Host {
    /// One exchange: no retry, no redirect and no timeout. The caller may drop the future.
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> LocalBoxFuture<'_, Result<http::Response<Bytes>, SendError>>;

    fn now(&self) -> Timestamp;

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()>;

    fn random(&self) -> u64;

    /// Writes one line to the job's log.
    fn print(&self, line: &str);

    /// Whether each request gets a line in the log.
    fn logs_requests(&self) -> bool {
        false
    }

    /// Completes when the job is told to stop.
    fn interrupted(&self) -> LocalBoxFuture<'_, ()>;
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// No connection was made, so the request had no effect.
    #[error("{0}")]
    NotSent(String),
    /// No connection was made, because the server's certificate was not accepted.
    #[error("{0}")]
    Untrusted(String),
    /// The request may have had its effect.
    #[error("{0}")]
    NoReply(String),
}

/// How much of a reply's body to keep. It travels as an extension of the request.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Keep {
    First(usize),
    Last(usize),
}
