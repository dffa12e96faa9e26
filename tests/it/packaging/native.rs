//! The action for runners without Docker. These tests need `node` on the PATH.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{project_file, read};
use crate::fakes::{
    World,
    job::{Ended, Job},
    loopback::{Loopback, Process},
    runs::{Run, Script},
};

const RULES: &str = "components: {a: {paths: a, pipeline: 1}}";

pub(super) fn node() -> PathBuf {
    let path = env::var_os("PATH").unwrap();
    let mut candidates = env::split_paths(&path).map(|folder| folder.join("node"));
    candidates.find(|it| it.is_file()).expect("these tests need Node.js 20 or later on the PATH")
}

pub(super) fn copy_launcher(root: &Path) {
    fs::create_dir(root.join("native")).unwrap();
    for entry in fs::read_dir(project_file("native")).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), root.join("native").join(entry.file_name())).unwrap();
        }
    }
}

/// A runner that has downloaded the action, and a pull request's job for it.
struct Runner {
    folder: tempfile::TempDir,
    services: Loopback,
    job: Job,
}

impl Runner {
    fn with_source_only() -> Self {
        let folder = tempfile::Builder::new().prefix("a runner's #").tempdir().unwrap();
        copy_launcher(folder.path());
        for name in ["dist", "temp"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        let services = Loopback::serve(World::new(RULES));
        let number = services.world().open_pull(&[("a/x", "changed")]);
        let job = services.world().on_pull_request(number, "opened");
        let job = job.variable("RUNNER_TEMP", folder.path().join("temp").to_str().unwrap());
        Self { folder, services, job }
    }

    fn with_release() -> Self {
        let runner = Self::with_source_only();
        let binary = Path::new(env!("CARGO_BIN_EXE_dispatch-azure-ci"));
        let mut tar = Command::new("tar");
        tar.args(["--create", "--use-compress-program=gzip -1", "--file"]).arg(runner.archive());
        tar.arg("--directory").arg(binary.parent().unwrap()).arg("dispatch-azure-ci");
        assert!(tar.status().unwrap().success());
        runner
    }

    fn archive(&self) -> PathBuf {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        self.folder.path().join(format!("dist/dispatch-azure-ci-linux-{arch}.tar.gz"))
    }

    /// The command for `main` or `post`, as native/action.yml declares it.
    fn step(&self, stage: &str, node_options: &[&str]) -> Command {
        let action = read("native/action.yml");
        let script = action.lines().find_map(|line| line.strip_prefix(&format!("  {stage}: ")));
        let mut command = Command::new(node());
        command.args(node_options).arg(self.folder.path().join("native").join(script.unwrap()));
        command
    }

    fn start(&self) -> Process {
        self.services.start_with(&self.job, &mut self.step("main", &[]))
    }

    /// Starts a job whose run never ends, and waits until the run has its check.
    fn start_waiting(&self, job: &Job, step: &mut Command) -> Process {
        self.services.world().runs.direct(|_| Some(Script::HANG));
        let process = self.services.start_with(&job.clone().input("poll-interval", "1h"), step);
        let name = "Azure CI / a";
        self.services.until(|world| {
            let checks = world.github.checks.iter();
            checks.rev().any(|it| it.name == name && it.conclusion.is_none())
        });
        process
    }

    fn post(&self) -> String {
        let mut step = self.step("post", &[]);
        let output = step.env_clear().env("RUNNER_TEMP", self.temp()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn temp(&self) -> PathBuf {
        self.folder.path().join("temp")
    }

    fn gate(&self) -> String {
        self.services.world().github.check(&self.job.head, "Azure CI").unwrap().state().into()
    }

    #[track_caller]
    fn assert_cancelled(&self) {
        assert!(self.services.world().runs.all.iter().all(Run::was_cancelled));
        assert_eq!(self.gate(), "cancelled");
    }

    #[track_caller]
    fn assert_refused(&self, ended: &Ended, phrase: &str) {
        let Ended { status, log, .. } = ended;
        assert!(log.starts_with("::error::") && log.contains(phrase), "{log}");
        assert_eq!((*status, log.lines().count()), (Some(2), 1), "{log}");
        assert!(self.services.world().log.is_empty());
        assert_eq!(fs::read_dir(self.temp()).unwrap().count(), 0);
    }
}

#[test]
fn it_declares_the_inputs_and_outputs_of_the_root_action() {
    let interface = |path| {
        let action = read(path);
        action[action.find("\ninputs:").unwrap()..action.find("\nruns:").unwrap()].to_owned()
    };
    assert!(
        interface("native/action.yml") == interface("action.yml"),
        "native/action.yml is out of date: run `native/generate > native/action.yml`"
    );
}

#[test]
fn the_binary_gets_the_inputs_and_gives_the_outputs_and_exit_status() {
    let runner = Runner::with_release();
    runner.services.world().runs.script(1, &[Script::FAIL, Script::PASS]);
    for (job, status, conclusion) in
        [(&runner.job, 1, "failure"), (&runner.job.rerun(), 0, "success")]
    {
        let ended = runner.services.start_with(job, &mut runner.step("main", &[])).wait();
        assert_eq!(ended.status, Some(status), "{}", ended.log);
        assert_eq!([&ended.outputs["conclusion"], &runner.gate()], [conclusion; 2]);
        assert!(ended.summary.contains("```mermaid"), "{}", ended.summary);
    }
    assert_eq!(fs::read_dir(runner.temp()).unwrap().count(), 0);
    assert_eq!(runner.post(), "");
}

#[test]
fn either_signal_reaches_the_binary_and_the_step_waits_for_it() {
    let runner = Runner::with_release();
    for (job, signal) in [(&runner.job, "INT"), (&runner.job.rerun(), "TERM")] {
        let mut process = runner.start_waiting(job, &mut runner.step("main", &[]));
        process.signal(signal);
        let ended = process.wait();
        assert_eq!((ended.status, &*ended.outputs["conclusion"]), (Some(1), "cancelled"));
        runner.assert_cancelled();
    }
}

#[test]
fn the_post_step_stops_a_binary_that_no_signal_reached() {
    let runner = Runner::with_release();
    let process = runner.start_waiting(&runner.job, &mut runner.step("main", &[]));
    assert!(runner.post().contains("outlived its step"));
    runner.assert_cancelled();
    assert_eq!(process.wait().status, Some(1));
}

#[test]
fn the_post_step_leaves_alone_another_program_that_has_the_binarys_process_id() {
    let runner = Runner::with_source_only();
    let mut other = Command::new("sleep").arg("60").spawn().unwrap();
    let left = runner.temp().join("dispatch-azure-ci-left");
    fs::create_dir(&left).unwrap();
    fs::write(left.join("pid"), other.id().to_string()).unwrap();
    assert_eq!(runner.post(), "");
    assert!(other.try_wait().unwrap().is_none());
    other.kill().unwrap();
    other.wait().unwrap();
}

#[test]
fn a_commit_that_is_no_release_is_refused() {
    let runner = Runner::with_source_only();
    runner.assert_refused(&runner.start().wait(), "is not a release");
}

#[test]
fn a_damaged_archive_is_refused() {
    let runner = Runner::with_source_only();
    fs::write(runner.archive(), "not gzip").unwrap();
    runner.assert_refused(&runner.start().wait(), "could not be unpacked");
}

#[test]
fn another_system_is_refused_by_name() {
    let runner = Runner::with_source_only();
    for (platform, arch) in [("darwin", "arm64"), ("win32", "x64"), ("linux", "s390x")] {
        let pretend = format!(
            "--import=data:text/javascript,Object.defineProperties(process, \
             {{platform: {{value: '{platform}'}}, arch: {{value: '{arch}'}}}})"
        );
        let mut step = runner.step("main", &[&pretend]);
        let ended = runner.services.start_with(&runner.job, &mut step).wait();
        runner.assert_refused(&ended, &format!("this runner is {platform}-{arch}"));
    }
}
