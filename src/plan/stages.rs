//! The runs that build the selected components, and what each waits for.

use std::ops::Range;

use super::limits::{Meter, TooLarge};
use crate::graph::{ComponentId, EdgeKind, Towards};
use crate::rules::{Component, Event, Job, Occasion, Placeholder, Row, Rules, StartedBy, Values};

/// A position in `Plan::stages`.
pub type StageId = usize;
/// A position in `Plan::runs`.
pub type RunId = usize;

/// A link that is only looked at costs time but no memory, so this many count as one.
const VISITS_PER_LINK: usize = 256;
/// A 64-bit id and its comma.
const RUN_ID_BYTES: usize = 21;

/// A component whose own pipeline runs, once for each row.
#[derive(Debug)]
pub struct Stage<'a> {
    pub id: ComponentId,
    pub component: &'a Component,
    pub job: &'a Job,
    /// `Azure` only on the events that Azure has a trigger for.
    pub started_by: StartedBy,
    pub runs: Range<RunId>,
    /// The nearest stages that must pass first.
    pub needs: Vec<StageId>,
    /// Other stages that must end first.
    pub after: Vec<StageId>,
}

#[derive(Debug)]
pub struct Run<'a> {
    pub name: String,
    pub stage: StageId,
    pub row: &'a Row,
    pub parameters: Values,
    pub variables: Values,
    pub may_fail: bool,
}

pub struct Layout<'a> {
    pub stages: Vec<Stage<'a>>,
    pub runs: Vec<Run<'a>>,
    /// By component: its own stage, or else those of the pipelines that build it.
    pub builders: Vec<Vec<StageId>>,
    /// By component: why its own pipeline cannot run, if it cannot.
    pub idle: Vec<Option<String>>,
}

pub fn lay_out<'a>(
    rules: &'a Rules,
    occasion: &Occasion,
    is_selected: &[bool],
) -> Result<Layout<'a>, TooLarge> {
    let size = rules.components.len();
    let mut builder = LayoutBuilder {
        rules,
        layout: Layout {
            stages: Vec::new(),
            runs: Vec::new(),
            builders: vec![Vec::new(); size],
            idle: vec![None; size],
        },
        nearest: vec![Vec::new(); size],
        union: Union { is_member: vec![false; size], links: Meter::new(TooLarge::Links) },
        text: Meter::new(TooLarge::Text),
    };
    let is_pinned = pinned(rules, occasion, is_selected);
    for &id in rules.graph.order() {
        builder.place(id, occasion, is_selected[id], is_pinned[id])?;
    }
    builder.narrow_allowed_failures()?;
    builder.fill_selections(is_selected)?;
    builder.check_waits_and_values()?;
    Ok(builder.layout)
}

/// By component: whether a pipeline that may run takes its artifacts.
fn pinned(rules: &Rules, occasion: &Occasion, is_selected: &[bool]) -> Vec<bool> {
    let mut is_pinned = vec![false; is_selected.len()];
    for (id, component) in rules.components.iter().enumerate() {
        let pins = is_selected[id] && !component.artifacts_from.is_empty();
        if pins && component.why_idle(occasion).is_none() {
            rules.artifact_sources(id).for_each(|source| is_pinned[source] = true);
        }
    }
    is_pinned
}

struct LayoutBuilder<'a> {
    rules: &'a Rules,
    layout: Layout<'a>,
    /// By component, the stages that its dependants wait for: its own, or the nearest above it.
    nearest: Vec<Vec<StageId>>,
    union: Union,
    text: Meter,
}

