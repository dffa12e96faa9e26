//! What branch protection makes of check suites and commit statuses. See
//! <https://docs.github.com/pull-requests/collaborating-with-pull-requests/collaborating-on-repositories-with-code-quality-features/troubleshooting-required-status-checks>.

use super::{super::World, GitHub, checks::Check, tokens::ACTIONS_APP};

/// How a required name stands. Of several reports under one name, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Required {
    /// Nothing that GitHub counts was reported. This blocks the merge.
    Expected,
    Passed,
    Pending,
    Failed,
}

impl GitHub {
    /// The suites of the workflow that holds the action, oldest first. Each of its runs has one,
    /// which goes by the run's id here.
    pub(super) fn suites(&self, commit: &str) -> impl Iterator<Item = u64> {
        let on_commit = self.jobs.values().filter(move |it| it.job.head == commit);
        on_commit.map(|it| it.job.id.run)
    }

    /// A check made with a job's token counts only while it is in the workflow's latest suite.
    fn counts(&self, check: &Check) -> bool {
        check.app != ACTIONS_APP
            || check.suite.is_none()
            || check.suite == self.suites(&check.commit).last()
    }

    /// How a required name stands on one commit. Given an App, the rule accepts no other's report.
    pub fn required_on(&self, commit: &str, name: &str, app: Option<u64>) -> Required {
        let accepts = |other: u64| app.is_none_or(|app| app == other);
        let is_named = |it: &&Check| it.commit == commit && it.name == name && accepts(it.app);
        let check = self.checks.iter().rfind(is_named).filter(|it| self.counts(it));
        let status = self.status(commit, name).filter(|it| accepts(it.app));
        let status = status.map(|status| match &*status.state {
            "success" => Required::Passed,
            "pending" => Required::Pending,
            _ => Required::Failed,
        });
        check.map(Check::as_required).max(status).unwrap_or(Required::Expected)
    }
}

impl World {
    /// How a required name stands on a pull request. If the test merge carries any status, GitHub
    /// judges that commit and not the head.
    pub fn required(&self, number: u64, name: &str) -> Required {
        let pull = self.pull(number);
        let has_status =
            |merge: &&String| self.github.statuses.iter().any(|it| it.commit == **merge);
        let judged = pull.merge(self.now).filter(has_status).unwrap_or(&pull.head);
        self.github.required_on(judged, name, None)
    }
}
