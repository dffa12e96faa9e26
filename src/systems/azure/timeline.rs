//! A run's stages, jobs and steps.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::api::{AzureClient, NAME};
use crate::error::{Result, optional};
use crate::net::Call;
use crate::systems::log_tail::MOST_PROBLEMS;

/// What Azure notes on a job whose machine went away or never came. It may be only a warning.
const LOST_AGENT: [&str; 6] = [
    "received request to deprovision",
    "stopped hearing from agent",
    "lost communication with the server",
    "agent did not connect",
    "error occurred while provisioning resources",
    "agent has received a shutdown signal",
];

#[derive(Default, Deserialize)]
pub struct Timeline {
    #[serde(default)]
    records: Vec<TimelineRecord>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TimelineRecord {
    pub id: String,
    parent_id: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    name: Option<String>,
    order: Option<i64>,
    state: Option<String>,
    result: Option<String>,
    pub log: Option<LogReference>,
    issues: Option<Vec<RecordIssue>>,
    previous_attempts: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogReference {
    pub id: u64,
    pub line_count: Option<u64>,
}

#[derive(Deserialize)]
pub struct RecordIssue {
    #[serde(rename = "type")]
    kind: Option<String>,
    pub message: Option<String>,
    pub data: Option<BTreeMap<String, Value>>,
}

impl TimelineRecord {
    fn has_result(&self, result: &str) -> bool {
        self.result.as_deref() == Some(result)
    }

    fn issues(&self) -> impl Iterator<Item = &RecordIssue> {
        self.issues.iter().flatten()
    }

    fn is_unfinished(&self) -> bool {
        self.state.as_deref() != Some("completed")
    }

    /// Only the stage that Azure makes up for a pipeline without any has no name worth showing.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| *name != "__default")
    }
}

impl RecordIssue {
    fn is_error(&self) -> bool {
        self.kind.as_deref() == Some("error")
    }

    fn tells_of_lost_agent(&self) -> bool {
        let message = self.message.as_deref().unwrap_or_default().to_lowercase();
        LOST_AGENT.iter().any(|words| message.contains(words))
    }
}

/// A record that went wrong, with nothing below it that did.
pub struct Culprit<'a> {
    /// From the top down.
    pub above: Vec<&'a TimelineRecord>,
    pub record: &'a TimelineRecord,
}

impl<'a> Culprit<'a> {
    pub fn job(&self) -> Option<&'a TimelineRecord> {
        self.above.iter().copied().chain([self.record]).find(|it| it.kind == "Job")
    }

    pub fn was_cancelled(&self) -> bool {
        self.record.has_result("canceled") && !self.job().is_some_and(|it| it.has_result("failed"))
    }

    pub fn lost_agent(&self) -> bool {
        let is_told =
            |record: &TimelineRecord| record.issues().any(RecordIssue::tells_of_lost_agent);
        self.job().is_some_and(|job| job.has_result("abandoned") || is_told(job))
    }

    /// Its errors, or else its warnings, after what its job says of the machine or the time limit.
    pub fn issues(&self) -> Vec<&'a RecordIssue> {
        let job = self.job().filter(|job| job.id != self.record.id);
        let of_job = job.into_iter().flat_map(TimelineRecord::issues);
        let has_errors = self.record.issues().any(RecordIssue::is_error);
        let is_telling = |issue: &&RecordIssue| issue.is_error() || issue.tells_of_lost_agent();
        let own = self.record.issues().filter(|issue| is_telling(issue) || !has_errors);
        of_job.filter(is_telling).chain(own).collect()
    }
}

impl Timeline {
    /// Empty for a run that never started, or is gone.
    pub async fn read(client: &AzureClient, build: u64) -> Result<Self> {
        Self::read_at(client, &format!("build/builds/{build}/timeline")).await
    }

    /// That of an earlier attempt, which may lack the records above its jobs.
    pub async fn read_earlier(client: &AzureClient, build: u64, id: &str) -> Result<Self> {
        Self::read_at(client, &format!("build/builds/{build}/timeline/{id}")).await
    }

    async fn read_at(client: &AzureClient, path: &str) -> Result<Self> {
        let reply = optional(client.send(Call::get(client.at(path)).brief()).await)?;
        // An empty 204 is the answer then: https://github.com/apache/devlake/issues/5083
        let Some(reply) = reply.filter(|it| !it.body.is_empty()) else {
            return Ok(Self::default());
        };
        Ok(reply.json::<Option<Self>>(NAME)?.unwrap_or_default())
    }

    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &TimelineRecord> + Clone {
        self.records.iter().filter(move |record| record.kind == kind)
    }

