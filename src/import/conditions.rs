//! The events and branches for which Azure starts a pipeline, as a component's `when`.

use crate::catalog::{AzureTrigger, BranchFilter};
use crate::rules::Event;

pub const ALL_EVENTS: [Event; 3] = [Event::PullRequest, Event::MergeGroup, Event::Push];

#[derive(Clone, Debug, PartialEq)]
pub struct Conditions {
    /// Never empty, and in the order of [`ALL_EVENTS`].
    pub events: Vec<Event>,
    pub branches: BranchFilter,
}

/// The branches whose pushes start it, apart from a merge queue's.
pub fn pushed_branches(push: &AzureTrigger) -> Option<BranchFilter> {
    Some(push.branches()?.without_merge_queue().0).filter(|branches| !branches.is_empty())
}

impl Conditions {
    /// `None` if neither trigger is on. To Azure a merge group is a push to the queue's branch, so
    /// `pr` alone never runs a pipeline there.
    pub fn new(push: &AzureTrigger, pr: &AzureTrigger) -> Option<Self> {
        let targets = pr.branches();
        let pushed = pushed_branches(push);
        let named_queues = push.branches().and_then(|branches| branches.without_merge_queue().1);
        let takes_any_queue = push.branches().is_some_and(|it| it.admits_merge_queue());
        let is_on = [
            targets.is_some(),
            named_queues.is_some() || takes_any_queue && targets.is_some(),
            pushed.is_some(),
        ];
        let events = ALL_EVENTS.into_iter().zip(is_on).filter(|(_, is_on)| *is_on);
        // "Any queue" adds no branch beside `pr`: only pull requests enter a queue.
        let queues = named_queues.filter(|it| targets.is_none() || *it != BranchFilter::default());
        let branches =
            [targets, pushed, queues].into_iter().flatten().reduce(|a, b| a.union(&b))?;
        Some(Self { events: events.map(|(event, _)| event).collect(), branches })
    }

    pub fn has(&self, event: Event) -> bool {
        self.events.contains(&event)
    }

    /// Conditions that hold only when both do, written so that the rules can see that. `None` if
    /// there are none.
    pub fn within(&self, other: &Self) -> Option<Self> {
        let any = BranchFilter::default();
        let branches = match (&self.branches, &other.branches) {
            (own, theirs) if own == theirs || *theirs == any => own.clone(),
            (own, theirs) if *own == any => theirs.clone(),
            (own, theirs) if own.exclude.is_empty() && theirs.exclude.is_empty() => {
                let common = own.include.iter().filter(|name| theirs.include.contains(name));
                BranchFilter { include: common.cloned().collect(), exclude: Vec::new() }
            }
            _ => return None,
        };
        let events = Vec::from_iter(self.events.iter().copied().filter(|&event| other.has(event)));
        (!events.is_empty() && !branches.is_empty()).then_some(Self { events, branches })
    }
}
