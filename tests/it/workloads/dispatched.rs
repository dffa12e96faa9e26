//! How the workloads run, when things pass and when they fail.

use std::{fs, time::Duration};

use super::ROOT;
use crate::fakes::{
    World,
    job::Job,
    loopback::Loopback,
    runs::{Run, Script, System},
};

/// Long enough for a run that was started too early to overlap the one that it should follow.
const BRIEFLY: Duration = Duration::from_millis(200);

/// A repository with one of the files as its rules, where every run passes after a moment.
struct Workload(World);

impl Workload {
    fn new(rules: &str) -> Self {
        let mut world =
            World::new(&fs::read_to_string(format!("{ROOT}/rules/{rules}.yml")).unwrap());
        world.runs.direct(|_| Some(Script::PASS.after(BRIEFLY)));
        Self(world)
    }

    fn scripting(mut self, script: Script, chosen: impl Fn(&Run) -> bool + Send + 'static) -> Self {
        self.0.runs.direct(move |run| chosen(run).then_some(script));
        self
    }

    fn failing(self, chosen: impl Fn(&Run) -> bool + Send + 'static) -> Self {
        self.scripting(Script::FAIL.after(BRIEFLY), chosen)
    }

    /// Runs a pull request's job, which must end its gate with `conclusion`.
    fn pull_request(mut self, file: &str, conclusion: &str) -> Vec<Run> {
        let number = self.0.open_pull(&[(file, "changed")]);
        let job = self.0.on_pull_request(number, "opened");
        self.run(&job, "Azure CI", conclusion)
    }

    fn night(mut self, conclusion: &str) -> Vec<Run> {
        let job = self.0.on_schedule();
        self.run(&job, "Azure CI (schedule)", conclusion)
    }

    fn run(self, job: &Job, gate: &str, conclusion: &str) -> Vec<Run> {
        let services = Loopback::serve(self.0);
        let ended = services.run(job);
        let world = services.world();
        let gate = world.github.check(&job.head, gate).expect(&ended.log);
        assert_eq!(gate.state(), conclusion, "{}", ended.log);
        assert_eq!(ended.status, Some(i32::from(conclusion == "failure")));
        world.runs.all.clone()
    }
}

fn has(run: &Run, key: &str, value: &str) -> bool {
    run.parameters.get(key).is_some_and(|it| it == value)
}

fn of<'a>(runs: &'a [Run], pipeline: &str) -> Vec<&'a Run> {
    runs.iter().filter(|it| it.pipeline == pipeline).collect()
}

fn the<'a>(runs: &'a [Run], key: &str, value: &str) -> &'a Run {
    let found: Vec<_> = runs.iter().filter(|it| has(it, key, value)).collect();
    assert_eq!(found.len(), 1, "runs with {key}: {value}");
    found[0]
}

fn values<'a>(runs: &[&'a Run], key: &str) -> Vec<&'a str> {
    runs.iter().map(|it| &*it.parameters[key]).collect()
}

#[track_caller]
fn assert_follow(later: &[&Run], earlier: &[&Run]) {
    let last_end = earlier.iter().map(|it| it.latest().ends_at.unwrap()).max();
    let first_start = later.iter().map(|it| it.queued_at()).min();
    assert!(last_end.unwrap() <= first_start.unwrap());
}

mod rocm_coverage {
    use super::*;

    const FILE: &str = "projects/rocprim/a.h";

    #[test]
    fn the_six_builds_in_progress_may_fail() {
        let runs = Workload::new("rocm-coverage")
            .failing(|run| run.parameters["gpu"].starts_with("gfx1"))
            .pull_request(FILE, "success");
        let (builds, tests) = (of(&runs, "1"), of(&runs, "2"));
        assert_eq!((builds.len(), tests.len()), (10, 2));
        for test in tests {
            let is_its_build = |it: &&&Run| it.id.to_string() == test.parameters["buildRun"];
            let build = builds.iter().find(is_its_build).unwrap();
            assert!(has(build, "os", "ubuntu2204") && has(build, "gpu", &test.parameters["gpu"]));
        }
    }

    #[test]
    fn a_supported_build_may_not() {
        let runs = Workload::new("rocm-coverage")
            .failing(|run| has(run, "os", "almalinux8") && has(run, "gpu", "gfx90a"))
            .pull_request(FILE, "failure");
        assert_eq!((of(&runs, "1").len(), of(&runs, "2").len()), (10, 0));
    }
}

mod rocshmem {
    use super::*;

    #[test]
    fn the_tests_follow_all_builds_one_at_a_time() {
        let runs = Workload::new("rocshmem").pull_request("src/a.cpp", "success");
        let (builds, tests) = (of(&runs, "1"), of(&runs, "2"));
        assert_eq!((builds.len(), tests.len()), (10, 11));
        assert_follow(&tests, &builds);
        for pair in tests.windows(2) {
            assert_follow(&pair[1..], &pair[..1]);
        }
        let rc_multi = builds.iter().find(|it| has(it, "config", "RC_MULTI"));
        assert!(has(tests[10], "functionalMode", "ro"));
        assert!(has(tests[10], "buildRun", &rc_multi.unwrap().id.to_string()));
    }

    #[test]
    fn a_failed_build_cancels_the_other_nine() {
        let runs = Workload::new("rocshmem")
            .scripting(Script::HANG, |_| true)
            .failing(|run| has(run, "config", "DC_MULTI_PROFILE"))
            .pull_request("src/a.cpp", "failure");
        assert_eq!(runs.len(), 10);
        assert_eq!(runs.iter().filter(|it| it.was_cancelled()).count(), 9);
    }

