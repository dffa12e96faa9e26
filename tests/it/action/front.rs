//! What can stand between the binary and a fake: TLS from a private authority, and a proxy.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, crypto::aws_lc_rs::default_provider};
use rustls_pki_types::PrivateKeyDer;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::oneshot,
};
use tokio_rustls::TlsAcceptor;

/// A listener on loopback, until it is dropped.
pub struct Front {
    pub port: u16,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Copy, Debug)]
pub enum Certificate {
    Sound,
    Expired,
    ForAnotherHost,
    /// As `openssl req -x509` makes it: its own authority.
    SelfSigned,
}

impl Front {
    /// Serves `origin` over TLS as `localhost`. Also gives the authority's PEM.
    pub fn tls(origin: &str, kind: Certificate) -> (Self, String) {
        let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        let mut of_authority = params.clone();
        of_authority.distinguished_name.push(DnType::CommonName, "Private authority");
        of_authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(of_authority, KeyPair::generate().unwrap());
        let authority = authority.unwrap();
        match kind {
            Certificate::Expired => params.not_after = rcgen::date_time_ymd(2001, 1, 1),
            Certificate::ForAnotherHost => {
                params = CertificateParams::new(["other.test".to_owned()]).unwrap();
            }
            Certificate::Sound | Certificate::SelfSigned => {}
        }
        let key = KeyPair::generate().unwrap();
        let (certificate, key) = match kind {
            Certificate::SelfSigned => (authority.der().clone(), authority.key()),
            _ => (params.signed_by(&key, &authority).unwrap().der().clone(), &key),
        };
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate], key).unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let address = origin.trim_start_matches("http://").to_owned();
        let front = Self::listen(move |client| {
            let (acceptor, address) = (acceptor.clone(), address.clone());
            async move {
                let mut client = acceptor.accept(client).await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(address).await?).await
            }
        });
        (front, authority.pem())
    }

    /// A proxy that leads every tunnel to `port`, if it is asked with this header. Also gives the
    /// requests that it gets.
    pub fn proxy(port: u16, header: &'static str) -> (Self, Arc<Mutex<Vec<String>>>) {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let front = Self::listen(move |client| {
            let seen = seen.clone();
            async move {
                let mut client = BufReader::new(client);
                let mut head = String::new();
                while client.read_line(&mut head).await? > "\r\n".len() {}
                let is_allowed = head.contains(header);
                seen.lock().unwrap().push(head);
                if !is_allowed {
                    client.write_all(b"HTTP/1.1 407 Who are you\r\n\r\n").await?;
                    return Ok((0, 0));
                }
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
                copy_bidirectional(&mut client, &mut server).await
            }
        });
        (front, requests)
    }

    fn listen<Served>(serve: impl Fn(TcpStream) -> Served + Send + 'static) -> Self
    where
        Served: Future<Output = std::io::Result<(u64, u64)>> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (stop, mut stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
            runtime.unwrap().block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                loop {
                    tokio::select! {
                        Ok((client, _)) = listener.accept() => drop(tokio::spawn(serve(client))),
                        _ = &mut stopped => break,
                    }
                }
            });
        });
        Self { port, _stop: stop }
    }
}
