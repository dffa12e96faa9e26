//! The runner's side of a step: its variables, and the files that take outputs and the summary.

use std::collections::BTreeMap;
use std::io::Write;

use crate::digest::Digest;
use crate::error::{Error, Exit, Result};

pub struct Finished {
    pub(super) exit: Exit,
    pub outputs: Vec<(String, String)>,
    /// Markdown.
    pub summary: String,
}

impl Finished {
    pub fn status(&self) -> u8 {
        self.exit as u8
    }
}

pub struct RunnerVariables(pub BTreeMap<String, String>);

impl RunnerVariables {
    pub fn of_process() -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self(std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect())
    }

    /// Trimmed. An empty one is as good as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| {
            Error::Input(format!("{name} is not set: `action` runs in a GitHub workflow; to try the rules here, use `plan`"))
        })
    }

    pub fn input(&self, name: &str) -> Option<&str> {
        self.get(&format!("INPUT_{}", name.to_uppercase()))
    }

    pub fn event(&self) -> Result<Vec<u8>> {
        std::fs::read(self.required("GITHUB_EVENT_PATH")?)
            .map_err(|error| Error::Input(format!("GITHUB_EVENT_PATH cannot be read: {error}")))
    }

    pub fn hand_over(&self, finished: &Finished) -> Result<()> {
        let outputs: String =
            finished.outputs.iter().map(|(name, value)| output(name, value)).collect();
        self.append("GITHUB_OUTPUT", &outputs)
            .and(self.append("GITHUB_STEP_SUMMARY", &finished.summary))
    }

    fn append(&self, variable: &str, text: &str) -> Result<()> {
        let Some(path) = self.get(variable) else { return Ok(()) };
        let file = std::fs::OpenOptions::new().append(true).create(true).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| Error::Input(format!("{variable} cannot be written: {error}")))
    }
}

/// A value cannot hold its own digest, so it cannot end its block early.
fn output(name: &str, value: &str) -> String {
    let delimiter = format!("end-{}", Digest::of([value]));
    format!("{name}<<{delimiter}\n{value}\n{delimiter}\n")
}