impl LayoutBuilder<'_> {
    /// Everything that the component waits for has been placed.
    fn place(
        &mut self,
        id: ComponentId,
        occasion: &Occasion,
        is_selected: bool,
        is_pinned: bool,
    ) -> Result<(), TooLarge> {
        let Self { rules, layout, nearest, union, text } = self;
        let component = &rules.components[id];
        let above = |kinds| rules.graph.neighbours(id, kinds, Towards::Upstream);
        // Only a run of its own pipeline can be a resource, whoever else builds it.
        if !is_pinned {
            layout.builders[id] = union.of(above(&[EdgeKind::BuiltBy]), &layout.builders)?;
        }
        nearest[id] = union.of(above(EdgeKind::WAITS_FOR_PASS), nearest)?;
        if !is_selected && layout.builders[id].is_empty() {
            return Ok(());
        }
        let started_by = match occasion.event {
            Event::Schedule | Event::WorkflowDispatch => StartedBy::Dispatcher,
            _ => component.started_by,
        };
        let is_left = started_by == StartedBy::Azure && occasion.event == Event::Push && !is_pinned;
        let left = || is_left.then(|| "a push is left to Azure's trigger".to_owned());
        layout.idle[id] = component.why_idle(occasion).or_else(left);
        text.add(component.name.len() + layout.idle[id].as_ref().map_or(0, String::len))?;
        let runs_itself = layout.builders[id].is_empty() && layout.idle[id].is_none();
        let Some(job) = component.job.as_ref().filter(|_| runs_itself) else { return Ok(()) };

        let stage = layout.stages.len();
        let needs = std::mem::replace(&mut nearest[id], vec![stage]);
        let mut after = union.of(above(&[EdgeKind::After]), &layout.builders)?;
        after.retain(|other| needs.binary_search(other).is_err());
        layout.builders[id].push(stage);
        let first_run = layout.runs.len();
        let job_bytes = job.name().len();
        for row in component.rows() {
            let run = Run {
                name: component.run_name(row),
                stage,
                row,
                parameters: component.parameters(row),
                variables: component.variables(row),
                may_fail: component.may_fail(row),
            };
            text.add(run.name.len() + job_bytes + weight_of_values(&run))?;
            layout.runs.push(run);
        }
        let runs = first_run..layout.runs.len();
        layout.stages.push(Stage { id, component, job, started_by, runs, needs, after });
        Ok(())
    }

    /// A run may fail only if every component that it builds may.
    fn narrow_allowed_failures(&mut self) -> Result<(), TooLarge> {
        let Layout { stages, runs, builders, .. } = &mut self.layout;
        for (component, builders) in self.rules.components.iter().zip(builders) {
            for &stage in builders.iter() {
                self.union.links.add(stages[stage].runs.len())?;
                for run in &mut runs[stages[stage].runs.clone()] {
                    run.may_fail = run.may_fail && component.may_fail(run.row);
                }
            }
        }
        Ok(())
    }

    /// Gives `${{ selected }}` its value: the other components of the plan that a stage depends on.
    fn fill_selections(&mut self, is_selected: &[bool]) -> Result<(), TooLarge> {
        let Self { rules, layout, union, text, .. } = self;
        let is_planned = |id: ComponentId| is_selected[id] || !layout.builders[id].is_empty();
        for stage in layout.stages.iter().filter(|stage| stage.component.reads_selection()) {
            union.links.add(rules.graph.size() / VISITS_PER_LINK)?;
            let reached =
                rules.graph.reach([stage.id], EdgeKind::CARRIES_CHANGES, Towards::Upstream);
            let ids =
                (0..reached.len()).filter(|&id| id != stage.id && reached[id] && is_planned(id));
            let mut names = Vec::from_iter(ids.map(|id| rules.components[id].name.as_str()));
            names.sort_unstable();
            let names = names.join(",");
            for run in &mut layout.runs[stage.runs.clone()] {
                for value in run.parameters.values_mut().chain(run.variables.values_mut()) {
                    text.add(value.selections().saturating_mul(names.len()))?;
                    value.fill_selection(&names);
                }
            }
        }
        Ok(())
    }

    /// The plan holds neither in full, but whoever shows it or starts its runs goes through them.
    fn check_waits_and_values(&self) -> Result<(), TooLarge> {
        let Layout { stages, runs, builders, .. } = &self.layout;
        let runs_of =
            |listed: &[StageId]| listed.iter().map(|&it| stages[it].runs.len()).sum::<usize>();
        let runs_building = Vec::from_iter(builders.iter().map(|stages| runs_of(stages)));
        let ids_for = |placeholder: &Placeholder| match placeholder {
            Placeholder::RunId(name) => self.rules.id_of(name).map_or(0, |id| runs_building[id]),
            _ => 0,
        };
        let mut waits = Meter::new(TooLarge::Waits);
        for stage in stages {
            let awaited = runs_of(&stage.needs) + runs_of(&stage.after);
            for run in &runs[stage.runs.clone()] {
                let values = run.parameters.values().chain(run.variables.values());
                let ids: usize = values.flat_map(|value| value.placeholders()).map(ids_for).sum();
                waits.add(awaited + ids)?;
                TooLarge::RunText.check(weight_of_values(run) + ids * RUN_ID_BYTES)?;
            }
        }
        Ok(())
    }
}

fn weight_of_values(run: &Run<'_>) -> usize {
    let values = run.parameters.iter().chain(&run.variables);
    values.map(|(name, value)| name.len() + value.weight()).sum()
}

/// Merges sorted sets of stages, without sorting the repeats that a dense graph is full of.
struct Union {
    is_member: Vec<bool>,
    links: Meter,
}

impl Union {
    fn of(
        &mut self,
        components: impl Iterator<Item = ComponentId>,
        sets: &[Vec<StageId>],
    ) -> Result<Vec<StageId>, TooLarge> {
        let mut union = Vec::new();
        let mut visits = 0;
        for set in components.map(|id| &sets[id]) {
            visits += set.len();
            let is_new = |stage: &StageId| !std::mem::replace(&mut self.is_member[*stage], true);
            union.extend(set.iter().copied().filter(is_new));
        }
        union.iter().for_each(|&stage| self.is_member[stage] = false);
        self.links.add(union.len() + visits / VISITS_PER_LINK)?;
        union.sort_unstable();
        Ok(union)
    }
}
