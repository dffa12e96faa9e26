//! Which of many pattern lists a path belongs to.
//!
//! Patterns share a tree of their segments, so a path only meets those that agree with it so far.
//! That also holds beneath a `**`, where an index of literal prefixes alone would not help.

mod escaping;
mod pattern;
#[cfg(test)]
mod tests;
mod wildcard;
mod wildcard_set;

use std::collections::HashMap;

pub use escaping::{WILDCARDS, escape, exactly};
pub use pattern::Pattern;
use pattern::Segment;
use wildcard::Wildcard;
use wildcard_set::WildcardSet;

/// Whether a path that is a literal leading folder of a pattern matches it, as a moved submodule does.
#[derive(Clone, Copy, PartialEq)]
pub enum LeadingFolders {
    Match,
    DoNotMatch,
}

/// The pattern that has the last word on a path within one list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub list: usize,
    pub pattern: usize,
    pub subtracts: bool,
}

#[derive(Default)]
struct TreeNode<'a> {
    literals: HashMap<&'a str, usize>,
    wildcards: WildcardSet,
    any_depth: Option<usize>,
    /// True beneath a `**`, which can take one more segment and stay here.
    repeats: bool,
    ending_here: Vec<Hit>,
    covering_beneath: Vec<Hit>,
}

pub struct Matcher<'a> {
    nodes: Vec<TreeNode<'a>>,
    leading_folders: LeadingFolders,
    // Kept between paths to spare allocations.
    current: Vec<usize>,
    next: Vec<usize>,
    hits: Vec<Hit>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(
        lists: impl IntoIterator<Item = &'a [Pattern]>,
        leading_folders: LeadingFolders,
    ) -> Self {
        let nodes = vec![TreeNode::default()];
        let mut matcher = Self {
            nodes,
            leading_folders,
            current: Vec::new(),
            next: Vec::new(),
            hits: Vec::new(),
            steps: 0,
        };
        let mut known_wildcards = HashMap::new();
        for (list, patterns) in lists.into_iter().enumerate() {
            for (index, pattern) in patterns.iter().enumerate() {
                let hit = Hit { list, pattern: index, subtracts: pattern.subtracts };
                for segments in &pattern.alternatives {
                    matcher.insert(segments, hit, &mut known_wildcards);
                }
            }
        }
        matcher
    }

    fn insert(
        &mut self,
        segments: &'a [Segment],
        hit: Hit,
        known_wildcards: &mut HashMap<(usize, &'a Wildcard), usize>,
    ) {
        let (steps, ends_here, covers_beneath) = match segments {
            [steps @ .., Segment::AnyDepth] => (steps, false, true),
            [.., Segment::Literal(_)] => (segments, true, true),
            _ => (segments, true, false),
        };
        let mut at = 0;
        for step in steps {
            let fresh = self.nodes.len();
            let node = &mut self.nodes[at];
            at = match step {
                Segment::Literal(name) => *node.literals.entry(name).or_insert(fresh),
                Segment::AnyDepth => *node.any_depth.get_or_insert(fresh),
                Segment::Wildcard(wildcard) => {
                    *known_wildcards.entry((at, wildcard)).or_insert_with(|| {
                        node.wildcards.push(wildcard.clone(), fresh);
                        fresh
                    })
                }
            };
            if at == fresh {
                self.nodes
                    .push(TreeNode { repeats: *step == Segment::AnyDepth, ..TreeNode::default() });
            }
        }
        self.nodes[at].ending_here.extend(ends_here.then_some(hit));
        self.nodes[at].covering_beneath.extend(covers_beneath.then_some(hit));
    }

    /// For each list that has a pattern for `path`, the last such pattern.
    pub fn decide(&mut self, path: &str) -> &[Hit] {
        self.hits.clear();
        self.next.clear();
        self.next.push(0);
        let mut literal_walk = Some(0);
        for name in path.split('/') {
            if self.next.is_empty() {
                literal_walk = None;
                break;
            }
            std::mem::swap(&mut self.current, &mut self.next);
            self.next.clear();
            for index in 0..self.current.len() {
                self.current.extend(self.nodes[self.current[index]].any_depth);
            }
            self.current.sort_unstable();
            self.current.dedup();
            let walked = literal_walk.take();
            for &at in &self.current {
                let node = &self.nodes[at];
                self.hits.extend_from_slice(&node.covering_beneath);
                let literal = node.literals.get(name).copied();
                if walked == Some(at) {
                    literal_walk = literal;
                }
                self.next.extend(literal);
                self.next.extend(node.repeats.then_some(at));
                // Trying a wildcard takes several times as long as following a plain name.
                let tried = node.wildcards.matching(name, &mut self.next);
                self.steps += 4 + tried * (8 + name.len() / 8);
            }
        }
        for &at in &self.next {
            self.hits.extend_from_slice(&self.nodes[at].ending_here);
        }
        if let (Some(folder), LeadingFolders::Match) = (literal_walk, self.leading_folders) {
            self.select_all_beneath(folder);
        }
        self.steps += 4 * self.hits.len();
        self.hits.sort_unstable_by_key(|hit| (hit.list, std::cmp::Reverse(hit.pattern)));
        self.hits.dedup_by_key(|hit| hit.list);
        &self.hits
    }

    fn select_all_beneath(&mut self, folder: usize) {
        self.current.clear();
        self.current.push(folder);
        while let Some(at) = self.current.pop() {
            let node = &self.nodes[at];
            let hits = node.ending_here.iter().chain(&node.covering_beneath);
            self.hits.extend(hits.filter(|hit| !hit.subtracts));
            self.current.extend(
                node.literals
                    .values()
                    .copied()
                    .chain(node.wildcards.values())
                    .chain(node.any_depth),
            );
        }
    }

    /// A measure of the work that it has done so far.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The lists that hold `path`.
    pub fn lists_with(&mut self, path: &str) -> impl Iterator<Item = usize> {
        self.decide(path).iter().filter(|hit| !hit.subtracts).map(|hit| hit.list)
    }

    pub fn is_match(&mut self, path: &str) -> bool {
        self.lists_with(path).next().is_some()
    }
}
