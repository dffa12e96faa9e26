//! Carries out what `gate::finish` decides for the job's own gate.

use std::collections::BTreeMap;

use futures_util::future::join3;

use super::leftovers::{Leftovers, cancel_after_signal, cancel_leftovers, cancel_superseded};
use super::others::end_earlier;
use crate::digest::Digest;
use crate::dispatch::cancel;
use crate::dispatch::gate_check::Gate;
use crate::dispatch::outcome::{NOTICE_BYTES, Outcome, RenderedReport};
use crate::dispatch::run_checks::RunChecks;
use crate::dispatch::shutdown::TIME_TO_END;
use crate::dispatch::status::Need;
use crate::error::{Error, Exit, Result};
use crate::gate::finish::{self, Finish, NOT_ALL_CANCELLED, TimeLeft, Trouble};
use crate::gate::{
    Authority, Decision, Mode, ObservedRun, PerRunChecks, Stop, TrackedRun, WhenReplaced,
};
use crate::github::{CheckState, Progress};
use crate::report::{Conclusion, code, fenced};
use crate::rules::Job;
use crate::text::shorten;
use crate::time::{SECOND, between};

/// A gate on which the work has stopped, and what that work left.
pub struct Finisher<'a> {
    pub gate: Gate<'a>,
    pub run_checks: RunChecks,
    pub report: RenderedReport,
    /// By definition.
    pub tracked: BTreeMap<Digest, TrackedRun>,
    /// The jobs whose runs have to be searched for one by one.
    pub jobs: Vec<Job>,
    pub leftovers: Leftovers,
}

/// What the gate and its runs' checks are to show for good.
struct LastWords {
    gate: CheckState,
    /// By name.
    run_checks: Vec<(String, CheckState)>,
    authority: Authority,
}

