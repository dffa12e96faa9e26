//! The runs that build the selected components, and what each waits for.

use super::{Run, Stage, StageId};
use crate::graph::{ComponentId, EdgeKind, Towards};
use crate::rules::{Event, Occasion, Row, Rules, StartedBy};

pub struct Layout<'a> {
    pub stages: Vec<Stage<'a>>,
    pub runs: Vec<Run<'a>>,
    /// By component: its own stage, or else those of the pipelines that build it.
    pub builders: Vec<Vec<StageId>>,
    /// By component: why its own pipeline cannot run, if it cannot.
    pub idle: Vec<Option<String>>,
}

pub fn lay_out<'a>(rules: &'a Rules, occasion: &Occasion, is_selected: &[bool]) -> Layout<'a> {
    let size = rules.components.len();
    let mut layout = Layout {
        stages: Vec::new(),
        runs: Vec::new(),
        builders: vec![Vec::new(); size],
        idle: vec![None; size],
    };
    let is_pinned = pinned(rules, occasion, is_selected);
    // By component, the stages that its dependants wait for: its own, or the nearest above it.
    let mut nearest: Vec<Vec<StageId>> = vec![Vec::new(); size];
    let mut union = Union(vec![false; size]);
    for &id in rules.graph.order() {
        let component = &rules.components[id];
        let above = |kinds| rules.graph.neighbours(id, kinds, Towards::Upstream);
        layout.builders[id] = union.of(above(&[EdgeKind::BuiltBy]), &layout.builders);
        nearest[id] = union.of(above(EdgeKind::WAITS_FOR_PASS), &nearest);
        if !is_selected[id] && layout.builders[id].is_empty() {
            continue;
        }
        layout.idle[id] = component.why_idle(occasion);
        let started_by = match occasion.event {
            Event::Schedule | Event::WorkflowDispatch => StartedBy::Dispatcher,
            _ => component.started_by,
        };
        if is_pinned[id] {
            // Only a run of its own pipeline can be a resource, whoever else builds it.
            layout.builders[id].clear();
        } else if started_by == StartedBy::Azure && occasion.event == Event::Push {
            layout.idle[id].get_or_insert_with(|| "a push is left to Azure's trigger".to_owned());
        }
        let runs_itself = layout.builders[id].is_empty() && layout.idle[id].is_none();
        let Some(job) = component.job.as_ref().filter(|_| runs_itself) else { continue };

        let (stage, first_run) = (layout.stages.len(), layout.runs.len());
        let needs = std::mem::replace(&mut nearest[id], vec![stage]);
        let mut after = union.of(above(&[EdgeKind::After]), &layout.builders);
        after.retain(|other| needs.binary_search(other).is_err());
        layout.builders[id].push(stage);
        layout.runs.extend(component.rows().map(|row| Run {
            name: component.run_name(row),
            stage,
            row,
            parameters: component.parameters(row),
            variables: component.variables(row),
            may_fail: may_fail(rules, id, row),
        }));
        layout.stages.push(Stage {
            id,
            component,
            job,
            started_by,
            runs: first_run..layout.runs.len(),
            needs,
            after,
        });
    }
    fill_selections(rules, is_selected, &mut layout);
    layout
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

/// Gives `${{ selected }}` its value: the other components of the plan that a stage depends on.
fn fill_selections(rules: &Rules, is_selected: &[bool], layout: &mut Layout<'_>) {
    let is_planned = |id: ComponentId| is_selected[id] || !layout.builders[id].is_empty();
    for stage in layout.stages.iter().filter(|stage| stage.component.reads_selection()) {
        let reached = rules.graph.reach([stage.id], EdgeKind::CARRIES_CHANGES, Towards::Upstream);
        let ids = (0..reached.len()).filter(|&id| id != stage.id && reached[id] && is_planned(id));
        let mut names = Vec::from_iter(ids.map(|id| rules.components[id].name.as_str()));
        names.sort_unstable();
        let names = names.join(",");
        for run in &mut layout.runs[stage.runs.clone()] {
            let values = run.parameters.values_mut().chain(run.variables.values_mut());
            values.for_each(|value| value.fill_selection(&names));
        }
    }
}

/// A run may fail only if every component that it builds may.
fn may_fail(rules: &Rules, id: ComponentId, row: &Row) -> bool {
    let component = &rules.components[id];
    let all_built_may = || {
        let built = rules.graph.reach([id], &[EdgeKind::BuiltBy], Towards::Downstream);
        rules.components.iter().zip(built).all(|(other, is_built)| !is_built || other.may_fail(row))
    };
    component.may_fail(row) && (component.builds.is_empty() || all_built_may())
}

/// Merges sorted sets of stages, without sorting the repeats that a dense graph is full of.
struct Union(Vec<bool>);

impl Union {
    fn of(
        &mut self,
        components: impl Iterator<Item = ComponentId>,
        sets: &[Vec<StageId>],
    ) -> Vec<StageId> {
        let members = components.flat_map(|id| &sets[id]).copied();
        let mut union: Vec<StageId> =
            members.filter(|&stage| !std::mem::replace(&mut self.0[stage], true)).collect();
        union.iter().for_each(|&stage| self.0[stage] = false);
        union.sort_unstable();
        union
    }
}
