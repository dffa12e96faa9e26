//! Azure DevOps, for one project, and the Entra endpoint that issues its tokens.

mod builds;
mod details;
mod settings;
pub mod triggers;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use self::settings::PipelineSettings;
use super::{
    REPOSITORY, Service, World,
    github::tokens::claims,
    runs::System,
    wire::{Reply, Request, digest},
};

pub const PAT: &str = "azure0personal0access0token";
/// An Entra token that never expires.
pub const ENTRA_TOKEN: &str = "eyJ0eXAiOiJKV1QifQ.eyJhdWQiOiJhenVyZSJ9.c2lnbmF0dXJl";
pub const CLIENT_ID: &str = "11111111-1111-1111-1111-111111111111";
pub const TENANT_ID: &str = "22222222-2222-2222-2222-222222222222";
/// The identity behind every credential that Azure accepts.
pub const CALLER: &str = "33333333-3333-3333-3333-333333333333";

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// As Azure writes it: `\` or `\a\b`.
    pub folder: String,
    /// `enabled`, `paused` or `disabled`.
    pub queue_status: &'static str,
    /// The parameters that it declares. `None` accepts any.
    pub parameters: Option<Vec<&'static str>>,
    /// The variables that may be set at queue time. `None` accepts any.
    pub variables: Option<Vec<&'static str>>,
    pub awaits_approval: bool,
    pub failed_tests: Vec<&'static str>,
    pub settings: PipelineSettings,
}

impl Definition {
    fn named(name: String) -> Self {
        Self {
            settings: PipelineSettings::named(&name),
            name,
            folder: "\\".into(),
            queue_status: "enabled",
            parameters: None,
            variables: None,
            awaits_approval: false,
            failed_tests: Vec::new(),
        }
    }
}

pub struct Azure {
    /// Only these are listed, but every id outside `missing` can be queued.
    pub definitions: BTreeMap<u64, Definition>,
    pub missing: BTreeSet<u64>,
    /// The newest `api-version`: 7.1 on Services, 7.0, 6.0 or 5.0 on older Servers.
    pub api_version: f32,
    /// Whether tags in the request that queues a build are kept.
    pub keeps_tags: bool,
    pub keeps_trigger_info: bool,
    pub keeps_reason: bool,
    /// Whether a list of builds shows their template parameters.
    pub lists_parameters: bool,
    /// Whether a commit is refused unless the ref reaches it.
    pub checks_commit: bool,
    pub page_size: usize,
    /// Whether a bad credential gets a sign-in page with 203, even when asked for a 401.
    pub sign_in_page: bool,
    pub entra_token_life: Duration,
    /// Bearer tokens, and when they expire.
    pub tokens: BTreeMap<String, Timestamp>,
}

impl Default for Azure {
    fn default() -> Self {
        Self {
            definitions: BTreeMap::new(),
            missing: BTreeSet::new(),
            api_version: 7.1,
            keeps_tags: false,
            keeps_trigger_info: true,
            keeps_reason: true,
            lists_parameters: true,
            checks_commit: true,
            page_size: 1000,
            sign_in_page: false,
            entra_token_life: Duration::from_secs(3599),
            tokens: [(ENTRA_TOKEN.into(), Timestamp::MAX)].into(),
        }
    }
}

impl Azure {
    pub fn define(&mut self, id: u64, name: &str) -> &mut Definition {
        let entry = self.definitions.entry(id);
        entry.insert_entry(Definition::named(name.into())).into_mut()
    }

    fn definition(&self, id: &str) -> Option<Definition> {
        let id = id.parse().ok().filter(|id| !self.missing.contains(id))?;
        let defined = self.definitions.get(&id).cloned();
        Some(defined.unwrap_or_else(|| Definition::named(format!("pipeline-{id}"))))
    }

