//! Check runs.

use std::cell::RefCell;
use std::rc::Rc;

use serde::Deserialize;

use super::auth::GitHubCredential;
use super::check_state::{CheckState, Output, Urgency};
use super::client::{GitHubClient, Refusal};
use super::new_checks::NewChecks;
use super::wire::NAME;
use crate::error::{Error, Result};
use crate::net::Call;
use crate::report::Conclusion;
use crate::sha::Sha;
use crate::time::{between, later};

/// GitHub keeps 1,000 checks of one name.
const MOST_PAGES: u64 = 30;
/// GitHub takes 80 creations a minute, of statuses too, and a gate must not be the one that it turns away:
/// <https://docs.github.com/en/rest/using-the-rest-api/rate-limits-for-the-rest-api#about-secondary-rate-limits>
const RUN_CHECKS_A_MINUTE: usize = 65;
const CHECKS_A_MINUTE: usize = 75;

/// octocrab's builders for making and for changing a check have the same methods, and no common trait.
macro_rules! showing {
    ($request:expr, $state:expr, $log:expr) => {{
        let mut request = $request.status($state.status());
        if let Some(conclusion) = $state.conclusion_to_send() {
            request = request.conclusion(conclusion);
        }
        if let Some(url) = &$state.url {
            request = request.details_url(url);
        }
        if let Some(output) = $state.output_to_send($log) {
            request = request.output(output);
        }
        request
    }};
}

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

pub struct ChecksApi {
    client: Rc<GitHubClient>,
    new_checks: RefCell<NewChecks>,
}

impl ChecksApi {
    pub(super) fn new(client: Rc<GitHubClient>) -> Self {
        Self { client, new_checks: RefCell::default() }
    }

    /// For a job that has posted no check of its own to go by. A bare token is taken for the job's.
    pub fn is_own(&self, check: &Check) -> bool {
        match &self.client.credential {
            GitHubCredential::App(app) => check.app() == app.id.get(),
            _ => check.is_by_actions(),
        }
    }

    /// All of one name, or else the latest of every name; oldest first.
    pub async fn list(&self, commit: &Sha, name: Option<&str>) -> Result<Vec<Check>> {
        #[derive(Deserialize)]
        struct Listed {
            check_runs: Vec<Check>,
        }
        let mut call = Call::get(self.client.at(&format!("commits/{commit}/check-runs")));
        if let Some(name) = name {
            call = call.query("check_name", name).query("filter", "all");
        }
        let began = self.client.net().now();
        let mut checks = Vec::new();
        for number in 1..=MOST_PAGES {
            self.client.net().may_turn_page(NAME, began)?;
            let (page, has_more) = self.client.page::<Listed>(&call, number).await?;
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
    pub async fn create(
        &self,
        commit: &Sha,
        name: &str,
        external_id: &str,
        state: &CheckState,
    ) -> Result<Check> {
        let give_up = later(self.client.net().now(), self.client.net().intervals.retry_window());
        let call_for = async |state: &CheckState| {
            let call = self.client.call(async |octocrab, owner, repository| {
                let checks = octocrab.checks(owner, repository);
                let request =
                    checks.create_check_run(name, commit.as_str()).external_id(external_id);
                showing!(request, state, &self.client.net().log).send().await
            });
            Ok(call.await?.creating())
        };
        let mut tries = 0;
        loop {
            tries += 1;
            self.wait_for_turn(state).await?;
            let error = match self.write_check(&call_for, state).await {
                Err(error @ Error::Unavailable(_)) => error,
                other => return Ok(self.note_made(other??)),
            };
            self.client.net().pause(self.client.service.backoff(tries)).await?;
            let mut made = self.list(commit, Some(name)).await?.into_iter();
            // The oldest, since another App can copy a check once it is there.
            if let Some(check) =
                made.find(|check| check.external_id.as_deref() == Some(external_id))
            {
                return Ok(self.note_made(check));
            }
            if self.client.net().now() >= give_up {
                return Err(error);
            }
        }
    }

    async fn wait_for_turn(&self, state: &CheckState) -> Result<()> {
        let is_gate = state.output.text.is_some();
        let most = if is_gate { CHECKS_A_MINUTE } else { RUN_CHECKS_A_MINUTE };
        loop {
            let turn = self.new_checks.borrow_mut().take_turn(self.client.net().now(), most);
            let Err(free) = turn else { return Ok(()) };
            self.client.net().pause(between(self.client.net().now(), free)).await?;
        }
    }

    fn note_made(&self, check: Check) -> Check {
        self.new_checks.borrow_mut().made.insert(check.id, self.client.net().now());
        check
    }

    pub async fn update(&self, id: u64, state: &CheckState) -> Result<Check, UpdateError> {
        let net = self.client.net();
        let call_for = async |state: &CheckState| {
            let call = self.client.call(async |octocrab, owner, repository| {
                let checks = octocrab.checks(owner, repository);
                showing!(checks.update_check_run(id.into()), state, &net.log).send().await
            });
            call.await
        };
        let made = self.new_checks.borrow().made.get(&id).copied();
        let shows_by = made.map(|made| later(made, net.intervals.write_lag() / 2));
        let mut tries = 0;
        loop {
            let written = self.write_check(&call_for, state).await;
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
            net.pause(self.client.service.backoff(tries)).await.map_err(UpdateError::Other)?;
        }
    }

    async fn write_check(
        &self,
        call_for: impl AsyncFn(&CheckState) -> Result<Call>,
        state: &CheckState,
    ) -> Result<Result<Check, Refusal>> {
        let mut versions = state.plainer_versions().to_vec();
        versions.dedup();
        let mut versions = versions.iter();
        let mut version = versions.next().unwrap_or(state);
        loop {
            let call = call_for(version).await?;
            let call = match state.urgency {
                Urgency::Usual => call,
                Urgency::Vital => call.last(),
                Urgency::Perishable => call.perishable(),
            };
            match (Box::pin(self.client.try_send(call)).await?, versions.next()) {
                (Ok(reply), _) => return reply.json(NAME).map(Ok),
                (Err(refusal), Some(plainer)) if matches!(refusal.status, 400 | 413 | 422) => {
                    let error = Error::from(refusal);
                    self.client.net().log.warning(&format!("A check's text was refused: {error}"));
                    version = plainer;
                }
                (Err(refusal), _) => return Ok(Err(refusal)),
            }
        }
    }
}
