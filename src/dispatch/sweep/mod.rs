//! `command: sweep`: one step for each gate that no job is waiting on.

mod leads;
mod visit;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use leads::{Place, Trail};

use super::outcome::Outcome;
use super::{Context, tidy};
use crate::error::{Exit, Result, optional};
use crate::gate::{Key, ObservedRun, Origin, Record};
use crate::github::Pull;
use crate::net::together;
use crate::report::markdown::sweep_summary;
use crate::sha::Sha;
use crate::text::count;

const GATES_AT_A_TIME: usize = 4;

struct Sweep<'a> {
    context: &'a Context,
    /// The runs that are still going, by definition and id, with their attempt.
    going: BTreeMap<(crate::digest::Digest, u64), u32>,
    pulls: RefCell<BTreeMap<u64, Pull>>,
    /// Each place is visited once, by whichever lead comes to it first.
    visits: RefCell<BTreeMap<Place, std::rc::Rc<tokio::sync::OnceCell<Vec<Visited>>>>>,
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
    let leads = match context.check_inputs() {
        Ok(()) => leads::gather(context, commit).await,
        Err(error) => Err(error),
    };
    let leads = match leads {
        Ok(leads) => leads,
        Err(error) => return Outcome::of_error(log, &error),
    };
    let going =
        leads.trails.iter().flat_map(|trail| &trail.runs).filter(|run| !run.state.has_ended());
    let sweep = Sweep {
        context,
        going: going.map(|run| ((run.mark.definition, run.id), run.mark.attempt)).collect(),
        pulls: RefCell::new(leads.pulls),
        visits: RefCell::default(),
        deeds: RefCell::default(),
    };
    let followed = leads.trails.iter().map(async |trail| {
        let result = sweep.follow(trail).await;
        sweep.note_error(&trail.runs[0].mark.key.to_string(), result);
    });
    together(GATES_AT_A_TIME, followed).await;
    let guessed = leads
        .guesses
        .iter()
        .map(async |place| sweep.note_error(place.head.short(), sweep.visit(place).await));
    together(GATES_AT_A_TIME, guessed).await;

    leads.errors.iter().for_each(|error| log.error(&error.to_string()));
    let exit = match context.net.pause(std::time::Duration::ZERO).await {
        Err(_) => Exit::DidNotPass,
        Ok(()) if leads.errors.is_empty() => Exit::Passed,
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
    async fn follow(&self, trail: &Trail) -> Result<()> {
        let (context, origin) = (self.context, trail.origin);
        let mut gates = Vec::new();
        for head in BTreeSet::from_iter(trail.runs.iter().map(|run| &run.mark.key.head)) {
            gates.extend(self.visit(&Place::new(context, origin, head)).await?);
        }
        gates.retain(|gate| {
            gate.key.origin == origin
                && (origin.pull_request().is_some() || gate.key == trail.runs[0].mark.key)
        });
        let is_in_sight = |run: &ObservedRun| run.is_open || run.is_going();
        let mut is_abandoned = false;
        if !gates.iter().any(|gate| gate.is_unfinished) {
            match origin {
                // The head's gate may rest on a reused run alone.
                Origin::PullRequest(number)
                    if trail.runs.iter().any(is_in_sight)
                        || self.pulls.borrow().contains_key(&number) =>
                {
                    match self.pull(number).await?.filter(Pull::is_open) {
                        Some(pull) => gates.extend(
                            self.visit(&Place::new(context, origin, &pull.head.sha)).await?,
                        ),
                        None => is_abandoned = true,
                    }
                }
                Origin::MergeGroup if trail.runs.iter().any(ObservedRun::is_going) => {
                    if let Some(record) = gates.iter().find_map(|gate| gate.record.as_ref()) {
                        is_abandoned = self.why_over(&record.subject).await?.is_some();
                    }
                }
                _ => {}
            }
        }
        let going = trail.runs.iter().filter(|run| run.is_going()).count();
        // Asked again, since the pull request may have been reopened while other gates took their turn.
        if is_abandoned && going > 0 && !self.has_reopened(origin).await? {
            tidy::cancel(context, &trail.runs).await?;
            self.note(
                &trail.runs[0].mark.key.to_string(),
                format!("cancelled {} that nothing waits for", count(going, "run")),
            );
        }
        // What a fork has pushed since may not be approved, and a pipeline with a full fetch would build it.
        let fork = origin
            .pull_request()
            .and_then(|number| self.pulls.borrow().get(&number).cloned())
            .filter(Pull::is_from_fork);
        if let Some(pull) = fork.filter(|_| !is_abandoned) {
            tidy::cancel(
                context,
                trail.runs.iter().filter(|run| run.mark.key.head != pull.head.sha),
            )
            .await?;
        }
        let is_needed = |run: &ObservedRun| {
            gates.iter().any(|gate| gate.is_unfinished && gate.key == run.mark.key)
        };
        let is_stalled = gates.iter().any(|gate| {
            gate.is_unfinished && gate.record.as_ref().is_none_or(|record| record.stalls > 0)
        });
        tidy::release(context, trail.runs.iter().filter(|run| !is_stalled && !is_needed(run)))
            .await;
        Ok(())
    }

    async fn has_reopened(&self, origin: Origin) -> Result<bool> {
        let Some(number) = origin.pull_request() else { return Ok(false) };
        Ok(optional(self.context.github.pull(number).await)?.is_some_and(|pull| pull.is_open()))
    }
}
