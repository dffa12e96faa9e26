//! A failure set beside the same pipeline's newest finished run on the target branch.

use std::time::Duration;

use super::escape::{code, link};
use crate::text::{elapsed, some_of};

/// Of each kind.
const MOST_NAMED: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    pub branch: String,
    /// Of the branch's run.
    pub url: String,
    pub age: Duration,
    pub has_passed: bool,
    pub steps: Overlap,
    pub tests: Overlap,
}

/// Our failures, by whether the branch has them too. Those that could not be compared are in neither.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlap {
    pub shared: Vec<String>,
    pub new: Vec<String>,
}

impl Overlap {
    /// Nothing is called new unless `theirs` `is_complete`.
    pub fn of(ours: &[String], theirs: &[String], is_complete: bool) -> Self {
        let (shared, mut new): (_, Vec<_>) =
            ours.iter().cloned().partition(|it| theirs.contains(it));
        new.retain(|_| is_complete);
        Self { shared, new }
    }

    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.new.is_empty()
    }
}

impl Baseline {
    pub fn shares_any(&self) -> bool {
        !self.steps.shared.is_empty() || !self.tests.shared.is_empty()
    }

    pub fn has_new(&self) -> bool {
        self.has_passed || !self.steps.new.is_empty() || !self.tests.new.is_empty()
    }

    /// All that could be compared fails on the branch too.
    pub fn explains_all(&self) -> bool {
        self.shares_any() && !self.has_new()
    }

    /// One sentence of Markdown, which says whose problem it is.
    pub fn headline(&self) -> String {
        let branch = code(&self.branch);
        let age = match self.age.as_secs() / 86_400 {
            days @ 2.. => format!("{days} days"),
            _ => elapsed(Duration::from_secs(self.age.as_secs().max(60) / 60 * 60)),
        };
        let run = link(&format!("its run of {age} ago"), Some(&self.url));
        match (self.shares_any(), self.has_new()) {
            (true, false) => format!("**Also fails on {branch}**, in {run}."),
            (true, true) => {
                format!("**Partly new.** Also fails on {branch}, in {run}, but with less.")
            }
            _ if self.has_passed => format!("**New:** {branch} passed in {run}."),
            _ => format!("**New:** {branch} failed in another way, in {run}."),
        }
    }

    /// A list of what is shared and what is new. `tests` is how many of ours failed.
    pub(super) fn breakdown(&self, tests: usize) -> Option<String> {
        let shared = |kind| format!("{kind} that also fail on {}", code(&self.branch));
        let lists = [
            ("New failed steps".to_owned(), &self.steps.new),
            ("New failed tests".to_owned(), &self.tests.new),
            (shared("Steps"), &self.steps.shared),
            (shared("Tests"), &self.tests.shared),
        ];
        let lines = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(kind, names)| {
            format!(
                "- {kind}: {}",
                some_of(names.iter().map(|it| code(it)), MOST_NAMED, names.len())
            )
        });
        let left = tests.saturating_sub(self.tests.shared.len() + self.tests.new.len());
        let caveat = (left > 0).then(|| format!("- Failed tests that were not compared: {left}"));
        // Of a single step, the headline has said it all.
        let is_one_step = self.steps.shared.len() == 1 && !self.has_new() && tests == 0;
        (self.shares_any() && !is_one_step).then(|| Vec::from_iter(lines.chain(caveat)).join("\n"))
    }
}
