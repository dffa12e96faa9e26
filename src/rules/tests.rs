use super::*;

fn rules(source: &str) -> Rules {
    Rules::parse("rules.yml", source.as_bytes()).unwrap()
}

fn error(source: &str) -> String {
    Rules::parse("rules.yml", source.as_bytes()).unwrap_err().to_string()
}

fn sent(source: &str) -> Vec<String> {
    let rules = rules(source);
    let component = &rules.components[0];
    let describe = |row| {
        Vec::from_iter(
            component.parameters(row).iter().map(|(key, value)| format!("{key}={value}")),
        )
        .join(" ")
    };
    component.rows().map(|row| format!("{}: {}", component.run_name(row), describe(row))).collect()
}

#[test]
fn an_error_shows_the_line_and_the_nearest_name() {
    insta::assert_snapshot!(error("components:\r\n  größe: {paths: a, pipline: 1}\r\n"), @r"
    unknown key `pipline`
     --> rules.yml:2:21
      |
    2 |   größe: {paths: a, pipline: 1}
      |                     ^^^^^^^
      |
      = help: did you mean `pipeline`?
    ");
}

#[test]
fn each_mistake_names_its_cause() {
    let component = |keys: &str| format!("components:\n  a: {{pipeline: 1}}\n  b: {{{keys}}}\n");
    let watched = |keys: &str| format!("defaults: {{started-by: azure}}\n{}", component(keys));
    let pinned_to = |keys: &str| {
        format!("components:\n  a: {{{keys}}}\n  b: {{pipeline: 2, artifacts-from: {{up: a}}}}\n")
    };
    let hundred = Vec::from_iter((0..100).map(|n| n.to_string())).join(",");
    for (source, cause) in [
        ("# nothing\n".to_owned(), "is empty"),
        ("components: {}".to_owned(), "no components"),
        ("version: 2\nnew-key: 1".to_owned(), "only version 1"),
        ("components: {a: {}}\n---\ncomponents: {b: {}}".to_owned(), "second YAML document"),
        ("components:\n  a: {}\n  a: {}".to_owned(), "duplicate key `a`"),
        ("components:\n  a:\n    paths: *.c".to_owned(), "quote it"),
        ("components:\n  a:\n    paths:\n      - a\n      - ! docs".to_owned(), "quote it"),
        ("components:\n  a:\n    pipeline:\n".to_owned(), "names nothing"),
        ("components:\n\ta: {}".to_owned(), "tabs"),
        (format!("components: {}{}", "[".repeat(100), "]".repeat(100)), "nested"),
        (component("paths: [a, !a/docs]"), "quote it"),
        (component("paths: '!docs'"), "only `!` patterns"),
        (component("paths: \"src\\core\""), "forward slashes"),
        (component("needs: b"), "`b` needs `b`"),
        (component("builds: a, after: a"), "`a` is built by `b`, `b` runs after `a`"),
        (component("timeout: 30"), "a number and a unit"),
        (component("run-upstream: directly"), "did you mean `direct`"),
        (component("pipeline: 0"), "from 1 to"),
        (component("pipeline: 2, jenkins: x"), "only one of"),
        (
            component("pipeline: 2, parameters: {x: '${{ needs.a.run-id }}'}"),
            "does not wait for it",
        ),
        (component("pipeline: 2, parameters: {x: '${{ pr'}"), "not closed"),
        (
            component("pipeline: 2, matrix: {os: [x]}, variables: {x: '${{ matrix.oss }}'}"),
            "did you mean `os`",
        ),
        (component("matrix: {os: []}"), "axis `os` is empty"),
        (component("matrix: {os: [x], exclude: [{os: y}]}"), "`exclude` row matches nothing"),
        (component("matrix: {os: [x], exclude: [{os: x}]}"), "no rows"),
        (
            component("matrix: {os: [x]}, allow-failure: [{gpu: y}]"),
            "`allow-failure` row matches nothing",
        ),
        (component("matrix: [{name: x, a: 1}, {name: x, a: 2}]"), "same name"),
        (component(&format!("matrix: {{x: [{hundred}], y: [1, 2, 3]}}")), "more than 256 rows"),
        (component("uses: c"), "unknown component `c`"),
        (component("ignore-uses: c"), "unknown component `c`"),
        (component("pipeline: 2, artifacts-from: {up: c}"), "unknown component `c`"),
        (component("pipeline: 2, artifacts-from: a"), "expected a map"),
        (component("pipeline: 2, artifacts-from: {up: b}"), "`b` needs `b`"),
        (component("pipeline: 2, artifacts-from: {up: a}, run-as: event"), "`run-as: manual`"),
        (component("jenkins: x, artifacts-from: {up: a}"), "only Azure pipelines take"),
        (component("workflow: x.yml, run-as: event"), "only Azure pipelines take `run-as`"),
        (component("pipeline: 2, started-by: azur"), "did you mean `azure`"),
        (watched("pipeline: 2, parameters: {x: 1}"), "and `parameters`"),
        (watched("pipeline: 2, variables: {x: 1}"), "and `variables`"),
        (watched("pipeline: 2, matrix: {x: 1}"), "and `matrix`"),
        (watched("pipeline: 2, artifacts-from: {up: a}, run-as: manual"), "and `artifacts-from`"),
        (watched("jenkins: x"), "and `jenkins`"),
        (watched("workflow: x.yml"), "and `workflow`"),
        (pinned_to("paths: a"), "has no Azure pipeline"),
        (pinned_to("pipeline: 1, matrix: {x: 1}"), "has a matrix"),
        (pinned_to("pipeline: 1, disabled: away"), "is disabled"),
        (pinned_to("pipeline: 1, when: {events: push}"), "has a `when`"),
        (pinned_to("pipeline: 1, when: {unless-labels: x}"), "has a `when`"),
        (component("retry-on: ['']"), "found nothing"),
        (component("reuse-in-queue: 24h"), "unknown value"),
        (format!("waivers: read\n{}", component("")), "unknown value `read`"),
        (
            "components: {'a,b': {}, c: {uses: 'a,b', pipeline: 1, parameters: {p: '${{ selected }}'}}}".to_owned(),
            "this name holds one",
        ),
        (component("when: {events: pull-requests}"), "did you mean `pull_request`"),
        (component("jenkins: x, parameters: {A: '${{ commit }}'}"), "dispatch-id"),
        (component("workflow: x.yml, parameters: {a: '${{ dispatch-id }}'}"), "commit"),
    ] {
        let error = error(&source);
        assert!(error.contains(cause), "{source}\n{error}");
    }
}

#[test]
fn keys_imply_others_unless_those_are_given() {
    let rules = rules(
        "defaults: {started-by: azure, retry-on: [Lost-Agent, ' Connection Reset']}
components:
  a: {pipeline: 1}
  b: {pipeline: 2, run-as: manual, retry-on: null}
  c: {pipeline: 3, started-by: dispatcher, artifacts-from: {up: a}}",
    );
    let [a, b, c] = &rules.components[..] else { panic!() };
    assert_eq!([a.run_as, b.run_as, c.run_as], [RunAs::Event, RunAs::Manual, RunAs::Manual]);
    assert_eq!(a.retry_on, [RetryOn::LostAgent, RetryOn::Text("connection reset".into())]);
    assert_eq!(b.retry_on, []);
    assert_eq!(Vec::from_iter(&c.needs), ["a"]);
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels =
        (1..20).map(|n| format!("k{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(",")));
    assert!(error(&format!("k0: &a0 x\n{}", String::from_iter(levels))).contains("aliases"));
}

#[test]
fn what_would_grow_past_the_budget_is_refused() {
    let many = |keys: &str| {
        let components = String::from_iter((0..2000).map(|n| format!("  c{n}: {{pipeline: 1}}\n")));
        format!("defaults: {{{keys}}}\ncomponents:\n{components}")
    };
    let one = |keys: &str| format!("components:\n  a: {{pipeline: 1, {keys}}}");
    let rows = format!("{:?}", Vec::from_iter(0..256));
    let megabyte = "x".repeat(1 << 20);
    for source in [
        many(&format!("retry-on: [{}]", "x,".repeat(5000))),
        many(&format!("parameters: {{p: '{}'}}", "${{pr}}".repeat(10_000))),
        many(&format!("paths: '{}{}'", "{a,b}".repeat(8), "?".repeat(4000))),
        one(&format!("matrix: {{a: {rows}, b: {megabyte}, c: {megabyte}}}")),
        format!(
            "components:\n  ? {megabyte}{megabyte}\n  : {{pipeline: 1, matrix: {{a: {rows}}}}}"
        ),
    ] {
        assert!(error(&source).contains("256 MiB"), "{}", &source[..40]);
    }
}

#[test]
fn values_are_sent_as_written() {
    let source = "defaults: {parameters: {flag: no, os: any}}\ncomponents:\n  a:\n    pipeline: 1\n    parameters:\n      os: 24.10\n      none:\n      list: [1, 010, 24.10, true, '2', {k: ~}]";
    assert_eq!(
        sent(source),
        [r#"a: flag=no list=[1,"010","24.10",true,"2",{"k":null}] none= os=24.10"#]
    );
}

#[test]
fn rows_fill_placeholders_and_keep_their_name_to_themselves() {
    let source = r#"components:
      a:
        pipeline: 1
        matrix: [{name: first, gpu: 'x"y', extra: 1}, {gpu: z}]
        parameters: {extra: "e${{ matrix.extra }}", gpu: default, list: ["${{matrix.gpu}}"]}"#;
    assert_eq!(
        sent(source),
        [r#"a (first): extra=e1 gpu=x"y list=["x\"y"]"#, r#"a (z): extra=e gpu=z list=["z"]"#]
    );
}

#[test]
fn anchors_and_merge_keys_work() {
    let source = "components:\n  a: &a {pipeline: 1, retries: 2}\n  b: {<<: *a, pipeline: 2}";
    let b = &rules(source).components[1];
    assert_eq!((&b.job, b.retries), (&Some(Job::Pipeline(Pipeline::Id(2))), 2));
}

#[test]
fn only_a_change_of_meaning_counts_as_a_change() {
    let old = rules(
        "defaults: {retries: 1, timeout: 1h}\ncomponents: {a: {paths: a}, b: {paths: b}, c: {}}",
    );
    let new = rules(
        "# moved\ndefaults: {timeout: '1h', retries: 1}\ncomponents:\n  b: {paths: [b]}\n  a: {paths: x}\n  d: {}",
    );
    let change = RulesChange::new(Some(old), &new, None);
    assert!(!change.affects_all);
    assert_eq!([change.changed, change.removed], [vec!["a", "d"], vec!["c"]]);
    assert!(RulesChange::new(Some(new), &rules("components: {a: {paths: a}}"), None).affects_all);
}

#[test]
fn conditions_exclude_each_other_only_when_that_is_plain() {
    for (first, second, may_both_hold) in [
        ("events: push", "events: [schedule, pull_request]", false),
        ("events: push", "labels: a", true),
        ("branches: main", "branches: 'release/*'", false),
        ("branches: release/1", "branches: 'release/*'", true),
        ("branches: 'r*'", "branches: '*e'", true),
        ("labels: a", "unless-labels: A", false),
        ("labels: [a, b]", "unless-labels: a", true),
    ] {
        let rules =
            rules(&format!("components: {{a: {{when: {{{first}}}}}, b: {{when: {{{second}}}}}}}"));
        let [a, b] = [0, 1].map(|id| &rules.components[id].when);
        assert_eq!([a.may_hold_with(b), b.may_hold_with(a)], [may_both_hold; 2], "{first}");
    }
}
