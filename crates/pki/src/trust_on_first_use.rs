//! Connects to a server whose CA is not known yet, so that a person can be asked whether to trust it.
//!
//! This module has the only client that does not verify its server. That client never leaves the module, and it can
//! only send a GET without credentials.

use crate::certificate::{self, x509};
use crate::crypto_provider::{PROVIDER, verify_handshake_signatures};
use crate::error::Error;
use crate::outbound::{read_body, strict_builder, with_proxy};
use crate::proxy::Proxy;
use crate::token::sha256_hex;
use crate::trust::Trust;
use reqwest::Client;
use rustls::ClientConfig;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const PUBLISHED_CA_PATH: &str = "/.well-known/portcullis-ca.crt";
const MAX_BODY_BYTES: usize = 256 * 1024;
/// This limits how many signatures one server can make us check.
const MAX_CANDIDATES: usize = 32;

/// The SHA-256 hash of a certificate. It is shown as openssl prints it, and parsed in any case, with or without colons.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint(String);

impl FromStr for Fingerprint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let without_label = text.strip_prefix("sha256 fingerprint=").or(text.strip_prefix("sha256:")).unwrap_or(&text);
        let digits = without_label.replace(':', "");
        if !hex::decode(&digits).is_ok_and(|bytes| bytes.len() == 32) {
            return Err("expected a SHA-256 fingerprint: 32 pairs of hex digits, as in 3F:A0:…");
        }
        Ok(Self(digits))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits: Vec<char> = self.0.to_ascii_uppercase().chars().collect();
        let pairs: Vec<String> = digits.chunks(2).map(String::from_iter).collect();
        formatter.write_str(&pairs.join(":"))
    }
}

/// A certificate that the person could choose to trust.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub fingerprint: Fingerprint,
    /// This proves nothing, because whoever made the certificate chose it.
    pub subject: String,
    pub pem: String,
    pub is_authority: bool,
    is_root: bool,
}

impl Candidate {
    /// Returns the certificates in a PEM text, or none if the text is damaged.
    pub fn all_in(pem: &str) -> Vec<Self> {
        certificate::from_pem(pem).unwrap_or_default().iter().filter_map(Self::new).collect()
    }

