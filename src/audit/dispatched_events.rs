//! The events on which the repository's workflows start the action.

use crate::text;
use crate::yaml::{self, Node, RepeatedKeys};

/// Azure's `trigger` only doubles our runs for the events that we dispatch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DispatchedEvents {
    pub pushes: bool,
    pub merge_groups: bool,
}

impl DispatchedEvents {
    /// From the workflows' contents. If none is seen to run the action for changes, any event may be dispatched.
    pub fn new<'a>(workflows: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut events = Vec::new();
        for bytes in workflows {
            let source = text::decode(bytes).0;
            let uses_us = |line: &str| line.contains("uses") && line.contains("dispatch-azure-ci");
            if source.lines().any(uses_us) {
                let document = yaml::parse(&source, RepeatedKeys::KeepFirst).ok().flatten();
                events.extend(
                    document.as_ref().and_then(|it| it.get("on")).map(names).unwrap_or_default(),
                );
            }
        }
        let has = |name: &str| events.iter().any(|event| event.starts_with(name));
        let is_known = has("pull_request") || has("push") || has("merge_group");
        Self { pushes: has("push") || !is_known, merge_groups: has("merge_group") || !is_known }
    }
}

/// `on` is a name, a list of names, or a map by name.
fn names(on: &Node) -> Vec<String> {
    match on.entries() {
        Some(entries) => entries.iter().map(|entry| entry.key.to_string()).collect(),
        None => on.items().iter().filter_map(Node::text).map(str::to_owned).collect(),
    }
}
