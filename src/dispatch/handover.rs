//! A job that loses its say: it is cancelled, or a newer gate takes over.

use std::time::Duration;

use futures_util::future::join;

use super::gate::Gate;
use super::keeper::Keeper;
use super::{Decision, Leave, Stop, tidy};
use crate::error::Error;
use crate::net::Net;
use crate::report::Conclusion;
use crate::time::between;

/// A point in the seven seconds that a job has after a signal.
pub(super) struct AfterSignal(Duration);

pub(super) const TIME_TO_LOOK: AfterSignal = AfterSignal(Duration::from_millis(2600));
pub(super) const TIME_TO_CANCEL: AfterSignal = AfterSignal(Duration::from_millis(4200));
pub(super) const TIME_TO_END: AfterSignal = AfterSignal(Duration::from_millis(6500));

impl AfterSignal {
    pub fn left(&self, net: &Net) -> Duration {
        self.0.saturating_sub(net.since_signal().unwrap_or_default())
    }
}

impl Stop {
    pub(super) fn job_cancelled() -> Self {
        let notice =
            "The job was cancelled, and so were its runs. Re-run it, or comment `/azure-ci retry`.";
        Self::decided(Conclusion::Cancelled, "Cancelled", notice)
    }
}

impl Gate<'_> {
    /// Why a cancelled job leaves its runs alone, if it does. No other job is needed to clear a closed pull request.
    pub(super) fn handover(&self) -> Option<Stop> {
        let is_closed = self.pull.as_ref().is_some_and(|pull| !pull.is_open());
        let superseded = self.superseded().filter(|_| !is_closed).map(Stop::Superseded);
        superseded.or(self.successor().map(|_| Stop::Outranked))
    }
}

impl Keeper<'_> {
    /// For a job that is cancelled before it follows any run.
    pub async fn abandon(&mut self) -> Stop {
        let (context, subject) = (self.context, self.gate.subject().clone());
        context.net.begin_shutdown();
        if self.is_shared {
            self.run_checks.expect_others();
        }
        let (mut found, since) = (Vec::new(), self.gate.record.since);
        let search = async {
            found = tidy::find(context, &subject, &self.jobs, since).await.unwrap_or_default()
        };
        context
            .net
            .within(TIME_TO_LOOK.left(&context.net), join(self.gate.refresh(), search))
            .await;
        if let Some(stop) = self.gate.handover() {
            return stop;
        }
        context.net.within(TIME_TO_CANCEL.left(&context.net), tidy::cancel(context, &found)).await;
        Stop::job_cancelled()
    }

    /// The newer gate's verdict, or `None` to leave it to the sweep.
    pub async fn await_successor(&mut self) -> Result<Option<Decision>, Stop> {
        let (net, leave) = (&self.context.net, self.context.leave);
        net.log.info("A newer check of this name has taken over. This job does nothing more, and ends as that one does.");
        let mirrored = |conclusion, title: &str| {
            Ok(Some(Decision::new(
                conclusion,
                title,
                "A newer check of this name took over, and has the report.",
            )))
        };
        self.shown.iter_mut().for_each(|shown| (shown.gate, shown.summary) = Default::default());
        loop {
            if let Some(how) = self.gate.superseded() {
                return Err(Stop::Superseded(how));
            }
            // Should the newer gate be deleted, nothing is left that could pass.
            let Some(newer) =
                self.gate.successor().filter(|newer| newer.mark.key == self.gate.subject().key())
            else {
                return mirrored(Conclusion::Cancelled, "Superseded");
            };
            match newer.conclusion {
                Some(conclusion) => return mirrored(conclusion, "Decided by a newer check"),
                None if net.is_shutting_down() => {
                    return mirrored(Conclusion::Cancelled, "Cancelled");
                }
                None if leave == Leave::Detach
                    && (newer.is_detached() || net.now() >= net.deadline) =>
                {
                    return Ok(None);
                }
                None if net.now() >= net.deadline => {
                    return mirrored(Conclusion::TimedOut, "Timed out");
                }
                None => {}
            }
            let looked = async {
                net.pause(net.intervals.poll.min(between(net.now(), net.deadline)))
                    .await
                    .and(self.gate.refresh().await)
            };
            match looked.await {
                Err(Error::Interrupted) => net.begin_shutdown(),
                other => _ = net.tolerate("read the newer check", other),
            }
        }
    }
}
