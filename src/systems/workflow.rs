//! GitHub workflows. A run is known by the dispatch id in its `run-name`.

use std::rc::Rc;

use async_trait::async_trait;

use super::log_tail::{self, plain};
use super::{Found, Search, Start, StartRequest, System, refusal};
use crate::error::Result;
use crate::gate::{DetailLevel, Mark, ObservedRun, Scope, Subject};
use crate::github::{Actions, GitHub, WorkflowRun};
use crate::net::{Base, Net, together};
use crate::report::{Details, Link, Place, Problem};
use crate::rules::Job;
use crate::schedule::{Ending, State};
use crate::sha::Sha;
use crate::time::later;

pub struct Workflows {
    pub net: Rc<Net>,
    pub github: Rc<GitHub>,
    /// The repository's page.
    pub home: Base,
    pub scope: Scope,
}

impl Workflows {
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
        Ok(
            match Actions(&self.github)
                .dispatch(&file, &request.subject.target, &request.parameters)
                .await
            {
                Err(error) => return refusal(error),
                Ok(None) => Start::Accepted,
                Ok(Some(id)) => {
                    let (job, mark, commit) =
                        (request.job.clone(), request.mark.clone(), request.commit.clone());
                    Start::Queued(Box::new(ObservedRun::new(
                        job,
                        id,
                        mark,
                        commit,
                        self.net.now(),
                        self.link(id),
                    )))
                }
            },
        )
    }

    async fn find(&self, search: &Search<'_>) -> Result<Found> {
        let lists = search.jobs.iter().filter(|job| self.runs(job)).map(async |job| {
            let runs = Actions(&self.github).dispatched_runs(&job.name(), search.since).await?.0;
            let ours = runs.iter().filter_map(|run| {
                let (mark, commit) = Mark::find_in(self.scope, run.display_title.as_ref()?)?;
                // Anyone who can write can dispatch their own branch's copy of the workflow with our id.
                let target = search
                    .subject
                    .filter(|subject| subject.key().target_digest == mark.key.target_digest)
                    .map(Subject::branch);
                let is_elsewhere = target
                    .zip(run.head_branch.as_deref())
                    .is_some_and(|(target, branch)| target != branch);
                (!is_elsewhere).then(|| self.observed_run(job, mark, commit, run))
            });
            Ok(Vec::from_iter(ours))
        });
        let ours: Result<Vec<_>> = together(4, lists).await.into_iter().collect();
        Ok(Found { ours: ours?.concat(), ..Found::default() })
    }

    async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        let fresh = runs.iter().map(async |&known| {
            let mut run = Actions(&self.github).run(known.id, None).await?;
            // A run can be missing for a moment after its dispatch. A recalled one's time is not known.
            if run.is_none() && known.is_recalled() {
                self.net.pause(self.net.intervals.short_poll()).await?;
                run = Actions(&self.github).run(known.id, None).await?;
            }
            let is_new = !known.is_recalled()
                && self.net.now() < later(known.queued, self.net.intervals.write_lag());
            Ok(match run {
                Some(run) => {
                    self.observed_run(&known.job, known.mark.clone(), known.commit.clone(), &run)
                }
                None if is_new => known.clone(),
                None => known.deleted(),
            })
        });
        together(4, fresh).await.into_iter().collect()
    }

    async fn cancel(&self, run: &ObservedRun) -> Result<()> {
        Actions(&self.github).cancel(run.id).await
    }

    async fn explain(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details> {
        let (log, mut details) = (&self.net.log, Details::default());
        if !run.state.has_passed()
            && (depth == DetailLevel::None || !matches!(run.state, State::Ended(Ending::Failed(_))))
        {
            return Ok(details);
        }
        let has_failed = |conclusion: &Option<String>| {
            matches!(conclusion.as_deref(), Some("failure" | "timed_out"))
        };
        for job in Actions(&self.github).jobs(run.id).await? {
            if run.state.has_passed() && job.conclusion.as_deref() == Some("skipped") {
                details.skipped_stages.push(plain(log, &job.name));
            }
            // Checks made through the API are listed among the jobs, without steps.
            if run.state.has_passed()
                || !has_failed(&job.conclusion)
                || job.steps.is_empty()
                || details.problems.len() >= 10
            {
                continue;
            }
            let url = format!("{}/job/{}", run.link.url, job.id);
            let step =
                job.steps.iter().find(|step| has_failed(&step.conclusion)).map(|step| &step.name);
            let places = [Some(&job.name), step].into_iter().flatten();
            let places =
                places.map(|name| Place { name: plain(log, name), url: Some(url.clone()) });
            let mut problem = Problem { places: places.collect(), ..Problem::default() };
            if depth == DetailLevel::Full && details.problems.len() < 3 {
                let text = Actions(&self.github)
                    .log_end(job.id, log_tail::BYTES)
                    .await
                    .unwrap_or_default();
                // The runner's own tidying follows the last error.
                let end = text.rfind("##[error]").and_then(|at| Some(at + text[at..].find('\n')?));
                problem.log_tail = log_tail::clean(
                    log,
                    &text[..end.unwrap_or(text.len())],
                    text.len() >= log_tail::BYTES,
                );
            }
            details.problems.push(problem);
        }
        Ok(details)
    }
}
