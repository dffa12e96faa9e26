//! Credentials as they are sent, and a token that is renewed as it ages.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::Net;
use crate::error::Result;
use crate::time::{MINUTE, between, earlier};

pub fn bearer(net: &Net, token: &str) -> SecretString {
    net.log.mask(token);
    format!("Bearer {token}").into()
}

pub fn basic(net: &Net, user: &str, password: &str) -> SecretString {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    net.log.mask(password);
    net.log.mask(&encoded);
    format!("Basic {encoded}").into()
}

#[derive(Default)]
pub struct Renewed(Mutex<Option<(SecretString, Timestamp)>>);

impl Renewed {
    /// The `Authorization` header. `mint` gives a new token and its expiry, for one caller at a time.
    pub async fn header(
        &self,
        net: &Net,
        mint: impl Future<Output = Result<(String, Timestamp)>>,
    ) -> Result<SecretString> {
        let mut held = self.0.lock().await;
        if let Some((header, _)) = held.as_ref().filter(|(_, renew_at)| net.now() < *renew_at) {
            return Ok(header.clone());
        }
        let (token, expires) = mint.await?;
        let margin = (between(net.now(), expires) / 2).min(10 * MINUTE);
        Ok(held.insert((bearer(net, &token), earlier(expires, margin))).0.clone())
    }

    /// Forgets a token that was turned away, unless it has been replaced already.
    pub async fn discard(&self, refused: &SecretString) {
        let is_it =
            |(header, _): &mut (SecretString, _)| header.expose_secret() == refused.expose_secret();
        self.0.lock().await.take_if(is_it);
    }
}
