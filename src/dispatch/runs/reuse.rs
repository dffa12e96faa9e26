//! Letting an earlier push's run stand. When in doubt, it does not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Runs;
use crate::dispatch::basis::{rules_at, sound};
use crate::error::Result;
use crate::gate::ObservedRun;
use crate::plan::{RunId, touched_stages};
use crate::rules::RulesChange;
use crate::sha::Sha;
use crate::time::between;

/// Each costs two whole trees.
const MOST_EARLIER_COMMITS: usize = 8;

impl Runs<'_> {
    pub(super) async fn reuse(&mut self, is_fork: bool) {
        let plan = self.plan;
        let mut touched: BTreeMap<Sha, Option<Vec<bool>>> = BTreeMap::new();
        for (index, stage) in plan.stages.iter().enumerate() {
            let mut above = stage
                .needs
                .iter()
                .chain(&stage.after)
                .flat_map(|&other| plan.stages[other].runs.clone());
            if stage.component.reuse.is_none()
                || !above.all(|run| self.slots[run].reused().is_some())
            {
                continue;
            }
            for run in stage.runs.clone() {
                let Some(earlier) = self.candidate(run, is_fork).cloned() else { continue };
                if !touched.contains_key(&earlier.commit) && touched.len() < MOST_EARLIER_COMMITS {
                    let stages = self.touched_since(&earlier.commit).await;
                    touched.insert(
                        earlier.commit.clone(),
                        self.context.net.tolerate("compare with an earlier push", stages),
                    );
                }
                if touched
                    .get(&earlier.commit)
                    .and_then(Option::as_ref)
                    .is_some_and(|touched| !touched[index])
                {
                    self.announce("Reused", run, &earlier);
                    self.slots[run].run = Some(earlier);
                }
            }
        }
    }

    /// Only the latest push's run is weighed, so that an older pass never hides a newer failure.
    fn candidate(&self, run: RunId, is_fork: bool) -> Option<&ObservedRun> {
        let (slot, component) = (&self.slots[run], self.plan.stage_of(run).component);
        if slot.attempt().is_some() || slot.key.origin.pull_request().is_none() {
            return None;
        }
        let alike = self
            .found
            .iter()
            .filter(|seen| seen.mark.definition == slot.definition && seen.job == slot.job);
        let alike = alike.filter(|seen| seen.mark.key.target_digest == slot.key.target_digest);
        let latest = &alike.clone().max_by_key(|seen| seen.id)?.mark.key;
        let of_latest = alike.filter(|seen| seen.mark.key == *latest);
        let seen = of_latest
            .max_by_key(|seen| (seen.mark.attempt, !seen.is_cancelled(), Reverse(seen.id)))?;
        let age = between(seen.queued, self.context.net.now());
        let can_pass = seen.state.has_passed() && !slot.outlasted(seen)
            || seen.is_going() && !is_fork && age < component.timeout;
        (can_pass && age < component.reuse?).then_some(seen)
    }

    async fn touched_since(&self, earlier: &Sha) -> Result<Vec<bool>> {
        let (basis, path) = (self.basis, &self.basis.source.path);
        let changes = self.context.github.tree_diff(earlier, &basis.commit).await?;
        let rules_change = match changes.contains(path) {
            true => RulesChange::between(
                sound(rules_at(self.context, path, earlier).await)?.as_ref(),
                &basis.rules,
            ),
            false => RulesChange::default(),
        };
        Ok(touched_stages(self.plan, &changes, path, &rules_change))
    }
}
