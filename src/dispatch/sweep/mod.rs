//! `command: sweep`: one step for each gate that no job is waiting on.

mod discovery;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use discovery::{GateSite, RunGroup};

use super::context::Context;
use super::gate_check::{Gate, gates_among};
use super::outcome::Outcome;
use super::session::Session;
use super::status::{self, Need};
use super::{cancel, finish, gate_check};
use crate::error::{Error, Exit, Result, optional};
use crate::gate::{
    CommitStatus, GateCheck, Halt, Key, Ledger, ObservedRun, Origin, OwnGate, Owner, Pull, Record,
    Stop, Subject, Superseded,
};
use crate::github::{Actions, CheckState, Progress};
use crate::net::together;
use crate::report::markdown::sweep_summary;
use crate::sha::Sha;
use crate::text::count;
use crate::time::SECOND;

const GATES_AT_A_TIME: usize = 4;

struct Sweep<'a> {
    context: &'a Context,
    /// The runs that are still going, by definition and id, with their attempt.
    going: BTreeMap<(crate::digest::Digest, u64), u32>,
    pulls: RefCell<BTreeMap<u64, Pull>>,
    /// Each place is visited once, by whichever search comes to it first.
    visits: RefCell<BTreeMap<GateSite, std::rc::Rc<tokio::sync::OnceCell<Vec<Visited>>>>>,
    /// What was done, and to what.
    deeds: RefCell<Vec<(String, String)>>,
}

/// A subject's newest gate, after the sweep has seen to it.
#[derive(Clone)]
struct Visited {
    key: Key,
    record: Option<Record>,
    is_unfinished: bool,
}

pub async fn sweep(context: &Context, commit: Option<&Sha>) -> Outcome {
    let log = &context.net.log;
    let found = match context.check_inputs() {
        Ok(()) => discovery::gather(context, commit).await,
        Err(error) => Err(error),
    };
    let found = match found {
        Ok(found) => found,
        Err(error) => return Outcome::of_error(log, &error),
    };
    let going =
        found.groups.iter().flat_map(|group| &group.runs).filter(|run| !run.state.has_ended());
    let sweep = Sweep {
        context,
        going: going.map(|run| ((run.mark.definition, run.id), run.mark.attempt)).collect(),
        pulls: RefCell::new(found.pulls),
        visits: RefCell::default(),
        deeds: RefCell::default(),
    };
    let followed = found.groups.iter().map(async |group| {
        let result = sweep.follow(group).await;
        sweep.note_error(&group.runs[0].mark.key.to_string(), result);
    });
    together(GATES_AT_A_TIME, followed).await;
    let guessed = found
        .guesses
        .iter()
        .map(async |place| sweep.note_error(place.head.short(), sweep.visit(place).await));
    together(GATES_AT_A_TIME, guessed).await;

    found.errors.iter().for_each(|error| log.error(&error.to_string()));
    let exit = match context.net.pause(std::time::Duration::ZERO).await {
        Err(_) => Exit::DidNotPass,
        Ok(()) if found.errors.is_empty() => Exit::Passed,
        Ok(()) => Exit::Unable,
    };
    let headline = format!("The sweep looked at {}", count(sweep.visits.borrow().len(), "commit"));
    log.info(&format!("{headline}."));
    Outcome::without_plan(exit, None, sweep_summary(&headline, &sweep.deeds.borrow()))
}

