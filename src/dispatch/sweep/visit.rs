//! What a sweep does with the gates on one commit.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tokio::sync::OnceCell;

use super::claim::claim;
use super::quota::Quota;
use super::status_mending;
use crate::digest::Digest;
use crate::dispatch::context::{Context, GateSite};
use crate::dispatch::gate_check;
use crate::dispatch::{cancel, finish};
use crate::error::{Error, Exit, Result, optional};
use crate::gate::due::RunGroup;
use crate::gate::{GateCheck, Ledger, Origin, Owner, PerRunChecks, Pull, Record, Superseded};
use crate::report::Conclusion;

/// The most requests that reading a commit's gates takes, with what follows short of a step.
const REQUESTS_A_VISIT: u64 = 8;
/// The most that a step takes, apart from the runs' checks.
const REQUESTS_A_STEP: u64 = 25;

/// Each subject's newest gate after the sweep has seen to it, or `None` if the quota did not reach.
type Visit = Option<Vec<GateCheck>>;

pub(super) struct Visitor<'a> {
    pub context: &'a Context,
    quota: Quota<'a>,
    /// The runs that are still going, by definition and id, with their attempt.
    going: BTreeMap<(Digest, u64), u32>,
    pulls: RefCell<BTreeMap<u64, Pull>>,
    /// Each site is visited once, by whichever search comes to it first.
    visits: RefCell<BTreeMap<GateSite, Rc<OnceCell<Visit>>>>,
    left: RefCell<BTreeSet<GateSite>>,
    /// What was done, and to what.
    deeds: RefCell<Vec<(String, String)>>,
}

impl<'a> Visitor<'a> {
    pub fn new(
        context: &'a Context,
        quota: Quota<'a>,
        groups: &[RunGroup],
        pulls: BTreeMap<u64, Pull>,
    ) -> Self {
        let going = groups.iter().flat_map(|group| {
            group.runs.iter().filter(|run| !run.state.has_ended() && !group.is_displaced(run))
        });
        Self {
            going: going.map(|run| ((run.mark.definition, run.id), run.mark.attempt)).collect(),
            pulls: RefCell::new(pulls),
            visits: RefCell::default(),
            left: RefCell::default(),
            deeds: RefCell::default(),
            context,
            quota,
        }
    }

    pub fn note(&self, subject: &str, deed: impl Into<String>) {
        let deed = deed.into();
        self.context.net.log.info(&format!("Sweep: {subject}: {deed}"));
        self.deeds.borrow_mut().push((subject.to_owned(), deed));
    }

    pub fn note_error<T>(&self, subject: &str, result: Result<T>) {
        if let Err(error) = result {
            self.context.net.log.warning(&format!("{subject}: {error}"));
            let deed = format!("left for the next sweep: {error}");
            self.deeds.borrow_mut().push((subject.to_owned(), deed));
        }
    }

    fn note_left(&self, site: &GateSite) {
        self.left.borrow_mut().insert(site.clone());
        self.note(site.head.short(), "left for the next sweep, to keep half of GitHub's quota");
    }

    pub fn deeds(&self) -> Vec<(String, String)> {
        self.deeds.take()
    }

    pub fn has_visited(&self, site: &GateSite) -> bool {
        self.visits.borrow().contains_key(site)
    }

    pub fn visited(&self) -> usize {
        self.visits.borrow().len() - self.left()
    }

    pub fn left(&self) -> usize {
        self.left.borrow().len()
    }

    pub fn has_listed(&self, number: u64) -> bool {
        self.pulls.borrow().contains_key(&number)
    }

    /// As this sweep last saw it, which is good for passing over something and never for ending it.
    pub async fn pull(&self, number: u64) -> Result<Option<Pull>> {
        let known = self.pulls.borrow().get(&number).cloned();
        match known {
            None => self.fresh_pull(number).await,
            known => Ok(known),
        }
    }

    pub async fn fresh_pull(&self, number: u64) -> Result<Option<Pull>> {
        let pull = optional(self.context.github.repository.pull(number).await)?;
        self.pulls.borrow_mut().extend(pull.clone().map(|pull| (number, pull)));
        Ok(pull)
    }

    pub async fn visit(&self, site: &GateSite) -> Result<Visit> {
        let visit = self.visits.borrow_mut().entry(site.clone()).or_default().clone();
        visit.get_or_try_init(|| Box::pin(self.see_to_all(site))).await.cloned()
    }

    async fn see_to_all(&self, site: &GateSite) -> Result<Visit> {
        let Some(reservation) = self.quota.reserve(REQUESTS_A_VISIT).await? else {
            self.note_left(site);
            return Ok(None);
        };
        let (mut gates, foreign) = match gate_check::list_by_app(self.context, site).await {
            Err(error) if matches!(error.status(), Some(404 | 422)) => return Ok(Some(Vec::new())),
            other => other?,
        };
        for gate in foreign.iter().filter(|gate| gate.conclusion.is_none()) {
            self.note(
                &gate.mark.key.to_string(),
                "left alone: another App posted it, so only a sweep with that `app-id` can go on",
            );
        }
        if (foreign.is_empty() || !gates.is_empty())
            && status_mending::mend(self.context, site, &gates).await?
        {
            self.note(site.head.short(), "mended its commit status");
        }
        drop(reservation);
        let mut visited = Vec::new();
        while let Some(mut newest) = gates.last().cloned() {
            let competes = |gate: &mut GateCheck| gate.mark.key.competes_with(&newest.mark.key);
            let siblings = Vec::from_iter(gates.extract_if(.., competes));
            match self.see_to(&newest, siblings).await {
                Ok(conclusion) => newest.conclusion = conclusion,
                error => {
                    newest.record = None;
                    self.note_error(&newest.mark.key.to_string(), error);
                }
            }
            visited.push(newest);
        }
        Ok(Some(visited))
    }

