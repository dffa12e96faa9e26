//! How a cancelled job shares out its last seconds.
//!
//! The runner follows its SIGINT with SIGTERM after 7.5 s, and then kills the job:
//! <https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-cancellation>

use std::time::Duration;

use crate::net::Net;

/// A point in the seven seconds after a signal.
pub(super) struct AfterSignal(Duration);

pub(super) const TIME_TO_LOOK: AfterSignal = AfterSignal(Duration::from_millis(2600));
pub(super) const TIME_TO_CANCEL: AfterSignal = AfterSignal(Duration::from_millis(4200));
pub(super) const TIME_TO_END: AfterSignal = AfterSignal(Duration::from_millis(6500));

impl AfterSignal {
    /// Drops the work if it is not done by then.
    pub async fn limit<T>(&self, net: &Net, work: impl Future<Output = T>) -> Option<T> {
        net.within(self.0.saturating_sub(net.since_signal().unwrap_or_default()), work).await
    }
}
