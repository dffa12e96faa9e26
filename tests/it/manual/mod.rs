//! The examples in README.md and docs/*.md, loaded or run. A new page needs nothing here.
//!
//! Commands run in a scratch repository that has this project's `rules/` and a few commits. Its own
//! rules are the last whole ones on the page so far, or else `rules/starter.yml`. A pull request or an
//! Azure project that a command names is replaced by that of the fakes.

mod page;

use std::fs;

use page::{Block, Page, pages, project};
use serde_json::json;

use crate::cli::sandbox::{Outcome, Sandbox};
use crate::fakes::github::tokens::PERSONAL_TOKEN;
use crate::fakes::loopback::Loopback;
use crate::fakes::{REPOSITORY, RULES, Service, World, azure};

const PROGRAM: &str = "dispatch-azure-ci";
/// Workflows are linted by `.ci/lint`. The others belong to Azure and to pre-commit.
const OTHER_YAML: [&str; 14] = [
    "jobs",
    "on",
    "uses",
    "with",
    "permissions",
    "concurrency",
    "run-name",
    "run",
    "trigger",
    "pr",
    "steps",
    "stages",
    "condition",
    "repos",
];

/// A YAML block as a whole rules file, unless it is plainly something else.
fn as_rules(block: &Block) -> Option<String> {
    let keys = block.top_keys();
    let has = |wanted: &[&str]| keys.iter().any(|key| wanted.contains(key));
    let indented = |by| String::from_iter(block.text.lines().map(|it| format!("{:by$}{it}\n", "")));
    if !block.is_yaml()
        || has(&OTHER_YAML)
        || block.text.contains("- name: ") && !block.text.contains("matrix:")
    {
        return None;
    }
    Some(if has(&["components"]) {
        block.text.clone()
    } else if has(&["defaults", "ignore", "run-all", "unowned"]) {
        format!("{}components: {{example: {{}}}}", block.text)
    } else if has(&[
        "paths",
        "pipeline",
        "workflow",
        "jenkins",
        "parameters",
        "matrix",
        "when",
        "reuse",
        "timeout",
    ]) {
        format!("components:\n  example:\n{}", indented(4))
    } else {
        format!("components:\n{}", indented(2))
    })
}

fn blocks() -> impl Iterator<Item = Block> {
    pages().into_iter().flat_map(|page| page.blocks)
}

#[test]
fn every_block_of_rules_loads() {
    let (folder, mut loaded) = (Sandbox::folder(), 0);
    for block in blocks() {
        let Some(rules) = as_rules(&block) else { continue };
        let outcome = folder.write(RULES, rules).run("plan --components all");
        assert_eq!(outcome.status, Some(0), "{}: {}", block.place, outcome.err);
        loaded += 1;
    }
    assert!(loaded > 0);
}

#[test]
fn every_json_block_parses() {
    for block in blocks().filter(|block| block.language == "json") {
        let parsed = serde_json::from_str::<serde_json::Value>(&block.text);
        assert!(parsed.is_ok(), "{}: {parsed:?}", block.place);
    }
}

#[test]
fn workflows_give_only_inputs_that_the_action_has() {
    let action = fs::read_to_string(project().join("action.yml")).unwrap();
    let (_, inputs) = action.split_once("\ninputs:").unwrap();
    let declared = inputs.lines().skip(1).take_while(|line| line.starts_with(' '));
    let declared =
        Vec::from_iter(declared.filter_map(|it| it.strip_prefix("  ")?.strip_suffix(':')));
    for block in blocks().filter(Block::is_yaml) {
        for input in block.inputs() {
            assert!(declared.contains(&input), "{}: action.yml has no `{input}`", block.place);
        }
    }
}

#[test]
fn inputs_are_found_in_our_steps_only() {
    let text = "- uses: actions/checkout@v5\n  with:\n    theirs: 1\n\
        - uses: org/dispatch-azure-ci@v1\n  with:\n    one: |\n      text: 1\n    two: 2\n  env:\n    A: 1\n\
        - with: {three: 3, four: 4}\n";
    let block = Block { place: String::new(), language: "yaml".into(), text: text.into() };
    assert_eq!(block.inputs(), ["one", "two", "three", "four"]);
}

/// The line with the built binary in place of `cargo run`, if it runs our program at all.
fn our_command(line: &str) -> Option<String> {
    let is_example = line.contains("--example");
    let through_cargo = line.strip_prefix("cargo run ").filter(|_| !is_example);
    if let Some((_, arguments)) = through_cargo.and_then(|rest| rest.split_once("-- ")) {
        return Some(format!("{PROGRAM} {arguments}"));
    }
    let mut programs = line
        .split(['|', '(', '&'])
        .filter_map(|part| part.split_whitespace().find(|word| !word.contains('=')));
    programs.any(|program| program == PROGRAM).then(|| line.to_owned())
}

