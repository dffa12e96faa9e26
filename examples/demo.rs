//! Dispatches a pull request like those of ROCm/rocm-libraries, and shows the checks that result.
//!
//!     cargo run --example demo [FOLDER]
//!
//! GitHub and Azure DevOps are the tests' stand-ins, on loopback, so it needs no account.
//! With a folder, it also writes the gate's report and the job summary there, as Markdown.

#[allow(dead_code)]
#[path = "../tests/it/fakes/mod.rs"]
mod fakes;

use std::{env, fs, io, path::Path, process::ExitCode, time::Duration};

use fakes::{
    World,
    github::{checks::Check, statuses::Status},
    loopback::Loopback,
    runs::{Script, Step},
};
use serde_json::json;

const RULES: &str = include_str!("../rules/rocm-libraries.yml");
const CHANGED: [&str; 5] = [
    "projects/rocprim/rocprim/include/rocprim/device/device_scan.hpp",
    "projects/rocrand/library/src/rng/philox4x32_10.hpp",
    "projects/rocsolver/library/src/lapack/roclapack_getrf.hpp",
    "projects/rocsparse/library/src/level2/rocsparse_csrmv.cpp",
    "docs/index.md",
];
const ROCSPARSE: u64 = 314;
const COMPILER_LOG: &str = "\
[211/640] Building CXX object library/CMakeFiles/rocsparse.dir/src/level2/rocsparse_coomv.cpp.o
[212/640] Building CXX object library/CMakeFiles/rocsparse.dir/src/level2/rocsparse_csrmv.cpp.o
FAILED: library/CMakeFiles/rocsparse.dir/src/level2/rocsparse_csrmv.cpp.o
library/src/level2/rocsparse_csrmv.cpp:118:9: error: no matching function for call to 'inclusive_scan'
  118 |         rocprim::inclusive_scan(buffer, size, row_ptr, row_ptr, m + 1, stream);
      |         ^~~~~~~~~~~~~~~~~~~~~~~
1 error generated when compiling for gfx942.
ninja: build stopped: subcommand failed.
##[error]Bash exited with code '1'.
";

fn main() -> io::Result<ExitCode> {
    let folder = env::args_os().nth(1);
    // The stand-in for the runner starts this same program as the action.
    if env::var_os("GITHUB_EVENT_PATH").is_some() && folder.as_deref() == Some("action".as_ref()) {
        return Ok(dispatch_azure_ci::main());
    }

    let services = Loopback::serve(world());
    let number = services.world().open_pull(&CHANGED.map(|path| (path, "changed")));
    let job = services.world().on_pull_request(number, "opened");
    println!("Pull request #{number} changes:\n  {}\n", CHANGED.join("\n  "));

    let ended = services.run(&job);
    println!("The job's log:");
    // A runner hides the lines that tell it what to mask.
    for line in ended.log.lines().filter(|line| !line.starts_with("::add-mask::")) {
        println!("  {line}");
    }

    let world = services.world();
    let gate = world.github.check(&job.head, "Azure CI");
    let gate = gate.ok_or_else(|| io::Error::other("the job posted no gate"))?;
    show(&world.github.latest_checks(&job.head), world.github.status(&job.head, "Azure CI"));
    if let Some(folder) = folder.as_deref().map(Path::new) {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("gate.md"), format!("## {}\n\n{}", gate.title, gate.summary))?;
        fs::write(folder.join("job-summary.md"), &ended.summary)?;
        println!("\nWrote gate.md and job-summary.md to {}", folder.display());
    }
    Ok(ExitCode::SUCCESS)
}

/// Every pipeline passes, but for rocsparse's, which does not compile.
fn world() -> World {
    let mut world = World::new(RULES);
    let a_second = Duration::from_secs(1);
    world.runs.direct(move |_| Some(Script::PASS.after(a_second)));
    // It passed on main three hours ago, so the gate can say that the failure is new.
    world.now = jiff::Timestamp::now() - Duration::from_secs(3 * 3600 + 10);
    let on_main = world.branch_build(ROCSPARSE, "main");
    world.queue(on_main, None);
    world.runs.script(ROCSPARSE, &[Script::FAIL.after(a_second)]);

    let step = |name, log| Step::new("Build", "ubuntu2204_gfx942", name, log);
    let error = json!({
        "type": "error",
        "message": "no matching function for call to 'inclusive_scan'",
        "data": {"sourcepath": CHANGED[3], "linenumber": "118"},
    });
    let steps = vec![
        Step { result: Some("succeeded"), ..step("Install dependencies", "") },
        Step { issues: vec![error], ..step("Build rocSPARSE", COMPILER_LOG) },
    ];
    world.runs.steps.insert(ROCSPARSE.to_string(), steps);
    world
}

fn show(checks: &[&Check], status: Option<&Status>) {
    let mut checks = checks.to_vec();
    checks.sort_by_key(|check| &check.name);
    println!("\nThe checks on the pull request:");
    for check in &checks {
        println!("  {:8} {:22} {}", check.state(), check.name, check.title);
    }
    if let Some(status) = status {
        println!("\nThe commit status, which branch protection always counts:");
        println!("  {:8} {:22} {}", status.state, status.context, status.description);
    }
    for check in checks.iter().filter(|it| it.name.contains(" / ") && !it.lets_through()) {
        println!("\nThe report of {}:", check.name);
        check.summary.lines().for_each(|line| println!("  {line}"));
    }
}
