//! The names that components use for one another, resolved into a graph.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::component::Component;
use super::job::Job;
use super::template::Placeholder;
use super::values::{self, Read};
use crate::diagnostic::{Diagnostic, Span};
use crate::graph::{ComponentId, EdgeKind, Graph, Towards};
use crate::text::{quoted, suggestion};
use crate::yaml::{Entry, Node};

pub struct Resolver<'a> {
    pub components: &'a [Component],
    pub ids: &'a HashMap<String, ComponentId>,
    pub entries: &'a [Entry],
    pub defaults: Option<&'a Node>,
}

impl Resolver<'_> {
    pub fn graph(&self) -> Read<Graph> {
        let mut edges = Vec::new();
        for (id, component) in self.components.iter().enumerate() {
            let resolve =
                |key, name: &str| self.resolve(name, || self.span_of(id, key, |text| text == name));
            for name in component.artifacts_from.values() {
                self.check_artifact_source(id, resolve("artifacts-from", name)?)?;
            }
            for name in &component.ignore_uses {
                resolve("ignore-uses", name)?;
            }
            let lists = [
                ("needs", &component.needs, EdgeKind::Needs),
                ("builds", &component.builds, EdgeKind::BuiltBy),
                ("after", &component.after, EdgeKind::After),
                ("uses", &component.uses, EdgeKind::Uses),
            ];
            for (key, names, kind) in lists {
                for name in names {
                    let other = resolve(key, name)?;
                    edges.push(match kind {
                        EdgeKind::BuiltBy => (id, other, kind),
                        _ => (other, id, kind),
                    });
                }
            }
        }
        let graph =
            Graph::new(self.components.len(), edges).map_err(|cycle| self.describe(&cycle))?;
        self.check_run_ids(&graph)?;
        self.check_selectable_names(&graph)?;
        Ok(graph)
    }

    /// Without one run to pin it to, a resource downloads the newest artifacts of any branch.
    fn check_artifact_source(&self, id: ComponentId, source: ComponentId) -> Read<()> {
        let user = &self.components[id];
        let source = &self.components[source];
        let can_run = user.job.is_some() && user.disabled.is_none();
        let (fault, help) = if !matches!(source.job, Some(Job::Pipeline(_))) {
            ("has no Azure pipeline", "name the component whose pipeline publishes them")
        } else if source.matrix.is_some() {
            ("has a matrix, so no single run", "use `needs`, and pass `${{ needs.NAME.run-id }}`")
        } else if can_run && source.disabled.is_some() {
            ("is disabled", "disable both components, or neither")
        } else if can_run && !source.when.follows_from(&user.when) {
            (
                "has a `when` that may keep it from running",
                "give this component those conditions too",
            )
        } else {
            return Ok(());
        };
        let span = self.span_of(id, "artifacts-from", |text| text == source.name);
        let message = format!(
            "{} has `artifacts-from` {}, which {fault}",
            quoted(&user.name),
            quoted(&source.name)
        );
        Err(Diagnostic::at(span, message).help(help))
    }

    /// `${{ selected }}` joins names by commas, so a name with a comma would be read as two.
    fn check_selectable_names(&self, graph: &Graph) -> Read<()> {
        let all = || self.components.iter().enumerate();
        let readers = all().filter(|(_, it)| it.job.is_some() && it.reads_selection());
        let kinds = EdgeKind::CARRIES_CHANGES;
        let above = readers.flat_map(|(id, _)| graph.neighbours(id, kinds, Towards::Upstream));
        let reached = graph.reach(above, kinds, Towards::Upstream);
        match all().find(|&(id, component)| reached[id] && component.name.contains(',')) {
            Some((id, _)) => Err(Diagnostic::at(
                self.entries[id].key_span,
                "`${{ selected }}` joins names by commas, and this name holds one",
            )
            .help("rename this component")),
            None => Ok(()),
        }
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
        .help("remove one of these edges, or make it `uses`, for which nothing waits")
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
            let waits = graph.reach([upstream], EdgeKind::WAITS_FOR_PASS, Towards::Downstream);
            if let Some(&id) = users.iter().find(|&&id| id == upstream || !waits[id]) {
                let user = &self.components[id].name;
                let name = &self.components[upstream].name;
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
