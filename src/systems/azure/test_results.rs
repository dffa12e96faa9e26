//! The tests that failed in a build.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::Value;

use super::api::AzureClient;
use crate::error::Result;
use crate::net::{Call, together};
use crate::systems::log_tail::plain;

const MOST_TEST_RUNS: usize = 5;
pub const RESULTS_A_CALL: usize = 50;

/// One published set of results.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TestRun {
    id: u64,
    total_tests: Option<u64>,
    passed_tests: u64,
    /// Skipped.
    not_applicable_tests: u64,
    /// Failed, and not yet looked into by anyone.
    unanalyzed_tests: u64,
}

impl TestRun {
    fn may_have_failures(&self) -> bool {
        let accounted_for = self.passed_tests.saturating_add(self.not_applicable_tests);
        self.unanalyzed_tests > 0 || self.total_tests.is_none_or(|total| total > accounted_for)
    }
}

/// A token without the test scope gets a 401, which is then no passing fault.
fn test_call(client: &AzureClient, path: &str) -> Call {
    Call::get(client.at(path)).brief().doubting(|_| false)
}

/// The surest first.
pub async fn runs_with_failures(client: &AzureClient, build: u64) -> Result<Vec<TestRun>> {
    let call =
        test_call(client, "test/runs").query("buildUri", format!("vstfs:///Build/Build/{build}"));
    let mut runs: Vec<TestRun> = client.first_page(call.query("includeRunDetails", true)).await?;
    runs.retain(TestRun::may_have_failures);
    runs.sort_by_key(|run| Reverse(run.unanalyzed_tests));
    Ok(runs)
}

pub async fn failed_in(client: &AzureClient, run: &TestRun) -> Result<Vec<String>> {
    let call = test_call(client, &format!("test/Runs/{}/results", run.id));
    let results: Vec<Value> =
        client.first_page(call.query("outcomes", "Failed").query("$top", RESULTS_A_CALL)).await?;
    let names = results.iter().filter_map(|result| {
        result["automatedTestName"].as_str().or(result["testCaseTitle"].as_str())
    });
    Ok(names.map(|name| plain(&client.net().log, name)).collect())
}

pub async fn failed(client: &AzureClient, build: u64) -> Result<Vec<String>> {
    let runs = runs_with_failures(client, build).await?;
    let lists = runs.iter().take(MOST_TEST_RUNS).map(|run| failed_in(client, run));
    let mut names =
        Vec::from_iter(together(MOST_TEST_RUNS, lists).await.into_iter().flatten().flatten());
    names.sort();
    names.dedup();
    Ok(names)
}
