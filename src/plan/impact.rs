//! Which planned runs a difference between two commits can affect.

use super::owners::Owners;
use super::planner::Plan;
use super::selection::counterparts;
use crate::changes::Changes;
use crate::graph::{EdgeKind, Towards};
use crate::rules::{Rules, RulesChange, Unowned};

pub struct Impact {
    /// By stage: whether the changes touch what it builds, or anything that it needs or uses, however
    /// far up and whatever `run-downstream` says.
    pub touched: Vec<bool>,
    /// Whether a file changed that is neither ignored nor owned.
    pub has_unowned: bool,
}

/// Changes too many to match touch everything.
pub fn impact(
    plan: &Plan<'_>,
    changes: &Changes,
    rules_paths: &[String],
    rules_change: &RulesChange,
) -> Impact {
    let rules = plan.rules;
    let owners = Owners::across(rules, Some(rules_change));
    let Ok(ownership) = owners.and_then(|mut owners| owners.of(changes, rules_paths)) else {
        return Impact { touched: vec![true; plan.stages.len()], has_unowned: true };
    };
    let touches_all = rules_change.affects_all
        || ownership.run_all.count > 0
        || ownership.unowned.count > 0 && rules.settings.unowned != Unowned::Skip;
    let is_changed = |id: usize| ownership.owned[id].count > 0;
    let mut touched = vec![touches_all; plan.stages.len()];
    for version in [rules].into_iter().chain(rules_change.other_versions()) {
        let ours = counterparts(version, rules);
        let by_files = (0..ours.len()).filter(|&id| ours[id].is_some_and(is_changed));
        let reached = downstream(version, by_files.chain(rules_change.edited_in(version)));
        for component in (0..ours.len()).filter(|&id| reached[id]).filter_map(|id| ours[id]) {
            plan.stages_building(component).iter().for_each(|&stage| touched[stage] = true);
        }
    }
    Impact { touched, has_unowned: ownership.unowned.count > 0 }
}

fn downstream(rules: &Rules, changed: impl Iterator<Item = usize>) -> Vec<bool> {
    rules.graph.reach(changed, EdgeKind::CARRIES_CHANGES, Towards::Downstream)
}
