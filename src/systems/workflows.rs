//! GitHub workflows. A run is known by the dispatch id in its `run-name`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::log_tail::{self, MATCHED_LOGS, MOST_PROBLEMS, SHOWN_LOGS, plain};
use super::system::{Search, StartRequest, System, refusal};
use crate::error::Result;
use crate::gate::{DetailLevel, Found, Mark, ObservedRun, Origin, Scope, Start, Subject};
use crate::github::{ActionsApi, GitHub, WorkflowRun};
use crate::net::{Base, Net, together};
use crate::report::{Details, Link, NamedLink, Problem};
use crate::rules::Job;
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::time::later;

/// What a runner prints when its machine is taken away.
const LOST_RUNNER: &str = "The runner has received a shutdown signal";

/// GitHub turns away a caller with over 100 requests in flight.
const MOST_CANCELS_AT_ONCE: usize = 80;

pub struct Workflows {
    net: Rc<Net>,
    github: Rc<GitHub>,
    /// The repository's page.
    home: Base,
    scope: Scope,
    /// The workflows that were found to have no old unfinished run for a pull request.
    cleared: RefCell<BTreeSet<(Job, Origin)>>,
    /// Runs that GitHub no longer has. Asking again would cost quota at every poll.
    gone: RefCell<BTreeSet<u64>>,
    cancels: Semaphore,
}

impl Workflows {
    pub fn new(net: Rc<Net>, github: Rc<GitHub>, home: Base, scope: Scope) -> Self {
        Self {
            net,
            github,
            home,
            scope,
            cleared: RefCell::default(),
            gone: RefCell::default(),
            cancels: Semaphore::new(MOST_CANCELS_AT_ONCE),
        }
    }

    fn actions(&self) -> &ActionsApi {
        &self.github.actions
    }

    async fn runs_of(&self, job: &Job, search: &Search<'_>) -> Result<Vec<ObservedRun>> {
        let recognise = |run: &WorkflowRun| self.recognise(job, run, search.subject);
        let (runs, reach) = self.actions().dispatched_runs(&job.name(), search.since).await?;
        let mut ours = Vec::from_iter(runs.iter().filter_map(recognise));
        let is_cut_short =
            reach.is_some_and(|time| time > search.oldest_unfinished(self.net.now()));
        // Paging that far back would cost more than asking for the unfinished ones.
        if let Some(origin) =
            search.subject.map(|it| it.origin).filter(|it| it.pull_request().is_some())
            && is_cut_short
            && !self.cleared.borrow().contains(&(job.clone(), origin))
        {
            let mut older = self.actions().unfinished_runs(&job.name()).await?;
            older.retain(|old| !runs.iter().any(|run| run.id == old.id));
            let older = Vec::from_iter(
                older.iter().filter_map(recognise).filter(|run| run.mark.key.origin == origin),
            );
            self.cleared.borrow_mut().extend(older.is_empty().then(|| (job.clone(), origin)));
            ours.extend(older);
        }
        Ok(ours)
    }

    fn recognise(
        &self,
        job: &Job,
        run: &WorkflowRun,
        subject: Option<&Subject>,
    ) -> Option<ObservedRun> {
        let (mark, commit) = Mark::find_in(self.scope, run.display_title.as_ref()?)?;
        // Anyone who can write can dispatch their own branch's copy of the workflow with our id.
        let subject = subject.filter(|it| it.key().target_digest == mark.key.target_digest);
        let branches = subject.map(Subject::branch).zip(run.head_branch.as_deref());
        let is_elsewhere = branches.is_some_and(|(target, branch)| target != branch);
        (!is_elsewhere).then(|| self.observed_run(job, mark, commit, run))
    }

    /// Those that failed, with the end of the first `most_logs` logs, and then those that were cancelled.
    async fn failed_jobs(&self, run: &ObservedRun, most_logs: usize) -> Result<Details> {
        let log = &self.net.log;
        let has_failed = |conclusion: &Option<String>| {
            matches!(conclusion.as_deref(), Some("failure" | "timed_out"))
        };
        let was_cancelled =
            |conclusion: &Option<String>| conclusion.as_deref() == Some("cancelled");
        let mut jobs = self.actions().jobs(run.id).await?;
        // Checks made through the API are listed among the jobs, without steps.
        jobs.retain(|job| {
            !job.steps.is_empty() && (has_failed(&job.conclusion) || was_cancelled(&job.conclusion))
        });
        jobs.sort_by_key(|job| was_cancelled(&job.conclusion));
        let mut problems = Vec::new();
        for job in jobs.iter().take(MOST_PROBLEMS) {
            let url = format!("{}/job/{}", run.link.url, job.id);
            let step = job.steps.iter().find(|step| has_failed(&step.conclusion));
            let names = [Some(&job.name), step.map(|step| &step.name)].into_iter().flatten();
            let mut problem = Problem {
                places: names
                    .map(|name| NamedLink { name: plain(log, name), url: Some(url.clone()) })
                    .collect(),
                job: job.id.to_string(),
                was_cancelled: was_cancelled(&job.conclusion),
                ..Problem::default()
            };
            // A runner that falls silent leaves its step without an end.
            problem.lost_agent = !problem.was_cancelled
                && step.is_none()
                && job.steps.iter().any(|step| step.conclusion.is_none());
            if !problem.was_cancelled && problems.len() < most_logs {
                let text =
                    self.actions().log_end(job.id, log_tail::BYTES).await.unwrap_or_default();
                // The runner's own tidying follows the last error.
                let end = text.rfind("##[error]").and_then(|at| Some(at + text[at..].find('\n')?));
                let is_cut = text.len() >= log_tail::BYTES;
                problem.log_tail = log_tail::clean(log, &text[..end.unwrap_or(text.len())], is_cut);
                problem.lost_agent |=
                    problem.log_tail.iter().any(|line| line.contains(LOST_RUNNER));
            }
            problems.push(problem);
        }
        Ok(Details { problems, ..Details::default() })
    }

