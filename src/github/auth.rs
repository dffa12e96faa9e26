//! Who we are to GitHub: a token, or an App that mints its own.

use std::cell::Cell;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeyPair;
use aws_lc_rs::signature::RSA_PKCS1_SHA256;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use secrecy::SecretString;
use serde_json::json;

use crate::error::{Error, Result};
use crate::net::{Net, Renewed, bearer};

pub enum GitHubCredential {
    /// Enough to read a public repository.
    Anonymous,
    /// `source` names the input or variable that it came from.
    Token {
        source: &'static str,
        header: SecretString,
    },
    App(Box<AppCredential>),
}

pub struct AppCredential {
    /// The App's id or client id.
    pub(super) issuer: String,
    key: KeyPair,
    pub(super) token: Renewed,
    pub(super) id: Cell<Option<u64>>,
}

impl GitHubCredential {
    pub fn token(net: &Net, source: &'static str, token: &str) -> Result<Self> {
        let header = bearer(net, token);
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Input(format!(
                "{source} is not a token; paste it again, on one line"
            )));
        }
        Ok(Self::Token { source, header })
    }

    pub fn app(net: &Net, issuer: &str, key: &str) -> Result<Self> {
        // A key that passed through a one-line field has its line breaks spelled out.
        let pem = key.replace("\\n", "\n");
        net.log.mask(&pem);
        let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => KeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => KeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| {
            Error::Input("`app-private-key` is not an RSA key; paste the whole .pem file, with its BEGIN and END lines".into())
        })?;
        Ok(Self::App(Box::new(AppCredential {
            issuer: issuer.to_owned(),
            key,
            token: Renewed::default(),
            id: Cell::new(None),
        })))
    }

    pub(super) fn source(&self) -> &'static str {
        match self {
            Self::Anonymous => "a request without GH_TOKEN or GITHUB_TOKEN",
            Self::Token { source, .. } => source,
            Self::App(_) => "`app-id` and `app-private-key`",
        }
    }
}

impl AppCredential {
    /// `now` is on GitHub's clock. octocrab's own function reads the system's, and takes no client id.
    pub(super) fn jwt(&self, now: Timestamp) -> Result<String> {
        // Dated back a minute, for clocks that differ.
        let now = now.as_second();
        let claims = json!({ "iss": self.issuer, "iat": now - 60, "exp": now + 540 });
        let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| Error::Input("`app-private-key` cannot sign; make a new key".into()))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