    pub fn step_names(&self) -> impl Iterator<Item = &str> {
        self.of_kind("Task").filter_map(TimelineRecord::name)
    }

    pub fn skipped_stages(&self) -> Vec<&str> {
        let mut skipped =
            Vec::from_iter(self.of_kind("Stage").filter(|it| it.has_result("skipped")));
        skipped.sort_by_key(|stage| stage.order);
        skipped.iter().map(|stage| stage.name().unwrap_or("its only stage")).collect()
    }

    /// The timelines that hold the jobs' attempts before their last.
    pub fn earlier_attempts(&self) -> BTreeSet<&str> {
        let latest = self.of_kind("Job").filter_map(|job| {
            job.previous_attempts.iter().flatten().max_by_key(|it| it["attempt"].as_u64())
        });
        latest.filter_map(|attempt| attempt["timelineId"].as_str()).collect()
    }

    /// The steps that a run which passed was allowed to fail.
    pub fn tolerated(&self) -> Vec<Culprit<'_>> {
        let mut culprits =
            self.deepest(|it| it.has_result("succeededWithIssues") || it.has_result("failed"));
        culprits.truncate(MOST_PROBLEMS);
        culprits
    }

    /// What failed, and then the jobs that were cancelled. An abandoned step never ran, so is not blamed.
    pub fn failures(&self) -> Vec<Culprit<'_>> {
        let has_failed = |it: &TimelineRecord| {
            it.has_result("failed") || it.has_result("abandoned") && it.kind == "Job"
        };
        let (mut culprits, cancelled): (Vec<_>, Vec<_>) = self
            .deepest(|it| has_failed(it) || it.has_result("canceled"))
            .into_iter()
            .partition(|culprit| has_failed(culprit.record));
        let mut jobs =
            HashSet::<_>::from_iter(culprits.iter().filter_map(|it| Some(&it.job()?.id)));
        // A job that runs out of time has only a cancelled step to show.
        let (in_jobs, never_started): (Vec<_>, Vec<_>) =
            cancelled.into_iter().partition(|it| it.job().is_some());
        culprits.extend(
            in_jobs.into_iter().filter(|it| it.job().is_some_and(|job| jobs.insert(&job.id))),
        );
        if culprits.is_empty() {
            culprits = never_started;
        }
        culprits.truncate(MOST_PROBLEMS);
        culprits
    }

    /// In the pipeline's order.
    fn deepest(&self, is_troubled: impl Fn(&TimelineRecord) -> bool) -> Vec<Culprit<'_>> {
        let by_id = HashMap::<_, _>::from_iter(self.records.iter().map(|it| (&it.id, it)));
        let parent = |child: &&TimelineRecord| by_id.get(child.parent_id.as_ref()?).copied();
        let mut culprits =
            Vec::from_iter(self.records.iter().filter(|it| is_troubled(it)).map(|record| {
                let mut above =
                    Vec::from_iter(std::iter::successors(parent(&record), parent).take(8));
                above.reverse();
                Culprit { above, record }
            }));
        let above = HashSet::<_>::from_iter(
            culprits.iter().flat_map(|it| it.above.iter().map(|&it| &it.id)),
        );
        culprits.retain(|culprit| !above.contains(&culprit.record.id));
        culprits.sort_by_cached_key(|it| {
            Vec::from_iter(it.above.iter().chain([&it.record]).map(|it| it.order))
        });
        culprits
    }

    pub fn activity(&self) -> Option<String> {
        let awaits = |kind| self.of_kind(kind).any(TimelineRecord::is_unfinished);
        let jobs = self.of_kind("Job").count();
        let done = self.of_kind("Job").filter(|job| !job.is_unfinished());
        if awaits("Checkpoint.Approval") {
            Some("awaiting an approval".to_owned())
        } else if awaits("Checkpoint.Authorization") {
            Some("awaiting permission to use a resource".to_owned())
        } else if self.of_kind("Job").all(|job| job.state.as_deref() == Some("pending")) {
            (jobs > 0).then(|| "queued".to_owned())
        } else {
            Some(format!("{} of {jobs} jobs done", done.count()))
        }
    }
}
