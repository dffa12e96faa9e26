//! The real binary's first contact with a service: TLS, proxies and the request log.

use tempfile::NamedTempFile;

use super::{
    front::{Certificate, Front},
    other_systems::WORKFLOW,
    process::{THREE_SYSTEMS, serve},
    story::*,
};
use crate::fakes::{azure::PAT, loopback::Loopback};

/// The job, with Azure at this origin.
fn with_azure_at(services: &Loopback, job: Job, origin: &str) -> Job {
    let world = services.world();
    job.input("azure-devops-project-url", &world.project_url().replace(world.origin(Azure), origin))
}

fn behind_tls(kind: Certificate) -> (Loopback, Job, Front, String) {
    let (services, job) = serve(RULES, "tool/a");
    let (front, authority) = Front::tls(services.world().origin(Azure), kind);
    let job = with_azure_at(&services, job, &format!("https://localhost:{}", front.port));
    (services, job, front, authority)
}

fn run_trusting(services: &Loopback, job: Job, file: impl AsRef<[u8]>) -> Ended {
    let saved = NamedTempFile::new().unwrap();
    std::fs::write(&saved, file).unwrap();
    services.run(&job.variable("SSL_CERT_FILE", saved.path().to_str().unwrap()))
}

#[test]
fn a_private_authority_is_trusted_however_its_file_was_saved() {
    let (services, job, _front, pem) = behind_tls(Certificate::Sound);
    let windows = format!("\u{feff}{}", pem.replace("\r\n", "\n").replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let annotated = format!("subject=CN = Private authority\n{}", pem.trim_end());
    for file in [pem.as_bytes(), windows.as_bytes(), &utf16, annotated.as_bytes()] {
        let ended = run_trusting(&services, job.clone(), file);
        assert_eq!(ended.status, Some(0), "{}", ended.log);
    }
}

#[test]
fn an_unknown_authority_ends_the_gate_at_the_first_try_and_names_the_variable() {
    let (services, job, _front, _) = behind_tls(Certificate::Sound);
    let ended = services.run(&job.variable("RUNNER_DEBUG", "1"));
    assert_eq!((ended.status, &*ended.outputs["conclusion"]), (Some(2), "failure"));
    says(&ended.summary, &["unknown authority", "SSL_CERT_FILE"]);
    assert!(ended.log.matches("failed in").count() <= 2, "{}", ended.log);
    assert!(services.world().requests(Azure, "*").is_empty());
}

#[test]
fn what_is_wrong_with_a_certificate_is_said_in_plain_words() {
    for (kind, words) in [
        (Certificate::Expired, "has expired"),
        (Certificate::ForAnotherHost, "another host name"),
        (Certificate::SelfSigned, "self-signed"),
    ] {
        let (services, job, _front, pem) = behind_tls(kind);
        let ended = run_trusting(&services, job, pem);
        assert_eq!(ended.status, Some(2), "{kind:?}");
        says(&ended.summary, &[words]);
        omits(&ended.log, &["Other(", "CaUsedAsEndEntity", "DnsName", "UnixTime"]);
    }
}

#[test]
fn a_certificate_file_without_a_certificate_is_an_error() {
    let (services, job) = serve(RULES, "tool/a");
    let damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for file in [&b""[..], b"<html>Sign in</html>", b"\x30\x82\x01\xff", damaged] {
        let ended = run_trusting(&services, job.clone(), file);
        assert_eq!(ended.status, Some(2));
        says(&ended.log, &["SSL_CERT_FILE", "holds no certificate"]);
    }
}

#[test]
fn tls_is_tunnelled_through_a_proxy_that_sees_its_own_password_and_no_token() {
    let (services, job, front, pem) = behind_tls(Certificate::Sound);
    // The header is the user `me` with the password `open-sesame`.
    let (proxy, requests) = Front::proxy(front.port, "Basic bWU6b3Blbi1zZXNhbWU=");
    let through = |user: &str| {
        let address = format!("http://{user}@127.0.0.1:{}", proxy.port);
        run_trusting(&services, job.clone().variable("HTTPS_PROXY", &address), &pem)
    };
    let ended = through("me:open-sesame");
    assert_eq!(ended.status, Some(0), "{}", ended.log);
    let heads = requests.lock().unwrap().concat();
    says(&heads, &[&format!("CONNECT localhost:{} ", front.port)]);
    omits(&heads, &["_apis", "\nauthorization"]);

    let refused = through("me:wrong-password");
    assert_eq!(refused.status, Some(2));
    says(&refused.log, &["HTTPS_PROXY", "proxy authorization required"]);
    omits(&refused.log, &["wrong-password"]);
}

#[test]
fn a_debug_run_logs_each_request_and_the_start_of_a_bad_reply() {
    let (services, job) = serve(RULES, "tool/a");
    omits(&services.run(&job).log, &["_apis", " ms"]);
    let mut world = services.world();
    world.log.clear();
    let echo =
        Reply::text(500, format!("no disk for {PAT}\n::notice::x")).header("activityid", "a-17");
    world.faults.once(Azure, "GET builds", Fault::Refuse(echo));
    world.faults.once(Azure, "GET timeline", Fault::Refuse(Reply::json(200, [["odd shape"]])));
    world.faults.once(GitHub, "GET pulls/*", Fault::LoseRequest);
    drop(world);
    let log = services.run(&job.rerun().variable("RUNNER_DEBUG", "1")).log;
    says(&log, &["api-version=7.1 500 in ", " ms, request id a-17\n  reply: no disk for ***\\n::"]);
    says(&log, &["/pulls/1 failed in ", "reply: [[\"odd shape\"]]", "/check-runs 201 in "]);
    omits(&log, &["struct", "Timeline"]);
    let logged = log.lines().filter(|line| line.contains(" http://") && line.contains(" ms"));
    assert_eq!(logged.count(), services.world().log.len());
}

#[test]
fn the_request_log_shows_no_token_and_no_signed_address() {
    let (services, job) = serve(THREE_SYSTEMS, "src/a");
    let mut world = services.world();
    world.runs.script(WORKFLOW, &[FAIL]);
    for (service, pattern) in [(Entra, "*"), (GitHub, "POST access_tokens"), (GitHub, "GET token")]
    {
        let cut_short = Reply::bytes(200, "application/json", r#"{"token": "not-masked-yet"#);
        world.faults.once(service, pattern, Fault::Refuse(cut_short));
    }
    drop(world);
    let log = services.run(&job.with_oidc().with_app().variable("RUNNER_DEBUG", "1")).log;
    let shown = String::from_iter(log.lines().filter(|line| !line.starts_with("::add-mask::")));
    says(&shown, &["/oauth2/v2.0/token 200", "/access_tokens 201", "/logs/"]);
    omits(&shown, &["not-masked-yet", "sig="]);
    let world = services.world();
    omits(&shown, &Vec::from_iter(world.log.iter().filter_map(|it| it.request.bearer())));
}
