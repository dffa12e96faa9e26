//! The command line.

mod files;
mod plan;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::{Error, Result};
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
}

/// How a command that did its job ended.
#[derive(Clone, Copy)]
enum Exit {
    Passed = 0,
    DidNotPass = 1,
}

pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Plan(arguments) => plan::run(&arguments),
    };
    result.map(|exit| ExitCode::from(exit as u8)).unwrap_or_else(|error| {
        let message =
            Vec::from_iter(error.to_string().lines().map(|line| printable(line).into_owned()))
                .join("\n");
        let _ = writeln!(anstream::stderr(), "{BAD}error{BAD:#}: {message}");
        ExitCode::from(2)
    })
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
