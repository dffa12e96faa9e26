//! Every way in which a job ends its gate, or leaves it.

use futures_util::future::join3;

use super::handover::TIME_TO_END;
use super::keeper::Keeper;
use super::outcome::{NOTICE_BYTES, Outcome, Shown};
use super::{Decision, Leave, Stop, tidy};
use crate::error::{Error, Exit, Result};
use crate::gate::PerRunChecks;
use crate::github::{CheckState, Progress};
use crate::report::{Conclusion, code, fenced};
use crate::text::shorten;
use crate::time::SECOND;

/// After this many sweeps in a row that found a service away, the gate fails.
const MOST_STALLS: u32 = 8;

/// What a job may still touch when it ends its gate.
#[derive(Clone, Copy, PartialEq)]
enum Say {
    /// The gate, the runs' checks, earlier gates and leftover runs.
    Owner,
    /// The gate and the runs' checks.
    Superseded,
    /// Only its own gate.
    Outranked,
}

impl Keeper<'_> {
    pub async fn end(mut self, mut stop: Stop) -> Outcome {
        let (net, leave) = (&self.context.net, self.context.leave);
        let (decision, say, exit) = loop {
            stop = match stop {
                Stop::Decided(decision) => break (decision, Say::Owner, None),
                Stop::Superseded(how) => {
                    break (
                        Decision::new(
                            Conclusion::Cancelled,
                            how,
                            format!("{how}, so this check no longer counts."),
                        ),
                        Say::Superseded,
                        None,
                    );
                }
                Stop::Outranked | Stop::Replan if leave == Leave::AfterOneStep => {
                    return self.outcome(Exit::Passed, None, "Taken over by another job", "");
                }
                Stop::Outranked | Stop::Replan => match self.await_successor().await {
                    Ok(Some(decision)) => break (decision, Say::Outranked, None),
                    Ok(None) => {
                        return self.outcome(
                            Exit::Passed,
                            None,
                            "Left to a newer check of this name",
                            "",
                        );
                    }
                    Err(stop) => stop,
                },
                Stop::OutOfTime if leave == Leave::TimeOut => {
                    let notice = "The job stopped waiting. The runs go on, and a re-run or `/azure-ci retry` picks them up.";
                    Stop::decided(Conclusion::TimedOut, "Timed out", notice)
                }
                Stop::OutOfTime => {
                    self.gate.record.stalls = 0;
                    return self.detach(None).await;
                }
                Stop::Failed(Error::Interrupted) if leave == Leave::AfterOneStep => {
                    return self.outcome(Exit::DidNotPass, None, "Interrupted", "");
                }
                Stop::Failed(Error::Interrupted) => self.abandon().await,
                Stop::Failed(error @ Error::Unavailable(_))
                    if leave == Leave::Detach
                        && self.slots.values().any(|slot| slot.awaited().is_some()) =>
                {
                    net.log.warning(&error.to_string());
                    self.gate.record.ledger.iter_mut().for_each(|ledger| ledger.idle_until = None);
                    Stop::OutOfTime
                }
                // Neither is the gate's fault.
                Stop::Failed(error @ (Error::Unavailable(_) | Error::Credential(_)))
                    if leave == Leave::AfterOneStep && self.gate.record.stalls < MOST_STALLS =>
                {
                    self.gate.record.stalls += 1;
                    return self.detach(Some(error)).await;
                }
                Stop::Failed(error) => {
                    let message = net.log.redact(&error.to_string());
                    net.log.error(&message);
                    let notice = fenced(&shorten(&message, NOTICE_BYTES / 2));
                    break (
                        Decision::new(Conclusion::Failure, "The job could not do its work", notice),
                        Say::Owner,
                        Some(Exit::Unable),
                    );
                }
            };
        };
        self.conclude(decision, say, exit).await
    }

    async fn detach(mut self, trouble: Option<Error>) -> Outcome {
        let net = &self.context.net;
        self.gate.record.owner.detached = true;
        let mut notice = "No job is waiting. A sweep carries this check on.".to_owned();
        if let Some(error) = &trouble {
            self.gate.record.ledger.iter_mut().for_each(|ledger| ledger.idle_until = None);
            notice += &format!(
                "\n\n{}",
                fenced(&shorten(&net.log.redact(&error.to_string()), NOTICE_BYTES / 2))
            );
        }
        let shown = self.shown.get_or_insert_with(|| Shown {
            title: "Waiting for a service".to_owned(),
            ..Shown::default()
        });
        let (title, wanted) = (shown.title.clone(), std::mem::take(&mut shown.run_checks));
        let state =
            CheckState::new(Progress::Running, &title, &format!("{notice}\n\n{}", shown.gate));
        self.run_checks.update(&self.gate, &wanted, 15 * SECOND).await;
        let written = self.gate.deliver(&state).await;
        if matches!(written, Err(Error::Interrupted)) && self.context.leave == Leave::Detach {
            self.gate.record.owner.detached = false;
            return Box::pin(self.end(Error::Interrupted.into())).await;
        }
        self.context.systems.finish_marking().await;
        self.run_checks.finish(&self.gate, &wanted).await;
        match written.err().or(trouble) {
            None => self.outcome(Exit::Passed, None, &title, &notice),
            Some(error) => {
                net.log.error(&error.to_string());
                self.outcome(Exit::Unable, None, "Left unfinished", &fenced(&error.to_string()))
            }
        }
    }

    async fn conclude(mut self, decision: Decision, say: Say, exit: Option<Exit>) -> Outcome {
        let (net, conclusion) = (&self.context.net, decision.conclusion);
        let shown = self.shown.get_or_insert_default();
        let title = decision.title.unwrap_or_else(|| shown.title.clone());
        let mut state = CheckState::new(
            Progress::Ended(conclusion),
            &title,
            format!("{}\n\n{}", decision.notice, shown.gate).trim_start(),
        );
        if self.gate.record.options.per_run_checks == PerRunChecks::None && say == Say::Owner {
            state.annotations = std::mem::take(&mut shown.annotations);
        }
        let mut ended = std::mem::take(&mut shown.run_checks);
        // In a cancelled gate, what never started is cancelled too, and did not fail to get its needs.
        let is_cancelled = conclusion == Conclusion::Cancelled;
        ended.retain(|(_, state)| {
            state.conclusion().is_some() && (!is_cancelled || state.url.is_some())
        });

        let mut written = if net.is_shutting_down() {
            Err(Error::Interrupted)
        } else {
            self.write_end(&state, &ended, say).await
        };
        if net.since_signal().is_some() {
            net.begin_shutdown();
            written = self.write_end_at_once(written, &state, &ended, say).await;
        } else {
            self.context.systems.finish_marking().await;
        }
        if let Err(error) = written.as_ref().map_err(|error| error.to_string()) {
            net.log.error(&format!("the gate could not be ended: {error}"));
            return self.outcome(Exit::Unable, None, &title, &decision.notice);
        }
        let exit =
            exit.unwrap_or(if conclusion.passes() { Exit::Passed } else { Exit::DidNotPass });
        if exit == Exit::DidNotPass {
            net.log.info(&decision.notice);
        }
        self.outcome(exit, Some(conclusion), &title, &decision.notice)
    }

    /// Does what a signal has left undone of `write_end`. `written` is how far the gate itself got.
    async fn write_end_at_once(
        &self,
        mut written: Result<()>,
        state: &CheckState,
        ended: &[(String, CheckState)],
        say: Say,
    ) -> Result<()> {
        let net = &self.context.net;
        let gate = async {
            if written.is_err() {
                written = self.write_own(state, say).await;
            }
        };
        let run_checks = async {
            if say != Say::Outranked && !self.gate.is_buried() {
                let ended = if say == Say::Owner { ended } else { &[] };
                self.run_checks.end_at_once(&self.gate, ended).await;
            }
        };
        net.within(
            TIME_TO_END.left(net),
            join3(gate, run_checks, self.context.systems.finish_marking()),
        )
        .await;
        written
    }

    /// A gate that has ended, or that another job has claimed, is not this job's to write.
    async fn write_own(&self, state: &CheckState, say: Say) -> Result<()> {
        let listed = self.gate.listed();
        let is_taken = self.gate.successor().is_some_and(|successor| successor.id == self.gate.id);
        if say != Say::Owner && (is_taken || listed.is_some_and(|own| own.conclusion.is_some())) {
            return Ok(());
        }
        self.gate.write(state).await
    }

    async fn write_end(
        &mut self,
        state: &CheckState,
        ended: &[(String, CheckState)],
        say: Say,
    ) -> Result<()> {
        let (context, conclusion) =
            (self.context, state.conclusion().unwrap_or(Conclusion::Failure));
        if say != Say::Owner {
            let written = self.write_own(state, say).await;
            if say == Say::Superseded {
                self.run_checks.close(&self.gate, Conclusion::Cancelled, "Superseded").await;
            } else if self.gate.successor().is_some_and(|newer| newer.conclusion.is_some())
                && self.run_checks.has_open()
            {
                // This job may have posted one after the newer gate ended the rest.
                self.run_checks.expect_others();
                self.run_checks.close(&self.gate, Conclusion::Cancelled, "No longer awaited").await;
            }
            return written;
        }
        self.run_checks.update(&self.gate, ended, SECOND / 2).await;
        self.gate.deliver(state).await?;
        tidy::end_earlier(
            context,
            &Vec::from_iter(self.gate.earlier()),
            &self.gate.subject().key(),
            conclusion,
        )
        .await;
        if self.is_shared {
            self.run_checks.expect_others();
            // The runs' checks may by now be a newer gate's.
            if self.gate.refresh().await.is_err() || self.gate.is_buried() {
                return Ok(());
            }
        }
        self.run_checks.finish(&self.gate, ended).await;
        let leftover =
            if conclusion == Conclusion::TimedOut { conclusion } else { Conclusion::Cancelled };
        self.run_checks.close(&self.gate, leftover, "No longer awaited").await;
        let cleared = self.clear_leftovers().await;
        context.net.tolerate("cancel the runs that no longer count", cleared);
        tidy::release(
            context,
            self.slots
                .values()
                .filter(|slot| slot.reused().is_none())
                .filter_map(|slot| slot.run.as_ref()),
        )
        .await;
        Ok(())
    }

    fn outcome(
        self,
        exit: Exit,
        conclusion: Option<Conclusion>,
        title: &str,
        notice: &str,
    ) -> Outcome {
        let (shown, name) = (self.shown.unwrap_or_default(), self.gate.name());
        let verdict = conclusion.map_or("pending", Conclusion::name);
        self.context.net.log.info(&format!("{name}: {verdict} ({title})"));
        let heading = format!("## {}: {title}", code(&name));
        let mut parts = vec![heading.as_str(), notice, &shown.summary];
        parts.retain(|part| !part.is_empty());
        let summary = parts.join("\n\n") + "\n";
        Outcome { exit, conclusion, outputs: shown.outputs, summary }
    }
}
