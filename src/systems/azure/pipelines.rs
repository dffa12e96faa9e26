//! Pipelines by name, and whether one would take a run.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::api::AzureClient;
use crate::error::{Error, Result};
use crate::net::Call;
use crate::rules::Pipeline;
use crate::text::{nearest, quoted, some_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedPipeline {
    id: u32,
    name: String,
    #[serde(default)]
    path: String,
    quality: Option<String>,
    queue_status: Option<String>,
}

impl ListedPipeline {
    fn full_name(&self) -> String {
        format!("{}/{}", self.path.replace('\\', "/").trim_end_matches('/'), self.name)
    }

    /// A bare name matches in any folder.
    fn is_called(&self, name: &str) -> bool {
        let name = name.replace('\\', "/").to_lowercase();
        match name.contains('/') {
            true => self.full_name().to_lowercase().trim_matches('/') == name.trim_matches('/'),
            false => self.name.to_lowercase() == name,
        }
    }
}

/// Of each kind of mistake.
const MOST_NAMED: usize = 20;

pub struct PipelineList {
    client: Rc<AzureClient>,
    listed: OnceCell<Vec<ListedPipeline>>,
}

impl PipelineList {
    pub fn new(client: Rc<AzureClient>) -> Self {
        Self { client, listed: OnceCell::new() }
    }

    /// Listed once and matched here, since Azure's own filter misses some names:
    /// <https://github.com/Azure/azure-devops-cli-extension/issues/1476>
    async fn all_definitions(&self) -> Result<&Vec<ListedPipeline>> {
        let call = Call::get(self.client.at("build/definitions"));
        let call = call.query("queryOrder", "definitionNameAscending").query("$top", 1000);
        let list = async || {
            let mut listed: Vec<ListedPipeline> = self.client.list(call, |_| false).await?;
            listed.retain(|it| it.quality.as_deref() != Some("draft"));
            listed.sort_by_key(|it| it.id);
            listed.dedup_by_key(|it| it.id);
            Ok(listed)
        };
        self.listed.get_or_try_init(list).await
    }

    /// Fails with every name that fits no pipeline, or several.
    pub async fn ids_of(&self, pipelines: &[&Pipeline]) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        let mut unknown = BTreeSet::new();
        let mut ambiguous = BTreeSet::new();
        for pipeline in pipelines {
            let name = match pipeline {
                Pipeline::Name(name) => &**name,
                Pipeline::Id(id) => {
                    ids.push(*id);
                    continue;
                }
            };
            let all = self.all_definitions().await?;
            match &Vec::from_iter(all.iter().filter(|it| it.is_called(name)))[..] {
                [only] => ids.push(only.id),
                [] => _ = unknown.insert(name),
                several => _ = ambiguous.insert(several_called(name, several)),
            }
        }
        if ids.len() == pipelines.len() {
            return Ok(ids);
        }
        let unknown = none_called(&unknown, self.all_definitions().await?);
        let problems = unknown.into_iter().chain(ambiguous.into_iter().take(MOST_NAMED));
        Err(Error::Input(Vec::from_iter(problems).join("\n")))
    }

    /// Why a run with these values would not start, if it would not. Nothing is queued.
    pub async fn check(
        &self,
        pipeline: &Pipeline,
        parameters: &BTreeMap<String, String>,
        variables: &BTreeMap<String, String>,
    ) -> Result<Option<String>> {
        // A wrong project is no fault of one pipeline.
        self.all_definitions().await?;
        let preview = async {
            let id = self.ids_of(&[pipeline]).await?[0];
            let definition: ListedPipeline = self
                .client
                .get(Call::get(self.client.at(&format!("build/definitions/{id}"))))
                .await?;
            if let Some(status) = definition.queue_status.filter(|status| status != "enabled") {
                return Ok(Some(format!("the pipeline is {status}")));
            }
            let mut body = run_body(parameters, variables);
            body["previewRun"] = json!(true);
            let call_for = |version: &str| {
                // Server 2020 previews only through the call that queues, and earlier ones not at all.
                let path = match version {
                    "6.0" => format!("pipelines/{id}/runs"),
                    _ if version < "6" => {
                        let call = Call::get(self.client.at(&format!("build/definitions/{id}")));
                        return Ok(call.query("api-version", version));
                    }
                    _ => format!("pipelines/{id}/preview"),
                };
                Ok(runs_api(Call::post(self.client.at(&path)).json(&body), version))
            };
            self.client.send_versioned(call_for).await.map(|_| None)
        };
        match preview.await {
            Err(Error::Input(message) | Error::Refused { message, .. }) => Ok(Some(message)),
            other => other,
        }
    }
}

fn none_called(unknown: &BTreeSet<&str>, all: &[ListedPipeline]) -> Option<String> {
    let hint = |name: &str| {
        let shown = |it: &ListedPipeline| {
            if name.contains(['/', '\\']) { it.full_name() } else { it.name.clone() }
        };
        let names = Vec::from_iter(all.iter().map(shown));
        nearest(name, names.iter().map(String::as_str))
            .map(|it| format!("did you mean {}?", quoted(it)))
    };
    let with_hint = |name: &&str| match hint(name) {
        Some(hint) => format!("{} ({hint})", quoted(name)),
        None => quoted(name),
    };
    let advice = || "give `pipeline` the name or the id that Azure DevOps shows".to_owned();
    let (names, advice) = match Vec::from_iter(unknown)[..] {
        [] => return None,
        [only] => (quoted(only), hint(only).unwrap_or_else(advice)),
        _ => (some_of(unknown.iter().map(with_hint), MOST_NAMED, unknown.len()), advice()),
    };
    Some(format!("no pipeline is called {names}; {advice}"))
}

fn several_called(name: &str, several: &[&ListedPipeline]) -> String {
    let names = several.iter().map(|it| format!("{} (id {})", quoted(&it.full_name()), it.id));
    let names = some_of(names, MOST_NAMED, several.len());
    format!("several pipelines are called {}; write one of {names}", quoted(name))
}

pub(super) fn run_body(
    parameters: &BTreeMap<String, String>,
    variables: &BTreeMap<String, String>,
) -> Value {
    let variables = BTreeMap::from_iter(
        variables.iter().map(|(name, value)| (name, json!({ "value": value }))),
    );
    json!({ "templateParameters": parameters, "variables": variables })
}

/// Before version 7, the Runs API is a preview.
pub(super) fn runs_api(call: Call, version: &str) -> Call {
    call.query("api-version", format!("{version}{}", if version < "7" { "-preview.1" } else { "" }))
}
