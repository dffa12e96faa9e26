//! What a source of changes can tell the planner.

use crate::changes::Changes;

/// What to plan.
#[derive(Default)]
pub struct ChangeSource {
    /// `None` selects everything.
    pub changes: Option<Changes>,
    /// The rules file before the change, if the source can tell.
    pub earlier_rules: Option<Vec<u8>>,
    /// The names that the rules file had before the change, or has on GitHub.
    pub more_rules_paths: Vec<String>,
    /// What was compared with what, if that was found out here.
    pub comparison: Option<String>,
    pub branch: Option<String>,
    pub labels: Vec<String>,
}
