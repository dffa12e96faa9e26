//! Small rules that would multiply into a plan too large to hold.

use super::*;

fn components(count: usize, keys: impl Fn(usize) -> String) -> String {
    let lines = (0..count).map(|n| format!("  c{n}: {{{}}}\n", keys(n)));
    format!("components:\n{}", String::from_iter(lines))
}

#[test]
fn each_bound_refuses_its_shape() {
    let matrix = format!("matrix: {{m: {:?}}}", Vec::from_iter(0..256));
    let long = format!(
        "defaults: {{paths: x, pipeline: 1, parameters: {{p: {}}}, {matrix}}}\n",
        "v".repeat(60_000)
    );
    let rows = format!("defaults: {{paths: x, pipeline: 1, {matrix}}}\n");
    let names =
        |count| format!("[{}]", Vec::from_iter((0..count).map(|n| format!("c{n}"))).join(","));
    let ids = "${{ needs.c0.run-id }}".repeat(1000);
    let selections = "${{ selected }}".repeat(40_000);
    for (source, bound) in [
        (long + &components(10, |_| String::new()), TooLarge::Text),
        (
            components(1000, |_| "paths: x".into())
                + &format!(
                    "  z: {{pipeline: 1, uses: {}, parameters: {{p: '{selections}'}}}}",
                    names(1000)
                ),
            TooLarge::Text,
        ),
        (
            rows.clone()
                + &components(1, |_| String::new())
                + &format!("  z: {{matrix: null, needs: c0, parameters: {{p: '{ids}'}}}}"),
            TooLarge::RunText,
        ),
        (
            rows.clone()
                + &components(400, |n| match n {
                    0..80 => "builds: c80".into(),
                    399 => "pipeline: null, matrix: null".into(),
                    _ => format!("pipeline: null, matrix: null, builds: c{}", n + 1),
                }),
            TooLarge::Links,
        ),
        (
            rows + &components(60, |n| {
                if n < 30 { String::new() } else { format!("needs: {}", names(30)) }
            }),
            TooLarge::Waits,
        ),
    ] {
        let changes = Changes::new(["x"]).unwrap();
        assert_eq!(try_plan(&rules(&source), &changes, None).err(), Some(bound));
    }
}

#[test]
fn matching_that_would_take_minutes_is_refused() {
    let wildcard =
        |n: usize| String::from_iter(format!("{n:04}").chars().map(|it| format!("[{it}]")));
    let rules = rules(&components(2000, |n| format!("paths: '*{}'", wildcard(n))));
    let changes = Changes::new((0..100).map(|n| format!("{n}{}", "x".repeat(500_000)))).unwrap();
    assert_eq!(try_plan(&rules, &changes, None).err(), Some(TooLarge::Matching));
}
