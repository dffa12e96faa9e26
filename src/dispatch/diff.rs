//! Which changes a subject answers for.

use super::context::{Context, GateSite};
use super::gate_check;
use crate::error::{Error, Result};
use crate::gate::{Options, Origin, Record, Since, Subject};
use crate::github::Diff;
use crate::report::Conclusion;
use crate::sha::Sha;
use crate::text::quoted;

/// How far `since: last-pass` looks back.
const MOST_ANCESTORS: usize = 30;

/// `base` is where the diff starts, if a merge or an earlier gate says so. `None` selects everything.
pub(super) async fn read(
    context: &Context,
    record: &Record,
    base: Option<&Sha>,
    commit: &Sha,
) -> Result<Option<Diff>> {
    let Record { subject, options: Options { since, .. }, .. } = record;
    // An ancestor that passes meanwhile must not take runs out of a plan that had everything.
    let had_everything = *since == Since::LastPass && base.is_none() && !record.commits.is_empty();
    let diff = match (subject.origin, base) {
        (Origin::Schedule | Origin::Manual, _) => Ok(None),
        (Origin::Push, _) if !subject.target.starts_with("refs/heads/") => Ok(None),
        (Origin::Push, _) if had_everything => Ok(None),
        (Origin::Push, _) => of_push(context, subject, *since, base).await,
        (_, Some(base)) => context.github.diff.between(base, commit).await.map(Some),
        // A group's own base may be the entry before it, which can still fail or leave.
        (_, None) => from_branch(context, &subject.target, commit).await.map(Some),
    };
    match diff {
        Err(error)
            if subject.origin == Origin::Push && matches!(error.status(), Some(404 | 422)) =>
        {
            Ok(None)
        }
        other => other,
    }
}

async fn of_push(
    context: &Context,
    subject: &Subject,
    since: Since,
    base: Option<&Sha>,
) -> Result<Option<Diff>> {
    let github = &context.github;
    let base = match (base, since) {
        (Some(base), _) => Some(base.clone()),
        (None, Since::Previous) => subject.before.clone(),
        (None, Since::LastPass) => match last_pass(context, subject).await? {
            None => return Ok(None),
            passed => passed,
        },
    };
    if let Some(base) = base {
        let diff = github.diff.since_fork(&base, &subject.head).await?;
        // Otherwise the push was forced, and what it replaced may have failed with the same code.
        if diff.base == base {
            return Ok(Some(diff));
        }
    }
    match default_ref(context).await? {
        default if default == subject.target => Ok(None),
        default => from_branch(context, &default, &subject.head).await.map(Some),
    }
}

/// The newest first-parent ancestor that passed on this branch, or on the default one.
async fn last_pass(context: &Context, subject: &Subject) -> Result<Option<Sha>> {
    let on_default = Subject { target: default_ref(context).await?, ..subject.clone() };
    // A forced push to the default branch runs everything.
    if subject.before.is_none() && on_default == *subject {
        return Ok(None);
    }
    let targets = [subject, &on_default].map(|subject| subject.key().target_digest);
    let mut site = context.site(&subject.key());
    for _ in 0..MOST_ANCESTORS {
        let parents = context.github.repository.parents(&site.head).await?.unwrap_or_default();
        let Some(head) = parents.into_iter().next() else { break };
        site = GateSite { head, ..site };
        let gates = gate_check::list_own(context, &site).await?;
        let newest = targets
            .iter()
            .find_map(|target| gates.iter().rfind(|gate| gate.mark.key.target_digest == *target));
        if newest.and_then(|gate| gate.conclusion).is_some_and(Conclusion::passes) {
            return Ok(Some(site.head));
        }
    }
    Ok(None)
}

pub(super) async fn default_ref(context: &Context) -> Result<String> {
    Ok(format!("refs/heads/{}", context.github.repository.default_branch().await?))
}

async fn from_branch(context: &Context, name: &str, commit: &Sha) -> Result<Diff> {
    let Some(tip) = context.github.repository.tip(name).await? else {
        let message = format!("the branch {} is gone", quoted(name));
        return Err(Error::Refused { status: 404, message });
    };
    context.github.diff.since_fork(&tip, commit).await
}
