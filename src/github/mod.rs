//! GitHub's REST API for one repository. Replies are read into small types of our own.

mod actions;
mod auth;
mod check_state;
mod checks;
mod client;
mod diff;
mod new_checks;
mod repository;
mod rules_edit;
mod statuses;
mod wire;

pub use actions::{Actions, WorkflowRun};
pub use auth::GitHubCredential;
pub use check_state::{CheckState, Output, Progress};
pub use checks::{Check, UpdateError};
pub use client::GitHub;
pub use diff::Diff;
pub use rules_edit::{RulesAt, edited_rules_paths};
