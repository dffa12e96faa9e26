//! What a plan is made from: the diff and the rules, which must come from one merge.
//!
//! Rules from any other commit could name folders that the diff does not know, and select nothing.

use std::collections::BTreeSet;
use std::rc::Rc;

use bytes::Bytes;
use futures_util::future::{join, try_join};

use super::context::Context;
use super::diff;
use super::merge::Merge;
use crate::changes::Changes;
use crate::error::{Error, Result};
use crate::gate::{Origin, Pull, Record, RulesFrom, RulesSource};
use crate::github::{Diff, RulesAt};
use crate::graph::ComponentId;
use crate::plan::{self, Impact, Plan, Request};
use crate::rules::{Occasion, Rules, RulesChange, Waivers};
use crate::sha::Sha;
use crate::text::quoted;

pub struct PlanInputs {
    /// The commit to build.
    pub commit: Sha,
    pub diff: Option<Diff>,
    pub rules: Rules,
    pub source: RulesSource,
    /// The names of the rules file, which are two behind a symlink.
    rules_paths: Vec<String>,
    rules_change: Option<RulesChange>,
}

/// The rules file at two commits, where they differ.
struct Edit {
    paths: Vec<String>,
    old: Option<Bytes>,
    new: Option<Bytes>,
}

impl PlanInputs {
    pub async fn read(
        context: &Context,
        record: &Record,
        merge: Option<&Merge>,
        source: RulesSource,
    ) -> Result<Self> {
        let subject = &record.subject;
        let path = &source.path;
        let commit = merge.map_or(&subject.head, |merge| &merge.commit).clone();
        let base = merge.map(|merge| &merge.base).or(record.base.as_ref());
        let target = merge.filter(|_| source.source == RulesFrom::Target);
        let rules_at_commit = target.map_or(&commit, |it| it.trunk.as_ref().unwrap_or(&it.base));
        let diff = diff::read(context, record, base, &commit);
        let (rules, diff) = join(rules_at(context, path, rules_at_commit), diff).await;
        let rules = match rules? {
            Some(rules) => rules,
            None if target.is_some() => {
                latest_rules(context, subject.branch(), &commit, &source).await?
            }
            None => return Err(missing(path, "in the commit to be built")),
        };
        let diff = diff?;
        let edit = match &diff {
            Some(diff) => read_edit(context, path, &diff.changes, &diff.base, &commit).await?,
            None => None,
        };
        let mut rules_paths = vec![path.clone()];
        let mut rules_change = None;
        if let Some(Edit { paths, old, new }) = edit {
            // The edited file must be sound even where it is not the one in force.
            let proposed = match target {
                Some(_) => Some(Rules::parse(
                    path,
                    &new.ok_or_else(|| missing(path, "after this change"))?,
                )?),
                None => None,
            };
            rules_paths = paths;
            rules_change = Some(RulesChange::new(sound(path, old), &rules, proposed));
        } else if target.is_some_and(|merge| merge.trunk.is_some()) {
            // A lower layer of the stack may have moved folders, so its owners count too.
            let proposed = rules_at(context, path, &commit).await?;
            rules_change = Some(RulesChange::unedited(proposed.map(Rc::new)));
        }
        Ok(Self { commit, diff, rules, source, rules_paths, rules_change })
    }

    /// Whether the target's rules and the merge's can plan differently.
    pub fn has_two_versions(&self) -> bool {
        self.rules_change.is_some()
    }

    /// As the target has it, so that a change cannot allow its own waiver.
    pub fn waivers(&self) -> Waivers {
        match (&self.rules_change, self.source.source) {
            (Some(change), RulesFrom::Built) => {
                change.earlier.as_ref().map_or(Waivers::None, |rules| rules.settings.waivers)
            }
            _ => self.rules.settings.waivers,
        }
    }

    /// The components that comments named. A name may have left the rules since.
    pub fn named(&self, comments: &BTreeSet<String>) -> Vec<ComponentId> {
        let named = |names: &String| {
            plan::requested(&self.rules, names).unwrap_or_else(|_| {
                let each = names.split([',', ' ']);
                each.filter_map(|name| plan::requested(&self.rules, name).ok()).flatten().collect()
            })
        };
        comments.iter().flat_map(named).collect()
    }

