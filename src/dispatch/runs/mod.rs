//! The calls to CI systems for a plan's runs. `gate::Tracker` decides what their answers mean.

mod act;
mod notes;
mod observe;
mod planned;
mod retry_on;
mod reuse;
mod takeover;

pub use act::{abandon, act, prepare_retries};
pub use observe::{absorb, adopt_unmarked, poll, search};
pub use planned::Runs;
pub use retry_on::judge_failures;
