//! A folder to run the binary in, with none of the user's settings or credentials.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_dispatch-azure-ci");

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn folder() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn repository() -> Self {
        let sandbox = Self::folder();
        sandbox.git("init --quiet --initial-branch main");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Changes or creates these files, and commits all that is in the folder.
    pub fn commit(&self, files: &[&str]) {
        for file in files {
            self.write(file, fs::read_to_string(self.path(file)).unwrap_or_default() + file + "\n");
        }
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message change");
    }

    pub fn command(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own = Path::new(BINARY).parent().map(Path::to_owned);
        let path = std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().env("PATH", path.unwrap());
        command.env("HOME", self.0.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
    }

    /// The arguments are split at spaces, here and below.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        Outcome::of(self.command("git").args(arguments.split_whitespace()), b"").passed()
    }

    pub fn cli(&self, arguments: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.cli(arguments), b"")
    }

    /// The names of the runs that `plan` gives.
    #[track_caller]
    pub fn runs(&self, arguments: &str) -> Vec<String> {
        self.run(&format!("plan --format json {arguments}")).runs()
    }
}

impl Outcome {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that refuses its input may stop reading it.
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { status: output.status.code(), out, err }
    }

    /// Its output, which must have come with this status and no error.
    #[track_caller]
    pub fn exited(self, status: i32) -> String {
        assert_eq!((self.status, &*self.err), (Some(status), ""), "{}", self.out);
        self.out
    }

    #[track_caller]
    pub fn passed(self) -> String {
        self.exited(0)
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.passed()).unwrap()
    }

    #[track_caller]
    pub fn runs(self) -> Vec<String> {
        let plan = self.json();
        let runs = plan["runs"].as_array().unwrap();
        runs.iter().map(|run| run["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Status 2, nothing on standard output, and an error with all these words.
    #[track_caller]
    pub fn refused(self, words: &[&str]) {
        assert_eq!((self.status, &*self.out), (Some(2), ""), "{}", self.err);
        mentions(&self.err, words);
    }
}

#[track_caller]
pub fn mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is missing from:\n{text}");
    }
}

/// The same text as editors and shells on Windows save it.
pub fn saved_forms(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.trim_end().into(),
        text.replace('\n', "\r\n").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}
