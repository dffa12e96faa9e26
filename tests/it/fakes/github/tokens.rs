//! Job tokens, App tokens and OIDC tokens.

use std::{sync::LazyLock, time::Duration};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        REPOSITORY, World,
        wire::{Reply, Request, digest, whole_seconds},
    },
    error, not_found,
};

/// The App behind `GITHUB_TOKEN`.
pub const ACTIONS_APP: u64 = 15368;
/// The App whose key is [`app_key`].
pub const APP: u64 = 4242;
/// Reads, as for `plan --pr`.
pub const PERSONAL_TOKEN: &str = "ghp_personal0token";
pub const ID_REQUEST_TOKEN: &str = "id0request0token";
const INSTALLATION: u64 = 31;

#[derive(Clone, Copy, Debug)]
pub struct Grant {
    pub app: u64,
    /// The workflow run that a `GITHUB_TOKEN` belongs to.
    pub run_id: Option<u64>,
    pub may_write: bool,
    /// Whether the `statuses` permission is listed. Without it they cannot even be read.
    pub has_statuses: bool,
    pub expires_at: Timestamp,
}

impl Grant {
    pub const PERSONAL: Self = Self {
        app: 0,
        run_id: None,
        may_write: false,
        has_statuses: true,
        expires_at: Timestamp::MAX,
    };
}

/// Made afresh, so that the repository holds no private key.
static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

/// The App's private key as GitHub hands it out: PKCS#1.
pub fn app_key() -> String {
    const PKCS8_HEADER: usize = 26;
    let pkcs8 = KEY.as_der().unwrap();
    pem("RSA PRIVATE KEY", &pkcs8.as_ref()[PKCS8_HEADER..])
}

pub fn app_key_as_pkcs8() -> String {
    pem("PRIVATE KEY", KEY.as_der().unwrap().as_ref())
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(48).map(|it| BASE64_STANDARD.encode(it)).collect();
    let body = lines.join("\n");
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

/// What a JWT claims, without checking its signature.
pub fn claims(jwt: &str) -> Option<Value> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?;
    serde_json::from_slice(&payload).ok()
}

impl World {
    pub(super) fn grant(&self, request: &Request) -> Option<Grant> {
        let grant = self.github.tokens.get(request.bearer()?)?;
        (self.now < grant.expires_at).then_some(*grant)
    }

    fn signed_by_app(&self, request: &Request) -> Option<()> {
        let jwt = request.bearer()?;
        let (signed, signature) = jwt.rsplit_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key())
            .verify(signed.as_bytes(), &signature)
            .ok()?;
        let (claims, now) = (claims(jwt)?, self.github_time(self.now).as_second());
        let valid = claims["iss"].to_string().trim_matches('"') == APP.to_string()
            && claims["iat"].as_i64()? <= now
            && (now + 1..=now + 600).contains(&claims["exp"].as_i64()?);
        valid.then_some(())
    }

    pub(super) fn installation(&self, request: &Request) -> Reply {
        match self.signed_by_app(request) {
            Some(()) => Reply::json(200, json!({"id": INSTALLATION, "app_id": APP})),
            None => error(401, "A JSON web token could not be decoded"),
        }
    }

    pub(super) fn issue_app_token(&mut self, request: &Request, installation: &str) -> Reply {
        if self.signed_by_app(request).is_none() {
            return error(401, "A JSON web token could not be decoded");
        }
        if installation != INSTALLATION.to_string() {
            return not_found();
        }
        let token = format!("ghs_app{}", digest(self.github.tokens.len()));
        let expires_at = whole_seconds(self.now + self.github.app_token_life);
        let grant =
            Grant { app: APP, run_id: None, may_write: true, has_statuses: true, expires_at };
        self.github.tokens.insert(token.clone(), grant);
        Reply::json(201, json!({"token": token, "expires_at": self.github_time(expires_at)}))
    }

    pub(super) fn issue_id_token(&self, request: &Request) -> Reply {
        if request.bearer() != Some(ID_REQUEST_TOKEN) {
            return error(401, "Bad credentials");
        }
        let claims = json!({
            "sub": format!("repo:{REPOSITORY}:pull_request"),
            "aud": request.query("audience"),
            "exp": (self.now + Duration::from_secs(300)).as_second(),
        });
        let [header, payload] = [json!({"alg": "RS256"}), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let jwt = format!("{header}.{payload}.{}", digest(&payload));
        Reply::json(200, json!({"value": jwt}))
    }
}