    /// One page of a list, with a token for the next.
    fn page<T>(&self, request: &Request, items: &[T], render: impl Fn(&T) -> Value) -> Reply {
        let token = request.query("continuationToken");
        let start = token.and_then(|it| it.strip_prefix("at+")?.parse().ok());
        let (start, top) = (start.unwrap_or(0), request.parsed("$top"));
        let size = self.page_size.min(top.unwrap_or(usize::MAX));
        let reply = list(items.iter().skip(start).take(size).map(render).collect());
        if start + size < items.len() {
            return reply.header("x-ms-continuationtoken", format!("at+{}", start + size));
        }
        reply
    }
}

pub fn error(status: u16, type_key: &str, message: &str) -> Reply {
    Reply::json(status, json!({"typeKey": type_key, "message": message}))
}

fn list(items: Vec<Value>) -> Reply {
    let mut body = json!({"count": items.len()});
    body["value"] = items.into();
    Reply::json(200, body)
}

/// The version asked for, in the query or in `Accept`.
fn api_version(request: &Request) -> Option<&str> {
    let accepted = || Some(request.header("accept")?.split_once("api-version=")?.1);
    request.query("api-version").or_else(accepted)
}

fn api_number(request: &Request) -> Option<f32> {
    api_version(request)?.split('-').next()?.parse().ok()
}

impl World {
    pub fn project_url(&self) -> String {
        format!("{}/acme/Big%20Widgets", self.origin(Service::Azure))
    }

    pub(super) fn serve_azure(&mut self, request: &Request) -> Reply {
        let expiry = request.bearer().and_then(|it| self.azure.tokens.get(it));
        let signed_in = expiry.is_some_and(|&end| self.now < end)
            || request.basic().is_some_and(|(_, password)| password == PAT);
        if !signed_in {
            let suppressed = request.header("x-tfs-fedauthredirect") == Some("Suppress");
            if suppressed && !self.azure.sign_in_page {
                return Reply::empty(401);
            }
            return Reply::html(203, "Azure DevOps Services | Sign In");
        }
        let newest = self.azure.api_version;
        if let Some(asked) = api_number(request).filter(|&asked| asked > newest) {
            let message = format!(
                "The requested REST API version of {asked:.1} is out of range for this server. \
                 The latest REST API version this server supports is {newest:.1}."
            );
            return error(400, "VssVersionOutOfRangeException", &message);
        }
        let in_preview = api_version(request).is_none_or(|it| it.contains("-preview"));
        let unreleased = || {
            let message = "The requested version of the resource is under preview.";
            error(400, "VssInvalidPreviewVersionException", message)
        };
        match &request.segments()[..] {
            ["acme", "_apis", "connectionData"] if !in_preview => unreleased(),
            ["acme", "_apis", "connectionData"] => {
                Reply::json(200, json!({"authenticatedUser": {"id": CALLER}}))
            }
            ["acme", "Big Widgets", "_apis", path @ ..] => match (path, api_number(request)) {
                (_, None) => error(400, "VssVersionNotSpecifiedException", "No api-version"),
                (["pipelines", ..], Some(..6.0)) => Reply::html(404, "Page not found"),
                (["pipelines", _, "preview"], Some(..7.0)) => Reply::html(404, "Page not found"),
                (["pipelines", ..], Some(..7.0)) if !in_preview => unreleased(),
                _ => self.serve_project(request, path).unwrap_or_else(|| {
                    let kind = match path {
                        ["build", "builds", _, ..] => "BuildNotFoundException",
                        _ => "DefinitionNotFoundException",
                    };
                    error(404, kind, "The requested item could not be found.")
                }),
            },
            _ => error(404, "ProjectDoesNotExistException", "VS800075: No such project."),
        }
    }

