//! Which planned runs a difference between two commits can affect.

use super::{Owners, Plan};
use crate::changes::Changes;
use crate::graph::{EdgeKind, Towards};
use crate::rules::{RulesChange, Unowned};

/// By stage: whether the changes touch what it builds, or anything that needs or uses, however far up.
pub fn touched_stages(
    plan: &Plan<'_>,
    changes: &Changes,
    rules_path: &str,
    rules_change: &RulesChange,
) -> Vec<bool> {
    let rules = plan.rules;
    let ownership = Owners::new(rules).of(changes, Some(rules_path));
    let touches_all = rules_change.affects_all
        || ownership.run_all.count > 0
        || ownership.unowned.count > 0 && rules.settings.unowned != Unowned::Skip;
    let by_files = (0..rules.components.len()).filter(|&id| ownership.owned[id].count > 0);
    let by_rules = rules_change.changed.iter().filter_map(|name| rules.id_of(name));
    let reached =
        rules.graph.reach(by_files.chain(by_rules), EdgeKind::CARRIES_CHANGES, Towards::Downstream);
    let mut touched = vec![touches_all; plan.stages.len()];
    for component in (0..reached.len()).filter(|&id| reached[id]) {
        plan.stages_building(component).iter().for_each(|&stage| touched[stage] = true);
    }
    touched
}
