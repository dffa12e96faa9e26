//! What must hold for any input to each parser. `fuzz/run` searches for inputs; a test replays its seeds.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::audit::{self, DispatchedEvents, PatternAudit, PipelineAudit, PipelineFiles};
use crate::catalog::{Catalog, FileLine};
use crate::changes::{self, Changes};
use crate::explanation::Explainer;
use crate::gate::comment::{self, CommentCommand};
use crate::gate::waive_command::{self, Role};
use crate::gate::{CheckMark, Mark, Record, Retry, Scope};
use crate::import::{Draft, DraftOptions, rules_text};
use crate::matcher::{LeadingFolders, Matcher, Pattern};
use crate::plan::{Plan, Request};
use crate::report::{json, markdown, mermaid, terminal};
use crate::rules::{Occasion, Rules, RulesChange, Waivers};
use crate::sha::Sha;
use crate::text;

pub type Target = fn(&[u8]);

pub const TARGETS: &[(&str, Target)] = &[
    ("agent-path", crate::systems::fuzzing::agent_path),
    ("comment", comment),
    ("console", crate::systems::fuzzing::console),
    ("duration", duration),
    ("graph", crate::discovery::fuzzing::graph),
    ("import", import),
    ("list", list),
    ("manifests", crate::discovery::fuzzing::manifests),
    ("mark", mark),
    ("patch", patch),
    ("pattern", pattern),
    ("placeholder", placeholder),
    ("record", record),
    ("rules", rules),
    ("tags", tags),
    ("templates", templates),
    ("waiver", waiver),
];

/// Only a commit that the first line spells out is approved.
fn comment(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Some(command) = comment::parse(&text) else { return };
    let line = text.trim_start().lines().next().unwrap().to_ascii_lowercase();
    assert!(line.starts_with("/azure-ci"));
    if let Ok(CommentCommand::Run { approves, names }) = command {
        assert!(approves.is_none_or(|head| line.split_whitespace().nth(2) == Some(head.as_str())));
        let rules = Rules::parse("", b"components: {a: , a b: , all: }").unwrap();
        let _ = crate::plan::requested(&rules, &names);
    }
}

/// A waiver that is taken spells out the head and each component on its first line, and has a reason.
fn waiver(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Some(Ok(CommentCommand::Waive(command))) = comment::parse(&text) else { return };
    let head = Sha::parse(&"a1".repeat(20)).unwrap();
    let rules = b"components: {a: {pipeline: 1}, b c: {pipeline: 2}, l: {pipeline: 3}, lib: }";
    let rules = Rules::parse("", rules).unwrap();
    let check = |role| waive_command::check(&command, role, Waivers::Maintain, &head, &rules);
    assert!(check(Role::Write).is_err());
    let Ok((names, reason)) = check(Role::Maintain) else { return };
    let line = text.trim_start().lines().next().unwrap();
    let words = Vec::from_iter(line.split_whitespace());
    assert!(words[2].eq_ignore_ascii_case(head.as_str()) && !reason.trim().is_empty());
    let typed = Vec::from_iter(words[3..].iter().flat_map(|word| word.split(',')));
    assert!(names.iter().flat_map(|name| name.split(' ')).all(|word| typed.contains(&word)));
}

/// What follows our scope in a tag or an id. What is read can be written and read again.
fn mark(bytes: &[u8]) {
    let (scope, other) = (Scope::new("a/b", "CI"), Scope::new("a/b", "Other"));
    let text = format!("{scope}-{}", String::from_utf8_lossy(bytes));
    let head = Sha::parse(&"1".repeat(40)).unwrap();
    assert!(Scope::is_any_mark(&text) && Mark::from_tag(other, &text).is_none());
    if let Some(mark) = Mark::from_tag(scope, &text) {
        assert_eq!(Mark::from_tag(scope, &mark.tag(scope)), Some(mark));
    }
    if let Some((mark, commit)) = Mark::find_in(scope, &text) {
        assert_eq!(Mark::find_in(scope, &mark.dispatch_id(scope, &commit)), Some((mark, commit)));
    }
    if let Some(retry) = Retry::from_tag(scope, &text) {
        assert_eq!(Retry::from_tag(scope, &retry.tag(scope)), Some(retry));
    }
    if let Some(check) = CheckMark::parse(scope, &head, &text) {
        assert_eq!(CheckMark::parse(scope, &head, &check.external_id(scope)), Some(check));
    }
}

/// A run's tags, one a line, each after our scope. Either way of writing their mark gives it back.
fn tags(bytes: &[u8]) {
    let scope = Scope::new("a/b", "CI");
    let text = String::from_utf8_lossy(bytes);
    let read = |tags: &[String]| Some(Mark::from_tags(scope, tags)?.with_tags(scope, tags));
    let tags = Vec::from_iter(text.lines().map(|line| format!("{scope}-{line}")));
    let Some(mark) = read(&tags) else { return };
    for written in [vec![mark.tag(scope)], mark.half_tags(scope).into()] {
        assert_eq!(read(&[written, mark.extra_tags(scope)].concat()).as_ref(), Some(&mark));
    }
}

