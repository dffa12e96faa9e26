//! What happened inside a run: its timeline, logs and tests.

use std::collections::BTreeMap;

use futures_util::future::join;
use serde::Deserialize;
use serde_json::Value;

use super::Azure;
use super::client::{List, NAME};
use crate::error::{Result, optional};
use crate::gate::{Depth, Sighting};
use crate::host::Keep;
use crate::net::{Call, together};
use crate::report::{Details, Issue, Place, Problem};
use crate::schedule::{Ending, State};
use crate::systems::log_tail::{self, plain};

const MOST_PROBLEMS: usize = 10;
const MOST_LOGS: usize = 3;

#[derive(Default, Deserialize)]
pub struct Timeline {
    #[serde(default)]
    records: Vec<Record>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Record {
    id: String,
    parent_id: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    order: Option<i64>,
    state: Option<String>,
    result: Option<String>,
    log: Option<Log>,
    issues: Option<Vec<RecordIssue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    id: u64,
    line_count: Option<u64>,
}

#[derive(Deserialize)]
struct RecordIssue {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: Option<String>,
    data: Option<BTreeMap<String, Value>>,
}

impl Record {
    fn is_unfinished(&self) -> bool {
        self.state.as_deref() != Some("completed")
    }

    /// Only the stage that Azure makes up for a pipeline without any has no name worth showing.
    fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| *name != "__default")
    }
}

impl Timeline {
    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Record> + Clone {
        self.records.iter().filter(move |record| record.kind == kind)
    }

    /// From the top down to the record itself.
    fn lineage<'a>(&'a self, record: &'a Record) -> Vec<&'a Record> {
        let parent = |child: &&'a Record| {
            self.records.iter().find(|it| Some(&it.id) == child.parent_id.as_ref())
        };
        let mut lineage = Vec::from_iter(std::iter::successors(Some(record), parent).take(8));
        lineage.reverse();
        lineage
    }

    /// The deepest records with one of these results, in the pipeline's order.
    fn culprits(&self, results: &[&str]) -> Vec<Vec<&Record>> {
        let troubled = self
            .records
            .iter()
            .filter(|it| it.result.as_deref().is_some_and(|it| results.contains(&it)));
        let mut lineages = Vec::from_iter(troubled.take(500).map(|record| self.lineage(record)));
        let above =
            Vec::from_iter(lineages.iter().flat_map(|it| it.iter().rev().skip(1).map(|it| &it.id)));
        lineages
            .retain(|lineage| lineage.last().is_some_and(|record| !above.contains(&&record.id)));
        lineages.sort_by_key(|lineage| Vec::from_iter(lineage.iter().map(|record| record.order)));
        lineages.truncate(MOST_PROBLEMS);
        lineages
    }

    pub fn activity(&self) -> Option<String> {
        let awaits = |kind| self.of_kind(kind).any(Record::is_unfinished);
        let (jobs, done) =
            (self.of_kind("Job").count(), self.of_kind("Job").filter(|job| !job.is_unfinished()));
        if awaits("Checkpoint.Approval") {
            Some("awaiting an approval".to_owned())
        } else if awaits("Checkpoint.Authorization") {
            Some("awaiting permission to use a resource".to_owned())
        } else {
            (jobs > 0).then(|| format!("{} of {jobs} jobs done", done.count()))
        }
    }
}

impl Azure {
    /// Empty for a run that never started, or is gone.
    pub(super) async fn timeline(&self, build: u64) -> Result<Timeline> {
        let call = Call::get(self.client.at(&format!("build/builds/{build}/timeline"))).brief();
        let reply = optional(self.client.send(call).await)?.filter(|reply| !reply.body.is_empty());
        Ok(reply
            .map(|reply| reply.json::<Option<Timeline>>(NAME))
            .transpose()?
            .flatten()
            .unwrap_or_default())
    }

    pub(super) async fn details(&self, run: &Sighting, depth: Depth) -> Result<Details> {
        let log = &self.client.net().log;
        let is_failure = matches!(run.state, State::Ended(Ending::Failed(_)));
        let results: &[&str] = match run.state {
            _ if depth == Depth::None => &[],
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
        if depth == Depth::Full && is_failure {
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

    fn problem(&self, run: &Sighting, lineage: &[&Record], depth: Depth) -> Problem {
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
        let shown =
            issues.iter().filter(|issue| depth == Depth::Full && (is_error(issue) || !has_errors));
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
            Some(log_tail::tidy(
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