    #[test]
    fn the_first_failed_test_is_the_last_to_run() {
        let runs = Workload::new("rocshmem")
            .failing(|run| run.pipeline == "2" && has(run, "config", "RC_MULTI"))
            .pull_request("src/a.cpp", "failure");
        let tested = values(&of(&runs, "2"), "config");
        assert_eq!(tested, ["RC_SINGLE", "RC_MULTI_WF_COAL", "RC_MULTI"]);
    }
}

mod celerity {
    use super::*;

    #[test]
    fn a_pull_request_is_linted_and_reported_on_but_not_tagged() {
        let runs = Workload::new("celerity").pull_request("src/a.cc", "success");
        let counts = ["1", "2", "3", "4"].map(|pipeline| of(&runs, pipeline).len());
        assert_eq!(counts, [1, 10, 0, 1]);
        assert_follow(&of(&runs, "4"), &of(&runs, "2"));
    }

    #[test]
    fn a_failed_night_is_tagged_but_not_reported_on() {
        let runs = Workload::new("celerity")
            .failing(|run| has(run, "sycl", "acpp") && has(run, "build-type", "Debug"))
            .night("failure");
        let counts = ["1", "2", "3", "4"].map(|pipeline| of(&runs, pipeline).len());
        assert_eq!(counts, [0, 4, 2, 0]);
        assert_eq!(values(&of(&runs, "2"), "sycl-version"), ["HEAD"; 4]);
        assert_follow(&of(&runs, "3"), &of(&runs, "2"));
    }
}

mod sycl_nightly {
    use super::*;

    #[test]
    fn all_runs_pass_on_the_sycl_branch() {
        let mut workload = Workload::new("sycl-nightly");
        let world = &mut workload.0;
        world.git.branches.insert("sycl".into(), world.git.tip("main"));
        let job = world.on_workflow_dispatch("sycl");
        let runs = workload.run(&job, "Azure CI (workflow_dispatch)", "success");
        assert_eq!(runs.len(), 29);
    }

    #[test]
    fn the_machine_is_stopped_after_its_tests_fail() {
        let runs = Workload::new("sycl-nightly")
            .failing(|run| has(run, "devices", "cuda:gpu"))
            .night("failure");
        let (start, stop) = (the(&runs, "mode", "start"), the(&runs, "mode", "stop"));
        let mut tests = of(&runs, "4");
        tests.retain(|run| has(run, "runner", &start.parameters["runner"]));
        assert_follow(&tests, &[start]);
        assert_follow(&[stop], &tests);
        assert_eq!(stop.parameters["runner"], start.parameters["runner"]);
    }

    #[test]
    fn a_failed_need_holds_a_job_back_and_a_failed_after_does_not() {
        let runs = Workload::new("sycl-nightly")
            .failing(|run| ["2", "3"].contains(&&*run.pipeline))
            .night("failure");
        assert!(of(&runs, "5").is_empty());
        assert_follow(&[the(&runs, "suite", "benchmarks")], &of(&runs, "3"));
    }

    #[test]
    fn without_the_linux_build_no_machine_is_started_or_stopped() {
        let runs = Workload::new("sycl-nightly")
            .failing(|run| has(run, "backends", "hip cuda"))
            .night("failure");
        assert!(of(&runs, "6").is_empty());
        assert_eq!(of(&runs, "5").len(), 3);
    }
}

mod rocprofiler {
    use super::*;

    #[test]
    fn the_five_systems_follow_the_gate_job() {
        let runs = Workload::new("rocprofiler").pull_request("src/a.cpp", "success");
        let mut systems = of(&runs, "2");
        systems.retain(|run| has(run, "runner", "mi200"));
        assert_eq!((runs.len(), systems.len()), (9, 5));
        assert_follow(&systems, &of(&runs, "1"));
    }

    #[test]
    fn a_failure_stops_no_sibling() {
        let runs = Workload::new("rocprofiler")
            .scripting(Script::FAIL, |run| {
                has(run, "runner", "vega20") || has(run, "container", "sles")
            })
            .pull_request("src/a.cpp", "failure");
        assert_eq!(runs.len(), 9);
        assert!(!runs.iter().any(Run::was_cancelled));
    }

    #[test]
    fn the_other_gpus_do_not_need_the_gate_job() {
        let runs = Workload::new("rocprofiler")
            .failing(|run| run.pipeline == "1")
            .pull_request("src/a.cpp", "failure");
        let mut runners = values(&of(&runs, "2"), "runner");
        runners.sort_unstable();
        assert_eq!(runners, ["mi100", "navi32", "vega20"]);
    }
}

mod four_systems {
    use super::*;

    const FILE: &str = "projects/hipcub/a.hpp";

    fn workload() -> Workload {
        let mut workload = Workload::new("rocm-four-systems");
        let World { jenkins, github, .. } = &mut workload.0;
        jenkins.define("rocm-libraries/hipcub", &["KIND", "COMMIT", "DISPATCH_ID"]);
        for file in ["therock-linux.yml", "therock-windows.yml"] {
            github.define_workflow(file, &["group", "commit", "dispatch-id"]);
        }
        workload
    }

    #[test]
    fn the_gate_passes_when_all_four_do() {
        let runs = workload().pull_request(FILE, "success");
        let counts = [System::Azure, System::Jenkins, System::Workflow]
            .map(|system| runs.iter().filter(|it| it.system == system).count());
        assert_eq!(counts, [1, 3, 2]);
    }

    #[test]
    fn any_one_of_them_fails_it() {
        for pipeline in ["277", "rocm-libraries/hipcub", "therock-linux.yml", "therock-windows.yml"]
        {
            let runs = workload()
                .failing(move |run| run.pipeline == pipeline)
                .pull_request(FILE, "failure");
            assert_eq!(runs.len(), 6, "{pipeline}");
        }
    }
}
