//! The rules file as a whole: its top-level keys, its components and their graph.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use super::budget::Budget;
use super::choices::Unowned;
use super::component::Component;
use super::failures::Waivers;
use super::start::StartedBy;
use super::syntax::{ComponentKeys, FileKeys};
use super::values::{self, Read};
use super::{edges, read_component};
use crate::diagnostic::Diagnostic;
use crate::graph::{ComponentId, Graph};
use crate::matcher::Pattern;
use crate::text::{self, quoted, suggestion};
use crate::yaml::{self, Entry, Node, RepeatedKeys};

pub const DEFAULT_PATH: &str = ".github/azure-ci.yml";
pub const MAX_BYTES: usize = 4 << 20;
const MAX_COMPONENTS: usize = 10_000;
const MAX_RUNS: usize = 100_000;

/// The top-level keys that hold for every component.
#[derive(Debug, PartialEq)]
pub struct Settings {
    pub ignore: Vec<Pattern>,
    pub run_all: Vec<Pattern>,
    pub unowned: Unowned,
    pub max_parallel: Option<NonZeroUsize>,
    pub fail_fast: bool,
    pub waivers: Waivers,
}

#[derive(Debug)]
pub struct Rules {
    pub settings: Settings,
    pub components: Vec<Component>,
    pub graph: Graph,
    /// Whether any pipeline has `started-by: azure`.
    pub leaves_any_to_azure: bool,
    pub(super) defaults: Option<Node>,
    ids: HashMap<String, ComponentId>,
}

/// A mistake in the rules, with the file's name and line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RulesError(String);

impl Rules {
    /// `path` only names the file in errors.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self, RulesError> {
        if bytes.len() > MAX_BYTES {
            let error = Diagnostic::new("the rules file is larger than 4 MiB")
                .help("move repeated keys into `defaults`");
            return Err(RulesError(error.render(path, "")));
        }
        let (source, malformed) = text::decode(bytes);
        let read = if malformed || source.contains('\0') {
            Err(Diagnostic::new(
                "the rules file is neither UTF-8 nor UTF-16 with a byte order mark",
            )
            .help("save it as UTF-8"))
        } else {
            Self::read(&source)
        };
        read.map_err(|error| RulesError(error.render(path, &source)))
    }

    pub fn id_of(&self, name: &str) -> Option<ComponentId> {
        self.ids.get(name).copied()
    }

    /// The components that `id` has `artifacts-from`.
    pub fn artifact_sources(&self, id: ComponentId) -> impl Iterator<Item = ComponentId> {
        self.components[id].artifacts_from.values().filter_map(|name| self.id_of(name))
    }

    /// The error names the nearest component.
    pub fn find(&self, name: &str) -> Result<ComponentId, String> {
        let names = || self.components.iter().map(|component| component.name.as_str());
        self.id_of(name).ok_or_else(|| {
            format!("unknown component {}; {}", quoted(name), suggestion(name, names()))
        })
    }

    fn read(source: &str) -> Read<Self> {
        let nothing = |what: &str| {
            Diagnostic::new(format!("the rules file {what}"))
                .help("add `components:`, or run `dispatch-azure-ci init`")
        };
        let document =
            yaml::parse(source, RepeatedKeys::Refuse)?.ok_or_else(|| nothing("is empty"))?;
        // Checked first, since a later version may have keys that this one does not know.
        if let Some(node) = document.get("version").filter(|node| node.text() != Some("1")) {
            return Err(Diagnostic::at(
                node.span,
                "this release reads only version 1 of the rules",
            )
            .help("write `version: 1`, or use a newer release"));
        }
        let keys = FileKeys::read(&document)?;
        let entries =
            keys.components.map_or(Ok(&[][..]), |node| values::map(node, "components by name"))?;
        if entries.is_empty() {
            return Err(nothing("has no components"));
        }
        if let Some(entry) = entries.get(MAX_COMPONENTS) {
            return Err(Diagnostic::at(
                entry.key_span,
                "the rules have more than 10,000 components",
            ));
        }
        let mut budget = Budget::new();
        let policies =
            [("skip", Unowned::Skip), ("run-all", Unowned::RunAll), ("fail", Unowned::Fail)];
        let settings = Settings {
            ignore: values::patterns(keys.ignore, &mut budget)?,
            run_all: values::patterns(keys.run_all, &mut budget)?,
            unowned: keys
                .unowned
                .map_or(Ok(Unowned::Skip), |node| values::choice(node, &policies))?,
            max_parallel: keys.max_parallel.map_or(Ok(None), values::parallel_limit)?,
            fail_fast: keys.fail_fast.map_or(Ok(false), values::boolean)?,
            waivers: keys.waivers.map_or(Ok(Waivers::None), Waivers::read)?,
        };
        let defaults = keys.defaults.map(ComponentKeys::read).transpose()?.unwrap_or_default();
        if let Some(node) = keys.defaults {
            budget.spend(node.weight.saturating_mul(entries.len()), node)?;
        }
        let mut components = Vec::with_capacity(entries.len());
        let mut run_names = HashSet::new();
        for entry in entries {
            let component = read_component::read(
                entry,
                &ComponentKeys::read(&entry.value)?,
                &defaults,
                &mut budget,
            )?;
            claim_run_names(&component, entry, &mut run_names, &mut budget)?;
            components.push(component);
        }
        let ids = components
            .iter()
            .enumerate()
            .map(|(id, component)| (component.name.clone(), id))
            .collect();
        let graph = edges::Resolver {
            components: &components,
            ids: &ids,
            entries,
            defaults: keys.defaults,
        }
        .graph()?;
        let leaves_any_to_azure =
            components.iter().any(|it| it.job.is_some() && it.started_by == StartedBy::Azure);
        let defaults = keys.defaults.cloned();
        Ok(Self { settings, components, graph, leaves_any_to_azure, defaults, ids })
    }
}

fn claim_run_names(
    component: &Component,
    entry: &Entry,
    taken: &mut HashSet<String>,
    budget: &mut Budget,
) -> Read<()> {
    for row in component.rows().filter(|_| component.job.is_some()) {
        let name = component.run_name(row);
        budget.spend(name.len(), &entry.value)?;
        if let Some(name) = taken.replace(name) {
            return Err(Diagnostic::at(
                entry.key_span,
                format!("two runs have the same name, {}", quoted(&name)),
            )
            .help("rename this component, or the matrix row"));
        }
    }
    if taken.len() > MAX_RUNS {
        return Err(Diagnostic::at(
            entry.key_span,
            "the rules have more than 100,000 runs once matrices are expanded",
        ));
    }
    Ok(())
}
