//! `uses` and `${{ selected }}` against a naive closure, on random graphs with cycles.

use super::*;

/// Component `n` is named `n`, and owns the folder `n`.
struct RandomRules {
    /// By component, those above it.
    needs: Vec<Vec<usize>>,
    uses: Vec<Vec<usize>>,
    run_downstream: Vec<&'static str>,
}

impl RandomRules {
    fn new(dice: &mut fastrand::Rng) -> Self {
        let size = dice.usize(2..10);
        let mut some = |below: usize| Vec::from_iter((0..below).filter(|_| dice.u8(..6) == 0));
        Self {
            needs: (0..size).map(&mut some).collect(),
            uses: (0..size).map(|_| some(size)).collect(),
            run_downstream: (0..size).map(|_| ["all", "direct", "none"][dice.usize(..3)]).collect(),
        }
    }

    fn source(&self) -> String {
        let line = |n: usize| {
            let edges = format!("needs: {:?}, uses: {:?}", self.needs[n], self.uses[n]);
            format!("  {n}: {{paths: {n}, {edges}, run-downstream: {}}}\n", self.run_downstream[n])
        };
        let defaults = "defaults: {pipeline: 1, parameters: {p: '${{ selected }}'}}";
        format!("{defaults}\ncomponents:\n{}", String::from_iter((0..self.needs.len()).map(line)))
    }

    fn is_next(&self, upper: usize, lower: usize) -> bool {
        self.needs[lower].contains(&upper) || self.uses[lower].contains(&upper)
    }

    /// `[upper][lower]` is whether edges lead from one down to the other.
    fn closure(&self, is_edge: impl Fn(usize, usize) -> bool) -> Vec<Vec<bool>> {
        let all = || 0..self.needs.len();
        let mut leads = Vec::from_iter(all().map(|a| Vec::from_iter(all().map(|b| is_edge(a, b)))));
        for (via, a, b) in
            all().flat_map(|v| all().flat_map(move |a| all().map(move |b| (v, a, b))))
        {
            leads[a][b] |= leads[a][via] && leads[via][b];
        }
        leads
    }
}

#[test]
fn selection_order_and_reuse_agree_with_a_naive_closure() {
    let mut with_cycles = 0;
    for seed in 0..500 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let random = RandomRules::new(&mut dice);
        let all = || 0..random.needs.len();
        let leads = random.closure(|upper, lower| random.is_next(upper, lower));
        let waits = random.closure(|upper, lower| random.needs[lower].contains(&upper));
        with_cycles +=
            usize::from(all().any(|a| all().any(|b| a != b && leads[a][b] && leads[b][a])));
        let changed = Vec::from_iter(all().filter(|_| dice.u8(..3) == 0));
        let reaches = |from: usize, to: usize| match random.run_downstream[from] {
            "all" => leads[from][to],
            "direct" => random.is_next(from, to),
            _ => false,
        };
        let expected = Vec::from_iter(
            all().filter(|&to| changed.iter().any(|&it| it == to || reaches(it, to))),
        );

        let rules = rules(&random.source());
        let changes = Changes::new(changed.iter().map(|n| format!("{n}/x"))).unwrap();
        let plan = try_plan(&rules, &changes, None).unwrap();
        let mut planned = Vec::from_iter(plan.stages.iter().map(|stage| stage.id));
        planned.sort_unstable();
        assert_eq!(planned, expected, "seed {seed}");
        for entry in plan.components.iter().filter(|entry| entry.reason == Reason::Downstream) {
            let via = Vec::from_iter(plan.via(entry).iter().map(|name| name.parse().unwrap()));
            let is_cause = |&it: &usize| it != entry.id && random.is_next(it, entry.id);
            assert!(!via.is_empty() && via.iter().all(is_cause), "seed {seed}");
        }

        let later = dice.usize(all());
        let later_changes = Changes::new([format!("{later}/y")]).unwrap();
        let touched = impact(&plan, &later_changes, &[], &RulesChange::default()).touched;
        for (index, stage) in plan.stages.iter().enumerate() {
            let id = stage.id;
            assert_eq!(touched[index], later == id || leads[later][id], "seed {seed}");
            assert!(stage.needs.iter().all(|&it| waits[plan.stages[it].id][id]), "seed {seed}");
            let above = expected.iter().filter(|&&it| it != id && leads[it][id]);
            let selected = Vec::from_iter(above.map(usize::to_string)).join(",");
            assert_eq!(plan.runs[index].parameters["p"].to_string(), selected, "seed {seed}");
        }
    }
    assert!(with_cycles > 100, "only {with_cycles} graphs had a cycle");
}

#[test]
fn a_run_for_one_selection_has_another_digest_than_for_the_next() {
    let rules = rules(
        r#"components:
          a: {paths: a}
          'b"': {paths: b}
          all: {uses: [a, 'b"'], pipeline: 1, matrix: {list: [["${{ selected }}"]]}}"#,
    );
    let digest = |paths: &[&str]| plan(&rules, paths).definition(0);
    assert_eq!(digest(&["a/x"]), digest(&["a/y"]));
    assert_ne!(digest(&["a/x"]), digest(&["a/x", "b/x"]));
    assert_eq!(plan(&rules, &["a", "b"]).runs[0].parameters["list"].to_string(), r#"["a,b\""]"#);
}
