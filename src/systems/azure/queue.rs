//! Queueing a run, and adopting one whose reply was lost.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::api::NAME;
use super::artifacts;
use super::build::{Build, GIVEN_KEY, Identity, MARK_KEY};
use super::builds::Builds;
use super::pipelines::{run_body, runs_api};
use super::rejection::RejectionKind;
use super::run_as::{EventContext, WITHOUT_VARIABLES};
use crate::error::{Error, Result, optional};
use crate::gate::{ObservedRun, Start};
use crate::net::{Base, Call};
use crate::systems::system::{StartRequest, refusal};
use crate::text::quoted;

pub struct Queue {
    builds: Rc<Builds>,
    /// The repository's page.
    repository: Base,
    caller: OnceCell<Option<String>>,
    /// Unmarked builds that were read in full.
    examined: RefCell<BTreeMap<u64, Build>>,
}

impl Queue {
    pub fn new(builds: Rc<Builds>, repository: Base) -> Self {
        Self { builds, repository, caller: OnceCell::new(), examined: RefCell::default() }
    }

    pub async fn start(&self, request: &StartRequest<'_>) -> Result<Start> {
        let builds = &self.builds;
        let client = &self.builds.client;
        let context = EventContext::of(request, &self.repository);
        let pins = match artifacts::versions(builds, &request.artifacts).await {
            Ok(pins) => pins,
            Err(error) => return refusal(error),
        };
        let call_for = |version: &str| match pins.is_empty() {
            // Before version 7, the Build API would drop the parameters without a word.
            true if version >= "7" || request.parameters.is_empty() => {
                Ok(self.build_call(request, context.as_ref(), version))
            }
            _ => self.run_call(request, context.as_ref(), &pins, version),
        };
        let sent_variables = context.as_ref().is_some_and(|it| !it.variables.is_empty());
        let reply = match client.try_send_versioned(call_for).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(rejection)) => {
                return match rejection.kind {
                    RejectionKind::StaleCommit => Ok(Start::Stale(rejection.error.to_string())),
                    RejectionKind::VariablesNotSettable if sent_variables => {
                        // The advice comes first, since Azure's list of names may be cut short.
                        let error = rejection.error;
                        Ok(Start::Refused(format!(
                            "{NAME} refused the variables of `run-as: event`; {WITHOUT_VARIABLES} ({error})"
                        )))
                    }
                    _ => refusal(rejection.error),
                };
            }
            Err(error) => return refusal(error),
        };
        let build: Build = reply.json(NAME)?;
        let errors = Some(client.net().log.redact(&build.validation_errors().join("; ")));
        let errors = errors.filter(|errors| !errors.is_empty());
        if build.id == 0 {
            let unnamed = || Error::Unavailable(format!("{NAME} did not say which run it queued"));
            return errors.map(Start::Refused).ok_or_else(unnamed);
        }
        let other_commit = build.commit().filter(|commit| commit != request.commit);
        let problem = other_commit
            .map(|commit| format!("{NAME} queued {commit} instead of {}", request.commit))
            .or(errors)
            .or_else(|| context?.missing_from(&build))
            .or_else(|| other_pin(&build, &pins));
        if let Some(problem) = problem {
            builds.discard(build.id).await;
            return Ok(Start::Refused(problem));
        }
        self.mark(&build, request).await;
        let run = builds.bare_run(
            request.job.clone(),
            build.id,
            request.mark.clone(),
            request.commit.clone(),
        );
        Ok(Start::Queued(Box::new(builds.refreshed(&run, &build))))
    }

    /// Only this call can set a reason.
    fn build_call(
        &self,
        request: &StartRequest<'_>,
        context: Option<&EventContext>,
        version: &str,
    ) -> Call {
        let scope = self.builds.scope;
        let mut trigger_info = context.map(|it| it.trigger_info.clone()).unwrap_or_default();
        trigger_info.insert(MARK_KEY.to_owned(), request.mark.tag(scope));
        trigger_info.extend(request.mark.given_tag(scope).map(|tag| (GIVEN_KEY.to_owned(), tag)));
        let mut body = json!({
            "definition": { "id": request.job.name().parse::<u32>().unwrap_or_default() },
            "sourceBranch": request.subject.git_ref,
            "sourceVersion": request.commit,
            "triggerInfo": trigger_info,
        });
        match context {
            // With tags, a run that lost its context and its reply would pass for a sound one.
            Some(context) => body["reason"] = json!(context.reason),
            // A server may drop these or the trigger info. Either leaves no moment without a mark.
            None => body["tags"] = json!(self.builds.tags.of_new_run(&request.mark)),
        }
        if !request.parameters.is_empty() {
            body["templateParameters"] = json!(request.parameters);
        }
        let mut variables = request.variables.clone();
        variables.extend(context.iter().flat_map(|it| it.variables.clone()));
        if !variables.is_empty() {
            body["parameters"] = json!(json!(variables).to_string());
        }
        // Without this, a warning such as "no agent is online" is a 409, although one may come.
        let call = Call::post(self.builds.client.at("build/builds")).query("ignoreWarnings", true);
        call.query("api-version", version).json(&body).starting()
    }

    /// Only this call can pin a pipeline resource.
    fn run_call(
        &self,
        request: &StartRequest<'_>,
        context: Option<&EventContext>,
        pins: &BTreeMap<String, String>,
        version: &str,
    ) -> Result<Call> {
        let impossible = match (version < "6", pins.is_empty()) {
            (true, true) => Some("this server takes no `parameters`; use `variables`, or Server 2020 or later"),
            (true, false) => Some("`artifacts-from` needs Server 2020 or later"),
            _ => context.map(|_| "this server cannot queue a run with both `run-as: event` and `parameters`; use `variables`, or Server 2022 or later"),
        };
        if let Some(message) = impossible {
            return Err(Error::Refused { status: 400, message: message.to_owned() });
        }
        let mut body = run_body(&request.parameters, &request.variables);
        let source = json!({ "refName": request.subject.git_ref, "version": request.commit });
        body["resources"] = json!({ "repositories": { "self": source } });
        for (alias, version) in pins {
            body["resources"]["pipelines"][alias] = json!({ "version": version });
        }
        let call =
            Call::post(self.builds.client.at(&format!("pipelines/{}/runs", request.job.name())));
        Ok(runs_api(call, version).json(&body).starting())
    }

    async fn mark(&self, build: &Build, request: &StartRequest<'_>) {
        let tags = self.builds.tags.of_new_run(&request.mark);
        if !tags.iter().all(|tag| build.tags().contains(tag)) {
            self.builds.tags.put(build.id, tags).await;
        }
    }

    /// The caller has matched the pipeline, the ref, the commit and the time.
    pub async fn adopt(&self, id: u64, request: &StartRequest<'_>) -> Result<Option<ObservedRun>> {
        let builds = &self.builds;
        let context = EventContext::of(request, &self.repository);
        let examined = self.examined.borrow().get(&id).cloned();
        if let Some(build) = examined
            && !self.is_duplicate(&build, request, context.as_ref()).await?
        {
            return Ok(None);
        }
        // Lists leave out the parameters, and the run may have been marked since.
        let Some(build) = builds.get(id).await? else { return Ok(None) };
        self.examined.borrow_mut().insert(id, build.clone());
        if let Some(run) = builds.recognise(&build) {
            return Ok(Some(run).filter(|run| run.mark.is_same_attempt(&request.mark)));
        }
        if builds.unmarked(&build).is_none()
            || !self.is_duplicate(&build, request, context.as_ref()).await?
        {
            return Ok(None);
        }
        // A run that kept its context has its mark in the trigger info, so this one did not.
        if context.is_some() || self.has_other_pin(id, request).await? {
            if build.is_going() {
                builds.discard(id).await;
            }
            return Ok(None);
        }
        self.mark(&build, request).await;
        Ok(builds.recognise(&build))
    }

    async fn is_duplicate(
        &self,
        build: &Build,
        request: &StartRequest<'_>,
        context: Option<&EventContext>,
    ) -> Result<bool> {
        let mut variables = build.variables();
        if let Some((shown, context)) = variables.as_mut().zip(context) {
            shown.retain(|name, _| !context.variables.contains_key(name));
        }
        let agrees = (!build.is_triggered()
            || context.is_some_and(|it| it.reason == build.reason()))
            && same(&build.template_parameters.clone().unwrap_or_default(), &request.parameters)
            && variables.is_some_and(|variables| same(&variables, &request.variables));
        Ok(agrees && build.caller().is_some() && build.caller() == self.caller().await?)
    }

    /// Only the Runs API shows a run's resources.
    async fn has_other_pin(&self, id: u64, request: &StartRequest<'_>) -> Result<bool> {
        if request.artifacts.is_empty() {
            return Ok(false);
        }
        let pins = match artifacts::versions(&self.builds, &request.artifacts).await {
            Err(Error::Refused { .. }) => return Ok(true),
            other => other?,
        };
        let client = &self.builds.client;
        let call = Call::get(client.at(&format!("pipelines/{}/runs/{id}", request.job.name())));
        let reply =
            optional(client.send_versioned(|version| Ok(runs_api(call.clone(), version))).await)?;
        let run = reply.map(|reply| reply.json::<Build>(NAME)).transpose()?;
        Ok(run.is_none_or(|run| other_pin(&run, &pins).is_some()))
    }

    /// `None` if Azure will not say.
    async fn caller(&self) -> Result<Option<&str>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Connection {
            authenticated_user: Identity,
        }
        let client = &self.builds.client;
        let ask = async || {
            let call = Call::get(client.at_organisation("connectionData"));
            let versioned =
                |version: &str| Ok(call.clone().query("api-version", format!("{version}-preview")));
            match client.send_versioned(versioned).await {
                Err(Error::Refused { .. } | Error::Credential(_)) => Ok(None),
                reply => Ok::<_, Error>(reply?.json::<Connection>(NAME)?.authenticated_user.id),
            }
        };
        Ok(self.caller.get_or_try_init(ask).await?.as_deref())
    }
}

fn other_pin(run: &Build, pins: &BTreeMap<String, String>) -> Option<String> {
    pins.iter().find_map(|(alias, version)| {
        let taken = run.resource_version(alias).filter(|taken| taken != version)?;
        let [alias, taken, version] = [alias, taken, version].map(quoted);
        Some(format!(
            "{NAME} gave {alias} in `artifacts-from` the run {taken} instead of {version}"
        ))
    })
}

fn same(shown: &BTreeMap<String, Value>, sent: &BTreeMap<String, String>) -> bool {
    let agrees =
        |(name, value): (&String, &String)| shown.get(name).and_then(Value::as_str) == Some(value);
    shown.len() == sent.len() && sent.iter().all(agrees)
}
