//! Components that would queue one and the same run.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::ProjectPipeline;
use crate::graph::{ComponentId, EdgeKind, Towards};
use crate::rules::{Job, Pipeline, Rules, filled};
use crate::text::quoted;

/// One line for each component that repeats an earlier one's run. A project tells which names and ids mean the same.
pub fn same_runs(rules: &Rules, project: &[ProjectPipeline]) -> Vec<String> {
    let mut senders: BTreeMap<_, BTreeSet<ComponentId>> = BTreeMap::new();
    for (id, component) in rules.components.iter().enumerate() {
        // `${{ selected }}` differs from one component to the next.
        let is_comparable = component.disabled.is_none() && !component.reads_selection();
        let Some(job) = component.job.as_ref().filter(|_| is_comparable) else { continue };
        for row in component.rows() {
            let values = [component.parameters(row), component.variables(row)]
                .map(|values| filled(&values, |placeholder| Some(placeholder.to_string())));
            let run = (canonical(job, project), values, &component.artifacts_from);
            senders.entry(run).or_default().insert(id);
        }
    }
    let mut repeats = BTreeMap::new();
    for ids in senders.values().filter(|ids| ids.len() > 1) {
        for &later in ids {
            let earlier = ids.range(..later).find(|&&earlier| may_both_run(rules, earlier, later));
            repeats.extend(earlier.map(|&earlier| (later, earlier)));
        }
    }
    let findings = repeats.into_iter().map(|(later, earlier)| {
        let [first, second] = [earlier, later].map(|id| quoted(&rules.components[id].name));
        let job = rules.components[later].job.as_ref().map(Job::to_string).unwrap_or_default();
        format!(
            "{first} and {second} would queue the same run of {job}; give the pipeline to one of them, and let that one list the other in `uses`"
        )
    });
    findings.collect()
}

fn canonical(job: &Job, project: &[ProjectPipeline]) -> Job {
    let Job::Pipeline(pipeline @ Pipeline::Name(name)) = job else { return job.clone() };
    Job::Pipeline(match project.iter().find(|known| known.is(pipeline)) {
        Some(known) => Pipeline::Id(known.id),
        None => Pipeline::Name(name.replace('\\', "/").trim_matches('/').to_lowercase()),
    })
}

/// A component that the other `builds` is not queued beside it.
fn may_both_run(rules: &Rules, a: ComponentId, b: ComponentId) -> bool {
    let builds = |up, down: ComponentId| {
        rules.graph.reach([up], &[EdgeKind::BuiltBy], Towards::Downstream)[down]
    };
    rules.components[a].when.may_hold_with(&rules.components[b].when)
        && !builds(a, b)
        && !builds(b, a)
}
