//! What must hold for any input to each parser. `fuzz/run` searches for inputs; a test replays its seeds.

use crate::audit::{self, Audit};
use crate::changes::{self, Changes};
use crate::explain::Explainer;
use crate::import::Draft;
use crate::matcher::{LeadingFolders, Matcher, Pattern};
use crate::plan::{Plan, Request};
use crate::report::{json, markdown, mermaid, terminal};
use crate::rules::{Occasion, Rules, RulesChange};
use crate::text;

pub type Target = fn(&[u8]);

pub const TARGETS: &[(&str, Target)] = &[
    ("duration", duration),
    ("import", import),
    ("list", list),
    ("patch", patch),
    ("pattern", pattern),
    ("placeholder", placeholder),
    ("rules", rules),
];

fn duration(bytes: &[u8]) {
    if let Ok(duration) = text::duration(&String::from_utf8_lossy(bytes)) {
        let shown = text::duration(&text::elapsed(duration)).expect("what we show can be read");
        assert!(shown <= duration && (duration - shown).as_secs() < 60);
    }
}

/// Paths and contents in turn, separated by NUL.
fn import(bytes: &[u8]) {
    let parts = Vec::from_iter(bytes.split(|&byte| byte == 0));
    let path = |bytes| changes::normalise(&String::from_utf8_lossy(bytes)).into_owned();
    let files = parts.chunks_exact(2).map(|pair| (path(pair[0]), pair[1].to_vec()));
    let in_git = |path: &str| !path.split('/').any(|part| matches!(part, "" | ".."));
    let files = std::collections::BTreeMap::from_iter(files.filter(|(path, _)| in_git(path)));
    let all = Changes::new(files.keys().map(String::as_str)).unwrap();
    let draft = Draft::new(&all, files);
    let rules = Rules::parse("", draft.rules().as_bytes()).expect("a draft is valid");
    for (drafted, read) in draft.components.iter().zip(&rules.components) {
        assert!(read.paths.iter().map(|pattern| &pattern.text).eq(&drafted.paths));
        let mut matcher = Matcher::new([&read.paths[..]], LeadingFolders::DoNotMatch);
        let is_selected = all.paths().any(|path| matcher.is_match(path));
        assert!(
            is_selected || all.paths().len() == 0,
            "its own file or folder selects a component"
        );
    }
}

fn list(bytes: &[u8]) {
    if let Ok(changes) = changes::from_list(bytes) {
        assert_normal(&changes);
    }
}

fn patch(bytes: &[u8]) {
    if let Ok(changes) = changes::from_patch(bytes) {
        assert_normal(&changes);
        let is_blank =
            anstream::adapter::strip_str(&text::decode(bytes).0).all(|it| it.trim().is_empty());
        assert!(changes.paths().len() > 0 || is_blank, "only an empty patch changes nothing");
    }
}

fn assert_normal(changes: &Changes) {
    for path in changes.paths() {
        assert!(!path.is_empty() && changes::normalise(path) == path, "{path:?}");
    }
}

/// A path, and then patterns, one a line. The index must agree with each pattern on its own.
fn pattern(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let path = changes::normalise(lines.next().unwrap_or_default());
    let patterns = Vec::from_iter(lines.filter_map(|line| Pattern::parse(line, 1).ok()));
    for leading in [LeadingFolders::Match, LeadingFolders::DoNotMatch] {
        let last =
            |list| Matcher::new([list], leading).decide(&path).first().map(|hit| hit.pattern);
        assert_eq!(last(&patterns[..]), patterns.chunks(1).rposition(|one| last(one).is_some()));
    }
}

/// The text as a parameter, alone and within a list, which must stay JSON whatever is filled in.
fn placeholder(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let file = serde_json::json!({"components": {"up": {}, "it": {
        "pipeline": 1,
        "needs": "up",
        "matrix": [{"key": "\"\\${{ pr }}"}],
        "parameters": {"alone": text, "listed": [text]},
    }}});
    let Ok(rules) = Rules::parse("", file.to_string().as_bytes()) else { return };
    let component = &rules.components[rules.id_of("it").unwrap()];
    let values = component.parameters(component.rows().next().unwrap());
    let [alone, listed] =
        ["alone", "listed"].map(|key| values[key].render(|_| Some("\"\n".into())));
    assert_eq!(serde_json::from_str::<[String; 1]>(&listed).unwrap(), [alone]);
}

/// Rules that load can be planned and shown in every way.
fn rules(bytes: &[u8]) {
    let Ok(rules) = Rules::parse("rules.yml", bytes) else { return };
    let again = Rules::parse("", bytes).unwrap();
    assert_eq!(RulesChange::between(Some(&again), &rules), RulesChange::default());
    let (files, occasion) = (Changes::new(["a/x", "a/b/x.md", "b"]).unwrap(), &Occasion::default());
    for changes in [None, Some(&files)] {
        let request =
            Request { changes, rules_path: None, rules_change: None, requested: &[], occasion };
        let plan = Plan::new(&rules, &request);
        for entry in &plan.components {
            let is_built = plan.runs_building(entry.id).next().is_some();
            assert!(is_built || entry.idle.is_some(), "a selected component runs, or says why not");
        }
        for (id, stage) in plan.stages.iter().enumerate() {
            assert!(stage.needs.iter().chain(&stage.after).all(|&other| other < id));
        }
        serde_json::to_string(&json::plan(&plan)).unwrap();
        let report = markdown::Report { plan: &plan, views: None, notice: "" };
        assert!(report.body(2000).len() <= 2000);
        terminal::plan(&plan);
        mermaid::graph(&plan, None);
    }
    for idle in Audit::new(&rules, &files, None).idle {
        audit::respelled(idle.pattern, &files);
    }
    let explainer = Explainer { rules: &rules, rules_name: "", rules_path: None, occasion };
    explainer.path(&files);
    explainer.component(0);
}

#[test]
fn every_seed_passes() {
    for (name, target) in TARGETS {
        let folder = format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(folder).unwrap() {
            let path = seed.unwrap().path();
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
