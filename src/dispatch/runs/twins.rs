//! Runs that were queued for this gate and never got their mark.

use super::Runs;
use crate::error::Result;
use crate::plan::RunId;
use crate::schedule::{Schedule, Step};
use crate::systems::Unmarked;

impl Runs<'_> {
    /// Before a start, in case a job that died has made it already. Tells whether one had.
    pub async fn claim_twins_of(&mut self, schedule: &Schedule) -> Result<bool> {
        let due = schedule.steps.iter().filter_map(|step| match step {
            Step::Start(run) => Some(*run),
            Step::Cancel(..) => None,
        });
        self.claim_twins(&Vec::from_iter(due)).await
    }

    pub(super) async fn claim_twins(&mut self, due: &[RunId]) -> Result<bool> {
        let mut has_claimed = false;
        for candidate in self.candidates() {
            for (run, attempt) in self.claimants(&candidate, due) {
                let order = self.order(run, attempt, &candidate.commit);
                let system = self.context.systems.of(&candidate.job)?;
                let Some(claimed) = system.claim(&candidate, &order).await? else { continue };
                self.announce("Found", run, &claimed);
                self.slots[run].see(&claimed);
                self.unmarked.retain(|other| other.id != candidate.id);
                let at = self
                    .found
                    .partition_point(|found| (found.id, &found.job) < (claimed.id, &claimed.job));
                self.found.insert(at, claimed);
                has_claimed = true;
                break;
            }
        }
        Ok(has_claimed)
    }

    /// Oldest first. A run that could not be tagged is unmarked too, and stands for one planned run only.
    fn candidates(&self) -> Vec<Unmarked> {
        let Some(past) = self.past.as_ref().filter(|_| self.was_contested()) else {
            return Vec::new();
        };
        let is_held = |candidate: &Unmarked| {
            let mut held = self.slots.iter().filter_map(|slot| slot.run.as_ref());
            held.any(|run| (run.id, &run.job) == (candidate.id, &candidate.job))
        };
        let fits = |candidate: &&Unmarked| {
            candidate.queued >= past.since
                && (candidate.commit == self.basis.commit
                    || past.commits.contains(&candidate.commit))
                && !is_held(candidate)
        };
        let mut candidates = Vec::from_iter(self.unmarked.iter().filter(fits).cloned());
        candidates.sort_by_key(|candidate| candidate.id);
        candidates
    }

    /// The planned runs that it could be, with its attempt. Those that lack a run come first.
    fn claimants(&self, candidate: &Unmarked, due: &[RunId]) -> Vec<(RunId, u32)> {
        let (mut lacking, mut doubled) = (Vec::new(), Vec::new());
        for (run, slot) in
            self.slots.iter().enumerate().filter(|(_, slot)| slot.job == candidate.job)
        {
            let is_due = due.contains(&run) && slot.current().is_none_or(|it| it.state.has_ended());
            // A run from before a failure is no further attempt.
            let is_later = slot.run.as_ref().is_none_or(|known| known.id < candidate.id);
            if slot.unsettled.is_some() || is_due {
                lacking.extend(is_later.then_some((run, slot.attempts().saturating_add(1))));
            } else if slot.doubts > 0 {
                // A start that was given up for lost has turned up after all.
                doubled.push((run, slot.attempts().max(1)));
            }
        }
        [lacking, doubled].concat()
    }
}
