//! One component, with the defaults applied and its own keys checked.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use schemars::JsonSchema;

use super::failures::RetryOn;
use super::job::Job;
use super::matrix::{self, Matrix, Row};
use super::start::{self, ArtifactSources, RunAs, StartedBy};
use super::syntax::ComponentKeys;
use super::template::{Placeholder, Template};
use super::values::{self, Budget, Read};
use super::when::{Occasion, When};
use crate::diagnostic::Diagnostic;
use crate::matcher::Pattern;
use crate::text::{quoted, suggestion};
use crate::yaml::{Entry, Node};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// How many edges of the graph something crosses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum Reach {
    None,
    Direct,
    All,
}

pub type Values = BTreeMap<Rc<str>, Template>;

/// The values as they are sent.
pub fn filled(
    values: &Values,
    value_of: impl Fn(&Placeholder) -> Option<String>,
) -> BTreeMap<String, String> {
    values.iter().map(|(name, value)| (name.to_string(), value.render(&value_of))).collect()
}

/// Two components are equal when their definitions mean the same, wherever they stand in the file.
#[derive(Debug, PartialEq)]
pub struct Component {
    pub name: String,
    pub paths: Vec<Pattern>,
    pub job: Option<Job>,
    /// With the components of `artifacts_from`.
    pub needs: BTreeSet<String>,
    pub uses: BTreeSet<String>,
    pub ignore_uses: BTreeSet<String>,
    pub artifacts_from: ArtifactSources,
    pub started_by: StartedBy,
    pub run_as: RunAs,
    pub builds: BTreeSet<String>,
    pub after: BTreeSet<String>,
    pub run_downstream: Reach,
    pub run_upstream: Reach,
    parameters: Values,
    variables: Values,
    /// Partial rows. `true` is one empty row, which every row includes.
    allowed_to_fail: Vec<Row>,
    pub disabled: Option<String>,
    pub timeout: Duration,
    pub retries: u32,
    /// Empty if `retries` are spent on any failure.
    pub retry_on: Vec<RetryOn>,
    pub reuse: Option<Duration>,
    pub reuse_in_queue: bool,
    pub matrix: Option<Matrix>,
    pub when: When,
    pub max_parallel: Option<NonZeroUsize>,
    pub fail_fast: bool,
}

