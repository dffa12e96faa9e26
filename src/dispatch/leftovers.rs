//! Cancelling runs outside the loop: before there is a plan, and after the gate has ended.
//!
//! The runs are always found first and the gate's standing checked second, so that none of a newer job's is among them.

use super::keeper::Keeper;
use super::{Stop, tidy};
use crate::error::Result;
use crate::gate::ObservedRun;

/// Which unfinished runs are cancelled once the gate has ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leftovers {
    None,
    /// Those of other heads and targets.
    Outdated,
    /// All that stand for no planned run.
    Unplanned,
}

impl Keeper<'_> {
    pub async fn cancel_early(
        &mut self,
        is_unwanted: impl Fn(&ObservedRun) -> bool,
    ) -> Result<(), Stop> {
        if self.jobs.is_empty() {
            let mut source = self.rules_source(false);
            source.commit = self.gate.record.rules.as_ref().and_then(|rules| rules.commit.clone());
            self.jobs = tidy::read_listed_jobs(self.context, self.gate.subject(), &source).await;
        }
        let mut runs = self.find_runs().await?;
        runs.retain(|run| run.is_going() && is_unwanted(run));
        if !runs.is_empty() {
            self.gate.check().await?;
        }
        Ok(tidy::cancel(self.context, &runs).await?)
    }

    async fn find_runs(&self) -> Result<Vec<ObservedRun>> {
        tidy::find(self.context, self.gate.subject(), &self.jobs, self.gate.record.since).await
    }

    pub async fn clear_leftovers(&mut self) -> Result<()> {
        let (key, memory) = (self.gate.subject().key(), self.gate.memory());
        let can_have_any =
            key.origin.pull_request().is_some() || self.is_shared || !self.slots.is_empty();
        if self.leftovers == Leftovers::None || !can_have_any {
            return Ok(());
        }
        let is_reused = |run: &ObservedRun| {
            memory.entries.get(&run.mark.definition).is_some_and(|entry| entry.id == Some(run.id))
        };
        let stands = |run: &ObservedRun| match self.slots.get(&run.mark.definition) {
            Some(slot) => !slot.has_no_use_for(run),
            None => {
                self.leftovers == Leftovers::Outdated && (run.mark.key == key || is_reused(run))
            }
        };
        let mut runs = self.find_runs().await?;
        runs.retain(|run| run.is_going() && !stands(run));
        if runs.is_empty() {
            return Ok(());
        }
        self.gate.refresh().await?;
        if self.gate.superseded().is_some() || self.gate.is_buried() {
            return Ok(());
        }
        let cancelled = tidy::cancel(self.context, &runs).await;
        tidy::end_former_heads(self.context, self.gate.subject(), &runs).await;
        cancelled
    }
}