impl Finisher<'_> {
    pub async fn finish(mut self, stop: Stop) -> Outcome {
        let context = self.gate.context;
        let log = &context.net.log;
        let mut next = self.decide(stop);
        loop {
            next = match next {
                Finish::Conclude(mut decision, authority @ Authority::Superseded(how)) => {
                    if !cancel_superseded(&self.gate, &self.tracked, how).await {
                        decision.notice += &format!(" {NOT_ALL_CANCELLED}");
                    }
                    return Box::pin(self.conclude(decision, authority)).await;
                }
                Finish::Conclude(decision, Authority::TakenOver)
                    if context.when_replaced == WhenReplaced::Leave =>
                {
                    let outcome = Box::pin(self.conclude(decision, Authority::TakenOver)).await;
                    return Outcome { exit: Exit::Passed, conclusion: None, ..outcome };
                }
                Finish::Conclude(decision, authority) => {
                    return Box::pin(self.conclude(decision, authority)).await;
                }
                Finish::Fail(error) => {
                    log.error(&log.redact(&error.to_string()));
                    let title = "The job could not do its work";
                    let decision = Decision::new(Conclusion::Failure, title, self.quote(&error));
                    let outcome = Box::pin(self.conclude(decision, Authority::Owner)).await;
                    return Outcome { exit: Exit::Unable, ..outcome };
                }
                Finish::Detach(trouble) => match Box::pin(self.detach(trouble)).await {
                    Some(outcome) => return outcome,
                    None => self.decide(Error::Interrupted.into()),
                },
                Finish::Leave(exit, title) => return self.outcome(exit, None, title, ""),
                Finish::Mirror => self.await_successor().await,
                Finish::CancelRuns => {
                    if self.gate.own.is_shared() {
                        self.run_checks.expect_others();
                    }
                    let stop = cancel_after_signal(&mut self.gate, &self.jobs).await;
                    self.decide(stop)
                }
            };
        }
    }

    fn decide(&self, stop: Stop) -> Finish {
        finish::finish(stop, self.gate.context.mode, self.gate.own.record.stalls)
    }

    fn quote(&self, error: &Error) -> String {
        let message = self.gate.context.net.log.redact(&error.to_string());
        fenced(&shorten(&message, NOTICE_BYTES / 2))
    }

    async fn await_successor(&mut self) -> Finish {
        let context = self.gate.context;
        let net = &context.net;
        net.log.info("A newer check of this name has taken over. This job does nothing more.");
        self.report.clear_text();
        loop {
            let time_left = match net.now() < net.deadline {
                _ if net.is_shutting_down() => TimeLeft::Signalled,
                true => TimeLeft::Some,
                false => TimeLeft::None,
            };
            match finish::mirror(&self.gate.own, context.mode, context.when_replaced, time_left) {
                Finish::Mirror => {}
                decided => return decided,
            }
            let paused = net.pause(net.intervals.poll.min(between(net.now(), net.deadline))).await;
            match paused.and(self.gate.watch().await) {
                Err(Error::Interrupted) => net.begin_shutdown(),
                other => _ = net.tolerate("read the newer check", other),
            }
        }
    }

    /// `None` if the job was cancelled first.
    async fn detach(&mut self, trouble: Option<Trouble>) -> Option<Outcome> {
        let context = self.gate.context;
        let record = &mut self.gate.own.record;
        record.owner.detached = true;
        if let Some(ledger) = record.ledger.as_mut().filter(|_| trouble.is_some()) {
            ledger.idle_until = None;
        }
        record.stalls = match trouble {
            Some(Trouble::InSweep(_)) => record.stalls + 1,
            _ => 0,
        };
        let mut notice = "No job is waiting. A sweep carries this check on.".to_owned();
        if let Some(Trouble::InJob(error) | Trouble::InSweep(error)) = &trouble {
            notice += &format!("\n\n{}", self.quote(error));
        }
        let is_smooth = trouble.is_none();
        let stall = match trouble {
            Some(Trouble::InSweep(error)) => Some(error),
            Some(Trouble::InJob(error)) => {
                context.net.log.warning(&error.to_string());
                None
            }
            None => None,
        };
        let title = Some(&*self.report.title).filter(|title| !title.is_empty());
        let title = title.unwrap_or("Waiting for a service");
        let summary = format!("{notice}\n\n{}{}", self.report.notes, self.report.gate);
        let wanted = std::mem::take(&mut self.report.run_checks);
        self.run_checks.update(&self.gate, &wanted, 15 * SECOND).await;
        let state = CheckState::new(Progress::Running, title, &summary);
        let written = self.gate.write_or_replace(&state).await;
        if matches!(written, Err(Error::Interrupted)) && context.mode == Mode::Detach {
            self.gate.own.record.owner.detached = false;
            return None;
        }
        if written.is_ok() {
            let published = self.gate.publish(&state, Need::Cosmetic).await;
            context.net.tolerate("write the gate's commit status", published);
        }
        context.systems.finish_marking().await;
        self.run_checks.finish(&self.gate, &wanted).await;
        // Ended runs would make every sweep read this gate. The awaited ones keep it in sight.
        let is_in_sight = |tracked: &TrackedRun| {
            let is_listed = |run: &ObservedRun| {
                run.is_open || run.is_triggered || !tracked.system.lists_across_jobs
            };
            tracked.awaited().is_some_and(is_listed)
        };
        let is_idle =
            self.gate.own.record.ledger.as_ref().is_some_and(|it| it.idle_until.is_some());
        if written.is_ok() && is_smooth && is_idle && self.tracked.values().any(is_in_sight) {
            self.mark_done().await;
        }
        Some(match written.err().or(stall) {
            None => self.outcome(Exit::Passed, None, title, &notice),
            Some(error) => {
                context.net.log.error(&error.to_string());
                self.outcome(Exit::Unable, None, "Left unfinished", &fenced(&error.to_string()))
            }
        })
    }

    async fn conclude(&mut self, decision: Decision, authority: Authority) -> Outcome {
        let net = &self.gate.context.net;
        let Decision { conclusion, title, notice } = decision;
        self.report.abandon_pending_runs();
        let title = title.unwrap_or_else(|| self.report.title.clone());
        let summary = format!("{notice}\n\n{}{}", self.report.notes, self.report.gate);
        let mut gate = CheckState::new(Progress::Ended(conclusion), &title, summary.trim_start());
        let has_run_checks = self.gate.own.record.options.per_run_checks != PerRunChecks::None;
        if !has_run_checks && authority == Authority::Owner {
            gate.annotations = std::mem::take(&mut self.report.annotations);
        }
        let mut run_checks = std::mem::take(&mut self.report.run_checks);
        // In a cancelled gate, what never started is cancelled too, and did not fail to get its needs.
        run_checks.retain(|(_, state)| {
            state.conclusion().is_some()
                && (conclusion != Conclusion::Cancelled || state.url.is_some())
        });
        let words = LastWords { gate, run_checks, authority };

        let mut written = match authority {
            _ if net.is_shutting_down() => Err(Error::Interrupted),
            Authority::Owner => self.end_as_owner(&words, conclusion).await,
            _ => self.end_as_former_owner(&words).await,
        };
        if net.since_signal().is_some() {
            written = self.end_at_once(written, &words).await;
        } else {
            self.gate.context.systems.finish_marking().await;
        }
        if let Err(error) = written {
            net.log.error(&format!("the gate could not be ended: {error}"));
            return self.outcome(Exit::Unable, None, &title, &notice);
        }
        let exit = if conclusion.passes() { Exit::Passed } else { Exit::DidNotPass };
        if exit == Exit::DidNotPass {
            net.log.info(&notice);
        }
        self.outcome(exit, Some(conclusion), &title, &notice)
    }

    /// Does what a signal has left undone, all at once. `written` is how far the gate itself got.
    async fn end_at_once(&self, mut written: Result<()>, words: &LastWords) -> Result<()> {
        let context = self.gate.context;
        context.net.begin_shutdown();
        let gate = async {
            if written.is_err() {
                written = self.write_own(words).await;
            }
        };
        let run_checks = async {
            let ended = match words.authority {
                _ if self.gate.own.has_newer_sibling() => return,
                Authority::TakenOver => return,
                Authority::Superseded(_) => &[][..],
                Authority::Owner => &words.run_checks,
            };
            self.run_checks.end_at_once(&self.gate, ended).await;
        };
        let all = join3(gate, run_checks, context.systems.finish_marking());
        TIME_TO_END.limit(&context.net, all).await;
        written
    }

    async fn write_own(&self, words: &LastWords) -> Result<()> {
        if words.authority != Authority::Owner && self.gate.own.is_in_other_hands() {
            return Ok(());
        }
        self.gate.write(&words.gate).await?;
        self.gate.publish(&words.gate, Need::Vital).await?;
        // Their jobs have left them to this one.
        let Gate { context, own, .. } = &self.gate;
        if context.when_replaced == WhenReplaced::Leave && words.authority != Authority::TakenOver {
            end_earlier(context, own.earlier(), &own.mark.key, Conclusion::Cancelled).await;
        }
        Ok(())
    }

    async fn end_as_former_owner(&self, words: &LastWords) -> Result<()> {
        let written = self.write_own(words).await;
        let has_newer_ended = self.gate.own.successor().is_some_and(|it| it.conclusion.is_some());
        if matches!(words.authority, Authority::Superseded(_)) {
            self.run_checks.close(&self.gate, Conclusion::Cancelled, "Superseded").await;
        } else if has_newer_ended && self.run_checks.has_open() {
            // This job may have posted one after the newer gate ended the rest.
            self.run_checks.expect_others();
            self.run_checks.close(&self.gate, Conclusion::Cancelled, "No longer awaited").await;
        }
        written
    }

    async fn end_as_owner(&mut self, words: &LastWords, conclusion: Conclusion) -> Result<()> {
        let context = self.gate.context;
        self.run_checks.update(&self.gate, &words.run_checks, SECOND / 2).await;
        self.gate.write_or_replace(&words.gate).await?;
        let own = &self.gate.own;
        // Earlier gates go first, so that the list read after the status shows them ended.
        end_earlier(context, own.earlier(), &own.mark.key, conclusion).await;
        let published = self.gate.publish(&words.gate, Need::Vital).await;
        if self.gate.own.is_shared() {
            self.run_checks.expect_others();
            // The runs' checks may by now be a newer gate's.
            if self.gate.refresh().await.is_err() || self.gate.own.has_newer_sibling() {
                return published;
            }
        }
        self.run_checks.finish(&self.gate, &words.run_checks).await;
        let rest =
            if conclusion == Conclusion::TimedOut { conclusion } else { Conclusion::Cancelled };
        self.run_checks.close(&self.gate, rest, "No longer awaited").await;
        let cleared =
            cancel_leftovers(&mut self.gate, &self.tracked, &self.jobs, self.leftovers).await;
        if context.net.tolerate("cancel the runs that no longer count", cleared).is_none() {
            self.leave_cancels_to_the_sweep(&words.gate).await;
        }
        // Without its status, the gate stays in the sweep's sight.
        published?;
        self.mark_done().await;
        Ok(())
    }

    /// For a gate that has ended as `state`.
    async fn leave_cancels_to_the_sweep(&mut self, state: &CheckState) {
        let net = &self.gate.context.net;
        // Those of other heads go in any case, and a gate that failed early still wants its own.
        self.gate.own.record.owes_cancels |= self.leftovers == Leftovers::Unplanned;
        let mut state = CheckState { annotations: Vec::new(), ..state.clone() };
        state.output.summary =
            state.output.summary.map(|it| format!("{NOT_ALL_CANCELLED}\n\n{it}"));
        let written = net.within(net.intervals.write_lag(), self.gate.write(&state)).await;
        written.and_then(|written| net.tolerate("update the gate", written));
    }

    async fn mark_done(&self) {
        let started_here = self.tracked.values().filter(|run| run.reused().is_none());
        let runs = started_here.filter_map(|tracked| tracked.run.as_ref());
        cancel::mark_done(self.gate.context, runs).await;
    }

    fn outcome(
        &self,
        exit: Exit,
        conclusion: Option<Conclusion>,
        title: &str,
        notice: &str,
    ) -> Outcome {
        let name = self.gate.name();
        let verdict = conclusion.map_or("pending", Conclusion::name);
        self.gate.context.net.log.info(&format!("{name}: {verdict} ({title})"));
        let heading = format!("## {}: {title}", code(&name));
        let mut parts =
            vec![heading.as_str(), notice, self.report.notes.trim_end(), &self.report.summary];
        parts.retain(|part| !part.is_empty());
        let summary = parts.join("\n\n") + "\n";
        Outcome { exit, conclusion, outputs: self.report.outputs.clone(), summary }
    }
}
