//! Decides which certificate authority verifies a server. A new one is trusted only once the person confirms it.

use crate::certificates;
use crate::http::{Server, proxy_for, trust_in};
use crate::kubeconfig::Kubeconfig;
use crate::terminal::{note, one_line};
use anyhow::{Context, Result, anyhow, bail, ensure};
use portcullis_api::installation::Origin;
use portcullis_pki::explain;
use portcullis_pki::trust_on_first_use::{Candidate, Fingerprint, UnverifiedServer};
use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::Path;
use std::time::Duration;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

/// Verifies the servers of one login. Throughout, an authority is PEM, or `None` for the system's roots.
pub(crate) struct ServerVerifier<'a> {
    /// The content of `--certificate-authority`.
    given_authority: Option<String>,
    /// The values of `--ca-fingerprint`.
    given_fingerprints: &'a [Fingerprint],
    kubeconfig: &'a Kubeconfig,
    verified: Vec<Server>,
    /// The authorities in the kubeconfig whose replacement the person has confirmed.
    replaced: Vec<Option<String>>,
}

impl<'a> ServerVerifier<'a> {
    pub fn new(
        authority_file: Option<&Path>,
        given_fingerprints: &'a [Fingerprint],
        kubeconfig: &'a Kubeconfig,
    ) -> Result<Self> {
        let given_authority = match authority_file {
            Some(path) => Some(certificates::read(path).with_context(|| format!("cannot use {}", path.display()))?),
            None => None,
        };
        Ok(Self { given_authority, given_fingerprints, kubeconfig, verified: Vec::new(), replaced: Vec::new() })
    }

    /// Makes a TLS connection to learn the server's certificates, without trusting them.
    pub async fn connect(&self, origin: &Origin) -> Result<UnverifiedServer> {
        let url = origin.url();
        let result =
            UnverifiedServer::connect(&url, &origin.host, proxy_for(origin)?.as_ref(), HANDSHAKE_TIMEOUT).await;
        result.map_err(|error| {
            let error = anyhow!(error);
            let cause = error.root_cause();
            anyhow!("cannot reach {url} over TLS ({cause}); check the address, its port and your network")
        })
    }

    pub async fn connect_and_verify(&mut self, origin: &Origin) -> Result<Server> {
        if let Some(server) = self.verified.iter().find(|server| server.origin == *origin) {
            return Ok(server.clone());
        }
        let unverified = self.connect(origin).await?;
        self.verify(origin, &unverified)
    }

    pub fn verify(&mut self, origin: &Origin, unverified: &UnverifiedServer) -> Result<Server> {
        let recorded = self.kubeconfig.authorities_of(origin);
        let verifies_it = |authority: &Option<String>| {
            trust_in(authority.as_deref()).is_ok_and(|trust| unverified.is_verified_by(&trust))
        };
        let authority = match self.known_authorities(&recorded).into_iter().find(verifies_it) {
            Some(authority) => authority,
            None => {
                let has_changed = !recorded.is_empty();
                let confirmed = self.confirm_new_authority(&origin.url(), unverified, has_changed)?;
                self.replaced.extend(recorded);
                Some(confirmed.pem)
            }
        };
        let server = Server { origin: origin.clone(), authority };
        self.verified.push(server.clone());
        Ok(server)
    }

    /// Returns the authorities that need no confirmation, best first. `recorded` are the kubeconfig's for this server.
    fn known_authorities(&self, recorded: &[Option<String>]) -> Vec<Option<String>> {
        let mut known = Vec::new();
        if self.given_authority.is_some() {
            known.push(self.given_authority.clone());
        }
        known.extend_from_slice(recorded);
        // Another server's authority, or the system's roots, must not silently replace what the kubeconfig holds.
        if recorded.iter().all(|authority| self.replaced.contains(authority)) {
            known.extend(self.verified.iter().map(|server| server.authority.clone()));
            known.push(None);
        }
        known
    }

    /// Returns one certificate only, because an impostor could present its own authority beside the real one.
    fn confirm_new_authority(&self, url: &str, unverified: &UnverifiedServer, has_changed: bool) -> Result<Candidate> {
        let candidates = unverified.candidates().map_err(|error| {
            let reason = one_line(&explain(&error));
            anyhow!("{url} cannot be trusted ({reason}); check the address, or tell your administrator")
        })?;
        if has_changed {
            note(format!(
                "WARNING: THE CERTIFICATE AUTHORITY OF {url} HAS CHANGED.\n\
                 The one in your kubeconfig no longer verifies it. Either your administrator replaced it, or someone \
                 is posing as the cluster to get your password."
            ));
        }
        for candidate in &candidates {
            if self.given_fingerprints.contains(&candidate.fingerprint) {
                return Ok(candidate.clone());
            }
        }
        let best = candidates.into_iter().next().with_context(|| format!("no certificate verifies {url}"))?;
        // A fingerprint that is still unused was meant for this server. Asking now would invite a careless yes.
        ensure!(
            self.has_used_every_fingerprint(),
            "--ca-fingerprint does not match the authority of {url}, which is {}; someone may be posing as \
             the cluster, so ask your administrator",
            best.fingerprint
        );
        self.ask_person(url, &best, has_changed)?;
        Ok(best)
    }

    fn has_used_every_fingerprint(&self) -> bool {
        let authorities = self.verified.iter().filter_map(|server| server.authority.as_deref());
        let used: Vec<Candidate> = authorities.flat_map(Candidate::all_in).collect();
        self.given_fingerprints.iter().all(|given| used.iter().any(|certificate| certificate.fingerprint == *given))
    }

    /// Fails unless someone at a terminal confirms the candidate's fingerprint.
    fn ask_person(&self, url: &str, candidate: &Candidate, has_changed: bool) -> Result<()> {
        let fingerprint = &candidate.fingerprint;
        let problem = match self.given_authority {
            Some(_) => format!("--certificate-authority does not verify {url}"),
            None => format!("no known authority verifies {url}"),
        };
        if !stdin().is_terminal() || !stderr().is_terminal() {
            bail!(
                "{problem}; if your administrator confirms this SHA-256 fingerprint, add --ca-fingerprint {fingerprint}"
            );
        }
        let what = if candidate.is_authority { "the authority that does" } else { "its own certificate" };
        let subject = one_line(&candidate.subject);
        note(format!("warning: {problem}. This is {what}:\n\n  {subject}\n  SHA-256 {fingerprint}\n"));
        write!(stderr(), "Is that the fingerprint that your administrator gave you? (yes/no) ")?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        let answer = answer.trim().to_lowercase();
        let is_confirmed = answer == "yes" || (answer == "y" && !has_changed);
        ensure!(is_confirmed, "the answer was not \"yes\", so {url} is not trusted; nothing was changed");
        Ok(())
    }
}
