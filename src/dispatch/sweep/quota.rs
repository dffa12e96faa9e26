//! A sweep's share of GitHub's hourly quota, which all of a repository's workflows draw on.

use std::cell::Cell;
use std::time::Duration;

use crate::dispatch::context::Context;
use crate::error::Result;

/// Spends at most half of what was left when the sweep began.
pub(super) struct Quota<'a> {
    context: &'a Context,
    /// What has to stay. `None` where GitHub sets no limit.
    kept: Option<u64>,
    reserved: Cell<u64>,
}

/// Requests set aside for work that is under way.
pub(super) struct Reservation<'q> {
    reserved: &'q Cell<u64>,
    requests: u64,
}

impl<'a> Quota<'a> {
    /// For just after the sweep's first request.
    pub fn new(context: &'a Context) -> Self {
        let kept = context.github.remaining_quota().map(|left| (left + 1).div_ceil(2));
        Self { context, kept, reserved: Cell::new(0) }
    }

    /// Waits for other work to give back what it did not use. `None` if there is not enough even then.
    pub async fn reserve(&self, requests: u64) -> Result<Option<Reservation<'_>>> {
        while let Some((left, kept)) = self.context.github.remaining_quota().zip(self.kept)
            && left < kept + self.reserved.get() + requests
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
