use super::{drafted, parsed, selects};

#[track_caller]
fn check(pipeline: &str, selected: &[&str], spared: &[&str]) {
    let text = drafted(&[("ci/p.yml", pipeline), ("src/App.Tests/t.cs", "")]);
    let rules = parsed(&text);
    for path in selected.iter().chain(&["ci/p.yml"]) {
        assert!(selects(&rules, path), "{path} should select:\n{text}");
    }
    for path in spared {
        assert!(!selects(&rules, path), "{path} should not select:\n{text}");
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
        let alone = parsed(&drafted(&[("p.yml", &pr)]));
        let both = parsed(&drafted(&[("p.yml", &format!("{pr}{push}"))]));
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
        let rules = parsed(&drafted(&[(&file, ""), (".git-hooks/x", ""), ("README", "")]));
        assert_eq!(rules.components.len(), 1);
        assert!(selects(&rules, &file) && !selects(&rules, "other/x"), "{folder}");
    }
}

#[test]
fn triggers_are_read_even_if_the_rest_is_not_standard_yaml() {
    check("pr:\n  paths:\n    include:\n    - a\nsteps:\n- script: [${{ x }}\n", &["a/x"], &["b"]);
}
