use globset::GlobBuilder;

use super::*;

fn parsed(patterns: &[&str]) -> Vec<Pattern> {
    patterns.iter().map(|text| Pattern::parse(text, 1).unwrap()).collect()
}

#[test]
fn patterns_mean_what_the_manual_says() {
    let cases: &[(&[&str], &str, bool)] = &[
        (&["lib/io"], "lib/io/deep/x", true),
        (&["lib/io"], "lib/io2/x", false),
        (&["./lib/io/"], "lib/io", true),
        (&["."], "any/file", true),
        (&["*.js"], "a/b.js", false),
        (&["**.js"], "a/b.js", true),
        (&["src/**.js"], "src/b.js", true),
        (&["a**z"], "ab/c/yz", true),
        (&["docs/*"], "docs/a/b", false),
        (&["lib/{io,net/{a,b}}"], "lib/net/b/x", true),
        (&["gr??e"], "größe", true),
        (&["[äö]x"], "öx", true),
        (&["[!a-c]x"], "bx", false),
        (&["[{][*]"], "{*", true),
        (&["a/*"], "a/line\nbreak", true),
        (&["a", "!a/b", "a/b/c"], "a/b/c/d", true),
        (&["a", "!a/b", "a/b/c"], "a/b/d", false),
        (&["ext/z/src/**"], "ext/z", true),
        (&["ext/*/src"], "ext/z", false),
        (&["ext/z", "!ext/z/**"], "ext/z", true),
        (&["ext/z/src", "!ext/z"], "ext/z", false),
    ];
    for (patterns, path, expected) in cases {
        let list = parsed(patterns);
        let found = Matcher::new([&list[..]], LeadingFolders::Match).is_match(path);
        assert_eq!(found, *expected, "{patterns:?} on {path:?}");
    }
}

#[test]
fn other_dialects_are_refused_with_their_cause() {
    for (pattern, cause) in [
        ("src\\core", "forward slashes"),
        ("C:/src", "forward slashes"),
        ("src/+(a|b)", "extglob"),
        ("!(docs)", "extglob"),
        ("^src/.*$", "regular expression"),
        ("v{1..3}", "without a comma"),
        ("[[:digit:]]", "POSIX"),
        (":(glob)src", "pathspec"),
        ("! docs", "space"),
        ("../x", "root"),
        ("a/{b,c", "without a `}`"),
        ("a/[b", "without a `]`"),
        ("[z-a]", "backwards"),
        (&"{a,b}".repeat(9), "256"),
        (&"a**".repeat(30), "256"),
    ] {
        let error = Pattern::parse(pattern, 1).unwrap_err();
        assert!(error.contains(cause), "{pattern}: {error}");
    }
}

/// The same language, said with plain globs, one pattern at a time.
fn by_plain_globs(patterns: &[String], paths: &[String]) -> Vec<bool> {
    let mut verdicts = vec![false; paths.len()];
    for pattern in patterns {
        let body = pattern.trim_start_matches('!');
        let mut globs = vec![body.to_owned()];
        if !body.rsplit('/').next().unwrap().contains(['*', '?', '[']) {
            globs.push(format!("{body}/**"));
        }
        for glob in globs {
            let glob =
                GlobBuilder::new(&glob).literal_separator(true).build().unwrap().compile_matcher();
            for (verdict, _) in
                verdicts.iter_mut().zip(paths).filter(|(_, path)| glob.is_match(path))
            {
                *verdict = !pattern.starts_with('!');
            }
        }
    }
    verdicts
}

#[test]
fn the_index_agrees_with_plain_globs() {
    let names = ["a", "b", "ab", "a.c", "b.c", ".a", "ba.h", "abc"];
    let pieces = ["a", "b", ".c", ".", "*", "?", "[ab]", "{a,ab}"];
    let mut matched = 0;
    for seed in 0..12 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let pattern = |dice: &mut fastrand::Rng| {
            let segment = |dice: &mut fastrand::Rng| {
                let text: String =
                    (0..dice.usize(1..4)).map(|_| dice.choice(pieces).unwrap()).collect();
                if text.contains("**") || text.trim_matches('.').is_empty() {
                    "**".to_owned()
                } else {
                    text
                }
            };
            let segments: Vec<String> = (0..dice.usize(1..4)).map(|_| segment(dice)).collect();
            format!("{}{}", if dice.u8(..4) == 0 { "!" } else { "" }, segments.join("/"))
        };
        let lists: Vec<Vec<String>> =
            (0..25).map(|_| (0..3).map(|_| pattern(&mut dice)).collect()).collect();
        let paths: Vec<String> = (0..150)
            .map(|_| {
                Vec::from_iter((0..dice.usize(1..5)).map(|_| dice.choice(names).unwrap())).join("/")
            })
            .collect();
        let compiled: Vec<_> = lists
            .iter()
            .map(|list| parsed(&Vec::from_iter(list.iter().map(String::as_str))))
            .collect();
        let mut matcher =
            Matcher::new(compiled.iter().map(Vec::as_slice), LeadingFolders::DoNotMatch);
        let found: Vec<Vec<usize>> =
            paths.iter().map(|path| matcher.lists_with(path).collect()).collect();
        for (index, list) in lists.iter().enumerate() {
            for ((path, found), expected) in
                paths.iter().zip(&found).zip(by_plain_globs(list, &paths))
            {
                assert_eq!(found.contains(&index), expected, "seed {seed}: {list:?} on {path}");
                matched += usize::from(expected);
            }
        }
    }
    assert!(matched > 1000, "only {matched} matches were compared");
}
