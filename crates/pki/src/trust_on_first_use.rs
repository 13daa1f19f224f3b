//! Meets a server whose authority is not known yet, so that a person can be asked whether to trust it.
//!
//! The one client that verifies nothing stays in here, and can only GET a path without credentials.

use crate::certificate::{self, parse};
use crate::outbound::read_body;
use crate::proxy::Proxy;
use crate::tls::{PROVIDER, verify_handshake_signatures};
use crate::token::sha256_hex;
use crate::trust::may_sign;
use crate::{Error, Trust};
use reqwest::{Client, redirect};
use rustls::ClientConfig;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const PUBLISHED_PATH: &str = "/.well-known/portcullis-ca.crt";
const MAX_BODY_BYTES: usize = 256 * 1024;
/// Bounds the signatures that one server can make us check.
const MAX_CANDIDATES: usize = 32;

/// The SHA-256 of a certificate. It is shown as openssl prints it, and read in any case, with or without colons.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint(String);

impl FromStr for Fingerprint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let labels = ["sha256 fingerprint=", "sha256:"];
        let digits = labels.iter().find_map(|label| text.strip_prefix(label)).unwrap_or(&text).replace(':', "");
        let is_whole = hex::decode(&digits).is_ok_and(|bytes| bytes.len() == 32);
        is_whole.then_some(Self(digits)).ok_or("expected a SHA-256 fingerprint: 32 pairs of hex digits, as in 3F:A0:…")
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits: Vec<char> = self.0.to_ascii_uppercase().chars().collect();
        formatter.write_str(&digits.chunks(2).map(String::from_iter).collect::<Vec<_>>().join(":"))
    }
}

/// One certificate that could be trusted.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub fingerprint: Fingerprint,
    /// Chosen by whoever made the certificate.
    pub subject: String,
    pub pem: String,
    pub is_authority: bool,
    is_root: bool,
}

impl Candidate {
    pub fn all_in(pem: &str) -> Vec<Self> {
        certificate::from_pem(pem).unwrap_or_default().iter().filter_map(Self::new).collect()
    }

    fn new(der: &CertificateDer<'_>) -> Option<Self> {
        let parsed = parse(der).ok()?;
        Some(Self {
            fingerprint: Fingerprint(sha256_hex(der)),
            subject: parsed.subject().to_string(),
            pem: certificate::to_pem(std::slice::from_ref(der)),
            is_authority: may_sign(&parsed),
            is_root: parsed.subject() == parsed.issuer(),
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
    witness: Arc<Witness>,
    published: Vec<Candidate>,
}

impl UnverifiedServer {
    /// `origin` is an https URL without a path, and `host` is its host without brackets.
    pub async fn connect(
        origin: &str,
        host: &str,
        proxy: Option<&Proxy>,
        deadline: Duration,
    ) -> Result<Self, ConnectError> {
        let name = ServerName::try_from(host.to_owned()).map_err(|error| rustls::Error::General(error.to_string()));
        let witness = Arc::new(Witness { name: name.map_err(Error::Tls)?, chain: OnceLock::new() });
        let client = unverified_client(witness.clone(), proxy, deadline)?;
        let mut stranger = Self { origin: origin.to_owned(), client, witness, published: Vec::new() };
        stranger.published = Candidate::all_in(&String::from_utf8_lossy(&stranger.get(PUBLISHED_PATH).await?.1));
        Ok(stranger)
    }

    /// The status and body at `path`. Anyone on the way may have written them.
    pub async fn get(&self, path: &str) -> Result<(u16, Vec<u8>), reqwest::Error> {
        let response = self.client.get(format!("{}{path}", self.origin)).send().await;
        let response = response.map_err(reqwest::Error::without_url)?;
        Ok((response.status().as_u16(), read_body(response, MAX_BODY_BYTES, drop).await.unwrap_or_default()))
    }

    pub fn is_verified_by(&self, trust: &Trust) -> bool {
        self.witness.judge(trust, UnixTime::now()).is_ok()
    }

    /// Those of the certificates that it publishes or presents which verify it alone, roots first. An impostor can
    /// publish the real authority, but that one then does not verify it. If there is none, the error says why.
    pub fn candidates(&self) -> Result<Vec<Candidate>, rustls::Error> {
        self.witness.candidates(&self.published, UnixTime::now())
    }
}

#[expect(clippy::disallowed_methods, reason = "every other client verifies its server")]
fn unverified_client(witness: Arc<Witness>, proxy: Option<&Proxy>, deadline: Duration) -> Result<Client, Error> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
    let tls = builder.dangerous().with_custom_certificate_verifier(witness).with_no_client_auth();
    let builder = Client::builder().tls_backend_preconfigured(tls).https_only(true).no_proxy();
    let builder = builder.redirect(redirect::Policy::none()).timeout(deadline);
    Ok(match proxy {
        Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy.0.clone())?).build()?,
        None => builder.build()?,
    })
}

