//! The real binary over loopback HTTP: its files, signals, sockets and log.

use serde_json::json;

use super::{
    other_systems::{JOB, WORKFLOW},
    story::*,
};
use crate::fakes::{azure::PAT, jenkins, loopback::Loopback};

pub const THREE_SYSTEMS: &str = "components:
  a: {paths: src, pipeline: 1}
  b:
    paths: src
    jenkins: math/GPU tests
    parameters: {id: '${{ dispatch-id }}', sha: '${{ commit }}'}
  c:
    paths: src
    workflow: build.yml
    parameters: {id: '${{ dispatch-id }}', sha: '${{ commit }}'}
";

pub fn serve(rules: &str, file: &str) -> (Loopback, Job) {
    let services = Loopback::serve(World::new(rules));
    let mut world = services.world();
    world.jenkins.define(JOB, &["id", "sha"]);
    world.github.define_workflow(WORKFLOW, &["id", "sha"]);
    let number = world.open_pull(&[(file, "")]);
    let job = world.on_pull_request(number, "opened");
    drop(world);
    (services, job)
}

fn gate(services: &Loopback, job: &Job) -> Check {
    services.world().github.check(&job.head, GATE).unwrap().clone()
}

#[test]
fn a_whole_dispatch_leaves_its_outputs_and_summary_in_the_runners_files() {
    let (services, job) = serve(RULES, "core/a");
    services.world().runs.script(2, &[FAIL]);
    let ended = services.run(&job);
    assert_eq!(ended.status, Some(1), "{}", ended.log);
    let names = ["any", "components", "conclusion", "matrix", "plan", "runs"];
    assert_eq!(Vec::from_iter(ended.outputs.keys()), names);
    assert_eq!([&ended.outputs["conclusion"], &ended.outputs["any"]], ["failure", "true"]);
    assert_eq!(output(&ended, "components"), json!(["core", "app"]));
    says(&ended.summary, &[gate(&services, &job).summary.trim(), "```mermaid"]);

    services.world().runs.script(2, &[PASS]);
    assert_eq!(services.run(&job.rerun()).status, Some(0));
    assert_eq!(gate(&services, &job).state(), "success");
}

#[cfg(unix)]
#[test]
fn either_signal_cancels_the_runs_and_ends_the_checks() {
    for signal in ["INT", "TERM"] {
        let (services, job) = serve(THREE_SYSTEMS, "src/a");
        services.world().runs.direct(|_| Some(HANG));
        let mut process = services.start(&job.input("poll-interval", "1h"));
        services.until(|world| world.github.checks.len() == 4);
        process.signal(signal);
        let ended = process.wait();
        assert_eq!((ended.status, &*ended.outputs["conclusion"]), (Some(1), "cancelled"));
        let world = services.world();
        assert!(world.runs.all.iter().all(Run::was_cancelled), "{}", ended.log);
        assert!(world.github.checks.iter().all(|check| check.state() == "cancelled"));
    }
}

#[test]
fn a_connection_that_breaks_after_a_creation_makes_nothing_twice() {
    let (services, job) = serve(RULES, "tool/a");
    services.world().faults.once(Azure, "POST builds", Fault::LoseReply);
    services.world().faults.once(GitHub, "POST check-runs", Fault::LoseReply);
    assert_eq!(services.run(&job).status, Some(0));
    let world = services.world();
    assert_eq!((world.runs.all.len(), world.github.checks.len()), (1, 2));
}

#[test]
fn each_credential_goes_to_its_own_origin_and_long_logs_show_their_end() {
    let (services, job) = serve(THREE_SYSTEMS, "src/a");
    services.world().runs.direct(|_| Some(FAIL));
    for pipeline in ["1", JOB, WORKFLOW] {
        services.world().runs.steps.insert(pipeline.into(), super::details::failing_steps());
    }
    let job = job.with_oidc().with_app();
    assert_eq!(services.run(&job).status, Some(1));
    assert_eq!(gate(&services, &job).summary.matches("\noutput 5000.\n").count(), 3);

    let world = services.world();
    for service in Service::ALL {
        let requests = world.requests(service, "*");
        assert!(!requests.is_empty(), "{service:?}");
        for request in requests {
            let is_azures = request.bearer().is_some_and(|it| world.azure.tokens.contains_key(it));
            let is_jenkins = request.basic().is_some_and(|(_, it)| it == jenkins::TOKEN);
            let is_signed = request.header("authorization").is_some();
            assert_eq!((is_azures, is_jenkins), (service == Azure, service == Jenkins));
            assert_eq!(is_signed, !matches!(service, Entra | Service::Storage));
        }
    }
}

