//! The runs that build the selected components, and what each waits for.

use super::{Run, Stage, StageId};
use crate::graph::{ComponentId, Tie, Towards};
use crate::rules::{Row, Rules};

pub struct Layout<'a> {
    pub stages: Vec<Stage<'a>>,
    pub runs: Vec<Run<'a>>,
    /// By component: its own stage, or else those of the pipelines that build it.
    pub builders: Vec<Vec<StageId>>,
}

/// `wants_run` holds for the selected components whose pipelines may run.
pub fn lay_out(rules: &Rules, wants_run: impl Fn(ComponentId) -> bool) -> Layout<'_> {
    let size = rules.components.len();
    let mut layout =
        Layout { stages: Vec::new(), runs: Vec::new(), builders: vec![Vec::new(); size] };
    // By component, the stages that its dependants wait for: its own, or the nearest above it.
    let mut nearest: Vec<Vec<StageId>> = vec![Vec::new(); size];
    let mut union = Union(vec![false; size]);
    for &id in rules.graph.order() {
        let component = &rules.components[id];
        let above = |tie| rules.graph.neighbours(id, tie, Towards::Upstream);
        layout.builders[id] = union.of(above(Tie::BuiltBy), &layout.builders);
        nearest[id] = union.of(above(Tie::Needs), &nearest);
        let Some(job) =
            component.job.as_ref().filter(|_| layout.builders[id].is_empty() && wants_run(id))
        else {
            continue;
        };

        let (stage, first_run) = (layout.stages.len(), layout.runs.len());
        let needs = std::mem::replace(&mut nearest[id], vec![stage]);
        let mut after = union.of(above(Tie::After), &layout.builders);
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
            runs: first_run..layout.runs.len(),
            needs,
            after,
        });
    }
    layout
}

/// A run may fail only if every component that it builds may.
fn may_fail(rules: &Rules, id: ComponentId, row: &Row) -> bool {
    let component = &rules.components[id];
    let all_built_may = || {
        let built = rules.graph.reach([id], Tie::BuiltBy, Towards::Downstream);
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
