use super::{Sample, package, with_dependencies};
use crate::discovery::Drift;
use crate::rules::Rules;

/// Each gap as the component and what to add to it.
fn gaps(sample: Sample<'_>, rules: &str) -> String {
    let rules = Rules::parse("", rules.as_bytes()).unwrap();
    let name = |id: usize| rules.components[id].name.as_str();
    with_dependencies(sample, |dependencies| {
        let drift = Drift::new(dependencies, &rules);
        let gaps = drift.gaps().map(|gap| {
            let uses = gap.uses.iter().map(|&id| format!(" uses {}", name(id)));
            let paths = gap.paths.iter().map(|pattern| format!(" +{pattern}"));
            format!("{}{}", name(gap.component), String::from_iter(uses.chain(paths)))
        });
        Vec::from_iter(gaps).join("; ")
    })
}

#[test]
fn an_edge_is_carried_if_a_change_to_any_of_its_code_selects_the_component() {
    let [app, core, base] = [&["../core"][..], &["../base"], &[]].map(package);
    let sample = [
        ("app/Cargo.toml", &*app),
        ("app/src/x", ""),
        ("core/Cargo.toml", &core),
        ("core/src/a/x", ""),
        ("core/src/b/x", ""),
        ("core/src/c", ""),
        ("core/tests/x", ""),
        ("core/README.md", ""),
        ("base/Cargo.toml", &base),
    ];
    let both = "core: {paths: [core, base], pipeline: 1}";
    for (top, app, others, expected) in [
        ("", "paths: app", both, "app uses core"),
        ("", "paths: app/src", both, "app uses core"),
        ("", "paths: app, uses: core", both, ""),
        ("", "paths: app, needs: core", both, ""),
        ("", "paths: app, ignore-uses: core", both, ""),
        ("", "paths: app", "core: {paths: [core, base], pipeline: 1, builds: app}", ""),
        ("", "paths: app, after: core", both, "app uses core"),
        ("", "paths: [app, core, base]", both, ""),
        ("", "paths: [app, core/src/c]", both, "app uses core"),
        ("", "paths: ['**', '!core']", both, "app uses core"),
        ("", "paths: app, uses: m", "m: {uses: core}, core: {paths: [core, base]}", ""),
        // What nobody owns counts, and so does what lies behind it.
        ("", "paths: app", "", "app +base +core"),
        ("", "paths: app", "base: {paths: base}", "app uses base +core"),
        ("run-all: core", "paths: app", "base: {paths: base}", "app uses base"),
        ("ignore: [core, base]", "paths: app", "", ""),
        // The component that builds a project answers for its edges.
        (
            "",
            "paths: app, uses: core",
            "core: {paths: core}, base: {paths: base}",
            "core uses base",
        ),
        // Tests, notes and what its owner leaves out on purpose are not code.
        ("run-all: base", "paths: app, uses: core", "core: {paths: [core/src, '*/*.toml']}", ""),
        ("run-all: base", "paths: app, uses: core", "core: {paths: [core, '!core/src/c']}", ""),
        (
            "run-all: base",
            "paths: app",
            "core: {paths: core/src}",
            "app uses core +core/Cargo.toml",
        ),
        (
            "run-all: base",
            "paths: app, uses: core",
            "core: {paths: [core, '!core/src/b']}, b: {paths: core/src/b}",
            "",
        ),
        (
            "run-all: base",
            "paths: app, uses: a",
            "a: {paths: [core/src/a, core/src/c, core/Cargo.toml]}, b: {paths: core/src/b}",
            "app uses b",
        ),
        // A wide component is not offered, and one that only watches manifests builds nothing.
        ("run-all: base", "paths: app", "all: {paths: '**', pipeline: 1}", "app +core"),
        ("", "paths: [app, core, base]", "audit: {paths: '**/Cargo.toml', pipeline: 1}", ""),
        // `direct` needs the edge itself, and `none` is a choice not to carry it.
        (
            "run-all: base",
            "paths: app, uses: m",
            "m: {uses: core}, core: {paths: core, run-downstream: direct}",
            "app uses core",
        ),
        (
            "run-all: base",
            "paths: app, uses: core",
            "core: {paths: core, run-downstream: none}",
            "",
        ),
    ] {
        let rules = format!("{top}\ncomponents: {{app: {{{app}, pipeline: 9}}, {others}}}");
        assert_eq!(gaps(&sample, &rules), expected, "{rules}");
    }
}

#[test]
fn a_template_counts_at_any_depth_and_is_added_where_its_includer_is() {
    let sample = [
        ("ci/0.yml", "eng/top.yml"),
        ("ci/1.yml", "eng/top.yml"),
        ("ci/2.yml", ""),
        ("eng/top.yml", "eng/inner.yml"),
        ("eng/inner.yml", "eng/top.yml"),
    ];
    for (first, second, shared, expected) in [
        ("paths: eng", "paths: ci", "", "b +eng/inner.yml +eng/top.yml"),
        ("paths: eng", "paths: eng/top.yml", "", "b +eng/inner.yml"),
        ("uses: t", "paths: ci", "t: {paths: eng}", "b uses t"),
        ("uses: t", "ignore-uses: t", "t: {paths: eng}", ""),
        ("uses: t", "uses: t", "t: {paths: eng/top.yml}", "t +eng/inner.yml"),
    ] {
        let rules = format!(
            "components: {{a: {{{first}, pipeline: 1}}, b: {{{second}, pipeline: 2}}, \
             c: {{paths: ci, pipeline: 3}}, {shared}}}"
        );
        assert_eq!(gaps(&sample, &rules), expected, "{rules}");
    }
}

#[test]
fn watching_the_root_s_manifest_is_not_building_the_root_s_project() {
    let [root, leaf] = [&["core"][..], &[]].map(package);
    let sample = [("Cargo.toml", &*root), ("src/x.rs", ""), ("core/Cargo.toml", &leaf)];
    let rules = "components: {a: {paths: Cargo.toml}, b: {paths: src}, core: {paths: core}}";
    assert_eq!(gaps(&sample, rules), "b uses core");
}
