//! The planned runs and the real ones behind them.

mod act;
mod explain;
mod observe;
mod reuse;
mod twins;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Context;
use super::basis::Basis;
use crate::digest::Digest;
use crate::error::Result;
use crate::gate::{Ledger, ObservedRun, Subject, TrackedRun};
use crate::plan::{Plan, RunId};
use crate::report::RunView;
use crate::schedule::{self, Attempt, Schedule, State, Status, Step};
use crate::sha::Sha;
use crate::systems::Unmarked;
use crate::time::{between, later};

pub(super) struct Runs<'a> {
    context: &'a Context,
    pub plan: &'a Plan<'a>,
    basis: &'a Basis,
    subject: &'a Subject,
    /// By run.
    slots: Vec<TrackedRun>,
    by_definition: BTreeMap<Digest, RunId>,
    /// From the latest search: the runs that the gate has a say over, and those that may be ours.
    found: Vec<ObservedRun>,
    unmarked: Vec<Unmarked>,
    /// `None` until what earlier gates knew has been taken over.
    past: Option<Past>,
    /// Until then, a run may turn up that this job has no id for.
    contested_until: Option<Timestamp>,
    /// When the latest search began.
    searched: Timestamp,
    /// Since when every start has been held up.
    deferred: Option<Timestamp>,
    /// The links that the log has.
    announced: RefCell<BTreeSet<String>>,
    notes: explain::Notes,
}

/// What an unmarked run must fit to be ours.
struct Past {
    since: Timestamp,
    commits: Vec<Sha>,
}

impl<'a> Runs<'a> {
    /// Every pipeline's name is looked up first, so that a wrong one stops the plan before any run.
    pub async fn new(
        context: &'a Context,
        plan: &'a Plan<'a>,
        basis: &'a Basis,
        subject: &'a Subject,
        known: &BTreeMap<Digest, TrackedRun>,
    ) -> Result<Self> {
        let (mut slots, key) = (Vec::with_capacity(plan.runs.len()), subject.key());
        for stage in &plan.stages {
            let job = context.systems.of(stage.job)?.resolve(stage.job).await?;
            for definition in stage.runs.clone().map(|run| plan.definition(run)) {
                let new = || {
                    TrackedRun::new(
                        key.clone(),
                        job.clone(),
                        crate::systems::traits_of(&job),
                        definition,
                        stage.component.timeout,
                    )
                };
                slots.push(known.get(&definition).cloned().unwrap_or_else(new));
            }
        }
        Ok(Self {
            by_definition: slots
                .iter()
                .enumerate()
                .map(|(run, slot)| (slot.definition, run))
                .collect(),
            found: Vec::new(),
            unmarked: Vec::new(),
            past: None,
            contested_until: None,
            searched: Timestamp::MIN,
            deferred: None,
            announced: RefCell::default(),
            notes: explain::Notes::new(slots.len(), context.net.now()),
            context,
            plan,
            basis,
            subject,
            slots,
        })
    }

    pub fn into_slots(self) -> BTreeMap<Digest, TrackedRun> {
        self.slots.into_iter().map(|slot| (slot.definition, slot)).collect()
    }

    pub fn has_resumed(&self) -> bool {
        self.past.is_some()
    }

    pub fn was_contested(&self) -> bool {
        self.contested_until.is_some()
    }

    /// `settles` counts the times that a write may take to show.
    pub fn contest(&mut self, settles: u32) {
        let net = &self.context.net;
        self.contested_until =
            self.contested_until.max(Some(later(net.now(), net.intervals.write_lag() * settles)));
    }

    pub fn is_unsettled(&self) -> bool {
        self.slots.iter().any(|slot| slot.unsettled.is_some())
    }

    /// Whether something is about to happen that the job should stay for.
    pub fn is_in_flux(&self) -> bool {
        let now = self.context.net.now();
        self.is_unsettled()
            || self.slots.iter().any(|slot| slot.stopping(now).is_some())
                && !self.eager_schedule().steps.is_empty()
    }

    /// In it, a run that was cancelled has ended.
    fn eager_schedule(&self) -> Schedule {
        let attempts = Vec::from_iter(self.slots.iter().map(TrackedRun::attempt));
        schedule::schedule(self.plan, &attempts, self.context.net.now())
    }

    /// No verdict waits for a cancelled run to stop. A start that needs its machine does, for a while.
    pub fn schedule(&self) -> Schedule {
        let (mut eager, now) = (self.eager_schedule(), self.context.net.now());
        if self.slots.iter().any(|slot| slot.stopping(now).is_some()) {
            let attempt = |slot: &TrackedRun| match slot.stopping(now) {
                Some(_) => {
                    Some(Attempt { queued: now, state: State::Cancelling, ..slot.attempt()? })
                }
                None => slot.attempt(),
            };
            let patient =
                schedule::schedule(self.plan, &Vec::from_iter(self.slots.iter().map(attempt)), now);
            eager
                .steps
                .retain(|step| matches!(step, Step::Cancel(..)) || patient.steps.contains(step));
        }
        eager
    }

    pub fn ledger(&self) -> Ledger {
        let awaited =
            self.slots.iter().enumerate().filter_map(|(run, slot)| Some((run, slot.awaited()?)));
        let first_timeout =
            awaited.map(|(run, seen)| schedule::deadline(self.plan, run, seen.queued)).min();
        Ledger {
            runs: self.slots.iter().map(|slot| (slot.definition, slot.entry())).collect(),
            is_partial: false,
            idle_until: first_timeout
                .filter(|_| !self.is_unsettled() && self.eager_schedule().steps.is_empty()),
        }
    }

    pub fn views(&self) -> Vec<RunView> {
        let statuses = self.schedule().statuses.into_iter().zip(&self.slots).enumerate();
        let view = |(run, (status, slot)): (RunId, (Status, &TrackedRun))| {
            let is_its_result = !matches!(
                status,
                Status::WaitingFor(_) | Status::WaitingForTurn | Status::NotRun(_)
            );
            let seen = slot.current().filter(|seen| is_its_result && !seen.is_recalled());
            let activity = seen.and_then(|seen| match (&seen.state, self.notes.activity(run)) {
                (State::Cancelling, _) => Some("cancelling".to_owned()),
                (State::Queued, _) if seen.is_paused => {
                    Some("queued, and its pipeline is paused".to_owned())
                }
                (State::Queued, None) => Some("queued".to_owned()),
                (_, activity) => activity.map(str::to_owned),
            });
            RunView {
                link: seen.map(|seen| seen.link.clone()),
                attempt: slot.attempts(),
                reused_from: slot.reused().map(|seen| seen.mark.key.head.short().to_owned()),
                activity: activity.filter(|_| !status.is_final()),
                queued_for: seen.and_then(|seen| Some(between(seen.queued, seen.started?))),
                ran_for: seen.and_then(|seen| Some(between(seen.started?, seen.finished?))),
                details: seen
                    .and_then(|seen| self.notes.details(run, seen))
                    .cloned()
                    .unwrap_or_default(),
                status,
            }
        };
        statuses.map(view).collect()
    }
}
