//! Asks the servers themselves whether a step has taken effect. Every request is made on a new connection.
//!
//! Each error in this module completes the sentence "waiting for ...".

use super::inventory::Inventory;
use super::record::{Ca, Record, Replacement, Step};
use crate::api_client::{ApiClient, connect};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::core::params::ListParams;
use portcullis_api::bundle::Bundle;
use portcullis_api::hosted::ADMIN_KUBECONFIG;
use portcullis_api::installation::{Attachment, Endpoint};
use portcullis_api::kinds;
use portcullis_clock::Clock;
use portcullis_operator::guest::KubeconfigCredentials;
use portcullis_operator::object::{items, metadata};
use portcullis_pki::certificate::{Authority, CertifiedUser, KeyedCertificate};
use portcullis_pki::explain;
use std::time::Duration;

/// The user in the client certificates with which a server is tested. No role is bound to it.
const PROBE_USER: &str = "system:portcullis:rotation-probe";
const PROBE_CERTIFICATE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const SELF_SUBJECT_REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
const DEADLINE: Duration = Duration::from_secs(5);
/// Each address is checked this many times, because it may lead to several servers.
const CHECKS_PER_ADDRESS: usize = 5;

pub(super) struct Verifier<'a> {
    pub inventory: &'a Inventory,
    pub record: &'a Record,
    /// The addresses from `--server`. If there are any, they are checked in place of the usual ones.
    pub given_servers: &'a [Endpoint],
    pub clock: &'a Clock,
}

