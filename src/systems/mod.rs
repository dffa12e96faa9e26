//! The CI systems, behind one seam. Nothing above it knows which system a run is on.

pub mod azure;
mod jenkins;
mod log_tail;
mod traits;
mod workflow;

use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
pub use jenkins::Jenkins;
use jiff::Timestamp;
pub use traits::traits_of;
pub use workflow::Workflows;

use crate::error::{Error, Result};
use crate::gate::{DetailLevel, Mark, ObservedRun, Subject};
pub use crate::gate::{Found, Start, Unmarked};
use crate::net::Net;
use crate::report::Details;
use crate::rules::Job;
use crate::sha::Sha;

/// A run to start, with its placeholders filled.
pub struct StartRequest<'a> {
    pub job: &'a Job,
    pub subject: &'a Subject,
    pub commit: &'a Sha,
    pub mark: Mark,
    pub parameters: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
}

pub struct Search<'a> {
    /// `None` asks for whatever a sweep may have to look at.
    pub subject: Option<&'a Subject>,
    /// Where to look, for systems that cannot list across jobs.
    pub jobs: &'a [Job],
    /// Older runs may be left out.
    pub since: Timestamp,
}

#[async_trait(?Send)]
pub trait System {
    fn runs(&self, job: &Job) -> bool;

    /// The job as observed runs name it.
    async fn resolve(&self, job: &Job) -> Result<Job> {
        Ok(job.clone())
    }

    /// After `Error::Unavailable` or `Error::Interrupted`, the run may exist.
    async fn start(&self, request: &StartRequest<'_>) -> Result<Start>;

    async fn find(&self, search: &Search<'_>) -> Result<Found>;

    /// Marks the run, if it cannot be told from what `request` would start.
    async fn claim(
        &self,
        _run: &Unmarked,
        _order: &StartRequest<'_>,
    ) -> Result<Option<ObservedRun>> {
        Ok(None)
    }

    /// Each of `runs` as it is now.
    async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>>;

    /// The next attempt under the same id. `None` if it takes a new run.
    async fn retry(&self, _run: &ObservedRun) -> Result<Option<ObservedRun>> {
        Ok(None)
    }

    async fn cancel(&self, run: &ObservedRun) -> Result<()>;

    /// For a run that someone has retried: counts its time from now, if the system does not.
    async fn restart_clock(&self, run: &ObservedRun) -> ObservedRun {
        run.clone()
    }

    /// Puts the run in the sweep's sight, if it can.
    async fn mark_open(&self, _run: &ObservedRun) {}

    /// Before the job ends: puts on the marks that could not be written so far.
    async fn finish_marking(&self) {}

    /// Takes the run out of the sweep's sight.
    async fn mark_done(&self, _run: &ObservedRun) -> Result<()> {
        Ok(())
    }

    /// What went wrong in a run that has ended, and what it skipped. Our secrets are removed.
    async fn explain(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details>;

    /// What an unfinished run is doing, if its state does not say it all.
    async fn activity(&self, _run: &ObservedRun) -> Result<Option<String>> {
        Ok(None)
    }
}

pub struct Systems {
    pub net: Rc<Net>,
    /// Those that the inputs give access to.
    pub open: Vec<Box<dyn System>>,
    /// What is wrong with the inputs for each of the others. It matters only once a run there is planned.
    pub azure_mistake: Option<String>,
    pub jenkins_mistake: Option<String>,
}

impl Systems {
    pub fn of(&self, job: &Job) -> Result<&dyn System> {
        self.open.iter().map(Box::as_ref).find(|system| system.runs(job)).ok_or_else(|| {
            let (mistake, inputs) = match job {
                Job::Jenkins(_) => {
                    (&self.jenkins_mistake, "`jenkins-url`, `jenkins-user` and `jenkins-token`")
                }
                _ => (
                    &self.azure_mistake,
                    "`azure-devops-project-url`, and `azure-devops-token` or `azure-client-id`",
                ),
            };
            let absent = || format!("{job} is planned, so the action needs the inputs {inputs}");
            Error::Credential(mistake.clone().unwrap_or_else(absent))
        })
    }

    /// An error counts only in a system that runs one of `needed`. Any other is tidied if it can be.
    pub async fn find(&self, search: &Search<'_>, needed: &[Job]) -> Result<(Found, Vec<Error>)> {
        let asked = self.open.iter().map(async |system| {
            if needed.iter().any(|job| system.runs(job)) {
                return system.find(search).await.map(Ok);
            }
            // Runs that are waiting to start do not sit out another system's outage.
            let found = match needed {
                [] => Some(system.find(search).await),
                _ => self.net.within(self.net.intervals.write_lag(), system.find(search)).await,
            };
            let late = "a system that this plan does not use gave no answer in time";
            match found.unwrap_or_else(|| Err(Error::Unavailable(late.into()))) {
                Err(Error::Interrupted) => Err(Error::Interrupted),
                other => Ok(other),
            }
        });
        let (mut all, mut errors) = (Found::default(), Vec::new());
        for result in try_join_all(asked).await? {
            let found = result.unwrap_or_else(|error| {
                errors.push(error);
                Found::default()
            });
            all.ours.extend(found.ours);
            all.unmarked.extend(found.unmarked);
            all.triggered.extend(found.triggered);
        }
        Ok((all, errors))
    }

    pub async fn finish_marking(&self) {
        for system in &self.open {
            system.finish_marking().await;
        }
    }

    pub async fn observe(&self, runs: &[&ObservedRun]) -> Result<Vec<ObservedRun>> {
        let asked = self.open.iter().map(async |system| {
            let own = Vec::from_iter(runs.iter().copied().filter(|run| system.runs(&run.job)));
            if own.is_empty() { Ok(Vec::new()) } else { system.observe(&own).await }
        });
        Ok(try_join_all(asked).await?.concat())
    }
}

/// A refusal ends one run. Any other error is the whole job's.
fn refusal(error: Error) -> Result<Start> {
    match error {
        Error::Refused { message, .. } => Ok(Start::Refused(message)),
        other => Err(other),
    }
}
