//! Today's rules on past commits: how often each pipeline would have run, and how that compares with Azure.

mod comparison;
mod json;
mod past;
mod table;
mod tally;

pub use comparison::AzureComparison;
pub use json::json;
pub use past::{PastCommit, PastRun, RunHistory};
pub use table::{beside_azure, table};
pub use tally::Tally;
