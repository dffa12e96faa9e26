//! How often each pipeline runs over many plans.

use std::collections::BTreeMap;

use crate::changes::Changes;
use crate::plan::{Owners, Plan, Request, TooLarge};
use crate::rules::{Occasion, Rules};

pub struct Tally<'a> {
    /// The rules file as the user knows it.
    pub name: &'a str,
    owners: Owners<'a>,
    /// By component, the commits for which its own pipeline runs.
    pub started: BTreeMap<&'a str, usize>,
    /// For each commit, the names of its runs.
    pub commits: Vec<Vec<String>>,
    pub with_unowned_files: usize,
}

/// Past edits of the rules file select nothing: these rules were not in force then.
pub fn plan<'a>(
    owners: &mut Owners<'a>,
    changes: &Changes,
    rules_paths: &[String],
    occasion: &Occasion,
) -> Result<Plan<'a>, TooLarge> {
    let request = Request {
        changes: Some(changes),
        rules_paths,
        rules_change: None,
        requested: &[],
        occasion,
    };
    Plan::with(owners, &request)
}

impl<'a> Tally<'a> {
    pub fn new(name: &'a str, rules: &'a Rules) -> Self {
        let runnable = rules.components.iter().filter(|component| component.job.is_some());
        Self {
            name,
            owners: Owners::new(rules),
            started: runnable.map(|component| (component.name.as_str(), 0)).collect(),
            commits: Vec::new(),
            with_unowned_files: 0,
        }
    }

    pub fn add(
        &mut self,
        changes: &Changes,
        rules_paths: &[String],
        occasion: &Occasion,
    ) -> Result<(), TooLarge> {
        let plan = plan(&mut self.owners, changes, rules_paths, occasion)?;
        self.with_unowned_files += usize::from(plan.unowned.count > 0);
        if plan.is_rejected() {
            self.commits.push(Vec::new());
            return Ok(());
        }
        for stage in &plan.stages {
            *self.started.entry(&stage.component.name).or_default() += 1;
        }
        self.commits.push(plan.runs.into_iter().map(|run| run.name).collect());
        Ok(())
    }

    pub fn runs(&self) -> usize {
        self.commits.iter().map(Vec::len).sum()
    }

    pub fn without_runs(&self) -> usize {
        self.commits.iter().filter(|runs| runs.is_empty()).count()
    }
}
