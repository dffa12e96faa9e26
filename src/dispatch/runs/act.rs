//! Starting and cancelling runs.

use futures_util::future::join;

use super::Runs;
use crate::dispatch::outcome::fact;
use crate::dispatch::{WIDTH, tidy};
use crate::error::{Error, Result};
use crate::gate::{Forced, ObservedRun, Unsettled};
use crate::net::together;
use crate::plan::RunId;
use crate::rules::{Placeholder, filled};
use crate::schedule::{Ending, Step};
use crate::sha::Sha;
use crate::systems::{Start, StartRequest};
use crate::text::printable;
use crate::time::later;

/// Between two looks at whether the gate still counts.
const MOST_STEPS: usize = 100;
const MOST_UNANSWERED_STARTS: u32 = 6;
const MOST_STALE_STARTS: u32 = 3;

impl Runs<'_> {
    pub(super) fn order<'o>(
        &'o self,
        run: RunId,
        attempt: u32,
        commit: &'o Sha,
    ) -> StartRequest<'o> {
        let (slot, planned) = (&self.slots[run], &self.plan.runs[run]);
        let mark = slot.mark(attempt);
        let value_of = |placeholder: &Placeholder| match placeholder {
            Placeholder::DispatchId => Some(mark.dispatch_id(self.context.scope, commit)),
            Placeholder::RunId(name) => {
                let ids = self
                    .plan
                    .runs_feeding(run, name)
                    .filter_map(|other| self.slots[other].current()?.link.id);
                Some(Vec::from_iter(ids.map(|id| id.to_string())).join(","))
            }
            other => fact(other, self.subject, commit),
        };
        let (parameters, variables) =
            (filled(&planned.parameters, value_of), filled(&planned.variables, value_of));
        StartRequest { job: &slot.job, subject: self.subject, commit, mark, parameters, variables }
    }

    pub(super) fn announce(&self, verb: &str, run: RunId, seen: &ObservedRun) {
        let (name, url) = (printable(&self.plan.runs[run].name), &seen.link.url);
        self.context.net.log.info(&format!("{verb} {name}: {url}"));
        self.announced.borrow_mut().insert(url.clone());
    }

    /// A workflow's run and a Jenkins build can get their link only some time after their start.
    pub(super) fn announce_late_links(&self) {
        for (run, slot) in self.slots.iter().enumerate() {
            if let Some(seen) =
                slot.awaited().filter(|seen| !self.announced.borrow().contains(&seen.link.url))
            {
                self.announce("Queued", run, seen);
            }
        }
    }

    /// One run's trouble stops no other. Tells whether a commit was refused as stale.
    pub async fn act(&mut self, steps: &[Step]) -> Result<bool> {
        let (mut starts, mut cancels) = (Vec::new(), Vec::new());
        for step in steps.iter().take(MOST_STEPS) {
            match step {
                Step::Start(run) => starts.push(*run),
                Step::Cancel(run, Ending::TimedOut) => cancels.push((*run, Forced::TimedOut)),
                Step::Cancel(run, _) => cancels.push((*run, Forced::Cancelled)),
            }
        }
        let mut outcome = self.cancel(cancels).await.map(|()| false);
        let results = together(WIDTH, starts.iter().map(|&run| self.start(run))).await;
        for (run, result) in starts.into_iter().zip(results) {
            let noted = self.note_start(run, result);
            outcome = outcome.and_then(|is_stale| Ok(noted? || is_stale));
        }
        outcome
    }

    async fn start(&self, run: RunId) -> Result<Start> {
        let (slot, system) = (&self.slots[run], self.context.systems.of(&self.slots[run].job)?);
        if let Some(failed) = slot.retriable()
            && let Some(retried) = system.retry(failed).await?
        {
            self.announce("Retrying", run, &retried);
            return Ok(Start::Queued(Box::new(retried)));
        }
        let started = system
            .start(&self.order(run, slot.attempts().saturating_add(1), &self.basis.commit))
            .await?;
        if let Start::Queued(seen) = &started {
            self.announce("Queued", run, seen);
        }
        Ok(started)
    }

    fn note_start(&mut self, run: RunId, result: Result<Start>) -> Result<bool> {
        let (net, slot) = (&self.context.net, &mut self.slots[run]);
        self.deferred.take_if(|_| !matches!(result, Err(Error::Deferred(_))));
        let doubts = slot.doubts + 1;
        let last = |most, reason: &str| (doubts >= most).then(|| reason.to_owned());
        let (settles, refusal) = match &result {
            Err(Error::Deferred(message)) => return self.note_deferral(message).map(|()| false),
            Ok(Start::Queued(seen)) => {
                slot.see(seen);
                return Ok(false);
            }
            Ok(Start::Refused(reason)) => {
                slot.refuse(reason);
                return Ok(false);
            }
            Ok(Start::Stale(reason)) => (1, last(MOST_STALE_STARTS, reason)),
            Ok(Start::Accepted) => {
                let reason = "it was accepted and cannot be found; a workflow must show `${{ dispatch-id }}` in its `run-name`";
                (5, Some(reason.to_owned()))
            }
            Err(error @ (Error::Unavailable(_) | Error::Interrupted)) => {
                net.log.info(&format!(
                    "{} may or may not be queued: {error}",
                    printable(&self.plan.runs[run].name)
                ));
                (1, last(MOST_UNANSWERED_STARTS, &error.to_string()))
            }
            Err(_) => return result.map(|_| false),
        };
        let (attempt, since) = (slot.attempts().saturating_add(1), net.now());
        slot.unsettled = Some(Unsettled {
            attempt,
            since,
            until: later(since, net.intervals.write_lag() * settles),
            refusal,
        });
        slot.doubts = doubts;
        self.contest(if result.is_err() { 10 } else { 1 });
        match result {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            other => Ok(matches!(other, Ok(Start::Stale(_)))),
        }
    }

    /// The start is due again at once, for as long as the job waits.
    fn note_deferral(&mut self, message: &str) -> Result<()> {
        let net = &self.context.net;
        let since = *self.deferred.get_or_insert(net.now());
        if net.now() < net.deadline.max(later(since, net.intervals.outage())) {
            return Ok(());
        }
        Err(Error::Unavailable(message.to_owned()))
    }

    /// A run counts as ended at once, so that one that is slow to stop holds up no verdict.
    async fn cancel(&mut self, cancels: Vec<(RunId, Forced)>) -> Result<()> {
        let asked =
            cancels.iter().map(|(run, _)| tidy::cancel(self.context, self.slots[*run].current()));
        let (results, mut outcome) = (together(WIDTH, asked).await, Ok(()));
        for ((run, forced), result) in cancels.into_iter().zip(results) {
            match result {
                Err(error @ (Error::Unavailable(_) | Error::Interrupted)) => outcome = Err(error),
                result => {
                    let net = &self.context.net;
                    net.tolerate("cancel a run", result);
                    self.slots[run].force(forced);
                    self.slots[run].stops_by = Some(later(net.now(), net.intervals.write_lag()));
                }
            }
        }
        outcome
    }

    pub async fn cancel_surplus(&mut self, surplus: &[ObservedRun]) {
        self.context.net.tolerate(
            "cancel a run that no longer counts",
            tidy::cancel(self.context, surplus).await,
        );
        surplus.iter().for_each(|run| self.notes.note_cancelled(run));
    }

    /// Cancels everything that is unfinished.
    pub async fn abandon(&mut self) {
        let (context, surplus) = (self.context, self.surplus());
        let awaited = self.slots.iter_mut().filter(|slot| slot.awaited().is_some());
        // One that the request did not reach is left for the next job to adopt.
        let cancelled = awaited.map(async |slot| {
            let result = tidy::cancel(context, slot.awaited()).await;
            if context.net.tolerate("cancel a run", result).is_some() {
                slot.force(Forced::Cancelled);
            }
        });
        let (_, result) =
            join(together(5 * WIDTH, cancelled), tidy::cancel(context, &surplus)).await;
        context.net.tolerate("cancel a run", result);
    }
}
