//! Which components a change selects, and why.

use super::Request;
use super::ownership::Ownership;
use crate::graph::{ComponentId, Tie, Towards};
use crate::rules::{Reach, Rules};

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
}

/// By component.
pub fn select(
    rules: &Rules,
    request: &Request<'_>,
    ownership: &Ownership,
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
    let mut selected: Vec<_> = reasons
        .iter()
        .map(|reason| reason.map(|reason| Selected { reason, via: Vec::new() }))
        .collect();

    let downwards = |id: ComponentId, _| {
        reasons[id].map_or(Reach::None, |_| rules.components[id].run_downstream)
    };
    spread(rules, &mut selected, Towards::Downstream, downwards);
    let upwards = |id: ComponentId, is_selected| {
        if is_selected { rules.components[id].run_upstream } else { Reach::None }
    };
    spread(rules, &mut selected, Towards::Upstream, upwards);
    selected
}

/// One pass along the graph, in which each component hands its selection on as far as `reach_of` says.
fn spread(
    rules: &Rules,
    selected: &mut [Option<Selected>],
    towards: Towards,
    reach_of: impl Fn(ComponentId, bool) -> Reach,
) {
    let mut order = rules.graph.order().to_vec();
    let reason = match towards {
        Towards::Downstream => Reason::Downstream,
        Towards::Upstream => {
            order.reverse();
            Reason::Upstream
        }
    };
    let mut unbounded = vec![false; order.len()];
    for id in order {
        let reach = if unbounded[id] { Reach::All } else { reach_of(id, selected[id].is_some()) };
        for next in rules.graph.neighbours(id, Tie::Needs, towards).filter(|_| reach != Reach::None)
        {
            unbounded[next] |= reach == Reach::All;
            let entry = selected[next].get_or_insert(Selected { reason, via: Vec::new() });
            if entry.reason == reason && entry.via.last() != Some(&id) {
                entry.via.push(id);
            }
        }
    }
}
