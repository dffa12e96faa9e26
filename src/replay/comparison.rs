//! One rules file beside what Azure really ran.

use std::time::Duration;

use super::past::{PastRun, Round, RunHistory};
use super::tally;
use crate::catalog::ProjectPipeline;
use crate::changes::Changes;
use crate::plan::{Owners, Plan, TooLarge};
use crate::rules::{Job, Occasion, Rules};

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub runs: usize,
    duration: Duration,
    /// Runs of pipelines for which no duration is known.
    pub unmeasured_runs: usize,
}

impl Cost {
    fn add(&mut self, duration: Option<Duration>) {
        self.runs += 1;
        self.duration = self.duration.saturating_add(duration.unwrap_or_default());
        self.unmeasured_runs += usize::from(duration.is_none());
    }

    pub fn hours(&self) -> f64 {
        self.duration.as_secs_f64() / 3600.0
    }
}

pub struct AzureComparison<'a> {
    /// The rules file as the user knows it.
    pub name: &'a str,
    owners: Owners<'a>,
    history: &'a RunHistory<'a>,
    /// By component, its pipeline's id in the project.
    pipelines: Vec<Option<u32>>,
    pub azure: Cost,
    pub planned: Cost,
    pub compared_commits: usize,
    /// For each commit, the failed runs whose pipelines the rules do not plan.
    pub missed_failures: Vec<Vec<&'a PastRun>>,
}

impl<'a> AzureComparison<'a> {
    pub fn new(
        name: &'a str,
        rules: &'a Rules,
        project: &[ProjectPipeline],
        history: &'a RunHistory<'a>,
    ) -> Self {
        let pipelines = rules.components.iter().map(|component| match &component.job {
            Some(Job::Pipeline(pipeline)) => {
                project.iter().find(|it| it.is(pipeline)).map(|it| it.id)
            }
            _ => None,
        });
        Self {
            name,
            owners: Owners::new(rules),
            history,
            pipelines: pipelines.collect(),
            azure: Cost::default(),
            planned: Cost::default(),
            compared_commits: 0,
            missed_failures: Vec::new(),
        }
    }

    /// Takes the history's next commit. Each round is planned for its own event and branch.
    pub fn add(
        &mut self,
        changes: &Changes,
        rules_paths: &[String],
        usual: &Occasion,
    ) -> Result<(), TooLarge> {
        let rounds = self.history.rounds.get(self.missed_failures.len());
        let rounds = rounds.map_or(&[][..], Vec::as_slice);
        let mut missed = Vec::new();
        for round in rounds {
            let branch = round.branch.unwrap_or(&usual.branch).to_owned();
            let occasion = Occasion { event: round.event, branch, ..usual.clone() };
            let plan = tally::plan(&mut self.owners, changes, rules_paths, &occasion)?;
            round.runs.iter().for_each(|run| self.azure.add(Some(run.duration)));
            // A change that the rules reject runs nothing, and hides no failure either.
            if !plan.is_rejected() {
                let covered = self.add_planned(&plan, round, &occasion);
                let is_missed = |run: &&PastRun| run.has_failed && !covered.contains(&run.pipeline);
                missed.extend(round.runs.iter().copied().filter(is_missed));
            }
        }
        self.compared_commits += usize::from(!rounds.is_empty());
        self.missed_failures.push(missed);
        Ok(())
    }

    /// Returns the pipelines that run, or whose work another run does.
    fn add_planned(&mut self, plan: &Plan<'_>, round: &Round<'_>, occasion: &Occasion) -> Vec<u32> {
        let mut covered = Vec::new();
        for planned in &plan.components {
            let builders = plan.stages_building(planned.id);
            // A push that is left to Azure has no stage, and counts as it would after a handover.
            let runs_itself = builders.iter().any(|&stage| plan.stages[stage].id == planned.id)
                || builders.is_empty() && planned.component.why_idle(occasion).is_none();
            let pipeline = self.pipelines[planned.id];
            covered.extend(pipeline.filter(|_| runs_itself || !builders.is_empty()));
            if runs_itself && matches!(planned.component.job, Some(Job::Pipeline(_))) {
                let real = round.runs.iter().find(|run| Some(run.pipeline) == pipeline);
                let usual = || self.history.usual_durations.get(&pipeline?).copied();
                let duration = real.map(|run| run.duration).or_else(usual);
                planned.component.rows().for_each(|_| self.planned.add(duration));
            }
        }
        covered
    }
}
