//! What only a pipeline's full definition shows.

use serde_json::{Value, json};

use super::super::REPOSITORY;

#[derive(Clone, Debug)]
pub struct PipelineSettings {
    /// `None` is a classic pipeline.
    pub file: Option<String>,
    pub repository: String,
    pub reports_status: bool,
    /// As Azure writes them. By default the YAML file decides about both kinds.
    pub triggers: Vec<Value>,
}

impl PipelineSettings {
    pub(super) fn named(name: &str) -> Self {
        let from_file = |kind| json!({"triggerType": kind, "settingsSourceType": 2});
        Self {
            file: Some(format!("/ci/{name}.yml")),
            repository: REPOSITORY.into(),
            reports_status: false,
            triggers: ["continuousIntegration", "pullRequest"].map(from_file).into(),
        }
    }

    pub(super) fn add_to(&self, mut definition: Value) -> Value {
        definition["process"] = match &self.file {
            Some(file) => json!({"type": 2, "yamlFilename": file}),
            None => json!({"type": 1}),
        };
        definition["repository"] = json!({
            "id": self.repository,
            "type": "GitHub",
            "properties": {"reportBuildStatus": self.reports_status.to_string()},
        });
        if !self.triggers.is_empty() {
            definition["triggers"] = self.triggers.clone().into();
        }
        definition
    }
}