/// The JSON inside a gate's hidden comment, and also as the whole text of the check.
fn record(bytes: &[u8]) {
    let hidden = format!("<!-- dispatch-azure-ci record 1 {} -->", BASE64_STANDARD.encode(bytes));
    for text in [&hidden, &*String::from_utf8_lossy(bytes)] {
        if let Some(record) = Record::decode(text) {
            record.subject.key();
            assert_eq!(Record::decode(&record.encode()), Some(record));
        }
    }
}

fn duration(bytes: &[u8]) {
    if let Ok(duration) = text::duration(&String::from_utf8_lossy(bytes)) {
        let shown = text::duration(&text::elapsed(duration)).expect("what we show can be read");
        assert!(shown <= duration && (duration - shown).as_secs() < 60);
    }
}

/// Paths and contents in turn, separated by NUL.
fn repository(bytes: &[u8]) -> (BTreeMap<String, Vec<u8>>, Changes, Catalog) {
    let parts = Vec::from_iter(bytes.split(|&byte| byte == 0));
    let path = |bytes| changes::normalise(&String::from_utf8_lossy(bytes)).into_owned();
    let files = parts.chunks_exact(2).map(|pair| (path(pair[0]), pair[1].to_vec()));
    let in_git = |path: &str| !path.split('/').any(|part| matches!(part, "" | ".."));
    let files = BTreeMap::from_iter(files.filter(|(path, _)| in_git(path)));
    let all = Changes::new(files.keys().map(String::as_str)).unwrap();
    let catalog = Catalog::new(&all, None, &mut |wanted| {
        wanted
            .iter()
            .filter_map(|&path| Some((path.to_owned(), files.get(path)?.clone())))
            .collect()
    });
    (files, all, catalog)
}

/// Every template that is found is a tracked file, named on a line of another.
fn templates(bytes: &[u8]) {
    let (files, all, catalog) = repository(bytes);
    for (FileLine { path, line }, template) in &catalog.includes {
        let lines = text::decode(&files[path]).0.split(['\n', '\r']).count();
        assert!(files.contains_key(template) && (Some(1)..=Some(lines)).contains(line));
    }
    let options = DraftOptions { keeps_triggers: true, default_branch: "main" };
    let draft = rules_text(&Draft::new(&catalog, &all, options));
    let rules = &Rules::parse("", draft.as_bytes()).expect("a draft is valid");
    let dispatched = DispatchedEvents::new(files.values().map(Vec::as_slice));
    let files = &PipelineFiles::new(rules, &catalog);
    PipelineAudit { rules, catalog: &catalog, files, dispatched }.findings();
}

fn import(bytes: &[u8]) {
    let (files, all, catalog) = repository(bytes);
    let options = DraftOptions { keeps_triggers: files.len() % 2 == 1, default_branch: "main" };
    let draft = Draft::new(&catalog, &all, options);
    let rules = Rules::parse("", rules_text(&draft).as_bytes()).expect("a draft is valid");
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
    if let Ok(list) = changes::FileList::read(bytes) {
        let paths = list.names().filter_map(|name| changes::joined("", &name));
        assert_normal(&Changes::new(paths.filter(|path| !path.is_empty())).unwrap());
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
    let change = RulesChange::new(Some(again), &rules, None);
    assert!(!change.affects_all && change.changed.is_empty() && change.removed.is_empty());
    let (files, occasion) = (Changes::new(["a/x", "a/b/x.md", "b"]).unwrap(), &Occasion::default());
    for changes in [None, Some(&files)] {
        let request =
            Request { changes, rules_paths: &[], rules_change: None, requested: &[], occasion };
        let Ok(plan) = Plan::new(&rules, &request) else { return };
        for entry in &plan.components {
            let is_built = plan.runs_building(entry.id).next().is_some();
            assert!(is_built || entry.idle.is_some(), "a selected component runs, or says why not");
        }
        for (id, stage) in plan.stages.iter().enumerate() {
            assert!(stage.needs.iter().chain(&stage.after).all(|&other| other < id));
        }
        serde_json::to_string(&json::plan(&plan)).unwrap();
        let report = markdown::Report { plan: &plan, views: None };
        assert!(report.body(2000).len() <= 2000);
        terminal::plan(&plan);
        mermaid::graph(&plan, None);
    }
    for idle in PatternAudit::new(&rules, &files, &[]).idle {
        audit::respelled(idle.pattern, &files);
    }
    let explainer = Explainer { rules: &rules, rules_name: "", rules_paths: &[], occasion };
    let _ = [explainer.path(&files), explainer.component(0)];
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

/// If it were refused, the fuzzer would have nothing to start from.
#[test]
fn the_seed_of_records_is_one() {
    serde_json::from_str::<Record>(include_str!("../fuzz/seeds/record/waiting")).unwrap();
}
