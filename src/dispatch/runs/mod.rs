//! The calls to CI systems for a plan's runs. `gate::Tracker` decides what their answers mean.

mod act;
mod notes;
mod observe;
mod planned;
mod retry_on;
mod reuse;

pub use act::{abandon, act};
pub use observe::{adopt_unmarked, poll, resume, search};
pub use planned::Runs;
pub use retry_on::judge_failures;
