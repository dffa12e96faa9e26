//! The certificate authorities that are trusted, and what went wrong in a handshake, in plain words.

use std::path::PathBuf;

use rustls::{CertificateError, RootCertStore};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use crate::text::{decode, quoted};

const VARIABLE: &str = "SSL_CERT_FILE";

/// The text of the file that `SSL_CERT_FILE` names, which is known to hold a certificate.
#[derive(Default)]
pub struct ExtraAuthorities(String);

impl ExtraAuthorities {
    /// The TLS library would pass over a useless file in silence, and blame the server later.
    pub fn from_environment() -> Result<Self, String> {
        let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
            return Ok(Self::default());
        };
        let path = PathBuf::from(path);
        let name = format!("{VARIABLE} ({})", quoted(&path.to_string_lossy()));
        let bytes =
            std::fs::read(&path).map_err(|error| format!("{name} cannot be read: {error}"))?;
        let file = Self(decode(&bytes).0.into_owned());
        if file.certificates().next().is_none() {
            return Err(format!(
                "{name} holds no certificate; give it a PEM file, with its BEGIN CERTIFICATE and END CERTIFICATE lines (`openssl x509 -inform der -in FILE` makes one of a binary file)"
            ));
        }
        Ok(file)
    }

    fn certificates(&self) -> impl Iterator<Item = CertificateDer<'static>> {
        let all = CertificateDer::pem_slice_iter(self.0.as_bytes()).flatten();
        all.filter(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok())
    }

    /// With Mozilla's, since the image has no certificate store of its own.
    pub fn with_public_ones(&self) -> impl Iterator<Item = reqwest::Certificate> {
        let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned();
        public.chain(self.certificates()).filter_map(|it| reqwest::Certificate::from_der(&it).ok())
    }
}

/// The library's own text for these errors is the name of a Rust value.
pub fn describe(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(error) => {
            format!("the server's certificate {}", describe_certificate(error))
        }
        rustls::Error::InvalidMessage(_) => {
            "the server does not speak TLS; check the address's scheme and port".to_owned()
        }
        rustls::Error::AlertReceived(alert) => format!(
            "the server broke off the TLS connection with alert {}; it must offer TLS 1.2 or later, and ask for no client certificate",
            u8::from(*alert)
        ),
        _ => "the TLS connection failed; the server must offer TLS 1.2 or later".to_owned(),
    }
}

fn describe_certificate(error: &CertificateError) -> String {
    use CertificateError::*;
    let name_it = format!("name your certificate authority's PEM file in {VARIABLE}");
    match error {
        UnknownIssuer | BadSignature => format!("is from an unknown authority; {name_it}"),
        Expired | ExpiredContext { .. } => "has expired; renew it".to_owned(),
        NotValidYet | NotValidYetContext { .. } => {
            "is not valid yet; check this machine's clock".to_owned()
        }
        NotValidForName | NotValidForNameContext { .. } => {
            "is for another host name; use a name from its subject alternative names".to_owned()
        }
        Revoked => "has been revoked; replace it".to_owned(),
        Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) => {
            format!(
                "is self-signed and marked as an authority's, which a server's may not be; issue one with `CA:FALSE`, and {name_it}"
            )
        }
        _ => format!(
            "cannot be verified; it must be an X.509 version 3 certificate for servers, and if it is your own, {name_it}"
        ),
    }
}