    fn link(&self, id: u64) -> Link {
        Link { id: Some(id), url: self.home.at(&format!("actions/runs/{id}")).into() }
    }

    fn observed_run(&self, job: &Job, mark: Mark, commit: Sha, run: &WorkflowRun) -> ObservedRun {
        let state = match (run.status.as_deref(), run.conclusion.as_deref()) {
            (Some("completed"), conclusion) => State::Ended(match conclusion {
                Some("success") => Ending::Passed,
                Some("cancelled") => Ending::Cancelled,
                Some("failure") => Ending::Failed(None),
                other => Ending::Failed(Some(other.unwrap_or("no conclusion").to_owned())),
            }),
            (Some("in_progress"), _) => State::Running,
            _ => State::Queued,
        };
        // Someone's re-run keeps the id, and has its own time to run in.
        let rerun = run.run_started_at.filter(|_| run.run_attempt > Some(1));
        ObservedRun {
            started: run.run_started_at.filter(|_| state != State::Queued),
            finished: run.updated_at.filter(|_| state.has_ended()),
            restarts: run.run_attempt.unwrap_or(1).saturating_sub(1),
            state,
            ..ObservedRun::new(
                job.clone(),
                run.id,
                mark,
                commit,
                rerun.unwrap_or(run.created_at),
                self.link(run.id),
            )
        }
    }
}

#[async_trait(?Send)]
impl System for Workflows {
    fn runs(&self, job: &Job) -> bool {
        matches!(job, Job::Workflow(_))
    }

    async fn start(&self, request: &StartRequest<'_>) -> Result<Start> {
        let file = request.job.name();
        let id = match self
            .actions()
            .dispatch(&file, &request.subject.target, &request.parameters)
            .await
        {
            Err(error) => return refusal(error),
            Ok(None) => return Ok(Start::Accepted),
            Ok(Some(id)) => id,
        };
        Ok(Start::Queued(Box::new(ObservedRun::new(
            request.job.clone(),
            id,
            request.mark.clone(),
            request.commit.clone(),
            self.net.now(),
            self.link(id),
        ))))
    }

    async fn find(&self, search: &Search<'_>) -> Result<Found> {
        let lists =
            search.jobs.iter().filter(|job| self.runs(job)).map(|job| self.runs_of(job, search));
        let ours: Result<Vec<_>> = together(4, lists).await.into_iter().collect();
        Ok(Found { ours: ours?.concat(), ..Found::default() })
    }

    async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        let fresh = runs.iter().map(async |&known| {
            if self.gone.borrow().contains(&known.id) {
                return Ok(known.deleted());
            }
            let mut run = self.actions().run(known.id, None).await?;
            // A run can be missing for a moment after its dispatch. A recalled one's time is not known.
            if run.is_none() && known.is_recalled() {
                self.net.pause(self.net.intervals.short_poll()).await?;
                run = self.actions().run(known.id, None).await?;
            }
            let is_new = !known.is_recalled()
                && self.net.now() < later(known.queued, self.net.intervals.write_lag());
            Ok(match run {
                Some(run) => {
                    self.observed_run(&known.job, known.mark.clone(), known.commit.clone(), &run)
                }
                None if is_new => known.clone(),
                None => {
                    self.gone.borrow_mut().insert(known.id);
                    known.deleted()
                }
            })
        });
        together(4, fresh).await.into_iter().collect()
    }

    async fn cancel(&self, run: &ObservedRun) -> Result<()> {
        let _turn = self.cancels.acquire().await;
        self.actions().cancel(run.id).await
    }

    async fn explain(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details> {
        match run.state {
            _ if run.state.has_passed() => {
                let jobs = self.actions().jobs(run.id).await?;
                let skipped =
                    jobs.iter().filter(|job| job.conclusion.as_deref() == Some("skipped"));
                let skipped_stages = skipped.map(|job| plain(&self.net.log, &job.name)).collect();
                Ok(Details { skipped_stages, ..Details::default() })
            }
            State::Ended(Ending::Failed(_)) if depth == DetailLevel::Full => {
                self.failed_jobs(run, SHOWN_LOGS).await
            }
            State::Ended(Ending::Failed(_)) if depth == DetailLevel::Names => {
                self.failed_jobs(run, 0).await
            }
            _ => Ok(Details::default()),
        }
    }

    async fn failures(&self, run: &ObservedRun) -> Result<Details> {
        self.failed_jobs(run, MATCHED_LOGS).await
    }
}
