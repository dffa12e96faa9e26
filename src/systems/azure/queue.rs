//! Queueing a run, and marking it as ours.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::build::{Build, Identity};
use super::client::NAME;
use super::{Azure, pipelines};
use crate::error::{Error, Result};
use crate::gate::{Mark, ObservedRun};
use crate::net::Call;
use crate::systems::{Start, StartRequest, System, refusal};

const STALE: [&str; 4] = [
    "InvalidGitVersionSpec",
    "not reachable",
    "Unable to resolve the reference",
    "Could not get the latest source version",
];

impl Azure {
    pub(super) async fn queue(&self, request: &StartRequest<'_>) -> Result<Start> {
        let reply =
            match self.client.send_versioned(|version| self.queue_call(request, version)).await {
                Err(error) if STALE.iter().any(|words| error.to_string().contains(words)) => {
                    return Ok(Start::Stale(error.to_string()));
                }
                Err(error) => return refusal(error),
                Ok(reply) => reply,
            };
        let build: Build = reply.json(NAME)?;
        let errors = self.client.net().log.redact(&build.validation_errors().join("; "));
        if build.id == 0 {
            return match errors.is_empty() {
                true => Err(Error::Unavailable(format!("{NAME} did not say which run it queued"))),
                false => Ok(Start::Refused(errors)),
            };
        }
        let run = self.observed_run(
            request.job.clone(),
            build.id,
            request.mark.clone(),
            request.commit.clone(),
        );
        let other_commit = build.commit().filter(|commit| commit != request.commit);
        let problem = other_commit
            .map(|commit| format!("{NAME} queued {commit} instead of {}", request.commit));
        if let Some(problem) = problem.or(Some(errors).filter(|errors| !errors.is_empty())) {
            self.client.net().tolerate("cancel a run that cannot count", self.cancel(&run).await);
            return Ok(Start::Refused(problem));
        }
        self.mark(&build, request).await;
        Ok(Start::Queued(Box::new(self.refreshed(&run, &build))))
    }

    fn queue_call(&self, request: &StartRequest<'_>, version: &str) -> Result<Call> {
        let (pipeline, git_ref) = (request.job.name(), &request.subject.git_ref);
        if version >= "7" || request.parameters.is_empty() {
            let mark = request.mark.tag(self.scope);
            let mut body = json!({
                "definition": { "id": pipeline.parse::<u32>().unwrap_or_default() },
                "sourceBranch": git_ref,
                "sourceVersion": request.commit,
                // A server may drop either. One that keeps them leaves no moment without a mark.
                "tags": self.first_tags(&request.mark),
                "triggerInfo": { "dispatch-azure-ci.mark": mark },
            });
            if let Some(given) = request.mark.given_tag(self.scope) {
                body["triggerInfo"]["dispatch-azure-ci.given"] = json!(given);
            }
            if !request.parameters.is_empty() {
                body["templateParameters"] = json!(request.parameters);
            }
            if !request.variables.is_empty() {
                body["parameters"] = json!(json!(request.variables).to_string());
            }
            let call = Call::post(self.client.at("build/builds")).query("api-version", version);
            return Ok(call.json(&body).starting());
        }
        // Before version 7, the Build API would drop the parameters without a word.
        if version < "6" {
            let message =
                "this server takes no `parameters`; use `variables`, or Server 2020 or later"
                    .to_owned();
            return Err(Error::Refused { status: 400, message });
        }
        let mut body = pipelines::run_body(&request.parameters, &request.variables);
        body["resources"] = json!({ "repositories": { "self": { "refName": git_ref, "version": request.commit } } });
        let call = Call::post(self.client.at(&format!("pipelines/{pipeline}/runs")));
        Ok(pipelines::runs_api(call, version).json(&body).starting())
    }

    pub(super) fn first_tags(&self, mark: &Mark) -> Vec<String> {
        [vec![mark.tag(self.scope), self.scope.open_tag()], mark.extra_tags(self.scope)].concat()
    }

