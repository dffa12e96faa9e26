//! What went wrong in a run, from its timeline, its logs and its tests.

use std::collections::BTreeMap;

use futures_util::future::join;
use serde_json::Value;

use super::Azure;
use super::client::List;
use super::timeline::{Log, Record, RecordIssue};
use crate::error::Result;
use crate::gate::{DetailLevel, ObservedRun};
use crate::host::Keep;
use crate::net::{Call, together};
use crate::report::{Details, Issue, Place, Problem};
use crate::schedule::{Ending, State};
use crate::systems::log_tail::{self, plain};

const MOST_LOGS: usize = 3;

impl Azure {
    pub(super) async fn details(&self, run: &ObservedRun, depth: DetailLevel) -> Result<Details> {
        let log = &self.client.net().log;
        let is_failure = matches!(run.state, State::Ended(Ending::Failed(_)));
        let results: &[&str] = match run.state {
            _ if depth == DetailLevel::None => &[],
            State::Ended(Ending::PassedWithIssues) => &["succeededWithIssues", "failed"],
            _ if is_failure => &["failed", "abandoned"],
            _ => &[],
        };
        if results.is_empty() && !run.state.has_passed() {
            return Ok(Details::default());
        }
        let tests = async {
            if results.is_empty() { Ok(Vec::new()) } else { self.failed_tests(run.id).await }
        };
        let (timeline, tests) = join(self.timeline(run.id), tests).await;
        let (timeline, mut details) =
            (timeline?, Details { failed_tests: tests.unwrap_or_default(), ..Details::default() });
        if run.state.has_passed() {
            let mut skipped = Vec::from_iter(
                timeline.of_kind("Stage").filter(|it| it.result.as_deref() == Some("skipped")),
            );
            skipped.sort_by_key(|stage| stage.order);
            details.skipped_stages = skipped
                .iter()
                .map(|it| plain(log, it.name().unwrap_or("its only stage")))
                .collect();
        }
        let mut culprits = timeline.culprits(results);
        if culprits.is_empty() && is_failure && !results.is_empty() {
            // A job that runs out of time is cancelled, and its run fails.
            culprits = timeline.culprits(&["canceled"]);
        }
        details.problems =
            culprits.iter().map(|lineage| self.problem(run, lineage, depth)).collect();
        if depth == DetailLevel::Full && is_failure {
            let logs = Vec::from_iter(
                culprits.iter().take(MOST_LOGS).map(|it| Some(it.last()?.log.as_ref()?.id)),
            );
            let tails = self.log_tails(run.id, &logs).await.unwrap_or_default();
            details
                .problems
                .iter_mut()
                .zip(tails)
                .for_each(|(problem, tail)| problem.log_tail = tail);
            if culprits.is_empty() {
                details.problems.extend(self.validation_problem(run.id).await);
            }
        }
        Ok(details)
    }

    fn problem(&self, run: &ObservedRun, lineage: &[&Record], depth: DetailLevel) -> Problem {
        let (log, mut url, mut places) =
            (&self.client.net().log, format!("{}&view=logs", run.link.url), Vec::new());
        for (record, is_last) in lineage.iter().zip((0..lineage.len()).rev().map(|left| left == 0))
        {
            let key = [("Stage", "s"), ("Job", "j"), ("Task", "t")]
                .into_iter()
                .find(|(kind, _)| *kind == record.kind);
            if let Some((_, key)) = key {
                let id: String =
                    url::form_urlencoded::byte_serialize(record.id.as_bytes()).collect();
                url = format!("{}&{key}={id}", url.split("&s=").next().unwrap_or(&url));
            }
            let name = record.name().filter(|_| key.is_some() || is_last);
            places
                .extend(name.map(|name| Place { name: plain(log, name), url: Some(url.clone()) }));
        }
        let issues = lineage.last().and_then(|record| record.issues.as_deref()).unwrap_or_default();
        let is_error = |issue: &RecordIssue| issue.kind.as_deref() == Some("error");
        let has_errors = issues.iter().any(is_error);
        let shown = issues
            .iter()
            .filter(|issue| depth == DetailLevel::Full && (is_error(issue) || !has_errors));
        let issues = shown.filter_map(|issue| {
            let message =
                Some(plain(log, issue.message.as_ref()?)).filter(|text| !text.trim().is_empty())?;
            Some(Issue { message, location: issue.data.as_ref().and_then(location) })
        });
        Problem { places, issues: issues.take(10).collect(), log_tail: Vec::new() }
    }

