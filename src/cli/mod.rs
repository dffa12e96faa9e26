//! The command line.

mod azure_check;
mod checkout_pipelines;
mod dependencies;
mod dry_run;
mod explain;
mod files;
mod init;
mod names;
mod occasion;
mod output;
mod project;
mod pull;
mod remote;
mod replay_command;
mod source;
mod tracked;
mod validate;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::print;
use crate::error::{Exit, Result};
use crate::report::terminal::BAD;
use crate::text::printable;

/// Runs the pipelines that a change calls for, behind one GitHub check.
#[derive(Parser)]
#[command(name = "dispatch-azure-ci", version)]
struct CommandLine {
    /// Log each request to GitHub, Azure DevOps and Jenkins, without secrets
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Show which pipelines a change would run, in what order, and why
    Plan(dry_run::PlanArguments),
    /// Write a first rules file from the repository's Azure pipeline files
    Init(init::InitArguments),
    /// Check the rules against the tracked files and pipelines, and optionally against Azure
    Validate(validate::ValidateArguments),
    /// Show what decides for a path, or what triggers a component, and what follows
    Explain(explain::ExplainArguments),
    /// Show how often each pipeline would have run for past commits
    Replay(replay_command::ReplayArguments),
    /// Print the JSON Schema of the rules file
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run as a step of a GitHub workflow, reading the runner's environment
    Action,
}

pub fn main() -> ExitCode {
    let arguments = CommandLine::parse();
    if arguments.verbose {
        crate::native::log_requests();
    }
    let result = match arguments.command {
        CliCommand::Plan(arguments) => dry_run::run(&arguments),
        CliCommand::Init(arguments) => init::run(&arguments),
        CliCommand::Validate(arguments) => validate::run(&arguments),
        CliCommand::Explain(arguments) => explain::run(&arguments),
        CliCommand::Replay(arguments) => replay_command::run(&arguments),
        CliCommand::Schema => schema(),
        CliCommand::Completions { shell } => completions(shell),
        CliCommand::Action => crate::action::main(),
    };
    result.map(|exit| ExitCode::from(exit as u8)).unwrap_or_else(|error| {
        let message =
            Vec::from_iter(error.to_string().lines().map(|line| printable(line).into_owned()))
                .join("\n");
        let _ = writeln!(anstream::stderr(), "{BAD}error{BAD:#}: {message}");
        ExitCode::from(Exit::Unable as u8)
    })
}

fn schema() -> Result<Exit> {
    print(&format!("{:#}\n", crate::rules::schema().as_value())).map(|()| Exit::Passed)
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generator panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut CommandLine::command(),
        env!("CARGO_PKG_NAME"),
        &mut script,
    );
    // For bash, clap_complete 4.6 spells a hyphenated name in two ways, and then completes no option.
    let stray = "dispatch__subcmd__azure__subcmd__ci";
    let name = "dispatch__azure__ci";
    print(&String::from_utf8_lossy(&script).replace(stray, name)).map(|()| Exit::Passed)
}
