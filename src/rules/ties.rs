//! The names that components use for one another, resolved into a graph.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::component::Component;
use super::template::Placeholder;
use super::values::{self, Read};
use crate::diagnostic::{Diagnostic, Span};
use crate::graph::{ComponentId, Graph, Tie, Towards};
use crate::text::{quoted, suggestion};
use crate::yaml::{Entry, Node};

pub struct Ties<'a> {
    pub components: &'a [Component],
    pub ids: &'a HashMap<String, ComponentId>,
    pub entries: &'a [Entry],
    pub defaults: Option<&'a Node>,
}

impl Ties<'_> {
    pub fn graph(&self) -> Read<Graph> {
        let mut ties = Vec::new();
        for (id, component) in self.components.iter().enumerate() {
            let lists = [
                ("needs", &component.needs, Tie::Needs),
                ("builds", &component.builds, Tie::BuiltBy),
                ("after", &component.after, Tie::After),
            ];
            for (key, names, tie) in lists {
                for name in names {
                    let other =
                        self.resolve(name, || self.span_of(id, key, |text| text == name))?;
                    ties.push(if tie == Tie::BuiltBy {
                        (id, other, tie)
                    } else {
                        (other, id, tie)
                    });
                }
            }
        }
        let graph =
            Graph::new(self.components.len(), ties).map_err(|cycle| self.describe(&cycle))?;
        self.check_run_ids(&graph)?;
        Ok(graph)
    }

    fn resolve(&self, name: &str, span: impl Fn() -> Span) -> Read<ComponentId> {
        self.ids.get(name).copied().ok_or_else(|| {
            let names = self.components.iter().map(|component| component.name.as_str());
            let help = if name.contains(',') {
                "write several names as a list: [a, b]".to_owned()
            } else {
                suggestion(name, names)
            };
            Diagnostic::at(span(), format!("unknown component {}", quoted(name))).help(help)
        })
    }

    /// Where a component's `key` holds the wanted text, or else the component's name.
    fn span_of(&self, id: ComponentId, key: &str, is_wanted: impl Fn(&str) -> bool) -> Span {
        let entry = &self.entries[id];
        let node = entry.value.get(key).or(self.defaults.and_then(|defaults| defaults.get(key)));
        let in_map =
            node.and_then(Node::entries).unwrap_or_default().iter().map(|entry| &entry.value);
        let found = values::items(node)
            .iter()
            .chain(in_map)
            .find(|item| item.text().is_some_and(&is_wanted));
        found.map_or(entry.key_span, |item| item.span)
    }

    fn describe(&self, cycle: &[ComponentId]) -> Diagnostic {
        let links = cycle.iter().zip(cycle.iter().cycle().skip(1)).map(|(&down, &up)| {
            let (down, up) = (&self.components[down], &self.components[up]);
            let verb = match (down.needs.contains(&up.name), down.after.contains(&up.name)) {
                (true, _) => "needs",
                (_, true) => "runs after",
                _ => "is built by",
            };
            format!("{} {verb} {}", quoted(&down.name), quoted(&up.name))
        });
        let span = cycle.first().map(|&id| self.entries[id].key_span).unwrap_or_default();
        Diagnostic::at(
            span,
            format!(
                "the components form a cycle: {}",
                crate::text::some_of(links, 12, cycle.len())
            ),
        )
        .help("remove one of these ties")
    }

    /// A run's id exists only for those that wait for it.
    fn check_run_ids(&self, graph: &Graph) -> Read<()> {
        let span = |id, name: &str| {
            self.span_of(id, "parameters", |text| text.contains(&format!("needs.{name}.run-id")))
        };
        let mut indirect_users: BTreeMap<ComponentId, BTreeSet<ComponentId>> = BTreeMap::new();
        for (id, component) in
            self.components.iter().enumerate().filter(|(_, component)| component.job.is_some())
        {
            for placeholder in component.placeholders() {
                let Placeholder::RunId(name) = placeholder else { continue };
                let upstream = self.resolve(name, || span(id, name))?;
                if !component.needs.contains(name) && !component.after.contains(name) {
                    indirect_users.entry(upstream).or_default().insert(id);
                }
            }
        }
        for (upstream, users) in indirect_users {
            let waits = graph.reach([upstream], Tie::Needs, Towards::Downstream);
            if let Some(&id) = users.iter().find(|&&id| id == upstream || !waits[id]) {
                let (user, name) = (&self.components[id].name, &self.components[upstream].name);
                let message = format!(
                    "{} uses the run id of {}, but does not wait for it",
                    quoted(user),
                    quoted(name)
                );
                return Err(
                    Diagnostic::at(span(id, name), message).help("add it to `needs` or `after`")
                );
            }
        }
        Ok(())
    }
}
