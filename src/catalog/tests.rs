use super::*;
use crate::changes::Changes;

pub fn catalog_of(
    files: &[(&str, &str)],
    project: Option<&[ProjectPipeline]>,
) -> (Changes, Catalog) {
    let all = Changes::new(files.iter().map(|(path, _)| *path)).unwrap();
    let catalog = Catalog::new(&all, project, &mut |wanted| {
        let found = files.iter().filter(|(path, _)| wanted.contains(path));
        found.map(|(path, content)| (path.to_string(), content.as_bytes().to_vec())).collect()
    });
    (all, catalog)
}

fn names(files: &[(&str, &str)], project: Option<&[ProjectPipeline]>) -> Vec<String> {
    catalog_of(files, project).1.pipelines.into_iter().map(|pipeline| pipeline.name).collect()
}

const STEPS: &str = "steps: [script: make]";

#[test]
fn templates_fragments_and_other_tools_files_are_not_pipelines() {
    let files = [
        (".drone.yml", "kind: pipeline\ntrigger: {branch: main}\nsteps: [name: x]"),
        (".github/workflows/ci.yml", "on: push\njobs: {}"),
        (".gitlab-ci.yml", "stages: [build]"),
        ("chart/values.yaml", "trigger: {cron: daily}\nreplicas: 2"),
        ("chart/pod.yaml", "{{- if .Values.x }}\nkind: Pod"),
        ("ci/build.yaml", "pr: none\nextends: {template: base.yml}"),
        ("ci/base.yml", "resources: {}\nextends: {template: x.yml@other}"),
        ("ci/cleanup.yml", STEPS),
        ("ci/with-parameters.yml", "parameters: [name: x]\nsteps: [script: make]"),
        ("cloudbuild.yaml", "steps: [name: gcr.io/x]"),
    ];
    assert_eq!(names(&files, None), ["build"]);
    assert_eq!(catalog_of(&files, None).1.fragments, ["ci/cleanup.yml", "ci/with-parameters.yml"]);
}

#[test]
fn triggers_that_are_not_yaml_are_named_with_their_line() {
    let (_, catalog) =
        catalog_of(&[("p.yml", "name: x\npr:\n  paths:\n    include:\n    - *.c\n")], None);
    assert!(catalog.pipelines.is_empty());
    assert_eq!(catalog.unreadable[0].0.to_string(), "p.yml:5");
}

#[test]
fn a_template_is_found_however_it_is_included() {
    let templates = [
        "ci/a.yml",
        "ci/t/b c.yml",
        "ci/t/os-linux.yml",
        "ci/t/os-mac.yml",
        "eng/d.yml",
        "eng/e.txt",
    ];
    for (body, expected) in [
        ("extends:\n  template: a.yml", "ci/a.yml"),
        ("stages:\n- template: /eng/d.yml@self # why", "eng/d.yml"),
        ("jobs:\n- template: '../eng/./d.yml@Self'", "eng/d.yml"),
        ("variables:\n- template: ..\\eng\\e.txt", "eng/e.txt"),
        (
            "steps: [{template: a.yml}, {\"template\": t/b c.yml, parameters: {}}]",
            "ci/a.yml ci/t/b c.yml",
        ),
        ("steps:\n- template:\n    a.yml", "ci/a.yml"),
        (
            "steps:\n- ${{ if x }}:\n  - template: a.yml\n  ${{ if x }}:\n  - template: /eng/d.yml",
            "ci/a.yml eng/d.yml",
        ),
        ("steps:\n- template: t/os-${{ parameters.os }}.yml", "ci/t/os-linux.yml ci/t/os-mac.yml"),
        ("steps:\n- template: ${{ variables.root }}/d.yml", "eng/d.yml"),
        ("steps:\n- template: ${{ variables.root }}/../eng/d.yml", "eng/d.yml"),
        (
            "steps:\n- template: ${{ format('t/os-{0}.yml', x) }}",
            "ci/t/os-linux.yml ci/t/os-mac.yml",
        ),
        (
            "extends:\n  template: /eng/d.yml\n  parameters: {build: os-mac.yml}",
            "ci/t/os-mac.yml eng/d.yml",
        ),
        (
            "parameters:\n- {name: t, default: /eng/d.yml}\nsteps:\n- template: ${{ parameters.t }}",
            "eng/d.yml",
        ),
        (
            "steps:\n- template: a.yml@other\n# - template: a.yml\n- template: gone.yml\n- template: ../../a.yml",
            "",
        ),
        ("trigger:\n  paths:\n    include:\n    - eng/d.yml", ""),
    ] {
        let pipeline = format!("pr: none\n{body}\n");
        let mut files = Vec::from_iter(templates.map(|path| (path, STEPS)));
        files.push(("ci/p.yml", &pipeline));
        let found = Vec::from_iter(catalog_of(&files, None).1.includes.into_iter().map(|it| it.1));
        assert_eq!(found.join(" "), expected, "{body}");
    }
}

