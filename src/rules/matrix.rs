//! A component's matrix, expanded into rows.

use std::collections::HashSet;
use std::rc::Rc;

use super::budget::Budget;
use super::template::{Placeholder, Template};
use super::values::{self, Read};
use crate::diagnostic::Diagnostic;
use crate::text::{quoted, suggestion};
use crate::yaml::{Entry, Node, Value};

const MAX_ROWS: usize = 256;
const MAX_COMBINATIONS: usize = 16_384;
const NAME: &str = "name";

/// Keys and values in the order written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row(pub Vec<(Rc<str>, Rc<Template>)>);

impl Row {
    pub fn get(&self, key: &str) -> Option<&Template> {
        self.0.iter().find(|(known, _)| &**known == key).map(|(_, value)| &**value)
    }

    /// What stands in brackets after the component's name.
    pub fn label(&self) -> String {
        match self.get(NAME) {
            Some(name) => name.to_string(),
            None => Vec::from_iter(self.0.iter().map(|(_, value)| value.to_string())).join(", "),
        }
    }

    /// The keys that are sent as parameters.
    pub fn sent(&self) -> impl Iterator<Item = &(Rc<str>, Rc<Template>)> {
        self.0.iter().filter(|(key, _)| &**key != NAME)
    }

    pub fn includes(&self, partial: &Row) -> bool {
        partial.0.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    pub fn agrees_with(&self, other: &Row) -> bool {
        self.sent().all(|(key, value)| other.get(key).is_none_or(|theirs| theirs == &**value))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub key: Rc<str>,
    pub values: Vec<Rc<Template>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub rows: Vec<Row>,
    /// Empty for a list of rows.
    pub axes: Vec<Axis>,
}

impl Matrix {
    pub fn read(node: &Node, budget: &mut Budget) -> Read<Self> {
        let matrix = match &node.value {
            Value::Map(entries) => from_axes(node, entries, budget)?,
            Value::List(rows) if rows.len() > MAX_ROWS => return Err(too_many_rows(node)),
            Value::List(rows) => {
                Self { rows: rows.iter().map(row).collect::<Read<_>>()?, axes: Vec::new() }
            }
            Value::Scalar { .. } => {
                return Err(Diagnostic::at(
                    node.span,
                    "a matrix is a list of rows, or a map of axes",
                ));
            }
        };
        if matrix.rows.iter().all(|row| row.0.is_empty()) {
            return Err(Diagnostic::at(node.span, "the matrix is empty: it has no rows")
                .help("give it a row, or remove it"));
        }
        let cells = matrix.rows.iter().flat_map(|row| &row.0);
        budget.spend(cells.map(|(key, value)| key.len() + value.weight()).sum(), node)?;
        let mut labels = HashSet::new();
        for (index, row) in matrix.rows.iter().enumerate() {
            if let Some(label) = labels.replace(row.label()) {
                let span = node.items().get(index).unwrap_or(node).span;
                return Err(Diagnostic::at(
                    span,
                    format!("two rows have the same name, {}", quoted(&label)),
                )
                .help("remove the duplicate, or give each row its own `name`"));
            }
        }
        Ok(matrix)
    }

    pub fn keys(&self) -> Vec<&str> {
        keys_of(&self.rows)
    }
}

fn keys_of(rows: &[Row]) -> Vec<&str> {
    let mut seen = HashSet::new();
    rows.iter()
        .flat_map(|row| &row.0)
        .map(|(key, _)| &**key)
        .filter(|key| seen.insert(*key))
        .collect()
}

fn too_many_rows(node: &Node) -> Diagnostic {
    Diagnostic::at(node.span, format!("the matrix has more than {MAX_ROWS} rows"))
        .help("split it between components")
}

fn cell(node: &Node) -> Read<Rc<Template>> {
    let value = values::template(node)?;
    if value.placeholders().any(|placeholder| matches!(placeholder, Placeholder::Matrix(_))) {
        return Err(Diagnostic::at(node.span, "a matrix value cannot refer to the matrix")
            .help("put that value under `parameters`"));
    }
    Ok(Rc::new(value))
}

pub fn row(node: &Node) -> Read<Row> {
    let entries = values::map(node, "matrix keys and their values")?;
    if !(1..=64).contains(&entries.len()) {
        return Err(Diagnostic::at(node.span, "a row needs from 1 to 64 keys"));
    }
    entries
        .iter()
        .map(|entry| Ok((entry.key.clone(), cell(&entry.value)?)))
        .collect::<Read<_>>()
        .map(Row)
}

/// A partial row of `list`, which must match one of `rows` to be worth writing.
pub fn partial_row(node: &Node, rows: &[Row], list: &str) -> Read<Row> {
    let partial = row(node)?;
    if rows.iter().any(|row| row.includes(&partial)) {
        return Ok(partial);
    }
    let keys = keys_of(rows);
    let help = partial.0.iter().find_map(|(key, value)| {
        let known: HashSet<String> =
            rows.iter().filter_map(|row| row.get(key)).map(Template::to_string).collect();
        let (word, mut choices) = if known.is_empty() {
            (key.to_string(), keys.clone())
        } else {
            (value.to_string(), known.iter().map(String::as_str).collect())
        };
        choices.sort_unstable();
        choices.dedup();
        (!choices.contains(&&*word))
            .then(|| format!("no row has {}; {}", quoted(&word), suggestion(&word, choices)))
    });
    Err(Diagnostic::at(node.span, format!("this `{list}` row matches nothing in the matrix"))
        .help(help.unwrap_or_else(|| "no row has all of these values".to_owned())))
}

fn from_axes(node: &Node, entries: &[Entry], budget: &mut Budget) -> Read<Matrix> {
    let mut axes = Vec::new();
    let mut rows = vec![Row::default()];
    for entry in entries.iter().filter(|entry| &*entry.key != "exclude") {
        let items = entry.value.items();
        if items.is_empty() {
            return Err(Diagnostic::at(
                entry.key_span,
                format!("the axis {} is empty", quoted(&entry.key)),
            )
            .help("give it a value, or remove it"));
        }
        if &*entry.key == "include" && items.iter().any(|item| item.entries().is_some()) {
            return Err(Diagnostic::at(entry.key_span, "a matrix has no `include`")
                .help("write the matrix as a list of rows"));
        }
        if rows.len().saturating_mul(items.len()) > MAX_COMBINATIONS {
            return Err(too_many_rows(node));
        }
        if axes.len() == 64 {
            return Err(Diagnostic::at(entry.key_span, "a matrix may have 64 axes"));
        }
        let values: Vec<_> = items.iter().map(cell).collect::<Read<_>>()?;
        let extended = |row: &Row, value: &Rc<Template>| {
            Row([&row.0[..], &[(entry.key.clone(), value.clone())]].concat())
        };
        rows =
            rows.iter().flat_map(|row| values.iter().map(|value| extended(row, value))).collect();
        axes.push(Axis { key: entry.key.clone(), values });
    }
    let exclusions = values::items(node.get("exclude"));
    if exclusions.len() > 1024 {
        return Err(Diagnostic::at(node.span, "`exclude` may have 1024 rows")
            .help("write the matrix as a list of rows"));
    }
    // Each combination is compared with each exclusion, so this bounds time as well.
    let comparing: usize = exclusions.iter().map(|partial| partial.weight / 16).sum();
    let text: usize =
        rows.iter().flat_map(|row| &row.0).map(|(_, value)| value.weight() / 16).sum();
    budget.spend(rows.len().saturating_mul(comparing).saturating_add(text), node)?;
    let excluded: Vec<Row> =
        exclusions.iter().map(|item| partial_row(item, &rows, "exclude")).collect::<Read<_>>()?;
    rows.retain(|row| !excluded.iter().any(|partial| row.includes(partial)));
    if rows.len() > MAX_ROWS {
        return Err(too_many_rows(node));
    }
    rows.shrink_to_fit();
    Ok(Matrix { rows, axes })
}
