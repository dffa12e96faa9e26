//! What a plan is made from: the diff and the rules, read through the API.

use std::collections::BTreeSet;

use futures_util::future::join;

use super::context::Context;
use super::merge::Merge;
use crate::changes::Changes;
use crate::error::{Error, Result};
use crate::gate::{Origin, Pull, RulesFrom, RulesSource, Subject};
use crate::github::Diff;
use crate::plan::{self, Plan, Request};
use crate::rules::{Occasion, Rules, RulesChange};
use crate::sha::Sha;
use crate::text::quoted;

pub struct PlanInputs {
    /// The commit to build.
    pub commit: Sha,
    pub diff: Option<Diff>,
    pub rules: Rules,
    /// With the commit that they were read at.
    pub source: RulesSource,
    rules_change: Option<RulesChange>,
}

impl PlanInputs {
    /// `base` is where an earlier gate's diff began, if that is known.
    pub async fn read(
        context: &Context,
        subject: &Subject,
        merge: Option<Merge>,
        base: Option<Sha>,
        source: RulesSource,
    ) -> Result<Self> {
        let mut source = source;
        if let Some(trunk) = merge.as_ref().and_then(|merge| merge.trunk.as_ref())
            && source.source == RulesFrom::Target
        {
            source.commit = Some(trunk.clone());
        }
        let (commit, base) =
            merge.map_or((subject.head.clone(), base), |merge| (merge.commit, Some(merge.base)));
        let diff = read_diff(context, subject, base.as_ref(), &commit);
        let (rules, diff) = join(read_rules(context, subject, &commit, &source), diff).await;
        let ((rules, read_at), diff) = (rules?, diff?);
        let mut rules_change = None;
        if let Some(diff) = diff.as_ref().filter(|diff| diff.changes.contains(&source.path)) {
            let (earlier, path) = (rules_at(context, &source.path, &diff.base).await, &source.path);
            // The edited file must be sound even where it is not the one in force.
            let edited = match read_at == commit {
                true => None,
                false => Some(
                    rules_at(context, path, &commit)
                        .await?
                        .ok_or_else(|| missing(path, "after this change"))?,
                ),
            };
            rules_change = Some(RulesChange::new(sound(earlier)?, &rules, edited));
        }
        Ok(Self {
            commit,
            diff,
            rules,
            source: RulesSource { commit: Some(read_at), ..source },
            rules_change,
        })
    }

    /// A name in `given` must be known. One that a comment once `requested` may have left the rules since.
    pub fn plan(
        &self,
        subject: &Subject,
        pull: Option<&Pull>,
        given: &BTreeSet<String>,
        requested: &BTreeSet<String>,
    ) -> Result<Plan<'_>> {
        let mut ids = Vec::new();
        for names in given {
            let named = plan::requested(&self.rules, names);
            ids.extend(named.map_err(|mistake| {
                Error::Input(format!("in the input `components`: {mistake}"))
            })?);
        }
        for names in requested {
            let each = || {
                names
                    .split([',', ' '])
                    .filter_map(|name| plan::requested(&self.rules, name).ok())
                    .flatten()
                    .collect()
            };
            ids.extend(plan::requested(&self.rules, names).unwrap_or_else(|_| each()));
        }
        let nothing = Changes::default();
        let stand_alone =
            !ids.is_empty() && matches!(subject.origin, Origin::Schedule | Origin::Manual);
        let request = Request {
            changes: self
                .diff
                .as_ref()
                .map(|diff| &diff.changes)
                .or(stand_alone.then_some(&nothing)),
            rules_paths: std::slice::from_ref(&self.source.path),
            rules_change: self.rules_change.as_ref(),
            requested: &ids,
            occasion: &Occasion {
                event: subject.origin.event(),
                branch: pull.map_or(subject.branch(), Pull::trunk).to_owned(),
                labels: pull.map(Pull::labels).unwrap_or_default(),
            },
        };
        Ok(Plan::new(&self.rules, &request)?)
    }

    /// By stage: whether anything that it reads differs between `earlier` and the commit to build.
    pub async fn touched_since(
        &self,
        context: &Context,
        plan: &Plan<'_>,
        earlier: &Sha,
    ) -> Result<Vec<bool>> {
        let path = &self.source.path;
        let changes = context.github.tree_diff(earlier, &self.commit).await?;
        let rules_change = match changes.contains(path) {
            true => {
                RulesChange::new(sound(rules_at(context, path, earlier).await)?, &self.rules, None)
            }
            false => RulesChange::default(),
        };
        Ok(plan::touched_stages(plan, &changes, std::slice::from_ref(path), &rules_change))
    }
}

/// `None` selects everything.
async fn read_diff(
    context: &Context,
    subject: &Subject,
    base: Option<&Sha>,
    commit: &Sha,
) -> Result<Option<Diff>> {
    let github = &context.github;
    let from_branch = async |name: &str| match github.tip(name).await? {
        Some(tip) => github.diff_from_fork(&tip, commit).await,
        None => Err(Error::Refused {
            status: 404,
            message: format!("the branch {} is gone", quoted(name)),
        }),
    };
    let diff = match (subject.origin, subject.before.as_ref().or(base)) {
        (Origin::Schedule | Origin::Manual, _) => return Ok(None),
        (Origin::Push, _) if !subject.target.starts_with("refs/heads/") => return Ok(None),
        (_, Some(base)) => github.diff(base, commit).await,
        (Origin::Push, None) => match format!("refs/heads/{}", github.default_branch().await?) {
            default if default == subject.target => return Ok(None),
            default => from_branch(&default).await,
        },
        // A group's own base may be the entry before it, which can still fail or leave.
        (_, None) => from_branch(&subject.target).await,
    };
    match diff {
        Err(error)
            if subject.origin == Origin::Push && matches!(error.status(), Some(404 | 422)) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// The rules, and the commit that they were read at.
pub(super) async fn read_rules(
    context: &Context,
    subject: &Subject,
    built: &Sha,
    source: &RulesSource,
) -> Result<(Rules, Sha)> {
    let github = &context.github;
    let at = async |commit: Option<Sha>| match commit {
        Some(commit) => Ok::<_, Error>(
            rules_at(context, &source.path, &commit).await?.map(|rules| (rules, commit)),
        ),
        None => Ok(None),
    };
    if let Some(found) = at(source.commit.clone()).await? {
        return Ok(found);
    }
    if source.source == RulesFrom::Built {
        return at(Some(built.clone()))
            .await?
            .ok_or_else(|| missing(&source.path, "in the commit to be built"));
    }
    if let Some(found) = at(github.tip(&subject.target).await?).await? {
        return Ok(found);
    }
    let default = format!("refs/heads/{}", github.default_branch().await?);
    at(github.tip(&default).await?)
        .await?
        .ok_or_else(|| missing(&source.path, "on the target or the default branch"))
}

pub(super) async fn rules_at(context: &Context, path: &str, commit: &Sha) -> Result<Option<Rules>> {
    let file = context.github.rules_file(path, commit).await?;
    Ok(file.map(|bytes| Rules::parse(path, &bytes)).transpose()?)
}

/// Earlier rules that are broken count as none.
pub(super) fn sound(rules: Result<Option<Rules>>) -> Result<Option<Rules>> {
    match rules {
        Err(Error::Rules(_)) => Ok(None),
        other => other,
    }
}

fn missing(path: &str, place: &str) -> Error {
    Error::Input(format!(
        "there is no rules file {} {place}; write one with `dispatch-azure-ci init`, or check the input `rules` and the permission `contents: read`",
        quoted(path)
    ))
}
