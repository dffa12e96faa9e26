//! Check runs.

use serde::Deserialize;
use serde_json::{Value, json};

use super::GitHub;
use super::auth::GitHubCredential;
use super::client::Refusal;
use super::wire::NAME;
use crate::error::{Error, Result};
use crate::net::Call;
use crate::report::{Annotation, Conclusion};
use crate::sha::Sha;
use crate::text::{printable, shorten};
use crate::time::{between, later};

/// GitHub keeps 1,000 checks of one name.
const MOST_PAGES: u64 = 30;
/// GitHub takes 80 creations a minute, of statuses too, and a gate must not be the one that it turns away:
/// <https://docs.github.com/en/rest/using-the-rest-api/rate-limits-for-the-rest-api#about-secondary-rate-limits>
const RUN_CHECKS_A_MINUTE: usize = 65;
const CHECKS_A_MINUTE: usize = 75;

pub enum UpdateError {
    /// The check went with its workflow run, or GitHub keeps this job from ending it. A new one can be posted.
    OutOfReach(Error),
    Other(Error),
}

impl From<UpdateError> for Error {
    fn from(error: UpdateError) -> Self {
        let (UpdateError::OutOfReach(error) | UpdateError::Other(error)) = error;
        error
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Check {
    pub id: u64,
    pub name: String,
    pub external_id: Option<String>,
    pub html_url: Option<String>,
    status: String,
    conclusion: Option<String>,
    app: Option<CheckApp>,
    #[serde(default)]
    pub output: Output,
}

#[derive(Clone, Debug, Deserialize)]
struct CheckApp {
    id: u64,
    slug: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Output {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

impl Check {
    pub fn app(&self) -> Option<u64> {
        self.app.as_ref().map(|app| app.id)
    }

    /// Whether it was made with a job's own token.
    pub(super) fn is_by_actions(&self) -> bool {
        self.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"))
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        let name = self.conclusion.as_deref().unwrap_or_default();
        (self.status == "completed").then(|| Conclusion::named(name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Queued,
    Running,
    Ended(Conclusion),
}

/// What a check is to show.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckState {
    pub progress: Progress,
    /// Without a title, the check keeps the text that it has.
    pub output: Output,
    pub url: Option<String>,
    pub annotations: Vec<Annotation>,
    /// It opens or ends a job's gate, and is worth any wait.
    pub is_vital: bool,
}

impl CheckState {
    pub fn new(progress: Progress, title: &str, summary: &str) -> Self {
        let title = Some(shorten(&printable(title), 250).into_owned());
        let output = Output { title, summary: Some(summary.to_owned()), text: None };
        Self { progress, output, url: None, annotations: Vec::new(), is_vital: false }
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        match self.progress {
            Progress::Ended(conclusion) => Some(conclusion),
            _ => None,
        }
    }

    /// Keys without a value are left out, because GitHub refuses nulls.
    fn body(&self) -> Value {
        let mut body = match self.progress {
            Progress::Queued => json!({ "status": "queued" }),
            Progress::Running => json!({ "status": "in_progress" }),
            Progress::Ended(conclusion) => {
                json!({ "status": "completed", "conclusion": conclusion })
            }
        };
        if let Some(url) = &self.url {
            body["details_url"] = json!(url);
        }
        if let (Some(title), Some(summary)) = (&self.output.title, &self.output.summary) {
            body["output"] = json!({ "title": title, "summary": summary });
            if let Some(text) = &self.output.text {
                body["output"]["text"] = json!(text);
            }
            if !self.annotations.is_empty() {
                body["output"]["annotations"] = json!(self.annotations);
            }
        }
        body
    }

    /// Itself, and then less and less of it, for when GitHub refuses the text.
    fn plainer_versions(&self) -> [Self; 4] {
        let without_notes = Self { annotations: Vec::new(), url: None, ..self.clone() };
        let mut without_report = without_notes.clone();
        without_report.output.title = Some("See the job's summary".to_owned());
        without_report.output.summary = Some("GitHub refused this check's report.".to_owned());
        let bare = Self { output: Output::default(), ..without_notes.clone() };
        [self.clone(), without_notes, without_report, bare]
    }
}

impl GitHub {
    /// For a job that has posted no check of its own to go by. A bare token is taken for the job's.
    pub fn is_own(&self, check: &Check) -> bool {
        match &self.credential {
            GitHubCredential::App(app) => check.app() == app.id.get(),
            _ => check.is_by_actions(),
        }
    }

    /// All of one name, or else the latest of every name; oldest first.
    pub async fn checks(&self, commit: &Sha, name: Option<&str>) -> Result<Vec<Check>> {
        #[derive(Deserialize)]
        struct Listed {
            check_runs: Vec<Check>,
        }
        let mut call = Call::get(self.at(&format!("commits/{commit}/check-runs")));
        if let Some(name) = name {
            call = call.query("check_name", name).query("filter", "all");
        }
        let mut checks = Vec::new();
        for number in 1..=MOST_PAGES {
            let (page, has_more) = self.page::<Listed>(&call, number).await?;
            checks.extend(page.check_runs);
            if !has_more {
                break;
            }
        }
        checks.sort_by_key(|check| check.id);
        checks.dedup_by_key(|check| check.id);
        Ok(checks)
    }

    /// After a lost reply, looks for the check by `external_id` before posting it again.
    pub async fn create_check(
        &self,
        commit: &Sha,
        name: &str,
        external_id: &str,
        state: &CheckState,
    ) -> Result<Check> {
        let give_up = later(self.net().now(), self.net().intervals.retry_window());
        let identity = json!({ "name": name, "head_sha": commit, "external_id": external_id });
        let call = Call::post(self.at("check-runs")).creating();
        let mut tries = 0;
        loop {
            tries += 1;
            self.wait_for_turn(state).await?;
            let error = match self.write_check(&call, &identity, state).await {
                Err(error @ Error::Unavailable(_)) => error,
                other => return Ok(self.note_made(other??)),
            };
            self.net().pause(self.service.backoff(tries)).await?;
            let mut made = self.checks(commit, Some(name)).await?.into_iter();
            // The oldest, since another App can copy a check once it is there.
            if let Some(check) =
                made.find(|check| check.external_id.as_deref() == Some(external_id))
            {
                return Ok(self.note_made(check));
            }
            if self.net().now() >= give_up {
                return Err(error);
            }
        }
    }

    async fn wait_for_turn(&self, state: &CheckState) -> Result<()> {
        let is_gate = state.output.text.is_some();
        let most = if is_gate { CHECKS_A_MINUTE } else { RUN_CHECKS_A_MINUTE };
        loop {
            let turn = self.new_checks.borrow_mut().take_turn(self.net().now(), most);
            let Err(free) = turn else { return Ok(()) };
            self.net().pause(between(self.net().now(), free)).await?;
        }
    }

    fn note_made(&self, check: Check) -> Check {
        self.new_checks.borrow_mut().made.insert(check.id, self.net().now());
        check
    }

    pub async fn update_check(&self, id: u64, state: &CheckState) -> Result<Check, UpdateError> {
        let net = self.net();
        let call = Call::patch(self.at(&format!("check-runs/{id}")));
        let made = self.new_checks.borrow().made.get(&id).copied();
        let shows_by = made.map(|made| later(made, net.intervals.write_lag() / 2));
        let mut tries = 0;
        loop {
            let written = self.write_check(&call, &json!({}), state).await;
            let refusal = match written.map_err(UpdateError::Other)? {
                Ok(check) => return Ok(check),
                Err(refusal) => refusal,
            };
            match refusal.status {
                // A new check can be missing for a moment: https://github.com/tektoncd/pipelines-as-code/issues/2920
                404 if Some(net.now()) < shows_by => tries += 1,
                404 => return Err(UpdateError::OutOfReach(refusal.into())),
                // GitHub has no code for this refusal: https://github.com/Automattic/jetpack/issues/41793
                403 if refusal.message.contains("updated internally") => {
                    return Err(UpdateError::OutOfReach(refusal.into()));
                }
                _ => return Err(UpdateError::Other(refusal.into())),
            }
            net.pause(self.service.backoff(tries)).await.map_err(UpdateError::Other)?;
        }
    }

    async fn write_check(
        &self,
        call: &Call,
        identity: &Value,
        state: &CheckState,
    ) -> Result<Result<Check, Refusal>> {
        let call = if state.is_vital { call.clone().last() } else { call.clone() };
        let mut versions = state.plainer_versions().to_vec();
        versions.dedup();
        let mut versions = versions.iter();
        let mut version = versions.next().unwrap_or(state);
        loop {
            let mut body = self.redacted(version.body());
            for (name, value) in identity.as_object().into_iter().flatten() {
                body[name] = value.clone();
            }
            match (Box::pin(self.try_send(call.clone().json(&body))).await?, versions.next()) {
                (Ok(reply), _) => return reply.json(NAME).map(Ok),
                (Err(refusal), Some(plainer)) if matches!(refusal.status, 400 | 413 | 422) => {
                    let error = Error::from(refusal);
                    self.net().log.warning(&format!("A check's text was refused: {error}"));
                    version = plainer;
                }
                (Err(refusal), _) => return Ok(Err(refusal)),
            }
        }
    }
}
