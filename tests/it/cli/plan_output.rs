//! What `plan` prints.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use super::sandbox::{Outcome, mentions};
use super::{RULES, repository};
use crate::fakes;

const CHANGE: &str = "net/x net/README.md stray";

#[test]
fn text_says_what_runs_in_what_order_and_why() {
    assert_snapshot!(repository().run(&format!("plan {CHANGE}")).passed(), @r"
    2 runs for 3 changed files (1 ignored)

    1. net  pipeline 2
       changed: net/x

    2. app  pipeline 3, after net
       downstream of net

    Unowned: no rule matches 1 file
      stray
    ");
}

#[test]
fn json_has_the_promised_fields_and_does_not_depend_on_the_order_of_paths() {
    let repository = repository();
    let text = repository.run(&format!("plan --format json {CHANGE}")).passed();
    let reordered = repository.run("plan --format json stray net/x net/README.md net/x").passed();
    assert_eq!(text, reordered);
    let plan: serde_json::Value = serde_json::from_str(&text).unwrap();
    for (place, expected) in [
        ("", json!({"version": 1, "unowned": ["stray"], "unowned-count": 1})),
        (
            "/components/0",
            json!({"name": "net", "reason": "changed", "files": ["net/x"], "file-count": 1}),
        ),
        ("/components/1", json!({"reason": "downstream", "via": ["net"], "runs": ["app"]})),
        (
            "/runs/1",
            json!({"component": "app", "pipeline": 3, "started-by": "dispatcher", "parameters": {}, "waits-for": ["net"]}),
        ),
    ] {
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(plan.pointer(place).unwrap()[key], *value, "{place}/{key}");
        }
    }
}

#[test]
fn markdown_and_mermaid_show_the_same_plan() {
    let repository = repository();
    let markdown = repository.run(&format!("plan --format markdown {CHANGE}")).passed();
    mentions(&markdown, &["## 2 runs", "| `net` |", "downstream of `net`", "`stray`"]);
    let graph = repository.run(&format!("plan --format mermaid {CHANGE}")).passed();
    mentions(&graph, &["flowchart", "\"net\"", "\"app\"", "-->"]);
    assert!(!graph.contains("core"));
}

#[test]
fn an_unowned_file_under_fail_does_not_pass() {
    let repository = repository();
    repository.write(fakes::RULES, format!("unowned: fail\n{RULES}"));
    mentions(&repository.run("plan net/x stray").exited(1), &["stray", "unowned: fail"]);
    repository.run("plan net/x README.md").passed();
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let repository = repository();
    let is_coloured = |variables: &[&str]| {
        let mut command = repository.cli("plan net/x");
        command.envs(variables.iter().map(|name| (name, "1")));
        Outcome::of(&mut command, b"").passed().contains('\x1b')
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&[]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_file_name_cannot_steer_the_terminal() {
    let repository = repository();
    for command in ["plan", "explain"] {
        let mut command = repository.cli(command);
        command.arg("net/\x1b[2J\rx").env("CLICOLOR_FORCE", "1");
        let out = Outcome::of(&mut command, b"").passed();
        assert!(out.contains("net/\\u{1b}[2J\\rx") && !out.contains("\x1b[2J"), "{out}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let repository = repository();
    for arguments in [
        "plan net/x",
        "plan net/x --format json",
        "plan net/x --format markdown",
        "plan net/x --format mermaid",
        "init --rules new.yml",
        "validate",
        "explain net",
        "replay",
        "schema",
        "completions bash",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            repository.cli(arguments).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{arguments}");
    }
}

#[test]
fn each_format_says_who_starts_a_run() {
    let repository = repository();
    repository.write(
        fakes::RULES,
        "components:
          core: {paths: core, pipeline: 1, started-by: azure}
          net: {paths: net, pipeline: 2, needs: core}
          app: {paths: app, pipeline: 3, artifacts-from: {built: core}}",
    );
    for format in ["text", "markdown"] {
        let shown = repository.run(&format!("plan core/x --format {format}")).passed();
        let words = ["pipeline 1, started by Azure", "pipeline 2, started by the dispatcher"];
        mentions(&shown.replace('`', ""), &words);
    }
    let starters = |arguments: &str| {
        let plan = repository.run(&format!("plan --format json {arguments}")).json();
        json!(Vec::from_iter(plan["runs"].as_array().unwrap().iter().map(|it| &it["started-by"])))
    };
    assert_eq!(starters("core/x"), json!(["azure", "dispatcher", "dispatcher"]));
    assert_eq!(starters("--event schedule"), json!(["dispatcher", "dispatcher", "dispatcher"]));
    assert_eq!(starters("--event push app/x"), json!(["azure", "dispatcher"]));

    repository.write(fakes::RULES, format!("defaults: {{started-by: azure}}\n{RULES}"));
    let push = repository.run("plan --event push core/x").passed();
    mentions(&push, &["Nothing to run", "core: a push is left to Azure"]);
}

#[test]
fn a_plan_past_a_limit_is_refused_with_its_name() {
    let repository = repository();
    let rows = Vec::from_iter(0..256);
    let value = "v".repeat(600_000);
    let keys =
        format!("paths: x, pipeline: 1, matrix: {{n: {rows:?}}}, parameters: {{p: {value}}}");
    repository.write(fakes::RULES, format!("components: {{a: {{{keys}}}}}"));
    repository.run("plan x").refused(&["128 MiB"]);
    assert!(repository.runs("y").is_empty());
}
