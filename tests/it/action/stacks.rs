//! Stacked pull requests.

use super::story::*;

/// The lower one has these changes, and the upper one, which is "the" pull request, changes `tool`.
fn stack(s: &Story, lower: &[(&str, &str)]) {
    let mut world = s.world();
    let lower = world.open_pull(lower);
    let upper = world.open_pull_above(lower, &[("tool/a", "upper")]);
    world.stack(&[lower, upper]);
}

#[test]
fn a_layer_is_built_at_its_own_test_merge_under_the_conditions_of_the_stacks_base() {
    play(&rules_with("tool", "when: {branches: main}"), async |s| {
        stack(s, &[("core/a", "lower")]);
        s.ends(&s.event("stacked"), PASSED).await;
        assert_eq!((s.runs(), s.latest(3).commit), (vec!["3 succeeded".into()], s.merge()));
    });
}

#[test]
fn trusted_rules_are_those_of_the_stacks_base_and_not_of_a_lower_layer() {
    play(RULES, async |s| {
        stack(s, &[(RULES_FILE, &rules_with("tool", "disabled: by the layer below"))]);
        s.ends(&s.target_event("synchronize"), PASSED).await;
        assert_eq!(s.runs(), ["3 succeeded"]);
    });
}

#[test]
fn rules_that_a_lower_layer_broke_fail_the_gate_since_they_may_own_its_files() {
    play(RULES, async |s| {
        stack(s, &[(RULES_FILE, "components: [")]);
        s.run(&s.target_event("synchronize")).await;
        assert_eq!((s.gate().state(), s.runs().len()), ("failure", 0));
    });
}
