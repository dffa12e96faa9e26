//! Generated rules files and lists of changed files. Components are named `c0`, `c1` and so on.

use std::fmt::Display;

pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(",")
}

/// `keys` gives the inside of each component's mapping.
pub fn rules(count: usize, mut keys: impl FnMut(usize) -> String) -> String {
    let lines = (0..count).map(|n| format!("  c{n}: {{{}}}\n", keys(n)));
    format!("components:\n{}", String::from_iter(lines))
}

/// `#` stands for the component's number.
fn with_patterns(count: usize, patterns: &[&str]) -> String {
    let list = joined(patterns.iter().map(|pattern| format!("\"{pattern}\"")));
    let paths = |n: usize| list.replace('#', &n.to_string());
    rules(count, |n| format!("pipeline: {}, paths: [{}]", n + 1, paths(n)))
}

pub fn monorepo(count: usize) -> String {
    let patterns = ["projects/c#/src/**", "projects/c#/**/*.{h,cmake}", "!projects/c#/**/*.md"];
    with_patterns(count, &patterns)
}

/// No pattern has a leading folder to be indexed by.
pub fn unanchored(count: usize) -> String {
    with_patterns(count, &["**/c#/src/**", "**/c#_*.h", "**/*.ext#"])
}

/// Every pattern has the same leading folder and a tail of its own.
pub fn one_prefix(count: usize) -> String {
    let patterns = ["projects/*/src/**/c#_*.cpp", "projects/**/*_c#.h", "projects/*/*c#x*/**"];
    with_patterns(count, &patterns)
}

/// Every component owns every file.
pub fn shared(count: usize) -> String {
    with_patterns(count, &["projects"])
}

/// Nothing in the wildcard can be indexed: c12 owns `**/[c][1][2]/**`.
pub fn textless(count: usize) -> String {
    rules(count, |n| {
        let classes = String::from_iter(format!("c{n}").chars().flat_map(|it| ['[', it, ']']));
        format!("pipeline: {}, paths: '**/{classes}/**'", n + 1)
    })
}

/// Spread evenly over the components, in no order, and the same every time.
pub fn changed_files(components: usize, count: usize) -> Vec<String> {
    let file = |n: usize| {
        let (turn, c) = (n / components, n % components);
        let m = turn % 7;
        match turn % 5 {
            0 => format!("projects/c{c}/src/m{m}/c{c}_f{n}.cpp"),
            1 => format!("projects/c{c}/src/m{m}/detail/f{n}.cpp"),
            2 => format!("projects/c{c}/include/m{m}/c{c}_f{n}.h"),
            3 => format!("projects/c{c}/src/m{m}/notes{n}.md"),
            _ => format!("projects/c{c}/test/m{m}/f{n}.py"),
        }
    };
    let mut files = Vec::from_iter((0..count).map(file));
    fastrand::Rng::with_seed(1).shuffle(&mut files);
    files
}

/// The keys of a component that owns the folder of its name.
fn node(n: usize, has_pipeline: bool, edge: &str, ends: impl Iterator<Item = usize>) -> String {
    let pipeline = if has_pipeline { format!(", pipeline: {}", n + 1) } else { String::new() };
    match &*joined(ends.map(|end| format!("c{end}"))) {
        "" => format!("paths: c{n}{pipeline}"),
        ends => format!("paths: c{n}{pipeline}, {edge}: [{ends}]"),
    }
}

/// Each component needs up to three earlier ones, so all are downstream of c0.
pub fn sparse_graph(count: usize) -> String {
    let mut dice = fastrand::Rng::with_seed(1);
    rules(count, |n| node(n, true, "needs", dice.choose_multiple(0..n, 3).into_iter()))
}

pub fn chain(count: usize) -> String {
    chains(count, count)
}

/// Separate chains of `length` components each.
pub fn chains(count: usize, length: usize) -> String {
    rules(count, |n| node(n, true, "needs", (n % length > 0).then(|| n - 1).into_iter()))
}

/// One run builds the whole chain.
pub fn built_chain(count: usize) -> String {
    rules(count, |n| node(n, true, "builds", (n + 1..count).take(1)))
}

/// Layers of 100 components. Each needs the whole layer above it, and the first layer needs c0.
pub fn layers(depth: usize, has_pipeline: fn(usize) -> bool) -> String {
    const WIDTH: usize = 100;
    rules(depth * WIDTH + 1, |n| match n.checked_sub(1).map(|it| it / WIDTH) {
        None => node(n, true, "needs", 0..0),
        Some(0) => node(n, has_pipeline(0), "needs", 0..1),
        Some(layer) => {
            node(n, has_pipeline(layer), "needs", (layer - 1) * WIDTH + 1..=layer * WIDTH)
        }
    })
}