#[test]
fn a_redirect_within_github_is_followed_with_the_token() {
    let (services, job) = serve(RULES, "tool/a");
    for (pattern, status, path) in
        [("GET pulls/1", 301, "pulls/1"), ("POST check-runs", 307, "check-runs")]
    {
        let moved = Reply::redirect(status, format!("/repos/acme/widgets/{path}?moved"));
        services.world().faults.once(GitHub, pattern, Fault::Refuse(moved));
    }
    assert_eq!(services.run(&job).status, Some(0));
    let world = services.world();
    let followed = world.log.iter().filter(|it| it.request.query("moved").is_some());
    assert_eq!(Vec::from_iter(followed.map(|it| it.served)), [Some(200), Some(201)]);
}

#[test]
fn a_redirect_to_another_origin_takes_no_credential_along() {
    for (service, pattern) in [
        (GitHub, "GET pulls/1"),
        (GitHub, "POST check-runs"),
        (Azure, "*"),
        (Entra, "*"),
        (Jenkins, "*"),
    ] {
        let (services, job) = serve(THREE_SYSTEMS, "src/a");
        let elsewhere =
            Reply::redirect(307, format!("{}/x", services.world().origin(Service::Storage)));
        services.world().faults.always(service, pattern, Fault::Refuse(elsewhere));
        assert_eq!(services.run(&job.with_oidc()).status, Some(2), "{service:?} {pattern}");
        for request in services.world().requests(Service::Storage, "*") {
            assert!(request.header("authorization").is_none() && request.body.is_empty());
        }
    }
}

#[test]
fn the_runners_proxy_is_used_except_for_what_no_proxy_names() {
    let (services, job) = serve(RULES, "tool/a");
    // Azure's listener plays the proxy, for an address at which Azure does not answer.
    let [proxy, storage] =
        [Azure, Service::Storage].map(|it| services.world().origin(it).to_owned());
    let behind_proxy = storage.replace("127.0.0.1", "localhost");
    let project = services.world().project_url().replace(&proxy, &behind_proxy);
    let job = job.input("azure-devops-project-url", &project);
    let ended = services.run(&job.variable("HTTP_PROXY", &proxy).variable("NO_PROXY", "127.0.0.1"));
    assert_eq!(ended.status, Some(0), "{}", ended.log);
    assert!(services.world().requests(Service::Storage, "*").is_empty());
}

#[test]
fn an_extra_certificate_file_that_cannot_be_read_is_an_error() {
    let (services, job) = serve(RULES, "tool/a");
    let ended = services.run(&job.variable("SSL_CERT_FILE", "no-such.pem"));
    assert_eq!(ended.status, Some(2));
    says(&ended.log, &["SSL_CERT_FILE"]);
}

#[test]
fn no_file_name_or_message_can_give_the_runner_a_command_or_an_output() {
    const TEXT: &str = "x\n::notice::a\r  ::notice::b ##[notice]c\nconclusion=success";
    let (services, job) = serve(RULES, &format!("tool/{TEXT}"));
    services.world().faults.once(Azure, "POST builds", refusal(400, TEXT));
    let refused = services.run(&job);
    services.world().faults.always(Azure, "GET builds", refusal(400, TEXT));
    let unable = services.run(&job.rerun());
    for ended in [refused, unable] {
        assert_eq!(ended.outputs["conclusion"], "failure");
        assert!(ended.log.starts_with("::add-mask::"));
        says(&ended.log, &[&format!("::add-mask::{PAT}\n"), "notice::a"]);
        omits(&ended.log, &["##["]);
        let mut lines = ended.log.split(['\r', '\n']);
        assert!(!lines.any(|line| line.trim_start().starts_with("::notice")), "{}", ended.log);
        assert_eq!(output(&ended, "plan")["components"][0]["files"][0], format!("tool/{TEXT}"));
    }
}
