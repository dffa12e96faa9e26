//! Signing in, staying signed in, and keeping secrets.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::story::*;
use crate::fakes::{
    azure::{ENTRA_TOKEN, PAT},
    github::tokens::{self, APP},
};

fn refused_requests(s: &Story) -> usize {
    s.world().log.iter().filter(|it| matches!(it.served, Some(203 | 400 | 401))).count()
}

#[test]
fn an_entra_token_is_sent_as_a_bearer() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]).input("azure-devops-token", ENTRA_TOKEN), PASSED).await;
    });
}

#[test]
fn oidc_and_app_tokens_are_renewed_in_time_through_20_hours_and_each_is_masked() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(hours(20))]);
        let job = s.open(&["core/a"]).with_oidc().with_app();
        let ended = s.ends(&job.input("wait", "23h").input("poll-interval", "5m"), PASSED).await;
        assert_eq!((refused_requests(s), s.gate().app), (0, APP));
        for minted in [s.count(Entra, "POST token"), s.count(GitHub, "POST access_tokens")] {
            assert!((20..=26).contains(&minted), "{minted}");
        }
        let world = s.world();
        for token in world.log.iter().filter_map(|it| it.request.bearer()) {
            says(&ended.log, &[&format!("::add-mask::{token}\n")]);
        }
    });
}

#[test]
fn a_token_that_is_revoked_early_is_replaced() {
    play(RULES, async |s| {
        s.script(1, &[PASS.after(minutes(3))]);
        let job = s.begin(&s.open(&["core/a"]).with_oidc().with_app()).await;
        let now = s.now();
        s.world().azure.tokens.values_mut().for_each(|expiry| *expiry = now);
        s.world().github.tokens.values_mut().for_each(|grant| grant.expires_at = now);
        job.ends(PASSED).await;
    });
}

#[test]
fn a_renewal_outlasts_an_outage_of_the_sign_in_service() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(70))]);
        let job = s.begin(&s.open(&["tool/a"]).with_oidc()).await;
        s.always(Entra, "*", outage());
        s.sleep(minutes(58)).await;
        s.mend();
        job.ends(PASSED).await;
    });
}

#[test]
fn the_apps_key_may_be_pkcs8_or_have_its_line_breaks_spelled_out() {
    for key in [tokens::app_key_as_pkcs8(), tokens::app_key().replace('\n', "\\n")] {
        play(RULES, async |s| {
            s.ends(&s.open(&["tool/a"]).with_app().input("app-private-key", &key), PASSED).await;
        });
    }
}

#[test]
fn a_refused_azure_token_is_named_even_behind_a_sign_in_page() {
    for sign_in_page in [false, true] {
        play(RULES, async |s| {
            s.world().azure.sign_in_page = sign_in_page;
            s.ends(&s.open(&["tool/a"]).input("azure-devops-token", "expired0token"), UNABLE).await;
            says(&s.gate().summary, &["`azure-devops-token`"]);
            assert_eq!(s.count(Azure, "*"), 1);
        });
    }
}

#[test]
fn a_token_that_expires_during_the_wait_ends_the_gate() {
    play(RULES, async |s| {
        s.script(3, &[HANG]);
        let expiry = s.now() + minutes(5);
        s.world().azure.tokens.insert(ENTRA_TOKEN.into(), expiry);
        s.ends(&s.open(&["tool/a"]).input("azure-devops-token", ENTRA_TOKEN), UNABLE).await;
        says(&s.gate().summary, &["`azure-devops-token`"]);
    });
}

#[test]
fn a_refused_oidc_exchange_shows_entras_reason_and_the_subject_to_trust() {
    play(RULES, async |s| {
        s.ends(&s.open(&["tool/a"]).with_oidc().input("azure-client-id", "other"), UNABLE).await;
        let subject = "repo:acme/widgets:pull_request";
        says(&s.gate().summary, &["`azure-client-id`", "AADSTS700016", subject]);
    });
}

#[test]
fn oidc_without_its_permission_names_the_permission() {
    play(RULES, async |s| {
        let job = s.open(&["tool/a"]).with_oidc().variable("ACTIONS_ID_TOKEN_REQUEST_URL", "");
        s.ends(&job, UNABLE).await;
        says(&s.gate().summary, &["id-token: write"]);
    });
}

#[test]
fn a_refused_github_credential_is_named_by_its_input() {
    play(RULES, async |s| {
        let job = s.open(&["tool/a"]);
        for (job, name) in [
            (job.clone(), "github-token"),
            (job.clone().with_app(), "app-id"),
            (job.with_app(), "app-private-key"),
        ] {
            let ended = s.run(&job.input(name, "1234567")).await;
            assert_eq!(ended.status, Some(2));
            says(&ended.log, &[&format!("`{name}`")]);
        }
    });
}

#[test]
fn our_secrets_are_removed_from_whatever_azure_echoes() {
    play(RULES, async |s| {
        let job = s.open(&["app/a", "tool/a"]);
        let secrets = [PAT.to_owned(), BASE64_STANDARD.encode(format!(":{PAT}")), job.token()];
        let echo = format!("echoed {}", secrets.join(" "));
        let mut step = Step::new(&echo, &echo, &echo, &echo);
        let place = serde_json::json!({"sourcepath": "tool/a"});
        step.issues = vec![serde_json::json!({"type": "error", "message": echo, "data": place})];
        s.world().runs.steps.insert("3".into(), vec![step]);
        s.script(3, &[FAIL]);
        s.world().faults.choose(move |_, request| {
            (request.json()["definition"]["id"] == 2).then(|| refusal(400, &echo))
        });
        let ended = s.ends(&job, FAILED).await;
        says(&s.check("app").summary, &["echoed *** *** ***"]);
        says(&s.check("tool").summary, &["echoed *** *** ***"]);

        let secrets = secrets.each_ref().map(String::as_str);
        let printed = ended.log.lines().filter(|line| !line.starts_with("::add-mask::"));
        omits(&String::from_iter(printed), &secrets);
        omits(&format!("{} {:?}", ended.summary, ended.outputs), &secrets);
        for request in s.world().requests(GitHub, "*") {
            omits(&String::from_utf8_lossy(&request.body), &secrets);
        }
    });
}

#[test]
fn a_refused_renewal_is_no_failure_while_the_token_in_hand_is_good() {
    play(RULES, async |s| {
        s.script(3, &[PASS.after(minutes(70))]);
        let job = s.begin(&s.open(&["tool/a"]).with_oidc()).await;
        s.once(Entra, "*", refusal(400, "temporarily_unavailable"));
        job.ends(PASSED).await;
    });
}

#[test]
fn an_apps_sweep_knows_its_gates_although_the_installation_names_no_app() {
    play(RULES, async |s| {
        let bare = Reply::json(200, serde_json::json!({"id": 31}));
        s.always(GitHub, "GET installation", Fault::Replace(bare));
        s.script(3, &[PASS.after(minutes(5))]);
        s.ends(&detached(s.open(&["tool/a"])).with_app(), DETACHED).await;
        s.sleep(minutes(15)).await;
        let sweep = s.world().on_sweep().with_app();
        s.run(&sweep).await;
        assert_eq!(s.gate().state(), "success");
    });
}
