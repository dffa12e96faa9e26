//! One component, with the defaults applied.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use super::choices::Reach;
use super::event::Occasion;
use super::failures::RetryOn;
use super::job::Job;
use super::matrix::{Matrix, Row};
use super::start::{ArtifactSources, RunAs, StartedBy};
use super::template::{Placeholder, Template};
use super::when::When;
use crate::matcher::Pattern;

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
    pub(super) parameters: Values,
    pub(super) variables: Values,
    /// Partial rows. `true` is one empty row, which every row includes.
    pub(super) allowed_to_fail: Vec<Row>,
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
        self.templates().any(|value| value.selections() > 0)
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.templates().flat_map(Template::placeholders)
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        let cells = self.rows().flat_map(|row| &row.0).map(|(_, value)| &**value);
        self.parameters.values().chain(self.variables.values()).chain(cells)
    }
}

fn for_row(values: &Values, row: &Row) -> Values {
    values.iter().map(|(key, value)| (key.clone(), value.for_row(|key| row.get(key)))).collect()
}
