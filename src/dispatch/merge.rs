//! The merge commit to build for a pull request.

use std::time::Duration;

use super::context::Context;
use crate::error::{Error, Result};
use crate::gate::{Mode, Pull, Stop, Subject};
use crate::report::Conclusion;
use crate::sha::Sha;
use crate::text::{elapsed, quoted};
use crate::time::{MINUTE, SECOND, between};

const LONGEST_WAIT: Duration = MINUTE.saturating_mul(5);

pub struct Merge {
    pub commit: Sha,
    /// What the head was merged into: a commit of the target, or in a stack the test merge below.
    pub base: Sha,
    /// Above the bottom of a stack, the commit of the stack's base that the merge contains.
    pub trunk: Option<Sha>,
}

/// A likely merge commit, read ahead to save a round trip.
pub(super) struct Hint {
    commit: Sha,
    parents: Vec<Sha>,
}

impl Hint {
    pub async fn read(context: &Context, commit: &Sha) -> Option<Self> {
        let parents = context
            .net
            .within(2 * SECOND, context.github.repository.parents(commit))
            .await?
            .ok()??;
        Some(Self { commit: commit.clone(), parents })
    }

    /// The commit, if it plainly is the pull request's merge.
    pub fn fitting(&self, pull: &Pull) -> Option<Sha> {
        let fits = self.parents.iter().eq([&pull.base.sha, &pull.head.sha]);
        fits.then(|| self.commit.clone())
    }
}

/// `None` until GitHub has merged this head into this target. It offers older merges without a word.
pub(super) async fn current(
    context: &Context,
    subject: &Subject,
    pull: &Pull,
    min_base: Option<&Sha>,
    hint: Option<&Hint>,
) -> Result<Option<Merge>, Stop> {
    if pull.mergeable == Some(false) {
        let notice = "This pull request conflicts with its target branch, so there is no merge commit to build. Resolve the conflict and push.";
        return Err(Stop::decided(Conclusion::Failure, "Merge conflict", notice));
    }
    let offered = match pull.merge() {
        // A re-run is given the merge of its first attempt, which may have been remade since.
        None if hint.is_none() || context.attempt > 1 => {
            context.github.repository.tip(&subject.git_ref).await?
        }
        offered => offered,
    };
    let mut candidates = Vec::from_iter(offered.iter().chain(hint.map(|hint| &hint.commit)));
    candidates.dedup();
    for commit in candidates {
        let parents = match hint.filter(|hint| hint.commit == *commit) {
            Some(hint) => Some(hint.parents.clone()),
            None => context.github.repository.parents(commit).await?,
        };
        if let Some([base, head]) = parents.as_deref()
            && *head == subject.head
            && (is_on_target(context, subject, pull, min_base, base).await?
                || is_lower_merge(context, subject, pull, min_base, base).await?)
        {
            let trunk = trunk_commit(context, pull, base).await?;
            return Ok(Some(Merge { commit: commit.clone(), base: base.clone(), trunk }));
        }
    }
    Ok(None)
}

/// In a stack, a head is merged into the test merge of the pull request below, which is on no branch:
/// <https://github.com/jenkinsci/github-branch-source-plugin/issues/1545>
async fn is_lower_merge(
    context: &Context,
    subject: &Subject,
    pull: &Pull,
    min_base: Option<&Sha>,
    base: &Sha,
) -> Result<bool> {
    if !pull.is_upper_layer() {
        return Ok(false);
    }
    match context.github.repository.parents(base).await?.as_deref() {
        Some([_, lower_head]) => is_on_target(context, subject, pull, min_base, lower_head).await,
        _ => Ok(false),
    }
}

async fn trunk_commit(context: &Context, pull: &Pull, base: &Sha) -> Result<Option<Sha>> {
    if !pull.is_upper_layer() {
        return Ok(None);
    }
    let tip = context.github.repository.tip(&format!("refs/heads/{}", pull.trunk())).await?;
    let tip = tip.ok_or_else(|| {
        Error::Input(format!("the stack's base {} is gone; change its base", quoted(pull.trunk())))
    })?;
    context.github.diff.merge_base(&tip, base).await.map(Some)
}

async fn is_on_target(
    context: &Context,
    subject: &Subject,
    pull: &Pull,
    min_base: Option<&Sha>,
    base: &Sha,
) -> Result<bool> {
    let github = &context.github;
    if *base == pull.base.sha {
        return Ok(true);
    }
    let Some(tip) = github.repository.tip(&subject.target).await? else { return Ok(false) };
    Ok(*base == tip
        || github.diff.is_ancestor(base, &tip).await?
            && match min_base {
                Some(min_base) => github.diff.is_ancestor(min_base, base).await?,
                // Until GitHub has had its look, this may be a merge into a former target.
                None => pull.mergeable == Some(true),
            })
}

/// Pauses between two looks, until the wait that began at `since` is over.
pub(super) async fn pause(context: &Context, since: jiff::Timestamp) -> Result<(), Stop> {
    let net = &context.net;
    let waited = between(since, net.now());
    if waited
        >= if context.mode == Mode::Sweep { net.intervals.write_lag() / 3 } else { LONGEST_WAIT }
    {
        return Err(Stop::Failed(Error::Unavailable(format!(
            "after {}, GitHub has made no merge commit of this head and target; re-run the job, or push again",
            elapsed(waited)
        ))));
    }
    if context.mode == Mode::TimeOut
        && net.now() >= net.deadline
        && waited >= net.intervals.retry_window()
    {
        return Err(Stop::OutOfTime);
    }
    Ok(net.pause(net.intervals.short_poll().max(waited / 10)).await?)
}