impl Verifier<'_> {
    /// Succeeds once every server behaves as the record's step requires.
    pub async fn check_servers(&self) -> Result<(), String> {
        for replacement in &self.record.replacements {
            for server in self.servers(replacement.ca)? {
                for _ in 0..CHECKS_PER_ADDRESS {
                    self.check_server(&server, replacement).await.map_err(|what| format!("{} {what}", server.url))?;
                }
            }
        }
        Ok(())
    }

    /// Whether [`Self::check_servers`] makes any request in this step. Portcullis's own servers can show only which
    /// authority signed their certificates.
    pub fn contacts_servers_in(&self, step: Step) -> bool {
        if !self.record.rotates(Ca::Portcullis) {
            return true;
        }
        step == Step::Reissue && self.servers(Ca::Portcullis).is_ok_and(|servers| !servers.is_empty())
    }

    /// Returns what a person must do before this step is over, because copies exist that we can neither see nor change.
    pub async fn manual_task(&self, published_at: Timestamp) -> Result<Option<String>, String> {
        let record = self.record;
        let bundle = self.inventory.bundle.as_ref();
        let has_own_replicas = bundle.is_some_and(|bundle| !bundle.installation.replicas.is_empty());
        let is_without_webhook = bundle.is_some_and(|bundle| bundle.beside_another_login);
        let task = match record.step {
            Step::Trust if record.rotates(Ca::Portcullis) && is_without_webhook => {
                "have people use their kubeconfig from `portcullis login` once, and give the others the new certificate \
                 authority"
            }
            Step::Trust if record.rotates(Ca::Portcullis) => {
                "have people use their kubeconfig from `portcullis login` once, give the others the new certificate \
                 authority, and restart each kube-apiserver with the new webhook files"
            }
            Step::Reissue if record.rotates(Ca::Portcullis) && !is_without_webhook => {
                "restart each kube-apiserver with the webhook files again, which now have a new client certificate"
            }
            Step::Trust if record.rotates(Ca::Root) && has_own_replicas => {
                "restart the replicas that you run with Secret portcullis-guest-kubeconfig, and update the guest's nodes"
            }
            Step::Trust if record.rotates(Ca::Root) => {
                return self.task_for_older_nodes(published_at, "may not trust the new root-ca").await;
            }
            Step::Reissue if record.rotates(Ca::Signer) => {
                let risk = "may still use certificates from the old cluster-signer-ca";
                return self.task_for_older_nodes(published_at, risk).await;
            }
            _ => return Ok(None),
        };
        Ok(Some(task.to_owned()))
    }

    /// A node gets its certificates when it is created, so one that is older than the step may lack the new ones.
    async fn task_for_older_nodes(&self, published_at: Timestamp, risk: &str) -> Result<Option<String>, String> {
        let secret = self.inventory.secret(ADMIN_KUBECONFIG);
        let admin = secret.and_then(|secret| KubeconfigCredentials::from_secret(&secret.object).ok());
        let servers = self.servers(Ca::Root)?;
        let (Some(admin), Some(server)) = (admin, servers.first()) else {
            return Ok(Some(format!(
                "without a usable Secret {ADMIN_KUBECONFIG} the guest's nodes cannot be listed, and they {risk}"
            )));
        };
        let guest = ApiClient::for_guests_nodes(connect(server, &admin.authority, Some(&admin.client))?);
        let nodes = guest
            .request(kube::core::Request::new(kinds::NODE.path("")).list_metadata(&ListParams::default()))
            .await
            .map_err(|error| format!("{} to list its nodes: {}", server.url, error.message))?;

        let is_newer = |node| metadata(node, "creationTimestamp").parse().is_ok_and(|at: Timestamp| at > published_at);
        let older = items(&nodes, "/items").iter().filter(|node| !is_newer(node)).count();
        if older == 0 {
            return Ok(None);
        }
        Ok(Some(format!("{older} of the guest's nodes are older than this step, and {risk}: replace or update them")))
    }

    fn servers(&self, ca: Ca) -> Result<Vec<Endpoint>, String> {
        if !self.given_servers.is_empty() {
            return Ok(self.given_servers.to_vec());
        }
        match (&self.inventory.control_plane, ca) {
            (Some(control_plane), Ca::Root | Ca::Signer) => Ok(vec![control_plane.endpoint()?]),
            _ => Ok(self.inventory.bundle.as_ref().map(servers_of_portcullis).unwrap_or_default()),
        }
    }

    async fn check_server(&self, server: &Endpoint, replacement: &Replacement) -> Result<(), String> {
        let Replacement { ca, old, new } = replacement;
        let step = self.record.step;
        let name = ca.secret_name();
        let signs_servers = *ca != Ca::Signer;
        if signs_servers && step == Step::Reissue {
            let trusting_only_new = connect(server, &new.certificate, None)?;
            complete_handshake(trusting_only_new).await.map_err(|why| {
                format!("to present a certificate from the new {name}, so the old one is still in use: {why}")
            })?;
        }
        if *ca == Ca::Portcullis {
            return Ok(());
        }
        let accepts_old = self.accepts_clients_of(server, old).await?;
        // Not every root signs clients too. A new root must be accepted only where the old one is.
        let must_accept_new = accepts_old || *ca == Ca::Signer;
        if must_accept_new && !self.accepts_clients_of(server, new).await? {
            return Err(format!("to accept clients of the new {name}"));
        }
        if accepts_old && step == Step::Drop {
            return Err(format!("to refuse clients of the old {name}"));
        }
        Ok(())
    }

    /// Issues a short-lived client certificate from `authority`, and asks the API server whom it takes that for.
    async fn accepts_clients_of(&self, server: &Endpoint, authority: &KeyedCertificate) -> Result<bool, String> {
        let user = CertifiedUser { name: PROBE_USER.to_owned(), groups: Vec::new() };
        let certificate = Authority::load(authority)
            .and_then(|authority| authority.issue_to(&user, PROBE_CERTIFICATE_LIFETIME, self.clock.now()))
            .map_err(|error| format!("to be asked: {error}"))?;
        let root_secret = self.inventory.secret(Ca::Root.secret_name());
        let roots = root_secret.map(|secret| Ca::Root.key_pair_in(&secret.object).certificate).unwrap_or_default();
        let client =
            connect(server, &roots, Some(&certificate)).map_err(|why| format!("to be asked: root-ca: {why}"))?;
        match ApiClient::for_guest(client).send(Method::POST, SELF_SUBJECT_REVIEWS, &SelfSubjectReview::default()).await
        {
            Ok(review) => Ok(username_in(review).as_deref() == Some(PROBE_USER)),
            Err(error) if error.code == Some(401) => Ok(false),
            Err(error) => Err(format!("to answer: {}", error.message)),
        }
    }
}

fn username_in(review: serde_json::Value) -> Option<String> {
    serde_json::from_value::<SelfSubjectReview>(review).ok()?.status?.user_info?.username
}

/// Any HTTP answer will do, because it shows that the TLS handshake succeeded.
async fn complete_handshake(client: kube::Client) -> Result<(), String> {
    let request = http::Request::get("/livez").body(Vec::new()).map_err(|error| explain(&error))?;
    match tokio::time::timeout(DEADLINE, client.request_text(request)).await {
        Ok(Ok(_) | Err(kube::Error::Api(_))) => Ok(()),
        Ok(Err(error)) => Err(explain(&error)),
        Err(_) => Err("no answer in time".to_owned()),
    }
}

/// Returns the addresses that present a certificate from Portcullis's own authority.
fn servers_of_portcullis(bundle: &Bundle) -> Vec<Endpoint> {
    let spec = &bundle.installation;
    // On OpenShift, the router's authority and the service CA sign all of those certificates.
    if spec.attachment == Attachment::OpenShift {
        return Vec::new();
    }
    let mut servers = Vec::new();
    if bundle.public_certificate.is_none() {
        for url in [&spec.issuer, &spec.gateway] {
            servers.push(Endpoint { url: url.clone(), ..Endpoint::default() });
        }
    }
    servers.extend(spec.replicas.iter().cloned());
    servers
}
