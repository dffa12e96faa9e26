//! Reading one component: the defaults are applied, and its keys checked against one another.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::budget::Budget;
use super::choices::Reach;
use super::component::{Component, Values};
use super::failures::RetryOn;
use super::job::Job;
use super::matrix::{self, Matrix, Row};
use super::start::{self, RunAs, StartedBy};
use super::syntax::ComponentKeys;
use super::template::{Placeholder, Template};
use super::values::{self, Read};
use super::when::When;
use crate::diagnostic::Diagnostic;
use crate::text::{quoted, suggestion};
use crate::yaml::{Entry, Node};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub fn read(
    entry: &Entry,
    own: &ComponentKeys<'_>,
    defaults: &ComponentKeys<'_>,
    budget: &mut Budget,
) -> Read<Component> {
    if entry.key.trim().is_empty() || entry.key.contains(char::is_control) {
        return Err(Diagnostic::at(entry.key_span, "a component's name must be printable text"));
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
    let lists = [
        key!(needs),
        key!(uses),
        key!(ignore_uses),
        key!(artifacts_from),
        key!(builds),
        key!(after),
        key!(retry_on),
        key!(allow_failure),
        key!(when),
        key!(matrix),
    ];
    lists.into_iter().flatten().try_for_each(|node| budget.spend_on_copy(node))?;
    let job = Job::read(if own.job_node().is_some() { own } else { defaults })?;
    let matrix = key!(matrix).map(|node| Matrix::read(node, budget)).transpose()?;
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
    let known_keys = job.is_some().then(|| matrix.as_ref().map(Matrix::keys).unwrap_or_default());
    let mut merged = |nodes: [Option<&Node>; 2]| {
        merge_values(nodes, known_keys.as_deref(), matrix.as_ref(), budget)
    };
    let component = Component {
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
        retry_on: values::items(key!(retry_on)).iter().map(RetryOn::read).collect::<Read<_>>()?,
        reuse_in_queue: key!(reuse_in_queue).map_or(Ok(false), values::boolean)?,
        when: key!(when).map(|node| When::read(node, budget)).transpose()?.unwrap_or_default(),
        max_parallel: key!(max_parallel).map_or(Ok(None), values::parallel_limit)?,
        fail_fast: key!(fail_fast).map_or(Ok(false), values::boolean)?,
        job,
        matrix,
    };
    let at_name = |error| Diagnostic { span: Some(entry.key_span), ..error };
    if component.job.is_some() || own.started_by.or(own.run_as).is_some() {
        check_how_it_starts(&component).map_err(at_name)?;
    }
    if !is_azure {
        check_it_can_be_followed(&component).map_err(at_name)?;
    }
    Ok(component)
}

/// A run that Azure's trigger starts gets nothing from the rules, so ours must be its equal.
fn check_how_it_starts(component: &Component) -> Read<()> {
    let name = quoted(&component.name);
    let given = [
        ("jenkins", matches!(component.job, Some(Job::Jenkins(_)))),
        ("workflow", matches!(component.job, Some(Job::Workflow(_)))),
        ("parameters", !component.parameters.is_empty()),
        ("variables", !component.variables.is_empty()),
        ("matrix", component.matrix.is_some()),
        ("artifacts-from", !component.artifacts_from.is_empty()),
    ];
    let conflict = given.into_iter().find(|&(_, is_given)| is_given);
    if let (StartedBy::Azure, Some((key, _))) = (component.started_by, conflict) {
        let message = format!(
            "{name} has `started-by: azure` and `{key}`, but Azure's own trigger knows nothing of `{key}`"
        );
        return Err(Diagnostic::new(message).help(format!(
                "give this component `started-by: dispatcher`, or remove `{key}` from it and from `defaults`"
            )));
    }
    if !component.artifacts_from.is_empty() && component.run_as != RunAs::Manual {
        let message = format!(
            "{name} has `artifacts-from` and `run-as: {}`, but only a manual run can have its resources pinned",
            component.run_as.name()
        );
        return Err(Diagnostic::new(message)
            .help("give this component `run-as: manual`, or remove `artifacts-from`"));
    }
    Ok(())
}

/// Jenkins builds and workflow runs cannot be tagged or pinned from outside.
fn check_it_can_be_followed(component: &Component) -> Read<()> {
    const REQUIRED: [(Placeholder, &str); 2] = [
        (Placeholder::Commit, "without it the run could pass on other code than the change"),
        (
            Placeholder::DispatchId,
            "without it the run cannot be found again, and could be started twice",
        ),
    ];
    for parameters in component.rows().map(|row| component.parameters(row)) {
        for (placeholder, why) in &REQUIRED {
            if !parameters.values().flat_map(Template::placeholders).any(|used| used == placeholder)
            {
                let message = format!(
                    "{} must pass `{placeholder}` in one of its parameters",
                    quoted(&component.name)
                );
                return Err(Diagnostic::new(message).help(*why));
            }
        }
        let reserved =
            ["delay", "token", "cause"].into_iter().find(|name| parameters.contains_key(*name));
        if let (Some(name), Some(Job::Jenkins(_))) = (reserved, &component.job) {
            return Err(Diagnostic::new(format!(
                "Jenkins reads a parameter named `{name}` itself"
            ))
            .help("rename the parameter"));
        }
    }
    Ok(())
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
        let value = values::template(node)?;
        let weight = node.weight.max(value.weight()) + name.len() + 64;
        budget.spend(weight.saturating_mul(rows.len().max(1)), node)?;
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
                rows.iter().filter_map(|row| row.get(key)).map(Template::weight).sum(),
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
