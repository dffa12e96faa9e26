//! Showing how the runs stand while the gate is open: in the log, the gate, its status and the runs' checks.

use std::time::Duration;

use jiff::Timestamp;

use super::gate_check::Gate;
use super::outcome::NOTICE_BYTES;
use super::run_checks::RunChecks;
use super::runs::Runs;
use super::status::Need;
use crate::error::{Error, Result};
use crate::gate::{Ledger, Mode};
use crate::github::{CheckState, Progress};
use crate::plan::Plan;
use crate::report::markdown::{CHECK_BYTES, Report};
use crate::report::{RunView, terminal};
use crate::schedule::Status;
use crate::text::printable;
use crate::time::{MINUTE, SECOND, later};

/// While nothing happens, ownership is checked this seldom. The gate is written no more often.
pub(super) const POLLS_A_CHECK: u32 = 3;
/// Each write costs two requests, so each one for minor news doubles the pause before the next, this often.
const MOST_DOUBLINGS: u32 = 4;
const LONGEST_PAUSE: Duration = MINUTE.saturating_mul(8);
/// GitHub takes 1,000 statuses of one name on a commit.
const MOST_STATUS_UPDATES: u32 = 20;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum News {
    None,
    /// A pass, or what a run is doing.
    Minor,
    /// A failure, or something that a later job could not learn from the CI systems.
    Major,
}

/// What the gate was last given.
struct Written {
    at: Timestamp,
    views: Vec<RunView>,
    ledger: Ledger,
    state: CheckState,
}

pub(super) struct Reporter {
    written: Option<Written>,
    /// What runs are doing changes often, and is news only once they were asked since the last write.
    has_looked: bool,
    minor_writes: u32,
    status_updates: u32,
    /// By run.
    logged: Vec<Option<Status>>,
}

impl Reporter {
    pub fn new(plan: &Plan<'_>) -> Self {
        Self {
            written: None,
            has_looked: false,
            minor_writes: 0,
            status_updates: 0,
            logged: vec![None; plan.runs.len()],
        }
    }

    pub fn has_written(&self) -> bool {
        self.written.is_some()
    }

    /// Logs each result once.
    pub fn log(&mut self, runs: &Runs<'_>) {
        for ((run, view), logged) in runs.plan.runs.iter().zip(runs.views()).zip(&mut self.logged) {
            if view.status.is_final()
                && logged.replace(view.status.clone()).as_ref() != Some(&view.status)
            {
                let result = terminal::result(runs.plan, &view);
                let url = view.url().unwrap_or_default();
                let line = format!("{}: {result} {url}", printable(&run.name));
                runs.context.net.log.info(line.trim_end());
                if let Some(error) = view.details.first_error() {
                    runs.context.net.log.info(&format!("  {}", printable(&error)));
                }
            }
        }
    }

    /// Writes what has changed, as far as it is due. No trouble with that stops the job.
    pub async fn report(
        &mut self,
        gate: &mut Gate<'_>,
        runs: &mut Runs<'_>,
        run_checks: &RunChecks,
    ) -> Result<()> {
        let net = &gate.context.net;
        self.has_looked |= runs.notes.look_into_waits(gate.context, &runs.tracker.runs).await;
        let views = runs.views();
        let news = self.news(&views, &runs.tracker.ledger(net.now()));
        let doublings = if news == News::Minor { self.minor_writes.min(MOST_DOUBLINGS) } else { 0 };
        let pause =
            net.intervals.poll.saturating_mul(POLLS_A_CHECK << doublings).min(LONGEST_PAUSE);
        let is_time = self.written.as_ref().is_none_or(|last| net.now() >= later(last.at, pause));
        if news > News::None && is_time {
            self.minor_writes += u32::from(news == News::Minor);
            match net.within(15 * SECOND, self.write(gate, runs)).await {
                Some(Err(Error::Interrupted)) => return Err(Error::Interrupted),
                other => other.and_then(|result| net.tolerate("update the gate", result)),
            };
        }
        if self.status_updates == 0 || news == News::Major && is_time {
            self.update_status(gate).await;
        }
        run_checks.update(gate, &run_checks.wanted(gate, runs.plan, &views), 15 * SECOND).await;
        Ok(())
    }

    fn news(&self, views: &[RunView], ledger: &Ledger) -> News {
        let Some(last) = &self.written else { return News::Major };
        let has_failed =
            |(old, new): (&RunView, &RunView)| new.status.is_failure() && old.status != new.status;
        let differs = |(old, new): (&RunView, &RunView)| {
            (&old.status, &old.link) != (&new.status, &new.link)
                || self.has_looked && old.activity != new.activity
        };
        if ledger.differs_beyond_passes(&last.ledger)
            || last.views.iter().zip(views).any(has_failed)
        {
            News::Major
        } else if ledger.runs != last.ledger.runs || last.views.iter().zip(views).any(differs) {
            News::Minor
        } else {
            News::None
        }
    }

    /// Writes the report and the record into the gate.
    pub async fn write(&mut self, gate: &mut Gate<'_>, runs: &Runs<'_>) -> Result<()> {
        let net = &gate.context.net;
        let views = runs.views();
        let report = Report { plan: runs.plan, views: Some(&views) };
        let body = report.body(CHECK_BYTES - NOTICE_BYTES);
        let state = CheckState::new(Progress::Running, &report.title(), &body);
        let ledger = runs.tracker.ledger(net.now());
        gate.own.note_ledger(ledger.clone(), runs.tracker.has_read_all());
        gate.write_or_replace(&state).await?;
        self.has_looked = false;
        self.written = Some(Written { at: net.now(), views, ledger, state });
        Ok(())
    }

    /// Gives the pending status the gate's title and link. A sweep does that as it leaves.
    async fn update_status(&mut self, gate: &Gate<'_>) {
        if self.status_updates < MOST_STATUS_UPDATES && gate.context.mode != Mode::Sweep {
            self.status_updates += 1;
            self.publish(gate).await;
        }
    }

    /// Writes the status again if it is not pending, as after a slow job's late write.
    pub async fn mend_status(&self, gate: &Gate<'_>) {
        if gate.is_status_wrong().await.unwrap_or(false) {
            self.publish(gate).await;
        }
    }

    async fn publish(&self, gate: &Gate<'_>) {
        let unwritten = CheckState::new(Progress::Running, "In progress", "");
        let state = self.written.as_ref().map_or(&unwritten, |last| &last.state);
        let published = gate.publish(state, Need::Cosmetic).await;
        gate.context.net.tolerate("write the gate's commit status", published);
    }
}
