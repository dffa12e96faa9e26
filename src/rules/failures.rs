//! Which failures are tried again, and who may waive one.

use schemars::JsonSchema;

use super::values::{self, Read};
use crate::yaml::Node;

/// A kind of failure that `retries` are spent on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RetryOn {
    LostAgent,
    /// In lower case, to be looked for in a failed job's errors and the end of its log.
    Text(String),
}

impl RetryOn {
    pub(super) fn read(node: &Node) -> Read<Self> {
        let text = values::text(node, "a text to look for, or `lost-agent`")?.trim().to_lowercase();
        Ok(if text == "lost-agent" { Self::LostAgent } else { Self::Text(text) })
    }
}

/// The least role in the repository that may waive a failed run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "kebab-case")]
pub enum Waivers {
    #[default]
    None,
    Write,
    Maintain,
    Admin,
}

impl Waivers {
    /// As the rules and GitHub spell the role.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Write => "write",
            Self::Maintain => "maintain",
            Self::Admin => "admin",
        }
    }

    pub(super) fn read(node: &Node) -> Read<Self> {
        let choices = [Self::None, Self::Write, Self::Maintain, Self::Admin];
        values::choice(node, &choices.map(|it| (it.name(), it)))
    }
}
