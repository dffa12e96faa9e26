//! Which components the changed files belong to.

use std::rc::Rc;

use super::limits::TooLarge;
use crate::changes::Changes;
use crate::graph::ComponentId;
use crate::matcher::{LeadingFolders, Matcher, Pattern};
use crate::rules::{Rules, RulesChange, Unowned};

const SHOWN: usize = 20;

/// The first few of some files, and how many there are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    /// Shared, since any number of components may own one file.
    pub first: Vec<Rc<str>>,
    pub count: usize,
}

impl Files {
    #[inline]
    fn add(&mut self, path: &str, shared: &mut Option<Rc<str>>) {
        self.count += 1;
        if self.count <= SHOWN {
            self.first.push(shared.get_or_insert_with(|| path.into()).clone());
        }
    }
}

#[derive(Debug, Default)]
pub struct FileOwnership {
    /// By component.
    pub owned: Vec<Files>,
    /// The files that select everything.
    pub run_all: Files,
    pub unowned: Files,
    pub ignored: usize,
}

/// What a list of patterns does with the files that it matches.
#[derive(Clone, Copy)]
struct Claim {
    owner: PathOwner,
    /// The list is from an edit that is not in force, which may add to a plan but not shorten it.
    is_proposed: bool,
}

#[derive(Clone, Copy)]
enum PathOwner {
    Component(ComponentId),
    RunAll,
    /// Something that only another version of the rules has. The edit itself selects for it.
    Absent,
}

/// The rules' patterns, indexed once for any number of changes.
pub struct Owners<'a> {
    rules: &'a Rules,
    ignore: Matcher<'a>,
    selecting: Matcher<'a>,
    /// By list of `selecting`.
    claims: Vec<Claim>,
}

impl<'a> Owners<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self::index(rules, lists_in_force(rules).collect())
    }

    /// A change that edits the rules may move or delete files that only the other version owns.
    pub fn across(rules: &'a Rules, change: Option<&'a RulesChange>) -> Result<Self, TooLarge> {
        let mut lists = Vec::from_iter(lists_in_force(rules));
        if let Some(change) = change {
            let earlier = change.earlier.iter().flat_map(|it| lists_that_differ(rules, it, false));
            let proposed = change.proposed.iter().flat_map(|it| lists_that_differ(rules, it, true));
            lists.extend(earlier.chain(proposed));
            let patterns = lists.iter().flat_map(|(list, _)| *list).chain(&rules.settings.ignore);
            TooLarge::Patterns.check(patterns.map(Pattern::weight).sum())?;
        }
        Ok(Self::index(rules, lists))
    }

    fn index(rules: &'a Rules, lists: Vec<(&'a [Pattern], Claim)>) -> Self {
        Self {
            rules,
            ignore: Matcher::new([&rules.settings.ignore[..]], LeadingFolders::DoNotMatch),
            selecting: Matcher::new(lists.iter().map(|(list, _)| *list), LeadingFolders::Match),
            claims: lists.into_iter().map(|(_, claim)| claim).collect(),
        }
    }

    pub fn rules(&self) -> &'a Rules {
        self.rules
    }

    /// The rules file is never ignored and never unowned.
    pub fn of(
        &mut self,
        changes: &Changes,
        rules_paths: &[String],
    ) -> Result<FileOwnership, TooLarge> {
        let size = self.rules.components.len();
        let mut found =
            FileOwnership { owned: vec![Files::default(); size], ..FileOwnership::default() };
        // By component, the last path that it was given: two versions may both own one.
        let has_versions = self.claims.len() > size + 1;
        let mut last_given = vec![usize::MAX; if has_versions { size } else { 0 }];
        let steps_before = self.steps();
        for (index, path) in changes.paths().enumerate() {
            TooLarge::Matching.check(self.steps() - steps_before)?;
            let is_rules = rules_paths.iter().any(|name| name == path);
            if !is_rules && self.ignore.is_match(path) {
                found.ignored += 1;
                continue;
            }
            let mut shared = None;
            let mut is_claimed = is_rules;
            let mut is_claimed_in_force = is_rules;
            for list in self.selecting.lists_with(path) {
                is_claimed = true;
                // The usual case, which can come up for every file and component.
                if !has_versions && let Some(files) = found.owned.get_mut(list) {
                    is_claimed_in_force = true;
                    files.add(path, &mut shared);
                    continue;
                }
                let claim = self.claims[list];
                is_claimed_in_force |= !claim.is_proposed;
                match claim.owner {
                    PathOwner::Component(id) if last_given[id] != index => {
                        last_given[id] = index;
                        found.owned[id].add(path, &mut shared);
                    }
                    PathOwner::RunAll => found.run_all.add(path, &mut shared),
                    PathOwner::Component(_) | PathOwner::Absent => {}
                }
            }
            if !is_claimed {
                found.unowned.add(path, &mut shared);
            }
            if !is_claimed_in_force && self.rules.settings.unowned == Unowned::RunAll {
                found.run_all.add(path, &mut shared);
            }
        }
        Ok(found)
    }

    fn steps(&self) -> usize {
        self.ignore.steps() + self.selecting.steps()
    }
}

fn lists_in_force(rules: &Rules) -> impl Iterator<Item = (&[Pattern], Claim)> {
    let components = rules.components.iter().enumerate();
    let lists = components.map(|(id, component)| (&component.paths[..], PathOwner::Component(id)));
    let lists = lists.chain([(&rules.settings.run_all[..], PathOwner::RunAll)]);
    lists.map(|(list, owner)| (list, Claim { owner, is_proposed: false }))
}

fn lists_that_differ<'a>(
    rules: &'a Rules,
    other: &'a Rules,
    is_proposed: bool,
) -> impl Iterator<Item = (&'a [Pattern], Claim)> {
    let components = other.components.iter().filter_map(|theirs| match rules.id_of(&theirs.name) {
        Some(id) if rules.components[id].paths == theirs.paths => None,
        Some(id) => Some((&theirs.paths[..], PathOwner::Component(id))),
        None => Some((&theirs.paths[..], PathOwner::Absent)),
    });
    let top_level = [
        (&rules.settings.run_all, &other.settings.run_all),
        (&rules.settings.ignore, &other.settings.ignore),
    ];
    let top_level = top_level.into_iter().filter(|(ours, theirs)| ours != theirs);
    let lists = components.chain(top_level.map(|(_, theirs)| (&theirs[..], PathOwner::Absent)));
    lists.map(move |(list, owner)| (list, Claim { owner, is_proposed }))
}
