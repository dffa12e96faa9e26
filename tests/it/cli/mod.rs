//! The command line, through the binary.

mod dependencies;
mod explain;
mod init;
mod mistakes;
mod plan_checkouts;
mod plan_git;
mod plan_input;
mod plan_names;
mod plan_output;
mod project;
mod replay;
pub mod sandbox;
mod schema;
mod services;
mod validate;

/// A change to `core` reaches `net` and then `app`. `docs` stands alone.
const RULES: &str = r#"ignore: "**/*.md"
run-all: cmake
components:
  core:
    paths:
      - core
      - "!core/notes"
    pipeline: 1
  net: {paths: net, pipeline: 2, needs: core}
  app: {paths: app, pipeline: 3, needs: net}
  docs: {paths: docs, pipeline: site}
"#;

/// One for each pattern of [`RULES`].
const FILES: [&str; 7] =
    ["README.md", "app/x", "cmake/x", "core/notes/x", "core/x", "docs/x", "net/x"];

/// A repository whose `main` holds [`RULES`] and [`FILES`].
fn repository() -> sandbox::Sandbox {
    let repository = sandbox::Sandbox::repository();
    repository.write(crate::fakes::RULES, RULES);
    repository.commit(&FILES);
    repository
}
