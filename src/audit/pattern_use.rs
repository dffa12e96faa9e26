//! The rules' patterns, held against a repository's files.

use std::collections::{BTreeMap, HashSet};

use crate::changes::{Changes, normalise};
use crate::matcher::{LeadingFolders, Matcher, Pattern};
use crate::rules::{Rules, Unowned};
use crate::text::nearest;

#[derive(Debug)]
pub struct PatternAudit<'a> {
    /// In the order of their lines.
    pub idle: Vec<IdlePattern<'a>>,
    /// Files, and folders in which every file is unowned or ignored, with their number of files.
    pub unowned: BTreeMap<&'a str, usize>,
}

/// A pattern that makes no difference to any file.
#[derive(Debug)]
pub struct IdlePattern<'a> {
    pub pattern: &'a Pattern,
    /// A component's name, `ignore` or `run-all`.
    pub owner: &'a str,
    pub cause: IdleCause,
}

/// How far a pattern got with the file that took it furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IdleCause {
    NoMatch,
    /// An exclusion of files that no earlier pattern includes.
    NothingToExclude,
    /// A later pattern of the other sign matches the same files.
    Overruled,
    OnlyIgnoredFiles,
}

/// The most that any list says about a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FileClaim {
    Unknown,
    Excluded,
    Held,
}

/// Every pattern of some lists, each matched on its own.
struct PatternUsage<'a> {
    patterns: Vec<(usize, &'a str, &'a Pattern)>,
    matcher: Matcher<'a>,
    /// `None` once the pattern has made a difference.
    causes: Vec<Option<IdleCause>>,
}

impl<'a> PatternUsage<'a> {
    fn new(lists: impl Iterator<Item = (&'a str, &'a [Pattern])>, leading: LeadingFolders) -> Self {
        let patterns = Vec::from_iter(lists.enumerate().flat_map(|(list, (owner, patterns))| {
            patterns.iter().map(move |pattern| (list, owner, pattern))
        }));
        let singly = patterns.iter().map(|(.., pattern)| std::slice::from_ref(*pattern));
        let matcher = Matcher::new(singly, leading);
        Self { causes: vec![Some(IdleCause::NoMatch); patterns.len()], patterns, matcher }
    }

    fn record(&mut self, path: &str, is_ignored: bool) -> FileClaim {
        let mut claim = FileClaim::Unknown;
        let hits = self.matcher.decide(path);
        for hits in hits.chunk_by(|a, b| self.patterns[a.list].0 == self.patterns[b.list].0) {
            let is_excluded = hits.last().is_some_and(|hit| hit.subtracts);
            let mut was_included = false;
            for hit in hits {
                let cause = match hit.subtracts {
                    true if !was_included => Some(IdleCause::NothingToExclude),
                    subtracts if subtracts != is_excluded => Some(IdleCause::Overruled),
                    false if is_ignored => Some(IdleCause::OnlyIgnoredFiles),
                    _ => None,
                };
                let known = &mut self.causes[hit.list];
                *known = known.zip(cause).map(|(known, cause)| known.max(cause));
                was_included |= !hit.subtracts;
            }
            if was_included {
                claim = claim.max(if is_excluded { FileClaim::Excluded } else { FileClaim::Held });
            }
        }
        claim
    }

    fn idle(self) -> impl Iterator<Item = IdlePattern<'a>> {
        let causes = self.patterns.into_iter().zip(self.causes);
        causes.filter_map(|((_, owner, pattern), cause)| {
            Some(IdlePattern { pattern, owner, cause: cause? })
        })
    }
}

impl<'a> PatternAudit<'a> {
    /// As in a plan, the rules file is never ignored and never unowned.
    pub fn new(rules: &'a Rules, files: &'a Changes, rules_paths: &[String]) -> Self {
        let ignore = [("ignore", &rules.settings.ignore[..])];
        let mut ignoring = PatternUsage::new(ignore.into_iter(), LeadingFolders::DoNotMatch);
        let paths = rules.components.iter().map(|it| (it.name.as_str(), &it.paths[..]));
        let lists = paths.chain([("run-all", &rules.settings.run_all[..])]);
        let mut selecting = PatternUsage::new(lists, LeadingFolders::Match);
        let mut strays = Vec::new();
        let mut owned_folders = HashSet::new();
        // An excluded file is unowned too, but under `skip` that is just what its author wanted.
        let skips = rules.settings.unowned == Unowned::Skip;
        let enough = if skips { FileClaim::Excluded } else { FileClaim::Held };
        for path in files.paths() {
            let is_rules = rules_paths.iter().any(|name| name == path);
            let is_ignored = ignoring.record(path, false) == FileClaim::Held && !is_rules;
            let is_owned = selecting.record(path, is_ignored) >= enough || is_rules;
            match (is_ignored, is_owned) {
                (true, _) => {}
                (false, true) => owned_folders.extend(folders_of(path)),
                (false, false) => strays.push(path),
            }
        }
        let mut unowned = BTreeMap::new();
        for paths in strays.chunk_by(|a, b| group(a, &owned_folders) == group(b, &owned_folders)) {
            let name = if let [only] = paths { only } else { group(paths[0], &owned_folders) };
            unowned.insert(name, paths.len());
        }
        let mut idle = Vec::from_iter(ignoring.idle().chain(selecting.idle()));
        idle.sort_by_key(|idle| idle.pattern.line);
        Self { idle, unowned }
    }

