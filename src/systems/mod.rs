//! The CI systems, behind one seam. Nothing above it knows which system a run is on.

pub mod azure;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod jenkins;
mod log_tail;
mod system;
mod traits;
mod workflows;

use futures_util::future::{join_all, try_join_all};
pub use jenkins::Jenkins;
pub use system::{BaselineQuery, Search, StartRequest, System};
pub use traits::traits_of;
pub use workflows::Workflows;

use crate::error::{Error, Result};
use crate::gate::{Found, ObservedRun};
use crate::rules::Job;

pub struct Systems {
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

    /// What every system that answers has, and the errors of the others.
    pub async fn find(&self, search: &Search<'_>) -> Result<(Found, Vec<Error>)> {
        let mut all = Found::default();
        let mut errors = Vec::new();
        for answer in join_all(self.open.iter().map(|system| system.find(search))).await {
            match answer {
                Ok(found) => all.extend(found),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => errors.push(error),
            }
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
