//! A component's conditions on the event, the branch and the labels.

use super::budget::Budget;
use super::event::{Event, Occasion};
use super::syntax::WhenKeys;
use super::values::{self, Read};
use crate::diagnostic::Diagnostic;
use crate::matcher::{LeadingFolders, Matcher, Pattern};
use crate::yaml::Node;

/// An empty list is no condition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct When {
    events: Vec<Event>,
    branches: Vec<Pattern>,
    labels: Vec<String>,
    unless_labels: Vec<String>,
}

impl When {
    pub(super) fn read(node: &Node, budget: &mut Budget) -> Read<Self> {
        let keys = WhenKeys::read(node)?;
        if let Some(empty) = [keys.events, keys.branches, keys.labels]
            .into_iter()
            .flatten()
            .find(|list| list.items().is_empty())
        {
            return Err(Diagnostic::at(empty.span, "an empty condition never holds")
                .help("remove it, or use `disabled` to turn the component off"));
        }
        Ok(Self {
            events: values::items(keys.events)
                .iter()
                .map(|item| values::choice(item, &Event::NAMES))
                .collect::<Read<_>>()?,
            branches: values::patterns(keys.branches, budget)?,
            labels: values::names(keys.labels, "a label")?,
            unless_labels: values::names(keys.unless_labels, "a label")?,
        })
    }

    /// Whether these conditions are sure to hold whenever `other` does.
    pub(super) fn follows_from(&self, other: &Self) -> bool {
        fn allows_all<T: PartialEq>(ours: &[T], theirs: &[T]) -> bool {
            ours.is_empty() || !theirs.is_empty() && theirs.iter().all(|it| ours.contains(it))
        }
        let subtracts = self.branches.iter().any(|pattern| pattern.subtracts);
        allows_all(&self.events, &other.events)
            && allows_all(&self.labels, &other.labels)
            && (self.branches == other.branches
                || !subtracts && allows_all(&self.branches, &other.branches))
            && self.unless_labels.iter().all(|label| other.unless_labels.contains(label))
    }

    /// Empty if any event will do.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// False only if the two plainly exclude each other.
    pub fn may_hold_with(&self, other: &Self) -> bool {
        let share_no_event = !self.events.is_empty()
            && !other.events.is_empty()
            && !self.events.iter().any(|event| other.events.contains(event));
        !share_no_event && !self.is_ruled_out_by(other) && !other.is_ruled_out_by(self)
    }

    /// Whether `other` refuses each label that this asks for, or each branch that it names in full.
    fn is_ruled_out_by(&self, other: &Self) -> bool {
        let is_refused = |label: &String| {
            other.unless_labels.iter().any(|refused| refused.to_lowercase() == label.to_lowercase())
        };
        let mut allowed = Matcher::new([&other.branches[..]], LeadingFolders::DoNotMatch);
        let is_elsewhere = |branch: &Pattern| {
            branch.subtracts
                || !branch.text.contains(['*', '?', '[', '{']) && !allowed.is_match(&branch.text)
        };
        !self.labels.is_empty() && self.labels.iter().all(is_refused)
            || self.reads_branch() && other.reads_branch() && self.branches.iter().all(is_elsewhere)
    }

    pub fn reads_branch(&self) -> bool {
        !self.branches.is_empty()
    }

    /// Every condition, in words.
    pub fn conditions(&self) -> impl Iterator<Item = String> {
        let conditions = [
            ("runs only on", Vec::from_iter(self.events.iter().map(|event| event.name()))),
            ("runs only for the branches", self.branches.iter().map(|it| &*it.text).collect()),
            ("runs only with one of the labels", self.labels.iter().map(|it| &**it).collect()),
            ("is skipped by the labels", self.unless_labels.iter().map(|it| &**it).collect()),
        ];
        let given = conditions.into_iter().filter(|(_, words)| !words.is_empty());
        given.map(|(phrase, words)| format!("{phrase} {}", words.join(", ")))
    }

    /// The first condition that does not hold, in words.
    pub fn unmet(&self, occasion: &Occasion) -> Option<String> {
        // GitHub's labels ignore case.
        let is_set = |label: &&String| {
            occasion.labels.iter().any(|set| set.to_lowercase() == label.to_lowercase())
        };
        if !self.events.is_empty() && !self.events.contains(&occasion.event) {
            return Some(format!(
                "runs only on {}",
                Vec::from_iter(self.events.iter().map(|event| event.name())).join(", ")
            ));
        }
        if !self.branches.is_empty()
            && !Matcher::new([&self.branches[..]], LeadingFolders::DoNotMatch)
                .is_match(&occasion.branch)
        {
            return Some(format!("does not run for the branch {}", occasion.branch));
        }
        if !self.labels.is_empty() && !self.labels.iter().any(|label| is_set(&label)) {
            return Some(format!("runs only with the label {}", self.labels.join(" or ")));
        }
        self.unless_labels.iter().find(is_set).map(|label| format!("skipped by the label {label}"))
    }
}
