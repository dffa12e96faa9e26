//! The job: its inputs and the services that they open.

use std::cell::Cell;
use std::rc::Rc;

use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::gate::{
    Key, Mode, Options, Origin, Owner, Record, RetryRequest, RulesFrom, RulesSource, Scope,
    Subject, WhenReplaced,
};
use crate::github::GitHub;
use crate::net::{Base, Net};
use crate::sha::Sha;
use crate::systems::Systems;
use crate::time::later;

/// How many calls go to one service at a time.
pub(super) const WIDTH: usize = 10;

/// A commit, and the name that gates and their status have on it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GateSite {
    pub head: Sha,
    pub name: String,
}

pub struct Context {
    pub net: Rc<Net>,
    pub github: Rc<GitHub>,
    pub systems: Systems,
    pub scope: Scope,
    pub check_name: String,
    pub rules_path: String,
    pub components: String,
    pub options: Options,
    pub mode: Mode,
    pub when_replaced: WhenReplaced,
    pub workflow_run: u64,
    pub attempt: u32,
    /// The repository's page.
    pub home: Base,
    /// Cleared once GitHub has refused a commit status for want of the permission.
    pub writes_statuses: Cell<bool>,
    /// A mistake in an input that is not needed to open a gate, and so can end one.
    pub mistake: Option<String>,
}

impl Context {
    /// Only a pull request and a merge group get the name that users require.
    pub(super) fn gate_name(&self, origin: Origin) -> String {
        match origin {
            Origin::PullRequest(_) | Origin::MergeGroup => self.check_name.clone(),
            other => format!("{} ({})", self.check_name, other.event().name()),
        }
    }

    pub(super) fn site(&self, key: &Key) -> GateSite {
        GateSite { head: key.head.clone(), name: self.gate_name(key.origin) }
    }

    pub(super) fn page_of_job(&self, workflow_run: u64) -> String {
        self.home.at(&format!("actions/runs/{workflow_run}")).into()
    }

    /// The reverse of `page_of_job`.
    pub(super) fn job_behind(&self, page: &str) -> Option<u64> {
        let workflow_run = page.rsplit('/').next()?.parse().ok()?;
        (page == self.page_of_job(workflow_run)).then_some(workflow_run)
    }

    /// The `rules` input.
    pub(super) fn rules_from(&self, source: RulesFrom) -> RulesSource {
        RulesSource { path: self.rules_path.clone(), source }
    }

    pub(super) fn as_owner(&self) -> Owner {
        Owner {
            workflow_run: self.workflow_run,
            attempt: self.attempt,
            nonce: Digest::of([self.net.random().to_string()]),
            until: later(self.net.deadline.max(self.net.now()), Owner::OVERSTAY),
            detached: false,
        }
    }

    /// For a gate that this job opens. Re-running a job asks for a retry, whatever its event.
    pub(super) fn new_record(
        &self,
        subject: Subject,
        source: Option<RulesFrom>,
        retry: RetryRequest,
    ) -> Record {
        let components = Some(self.components.clone()).filter(|names| !names.is_empty());
        Record {
            rules: source.map(|source| self.rules_from(source)),
            components: components.into_iter().collect(),
            retry: if self.attempt > 1 { retry.max(RetryRequest::Retry) } else { retry },
            ..Record::new(subject, self.net.now(), self.as_owner(), self.options)
        }
    }

    pub(super) fn check_inputs(&self) -> Result<()> {
        self.mistake.clone().map_or(Ok(()), |mistake| Err(Error::Input(mistake)))
    }
}
