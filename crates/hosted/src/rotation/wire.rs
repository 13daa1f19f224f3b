//! Asks the servers themselves whether a step has taken effect. Each question has a new connection.

use super::record::{Ca, Record, Step, Succession};
use super::site::Site;
use crate::access::connect;
use crate::remote::Remote;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use kube::core::params::ListParams;
use portcullis_api::bundle::Bundle;
use portcullis_api::hosted::ADMIN_KUBECONFIG;
use portcullis_api::installation::{Attachment, Endpoint};
use portcullis_api::kinds;
use portcullis_operator::guest::KubeconfigCredentials;
use portcullis_operator::object::{items, metadata};
use portcullis_pki::certificate::{Authority, CertifiedUser, KeyedCertificate};
use portcullis_pki::explain;
use serde_json::json;
use std::time::Duration;

/// Nothing is bound to it.
const PROBE_USER: &str = "system:portcullis:rotation-probe";
const PROBE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const DEADLINE: Duration = Duration::from_secs(5);
/// One address may lead to several servers.
const ROUNDS: usize = 5;

pub(super) struct Wire<'a> {
    pub site: &'a Site,
    pub record: &'a Record,
    /// In place of the usual addresses.
    pub given: &'a [Endpoint],
}

impl Wire<'_> {
    /// An error says what is awaited.
    pub async fn confirm(&self) -> Result<(), String> {
        for succession in &self.record.successions {
            for server in self.servers(succession.ca)? {
                for _ in 0..ROUNDS {
                    self.confirm_at(&server, succession).await.map_err(|what| format!("{} {what}", server.url))?;
                }
            }
        }
        Ok(())
    }

    pub fn asks_servers_in(&self, step: Step) -> bool {
        !self.record.has(Ca::Portcullis)
            || (step == Step::Reissue && self.servers(Ca::Portcullis).is_ok_and(|servers| !servers.is_empty()))
    }

    fn servers(&self, ca: Ca) -> Result<Vec<Endpoint>, String> {
        match (&self.site.control_plane, ca) {
            _ if !self.given.is_empty() => Ok(self.given.to_vec()),
            (Some(control_plane), Ca::Root | Ca::Signer) => Ok(vec![control_plane.endpoint()?]),
            _ => Ok(self.site.bundle.as_ref().map(own_servers).unwrap_or_default()),
        }
    }

    async fn confirm_at(&self, server: &Endpoint, Succession { ca, old, new }: &Succession) -> Result<(), String> {
        let (step, name) = (self.record.step, ca.secret());
        if step == Step::Reissue && *ca != Ca::Signer {
            let awaited =
                |why| format!("to present a certificate from the new {name}, so the old one is still in use: {why}");
            answers(connect(server, &new.certificate, None)?).await.map_err(awaited)?;
        }
        if *ca == Ca::Portcullis {
            return Ok(());
        }
        let takes_old = self.accepts(server, old).await?;
        // Not every root signs clients as well.
        if (takes_old || *ca == Ca::Signer) && !self.accepts(server, new).await? {
            return Err(format!("to accept clients of the new {name}"));
        }
        if takes_old && step == Step::Drop {
            return Err(format!("to refuse clients of the old {name}"));
        }
        Ok(())
    }

    async fn accepts(&self, server: &Endpoint, signer: &KeyedCertificate) -> Result<bool, String> {
        let user = CertifiedUser { name: PROBE_USER.to_owned(), groups: Vec::new() };
        let probe = Authority::load(signer).and_then(|signer| signer.issue_to(&user, PROBE_LIFETIME, Timestamp::now()));
        let probe = probe.map_err(|error| format!("to be asked: {error}"))?;
        let roots = self.site.secret(Ca::Root.secret()).map(|root| Ca::Root.pair_in(&root.object).certificate);
        let client = connect(server, &roots.unwrap_or_default(), Some(&probe))
            .map_err(|why| format!("to be asked: root-ca: {why}"))?;
        match Remote::new(client)
            .send(Method::POST, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({}))
            .await
        {
            Ok(review) => Ok(review.pointer("/status/userInfo/username").is_some_and(|name| name == PROBE_USER)),
            Err(error) if error.code == Some(401) => Ok(false),
            Err(error) => Err(format!("to answer: {}", error.message)),
        }
    }

    /// Who holds copies that we can neither change nor see, and so needs a person's word.
    pub async fn outsiders(&self, published_at: Timestamp) -> Result<Option<String>, String> {
        let (step, record) = (self.record.step, self.record);
        let lists_replicas = self.site.bundle.as_ref().is_some_and(|bundle| !bundle.installation.replicas.is_empty());
        let nodes_need = match step {
            Step::Trust if record.has(Ca::Portcullis) => {
                return Ok(Some("have people use their kubeconfig from `portcullis login` once, give the others the new certificate authority, and restart each kube-apiserver with the new webhook files".into()));
            }
            Step::Reissue if record.has(Ca::Portcullis) => {
                return Ok(Some(
                    "restart each kube-apiserver with the webhook files again, which now have a new client certificate"
                        .into(),
                ));
            }
            Step::Trust if record.has(Ca::Root) && lists_replicas => {
                let task = "restart the replicas that you run with Secret portcullis-guest-kubeconfig, and update the guest's nodes";
                return Ok(Some(task.into()));
            }
            Step::Trust if record.has(Ca::Root) => "may not trust the new root-ca",
            Step::Reissue if record.has(Ca::Signer) => "may still use certificates from the old cluster-signer-ca",
            _ => return Ok(None),
        };
        let admin = self
            .site
            .secret(ADMIN_KUBECONFIG)
            .ok_or("it is missing")
            .and_then(|it| KubeconfigCredentials::from_secret(&it.object));
        let (Ok(admin), Some(server)) = (admin, self.servers(Ca::Root)?.into_iter().next()) else {
            return Ok(Some(format!(
                "without a usable Secret {ADMIN_KUBECONFIG} the guest's nodes cannot be listed, and they {nodes_need}"
            )));
        };
        let request = kube::core::Request::new(kinds::NODE.path("")).list_metadata(&ListParams::default());
        let nodes = Remote::new(connect(&server, &admin.authority, Some(&admin.client))?).ask(request).await;
        let nodes = nodes.map_err(|error| format!("{} to list its nodes: {}", server.url, error.message))?;
        let is_older =
            |node: &&_| !metadata(node, "creationTimestamp").parse().is_ok_and(|made: Timestamp| made > published_at);
        let older = items(&nodes, "/items").iter().filter(is_older).count();
        Ok((older > 0).then(|| {
            format!("{older} of the guest's nodes are older than this step, and {nodes_need}: replace or update them")
        }))
    }
}

/// Any answer will do: it is the handshake that counts.
async fn answers(client: kube::Client) -> Result<(), String> {
    let request = http::Request::get("/livez").body(Vec::new()).map_err(|error| explain(&error))?;
    match tokio::time::timeout(DEADLINE, client.request_text(request)).await {
        Ok(Ok(_) | Err(kube::Error::Api(_))) => Ok(()),
        Ok(Err(error)) => Err(explain(&error)),
        Err(_) => Err("no answer in time".to_owned()),
    }
}

/// The addresses that present a certificate from our own authority.
fn own_servers(bundle: &Bundle) -> Vec<Endpoint> {
    let spec = &bundle.installation;
    if spec.attachment == Attachment::OpenShift {
        return Vec::new();
    }
    let public = [&spec.issuer, &spec.gateway].into_iter().filter(|_| bundle.public_certificate.is_none());
    public
        .map(|url| Endpoint { url: url.clone(), ..Endpoint::default() })
        .chain(spec.replicas.iter().cloned())
        .collect()
}
