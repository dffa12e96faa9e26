//! Pipelines by name, and whether one would take a run.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Azure;
use crate::error::{Error, Result};
use crate::net::Call;
use crate::rules::Pipeline;
use crate::text::{quoted, some_of, suggestion};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    id: u32,
    name: String,
    #[serde(default)]
    path: String,
    quality: Option<String>,
    queue_status: Option<String>,
}

impl Definition {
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

impl Azure {
    /// Listed once and matched here, since Azure's own filter misses some names.
    async fn all_definitions(&self) -> Result<&Vec<Definition>> {
        let call = Call::get(self.client.at("build/definitions"));
        let call = call.query("queryOrder", "definitionNameAscending").query("$top", 1000);
        self.definitions.get_or_try_init(|| self.client.list(call, |_| false)).await
    }

    pub(super) async fn id_of(&self, pipeline: &Pipeline) -> Result<u32> {
        let name = match pipeline {
            Pipeline::Id(id) => return Ok(*id),
            Pipeline::Name(name) => name,
        };
        let all = self.all_definitions().await?;
        let all = all.iter().filter(|definition| definition.quality.as_deref() != Some("draft"));
        let found =
            BTreeMap::from_iter(all.clone().filter(|it| it.is_called(name)).map(|it| (it.id, it)));
        let problem = match Vec::from_iter(found.values())[..] {
            [only] => return Ok(only.id),
            [] => {
                let shown = |it: &Definition| {
                    if name.contains(['/', '\\']) { it.full_name() } else { it.name.clone() }
                };
                let names = Vec::from_iter(all.map(shown));
                format!(
                    "no pipeline is called {}; {}",
                    quoted(name),
                    suggestion(name, names.iter().map(String::as_str))
                )
            }
            ref several => {
                let names =
                    several.iter().map(|it| format!("{} (id {})", quoted(&it.full_name()), it.id));
                let names = some_of(names, 20, several.len());
                format!("several pipelines are called {}; write one of {names}", quoted(name))
            }
        };
        Err(Error::Input(problem))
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
            let id = self.id_of(pipeline).await?;
            let definition: Definition = self
                .client
                .get(Call::get(self.client.at(&format!("build/definitions/{id}"))))
                .await?;
            if let Some(status) = definition.queue_status.filter(|status| status != "enabled") {
                return Ok(Some(format!("the pipeline is {status}")));
            }
            let mut body = run_body(parameters, variables);
            body["previewRun"] = json!(true);
            let call = Call::post(self.client.at(&format!("pipelines/{id}/preview"))).json(&body);
            self.client
                .send_versioned(|version| Ok(runs_api(call.clone(), version)))
                .await
                .map(|_| None)
        };
        match preview.await {
            Err(Error::Input(message) | Error::Refused { message, .. }) => Ok(Some(message)),
            other => other,
        }
    }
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
