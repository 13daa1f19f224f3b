//! Decides which certificates verify a server. An authority that is new is trusted only once a person confirms it.

use super::kubeconfig::Kubeconfig;
use super::options::LoginOptions;
use crate::terminal::note;
use crate::terminal::one_line;
use anyhow::{Context, Result, anyhow, bail, ensure};
use portcullis_api::installation::Origin;
use portcullis_pki::proxy::Proxy;
use portcullis_pki::trust_on_first_use::{Candidate, Fingerprint, UnverifiedServer};
use portcullis_pki::{Trust, explain, outbound};
use std::io::{IsTerminal, Read, Write, stderr, stdin};
use std::path::Path;
use std::time::Duration;

/// A password check can wait behind others, and then on a directory.
const LOGIN_DEADLINE: Duration = Duration::from_secs(30);
const MEETING_DEADLINE: Duration = Duration::from_secs(20);
const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;

/// A server, and what verifies it.
#[derive(Clone)]
pub(super) struct Peer {
    pub origin: Origin,
    /// PEM, or `None` for the system's roots.
    pub authority: Option<String>,
}

impl Peer {
    pub fn client(&self) -> Result<reqwest::Client> {
        let trust = trust(self.authority.as_deref())?;
        Ok(outbound::unpooled(&trust, proxy_for(&self.origin)?.as_ref(), LOGIN_DEADLINE)?)
    }
}

fn trust(authority: Option<&str>) -> Result<Trust, portcullis_pki::Error> {
    authority.map_or_else(|| Ok(Trust::system()), Trust::from_pem)
}

/// As kubectl finds it.
fn proxy_for(origin: &Origin) -> Result<Option<Proxy>> {
    Proxy::from_environment(&origin.host, origin.port).context("cannot use $HTTPS_PROXY")
}

/// The certificates in a file, and nothing else that it holds.
pub(super) fn read_certificates(path: &Path) -> Result<String> {
    let mut saved = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut saved)?;
    certificates_in(&saved).context("it holds no PEM certificate")
}

pub(super) fn certificates_in(saved: &[u8]) -> Option<String> {
    let certificates = portcullis_pki::certificate::from_pem(&encoding_rs::UTF_8.decode(saved).0).ok()?;
    Some(portcullis_pki::certificate::to_pem(&certificates))
}

pub(super) struct Judge<'a> {
    given: Option<String>,
    fingerprints: &'a [Fingerprint],
    kubeconfig: &'a Kubeconfig,
    accepted: Vec<Peer>,
    /// Recorded authorities whose replacement the person has confirmed.
    outdated: Vec<Option<String>>,
}

impl<'a> Judge<'a> {
    pub fn new(options: &'a LoginOptions, kubeconfig: &'a Kubeconfig) -> Result<Self> {
        let read = |path| read_certificates(path).with_context(|| format!("cannot use {}", path.display()));
        let given = options.certificate_authority.as_deref().map(read).transpose()?;
        Ok(Self {
            given,
            fingerprints: &options.ca_fingerprint,
            kubeconfig,
            accepted: Vec::new(),
            outdated: Vec::new(),
        })
    }

    pub async fn meet(&self, origin: &Origin) -> Result<UnverifiedServer> {
        let url = origin.url();
        let met = UnverifiedServer::connect(&url, &origin.host, proxy_for(origin)?.as_ref(), MEETING_DEADLINE).await;
        met.map_err(|error| {
            let error = anyhow!(error);
            anyhow!(
                "cannot reach {url} over TLS ({}); check the address, its port and your network",
                error.root_cause()
            )
        })
    }

    pub async fn peer(&mut self, origin: &Origin) -> Result<Peer> {
        match self.accepted.iter().find(|peer| peer.origin == *origin) {
            Some(peer) => Ok(peer.clone()),
            None => self.weigh(origin, &self.meet(origin).await?),
        }
    }

    pub fn weigh(&mut self, origin: &Origin, stranger: &UnverifiedServer) -> Result<Peer> {
        let recorded = self.kubeconfig.authorities_of(origin);
        let given = self.given.clone().map(Some).into_iter();
        let just_accepted = self.accepted.iter().map(|peer| peer.authority.clone());
        // What was accepted for one server must not replace what the kubeconfig holds for another.
        let others = just_accepted.chain([None]).filter(|_| recorded.iter().all(|it| self.outdated.contains(it)));
        let mut known = given.chain(recorded.iter().cloned()).chain(others);
        let verifies = |pem: &Option<String>| trust(pem.as_deref()).is_ok_and(|trust| stranger.is_verified_by(&trust));
        let authority = match known.find(verifies) {
            Some(authority) => authority,
            None => {
                let confirmed = self.confirm(&origin.url(), stranger, !recorded.is_empty())?;
                self.outdated.extend(recorded);
                Some(confirmed.pem)
            }
        };
        let peer = Peer { origin: origin.clone(), authority };
        self.accepted.push(peer.clone());
        Ok(peer)
    }

    /// One certificate only: beside the real authority, an impostor's could slip through.
    fn confirm(&self, url: &str, stranger: &UnverifiedServer, has_changed: bool) -> Result<Candidate> {
        let candidates = stranger.candidates().map_err(|fault| {
            anyhow!(
                "{url} cannot be trusted ({}); check the address, or tell your administrator",
                one_line(&explain(&fault))
            )
        })?;
        if has_changed {
            note(format!(
                "WARNING: THE CERTIFICATE AUTHORITY OF {url} HAS CHANGED.\n\
                 The one in your kubeconfig no longer verifies it. Either your administrator replaced it, or someone \
                 is posing as the cluster to get your password."
            ));
        }
        if let Some(confirmed) = candidates.iter().find(|candidate| self.fingerprints.contains(&candidate.fingerprint))
        {
            return Ok(confirmed.clone());
        }
        let best = candidates.into_iter().next().with_context(|| format!("no certificate verifies {url}"))?;
        let fingerprint = &best.fingerprint;
        // A fingerprint that is still unused was meant for this server. Asking now would invite a careless yes.
        let used: Vec<_> =
            self.accepted.iter().flat_map(|peer| &peer.authority).flat_map(|pem| Candidate::all_in(pem)).collect();
        ensure!(
            self.fingerprints.iter().all(|given| used.iter().any(|held| held.fingerprint == *given)),
            "--ca-fingerprint does not match the authority of {url}, which is {fingerprint}; someone may be posing as \
             the cluster, so ask your administrator"
        );
        let who = if self.given.is_some() {
            "--certificate-authority does not verify"
        } else {
            "no known authority verifies"
        };
        if !(stdin().is_terminal() && stderr().is_terminal()) {
            bail!(
                "{who} {url}; if your administrator confirms this SHA-256 fingerprint, add --ca-fingerprint {fingerprint}"
            );
        }
        let what = if best.is_authority { "the authority that does" } else { "its own certificate" };
        note(format!(
            "warning: {who} {url}. This is {what}:\n\n  {}\n  SHA-256 {fingerprint}\n",
            one_line(&best.subject)
        ));
        write!(stderr(), "Is that the fingerprint that your administrator gave you? (yes/no) ")?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        let answer = answer.trim().to_lowercase();
        let is_confirmed = answer == "yes" || (answer == "y" && !has_changed);
        ensure!(is_confirmed, "the answer was not \"yes\", so {url} is not trusted; nothing was changed");
        Ok(best)
    }
}
