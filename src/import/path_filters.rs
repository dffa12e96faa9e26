//! Azure's path filters, where the deeper path wins, as patterns where the later one does.

use super::path_filter::{PathDoubt, PathFilter};
use crate::catalog::{WrittenPath, WrittenPaths};
use crate::changes::Changes;
use crate::text::quoted;

#[derive(Debug, Default)]
pub struct PathFilters {
    include: Vec<PathFilter>,
    exclude: Vec<PathFilter>,
}

impl PartialEq for PathFilters {
    fn eq(&self, other: &Self) -> bool {
        let same = |a: &[PathFilter], b: &[PathFilter]| {
            a.len() == b.len() && a.iter().all(|it| b.contains(it))
        };
        same(&self.include, &other.include) && same(&self.exclude, &other.exclude)
    }
}

impl PathFilters {
    pub fn everything() -> Self {
        Self { include: vec![PathFilter::default()], exclude: Vec::new() }
    }

    pub fn read(paths: &WrittenPaths, doubts: &mut Vec<PathDoubt>) -> Self {
        type ReadFilter = fn(&WrittenPath, &mut Vec<PathDoubt>) -> Option<PathFilter>;
        let mut list = |items: &[WrittenPath], read: ReadFilter| {
            let mut filters = Vec::new();
            for filter in items.iter().filter_map(|item| read(item, doubts)) {
                if !filters.contains(&filter) {
                    filters.push(filter);
                }
            }
            filters
        };
        let mut include = list(&paths.include, PathFilter::inclusion);
        let exclude = list(&paths.exclude, PathFilter::exclusion);
        if include.is_empty() {
            include.push(PathFilter::default());
        }
        include.retain(|filter| !exclude.contains(filter));
        Self { include, exclude }
    }

    /// At least the files of both: an exclusion stays only where the other side agrees with it.
    pub fn union(self, other: Self) -> Self {
        let mut union = Self::default();
        for (own, other) in [(&self, &other), (&other, &self)] {
            let agreed = |exclusion: &&PathFilter| {
                let is_unharmed = |inclusion: &PathFilter| {
                    !inclusion.overlaps(exclusion)
                        || exclusion.is_literal() && inclusion.depth() > exclusion.depth()
                };
                other.exclude.contains(exclusion) || other.include.iter().all(is_unharmed)
            };
            union.include.extend(own.include.iter().cloned());
            union.exclude.extend(own.exclude.iter().filter(agreed).cloned());
        }
        union
    }

    pub fn patterns(&self, files: &Changes, doubts: &mut Vec<PathDoubt>) -> Vec<String> {
        // At one depth, the more exact of two filters comes last.
        let mut ordered = Vec::new();
        for inclusion in &self.include {
            let depth = if self.is_outermost(inclusion) { 0 } else { inclusion.depth() };
            ordered.push(((depth, 1), inclusion, false));
        }
        for exclusion in &self.exclude {
            let place = if exclusion.is_literal() {
                (exclusion.depth(), 2)
            } else if exclusion.path.contains("**") {
                (exclusion.folders().count() + 1, 0)
            } else {
                (exclusion.depth(), 0)
            };
            ordered.push((place, exclusion, true));
        }
        ordered.sort_by_key(|(place, ..)| *place);

        let mut patterns: Vec<String> = Vec::new();
        for (index, &(_, filter, subtracts)) in ordered.iter().enumerate() {
            let meets = |(_, other, subtracts): &(_, &PathFilter, bool)| {
                !subtracts && other.overlaps(filter)
            };
            let written = if !subtracts {
                filter.widely(files, doubts)
            } else if ordered[..index].iter().any(meets) {
                filter.narrowly(doubts)
            } else {
                Vec::new()
            };
            let wildcard_after = ordered[index..].iter().find(|it| meets(it) && !it.1.is_literal());
            if let Some((_, winner, _)) = wildcard_after.filter(|_| subtracts) {
                let [winner, loser] = [&winner.path, &filter.path].map(|it| quoted(it));
                let text = format!(
                    "{winner} was taken to be deeper than the exclusion {loser}, so it wins"
                );
                doubts.push((filter.line, text));
            }
            patterns.retain(|earlier| !written.contains(earlier));
            patterns.extend(written);
        }
        patterns
    }

    /// Whether it is a plain folder that no exclusion holds, so that all of them apply within it.
    fn is_outermost(&self, inclusion: &PathFilter) -> bool {
        let holds = |exclusion: &PathFilter| exclusion.holds(inclusion);
        inclusion.is_literal() && (inclusion.depth() == 0 || !self.exclude.iter().any(holds))
    }
}
