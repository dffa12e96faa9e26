//! Credentials as they are sent, and a token that is renewed as it ages.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::shared::Net;
use crate::error::Result;
use crate::time::{MINUTE, between, earlier, later};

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
pub struct Renewed(Mutex<Option<Held>>);

struct Held {
    header: SecretString,
    renew_at: Timestamp,
    expires: Timestamp,
}

impl Renewed {
    /// The `Authorization` header. `mint` gives a new token and its expiry, for one caller at a time.
    pub async fn header(
        &self,
        net: &Net,
        mint: impl Future<Output = Result<(String, Timestamp)>>,
    ) -> Result<SecretString> {
        let mut held = self.0.lock().await;
        if let Some(held) = held.as_ref().filter(|held| net.now() < held.renew_at) {
            return Ok(held.header.clone());
        }
        match (mint.await, held.as_mut().filter(|held| net.now() < held.expires)) {
            (Ok((token, expires)), _) => {
                let margin = (between(net.now(), expires) / 2).min(10 * MINUTE);
                let header = bearer(net, &token);
                let renew_at = earlier(expires, margin);
                Ok(held.insert(Held { header, renew_at, expires }).header.clone())
            }
            (Err(error), Some(still_valid)) => {
                net.warn_of("renew a token", &error);
                still_valid.renew_at = later(net.now(), MINUTE).min(still_valid.expires);
                Ok(still_valid.header.clone())
            }
            (Err(error), None) => Err(error),
        }
    }

    /// Forgets a token that was turned away, unless it has been replaced already.
    pub async fn discard(&self, refused: &SecretString) {
        self.0.lock().await.take_if(|held| held.header.expose_secret() == refused.expose_secret());
    }
}