    /// Gives the gate's conclusion, if it has one by now.
    async fn see_to(
        &self,
        gate: &GateCheck,
        siblings: Vec<GateCheck>,
    ) -> Result<Option<Conclusion>> {
        let context = self.context;
        let key = &gate.mark.key;
        let name = key.to_string();
        let earlier = siblings.iter().filter(|sibling| sibling.id < gate.id);
        if let Some(verdict) = gate.conclusion {
            // A job that detached as it was taken over has left its runs' checks open too.
            if earlier.clone().any(|it| it.conclusion.is_none() && it.is_detached()) {
                finish::close_run_checks(context, gate, "No longer awaited").await?;
            }
            finish::end_earlier(context, earlier, key, verdict).await;
            return Ok(Some(verdict));
        }
        let Some(record) = &gate.record else {
            return Err(Error::Input("its record cannot be read; re-run its job".into()));
        };
        if self.is_alive(&record.owner).await? {
            self.note(&name, "left to its job, which is still running");
            return Ok(None);
        }
        let mut why_over = self.why_over(record).await?;
        let is_idle = record.ledger.as_ref().is_some_and(|ledger| self.is_idle(ledger));
        if why_over.is_none() && record.owner.detached && is_idle {
            self.note(&name, "unchanged");
            return Ok(None);
        }
        let Some(_reservation) = self.quota.reserve(requests_for_step(record)).await? else {
            self.note_left(&context.site(key));
            return Ok(None);
        };
        if let Some(number) = key.origin.pull_request().filter(|_| why_over.is_some()) {
            self.fresh_pull(number).await?;
            why_over = self.why_over(record).await?;
        }
        if let Some(how) = why_over {
            finish::end_superseded(context, gate, how).await?;
            finish::end_earlier(context, earlier, key, Conclusion::Cancelled).await;
            self.note(&name, format!("ended as cancelled: {}", how.title().to_lowercase()));
            if !is_idle {
                let cancelled = cancel::cancel_unmarked(context, gate).await;
                context.net.tolerate("cancel the runs that lost their mark", cancelled);
            }
            return Ok(Some(Conclusion::Cancelled));
        }
        let Some(session) = claim(context, gate, record, &siblings).await? else {
            self.note(&name, "left to another job");
            return Ok(None);
        };
        context.net.log.info(&format!("Sweep: {name}: taking a step"));
        let outcome = session.run().await;
        match outcome.conclusion {
            Some(conclusion) => self.note(&name, format!("ended as {}", conclusion.name())),
            None if outcome.exit == Exit::Passed => {
                self.note(&name, "moved on, and is still in progress")
            }
            None => return Err(Error::Unavailable("its step could not be finished".into())),
        }
        Ok(outcome.conclusion)
    }

    async fn is_alive(&self, owner: &Owner) -> Result<bool> {
        if owner.detached || self.context.net.now() > owner.until {
            return Ok(false);
        }
        let actions = &self.context.github.actions;
        let run = actions.run(owner.workflow_run, Some(owner.attempt)).await?;
        Ok(run.is_some_and(|run| !run.has_ended()))
    }

    pub async fn why_over(&self, record: &Record) -> Result<Option<Superseded>> {
        let subject = &record.subject;
        Ok(match subject.origin {
            Origin::PullRequest(number) => match self.pull(number).await? {
                Some(pull) => pull.supersedes(subject).filter(|_| !record.is_ahead_of(&pull)),
                None => Some(Superseded::Gone),
            },
            _ => gate_check::has_left_queue(self.context, subject)
                .await?
                .then_some(Superseded::LeftQueue),
        })
    }

    /// Whether every run that the gate awaits is still going, within its time.
    fn is_idle(&self, ledger: &Ledger) -> bool {
        let is_triggered_going = |id| self.going.keys().any(|(_, going)| *going == id);
        let mut awaited = ledger.runs.iter().filter(|(_, entry)| entry.is_awaited);
        ledger.idle_until > Some(self.context.net.now())
            && awaited.all(|(definition, entry)| match entry.id {
                Some(id) if entry.is_triggered => is_triggered_going(id),
                Some(id) => self.going.get(&(*definition, id)) == Some(&entry.attempt),
                None => false,
            })
    }
}

/// A run's check may be created and ended in one step, and a gate has at most 50 of them and 100 neutral ones.
fn requests_for_step(record: &Record) -> u64 {
    let open = |ledger: &Ledger| ledger.runs.values().filter(|it| it.passed.is_none()).count();
    let runs = record.ledger.as_ref().map_or(50, open).min(50) as u64;
    REQUESTS_A_STEP
        + match record.options.per_run_checks {
            PerRunChecks::None => 0,
            PerRunChecks::Failed => runs,
            PerRunChecks::All if record.ledger.is_none() => 2 * runs + 100,
            _ => 2 * runs,
        }
}
