//! The command line.

mod explain;
mod files;
mod init;
mod plan;
mod preview;
mod pull;
mod replay;
mod validate;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::{Error, Exit, Result};
use crate::report::terminal::BAD;
use crate::text::printable;

/// Runs the pipelines that a change calls for, behind one GitHub check.
#[derive(Parser)]
#[command(name = "dispatch-azure-ci", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show which pipelines a change would run, in what order, and why
    Plan(plan::Arguments),
    /// Write a first rules file from the repository's Azure pipeline files
    Init(init::Arguments),
    /// Check the rules against the tracked files, and optionally against Azure
    Validate(validate::Arguments),
    /// Show what decides for a path, or what triggers a component, and what follows
    Explain(explain::Arguments),
    /// Show how often each pipeline would have run for past commits
    Replay(replay::Arguments),
    /// Print the JSON Schema of the rules file
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run as a step of a GitHub workflow, reading the runner's environment
    Action,
}

pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Init(arguments) => init::run(&arguments),
        Command::Validate(arguments) => validate::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Schema => schema(),
        Command::Completions { shell } => completions(shell),
        Command::Action => crate::action::main(),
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
    clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash, clap_complete 4.6 spells a hyphenated name in two ways, and then completes no option.
    let (stray, name) = ("dispatch__subcmd__azure__subcmd__ci", "dispatch__azure__ci");
    print(&String::from_utf8_lossy(&script).replace(stray, name)).map(|()| Exit::Passed)
}

/// Writes to standard output, in colour only on a terminal.
fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    finished_printing(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// A reader that stops early, as `head` does, is no error.
fn finished_printing(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("the output cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}
