//! The local repository, read by running git.

mod base;
mod command;
mod paths;

pub use base::{branch_named, default_base, default_branch, short_branch};
pub use command::Git;
pub use paths::{file_in_commit, file_on_disk, path_within};