    pub(super) async fn tag(&self, build: u64, tags: &[String]) -> Result<()> {
        let call = Call::post(self.client.at(&format!("build/builds/{build}/tags")));
        self.client.send(call.json(&json!(tags)).limited()).await.map(drop)
    }

    /// A run that cannot be tagged is still ours: this job knows its id, and so does the gate.
    async fn mark(&self, build: &Build, request: &StartRequest<'_>) {
        let tags = self.first_tags(&request.mark);
        if !tags.iter().all(|tag| build.tags().contains(tag)) {
            self.put_tags(build.id, tags).await;
        }
    }

    pub(super) async fn put_tags(&self, build: u64, tags: Vec<String>) {
        self.written.borrow_mut().entry(build).or_default().extend(tags);
        self.pay(build).await;
    }

    pub(super) async fn pay_owed_tags(&self) {
        let owed = self.owed.take();
        crate::net::together(10, owed.into_iter().map(|build| self.pay(build))).await;
    }

    async fn pay(&self, build: u64) {
        let tags = self.written.borrow().get(&build).cloned().unwrap_or_default();
        match self.tag(build, &tags).await {
            Ok(()) => {}
            Err(Error::Unavailable(_) | Error::Interrupted) => {
                _ = self.owed.borrow_mut().insert(build)
            }
            Err(error) => {
                let effect = "so a later job cannot cancel them and a sweep may not find them";
                let fix = "allow \"Edit build quality\"";
                self.client
                    .net()
                    .log
                    .warning(&format!("Runs cannot be tagged ({error}), {effect}; {fix}"));
            }
        }
    }

    /// The caller has matched the pipeline, the ref, the commit and the time.
    pub(super) async fn adopt_untagged(
        &self,
        id: u64,
        request: &StartRequest<'_>,
    ) -> Result<Option<ObservedRun>> {
        let is_twin = async |build: &Build| {
            let agrees =
                same(&build.template_parameters.clone().unwrap_or_default(), &request.parameters)
                    && build
                        .variables()
                        .is_some_and(|variables| same(&variables, &request.variables));
            Ok::<_, Error>(
                agrees && build.caller().is_some() && build.caller() == self.caller().await?,
            )
        };
        let examined = self.examined.borrow().get(&id).cloned();
        if let Some(build) = examined
            && !is_twin(&build).await?
        {
            return Ok(None);
        }
        // Lists leave out the parameters, and the run may have been marked since.
        let Some(build) = self.build(id).await? else { return Ok(None) };
        self.examined.borrow_mut().insert(id, build.clone());
        if let Some(run) = self.recognise(&build) {
            return Ok(Some(run).filter(|run| run.mark.is_same_attempt(&request.mark)));
        }
        if self.unmarked(&build).is_none() || !is_twin(&build).await? {
            return Ok(None);
        }
        self.mark(&build, request).await;
        Ok(self.recognise(&build))
    }

    /// `None` if Azure will not say.
    async fn caller(&self) -> Result<Option<&str>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Connection {
            authenticated_user: Identity,
        }
        let ask = async || {
            let call = Call::get(self.client.at_organisation("connectionData"));
            let versioned =
                |version: &str| Ok(call.clone().query("api-version", format!("{version}-preview")));
            match self.client.send_versioned(versioned).await {
                Err(Error::Refused { .. } | Error::Credential(_)) => Ok(None),
                reply => Ok::<_, Error>(reply?.json::<Connection>(NAME)?.authenticated_user.id),
            }
        };
        Ok(self.caller.get_or_try_init(ask).await?.as_deref())
    }
}

fn same(shown: &BTreeMap<String, Value>, sent: &BTreeMap<String, String>) -> bool {
    let agrees =
        |(name, value): (&String, &String)| shown.get(name).and_then(Value::as_str) == Some(value);
    shown.len() == sent.len() && sent.iter().all(agrees)
}
