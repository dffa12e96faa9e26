//! Who starts a component's Azure pipeline, and what its run is told.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::values::{self, Read};
use crate::yaml::Node;

/// Who queues a pipeline's runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "kebab-case")]
pub enum StartedBy {
    #[default]
    Dispatcher,
    Azure,
}

impl StartedBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dispatcher => "dispatcher",
            Self::Azure => "azure",
        }
    }

    pub(super) fn read(node: &Node) -> Read<Self> {
        values::choice(node, &[Self::Dispatcher, Self::Azure].map(|it| (it.name(), it)))
    }
}

/// What a run that the dispatcher queues is told about its cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "kebab-case")]
pub enum RunAs {
    #[default]
    Manual,
    Event,
    EventWithoutVariables,
}

impl RunAs {
    pub fn name(self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::Event => "event",
            Self::EventWithoutVariables => "event-without-variables",
        }
    }

    pub(super) fn read(node: &Node) -> Read<Self> {
        let choices = [Self::Manual, Self::Event, Self::EventWithoutVariables];
        values::choice(node, &choices.map(|it| (it.name(), it)))
    }
}

/// By the alias of a pipeline resource, the component whose run it is pinned to.
pub type ArtifactSources = BTreeMap<String, String>;

pub(super) fn artifact_sources(node: &Node) -> Read<ArtifactSources> {
    let entries = values::map(node, "pipeline resources' aliases and their components")?;
    let mut sources = ArtifactSources::new();
    for entry in entries {
        let component = values::text(&entry.value, "a component's name")?;
        sources.insert(entry.key.to_string(), component.to_owned());
    }
    Ok(sources)
}