    fn serve_project(&mut self, request: &Request, path: &[&str]) -> Option<Reply> {
        let build = |id| self.runs.find(System::Azure, id);
        match (request.method.as_str(), path) {
            ("POST", ["build", "builds"]) => self.queue_build(request),
            ("GET", ["build", "builds"]) => Some(self.list_builds(request)),
            ("GET", ["build", "builds", id]) => Some(Reply::json(200, self.build_json(build(id)?))),
            ("PATCH", ["build", "builds", id]) => Some(self.update_build(request, build(id)?.id)),
            (_, ["build", "builds", id, "tags", tag @ ..]) => {
                self.tag_build(request, build(id)?.id, tag)
            }
            ("GET", ["build", "builds", id, "timeline"]) => {
                Some(build(id).map_or(Reply::empty(204), |run| self.timeline(run)))
            }
            ("GET", ["build", "builds", id, "logs"]) => Some(self.list_logs(build(id)?)),
            ("GET", ["build", "builds", id, "logs", log]) => self.get_log(request, build(id)?, log),
            ("GET", ["test", "runs" | "Runs"]) => {
                let id = request.query("buildUri")?.rsplit('/').next()?;
                self.test_runs(build(id)?)
            }
            ("GET", ["test", "runs" | "Runs", id, "results"]) => {
                self.test_results(request, build(id)?)
            }
            ("GET", ["build", "definitions"]) => {
                let wanted = |name: &str| {
                    let filter = request.query("name");
                    filter.is_none_or(|it| it == "*" || it.eq_ignore_ascii_case(name))
                };
                let all = self.azure.definitions.iter();
                let found: Vec<_> = all.filter(|(_, it)| wanted(&it.name)).collect();
                let is_full = request.query("includeAllProperties") == Some("true");
                let render = |&(&id, it): &(&u64, &Definition)| match is_full {
                    true => it.settings.add_to(definition_json(id, it)),
                    false => definition_json(id, it),
                };
                Some(self.azure.page(request, &found, render))
            }
            ("GET", ["build", "definitions", id]) => {
                let body = definition_json(id.parse().ok()?, &self.azure.definition(id)?);
                Some(Reply::json(200, body))
            }
            ("POST", ["pipelines", id, call @ ("runs" | "preview")]) => {
                self.run_pipeline(request, id, *call == "preview")
            }
            ("GET", ["pipelines", pipeline, "runs", id]) => {
                let run = build(id).filter(|run| run.pipeline == *pipeline)?;
                Some(Reply::json(200, self.pipeline_run_json(run)))
            }
            _ => None,
        }
    }

    pub(super) fn serve_entra(&mut self, request: &Request) -> Reply {
        let form: BTreeMap<_, _> = request.form().into_iter().collect();
        let field = |name: &str| form.get(name).map_or("", String::as_str);
        let assertion = claims(field("client_assertion")).unwrap_or_default();
        let problem = if request.segments() != [TENANT_ID, "oauth2", "v2.0", "token"] {
            "AADSTS90002: Tenant not found."
        } else if field("client_id") != CLIENT_ID {
            "AADSTS700016: Application was not found in the directory."
        } else if field("grant_type") != "client_credentials"
            || field("scope") != "499b84ac-1321-427f-aa17-267ca6975798/.default"
            || field("client_assertion_type")
                != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        {
            "AADSTS900144: The request body lacks a parameter."
        } else if assertion["aud"] != "api://AzureADTokenExchange" {
            "AADSTS700212: No matching federated identity record found for the audience."
        } else if assertion["exp"].as_i64() <= Some(self.now.as_second()) {
            "AADSTS700024: Client assertion is not within its valid time range."
        } else {
            let token = format!("eyJhbGciOiJub25lIn0.e30.{}", digest(self.azure.tokens.len()));
            let life = self.azure.entra_token_life;
            self.azure.tokens.insert(token.clone(), self.now + life);
            let body = json!({
                "token_type": "Bearer",
                "expires_in": life.as_secs(),
                "access_token": token,
            });
            return Reply::json(200, body);
        };
        let body = json!({"error": "invalid_client", "error_description": problem});
        Reply::json(400, body)
    }
}

fn definition_json(id: u64, definition: &Definition) -> Value {
    let settable = definition.variables.iter().flatten();
    let variables = settable.map(|name| (name, json!({"allowOverride": true})));
    json!({
        "id": id,
        "name": definition.name,
        "path": definition.folder,
        "quality": "definition",
        "queueStatus": definition.queue_status,
        "repository": {"id": REPOSITORY, "type": "GitHub"},
        "variables": variables.collect::<BTreeMap<_, _>>(),
    })
}
