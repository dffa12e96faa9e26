//! A trigger's branch filter, and the patterns that stand for it.

use crate::matcher::{LeadingFolders, Matcher, Pattern, escape};
use crate::yaml::{Node, Value};

/// GitHub builds a merge group on the branch `gh-readonly-queue/TARGET/pr-N-SHA`.
const QUEUE_BRANCHES: &str = "gh-readonly-queue";

/// In Azure's syntax, where `*` also crosses `/`. Names lack `refs/heads/`.
#[derive(Clone, Debug, PartialEq)]
pub struct BranchFilter {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

impl Default for BranchFilter {
    fn default() -> Self {
        Self { include: vec!["*".to_owned()], exclude: Vec::new() }
    }
}

/// The included and the excluded items of a filter, which may be a bare list of inclusions.
pub fn both_lists(filter: &Node) -> [&[Node]; 2] {
    match filter.value {
        Value::Map(_) => {
            ["include", "exclude"].map(|key| filter.get(key).map_or(&[][..], Node::items))
        }
        _ => [filter.items(), &[]],
    }
}

impl BranchFilter {
    pub fn read(filter: &Node) -> Self {
        let [include, exclude] = both_lists(filter).map(|items| {
            Vec::from_iter(items.iter().filter(|item| !item.is_null()).filter_map(Node::text))
        });
        Self::new(&include, &exclude)
    }

    /// Leaves out what can match no branch: tags, other refs, and variables, which triggers cannot use.
    pub fn new(include: &[&str], exclude: &[&str]) -> Self {
        let names = |items: &[&str]| {
            let mut names: Vec<String> = Vec::new();
            for item in items.iter().map(|item| item.trim()) {
                let name = match item {
                    "refs/*" | "refs/heads*" | "**" => "*",
                    _ => item.strip_prefix("refs/heads/").unwrap_or(item),
                };
                let is_variable = ["$(", "${{", "$["].iter().any(|mark| name.contains(mark));
                let is_branch = !name.starts_with("refs/") && !is_variable;
                if is_branch && pattern(name).is_some() && !names.iter().any(|it| it == name) {
                    names.push(name.to_owned());
                }
            }
            names
        };
        let include = names(if include.is_empty() { &["*"] } else { include });
        Self { include, exclude: names(exclude) }.simplified()
    }

    fn simplified(mut self) -> Self {
        if self.include.iter().any(|name| name == "*") {
            self.include = vec!["*".to_owned()];
        }
        let excludes_all = self.exclude.iter().any(|name| name == "*");
        self.include.retain(|name| !excludes_all && !self.exclude.contains(name));
        self.exclude.retain(|name| self.include.iter().any(|other| may_overlap(name, other)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.include.is_empty()
    }

    /// Whether the two differ in no more than their order.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let same =
            |a: &[String], b: &[String]| a.len() == b.len() && a.iter().all(|it| b.contains(it));
        same(&self.include, &other.include) && same(&self.exclude, &other.exclude)
    }

    /// At least the branches of both: an exclusion stays only where the other side agrees with it.
    pub fn union(&self, other: &Self) -> Self {
        let (mut include, mut exclude) = (Vec::new(), Vec::new());
        for (own, other) in [(self, other), (other, self)] {
            let is_agreed = |name: &&String| {
                let takes_it = |inclusion: &String| match inclusion.contains(['*', '?']) {
                    true => may_overlap(name, inclusion),
                    false => Self::new(&[name], &[]).admits(inclusion),
                };
                other.exclude.contains(name) || !other.include.iter().any(takes_it)
            };
            include.extend(own.include.iter().map(String::as_str));
            exclude.extend(own.exclude.iter().filter(is_agreed).map(String::as_str));
        }
        if include.is_empty() { self.clone() } else { Self::new(&include, &exclude) }
    }

    /// Splits off the inclusions that name a merge queue's branches, as a filter on their targets.
    pub fn without_merge_queue(&self) -> (Self, Option<Self>) {
        let (queued, others): (Vec<_>, Vec<_>) =
            self.include.iter().cloned().partition(|name| name.starts_with(QUEUE_BRANCHES));
        let targets = Vec::from_iter(queued.iter().map(|name| {
            let rest = name.split_once('/').map_or("*", |(_, rest)| rest);
            let cut = rest.split_once("/pr-").map(|(target, _)| target);
            cut.unwrap_or(rest.trim_end_matches('*').trim_end_matches('/'))
        }));
        let targets = Vec::from_iter(targets.iter().map(|it| if it.is_empty() { "*" } else { it }));
        let mut exclude = self.exclude.clone();
        exclude.retain(|name| !name.starts_with(QUEUE_BRANCHES));
        let rest = Self { include: others, exclude }.simplified();
        (rest, (!targets.is_empty()).then(|| Self::new(&targets, &[])))
    }

    /// Whether some branch of both this and `among` is none of `other`'s. Each pattern is tried as a name.
    pub fn exceeds(&self, other: &Self, among: &Self) -> bool {
        let mut names = among.include.iter().chain(&self.include).chain(&other.exclude);
        names.any(|name| self.admits(name) && among.admits(name) && !other.admits(name))
    }

    pub fn admits_merge_queue(&self) -> bool {
        self.admits(&format!("{QUEUE_BRANCHES}/main/pr-1-0"))
    }

    pub fn admits(&self, branch: &str) -> bool {
        let patterns = self.patterns();
        let parsed = Vec::from_iter(patterns.iter().flat_map(|text| Pattern::parse(text, 0)));
        *self == Self::default()
            || Matcher::new([&parsed[..]], LeadingFolders::DoNotMatch).is_match(branch)
    }

    /// For `when.branches`, where no pattern means every branch.
    pub fn patterns(&self) -> Vec<String> {
        if *self == Self::default() {
            return Vec::new();
        }
        let exclusions =
            self.exclude.iter().filter_map(|name| Some(format!("!{}", pattern(name)?)));
        self.include.iter().filter_map(|name| pattern(name)).chain(exclusions).collect()
    }
}

fn pattern(name: &str) -> Option<String> {
    let mut pattern = String::new();
    for (index, piece) in escape(name).split('*').enumerate() {
        pattern.push_str(if index == 0 || pattern.ends_with('*') { "" } else { "**" });
        pattern.push_str(piece);
    }
    let is_usable =
        [&pattern, &format!("!{pattern}")].iter().all(|it| Pattern::parse(it, 0).is_ok());
    // `escape` falls back to a wildcard for characters that no branch can have.
    (is_usable && !name.contains(['\\', ' ', '[', '^', ':'])).then_some(pattern)
}

/// Whether some branch might match both, judged by the text before any wildcard.
fn may_overlap(a: &str, b: &str) -> bool {
    let reaches = |wide: &str, other: &str| {
        wide.find(['*', '?']).is_some_and(|wildcard| other.starts_with(&wide[..wildcard]))
    };
    a == b || reaches(a, b) || reaches(b, a)
}
