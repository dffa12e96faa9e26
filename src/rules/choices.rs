//! The values that `unowned`, `run-downstream` and `run-upstream` choose from.

use schemars::JsonSchema;

/// What a changed file that no rule matches does.
#[derive(Clone, Copy, Debug, PartialEq, JsonSchema)]
#[schemars(rename_all = "kebab-case")]
pub enum Unowned {
    Skip,
    RunAll,
    Fail,
}

/// How many edges of the graph something crosses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum Reach {
    None,
    Direct,
    All,
}