impl Sweep<'_> {
    fn note(&self, subject: &str, deed: impl Into<String>) {
        let deed = deed.into();
        self.context.net.log.info(&format!("Sweep: {subject}: {deed}"));
        self.deeds.borrow_mut().push((subject.to_owned(), deed));
    }

    fn note_error<T>(&self, subject: &str, result: Result<T>) {
        if let Err(error) = result {
            self.context.net.log.warning(&format!("{subject}: {error}"));
            self.deeds
                .borrow_mut()
                .push((subject.to_owned(), format!("left for the next sweep: {error}")));
        }
    }

    async fn pull(&self, number: u64) -> Result<Option<Pull>> {
        let known = self.pulls.borrow().get(&number).cloned();
        let pull = match known {
            None => optional(self.context.github.pull(number).await)?,
            known => known,
        };
        self.pulls.borrow_mut().extend(pull.clone().map(|pull| (number, pull)));
        Ok(pull)
    }

    /// Sees to the gates behind some runs, and then to the runs that no gate needs.
    async fn follow(&self, group: &RunGroup) -> Result<()> {
        let (context, origin) = (self.context, group.origin);
        let mut gates = Vec::new();
        for head in BTreeSet::from_iter(group.runs.iter().map(|run| &run.mark.key.head)) {
            gates.extend(self.visit(&GateSite::new(context, origin, head)).await?);
        }
        gates.retain(|gate| {
            gate.key.origin == origin
                && (origin.pull_request().is_some() || gate.key == group.runs[0].mark.key)
        });
        let is_in_sight = |run: &ObservedRun| run.is_open || run.is_going();
        let mut is_abandoned = false;
        if !gates.iter().any(|gate| gate.is_unfinished) {
            match origin {
                // The head's gate may rest on a reused run alone.
                Origin::PullRequest(number)
                    if group.runs.iter().any(is_in_sight)
                        || self.pulls.borrow().contains_key(&number) =>
                {
                    match self.pull(number).await?.filter(Pull::is_open) {
                        Some(pull) => gates.extend(
                            self.visit(&GateSite::new(context, origin, &pull.head.sha)).await?,
                        ),
                        None => is_abandoned = true,
                    }
                }
                Origin::MergeGroup if group.runs.iter().any(ObservedRun::is_going) => {
                    if let Some(record) = gates.iter().find_map(|gate| gate.record.as_ref()) {
                        is_abandoned = self.why_over(&record.subject).await?.is_some();
                    }
                }
                _ => {}
            }
        }
        let going = group.runs.iter().filter(|run| run.is_going()).count();
        // Asked again, since the pull request may have been reopened while other gates took their turn.
        if is_abandoned && going > 0 && !self.has_reopened(origin).await? {
            cancel::cancel(context, &group.runs).await?;
            self.note(
                &group.runs[0].mark.key.to_string(),
                format!("cancelled {} that nothing waits for", count(going, "run")),
            );
        }
        // What a fork has pushed since may not be approved, and a pipeline with a full fetch would build it.
        let fork = origin
            .pull_request()
            .and_then(|number| self.pulls.borrow().get(&number).cloned())
            .filter(Pull::is_from_fork);
        if let Some(pull) = fork.filter(|_| !is_abandoned) {
            cancel::cancel(
                context,
                group.runs.iter().filter(|run| run.mark.key.head != pull.head.sha),
            )
            .await?;
        }
        let is_needed = |run: &ObservedRun| {
            gates.iter().any(|gate| gate.is_unfinished && gate.key == run.mark.key)
        };
        let is_stalled = gates.iter().any(|gate| {
            gate.is_unfinished && gate.record.as_ref().is_none_or(|record| record.stalls > 0)
        });
        cancel::mark_done(context, group.runs.iter().filter(|run| !is_stalled && !is_needed(run)))
            .await;
        Ok(())
    }

    async fn has_reopened(&self, origin: Origin) -> Result<bool> {
        let Some(number) = origin.pull_request() else { return Ok(false) };
        Ok(optional(self.context.github.pull(number).await)?.is_some_and(|pull| pull.is_open()))
    }

    pub(super) async fn visit(&self, place: &GateSite) -> Result<Vec<Visited>> {
        let visit = self.visits.borrow_mut().entry(place.clone()).or_default().clone();
        visit.get_or_try_init(|| self.see_to_all(place)).await.cloned()
    }

    async fn see_to_all(&self, place: &GateSite) -> Result<Vec<Visited>> {
        let github = &self.context.github;
        let mut checks = match github.checks(&place.head, Some(&place.name)).await {
            Err(error) if matches!(error.status(), Some(404 | 422)) => Vec::new(),
            other => other?,
        };
        let foreign = Vec::from_iter(checks.extract_if(.., |check| !github.is_own(check)));
        for gate in gates_among(self.context, &place.head, &foreign)
            .iter()
            .filter(|gate| gate.conclusion.is_none())
        {
            self.note(
                &gate.mark.key.to_string(),
                "left alone: another App posted it, so only a sweep with that `app-id` can go on",
            );
        }
        let (mut gates, mut visited) =
            (gates_among(self.context, &place.head, &checks), Vec::new());
        if let Some(newest) = gates.last() {
            self.note_error(&newest.mark.key.to_string(), self.mend_status(newest).await);
        }
        while let Some(newest) = gates.last().cloned() {
            let is_sibling = |gate: &mut GateCheck| gate.mark.key.competes_with(&newest.mark.key);
            let siblings = Vec::from_iter(gates.extract_if(.., is_sibling));
            let result = self.see_to(&newest, siblings).await;
            let record = newest.record.filter(|_| result.is_ok());
            visited.push(Visited {
                key: newest.mark.key.clone(),
                record,
                is_unfinished: *result.as_ref().unwrap_or(&true),
            });
            self.note_error(&newest.mark.key.to_string(), result);
        }
        Ok(visited)
    }

    /// Makes the commit status agree with the newest gate, after a job that died between the two.
    async fn mend_status(&self, newest: &GateCheck) -> Result<()> {
        let context = self.context;
        if !context.writes_statuses.get() {
            return Ok(());
        }
        let key = &newest.mark.key;
        let wanted = CommitStatus::of(newest);
        let shown = status::read(context, key).await?;
        if shown.as_ref().is_some_and(|shown| shown.state == wanted.state) {
            return Ok(());
        }
        // A job writes the status just before it opens its gate, and just after it ends it.
        let opener = shown.and_then(|shown| context.job_behind(shown.url.as_ref()?));
        if let Some(run) = opener
            && Actions(&context.github).run(run, None).await?.is_some_and(|run| !run.has_ended())
        {
            return Ok(());
        }
        let gates = gate_check::list(context, key).await?;
        let now = gates.iter().rfind(|gate| gate.app == newest.app);
        if now.is_none_or(|now| (now.id, now.conclusion) != (newest.id, newest.conclusion)) {
            return Ok(());
        }
        gate_check::publish(context, key, (newest.id, newest.app), wanted, Need::Vital).await?;
        if context.writes_statuses.get() {
            self.note(&key.to_string(), "mended its commit status");
        }
        Ok(())
    }

    /// Tells whether the gate is still unfinished.
    async fn see_to(&self, gate: &GateCheck, siblings: Vec<GateCheck>) -> Result<bool> {
        let (context, key, name) = (self.context, &gate.mark.key, gate.mark.key.to_string());
        let earlier = siblings.iter().filter(|sibling| sibling.id < gate.id);
        if let Some(verdict) = gate.conclusion {
            finish::end_earlier(context, earlier, key, verdict).await;
            return Ok(false);
        }
        let Some(record) = &gate.record else {
            return Err(Error::Input("its record cannot be read; re-run its job".into()));
        };
        if self.is_alive(&record.owner).await? {
            self.note(&name, "left to its job, which is still running");
            return Ok(true);
        }
        // What was listed earlier is only good for passing over a gate, never for ending one.
        let mut why_over = self.why_over(&record.subject).await?;
        if why_over.is_some() {
            self.pulls.borrow_mut().retain(|number, _| Some(*number) != key.origin.pull_request());
            why_over = self.why_over(&record.subject).await?;
        }
        if let Some(how) = why_over {
            finish::end_superseded(context, gate, how).await?;
            finish::end_earlier(context, earlier, key, crate::report::Conclusion::Cancelled).await;
            self.note(&name, format!("ended as cancelled: {}", how.title().to_lowercase()));
            return Ok(false);
        }
        if record.owner.detached
            && record.ledger.as_ref().is_some_and(|ledger| self.is_idle(ledger))
        {
            self.note(&name, "unchanged");
            return Ok(true);
        }
        let Some(session) = self.claim(gate, record.clone(), siblings).await? else {
            self.note(&name, "left to another job");
            return Ok(true);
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
        Ok(outcome.conclusion.is_none())
    }

    async fn is_alive(&self, owner: &Owner) -> Result<bool> {
        if owner.detached || self.context.net.now() > owner.until {
            return Ok(false);
        }
        let run =
            Actions(&self.context.github).run(owner.workflow_run, Some(owner.attempt)).await?;
        Ok(run.is_some_and(|run| !run.has_ended()))
    }

    pub(super) async fn why_over(&self, subject: &Subject) -> Result<Option<Superseded>> {
        Ok(match subject.origin {
            Origin::PullRequest(number) => match self.pull(number).await? {
                Some(pull) => pull.supersedes(subject),
                None => Some(Superseded::Gone),
            },
            Origin::MergeGroup => {
                let tip = self.context.github.tip(&subject.git_ref).await?;
                (tip.as_ref() != Some(&subject.head)).then_some(Superseded::LeftQueue)
            }
            _ => None,
        })
    }

    /// Whether every run that the gate awaits is still going, within its time.
    fn is_idle(&self, ledger: &Ledger) -> bool {
        let mut awaited = ledger.runs.iter().filter(|(_, entry)| entry.is_awaited);
        ledger.idle_until > Some(self.context.net.now())
            && awaited.all(|(definition, entry)| {
                entry.id.and_then(|id| self.going.get(&(*definition, id))) == Some(&entry.attempt)
            })
    }

    /// Writes this job into the gate, and reads it back after a moment. Of two sweeps, the later write stands.
    async fn claim(
        &self,
        listed: &GateCheck,
        record: Record,
        siblings: Vec<GateCheck>,
    ) -> Result<Option<Session<'_>>> {
        let context = self.context;
        let mut gate = Gate::new(context, OwnGate::continuing(listed, record, siblings));
        // The list is some requests old, and writing from it could undo another sweep's step.
        let before = gate.own.record.clone();
        gate.refresh().await?;
        if gate.own.has_newer_sibling()
            || !gate
                .own
                .listed()
                .is_some_and(|now| now.conclusion.is_none() && now.record.as_ref() == Some(&before))
        {
            return Ok(None);
        }
        gate.own.record.owner = context.as_owner();
        gate.write_or_replace(&CheckState::new(Progress::Running, &listed.title, &listed.summary))
            .await?;
        context.net.pause(context.net.intervals.short_poll().min(SECOND)).await?;
        match gate.prove_or_reopen().await {
            Err(Halt::Stop(Stop::Failed(error))) => Err(error),
            Err(Halt::Stop(Stop::TakenOver)) => Ok(None),
            _ => Ok(Some(Session::new(gate))),
        }
    }
}
