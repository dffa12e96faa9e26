//! A waiver: a person signs for failures of one head, which then count as allowed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Waiver {
    pub components: BTreeSet<String>,
    pub by: String,
    pub reason: String,
    /// A run that failed later is not covered.
    pub written: Timestamp,
    /// The ledger says which attempts it covers. It covers no others.
    #[serde(default)]
    pub is_applied: bool,
}

impl Waiver {
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.by, self.written, &self.components) == (&other.by, other.written, &other.components)
    }
}