impl Component {
    /// Its matrix's rows, or one empty row.
    pub fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        const PLAIN: &[Row] = &[Row(Vec::new())];
        self.matrix.as_ref().map_or(PLAIN, |matrix| &matrix.rows).iter()
    }

    pub fn run_name(&self, row: &Row) -> String {
        if row.0.is_empty() {
            self.name.clone()
        } else {
            format!("{} ({})", self.name, row.label())
        }
    }

    /// Why it counts as having no pipeline, if it does.
    pub fn why_idle(&self, occasion: &Occasion) -> Option<String> {
        match (&self.disabled, &self.job) {
            (Some(reason), _) => Some(format!("disabled: {reason}")),
            (None, None) => Some("has no pipeline".to_owned()),
            (None, Some(_)) => self.when.unmet(occasion),
        }
    }

    pub fn may_fail(&self, row: &Row) -> bool {
        self.allowed_to_fail.iter().any(|partial| row.includes(partial))
    }

    /// A row's key replaces a parameter of that name, unless the parameter is itself made from the row.
    pub fn parameters(&self, row: &Row) -> Values {
        let mut values = for_row(&self.parameters, row);
        let uses_row = |value: &Template| {
            value.placeholders().any(|placeholder| matches!(placeholder, Placeholder::Matrix(_)))
        };
        for (key, value) in
            row.sent().filter(|(key, _)| !self.parameters.get(key).is_some_and(uses_row))
        {
            values.insert(key.clone(), Template::clone(value));
        }
        values
    }

    pub fn variables(&self, row: &Row) -> Values {
        for_row(&self.variables, row)
    }

    /// Whether any of its values holds `${{ selected }}`.
    pub fn reads_selection(&self) -> bool {
        self.templates().any(Template::reads_selection)
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.templates().flat_map(Template::placeholders)
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        let cells = self.rows().flat_map(|row| &row.0).map(|(_, value)| &**value);
        self.parameters.values().chain(self.variables.values()).chain(cells)
    }

    pub(super) fn read(
        entry: &Entry,
        own: &ComponentKeys<'_>,
        defaults: &ComponentKeys<'_>,
        budget: &mut Budget,
    ) -> Read<Self> {
        if entry.key.trim().is_empty() || entry.key.contains(char::is_control) {
            return Err(Diagnostic::at(
                entry.key_span,
                "a component's name must be printable text",
            ));
        }
        macro_rules! key {
            ($field:ident) => {
                own.$field.or(defaults.$field).filter(|node| !node.is_null())
            };
        }
        let reach = |node: &Node| {
            values::choice(
                node,
                &[("none", Reach::None), ("direct", Reach::Direct), ("all", Reach::All)],
            )
        };
        let names = |node| values::names(node, "a component's name").map(BTreeSet::from_iter);
        let job = Job::read(if own.job_node().is_some() { own } else { defaults })?;
        let matrix = key!(matrix).map(Matrix::read).transpose()?;
        let is_azure = matches!(job, None | Some(Job::Pipeline(_)));
        if !is_azure {
            refuse_azure_keys(own, key!(artifacts_from))?;
        }
        let started_by = key!(started_by).map(StartedBy::read).transpose()?.unwrap_or_default();
        let run_as = match key!(run_as).filter(|_| is_azure) {
            Some(node) => RunAs::read(node)?,
            None if started_by == StartedBy::Azure => RunAs::Event,
            None => RunAs::Manual,
        };
        let artifacts_from =
            key!(artifacts_from).map(start::artifact_sources).transpose()?.unwrap_or_default();
        let mut needs = names(key!(needs))?;
        needs.extend(artifacts_from.values().cloned());
        let known_keys =
            job.is_some().then(|| matrix.as_ref().map(Matrix::keys).unwrap_or_default());
        let mut merged = |nodes: [Option<&Node>; 2]| {
            merge_values(nodes, known_keys.as_deref(), matrix.as_ref(), budget)
        };
        let component = Self {
            name: entry.key.to_string(),
            parameters: merged([defaults.parameters, own.parameters])?,
            variables: merged([defaults.variables.filter(|_| is_azure), own.variables])?,
            paths: values::patterns(key!(paths), budget)?,
            needs,
            uses: names(key!(uses))?,
            ignore_uses: names(key!(ignore_uses))?,
            artifacts_from,
            started_by,
            run_as,
            builds: names(key!(builds))?,
            after: names(key!(after))?,
            run_downstream: key!(run_downstream).map_or(Ok(Reach::All), reach)?,
            run_upstream: key!(run_upstream).map_or(Ok(Reach::None), reach)?,
            allowed_to_fail: allowed_to_fail(
                key!(allow_failure),
                own.allow_failure.is_some(),
                matrix.as_ref(),
            )?,
            disabled: key!(disabled).map_or(Ok(None), disabled)?,
            timeout: key!(timeout).map_or(Ok(DEFAULT_TIMEOUT), values::duration)?,
            retries: key!(retries).map_or(Ok(0), |node| values::number(node, 0, 255))?,
            reuse: key!(reuse)
                .filter(|node| node.text() != Some("never"))
                .map(values::duration)
                .transpose()?,
            retry_on: values::items(key!(retry_on))
                .iter()
                .map(RetryOn::read)
                .collect::<Read<_>>()?,
            reuse_in_queue: key!(reuse_in_queue).map_or(Ok(false), values::boolean)?,
            when: key!(when).map(|node| When::read(node, budget)).transpose()?.unwrap_or_default(),
            max_parallel: key!(max_parallel).map_or(Ok(None), values::parallel_limit)?,
            fail_fast: key!(fail_fast).map_or(Ok(false), values::boolean)?,
            job,
            matrix,
        };
        if let Some(node) = key!(matrix) {
            let cells: usize = component
                .rows()
                .flat_map(|row| &row.0)
                .map(|(key, value)| 64 + key.len() + value.to_string().len())
                .sum();
            budget.spend(cells, node)?;
        }
        let at_name = |error| Diagnostic { span: Some(entry.key_span), ..error };
        if component.job.is_some() || own.started_by.or(own.run_as).is_some() {
            component.check_how_it_starts().map_err(at_name)?;
        }
        if !is_azure {
            component.check_it_can_be_followed().map_err(at_name)?;
        }
        Ok(component)
    }

    /// A run that Azure's trigger starts gets nothing from the rules, so ours must be its equal.
    fn check_how_it_starts(&self) -> Read<()> {
        let name = quoted(&self.name);
        let given = [
            ("jenkins", matches!(self.job, Some(Job::Jenkins(_)))),
            ("workflow", matches!(self.job, Some(Job::Workflow(_)))),
            ("parameters", !self.parameters.is_empty()),
            ("variables", !self.variables.is_empty()),
            ("matrix", self.matrix.is_some()),
            ("artifacts-from", !self.artifacts_from.is_empty()),
        ];
        let conflict = given.into_iter().find(|&(_, is_given)| is_given);
        if let (StartedBy::Azure, Some((key, _))) = (self.started_by, conflict) {
            let message = format!(
                "{name} has `started-by: azure` and `{key}`, but Azure's own trigger knows nothing of `{key}`"
            );
            return Err(Diagnostic::new(message).help(format!(
                "give this component `started-by: dispatcher`, or remove `{key}` from it and from `defaults`"
            )));
        }
        if !self.artifacts_from.is_empty() && self.run_as != RunAs::Manual {
            let message = format!(
                "{name} has `artifacts-from` and `run-as: {}`, but only a manual run can have its resources pinned",
                self.run_as.name()
            );
            return Err(Diagnostic::new(message)
                .help("give this component `run-as: manual`, or remove `artifacts-from`"));
        }
        Ok(())
    }

    /// Jenkins builds and workflow runs cannot be tagged or pinned from outside.
    fn check_it_can_be_followed(&self) -> Read<()> {
        const REQUIRED: [(Placeholder, &str); 2] = [
            (Placeholder::Commit, "without it the run could pass on other code than the change"),
            (
                Placeholder::DispatchId,
                "without it the run cannot be found again, and could be started twice",
            ),
        ];
        for parameters in self.rows().map(|row| self.parameters(row)) {
            for (placeholder, why) in &REQUIRED {
                if !parameters
                    .values()
                    .flat_map(Template::placeholders)
                    .any(|used| used == placeholder)
                {
                    let message = format!(
                        "{} must pass `{placeholder}` in one of its parameters",
                        quoted(&self.name)
                    );
                    return Err(Diagnostic::new(message).help(*why));
                }
            }
            let reserved =
                ["delay", "token", "cause"].into_iter().find(|name| parameters.contains_key(*name));
            if let (Some(name), Some(Job::Jenkins(_))) = (reserved, &self.job) {
                return Err(Diagnostic::new(format!(
                    "Jenkins reads a parameter named `{name}` itself"
                ))
                .help("rename the parameter"));
            }
        }
        Ok(())
    }
}

