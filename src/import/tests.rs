use super::*;
use crate::plan::Owners;
use crate::rules::Rules;

fn draft(files: &[(&str, &str)]) -> Draft {
    let candidates = files.iter().filter(|(path, _)| is_candidate(path));
    Draft::new(
        &Changes::new(files.iter().map(|(path, _)| *path)).unwrap(),
        candidates.map(|(path, content)| (path.to_string(), content.as_bytes().to_vec())),
    )
}

fn names(draft: &Draft) -> Vec<&str> {
    draft.components.iter().map(|component| &*component.name).collect()
}

fn rules(draft: &Draft) -> Rules {
    let text = draft.rules();
    Rules::parse("draft", text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn selects(rules: &Rules, path: &str) -> bool {
    Owners::new(rules).of(&Changes::new([path]).unwrap(), &[]).unwrap().owned[0].count > 0
}

#[track_caller]
fn check(pipeline: &str, selected: &[&str], spared: &[&str]) {
    let draft = draft(&[("ci/p.yml", pipeline), ("src/App.Tests/t.cs", "")]);
    let rules = rules(&draft);
    for path in selected.iter().chain(&["ci/p.yml"]) {
        assert!(selects(&rules, path), "{path} should select:\n{}", draft.rules());
    }
    for path in spared {
        assert!(!selects(&rules, path), "{path} should not select:\n{}", draft.rules());
    }
}

#[track_caller]
fn check_paths(paths: &str, selected: &[&str], spared: &[&str]) {
    check(&format!("trigger: none\npr: {{paths: {paths}}}"), selected, spared);
}

#[test]
fn the_deeper_path_wins_and_a_tie_is_excluded() {
    check_paths(
        "{exclude: [a/b/c/d, a/b/], include: [a/b/c, /a]}",
        &["a/x", "a/b/c/x"],
        &["a/b/x", "a/b/c/d/x", "ab/x"],
    );
    check_paths("{include: [tools/ci], exclude: [tools]}", &["tools/ci/x"], &["tools/x"]);
    check_paths("{include: [a, b], exclude: [a/]}", &["b/x"], &["a/x"]);
    check_paths("{exclude: [docs, ci]}", &["x", "a/b"], &["docs/x", "ci/other.yml"]);
}

#[test]
fn literal_filters_agree_with_a_direct_reading_of_azures_rule() {
    let path = |dice: &mut fastrand::Rng, depth| {
        Vec::from_iter((0..depth).map(|_| ["a", "b"][dice.usize(..2)])).join("/")
    };
    for seed in 0..300 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let mut list = || {
            Vec::from_iter(
                (0..3)
                    .map(|_| dice.usize(1..5))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .map(|depth| path(dice, depth)),
            )
        };
        let [include, exclude, push_include, push_exclude] = [list(), list(), list(), list()];
        let pr = format!("pr: {{paths: {{include: {include:?}, exclude: {exclude:?}}}}}\n");
        let push =
            format!("trigger: {{paths: {{include: {push_include:?}, exclude: {push_exclude:?}}}}}");
        let alone = rules(&draft(&[("p.yml", &pr)]));
        let both = rules(&draft(&[("p.yml", &format!("{pr}{push}"))]));
        for _ in 0..30 {
            let file = path(dice, 5);
            let deepest = |list: &[String]| {
                list.iter().filter(|it| file.starts_with(*it)).map(String::len).max()
            };
            let by_pr = deepest(&include) > deepest(&exclude);
            let by_push = deepest(&push_include) > deepest(&push_exclude);
            assert_eq!(selects(&alone, &file), by_pr, "{file} in {pr}");
            assert!(selects(&both, &file) || !(by_pr || by_push), "{file} in {pr}{push}");
        }
    }
}

#[test]
fn doubtful_inclusions_are_wide_and_doubtful_exclusions_narrow() {
    check_paths("{include: ['a/*', '*.sln']}", &["a/b/c", "x.sln", "d/x.sln"], &["ab/c", "x.c"]);
    check_paths(
        "{include: ['src/*.Tests', 'lib*']}",
        &["src/App.Tests/t.cs", "libx/y"],
        &["src/x"],
    );
    check_paths("{include: ['src/*/api', 'v?']}", &["src/a/b/api/x", "v1/x"], &["src/a/x"]);
    check_paths("{include: ['./a', 'b\\c', 'd/$(x)/e']}", &["a/x", "b/c/x", "d/x"], &["b/x"]);
    check_paths("{include: ['v[12]', '{a,b}']}", &["v1/x", "v[12]/x", "{a,b}/x"], &["a/x"]);
    check_paths(
        "{include: [a], exclude: ['a/*.md', './a/b', 'a/c/*']}",
        &["a/d/x.md", "a/b/x", "a/c/d/x"],
        &["a/x.md", "a/c/x"],
    );
    check_paths(
        "{include: ['a/**/*.c'], exclude: [a/vendor]}",
        &["a/x.c", "a/vendor/x.c"],
        &["a/x.h"],
    );
}

#[test]
fn an_exclusion_at_any_depth_reaches_into_folders_but_not_past_an_exception() {
    check_paths(
        "{include: [a/b/c, d/READ.md], exclude: ['**/*.md']}",
        &["a/b/c/x", "d/READ.md"],
        &["a/b/c/x.md"],
    );
    check_paths(
        "{include: [a, a/docs/api], exclude: [a/docs/**, 'a/**/*.md']}",
        &["a/docs/api/x.md"],
        &["a/docs/x", "a/b/x.md"],
    );
}

#[test]
fn the_two_triggers_become_one_list_of_paths() {
    let (a, b) =
        ("{paths: {include: [a], exclude: [a/docs]}}", "{paths: {include: [b, a/docs/api]}}");
    check(&format!("trigger: {a}\npr: {b}"), &["a/x", "b/x", "a/docs/api/x"], &["a/docs/x", "c"]);
    check(&format!("trigger: {a}\npr: {{paths: {{include: [a]}}}}"), &["a/docs/x"], &["c"]);
    check(&format!("trigger: [main]\npr: {a}"), &["a/x"], &["c"]);
    check(&format!("trigger: {a}"), &["a/x"], &["c"]);
    for everything in [
        &format!("trigger: {a}\npr: [main]"),
        "pr: none",
        "trigger: none",
        "pool: x\nsteps: [script: make]",
    ] {
        check(everything, &["c"], &[]);
    }
}

#[test]
fn a_pipeline_that_no_change_started_is_disabled() {
    for trigger in ["none", "{tags: {include: [v*]}}", "{branches: {exclude: ['*']}}"] {
        let draft = draft(&[("release.yml", &format!("trigger: {trigger}\npr: none"))]);
        assert!(rules(&draft).components[0].disabled.is_some(), "{trigger}");
        assert_eq!(draft.triggers_to_turn_off, []);
    }
}

#[test]
fn a_deployment_that_spared_pull_requests_still_does() {
    let jobs = "jobs:\n- deployment: ship\n  environment: production";
    let draft = draft(&[
        ("a.yml", &format!("pr: none\n{jobs}")),
        ("b.yml", &format!("pr: [main]\n{jobs}")),
    ]);
    let rules = rules(&draft);
    let unmet = rules.components.iter().map(|it| it.when.unmet(&Default::default()));
    assert_eq!(Vec::from_iter(unmet), [Some("runs only on push".to_owned()), None]);
}

#[test]
fn templates_and_other_tools_files_are_not_pipelines() {
    let draft = draft(&[
        (".drone.yml", "kind: pipeline\ntrigger: {branch: main}\nsteps: [name: x]"),
        (".github/workflows/ci.yml", "on: push\njobs: {}"),
        (".gitlab-ci.yml", "stages: [build]"),
        ("chart/values.yaml", "trigger: {cron: daily}\nreplicas: 2"),
        ("chart/pod.yaml", "{{- if .Values.x }}\nkind: Pod"),
        (
            "ci/build.yaml",
            "pr: none\njobs:\n- template: ../common/job.yml@self # why\n- template: /b.yml",
        ),
        ("b.yml", "jobs: [job: b]"),
        ("ci/templates/steps.yml", "steps: [script: make]"),
        ("ci/with-parameters.yml", "parameters: [name: x]\nsteps: [script: make]"),
        ("cloudbuild.yaml", "steps: [name: gcr.io/x]"),
        (
            "common/job.yml",
            "jobs:\n- job: a\n  condition: ne(variables['Build.Reason'], 'PullRequest')",
        ),
    ]);
    assert_eq!(names(&draft), ["build"]);
    assert_eq!(draft.templates.len(), 4);
    let conditions = Vec::from_iter(draft.conditions.iter().map(|it| (&*it.path, it.line)));
    assert_eq!(conditions, [("common/job.yml", Some(3))]);
}

#[test]
fn triggers_are_read_even_if_the_rest_is_not_standard_yaml() {
    check("pr:\n  paths:\n    include:\n    - a\nsteps:\n- script: [${{ x }}\n", &["a/x"], &["b"]);
    let draft = draft(&[("p.yml", "name: x\npr:\n  paths:\n    include:\n    - *.c\n")]);
    assert!(!draft.is_imported);
    assert_eq!(draft.doubts[0].line, Some(5));
}

#[test]
fn completion_triggers_become_needs_and_a_cycle_is_broken() {
    let follows = |source: &str, trigger: &str| {
        format!(
            "trigger: none\npr: none\nresources:\n  pipelines:\n  - {{pipeline: up, source: '{source}', {trigger}}}"
        )
    };
    let draft = draft(&[
        ("app.yml", &follows("\\libs\\Core Lib", "trigger: true")),
        ("core-lib.yml", "pr: {paths: {include: [core]}}"),
        ("download.yml", &follows("app", "trigger: none")),
        ("ping.yml", &follows("pong", "trigger: {branches: [main]}")),
        ("pong.yml", &follows("ping", "trigger: true")),
        ("stray.yml", &follows("elsewhere", "trigger: true")),
    ]);
    let rules = rules(&draft);
    let needs = Vec::from_iter(
        rules.components.iter().map(|it| Vec::from_iter(it.needs.iter().map(String::as_str))),
    );
    assert_eq!(needs, [&["core-lib"][..], &[], &[], &[], &["ping"], &[]]);
    assert_eq!(draft.components[1].pipeline, "/libs/Core Lib");
    for word in ["cycle", "`elsewhere`"] {
        assert!(draft.doubts.iter().any(|doubt| doubt.text.contains(word)), "{word}");
    }
}

#[test]
fn files_of_one_name_are_told_apart_by_their_folders() {
    let paths = ["a/ci.yml", "b/ci.yml", "b/ci.yaml", "ci.yml", "x/.hidden.yml", "2024.yml"];
    let draft = draft(&paths.map(|path| (path, "pr: [main]")));
    assert_eq!(names(&draft), ["a-ci", "b-ci", "b-ci-2", "ci", "hidden", "2024"]);
    assert_eq!(rules(&draft).components[5].job.as_ref().unwrap().name(), "/2024");
    let paths = ["azure-pipelines.yml", "src/api/azure-pipelines.yml"];
    assert_eq!(names::for_files(&paths), ["azure-pipelines", "api"]);
}

#[test]
fn any_folder_name_survives_as_a_component_and_a_pattern() {
    for folder in [
        "no",
        "1.10",
        "!x",
        "^x",
        "a b ",
        "{a ",
        "[id]",
        "{a}",
        "a*",
        "c++(old)",
        "a\\b",
        "x$",
        "c:",
        "größe\n#",
        "\"'",
        "<<",
    ] {
        let file = format!("{folder}/deep/x");
        let rules = rules(&draft(&[(&file, ""), (".git-hooks/x", ""), ("README", "")]));
        assert_eq!(rules.components.len(), 1);
        assert!(selects(&rules, &file) && !selects(&rules, "other/x"), "{folder}");
    }
}

#[test]
fn the_workflow_is_the_example_with_the_repositorys_branch_and_rules() {
    let text = workflow("1.x", "ci/rules.yml");
    let workflow = crate::yaml::parse(&text, crate::yaml::RepeatedKeys::Refuse).unwrap().unwrap();
    let at = |keys: &[&str]| {
        keys.iter().fold(&workflow, |node, key| &node.get(key).unwrap().items()[0]).text()
    };
    assert_eq!(at(&["on", "push", "branches"]), Some("1.x"));
    assert_eq!(at(&["jobs", "dispatch", "steps", "with", "rules"]), Some("ci/rules.yml"));
}
