//! What went wrong in a run, from its timeline, its logs and its tests.

use futures_util::future::join;

use super::api::AzureClient;
use super::build::Build;
use super::builds::Builds;
use super::checkout::AgentCheckout;
use super::test_results;
use super::timeline::{Culprit, LogReference, RecordIssue, Timeline};
use crate::error::Result;
use crate::gate::{DetailLevel, ObservedRun};
use crate::host::Keep;
use crate::net::{Call, together};
use crate::report::{Details, Issue, NamedLink, Problem};
use crate::schedule::{Ending, State};
use crate::systems::log_tail::{self, plain};

const MOST_EARLIER_TIMELINES: usize = 3;

/// Reads one run.
pub struct Inspection<'a> {
    pub builds: &'a Builds,
    /// `owner/name`.
    pub repository: &'a str,
    pub id: u64,
    pub depth: DetailLevel,
}

impl Inspection<'_> {
    fn client(&self) -> &AzureClient {
        &self.builds.client
    }

    pub async fn explain(&self, run: &ObservedRun) -> Result<Details> {
        let has_details = self.depth != DetailLevel::None;
        match run.state {
            _ if run.state.has_passed() => self.of_pass(run).await,
            State::Ended(Ending::Failed(_)) if has_details => {
                let tests = test_results::failed(self.client(), self.id);
                let (problems, tests) = join(self.of_failure(log_tail::SHOWN_LOGS), tests).await;
                Ok(Details { failed_tests: tests.unwrap_or_default(), ..problems? })
            }
            // One job that is cancelled, as when it gets no machine, can make the whole run so.
            State::Ended(Ending::Cancelled)
                if has_details && !self.builds.was_cancelled_by_us(self.id) =>
            {
                let mut problems = self.problems(&Timeline::read(self.client(), self.id).await?);
                if problems.iter().all(|it| it.was_cancelled && !it.lost_agent) {
                    problems.clear();
                }
                Ok(Details { problems, ..Details::default() })
            }
            _ => Ok(Details::default()),
        }
    }

    async fn of_pass(&self, run: &ObservedRun) -> Result<Details> {
        let client = self.client();
        let has_issues =
            self.depth != DetailLevel::None && run.state == State::Ended(Ending::PassedWithIssues);
        let tests = async {
            if has_issues { test_results::failed(client, self.id).await } else { Ok(Vec::new()) }
        };
        let (timeline, tests) = join(Timeline::read(client, self.id), tests).await;
        let timeline = timeline?;
        let skipped =
            timeline.skipped_stages().into_iter().map(|name| plain(&client.net().log, name));
        let mut details = Details {
            failed_tests: tests.unwrap_or_default(),
            skipped_stages: skipped.collect(),
            ..Details::default()
        };
        if has_issues {
            details.problems = self.described(&timeline, &timeline.tolerated());
        }
        if self.depth != DetailLevel::None {
            for id in timeline.earlier_attempts().into_iter().take(MOST_EARLIER_TIMELINES) {
                let earlier = Timeline::read_earlier(client, self.id, id).await;
                details.earlier.extend(self.problems(&earlier.unwrap_or_default()));
            }
        }
        Ok(details)
    }

    /// With the end of the first `most_logs` logs.
    pub async fn of_failure(&self, most_logs: usize) -> Result<Details> {
        let timeline = Timeline::read(self.client(), self.id).await?;
        let culprits = timeline.failures();
        let mut problems = self.described(&timeline, &culprits);
        if self.depth == DetailLevel::Full {
            let logs = culprits.iter().take(most_logs).map(|it| Some(it.record.log.as_ref()?.id));
            let tails = self.log_tails(&Vec::from_iter(logs)).await.unwrap_or_default();
            problems.iter_mut().zip(tails).for_each(|(problem, tail)| problem.log_tail = tail);
            if problems.is_empty() {
                problems.extend(self.validation_problem().await);
            }
        }
        Ok(Details { problems, ..Details::default() })
    }

    pub fn problems(&self, timeline: &Timeline) -> Vec<Problem> {
        self.described(timeline, &timeline.failures())
    }

    fn described(&self, timeline: &Timeline, culprits: &[Culprit<'_>]) -> Vec<Problem> {
        let checkout = AgentCheckout::new(self.repository, timeline.step_names());
        let log = &self.client().net().log;
        let issue = |issue: &&RecordIssue| {
            let message = plain(log, issue.message.as_ref()?);
            let location = issue.data.as_ref().and_then(|data| checkout.location(data));
            (!message.trim().is_empty()).then_some(Issue { message, location })
        };
        let problem = |culprit: &Culprit<'_>| Problem {
            places: self.places(culprit),
            job: culprit.job().unwrap_or(culprit.record).id.clone(),
            issues: match self.depth {
                DetailLevel::Full => culprit.issues().iter().filter_map(issue).take(10).collect(),
                _ => Vec::new(),
            },
            log_tail: Vec::new(),
            was_cancelled: culprit.was_cancelled(),
            lost_agent: culprit.lost_agent(),
        };
        culprits.iter().map(problem).collect()
    }

    fn places(&self, culprit: &Culprit<'_>) -> Vec<NamedLink> {
        let mut url = format!("{}&view=logs", self.client().page_of(self.id));
        let mut places = Vec::new();
        for record in culprit.above.iter().chain([&culprit.record]) {
            let keys = [("Stage", "s"), ("Job", "j"), ("Task", "t")];
            let key = keys.into_iter().find(|(kind, _)| *kind == record.kind);
            if let Some((_, key)) = key {
                let id: String =
                    url::form_urlencoded::byte_serialize(record.id.as_bytes()).collect();
                url = format!("{}&{key}={id}", url.split("&s=").next().unwrap_or(&url));
            }
            let name = record.name().filter(|_| key.is_some() || record.id == culprit.record.id);
            let name = name.map(|name| plain(&self.client().net().log, name));
            places.extend(name.map(|name| NamedLink { name, url: Some(url.clone()) }));
        }
        places
    }

    /// A run whose YAML did not compile has no timeline.
    async fn validation_problem(&self) -> Option<Problem> {
        let client = self.client();
        let call = Call::get(client.at(&format!("build/builds/{}", self.id))).brief();
        let build: Build = client.get(call).await.ok()?;
        let issue = |message| Issue { message: plain(&client.net().log, message), location: None };
        let issues = Vec::from_iter(build.validation_errors().into_iter().take(10).map(issue));
        (!issues.is_empty()).then(|| Problem { issues, ..Problem::default() })
    }

    async fn log_tails(&self, wanted: &[Option<u64>]) -> Result<Vec<Vec<String>>> {
        if wanted.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        let client = self.client();
        let url = |rest: &str| client.at(&format!("build/builds/{}/logs{rest}", self.id));
        let logs: Vec<LogReference> = client.first_page(Call::get(url("")).brief()).await?;
        let tail = async |id: &Option<u64>| {
            let log = logs.iter().find(|log| Some(log.id) == *id)?;
            let lines = log.line_count?;
            let call = Call::get(url(&format!("/{}", log.id))).header("accept", "text/plain");
            let call = call
                .query("startLine", lines.saturating_sub(log_tail::LINES as u64).max(1))
                .query("endLine", lines);
            let reply =
                client.send(call.keep(Keep::Last(8 * log_tail::BYTES)).brief()).await.ok()?;
            let is_cut = reply.body.len() >= 8 * log_tail::BYTES;
            Some(log_tail::clean(&client.net().log, &reply.text(), is_cut))
        };
        let tails = together(5, wanted.iter().map(tail)).await;
        Ok(tails.into_iter().map(Option::unwrap_or_default).collect())
    }
}
