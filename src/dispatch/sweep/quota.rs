//! A sweep's share of GitHub's hourly quota, which all of a repository's workflows draw on.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Mutex;

use crate::dispatch::context::Context;
use crate::error::Result;
use crate::github::RemainingQuota;

/// Spends at most half of what was left when the sweep began.
pub(super) struct Quota<'a> {
    context: &'a Context,
    reserved: Cell<u64>,
    /// Fair, so that a gate which has waited longer is not overtaken.
    turn: Mutex<()>,
}

/// Requests set aside for work that is under way.
pub(super) struct Reservation<'q> {
    reserved: &'q Cell<u64>,
    requests: u64,
}

impl<'a> Quota<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, reserved: Cell::new(0), turn: Mutex::new(()) }
    }

    /// Waits for other work to give back what it did not use. `None` if there is not enough even then.
    pub async fn reserve(&self, requests: u64) -> Result<Option<Reservation<'_>>> {
        let _turn = self.turn.lock().await;
        while let Some(RemainingQuota { at_first, now }) = self.context.github.remaining_quota()
            && now < (at_first + 1).div_ceil(2) + self.reserved.get() + requests
        {
            if self.reserved.get() == 0 {
                return Ok(None);
            }
            self.context.net.pause(Duration::from_millis(50)).await?;
        }
        self.reserved.set(self.reserved.get() + requests);
        Ok(Some(Reservation { reserved: &self.reserved, requests }))
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.reserved.set(self.reserved.get() - self.requests);
    }
}
