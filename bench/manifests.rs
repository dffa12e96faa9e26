//! `init` and `validate` on a repository of 100,000 tracked files with 2,000 manifests.

use std::fs;
use std::process::Command;

use crate::Case::{self, Timed};
use crate::fakes::RULES;
use crate::measure::{Timer, median_cost};
use crate::shapes::joined;
use crate::table::Column;

pub const CASES: &[Case] = &[Timed("init-and-validate", init_and_validate)];

const SERVICES: usize = 200;
const PROJECTS_EACH: usize = 10;
const SOURCES_EACH: usize = 49;
const DEPENDENCIES_EACH: usize = 8;
const TEMPLATES: usize = 20;
/// Cargo, npm, MSBuild, Go and CMake. A service's number chooses its kind.
const KINDS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
struct Project {
    service: usize,
    number: usize,
}

impl Project {
    fn name(self) -> String {
        format!("s{}p{}", self.service, self.number)
    }

    fn folder(self) -> String {
        format!("svc/s{}/p{}", self.service, self.number)
    }

    /// Its folder, from that of any other project.
    fn relative(self) -> String {
        format!("../../s{}/p{}", self.service, self.number)
    }

    /// The name and content of its manifest.
    fn manifest(self, dependencies: &[Self]) -> (String, String) {
        let name = self.name();
        let each = |line: fn(String, String) -> String| {
            Vec::from_iter(dependencies.iter().map(|it| line(it.name(), it.relative())))
        };
        match self.service % KINDS {
            0 => {
                let list = each(|name, path| format!("{name} = {{path = \"{path}\"}}\n")).concat();
                let text = format!("[package]\nname = \"{name}\"\n\n[dependencies]\n{list}");
                ("Cargo.toml".into(), text)
            }
            1 => {
                let list = joined(each(|name, _| format!("\"{name}\": \"*\"")));
                let text = format!("{{\"name\": \"{name}\", \"dependencies\": {{{list}}}}}\n");
                ("package.json".into(), text)
            }
            2 => {
                let reference =
                    |name, path| format!("<ProjectReference Include=\"{path}/{name}.csproj\"/>\n");
                let list = each(reference).concat();
                let text = format!("<Project><ItemGroup>\n{list}</ItemGroup></Project>\n");
                (format!("{name}.csproj"), text)
            }
            3 => {
                let list = each(|name, path| {
                    format!(
                        "require example.com/{name} v0.0.0\nreplace example.com/{name} => {path}\n"
                    )
                });
                ("go.mod".into(), format!("module example.com/{name}\n\n{}", list.concat()))
            }
            _ => {
                let list = each(|name, _| name).join(" ");
                let text = format!(
                    "add_library({name} src/f0.c)\ntarget_link_libraries({name} PRIVATE {list})\n"
                );
                ("CMakeLists.txt".into(), text)
            }
        }
    }
}

fn write_repository(timer: &Timer) {
    timer.write("Cargo.toml", "[workspace]\nmembers = [\"svc/*/p*\"]\n");
    timer.write("Cargo.lock", "version = 4\n");
    timer.write("package.json", "{\"workspaces\": [\"svc/*/p*\"]}\n");
    timer.write("eng/t0.yml", "steps:\n  - script: make\n");
    for n in 1..TEMPLATES {
        timer.write(&format!("eng/t{n}.yml"), &format!("steps:\n  - template: t{}.yml\n", n - 1));
    }
    let mut dice = fastrand::Rng::with_seed(1);
    for service in 0..SERVICES {
        let trigger = format!("trigger: none\npr: {{paths: {{include: [svc/s{service}]}}}}\n");
        let template = format!("extends: {{template: /eng/t{}.yml}}\n", service % TEMPLATES);
        timer.write(&format!("svc/s{service}/ci.yml"), &(trigger + &template));

        let projects = |service| (0..PROJECTS_EACH).map(move |number| Project { service, number });
        for project in projects(service) {
            let of_its_kind = (service % KINDS..SERVICES).step_by(KINDS).flat_map(projects);
            let others = of_its_kind.filter(|&other| other != project);
            let (file, text) = project.manifest(&dice.choose_multiple(others, DEPENDENCIES_EACH));
            timer.write(&format!("{}/{file}", project.folder()), &text);
            for n in 0..SOURCES_EACH {
                timer.write(&format!("{}/src/f{n}.c", project.folder()), "");
            }
        }
    }
    for arguments in ["init -q -b main", "add .", "commit -qm files"] {
        let mut git = Command::new("git");
        git.current_dir(timer.folder()).env_clear().env("PATH", std::env::var("PATH").unwrap());
        git.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]);
        assert!(git.args(arguments.split(' ')).status().unwrap().success());
    }
}

/// The draft without its `uses` keys, in either of YAML's styles.
fn without_uses(draft: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut kept, mut lines) = (String::new(), draft.lines().peekable());
    while let Some(line) = lines.next() {
        if line.trim_start().starts_with("uses:") {
            while lines.next_if(|next| indent(next) > indent(line)).is_some() {}
        } else {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

fn init_and_validate(timer: &Timer, column: &mut Column) {
    const TARGET: Option<f64> = Some(2.0);
    write_repository(timer);
    let rules = timer.folder().join(RULES);
    let cost = median_cost(timer.rounds().map(|round| {
        if round > 0 {
            fs::remove_file(&rules).unwrap();
        }
        timer.once("init").succeeded().cost
    }));
    let draft = fs::read_to_string(&rules).unwrap();
    assert!(draft.matches(" uses:").count() >= SERVICES, "{draft:.2000}");
    column.row("`init`", cost.at_most(TARGET, None));

    let [run] = timer.medians(["validate"]);
    let reports_edges = |run: &crate::measure::Finished| {
        [&run.stdout, &run.stderr].iter().any(|text| text.contains("uses:"))
    };
    assert!(!reports_edges(&run), "{:.2000}{:.2000}", run.stdout, run.stderr);
    column.row("`validate` on its draft", run.cost.at_most(TARGET, None));

    timer.write(RULES, &without_uses(&draft));
    let [run] = timer.medians(["validate"]);
    assert!(reports_edges(&run), "{:.2000}{:.2000}", run.stdout, run.stderr);
    column.row("`validate` with every edge missing from the rules", run.cost.at_most(TARGET, None));
}
