//! The check of each run. They are a convenience: no trouble with them changes or delays a verdict for long.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::future::join;
use jiff::Timestamp;

use super::context::WIDTH;
use super::gate_check::Gate;
use super::posted_checks::{close, list, post};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::gate::PerRunChecks;
use crate::github::{CheckState, Output, Progress};
use crate::net::together;
use crate::plan::{Plan, RunId};
use crate::report::{Conclusion, RunView, annotations, markdown};
use crate::schedule::Status;
use crate::text::shorten;
use crate::time::{MINUTE, SECOND, between};

/// A larger plan gets checks only for its failures.
const MOST_CHECKS: usize = 50;
const MOST_NEUTRAL_CHECKS: usize = 100;
/// GitHub asks for a second between writes when there are many.
const WRITES_A_MINUTE: usize = 60;

fn state_of(plan: &Plan<'_>, run: RunId, view: &RunView) -> CheckState {
    let (title, summary) =
        markdown::run_check(plan, run, &RunView { activity: None, ..view.clone() });
    let progress = match view.conclusion() {
        Some(conclusion) => Progress::Ended(conclusion),
        None if view.status == Status::Unfinished => Progress::Running,
        None => Progress::Queued,
    };
    CheckState {
        url: view.url().map(str::to_owned),
        annotations: annotations([view]),
        ..CheckState::new(progress, &title, &summary)
    }
}

fn is_for_failures_only(gate: &Gate<'_>, plan: &Plan<'_>) -> bool {
    plan.runs.len() > MOST_CHECKS || gate.own.record.options.per_run_checks == PerRunChecks::Failed
}

fn name(gate: &Gate<'_>, run: &str) -> String {
    match format!("{} / {run}", gate.name()) {
        name if name.len() <= 255 => name,
        name => format!("{} {}", shorten(&name, 235), Digest::of([run])),
    }
}

#[derive(Clone)]
struct Posted {
    id: u64,
    is_ended: bool,
    gist: Digest,
}

/// A change below a summary's first line, which holds the result and the link, is not worth a write.
fn gist(conclusion: Option<Conclusion>, output: &Output) -> Digest {
    let first_line = output.summary.as_deref().and_then(|summary| summary.lines().next());
    Digest::of(
        [conclusion.map(Conclusion::name), output.title.as_deref(), first_line]
            .map(Option::unwrap_or_default),
    )
}

#[derive(Default)]
pub struct RunChecks {
    /// By name.
    posted: RefCell<BTreeMap<String, Posted>>,
    /// Unfinished ones of another target, which are only to be closed.
    strays: RefCell<Vec<u64>>,
    writes: RefCell<VecDeque<Timestamp>>,
    /// GitHub may have checks that `posted` lacks.
    is_unsure: Cell<bool>,
}

impl RunChecks {
    /// Where only failures get one, which checks are wanted depends on which there are.
    pub async fn prepare(&self, gate: &Gate<'_>, plan: &Plan<'_>) {
        if is_for_failures_only(gate, plan) {
            gate.context.net.within(15 * SECOND, self.catch_up(gate)).await;
        }
    }

    /// By name, the checks that the runs call for now.
    pub fn wanted(
        &self,
        gate: &Gate<'_>,
        plan: &Plan<'_>,
        views: &[RunView],
    ) -> Vec<(String, CheckState)> {
        let mode = gate.own.record.options.per_run_checks;
        let is_sparse = is_for_failures_only(gate, plan);
        let posted = self.posted.borrow();
        let mut wanted = Vec::new();
        let mut room = MOST_CHECKS.saturating_sub(posted.len());
        for (run, view) in views.iter().enumerate().filter(|_| mode != PerRunChecks::None) {
            let name = name(gate, &plan.runs[run].name);
            if is_sparse && !posted.contains_key(&name) {
                let is_tolerated = matches!(view.status, Status::Tolerated(_));
                let is_due =
                    view.status.is_failure() || is_tolerated && mode == PerRunChecks::Failed;
                if room == 0 || !is_due {
                    continue;
                }
                room -= 1;
            }
            wanted.push((name, state_of(plan, run, view)));
        }
        if mode == PerRunChecks::All && !is_sparse {
            let neutral = |summary: &str| {
                CheckState::new(Progress::Ended(Conclusion::Neutral), "Not run", summary)
            };
            let others = markdown::unplanned_checks(plan).take(MOST_NEUTRAL_CHECKS);
            wanted.extend(others.map(|(run, summary)| (name(gate, &run), neutral(&summary))));
        }
        wanted
    }

    pub fn expect_others(&self) {
        self.is_unsure.set(true);
    }

    /// Whether one may be unfinished, as far as this job knows.
    pub fn has_open(&self) -> bool {
        self.is_unsure.get() || self.posted.borrow().values().any(|posted| !posted.is_ended)
    }

