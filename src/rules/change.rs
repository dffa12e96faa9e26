//! What an edit of the rules file changed.

use std::rc::Rc;

use super::file::Rules;
use crate::graph::ComponentId;
use crate::yaml::{Node, Value};

#[derive(Debug, Default)]
pub struct RulesChange {
    /// A top-level key changed, or there is nothing to compare with.
    pub affects_all: bool,
    /// Components that are new or defined differently.
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// The rules before the edit.
    pub earlier: Option<Rules>,
    /// The rules after the edit, where those are not the ones in force.
    pub proposed: Option<Rc<Rules>>,
}

impl RulesChange {
    /// `earlier` is `None` when that file is missing, broken or unknown. `proposed` is `None` when
    /// the edited rules are in force, and is given when the target branch's are.
    pub fn new(earlier: Option<Rules>, in_force: &Rules, proposed: Option<Rules>) -> Self {
        let difference = Self::between(earlier.as_ref(), proposed.as_ref().unwrap_or(in_force));
        Self { earlier, proposed: proposed.map(Rc::new), ..difference }
    }

    /// For changes that leave the rules file alone, where it is not the one in force.
    pub fn unedited(proposed: Option<Rc<Rules>>) -> Self {
        Self { proposed, ..Self::default() }
    }

    /// The versions besides the one in force. Their owners and edges count as well.
    pub fn other_versions(&self) -> impl Iterator<Item = &Rules> {
        self.earlier.iter().chain(self.proposed.as_deref())
    }

    /// The components of any one version that the edit adds, redefines or removes.
    pub fn edited_in(&self, version: &Rules) -> impl Iterator<Item = ComponentId> {
        self.changed.iter().chain(&self.removed).filter_map(|name| version.id_of(name))
    }

    fn between(old: Option<&Rules>, new: &Rules) -> Self {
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
            ..Self::default()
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
