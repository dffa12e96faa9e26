//! Who we are to Azure DevOps: a token, or an Entra application that trusts GitHub's OIDC.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::error::{Error, Result};
use crate::net::{Base, Call, Net, Renewed, Service, basic, bearer};
use crate::text::shorten;
use crate::time::{SECOND, later};

/// Azure DevOps, as a resource in Entra.
const SCOPE: &str = "499b84ac-1321-427f-aa17-267ca6975798/.default";

pub enum AzureCredential {
    /// `source` names the input or variable that it came from.
    Token {
        source: &'static str,
        header: SecretString,
    },
    Federated(Box<Federation>),
}

pub struct Federation {
    pub client_id: String,
    /// The authority, and the tenant under it.
    pub tenant: Base,
    /// Where the runner hands out ID tokens, and the header that it wants.
    pub id_token_url: Url,
    pub id_token_header: SecretString,
    pub service: Service,
    pub token: Renewed,
}

impl AzureCredential {
    /// An Entra token is a JWT; anything else is taken for a personal access token.
    pub fn token(net: &Net, source: &'static str, token: &str) -> Self {
        let is_jwt = token.starts_with("eyJ") && token.split('.').count() == 3;
        Self::Token {
            source,
            header: if is_jwt { bearer(net, token) } else { basic(net, "", token) },
        }
    }

    pub(super) async fn header(&self, net: &Net) -> Result<SecretString> {
        match self {
            Self::Token { header, .. } => Ok(header.clone()),
            Self::Federated(federation) => {
                federation.token.header(net, federation.exchange(net)).await
            }
        }
    }

    /// The token, if we can get another.
    pub(super) fn renewable(&self) -> Option<&Renewed> {
        match self {
            Self::Token { .. } => None,
            Self::Federated(federation) => Some(&federation.token),
        }
    }

    pub(super) fn refusal(&self, detail: &str) -> Error {
        Error::Credential(match self {
            Self::Token { source, .. } => format!(
                "Azure DevOps refused {source} ({detail}); give it an unexpired token of this organisation with the scope Build (read and execute)"
            ),
            Self::Federated(_) => format!(
                "Azure DevOps refused the application in `azure-client-id` ({detail}); add it to the organisation and the project"
            ),
        })
    }
}

impl Federation {
    /// An ID token lasts five minutes, so each exchange asks for a new one.
    async fn exchange(&self, net: &Net) -> Result<(String, Timestamp)> {
        let call = Call::get(self.id_token_url.clone())
            .query("audience", "api://AzureADTokenExchange")
            .header("authorization", self.id_token_header.expose_secret())
            .yielding_secret();
        let reply = self.service.send(&call).await?;
        let body = reply.value();
        let Some(id_token) = body["value"].as_str() else {
            return Err(failure(
                reply.status,
                format!(
                    "GitHub gave no ID token for `azure-client-id` (status {}); the job needs the permission `id-token: write`",
                    reply.status
                ),
            ));
        };
        net.log.mask(id_token);
        let call = Call::post(self.tenant.at("oauth2/v2.0/token")).form([
            ("grant_type", "client_credentials"),
            ("client_id", &self.client_id),
            ("scope", SCOPE),
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", id_token),
        ]);
        let reply = self.service.send(&call.yielding_secret()).await?;
        let body = reply.value();
        let Some(token) = body["access_token"].as_str() else {
            let reason =
                net.log.redact(body["error_description"].as_str().unwrap_or("no reason given"));
            return Err(failure(
                reply.status,
                format!(
                    "Entra refused `azure-client-id` and `azure-tenant-id` ({}); its federated credential must trust the subject {}",
                    shorten(reason.lines().next().unwrap_or_default(), 400),
                    subject(id_token).unwrap_or_default()
                ),
            ));
        };
        let life = body["expires_in"].as_u64().and_then(|seconds| seconds.try_into().ok());
        Ok((token.to_owned(), later(net.now(), SECOND * life.unwrap_or(600))))
    }
}

/// A 200 without a token is a page that stands in for the service.
fn failure(status: u16, message: String) -> Error {
    if matches!(status, 200 | 408 | 500..) {
        Error::Unavailable(message)
    } else {
        Error::Credential(message)
    }
}

fn subject(jwt: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["sub"].as_str()?.to_owned())
}
