use insta::assert_snapshot;

use super::sandbox::{Outcome, Sandbox, mentions, saved_forms};
use crate::fakes::RULES;

const APART: &str = "ignore: .github
components:
  core: {paths: core, pipeline: 1}
  app: {paths: app, pipeline: 2}
";
const APP: &str = "[package]\n[dependencies]\nbase = {path = '../core'}\n";

/// For each tool: a manifest of `core`, and one of `app` that depends on it in line 3.
const MANIFESTS: [[(&str, &str); 2]; 5] = [
    [("core/Cargo.toml", "[package]\n"), ("app/Cargo.toml", APP)],
    [
        ("core/package.json", "{}\n"),
        ("app/package.json", "{\n\t\"dependencies\": {\n\t\t\"é\": \"file:../core\"\n\t}\n}\n"),
    ],
    [
        ("core/Core.csproj", "<Project />\n"),
        (
            "app/App.CSPROJ",
            "<?xml version=\"1.0\" encoding=\"utf-16\"?>\n<Project><ItemGroup>\n\
             <ProjectReference Include=\"..\\Core\\core.csproj\" />\n</ItemGroup></Project>\n",
        ),
    ],
    [
        ("core/go.mod", "module x/core\n"),
        ("app/go.mod", "module x/app\nreplace (\n\tx/core => ../core\n)\n"),
    ],
    [
        ("core/CMakeLists.txt", "add_library(core\n)\n"),
        ("app/CMakeLists.txt", "# é\nadd_executable(app)\nTARGET_LINK_LIBRARIES(app\n  core\n)\n"),
    ],
];

fn repository(files: &[(&str, &str)]) -> Sandbox {
    let repository = Sandbox::repository();
    files.iter().for_each(|(path, text)| _ = repository.write(path, text));
    repository.commit(&[]);
    repository
}

fn with_pipelines(files: &[(&str, &str)]) -> Sandbox {
    let pipeline = |name| {
        format!("trigger: none\npr: {{paths: {{include: [{name}]}}}}\nsteps: [{{script: make}}]\n")
    };
    let [core, app] = ["core", "app"].map(pipeline);
    repository(&[&[("ci/core.yml", &*core), ("ci/app.yml", &*app)], files].concat())
}

#[test]
fn the_draft_carries_each_tool_s_edges_and_marks_guesses() {
    for manifests in MANIFESTS {
        let repository = with_pipelines(&manifests);
        repository.run("init").passed();
        assert_eq!(repository.runs("core/x"), ["app", "core"], "{manifests:?}");
        assert_eq!(repository.runs("app/x"), ["app"]);
        let is_cmake = manifests[0].0.ends_with("CMakeLists.txt");
        assert_eq!(repository.read(RULES).contains("a guess from CMake"), is_cmake);
        mentions(&repository.run("validate").passed(), &["The rules carry every dependency"]);
    }
}

#[test]
fn a_manifest_means_the_same_however_it_was_saved() {
    for [core, (path, text)] in MANIFESTS {
        let repository = repository(&[(RULES, APART), core, (path, text)]);
        let expected = repository.run("validate --strict").exited(1);
        mentions(&expected, &[&format!("{path}:3: depends on core"), "uses: [core]"]);
        for form in saved_forms(text) {
            assert_eq!(repository.write(path, form).run("validate --strict").exited(1), expected);
        }
    }
}

#[test]
fn a_finding_is_yaml_that_mends_the_rules() {
    let app = format!("{APP}util = {{path = '../util'}}\nold = {{path = '../attic'}}\n");
    let rules = "ignore: [.github, attic]\ncomponents:\n  core: {paths: core, pipeline: 1}\n  \
                 app:\n    paths: app\n    pipeline: 2\n";
    let repository = repository(&[
        (RULES, rules),
        ("app/Cargo.toml", &app),
        ("app/data/Cargo.toml", "\n[package"),
        ("core/Cargo.toml", "[package]"),
        ("util/Cargo.toml", "[package]"),
        ("attic/Cargo.toml", "[package]"),
    ]);
    assert_snapshot!(repository.run("validate").passed(), @r"
    .github/azure-ci.yml is valid: 2 components

    Unowned: no rule matches 1 file
      util/Cargo.toml
    A change to these runs nothing. Add them to a component's `paths`, to `run-all` or to `ignore`.

    2 dependencies that the rules do not carry
      app:
        # app/Cargo.toml:3: depends on core
        # app/Cargo.toml:4: depends on util
        uses: [core]
        paths: [util]
    A change there does not select these components. Add to their lists in .github/azure-ci.yml, or name the other component in `ignore-uses`.

    Not checked, since `ignore` hides what they depend on
      app/Cargo.toml:5: depends on attic

    Dependencies may be missing from here
      app/data/Cargo.toml:2: not valid TOML: unclosed table, expected `]`
    ");
    repository.write(RULES, rules.replace("paths: app", "paths: [app, util]\n    uses: [core]"));
    mentions(&repository.run("validate --strict").passed(), &["app/data/Cargo.toml:2"]);
}

#[test]
fn init_names_a_manifest_that_does_not_parse_and_reads_the_rest() {
    let repository = with_pipelines(&[&MANIFESTS[0][..], &[("app/package.json", "{")]].concat());
    mentions(&repository.run("init").passed(), &["app/package.json:1", "not valid JSON"]);
    assert_eq!(repository.runs("core/x"), ["app", "core"]);
}

#[test]
fn a_sparse_checkout_reads_as_much_as_a_whole_one_or_fails() {
    let repository = repository(&[&[(RULES, APART)], MANIFESTS.as_flattened()].concat());
    let whole = repository.run("validate --strict").exited(1);
    repository.git("sparse-checkout set .github core");
    assert!(!repository.path("app").exists());
    assert_eq!(repository.run("validate --strict").exited(1), whole);

    let id = repository.git("rev-parse HEAD:app/go.mod");
    let (folder, name) = id.trim().split_at(2);
    std::fs::remove_file(repository.path(&format!(".git/objects/{folder}/{name}"))).unwrap();
    repository.run("validate").refused(&["`app/go.mod`", "widen the sparse checkout"]);
}

#[test]
fn a_graph_adds_the_edges_of_any_tool() {
    let repository = repository(&[(RULES, APART), ("app/src/x", ""), ("core/src/x", "")]);
    let check =
        |graph: &[u8]| Outcome::of(&mut repository.cli("validate --strict --graph -"), graph);
    // A key that repeats loses none of its lists.
    for form in
        saved_forms("{\"app\": [],\n \"./app/src/\": [\n\"core\\\\src\"],\n \"./app/src/\": []}\n")
    {
        mentions(&check(&form).exited(1), &["--graph:2: depends on core/src", "uses: [core]"]);
    }
    let out = check(br#"{"app": ["app/generated"]}"#).passed();
    mentions(&out, &["`app/generated` holds no tracked file"]);
    check(br#"["app", "core"]"#).refused(&["is not a graph", "write JSON such as"]);
    repository.run("validate --graph absent.json").refused(&["`absent.json` cannot be read"]);
}
