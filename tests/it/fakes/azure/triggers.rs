//! The runs that a pipeline's own triggers start.

use std::collections::BTreeMap;

use super::super::{OWNER, World, runs::Run};

/// The identity that Azure's triggers queue as.
pub const TRIGGER_CALLER: &str = "44444444-4444-4444-4444-444444444444";

fn owned<const N: usize>(prefix: &str, pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (format!("{prefix}{key}"), value.to_owned())).into()
}

impl World {
    /// What `pr:` starts for the pull request as it is now, on its newest test merge.
    /// [`World::queue`] starts it, at once or later.
    pub fn pull_request_build(&self, pipeline: impl ToString, number: u64) -> Run {
        let pull = self.pull(number);
        let (id, number) = ((number + 5000).to_string(), number.to_string());
        let is_fork = if pull.owner == OWNER { "False" } else { "True" };
        let trigger_info = [
            ("id", &*id),
            ("number", &number),
            ("title", &pull.title),
            ("sourceBranch", &pull.branch),
            ("sourceSha", &pull.head),
            ("isFork", is_fork),
            ("draft", if pull.draft { "True" } else { "False" }),
            ("providerId", "github"),
            ("autoCancel", "true"),
        ];
        let variables = [
            ("pullRequestId", &*id),
            ("pullRequestNumber", &number),
            ("mergedAt", ""),
            ("sourceBranch", &pull.branch),
            ("targetBranch", &pull.target),
            ("targetBranchName", pull.target.rsplit('/').next().unwrap()),
            ("sourceRepositoryUri", &self.repository_url()),
            ("sourceCommitId", &pull.head),
            ("isFork", is_fork),
        ];
        Run {
            pipeline: pipeline.to_string(),
            git_ref: format!("refs/pull/{number}/merge"),
            commit: pull.merge(jiff::Timestamp::MAX).expect("a test merge").clone(),
            reason: Some("pullRequest".into()),
            trigger_info: owned("pr.", trigger_info),
            variables: owned("system.pullRequest.", variables),
            caller: TRIGGER_CALLER.into(),
            ..Run::default()
        }
    }

    /// What `trigger:` starts for a branch's tip. A merge group has a branch too.
    pub fn branch_build(&self, pipeline: impl ToString, branch: &str) -> Run {
        let (git_ref, commit) = (format!("refs/heads/{branch}"), self.git.tip(branch));
        Run {
            pipeline: pipeline.to_string(),
            reason: Some("individualCI".into()),
            trigger_info: owned("ci.", [("sourceBranch", &git_ref), ("sourceSha", &commit)]),
            caller: TRIGGER_CALLER.into(),
            git_ref,
            commit,
            ..Run::default()
        }
    }

    fn repository_url(&self) -> String {
        format!("{}/{}", self.origin(super::Service::GitHub), super::REPOSITORY)
    }
}
