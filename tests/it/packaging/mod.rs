//! action.yml against the code, the manual and the examples.

#[cfg(target_os = "linux")]
mod native;
#[cfg(target_os = "linux")]
mod release;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::fakes::{World, memory::Memory, runs::Script};

fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(project_file(path)).unwrap()
}

/// The names under a top-level key of action.yml, each with its default or an empty text.
fn declared(section: &str) -> BTreeMap<String, String> {
    let action = read("action.yml");
    let heading = format!("{section}:");
    let lines = action
        .lines()
        .skip_while(|line| *line != heading)
        .skip(1)
        .take_while(|line| line.starts_with(' '));
    let mut entries = Vec::new();
    for line in lines {
        if !line.starts_with("   ") {
            entries.push((line.trim_matches([' ', ':']).to_owned(), String::new()));
        } else if let Some(default) = line.strip_prefix("    default: ") {
            entries.last_mut().unwrap().1 = bare(default);
        }
    }
    assert!(!entries.is_empty(), "action.yml has no {section}");
    entries.into_iter().collect()
}

/// A default without the quotes and expression braces that YAML or Markdown put around it.
fn bare(value: &str) -> String {
    value.trim_matches([' ', '"', '`', '$', '{', '}']).to_owned()
}

/// The first two cells of each row of the table under a heading of docs/action.md.
fn documented(heading: &str) -> BTreeMap<String, String> {
    let page = read("docs/action.md");
    let table = page
        .lines()
        .skip_while(|line| *line != heading)
        .skip_while(|line| !line.starts_with("| `"))
        .take_while(|line| line.starts_with('|'));
    let cell = |row: &str, index| bare(row.split('|').nth(index).unwrap());
    table.map(|row| (cell(row, 1), cell(row, 2))).collect()
}

#[test]
fn the_manual_lists_the_declared_inputs_defaults_and_outputs() {
    assert_eq!(documented("## Inputs"), declared("inputs"));
    let names = |entries: BTreeMap<String, String>| Vec::from_iter(entries.into_keys());
    assert_eq!(names(documented("## Outputs")), names(declared("outputs")));
}

#[test]
fn the_examples_give_only_declared_inputs() {
    let inputs = declared("inputs");
    let mut given = BTreeSet::new();
    for entry in fs::read_dir(project_file("examples/workflows")).unwrap() {
        let workflow = fs::read_to_string(entry.unwrap().path()).unwrap();
        let with_block = workflow
            .lines()
            .skip_while(|line| !line.contains("uses: org/dispatch-azure-ci"))
            .skip(2)
            .take_while(|line| line.starts_with("          "));
        given.extend(with_block.map(|line| line.trim().split(':').next().unwrap().to_owned()));
    }
    assert!(given.contains("azure-devops-project-url"));
    given.retain(|name| !inputs.contains_key(name));
    assert_eq!(given, BTreeSet::new());
}

#[test]
fn the_code_reads_exactly_the_declared_inputs() {
    let code: String = read("src/action/inputs.rs").split_whitespace().collect();
    let first_arguments = ["input(\"", "choice(\"", "duration(\"", "required(\""]
        .into_iter()
        .flat_map(|call| code.split(call).skip(1))
        .map(|rest| rest.split('"').next().unwrap().to_owned());
    let names = BTreeSet::from_iter(first_arguments.filter(|name| !name.starts_with("GITHUB_")));
    assert_eq!(names, declared("inputs").into_keys().collect());
}

/// Every request and output of a job for a draft, one of whose runs fails while one never ends.
fn behaviour(inputs: &BTreeMap<String, String>) -> (Vec<String>, BTreeMap<String, String>) {
    let mut world = World::new(
        "components:
           fails: {paths: a, pipeline: 1}
           hangs: {paths: a, pipeline: 2}
           unchanged: {paths: b, pipeline: 3}",
    );
    world.runs.direct(|run| Some(if run.pipeline == "1" { Script::FAIL } else { Script::HANG }));
    let number = world.open_pull(&[("a/x", "changed")]);
    world.github.pulls.get_mut(&number).unwrap().draft = true;
    let job = world.on_pull_request(number, "opened");
    let job = inputs.iter().fold(job, |job, (name, value)| job.input(name, value));
    Memory::play(world, async |services| {
        let ended = services.run(&job).await;
        let world = services.world();
        let sent = world
            .log
            .iter()
            .map(|it| format!("{} {} {:?}", it.at, it.request.uri, it.request.body));
        (sent.collect(), ended.outputs)
    })
}

#[test]
fn an_empty_input_means_its_declared_default() {
    let mut defaults = declared("inputs");
    defaults.retain(|name, default| !default.is_empty() && name != "github-token");
    let empty = defaults.keys().map(|name| (name.clone(), String::new())).collect();
    let ((requests, outputs), (expected, _)) = (behaviour(&empty), behaviour(&defaults));

    assert_eq!(outputs["conclusion"], "timed_out");
    assert!(outputs.keys().eq(declared("outputs").keys()), "{outputs:?}");
    assert_eq!(requests.iter().zip(&expected).find(|(sent, expected)| sent != expected), None);
    assert_eq!(requests.len(), expected.len());
}