/// `variables` and `run-as` in `defaults` are meant for the Azure pipelines among the components.
fn refuse_azure_keys(own: &ComponentKeys<'_>, artifacts_from: Option<&Node>) -> Read<()> {
    let keys = [
        ("variables", own.variables, "use `parameters`"),
        ("run-as", own.run_as.filter(|node| !node.is_null()), "remove it"),
        ("artifacts-from", artifacts_from, "use `needs`, and pass `${{ needs.NAME.run-id }}`"),
    ];
    for (key, node, help) in keys {
        if let Some(node) = node {
            let message = format!("only Azure pipelines take `{key}`");
            return Err(Diagnostic::at(node.span, message).help(help));
        }
    }
    Ok(())
}

fn for_row(values: &Values, row: &Row) -> Values {
    values.iter().map(|(key, value)| (key.clone(), value.for_row(|key| row.get(key)))).collect()
}

/// Later maps win. `known_keys` is `None` when nothing is run, so that no placeholder is ever filled.
fn merge_values(
    nodes: [Option<&Node>; 2],
    known_keys: Option<&[&str]>,
    matrix: Option<&Matrix>,
    budget: &mut Budget,
) -> Read<Values> {
    let mut written = BTreeMap::new();
    for node in nodes.into_iter().flatten() {
        written.extend(
            values::map(node, "names and values")?.iter().map(|entry| (&entry.key, &entry.value)),
        );
    }
    let rows = matrix.map_or(&[][..], |matrix| &matrix.rows);
    let mut merged = Values::new();
    for (name, node) in written {
        budget.spend((node.weight + name.len() + 64).saturating_mul(rows.len().max(1)), node)?;
        let value = values::template(node)?;
        for placeholder in value.placeholders() {
            let (Placeholder::Matrix(key), Some(known)) = (placeholder, known_keys) else {
                continue;
            };
            if !known.contains(&key.as_str()) {
                let help = if known.is_empty() {
                    "the component has no `matrix`".to_owned()
                } else {
                    suggestion(key, known.iter().copied())
                };
                return Err(Diagnostic::at(
                    node.span,
                    format!("unknown matrix key in {}", quoted(&placeholder.to_string())),
                )
                .help(help));
            }
            budget.spend(
                rows.iter().filter_map(|row| row.get(key)).map(|cell| cell.to_string().len()).sum(),
                node,
            )?;
        }
        merged.insert(name.clone(), value);
    }
    Ok(merged)
}

/// Rows from `defaults` need not fit every component's matrix.
fn allowed_to_fail(node: Option<&Node>, is_own: bool, matrix: Option<&Matrix>) -> Read<Vec<Row>> {
    match node {
        Some(node) if node.text().is_some() => {
            Ok(Vec::from_iter(values::boolean(node)?.then(Row::default)))
        }
        _ => {
            let rows = matrix.map_or(&[][..], |matrix| &matrix.rows);
            let read = |item| {
                if is_own {
                    matrix::partial_row(item, rows, "allow-failure")
                } else {
                    matrix::row(item)
                }
            };
            values::items(node).iter().map(read).collect()
        }
    }
}

fn disabled(node: &Node) -> Read<Option<String>> {
    let reason = values::text(node, "a reason")?.trim();
    Ok(match &*reason.to_lowercase() {
        "false" | "no" | "off" => None,
        "true" => Some("no reason given".to_owned()),
        _ => Some(reason.to_owned()),
    })
}
