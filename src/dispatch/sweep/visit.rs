//! What a sweep does with the gates on one commit.

use super::leads::Place;
use super::{Sweep, Visited};
use crate::dispatch::gate::{Gate, gates_among, superseded};
use crate::dispatch::keeper::Keeper;
use crate::dispatch::{Stop, tidy};
use crate::error::{Error, Exit, Result};
use crate::gate::{GateCheck, Ledger, Origin, Owner, Record, Subject};
use crate::github::{CheckState, Progress};
use crate::time::SECOND;

impl Sweep<'_> {
    pub(super) async fn visit(&self, place: &Place) -> Result<Vec<Visited>> {
        let visit = self.visits.borrow_mut().entry(place.clone()).or_default().clone();
        visit.get_or_try_init(|| self.see_to_all(place)).await.cloned()
    }

    async fn see_to_all(&self, place: &Place) -> Result<Vec<Visited>> {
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
        while let Some(newest) = gates.last().cloned() {
            let is_rival = |gate: &mut GateCheck| gate.mark.key.competes_with(&newest.mark.key);
            let rivals = Vec::from_iter(gates.extract_if(.., is_rival));
            let result = self.see_to(&newest, rivals).await;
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

    /// Tells whether the gate is still unfinished.
    async fn see_to(&self, gate: &GateCheck, rivals: Vec<GateCheck>) -> Result<bool> {
        let (context, key, name) = (self.context, &gate.mark.key, gate.mark.key.to_string());
        let earlier = Vec::from_iter(rivals.iter().filter(|rival| rival.id < gate.id));
        if let Some(verdict) = gate.conclusion {
            tidy::end_earlier(context, &earlier, key, verdict).await;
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
            tidy::end_superseded(context, gate, how).await?;
            tidy::end_earlier(context, &earlier, key, crate::report::Conclusion::Cancelled).await;
            self.note(&name, format!("ended as cancelled: {}", how.to_lowercase()));
            return Ok(false);
        }
        if record.owner.detached
            && record.ledger.as_ref().is_some_and(|ledger| self.is_idle(ledger))
        {
            self.note(&name, "unchanged");
            return Ok(true);
        }
        let Some(keeper) = self.claim(gate, record.clone(), rivals).await? else {
            self.note(&name, "left to another job");
            return Ok(true);
        };
        context.net.log.info(&format!("Sweep: {name}: taking a step"));
        let outcome = keeper.run().await;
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
        let run = self.context.github.workflow_run(owner.workflow_run, Some(owner.attempt)).await?;
        Ok(run.is_some_and(|run| !run.has_ended()))
    }

    pub(super) async fn why_over(&self, subject: &Subject) -> Result<Option<&'static str>> {
        Ok(match subject.origin {
            Origin::PullRequest(number) => match self.pull(number).await? {
                Some(pull) => superseded(subject, &pull),
                None => Some("The pull request is gone"),
            },
            Origin::MergeGroup => {
                let tip = self.context.github.tip(&subject.git_ref).await?;
                (tip.as_ref() != Some(&subject.head))
                    .then_some("The merge group has left the queue")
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
        past: &GateCheck,
        record: Record,
        rivals: Vec<GateCheck>,
    ) -> Result<Option<Keeper<'_>>> {
        let context = self.context;
        let mut gate = Gate::existing(context, past, record, rivals);
        // The list is some requests old, and writing from it could undo another sweep's step.
        let before = gate.record.clone();
        gate.refresh().await?;
        if !gate.rivals.last().is_some_and(|now| {
            now.id == past.id && now.conclusion.is_none() && now.record.as_ref() == Some(&before)
        }) {
            return Ok(None);
        }
        gate.record.owner = context.as_owner();
        gate.deliver(&CheckState::new(Progress::Running, &past.title, &past.summary)).await?;
        context.net.pause(context.net.intervals.short_poll().min(SECOND)).await?;
        match gate.check().await {
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Outranked) => Ok(None),
            _ => {
                let mut keeper = Keeper::new(gate, None, None);
                keeper.is_shared = true;
                Ok(Some(keeper))
            }
        }
    }
}