#[test]
fn signs_are_found_through_templates_and_scripts_at_any_depth_and_round_cycles() {
    let files = [
        ("a.yml", "pr: none\nextends: {template: t/one.yml}"),
        ("b.yml", "pr: none\nsteps:\n- pwsh: $(Build.SourcesDirectory)\\eng\\Build.ps1 -Fast"),
        (
            "c.yml",
            "pr: none\nsteps:\n# $(Build.Reason)\n- script: ./ci/test --all && python tool.py",
        ),
        ("ci/test", "#!/bin/sh\n# BUILD_REASON is not read\nmake"),
        ("eng/Build.ps1", ". \"$PSScriptRoot/lib/git.ps1\""),
        ("eng/lib/git.ps1", "\n$env:SYSTEM_PULLREQUEST_TARGETBRANCH"),
        ("t/one.yml", "stages:\n- template: two.yml"),
        (
            "t/two.yml",
            "stages:\n- template: one.yml\n- jobs:\n  - deployment: x\n  - template: y.yml@far",
        ),
        ("tools/tool.py", "run('twine upload')"),
    ];
    let (_, catalog) = catalog_of(&files, None);
    let signs = catalog.pipelines.iter().map(|it| {
        let shown = |sign: &Option<FileLine>| sign.as_ref().map_or("-".into(), FileLine::to_string);
        [&it.deploys, &it.reads_context, &it.foreign_template].map(shown).join(" ")
    });
    let expected = ["t/two.yml:4 - t/two.yml:5", "- eng/lib/git.ps1:2 -", "tools/tool.py:1 - -"];
    assert_eq!(Vec::from_iter(signs), expected);
}

#[test]
fn what_a_step_may_run_is_searched_and_a_template_that_is_not_tracked_counts_as_foreign() {
    let (_, catalog) = catalog_of(
        &[
            ("a/build.sh", "make"),
            ("b/build.sh", "echo $BUILD_REASON"),
            (
                "p.yml",
                "pr: none\nsteps:\n- {script: ./build.sh, workingDirectory: b}\n- template: module/t.yml",
            ),
        ],
        None,
    );
    let RepoPipeline { reads_context, foreign_template, .. } = &catalog.pipelines[0];
    let signs = [reads_context, foreign_template].map(|it| it.as_ref().unwrap().to_string());
    assert_eq!(signs, ["b/build.sh:1", "p.yml:4"]);
}

#[test]
fn files_of_one_name_are_told_apart_by_their_folders() {
    let named =
        |paths: &[&str]| names(&Vec::from_iter(paths.iter().map(|it| (*it, "pr: [main]"))), None);
    assert_eq!(
        named(&["a/ci.yml", "b/ci.yaml", "b/ci.yml", "ci.yml", "x/.y.yml"]),
        ["a-ci", "b-ci", "b-ci-2", "ci", "y"]
    );
    assert_eq!(named(&["a/eng/pipeline/x.yml", "b/ci/x.yml"]), ["a-x", "b-x"]);
    assert_eq!(
        named(&["azure-pipelines.yml", "src/api/azure-pipelines.yml"]),
        ["azure-pipelines", "api"]
    );
}

#[test]
fn a_project_decides_which_files_are_pipelines_and_may_overrule_their_triggers() {
    let defined = |id, name: &str, file: Option<&str>, pull_request| ProjectPipeline {
        id,
        name: name.into(),
        file: file.map(Into::into),
        pull_request,
        ..ProjectPipeline::default()
    };
    let project = [
        defined(1, "ci", Some("ci.yml"), TriggerSetting::FromFile),
        defined(2, "ci weekly", Some("ci.yml"), TriggerSetting::Off),
        defined(3, "classic", None, TriggerSetting::Overridden(TriggerFilters::default())),
        defined(4, "bare", Some("steps.yml"), TriggerSetting::FromFile),
        defined(5, "gone", Some("gone.yml"), TriggerSetting::FromFile),
    ];
    let files = [("ci.yml", "pr: [main]"), ("old.yml", "pr: [main]"), ("steps.yml", STEPS)];
    let (_, catalog) = catalog_of(&files, Some(&project));
    let found = catalog.pipelines.iter().map(|it| (&*it.name, it.pull_request.is_off()));
    assert_eq!(
        Vec::from_iter(found),
        [("classic", false), ("ci", false), ("ci weekly", true), ("steps", false)]
    );
    assert_eq!(catalog.unreadable[0].0.path, "gone.yml");
}

#[test]
fn a_repository_is_recognised_by_its_name_or_its_url() {
    for (repository, expected) in [
        ("Acme/Mono", true),
        ("https://git.example/acme/mono.git", true),
        ("not-acme/mono", false),
        ("acme/mono2", false),
    ] {
        let pipeline =
            ProjectPipeline { repository: repository.into(), ..ProjectPipeline::default() };
        assert_eq!(pipeline.builds("acme/mono"), expected, "{repository}");
    }
}
