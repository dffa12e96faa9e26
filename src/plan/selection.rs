//! Which components a change selects, and why.

use std::rc::Rc;

use super::owners::FileOwnership;
use super::request::Request;
use crate::graph::{ComponentId, EdgeKind, Towards};
use crate::rules::{Occasion, Reach, Rules, RulesChange};

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Requested,
    Changed,
    Rules,
    RunAll,
    Downstream,
    Upstream,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Requested => "requested",
            Self::Changed => "changed",
            Self::Rules => "rules",
            Self::RunAll => "run-all",
            Self::Downstream => "downstream",
            Self::Upstream => "upstream",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Selected {
    pub reason: Reason,
    /// The neighbours that passed the change down, or that asked for it from below.
    pub via: Vec<ComponentId>,
    /// Those among them that only another version of the rules has.
    pub via_absent: Vec<Rc<str>>,
}

impl Selected {
    pub fn new(reason: Reason) -> Self {
        Self { reason, via: Vec::new(), via_absent: Vec::new() }
    }
}

/// By component.
pub fn select(
    rules: &Rules,
    request: &Request<'_>,
    ownership: &FileOwnership,
) -> Vec<Option<Selected>> {
    let mut reasons: Vec<Option<Reason>> = vec![None; rules.components.len()];
    let mut give = |id: ComponentId, reason| _ = reasons[id].get_or_insert(reason);
    let all = || 0..rules.components.len();
    request.requested.iter().for_each(|&id| give(id, Reason::Requested));
    all().filter(|&id| ownership.owned[id].count > 0).for_each(|id| give(id, Reason::Changed));
    if let Some(change) = request.rules_change {
        let named = change.changed.iter().filter_map(|name| rules.id_of(name));
        named.chain(all().filter(|_| change.affects_all)).for_each(|id| give(id, Reason::Rules));
    }
    if ownership.run_all.count > 0 || request.changes.is_none() {
        all().for_each(|id| give(id, Reason::RunAll));
    }
    let mut selected: Vec<_> = reasons.iter().map(|reason| reason.map(Selected::new)).collect();

    spread_downstream(rules, &mut selected);
    if let Some(change) = request.rules_change {
        for version in change.other_versions() {
            spread_in_version(version, change, rules, &reasons, &mut selected);
        }
    }
    spread_upstream(rules, request.occasion, &mut selected);
    selected
}

/// By component of `version`, the one of the same name in `rules`.
pub fn counterparts(version: &Rules, rules: &Rules) -> Vec<Option<ComponentId>> {
    version.components.iter().map(|component| rules.id_of(&component.name)).collect()
}

/// Adds what the same change reaches along the edges of another version of the rules.
fn spread_in_version(
    version: &Rules,
    change: &RulesChange,
    rules: &Rules,
    reasons: &[Option<Reason>],
    selected: &mut [Option<Selected>],
) {
    let ours = counterparts(version, rules);
    let mut theirs = Vec::from_iter(ours.iter().map(|id| reasons[(*id)?].map(Selected::new)));
    change.edited_in(version).for_each(|id| theirs[id] = Some(Selected::new(Reason::Rules)));
    spread_downstream(version, &mut theirs);
    // What an edited pipeline built may now be built by none, whatever `run-downstream` says.
    let builds = &[EdgeKind::BuiltBy];
    let was_built = version.graph.reach(change.edited_in(version), builds, Towards::Downstream);
    for id in (0..theirs.len()).filter(|&id| was_built[id]) {
        for next in version.graph.neighbours(id, builds, Towards::Downstream) {
            hand_on(&mut theirs[next], Reason::Downstream, id);
        }
    }
    let names = Vec::from_iter(version.components.iter().map(|it| Rc::<str>::from(&*it.name)));
    for (found, id) in theirs.into_iter().zip(&ours) {
        let (Some(Selected { reason: Reason::Downstream, mut via, .. }), Some(id)) = (found, id)
        else {
            continue;
        };
        via.sort_unstable();
        via.dedup();
        let absent = via.iter().filter(|&&other| ours[other].is_none());
        selected[*id].get_or_insert_with(|| Selected {
            reason: Reason::Downstream,
            via: via.iter().filter_map(|&other| ours[other]).collect(),
            via_absent: absent.map(|&other| names[other].clone()).collect(),
        });
    }
}

/// Each changed component decides how far its change reaches. `uses` may form cycles.
fn spread_downstream(rules: &Rules, selected: &mut [Option<Selected>]) {
    let kinds = EdgeKind::CARRIES_CHANGES;
    let changed = |reach| {
        let selected = &*selected;
        (0..selected.len()).filter(move |&id| {
            selected[id].is_some() && rules.components[id].run_downstream == reach
        })
    };
    let mut passes_on = rules.graph.reach(changed(Reach::All), kinds, Towards::Downstream);
    changed(Reach::Direct).for_each(|id| passes_on[id] = true);
    for id in (0..selected.len()).filter(|&id| passes_on[id]) {
        for next in rules.graph.neighbours(id, kinds, Towards::Downstream).filter(|&it| it != id) {
            hand_on(&mut selected[next], Reason::Downstream, id);
        }
    }
}

/// A component that is asked for from below asks in turn, so this goes against the graph's order.
fn spread_upstream(rules: &Rules, occasion: &Occasion, selected: &mut [Option<Selected>]) {
    let mut unbounded = vec![false; selected.len()];
    for &id in rules.graph.order().iter().rev() {
        let component = &rules.components[id];
        if selected[id].is_none() {
            continue;
        }
        let reach = if unbounded[id] { Reach::All } else { component.run_upstream };
        if reach != Reach::None {
            for next in rules.graph.neighbours(id, EdgeKind::WAITS_FOR_PASS, Towards::Upstream) {
                unbounded[next] |= reach == Reach::All;
                hand_on(&mut selected[next], Reason::Upstream, id);
            }
        }
        if !component.artifacts_from.is_empty() && component.why_idle(occasion).is_none() {
            for source in rules.artifact_sources(id) {
                hand_on(&mut selected[source], Reason::Upstream, id);
            }
        }
    }
}

fn hand_on(selected: &mut Option<Selected>, reason: Reason, from: ComponentId) {
    let entry = selected.get_or_insert(Selected::new(reason));
    if entry.reason == reason && entry.via.last() != Some(&from) {
        entry.via.push(from);
    }
}