    /// For a run whose YAML did not compile.
    async fn validation_problem(&self, id: u64) -> Option<Problem> {
        let call = Call::get(self.client.at(&format!("build/builds/{id}"))).brief();
        let build: super::Build = self.client.get(call).await.ok()?;
        let issue =
            |message| Issue { message: plain(&self.client.net().log, message), location: None };
        let issues = Vec::from_iter(build.validation_errors().into_iter().take(10).map(issue));
        (!issues.is_empty()).then(|| Problem { issues, ..Problem::default() })
    }

    async fn log_tails(&self, build: u64, wanted: &[Option<u64>]) -> Result<Vec<Vec<String>>> {
        if wanted.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        let url = |rest: &str| self.client.at(&format!("build/builds/{build}/logs{rest}"));
        let logs: List<Log> = self.client.get(Call::get(url("")).brief()).await?;
        let tail = async |id: &Option<u64>| {
            let log = logs.value.iter().find(|log| Some(log.id) == *id)?;
            let lines = log.line_count?;
            let call = Call::get(url(&format!("/{}", log.id))).header("accept", "text/plain");
            let call = call
                .query("startLine", lines.saturating_sub(log_tail::LINES as u64).max(1))
                .query("endLine", lines);
            let reply =
                self.client.send(call.keep(Keep::Last(8 * log_tail::BYTES)).brief()).await.ok()?;
            Some(log_tail::clean(
                &self.client.net().log,
                &reply.text(),
                reply.body.len() >= 8 * log_tail::BYTES,
            ))
        };
        Ok(together(MOST_LOGS, wanted.iter().map(tail))
            .await
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect())
    }

    /// Fails where the token lacks the test scope.
    async fn failed_tests(&self, build: u64) -> Result<Vec<String>> {
        let call = Call::get(self.client.at("test/runs"))
            .query("buildUri", format!("vstfs:///Build/Build/{build}"));
        let runs: List<Value> =
            self.client.get(call.query("includeRunDetails", true).brief()).await?;
        let with_failures = runs
            .value
            .iter()
            .filter(|run| run["passedTests"] != run["totalTests"] || run["totalTests"].is_null());
        let results = with_failures.filter_map(|run| run["id"].as_u64()).take(5).map(|id| {
            let call = Call::get(self.client.at(&format!("test/Runs/{id}/results")));
            self.client
                .get::<List<Value>>(call.query("outcomes", "Failed").query("$top", 50).brief())
        });
        let results = together(5, results).await.into_iter().flatten().flat_map(|list| list.value);
        let mut names = Vec::from_iter(results.filter_map(|result| {
            let name = result["automatedTestName"].as_str().or(result["testCaseTitle"].as_str())?;
            Some(plain(&self.client.net().log, name))
        }));
        names.sort();
        names.dedup();
        Ok(names)
    }
}

fn location(data: &BTreeMap<String, Value>) -> Option<(String, u32)> {
    let line =
        data.get("linenumber").and_then(|line| line.as_str()?.parse().ok()).unwrap_or(1).max(1);
    Some((repository_path(data.get("sourcepath")?.as_str()?)?, line))
}

/// An agent checks out into `s`, in a folder with a number for a name.
fn repository_path(path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let parts = Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | ".")));
    let is_absolute = path.starts_with('/') || parts.first()?.ends_with(':');
    let is_checkout = |pair: &[&str]| pair[0].parse::<u32>().is_ok() && pair[1] == "s";
    let start = if is_absolute { parts.windows(2).position(is_checkout)? + 2 } else { 0 };
    let mut within = Vec::new();
    for part in &parts[start..] {
        match *part {
            ".." => _ = within.pop()?,
            part => within.push(part),
        }
    }
    Some(within.join("/")).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::repository_path;

    #[test]
    fn only_paths_in_the_checkout_are_annotated() {
        for path in [
            "/agent/_work/12/s/lib/s/a.c",
            r"D:\a\1\s\lib\s\a.c",
            "./lib/s/a.c",
            "/__w/1/s/build/../lib/s/a.c",
        ] {
            assert_eq!(repository_path(path).as_deref(), Some("lib/s/a.c"), "{path}");
        }
        for path in ["/usr/include/s/a.h", "../a.c", "", "/agent/_work/1/s"] {
            assert_eq!(repository_path(path), None, "{path}");
        }
    }
}
