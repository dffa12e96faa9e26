//! What the dispatcher asks of a CI system. Every time that goes in or comes out is on our clock.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::gate::{DetailLevel, Found, Mark, ObservedRun, Pull, Start, Subject, Unmarked};
use crate::report::{Baseline, Details};
use crate::rules::{Job, RunAs};
use crate::sha::Sha;
use crate::time::{HOUR, earlier};

/// A run to start, with its placeholders filled.
pub struct StartRequest<'a> {
    pub job: &'a Job,
    pub subject: &'a Subject,
    pub commit: &'a Sha,
    pub mark: Mark,
    pub parameters: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    pub run_as: RunAs,
    pub pull: Option<&'a Pull>,
    /// By alias, the id of the run whose artifacts it takes. `None` if that run was never made.
    pub artifacts: BTreeMap<String, Option<u64>>,
}

pub struct Search<'a> {
    /// `None` asks for whatever a sweep may have to look at.
    pub subject: Option<&'a Subject>,
    /// Where to look, for systems that cannot list across jobs.
    pub jobs: &'a [Job],
    /// Older runs may be left out.
    pub since: Timestamp,
    /// Without a subject: also the runs of the system's own triggers that are going or have just ended.
    pub triggered: bool,
}

impl Search<'_> {
    /// How far back to look for a pull request's unfinished runs, which earlier heads may have left.
    pub(super) fn oldest_unfinished(&self, now: Timestamp) -> Timestamp {
        self.since.min(earlier(now, 72 * HOUR))
    }
}

/// A failure to set beside the target branch's.
pub struct BaselineQuery<'a> {
    pub run: &'a ObservedRun,
    pub details: &'a Details,
    pub subject: &'a Subject,
    /// The parameters that tell its row from the others, if it is of a matrix.
    pub row: Option<BTreeMap<String, String>>,
    /// Whether another component runs the same pipeline.
    pub is_job_shared: bool,
}

#[async_trait(?Send)]
pub trait System {
    fn runs(&self, job: &Job) -> bool;

    /// Each of its jobs as observed runs name it.
    async fn resolve(&self, jobs: &[&Job]) -> Result<Vec<Job>> {
        Ok(jobs.iter().copied().cloned().collect())
    }

    /// After `Error::Unavailable` or `Error::Interrupted`, the run may exist.
    async fn start(&self, request: &StartRequest<'_>) -> Result<Start>;

    async fn find(&self, search: &Search<'_>) -> Result<Found>;

    /// The run behind a link to its page, if it is ours or was triggered for our repository.
    async fn identify(&self, _link: &str) -> Result<Option<ObservedRun>> {
        Ok(None)
    }

    /// Marks the run, if it cannot be told from what `request` would start.
    async fn claim(
        &self,
        _run: &Unmarked,
        _request: &StartRequest<'_>,
    ) -> Result<Option<ObservedRun>> {
        Ok(None)
    }

    /// Each of `runs` as it is now. One that had ended and was restarted gets its time anew.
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

    /// For `retry-on`: every job that failed in the run, with its errors and the end of its log.
    async fn failures(&self, run: &ObservedRun) -> Result<Details> {
        self.explain(run, DetailLevel::Full).await
    }

    /// `None` if the comparison cannot be made.
    async fn baseline(&self, _query: &BaselineQuery<'_>) -> Result<Option<Baseline>> {
        Ok(None)
    }

    /// What an unfinished run is doing, if its state does not say it all.
    async fn activity(&self, _run: &ObservedRun) -> Result<Option<String>> {
        Ok(None)
    }
}

/// A refusal ends one run. Any other error is the whole job's.
pub fn refusal(error: Error) -> Result<Start> {
    match error {
        Error::Refused { message, .. } => Ok(Start::Refused(message)),
        other => Err(other),
    }
}