fn scratch_repository(rules: &str) -> Sandbox {
    let repository = Sandbox::repository();
    for entry in fs::read_dir(project().join("rules")).unwrap().map(Result::unwrap) {
        let name = format!("rules/{}", entry.file_name().display());
        repository.write(&name, fs::read(entry.path()).unwrap());
    }
    repository.write(RULES, rules).commit(&["apps/app/main.c"]);
    repository.commit(&["libs/core/main.c"]);
    repository.git(&format!("remote add origin https://github.com/{REPOSITORY}"));
    repository.git("update-ref refs/remotes/origin/main HEAD");
    repository
}

fn run(repository: &Sandbox, services: &Loopback, line: &str) -> Outcome {
    let world = services.world();
    let pull = format!("{}/{REPOSITORY}/pull/1", world.origin(Service::GitHub));
    let line = line.replace("--pr=", "--pr ").replace("-url=", "-url ");
    let is_credential = |word: &&str| word.contains("_TOKEN=") || word.contains("_PAT=");
    let (mut script, mut previous) = (String::new(), "");
    for word in line.split_whitespace().filter(|word| !is_credential(word)) {
        script += &match std::mem::replace(&mut previous, word) {
            "--pr" => format!("'{pull}' "),
            "--azure-devops-project-url" => format!("'{}' ", world.project_url()),
            _ => format!("{word} "),
        };
    }
    let mut shell = repository.command("bash");
    shell.args(["-o", "pipefail", "-c", &script]).env("GITHUB_API_URL", world.api_url());
    shell.env("GH_TOKEN", PERSONAL_TOKEN).env("AZURE_DEVOPS_EXT_PAT", azure::PAT);
    drop(world);
    Outcome::of(&mut shell, b"")
}

#[test]
fn every_command_line_runs() {
    let mut world = World::new("components: {all: {paths: '**'}}");
    world.open_pull(&[("libs/core/main.c", "new")]);
    world.azure.define(1, "classic").settings.file = None;
    let (services, mut ran) = (Loopback::serve(world), 0);
    for page in pages() {
        let mut rules = fs::read_to_string(project().join("rules/starter.yml")).unwrap();
        for block in &page.blocks {
            if block.top_keys().contains(&"components") {
                rules = as_rules(block).unwrap_or(rules);
            }
            let lines = block.commands();
            if !lines.iter().any(|line| our_command(line).is_some()) {
                continue;
            }
            let repository = scratch_repository(&rules);
            if block.text.contains(" init") {
                repository.git(&format!("rm --quiet {RULES}"));
            }
            // Any other program might install something or use the network.
            let copy = |line: &String| line.starts_with("cp ").then(|| line.clone());
            for line in lines.iter().filter_map(|line| our_command(line).or_else(|| copy(line))) {
                let outcome = run(&repository, &services, &line);
                let worst = i32::from(line.contains("--strict") || line.contains("--azure"));
                let status = outcome.status.unwrap();
                assert!(status <= worst, "{}: `{line}` gave {outcome:#?}", block.place);
                ran += 1;
            }
        }
    }
    assert!(ran > 0);
}

#[test]
fn the_table_of_patterns_is_true() {
    let page = Page::read(project().join("docs/rules.md"));
    let table = page.prose.iter().skip_while(|line| !line.starts_with("| Pattern |")).skip(2);
    let rows = Vec::from_iter(table.take_while(|line| line.starts_with('|')));
    assert!(!rows.is_empty());
    let folder = Sandbox::folder();
    for row in rows {
        let cells = row.split('|').map(|cell| Vec::from_iter(cell.split('`').skip(1).step_by(2)));
        let [_, pattern, matches, others, _] = &Vec::from_iter(cells)[..] else { panic!("{row}") };
        let rules = json!({"components": {"x": {"paths": pattern, "pipeline": 1}}});
        folder.write(RULES, rules.to_string());
        for (paths, runs) in [(matches, 1), (others, 0)] {
            paths
                .iter()
                .for_each(|path| assert_eq!(folder.runs(path).len(), runs, "{path}: {row}"));
        }
    }
}

#[test]
fn every_relative_link_resolves() {
    let mut checked = 0;
    for page in pages() {
        for link in page.links().iter().filter(|link| !link.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_there = target.exists()
                && (anchor.is_empty() || Page::read(target).anchors().any(|it| it == anchor));
            assert!(is_there, "{}: the link {link} leads nowhere", page.path.display());
            checked += 1;
        }
    }
    assert!(checked > 0);
}
