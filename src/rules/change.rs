//! What an edit of the rules file changed.

use super::file::Rules;
use crate::yaml::{Node, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RulesChange {
    /// A top-level key changed, or there is nothing to compare with.
    pub affects_all: bool,
    /// Components that are new or defined differently.
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl RulesChange {
    /// `old` is `None` when the earlier file is missing, broken or unknown.
    pub fn between(old: Option<&Rules>, new: &Rules) -> Self {
        let Some(old) = old else {
            return Self { affects_all: true, ..Self::default() };
        };
        let changed = new.components.iter().filter(|component| {
            old.id_of(&component.name).is_none_or(|id| old.components[id] != **component)
        });
        let removed =
            old.components.iter().filter(|component| new.id_of(&component.name).is_none());
        let same_defaults = match (&old.defaults, &new.defaults) {
            (Some(old), Some(new)) => same(old, new),
            (old, new) => {
                old.iter().chain(new).all(|node| node.entries().is_some_and(<[_]>::is_empty))
            }
        };
        Self {
            affects_all: old.settings != new.settings || !same_defaults,
            changed: changed.map(|component| component.name.clone()).collect(),
            removed: removed.map(|component| component.name.clone()).collect(),
        }
    }
}

/// Equal but for layout, quoting and the order of keys.
fn same(left: &Node, right: &Node) -> bool {
    fn sorted(entries: &[crate::yaml::Entry]) -> Vec<&crate::yaml::Entry> {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| &entry.key);
        entries
    }
    match (&left.value, &right.value) {
        (Value::Scalar { .. }, Value::Scalar { .. }) => left.text() == right.text(),
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| same(a, b))
        }
        (Value::Map(left), Value::Map(right)) => {
            left.len() == right.len()
                && sorted(left)
                    .into_iter()
                    .zip(sorted(right))
                    .all(|(a, b)| a.key == b.key && same(&a.value, &b.value))
        }
        _ => false,
    }
}