    async fn catch_up(&self, gate: &Gate<'_>) -> Result<()> {
        if self.is_unsure.get() {
            let own_key = gate.subject().key();
            let listed = list(gate.context, &own_key, gate.own.app).await?;
            let mut posted = self.posted.borrow_mut();
            let mut strays = self.strays.borrow_mut();
            for (key, check) in listed {
                let found = Posted {
                    id: check.id,
                    is_ended: check.conclusion().is_some(),
                    gist: gist(check.conclusion(), &check.output),
                };
                let loser = match posted.get(&check.name) {
                    Some(known) if known.id == found.id && !found.is_ended => None,
                    Some(known) if known.id > found.id => Some(found),
                    _ if key != own_key => Some(found),
                    _ => posted.insert(check.name, found).filter(|known| known.id != check.id),
                };
                strays.extend(loser.filter(|loser| !loser.is_ended).map(|loser| loser.id));
            }
            self.is_unsure.set(false);
        }
        Ok(())
    }

    /// Writes what has changed, as far as the pace allows and for at most `limit`.
    pub async fn update(&self, gate: &Gate<'_>, wanted: &[(String, CheckState)], limit: Duration) {
        let now = gate.context.net.now();
        self.writes.borrow_mut().retain(|&at| between(at, now) < MINUTE);
        let room = WRITES_A_MINUTE.saturating_sub(self.writes.borrow().len());
        self.write_some(gate, wanted, room, limit).await;
    }

    /// Writes all that has changed.
    pub async fn finish(&self, gate: &Gate<'_>, wanted: &[(String, CheckState)]) {
        self.write_some(gate, wanted, usize::MAX, gate.context.net.intervals.retry_window()).await;
    }

    async fn write_some(
        &self,
        gate: &Gate<'_>,
        wanted: &[(String, CheckState)],
        most: usize,
        limit: Duration,
    ) {
        let work = async {
            self.catch_up(gate).await?;
            let is_due = |(name, state): &&(String, CheckState)| {
                self.posted
                    .borrow()
                    .get(name)
                    .is_none_or(|posted| posted.gist != gist(state.conclusion(), &state.output))
            };
            let due = Vec::from_iter(wanted.iter().filter(is_due).take(most));
            together(WIDTH, due.into_iter().map(|(name, state)| self.write(gate, name, state)))
                .await
                .into_iter()
                .collect()
        };
        let net = &gate.context.net;
        if !wanted.is_empty()
            && net
                .within(limit, work)
                .await
                .and_then(|result: Result<()>| net.tolerate("write a run's check", result))
                .is_none()
        {
            self.expect_others();
        }
    }

    /// A check that has ended cannot be reopened, so a further attempt gets a new one.
    async fn write(&self, gate: &Gate<'_>, name: &str, state: &CheckState) -> Result<()> {
        let context = gate.context;
        self.writes.borrow_mut().push_back(context.net.now());
        let open = self
            .posted
            .borrow()
            .get(name)
            .filter(|posted| !posted.is_ended)
            .map(|posted| posted.id);
        let updated = match open {
            Some(id) => Some(context.github.checks.update(id, state).await.map_err(Error::from)),
            None => None,
        };
        let check = match updated {
            None | Some(Err(Error::Refused { status: 403 | 404, .. })) => {
                post(context, &gate.own.mark.key, name, state).await?
            }
            Some(result) => result?,
        };
        let posted = Posted {
            id: check.id,
            is_ended: state.conclusion().is_some(),
            gist: gist(state.conclusion(), &state.output),
        };
        self.posted.borrow_mut().insert(name.to_owned(), posted);
        Ok(())
    }

    /// Ends every open check in one round: with its result if it has one, and otherwise as cancelled.
    pub async fn end_at_once(&self, gate: &Gate<'_>, ended: &[(String, CheckState)]) {
        gate.context.net.tolerate("list the runs' checks", self.catch_up(gate).await);
        let known = ended.iter().filter_map(|(name, state)| {
            let mut posted = self.posted.borrow_mut();
            let open = posted.get_mut(name).filter(|posted| !posted.is_ended)?;
            open.is_ended = true;
            Some(gate.context.github.checks.update(open.id, state))
        });
        join(
            together(5 * WIDTH, Vec::from_iter(known)),
            self.close(gate, Conclusion::Cancelled, "Cancelled"),
        )
        .await;
    }

    /// Ends every check that is still open.
    pub async fn close(&self, gate: &Gate<'_>, conclusion: Conclusion, title: &str) {
        gate.context.net.tolerate("list the runs' checks", self.catch_up(gate).await);
        let posted =
            self.posted.borrow().clone().into_iter().filter(|(_, posted)| !posted.is_ended);
        let mut open = BTreeMap::from_iter(self.strays.borrow().iter().map(|&id| (id, None)));
        open.extend(posted.map(|(name, posted)| (posted.id, Some(name))));
        close(gate.context, &gate.subject().key(), open, conclusion, title).await;
    }
}
