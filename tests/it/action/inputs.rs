//! Inputs, and `command: plan`.

use serde_json::json;

use super::story::*;
use crate::fakes::azure::PAT;

#[test]
fn inputs_are_trimmed_and_a_blank_one_means_its_default() {
    play(RULES, async |s| {
        let mut job = s.open(&["tool/a"]).input("azure-devops-token", &format!(" {PAT}\n"));
        for name in ["command", "rules", "check-name", "wait", "poll-interval", "detach", "drafts"]
        {
            job = job.input(name, " \n");
        }
        s.ends(&job, PASSED).await;
    });
}

#[test]
fn a_bad_input_replaces_an_earlier_pass_with_a_failure_that_names_it() {
    for (name, value) in [
        ("poll-interval", "49ms"),
        ("wait", "soon"),
        ("detach", "maybe"),
        ("drafts", "skp"),
        ("per-run-checks", "some"),
        ("failure-details", "all"),
        ("components", "tol"),
        ("azure-devops-project-url", "dev.azure.com"),
        ("azure-devops-project-url", ""),
        ("azure-devops-token", ""),
    ] {
        play(RULES, async |s| {
            s.ends(&s.open(&["tool/a"]), PASSED).await;
            let ended = s.ends(&s.event("edited").input(name, value), UNABLE).await;
            says(&s.gate().summary, &[&format!("`{name}`")]);
            says(&ended.log, &["::error::"]);
        });
    }
}

#[test]
fn the_projects_address_may_be_that_of_any_of_its_pages() {
    play(RULES, async |s| {
        let page = format!("{}/_build?definitionId=3", s.world().project_url().replace("%20", " "));
        s.ends(&s.open(&["tool/a"]).input("azure-devops-project-url", &page), PASSED).await;
    });
}

#[test]
fn a_wrong_project_is_named_as_such() {
    play(RULES, async |s| {
        let wrong = s.world().project_url().replace("Big", "Small");
        s.ends(&s.open(&["tool/a"]).input("azure-devops-project-url", &wrong), UNABLE).await;
        says(&s.gate().summary, &["`azure-devops-project-url`"]);
    });
}

#[test]
fn enterprise_server_keeps_its_api_prefix() {
    play(RULES, async |s| {
        s.world().github.api_prefix = "/api/v3";
        s.ends(&s.open(&["tool/a"]).with_app(), PASSED).await;
    });
}

#[test]
fn plan_writes_outputs_and_a_summary_and_needs_no_azure() {
    play(&rules_with("app", "parameters: {pr: '${{ pr }}'}"), async |s| {
        let job = s.open(&["core/a"]).input("command", "plan");
        let job = job.input("azure-devops-project-url", "").input("azure-devops-token", "");
        let ended = s.does_nothing(&job).await;
        assert_eq!((ended.status, &*ended.outputs["any"]), (Some(0), "true"));
        let rows = json!([
            {"name": "core", "component": "core"},
            {"name": "app", "component": "app", "pr": "1"},
        ]);
        assert_eq!(output(&ended, "matrix"), json!({"include": rows}));
        assert_eq!(output(&ended, "plan")["runs"][1]["waits-for"], json!(["core"]));
        says(&ended.summary, &["`core/a`", "```mermaid"]);
        assert_eq!(s.count(Azure, "*"), 0);
    });
}

#[test]
fn plan_works_in_a_forks_job_with_its_read_only_token() {
    play(RULES, async |s| {
        s.open_fork(&["tool/a"]);
        let ended = s.does_nothing(&s.event("opened").input("command", "plan")).await;
        assert_eq!((ended.status, output(&ended, "components")), (Some(0), json!(["tool"])));
    });
}

#[test]
fn plan_fails_when_the_diff_cannot_be_read() {
    play(RULES, async |s| {
        s.always(GitHub, "GET compare/*", outage());
        s.always(GitHub, "GET trees/*", outage());
        let ended = s.does_nothing(&s.open(&["tool/a"]).input("command", "plan")).await;
        assert_eq!(ended.status, Some(2));
    });
}

#[test]
fn an_input_without_which_there_can_be_no_gate_fails_the_job_and_is_named() {
    for (name, value) in [
        ("check-name", "two\nlines"),
        ("command", "swep"),
        ("github-token", "two\nlines"),
        ("github-token", ""),
        ("app-id", "4242"),
    ] {
        play(RULES, async |s| {
            let ended = s.does_nothing(&s.open(&["tool/a"]).input(name, value)).await;
            assert_eq!(ended.status, Some(2));
            says(&ended.log, &["::error::", &format!("`{name}`")]);
        });
    }
}