    pub fn plan(&self, record: &Record, pull: Option<&Pull>) -> Result<Plan<'_>> {
        let subject = &record.subject;
        let mut ids = self.named(&record.requested);
        for names in &record.components {
            let named = plan::requested(&self.rules, names);
            ids.extend(named.map_err(|mistake| {
                Error::Input(format!("in the input `components`: {mistake}"))
            })?);
        }
        let nothing = Changes::default();
        let stand_alone =
            !ids.is_empty() && matches!(subject.origin, Origin::Schedule | Origin::Manual);
        let changes = self.diff.as_ref().map(|diff| &diff.changes);
        let request = Request {
            changes: changes.or(stand_alone.then_some(&nothing)),
            rules_paths: &self.rules_paths,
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

    /// What the difference between `earlier` and the commit to build can affect.
    pub async fn impact_since(
        &self,
        context: &Context,
        plan: &Plan<'_>,
        earlier: &Sha,
    ) -> Result<Impact> {
        let path = &self.source.path;
        let changes = context.github.diff.of_trees(earlier, &self.commit).await?;
        Ok(match read_edit(context, path, &changes, earlier, &self.commit).await? {
            Some(Edit { paths, old, new }) => {
                let proposed = sound(path, new).filter(|_| self.source.source == RulesFrom::Target);
                let change = RulesChange::new(sound(path, old), &self.rules, proposed);
                plan::impact(plan, &changes, &paths, &change)
            }
            // An earlier push may have moved a folder, which the target's rules do not know.
            None => {
                let proposed = self.rules_change.as_ref().and_then(|it| it.proposed.clone());
                plan::impact(plan, &changes, &self.rules_paths, &RulesChange::unedited(proposed))
            }
        })
    }
}

/// `changes` turn `old` into `new`. Only if they hold YAML can they edit the rules, so most cost no request.
async fn read_edit(
    context: &Context,
    path: &str,
    changes: &Changes,
    old: &Sha,
    new: &Sha,
) -> Result<Option<Edit>> {
    let is_yaml = |name: &str| [".yml", ".yaml", ".json"].iter().any(|end| name.ends_with(end));
    if !changes.contains(path) && !changes.paths().any(is_yaml) {
        return Ok(None);
    }
    let github = &context.github;
    let files =
        try_join(github.repository.rules_file(path, old), github.repository.rules_file(path, new))
            .await?;
    let versions = [
        RulesAt { commit: old, bytes: files.0.as_ref() },
        RulesAt { commit: new, bytes: files.1.as_ref() },
    ];
    let paths = github.edited_rules_paths(path, changes, versions).await?;
    Ok(paths.map(|paths| Edit { paths, old: files.0, new: files.1 }))
}

/// Rules that go with no diff: those of `built`, or the tip's of `branch` or else of the default one.
pub(super) async fn latest_rules(
    context: &Context,
    branch: &str,
    built: &Sha,
    source: &RulesSource,
) -> Result<Rules> {
    let path = &source.path;
    if source.source == RulesFrom::Built
        && let Some(rules) = rules_at(context, path, built).await?
    {
        return Ok(rules);
    }
    let at_tip = async |name: &str| match context.github.repository.tip(name).await? {
        Some(tip) => rules_at(context, path, &tip).await,
        None => Ok(None),
    };
    if let Some(rules) = at_tip(&format!("refs/heads/{branch}")).await? {
        return Ok(rules);
    }
    let rules = at_tip(&diff::default_ref(context).await?).await?;
    rules.ok_or_else(|| missing(path, "on the target or the default branch"))
}

pub(super) async fn rules_at(context: &Context, path: &str, commit: &Sha) -> Result<Option<Rules>> {
    let file = context.github.repository.rules_file(path, commit).await?;
    Ok(file.map(|bytes| Rules::parse(path, &bytes)).transpose()?)
}

/// Rules that are not in force count as none if they are broken.
fn sound(path: &str, bytes: Option<Bytes>) -> Option<Rules> {
    Rules::parse(path, &bytes?).ok()
}

fn missing(path: &str, place: &str) -> Error {
    Error::Input(format!(
        "there is no rules file {} {place}; write one with `dispatch-azure-ci init`, or check the input `rules` and the permission `contents: read`",
        quoted(path)
    ))
}