    fn new(der: &CertificateDer<'_>) -> Option<Self> {
        let parsed = x509::parse(der).ok()?;
        Some(Self {
            fingerprint: Fingerprint(sha256_hex(der)),
            subject: parsed.subject().to_string(),
            pem: certificate::to_pem(std::slice::from_ref(der)),
            is_authority: x509::may_sign(&parsed),
            is_root: x509::is_self_issued(&parsed),
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    Setup(#[from] Error),
    #[error(transparent)]
    Unreachable(#[from] reqwest::Error),
}

pub struct UnverifiedServer {
    origin: String,
    client: Client,
    recorder: Arc<HandshakeRecorder>,
    /// The certificates that the server publishes as its CA.
    published: Vec<Candidate>,
}

impl UnverifiedServer {
    /// `origin` is an https URL without a path. `host` is its host, without the brackets of an IPv6 address.
    pub async fn connect(
        origin: &str,
        host: &str,
        proxy: Option<&Proxy>,
        deadline: Duration,
    ) -> Result<Self, ConnectError> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|error| Error::Tls(rustls::Error::General(error.to_string())))?;
        let recorder = Arc::new(HandshakeRecorder { name, first_handshake: OnceLock::new() });
        let client = unverified_client(recorder.clone(), proxy, deadline)?;
        let mut server = Self { origin: origin.to_owned(), client, recorder, published: Vec::new() };
        let (_, body) = server.get(PUBLISHED_CA_PATH).await?;
        server.published = Candidate::all_in(&String::from_utf8_lossy(&body));
        Ok(server)
    }

    /// Returns the status and the body at `path`. Anyone on the network path could have forged them.
    pub async fn get(&self, path: &str) -> Result<(u16, Vec<u8>), reqwest::Error> {
        let response = self.client.get(format!("{}{path}", self.origin)).send().await;
        let response = response.map_err(reqwest::Error::without_url)?;
        let status = response.status().as_u16();
        let body = read_body(response, MAX_BODY_BYTES, drop).await.unwrap_or_default();
        Ok((status, body))
    }

    /// Whether the handshake would have succeeded for a client with this CA bundle.
    pub fn is_verified_by(&self, trust: &Trust) -> bool {
        self.recorder.handshake().and_then(|handshake| handshake.verify(trust)).is_ok()
    }

    /// Returns each certificate that the server published or presented, and that is by itself enough to verify it.
    /// Roots come first. If the server's own certificate has a fault, that is the error.
    ///
    /// An impostor can publish the real CA. But the real CA does not verify the impostor, so it is not returned.
    pub fn candidates(&self) -> Result<Vec<Candidate>, rustls::Error> {
        self.recorder.handshake()?.candidates(&self.published)
    }
}

fn unverified_client(
    recorder: Arc<HandshakeRecorder>,
    proxy: Option<&Proxy>,
    deadline: Duration,
) -> Result<Client, Error> {
    let tls = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(recorder)
        .with_no_client_auth();
    Ok(with_proxy(strict_builder(tls, deadline), proxy)?.build()?)
}

/// What is needed to verify a TLS handshake after it has happened.
#[derive(Debug)]
struct Handshake {
    name: ServerName<'static>,
    leaf: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    time: UnixTime,
}

impl Handshake {
    fn verify(&self, trust: &Trust) -> Result<(), rustls::Error> {
        trust.verifier().verify_server_cert(&self.leaf, &self.intermediates, &self.name, &[], self.time).map(drop)
    }

    fn candidates(&self, published: &[Candidate]) -> Result<Vec<Candidate>, rustls::Error> {
        // If the server's own certificate has the wrong name or dates, no choice of CA can help.
        self.verify(&Trust::from_certificates([self.leaf.clone()]))?;

        let presented: Vec<_> = [&self.leaf].into_iter().chain(&self.intermediates).take(MAX_CANDIDATES).collect();
        let mut candidates: Vec<Candidate> = published.iter().take(MAX_CANDIDATES).cloned().collect();
        candidates.extend(presented.into_iter().rev().filter_map(Candidate::new));
        candidates.retain(|candidate| Trust::from_pem(&candidate.pem).is_ok_and(|trust| self.verify(&trust).is_ok()));
        candidates.sort_by_key(|candidate| (!candidate.is_authority, !candidate.is_root));
        Ok(candidates)
    }
}

/// A verifier that records the first handshake. It checks only that the server holds its certificate's private key.
#[derive(Debug)]
struct HandshakeRecorder {
    name: ServerName<'static>,
    first_handshake: OnceLock<Handshake>,
}

impl HandshakeRecorder {
    fn handshake(&self) -> Result<&Handshake, rustls::Error> {
        self.first_handshake.get().ok_or(rustls::Error::NoCertificatesPresented)
    }
}

impl ServerCertVerifier for HandshakeRecorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A different name means that this handshake is with an https proxy. A proxy may be sent a password, so it
        // must not go unverified.
        if *name != self.name {
            return Err(rustls::Error::General("a proxy must be reached by http, not https".to_owned()));
        }
        self.first_handshake.get_or_init(|| Handshake {
            name: self.name.clone(),
            leaf: leaf.clone().into_owned(),
            intermediates: intermediates.iter().map(|der| der.clone().into_owned()).collect(),
            time: now,
        });
        Ok(ServerCertVerified::assertion())
    }

    verify_handshake_signatures!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_certificates::{TestCertificate, days};

    fn offered(
        presented: &[&TestCertificate],
        published: &[&TestCertificate],
        day: i64,
    ) -> Result<Vec<String>, rustls::Error> {
        let pem = |all: &[&TestCertificate]| all.iter().map(|certificate| certificate.pem.as_str()).collect::<String>();
        let mut intermediates = certificate::from_pem(&pem(presented)).unwrap();
        let leaf = intermediates.remove(0);
        let time = x509::unix_time(days(day));
        let handshake = Handshake { name: "a.example".try_into().unwrap(), leaf, intermediates, time };
        let found = handshake.candidates(&Candidate::all_in(&pem(published)))?;
        Ok(found.into_iter().map(|candidate| candidate.pem).collect())
    }

    #[test]
    fn only_what_verifies_the_server_is_offered_and_roots_come_first() {
        let root = TestCertificate::authority("root", None);
        let namesake = TestCertificate::authority("root", None);
        let middle = TestCertificate::authority("middle", Some(&root));
        let leaf = middle.server(&["a.example"]);
        let all = [&root, &middle, &leaf].map(|certificate| certificate.pem.clone());
        assert_eq!(offered(&[&leaf, &middle], &[&namesake, &root], 0).unwrap(), all);
        assert_eq!(offered(&[&leaf, &middle], &[&namesake], 0).unwrap(), all[1..]);
        assert_eq!(offered(&[&leaf, &namesake], &[&root], 0).unwrap(), all[2..]);
        assert!(offered(&[&leaf, &middle], &[&root], 31).is_err());
        assert!(offered(&[&root.server(&["b.example"])], &[&root], 0).is_err());
    }

    #[test]
    fn a_fingerprint_is_read_as_people_paste_it_and_only_whole() {
        let shown = ["3F"; 32].join(":");
        for pasted in [&shown, &"3f".repeat(32), &format!("sha256 Fingerprint={shown}\n"), &format!("SHA256:{shown}")] {
            assert_eq!(pasted.parse::<Fingerprint>().unwrap().to_string(), shown);
        }
        for wrong in ["", "3F:3F", &"3f".repeat(33), &"zz".repeat(32)] {
            assert!(wrong.parse::<Fingerprint>().is_err(), "{wrong}");
        }
    }
}