    pub fn is_clean(&self) -> bool {
        self.idle.is_empty() && self.unowned.is_empty()
    }
}

/// Each with its final slash, outermost first.
fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

fn group<'a>(path: &'a str, owned_folders: &HashSet<&str>) -> &'a str {
    folders_of(path).find(|folder| !owned_folders.contains(folder)).unwrap_or(path)
}

/// The pattern with its first folder that does not exist respelled, if one that exists is close.
pub fn respelled(pattern: &Pattern, files: &Changes) -> Option<String> {
    let body = normalise(pattern.text.trim_start_matches('!'));
    let mut start = 0;
    for segment in body.split('/').take_while(|segment| !segment.contains(['*', '?', '[', '{'])) {
        let (before, after) = (&body[..start], &body[start + segment.len()..]);
        let beneath = files.paths().filter_map(|path| path.strip_prefix(before)?.split('/').next());
        let mut names = Vec::from_iter(beneath);
        names.dedup();
        if !names.contains(&segment) {
            let sign = if pattern.subtracts { "!" } else { "" };
            return nearest(segment, names).map(|name| format!("{sign}{before}{name}{after}"));
        }
        start += segment.len() + 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(top: &str, paths: &str) -> Rules {
        Rules::parse("", format!("{top}\ncomponents: {{c: {{paths: {paths}}}}}").as_bytes())
            .unwrap()
    }

    #[test]
    fn each_way_of_making_no_difference_is_told_apart() {
        let files = Changes::new(["a/x", "a/docs/x", "a/n.md", "b/x", "ext/z"]).unwrap();
        for (paths, expected) in [
            ("[a, '!a/docs', '!a/docs/x', '!a/*.md', ext/z/src/**]", &[][..]),
            (
                "[a, gone, '!a/gone']",
                &[("gone", IdleCause::NoMatch), ("!a/gone", IdleCause::NoMatch)],
            ),
            ("[a, '!b']", &[("!b", IdleCause::NothingToExclude)]),
            ("['!a/docs', a]", &[("!a/docs", IdleCause::NothingToExclude)]),
            ("[a, '!a/docs', a/docs/x]", &[("!a/docs", IdleCause::Overruled)]),
            ("[a/docs/x, a, '!a/docs']", &[("a/docs/x", IdleCause::Overruled)]),
            ("[a/n.md]", &[("a/n.md", IdleCause::OnlyIgnoredFiles)]),
        ] {
            let rules = rules("ignore: '**/*.md'", paths);
            let idle = PatternAudit::new(&rules, &files, &[]).idle;
            let found = Vec::from_iter(idle.iter().map(|it| (&*it.pattern.text, it.cause)));
            assert_eq!(found, expected, "{paths}");
        }
    }

    #[test]
    fn unowned_files_are_grouped_by_their_outermost_unowned_folder() {
        let files =
            ["a/owned", "a/stray", "a/b/1", "a/b/c/2", "d/only", "e/1", "e/2", "e/n.md", "r"];
        let files = Changes::new(files).unwrap();
        let rules = rules("ignore: '**.md'", "a/owned");
        let unowned = Vec::from_iter(PatternAudit::new(&rules, &files, &["r".into()]).unowned);
        assert_eq!(unowned, [("a/b/", 2), ("a/stray", 1), ("d/only", 1), ("e/", 2)]);
    }

    #[test]
    fn an_excluded_file_is_reported_only_if_being_unowned_has_an_effect() {
        let files = Changes::new(["a/x", "a/docs/x"]).unwrap();
        for (policy, is_clean) in [("skip", true), ("run-all", false), ("fail", false)] {
            let rules = rules(&format!("unowned: {policy}"), "[a, '!a/docs']");
            assert_eq!(PatternAudit::new(&rules, &files, &[]).is_clean(), is_clean, "{policy}");
        }
    }

    #[test]
    fn a_mistyped_folder_is_respelled() {
        let files = Changes::new(["libs/core/x.c", "libs/net/x.c"]).unwrap();
        let respell = |text| respelled(&Pattern::parse(text, 1).unwrap(), &files);
        assert_eq!(respell("!/libs/Core/*.c").as_deref(), Some("!libs/core/*.c"));
        assert_eq!(respell("libs/zzz"), None);
        assert_eq!(respell("libs/core/*.h"), None);
    }
}
