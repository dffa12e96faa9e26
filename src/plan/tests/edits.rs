//! A change that edits the rules is planned with both versions.

use super::*;

/// Which version of the rules is in force.
#[derive(Clone, Copy)]
enum InForce {
    Edited,
    Earlier,
}

/// The runs, or "rejected".
fn edit(in_force: InForce, earlier: &str, edited: &str, paths: &[&str]) -> String {
    let (current, proposed) = match in_force {
        InForce::Edited => (rules(edited), None),
        InForce::Earlier => (rules(earlier), Some(rules(edited))),
    };
    let change = RulesChange::new(Some(rules(earlier)), &current, proposed);
    let changes = Changes::new(paths.iter().copied().chain(["rules.yml"])).unwrap();
    let plan = try_plan(&current, &changes, Some(&change)).unwrap();
    let names = Vec::from_iter(plan.runs.iter().map(|run| run.name.as_str()));
    if plan.is_rejected() { "rejected".to_owned() } else { names.join(" ") }
}

#[test]
fn the_owners_and_edges_of_both_versions_count() {
    let with = |top: &str, a: &str| {
        format!(
            "{top}\ncomponents:\n  {a}\n  b: {{paths: b, pipeline: 2}}\n  c: {{paths: c, pipeline: 3}}"
        )
    };
    let a = "a: {paths: a, pipeline: 1}";
    let moved = "a: {paths: libs/a, pipeline: 1}";
    let builder = "a: {paths: a, pipeline: 1, builds: b, run-downstream: none}";
    let [fail, run_all] = ["unowned: fail", "unowned: run-all"];
    let both_names = &["a/x", "libs/a/x"][..];
    // The last column is for the edited rules in force, and then for the earlier ones.
    for (story, earlier, edited, paths, expected) in [
        ("a folder can be moved", with(fail, a), with(fail, moved), both_names, ["a", "a"]),
        ("a stray file still fails", with(fail, a), with(fail, moved), &["z"], ["rejected"; 2]),
        ("a component can be deleted", with(fail, a), with(fail, ""), &["a/x"], ["", "a"]),
        ("what it built is built", with("", builder), with("", ""), &["a/x"], ["b", "a"]),
        ("even if none of its files changed", with("", builder), with("", ""), &[], ["b", "b"]),
        ("and when only the edge goes", with("", builder), with("", a), &[], ["a b", "a"]),
        ("a new edge counts at once", with("", a), with("", builder), &[], ["a", "a b"]),
        (
            "rules that are not in force cannot shorten the plan",
            with(run_all, a),
            with(run_all, moved),
            both_names,
            ["a", "a b c"],
        ),
        (
            "ignored files can go with their pattern",
            with("unowned: fail\nignore: old", a),
            with(fail, a),
            &["old/x"],
            ["a b c"; 2],
        ),
    ] {
        let planned =
            [InForce::Edited, InForce::Earlier].map(|it| edit(it, &earlier, &edited, paths));
        assert_eq!(planned, expected, "{story}");
    }
}

#[test]
fn a_removed_component_is_named_as_the_cause_and_ends_reuse() {
    let earlier = rules("components: {a: {paths: a, pipeline: 1, builds: b}, b: {pipeline: 2}}");
    let edited = rules("components: {b: {pipeline: 2}}");
    let change = RulesChange::new(Some(earlier), &edited, None);
    let changes = Changes::new(["rules.yml"]).unwrap();
    let plan = try_plan(&edited, &changes, Some(&change)).unwrap();
    assert_eq!(plan.via(&plan.components[0]), ["a"]);
    assert_eq!(impact(&plan, &changes, &["rules.yml".into()], &change).touched, [true]);
}

#[test]
fn a_file_that_both_versions_own_counts_once() {
    let edited = rules("components: {a: {paths: [a, new], pipeline: 1}}");
    let change = RulesChange::new(Some(rules("components: {a: {paths: [a, old]}}")), &edited, None);
    let changes = Changes::new(["a/x", "new/x", "old/x"]).unwrap();
    assert_eq!(try_plan(&edited, &changes, Some(&change)).unwrap().components[0].files.count, 3);
}
