//! Letting an earlier push's run stand, if nothing that it reads has changed since.

use std::collections::BTreeMap;

use super::planned::Runs;
use crate::gate::reuse::from_earlier_push;
use crate::sha::Sha;

/// Each costs two whole trees.
const MOST_EARLIER_COMMITS: usize = 8;

pub(super) async fn reuse(runs: &mut Runs<'_>, is_fork: bool) {
    let Runs { context, plan, inputs, .. } = *runs;
    let mut touched: BTreeMap<Sha, Option<Vec<bool>>> = BTreeMap::new();
    for (index, stage) in plan.stages.iter().enumerate() {
        let above = stage.needs.iter().chain(&stage.after);
        let mut above = above.flat_map(|&other| plan.stages[other].runs.clone());
        if !above.all(|run| runs.tracker.runs[run].reused().is_some()) {
            continue;
        }
        for run in stage.runs.clone() {
            let tracked = &runs.tracker.runs[run];
            let found = &runs.tracker.found.ours;
            let earlier =
                from_earlier_push(tracked, stage.component, found, is_fork, context.net.now());
            let Some(earlier) = earlier.cloned() else { continue };
            if !touched.contains_key(&earlier.commit) && touched.len() < MOST_EARLIER_COMMITS {
                let stages = inputs.touched_since(context, plan, &earlier.commit).await;
                let stages = context.net.tolerate("compare with an earlier push", stages);
                touched.insert(earlier.commit.clone(), stages);
            }
            if matches!(touched.get(&earlier.commit), Some(Some(touched)) if !touched[index]) {
                runs.announce("Reused", run, &earlier);
                runs.tracker.runs[run].run = Some(earlier);
            }
        }
    }
}
