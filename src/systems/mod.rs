//! The CI systems, behind one seam. Nothing above it knows which system a run is on.

pub mod azure;
mod jenkins;
mod log_tail;
mod system;
mod traits;
mod workflows;

use std::rc::Rc;

use futures_util::future::try_join_all;
pub use jenkins::Jenkins;
pub use system::{BaselineQuery, Search, StartRequest, System};
pub use traits::traits_of;
pub use workflows::Workflows;

use crate::error::{Error, Result};
use crate::gate::{Found, ObservedRun};
use crate::net::Net;
use crate::rules::Job;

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

    /// Each job as observed runs name it. One error tells of all the names that are wrong.
    pub async fn resolve(&self, jobs: &[&Job]) -> Result<Vec<Job>> {
        jobs.iter().try_for_each(|job| self.of(job).map(drop))?;
        let mut resolved = Vec::from_iter(jobs.iter().copied().cloned());
        for system in &self.open {
            let own = Vec::from_iter(jobs.iter().copied().filter(|job| system.runs(job)));
            let places = resolved.iter_mut().filter(|job| system.runs(job));
            places.zip(system.resolve(&own).await?).for_each(|(place, job)| *place = job);
        }
        Ok(resolved)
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
        let mut all = Found::default();
        let mut errors = Vec::new();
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
