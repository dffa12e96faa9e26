//! What a plan is asked for.

use crate::changes::Changes;
use crate::graph::ComponentId;
use crate::rules::{Occasion, Rules, RulesChange};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// `None` when there is no diff to go by, which selects everything.
    pub changes: Option<&'a Changes>,
    /// The rules file's names in the repository: more than one if it lies behind a symlink.
    pub rules_paths: &'a [String],
    pub rules_change: Option<&'a RulesChange>,
    /// Components that count as changed.
    pub requested: &'a [ComponentId],
    pub occasion: &'a Occasion,
}

/// Reads names separated by commas, lines or spaces, or `all`.
pub fn requested(rules: &Rules, names: &str) -> Result<Vec<ComponentId>, String> {
    let mut ids = std::collections::BTreeSet::new();
    let mut rest = names.trim_start_matches(is_separator);
    while !rest.is_empty() {
        // A name may hold separators itself, so the longest known one wins.
        let ends = rest.match_indices(is_separator).map(|(at, _)| at).take(16).chain([rest.len()]);
        let candidates: Vec<&str> = ends.map(|end| &rest[..end]).collect();
        let name =
            candidates.iter().rfind(|name| rules.id_of(name).is_some()).unwrap_or(&candidates[0]);
        match rules.find(name) {
            Err(_) if *name == "all" => ids.extend(0..rules.components.len()),
            found => _ = ids.insert(found?),
        }
        rest = rest[name.len()..].trim_start_matches(is_separator);
    }
    Ok(Vec::from_iter(ids))
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}
