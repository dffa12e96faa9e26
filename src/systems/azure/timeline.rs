//! A run's stages, jobs and steps.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Azure;
use super::client::NAME;
use crate::error::{Result, optional};
use crate::net::Call;

const MOST_PROBLEMS: usize = 10;

#[derive(Default, Deserialize)]
pub struct Timeline {
    #[serde(default)]
    records: Vec<Record>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub id: String,
    parent_id: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    name: Option<String>,
    pub order: Option<i64>,
    state: Option<String>,
    pub result: Option<String>,
    pub log: Option<Log>,
    pub issues: Option<Vec<RecordIssue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    pub id: u64,
    pub line_count: Option<u64>,
}

#[derive(Deserialize)]
pub struct RecordIssue {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub message: Option<String>,
    pub data: Option<BTreeMap<String, Value>>,
}

impl Record {
    fn is_unfinished(&self) -> bool {
        self.state.as_deref() != Some("completed")
    }

    /// Only the stage that Azure makes up for a pipeline without any has no name worth showing.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| *name != "__default")
    }
}

impl Timeline {
    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Record> + Clone {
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
    pub fn culprits(&self, results: &[&str]) -> Vec<Vec<&Record>> {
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
        } else if self.of_kind("Job").all(|job| job.state.as_deref() == Some("pending")) {
            (jobs > 0).then(|| "queued".to_owned())
        } else {
            Some(format!("{} of {jobs} jobs done", done.count()))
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
}
