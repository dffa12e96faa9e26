//! Whether a failure is also in the pipeline's newest finished run on the target branch.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::build::Build;
use super::builds::Builds;
use super::inspection::Inspection;
use super::test_results::{self, RESULTS_A_CALL};
use super::timeline::Timeline;
use crate::error::Result;
use crate::gate::DetailLevel;
use crate::net::Call;
use crate::report::{Baseline, Overlap, Problem};
use crate::rules::Job;
use crate::schedule::{Ending, State};
use crate::systems::system::BaselineQuery;
use crate::time::{MINUTE, between};

/// For each failed run.
const MOST_REQUESTS: u32 = 3;
/// Enough to hold each row of a matrix.
const LISTED: u32 = 256;

type DatedList = (Timestamp, Rc<Vec<Build>>);

/// The rows of a matrix tend to fail together, so they share what was read.
#[derive(Default)]
pub struct TargetRuns {
    /// By pipeline and branch.
    lists: RefCell<BTreeMap<(Job, String), DatedList>>,
    read_in_full: RefCell<BTreeMap<u64, Build>>,
}

/// The requests that are left.
struct Allowance(u32);

impl Allowance {
    fn spend(&mut self) -> bool {
        let has_any = self.0 > 0;
        self.0 = self.0.saturating_sub(1);
        has_any
    }
}

impl TargetRuns {
    /// `None` if the comparison cannot be made.
    pub async fn compare(
        &self,
        builds: &Builds,
        query: &BaselineQuery<'_>,
    ) -> Result<Option<Baseline>> {
        let client = &builds.client;
        let mut allowance = Allowance(MOST_REQUESTS);
        let Some(theirs) = self.newest(builds, query, &mut allowance).await? else {
            return Ok(None);
        };
        let Some(finished) = theirs.finished() else { return Ok(None) };
        let mut baseline = Baseline {
            branch: query.subject.branch().to_owned(),
            url: client.page_of(theirs.id),
            age: between(client.clock().to_ours(finished), client.net().now()),
            has_passed: theirs.state().has_passed(),
            steps: Overlap::default(),
            tests: Overlap::default(),
        };
        if baseline.has_passed {
            return Ok(Some(baseline));
        }
        let steps = Vec::from_iter(query.details.failed_steps().map(Problem::path));
        let tests = &query.details.failed_tests;
        // There may not be enough requests for both. Of one failed step, its tests say the most.
        if steps.len() <= 1 {
            baseline.tests = compare_tests(builds, theirs.id, tests, &mut allowance).await;
        }
        if !steps.is_empty() && allowance.spend() {
            let inspection =
                Inspection { builds, repository: "", id: theirs.id, depth: DetailLevel::Names };
            let problems = inspection.problems(&Timeline::read(client, theirs.id).await?);
            let failed = problems.iter().filter(|it| it.is_failure());
            let failed = Vec::from_iter(failed.map(Problem::path));
            // An empty timeline says nothing about the steps.
            if !problems.is_empty() {
                baseline.steps = Overlap::of(&steps, &failed, true);
            }
        }
        if steps.len() > 1 && allowance.0 > 1 {
            baseline.tests = compare_tests(builds, theirs.id, tests, &mut allowance).await;
        }
        Ok(Some(baseline).filter(|it| !it.steps.is_empty() || !it.tests.is_empty()))
    }

    async fn newest(
        &self,
        builds: &Builds,
        query: &BaselineQuery<'_>,
        allowance: &mut Allowance,
    ) -> Result<Option<Build>> {
        for listed in self.list(builds, query, allowance).await?.iter() {
            let is_same_row = match (builds.mark_of(listed), &query.row) {
                (Some(mark), _) if mark.definition == query.run.mark.definition => true,
                (Some(_), _) if query.is_job_shared => false,
                // Its other values may differ, as `${{ selected }}` does with each change.
                (Some(_), Some(row)) => !row.is_empty() && listed.has_parameters(row),
                (_, None) => true,
                (None, Some(row)) if row.is_empty() => false,
                // A run that a trigger started has no parameters to show.
                (None, Some(row))
                    if listed.template_parameters.is_some() || listed.is_triggered() =>
                {
                    listed.has_parameters(row)
                }
                (None, Some(row)) => match self.in_full(builds, listed.id, allowance).await? {
                    Some(build) => build.has_parameters(row),
                    None => return Ok(None),
                },
            };
            if is_same_row {
                return Ok(Some(listed.clone()));
            }
        }
        Ok(None)
    }

    /// The last to finish first, without those that were cancelled.
    async fn list(
        &self,
        builds: &Builds,
        query: &BaselineQuery<'_>,
        allowance: &mut Allowance,
    ) -> Result<Rc<Vec<Build>>> {
        let client = &builds.client;
        let target = &query.subject.target;
        let key = (query.run.job.clone(), target.clone());
        let known = self.lists.borrow().get(&key).cloned();
        if let Some((_, list)) = known.filter(|(at, _)| between(*at, client.net().now()) < MINUTE) {
            return Ok(list);
        }
        allowance.spend();
        let call = Call::get(client.at("build/builds"))
            .query("definitions", query.run.job.name())
            .query("branchName", target)
            .query("statusFilter", "completed")
            .query("resultFilter", "succeeded,partiallySucceeded,failed")
            .query("queryOrder", "finishTimeDescending")
            .query("$top", if query.row.is_some() { LISTED } else { 20 });
        let mut list: Vec<Build> = client.first_page(call.brief()).await?;
        // Azure passes over a filter that it does not know.
        list.retain(|build| {
            let has_verdict =
                build.state().has_passed() || build.state() == State::Ended(Ending::Failed(None));
            has_verdict
                && build.job().as_ref() == Some(&key.0)
                && build.source_branch.as_ref() == Some(target)
        });
        let list = Rc::new(list);
        self.lists.borrow_mut().insert(key, (client.net().now(), list.clone()));
        Ok(list)
    }

    /// Lists may leave out the parameters.
    async fn in_full(
        &self,
        builds: &Builds,
        id: u64,
        allowance: &mut Allowance,
    ) -> Result<Option<Build>> {
        let known = self.read_in_full.borrow().get(&id).cloned();
        if known.is_some() || !allowance.spend() {
            return Ok(known);
        }
        let call = Call::get(builds.client.at(&format!("build/builds/{id}")));
        let build: Build = builds.client.get(call.brief()).await?;
        self.read_in_full.borrow_mut().insert(id, build.clone());
        Ok(Some(build))
    }
}

/// Empty if the tests cannot be read.
async fn compare_tests(
    builds: &Builds,
    theirs: u64,
    ours: &[String],
    allowance: &mut Allowance,
) -> Overlap {
    if ours.is_empty() || allowance.0 < 2 || !allowance.spend() {
        return Overlap::default();
    }
    let Ok(runs) = test_results::runs_with_failures(&builds.client, theirs).await else {
        return Overlap::default();
    };
    let mut failed = Vec::new();
    let mut is_complete = true;
    for run in &runs {
        let names = match allowance.spend() {
            true => test_results::failed_in(&builds.client, run).await.ok(),
            false => None,
        };
        is_complete &= names.as_ref().is_some_and(|names| names.len() < RESULTS_A_CALL);
        failed.extend(names.into_iter().flatten());
    }
    Overlap::of(ours, &failed, is_complete)
}
