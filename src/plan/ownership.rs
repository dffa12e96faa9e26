//! Which components the changed files belong to.

use crate::changes::Changes;
use crate::matcher::{LeadingFolders, Matcher};
use crate::rules::{Rules, Unowned};

const SHOWN: usize = 20;

/// The first few of some files, and how many there are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    pub first: Vec<String>,
    pub count: usize,
}

impl Files {
    fn add(&mut self, path: &str) {
        self.count += 1;
        if self.first.len() < SHOWN {
            self.first.push(path.to_owned());
        }
    }
}

#[derive(Debug, Default)]
pub struct Ownership {
    /// By component.
    pub owned: Vec<Files>,
    /// The files that select everything.
    pub run_all: Files,
    pub unowned: Files,
    pub ignored: usize,
}

/// The rules' patterns, indexed once for any number of changes.
pub struct Owners<'a> {
    rules: &'a Rules,
    ignore: Matcher<'a>,
    /// A list for each component, and then `run-all`.
    selecting: Matcher<'a>,
}

impl<'a> Owners<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        let lists = rules
            .components
            .iter()
            .map(|component| &component.paths[..])
            .chain([&rules.settings.run_all[..]]);
        Self {
            rules,
            ignore: Matcher::new([&rules.settings.ignore[..]], LeadingFolders::DoNotMatch),
            selecting: Matcher::new(lists, LeadingFolders::Match),
        }
    }

    pub fn rules(&self) -> &'a Rules {
        self.rules
    }

    /// The rules file is never ignored and never unowned.
    pub fn of(&mut self, changes: &Changes, rules_path: Option<&str>) -> Ownership {
        let mut found = Ownership {
            owned: vec![Files::default(); self.rules.components.len()],
            ..Ownership::default()
        };
        for path in changes.paths() {
            let mut accounted_for = Some(path) == rules_path;
            if !accounted_for && self.ignore.is_match(path) {
                found.ignored += 1;
                continue;
            }
            for list in self.selecting.lists_with(path) {
                found.owned.get_mut(list).unwrap_or(&mut found.run_all).add(path);
                accounted_for = true;
            }
            if !accounted_for {
                found.unowned.add(path);
                if self.rules.settings.unowned == Unowned::RunAll {
                    found.run_all.add(path);
                }
            }
        }
        found
    }
}