/// Keeps the first chain that it is shown, and checks only that the server holds its key.
#[derive(Debug)]
struct Witness {
    name: ServerName<'static>,
    chain: OnceLock<Vec<CertificateDer<'static>>>,
}

impl Witness {
    fn judge(&self, trust: &Trust, now: UnixTime) -> Result<(), rustls::Error> {
        let chain = self.chain.get().and_then(|chain| chain.split_first());
        let (leaf, intermediates) = chain.ok_or(rustls::Error::NoCertificatesPresented)?;
        trust.verifier().verify_server_cert(leaf, intermediates, &self.name, &[], now).map(drop)
    }

    fn candidates(&self, published: &[Candidate], now: UnixTime) -> Result<Vec<Candidate>, rustls::Error> {
        let chain = self.chain.get().map(Vec::as_slice).unwrap_or_default();
        // A fault of the server's own certificate, such as its name or its dates, is one whoever signed it.
        self.judge(&Trust(chain.iter().take(1).cloned().map(Arc::new).collect()), now)?;
        let presented = chain.iter().take(MAX_CANDIDATES).rev().filter_map(Candidate::new);
        let mut all: Vec<_> = published.iter().take(MAX_CANDIDATES).cloned().chain(presented).collect();
        all.retain(|candidate| Trust::from_pem(&candidate.pem).is_ok_and(|trust| self.judge(&trust, now).is_ok()));
        all.sort_by_key(|candidate| (!candidate.is_authority, !candidate.is_root));
        Ok(all)
    }
}

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // Only a proxy has another name, and it may be sent a password.
        if *name != self.name {
            return Err(rustls::Error::General("a proxy must be reached by http, not https".to_owned()));
        }
        self.chain
            .get_or_init(|| [leaf].into_iter().chain(intermediates).map(|der| der.clone().into_owned()).collect());
        Ok(ServerCertVerified::assertion())
    }

    verify_handshake_signatures!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimens::{Specimen, days};

    fn offered(presented: &[&Specimen], published: &[&Specimen], day: i64) -> Result<Vec<String>, rustls::Error> {
        let pem = |all: &[&Specimen]| all.iter().map(|specimen| specimen.pem.as_str()).collect::<String>();
        let chain = certificate::from_pem(&pem(presented)).unwrap().into();
        let witness = Witness { name: "a.example".try_into().unwrap(), chain };
        let now = UnixTime::since_unix_epoch(days(day).as_duration().unsigned_abs());
        let found = witness.candidates(&Candidate::all_in(&pem(published)), now)?;
        Ok(found.into_iter().map(|candidate| candidate.pem).collect())
    }

    #[test]
    fn only_what_verifies_the_server_is_offered_and_roots_come_first() {
        let (root, namesake) = (Specimen::authority("root", None), Specimen::authority("root", None));
        let middle = Specimen::authority("middle", Some(&root));
        let leaf = middle.server(&["a.example"]);
        let all = [&root, &middle, &leaf].map(|specimen| specimen.pem.clone());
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
