//! `plan` with names as people paste and pipe them.

use super::sandbox::{Outcome, Sandbox};
use super::{RULES, repository};
use crate::fakes;

fn piped(folder: &Sandbox, within: &str, source: &str, input: &str) -> Outcome {
    let mut command = folder.cli(&format!("plan --format json {source} -"));
    Outcome::of(command.current_dir(folder.path(within)), input.as_bytes())
}

#[test]
fn an_absolute_path_counts_even_if_its_folder_is_gone() {
    let repository = repository();
    for path in ["docs/x", "docs/gone/x", "app/../docs/x"] {
        let absolute = repository.path(path).display().to_string();
        assert_eq!(repository.runs(&absolute), ["docs"], "{path}");
        for list in [format!("{absolute}\n"), format!("{absolute}\0")] {
            assert_eq!(piped(&repository, "", "--files", &list).runs(), ["docs"], "{path}");
        }
    }
    assert_eq!(piped(&repository, "", "--files", "/docs/x\n").runs(), ["docs"]);
    for elsewhere in
        ["/home/runner/work/r/r/docs/x", "C:\\src\\r\\docs\\x", "../r/docs/x", "~/docs/x"]
    {
        piped(&repository, "", "--files", elsewhere).refused(&["outside this repository"]);
        repository.run(&format!("plan {elsewhere}")).refused(&["outside this repository"]);
    }
}

#[test]
fn a_line_with_more_than_a_name_is_refused() {
    let repository = repository();
    for list in [
        "docs/x app/x",
        "docs/x,app/x",
        "docs/x, app/new",
        "docs/new;app/new",
        "docs/x|app/x",
        "docs/x\\napp/x",
        "docs/x%0Aapp/x",
        "docs/x\tapp/x",
        "\"docs/x\" \"app/x\"",
        "'docs/x', 'app/x'",
        "['docs/x']",
        "docs app",
        "docs/x README.md",
        "new/a.c other/b.c",
        "docs/x\n M app/x",
        "?? app/new",
        " D gone.txt",
        " M app/x\0",
        "modified:   app/x",
        "1\t2\tapp/x",
        " app/x | 2 +-",
        "- app/x",
        "`app/x`",
        "app/x:12:text",
        "https://github.com/o/r/blob/main/app/x",
    ] {
        let outcome = piped(&repository, "", "--files", list);
        assert_eq!(outcome.status, Some(2), "{list:?}: {}", outcome.out);
        outcome.refused(&["more than one file's name"]);
    }
    piped(&repository, "", "--files", "r/docs/x\nr/app/x").refused(&["but `docs/x` is"]);
    repository.run("plan main").refused(&["--base main"]);
    repository.run("plan main..HEAD").refused(&["--base main"]);
}

#[test]
fn a_name_that_only_looks_like_several_is_one() {
    let repository = repository();
    repository.commit(&["docs/on app/x", "docs/old app/x"]);
    repository.git("rm --quiet -r docs/old*");
    repository.commit(&[]);
    for name in ["docs/on app/x", "docs/old app/x", "docs/x y", "docs/the app", "docs/a, b (1).c"] {
        let plan = piped(&repository, "", "--files", name).json();
        assert_eq!(plan["components"][0]["files"], serde_json::json!([name]));
    }
    assert_eq!(piped(&repository, "", "--files", "docs/a app/b\0").runs(), ["docs"]);
}

#[test]
fn a_list_made_in_a_subfolder_starts_there_or_at_the_root() {
    let repository = repository();
    for list in ["x", "./x\n./gone", "app/x", "../app/x"] {
        assert_eq!(piped(&repository, "app", "--files", list).runs(), ["app"], "{list}");
    }
    let relative = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+new\n";
    assert_eq!(piped(&repository, "app", "--diff", relative).runs(), ["app"]);
}

#[test]
fn a_folder_or_a_wildcard_stands_for_its_files() {
    let repository = repository();
    let rules = format!("{RULES}  gpu: {{paths: '**/*.cu', pipeline: 9}}");
    repository.write(fakes::RULES, rules).commit(&["docs/deep/a.cu"]);
    for argument in ["docs", "docs/", "*/deep/*"] {
        assert_eq!(repository.runs(argument), ["docs", "gpu"], "{argument}");
    }
    assert_eq!(piped(&repository, "", "--files", "docs/deep/\n").runs(), ["docs", "gpu"]);
    assert_eq!(repository.runs(".").len(), 5);
    let mut command = repository.cli("plan --format json");
    assert_eq!(Outcome::of(command.arg("docs/x\napp/x"), b"").runs(), ["app", "docs"]);
}

#[test]
fn a_submodule_counts_however_git_shows_it() {
    let repository = repository();
    for digit in ["1", "2"] {
        repository
            .git(&format!("update-index --add --cacheinfo 160000,{},app/z", digit.repeat(40)));
        repository.write("docs/x", digit).git("add docs");
        repository.git("commit --quiet --message move");
    }
    for form in ["short", "log", "diff"] {
        for (paths, runs) in [("", &["app", "docs"][..]), ("app", &["app"])] {
            let patch = repository.git(&format!("diff --submodule={form} HEAD~1 HEAD -- {paths}"));
            assert_eq!(piped(&repository, "", "--diff", &patch).runs(), runs, "{patch}");
        }
    }
}
