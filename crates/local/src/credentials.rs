//! The local cluster's certificates and kubeconfigs. Authorities are kept; everything they sign is issued at each start.
//!
//! etcd requires a client certificate too, since other users of the machine can reach loopback.

use super::folder::{ADMIN_KUBECONFIG, CA, Folder};
use super::layout::{API, APISERVERS, Layout};
use anyhow::{Context, Result};
use jiff::Timestamp;
use portcullis_api::well_known::{
    OPERATOR_NAMESPACE, SCOPE_WEBHOOK_PATH, SERVER_NAMESPACE, TOKEN_WEBHOOK_PATH, WEBHOOK_CALLER,
};
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use portcullis_pki::kubeconfig;
use std::collections::BTreeSet;

pub const SERVER_KUBECONFIG: &str = "pki/server.kubeconfig";
pub const OPERATOR_KUBECONFIG: &str = "pki/operator.kubeconfig";
pub const TOKEN_WEBHOOK_KUBECONFIG: &str = "pki/token-webhook.kubeconfig";
pub const SCOPE_WEBHOOK_KUBECONFIG: &str = "pki/scope-webhook.kubeconfig";
pub const FRONT_PROXY_USER: &str = "front-proxy";

pub struct Credentials {
    /// Handed to the operator, because kube-apiserver must trust it before the operator can run.
    pub portcullis_authority: KeyedCertificate,
    /// Verifies every URL of the cluster but etcd's.
    pub trust: String,
}

/// The same with another authority for Portcullis.
pub fn prepare_with(folder: &Folder, layout: &Layout, authority: &KeyedCertificate) -> Result<Credentials> {
    // Interrupted, this must not leave the old certificate with the new key.
    folder.remove("pki/portcullis-ca.crt");
    save(folder, "portcullis-ca", authority)?;
    prepare(folder, layout)
}

pub fn prepare(folder: &Folder, layout: &Layout) -> Result<Credentials> {
    let now = Timestamp::now();
    let (cluster_pair, cluster) = authority(folder, "cluster-ca")?;
    let (portcullis_authority, _) = authority(folder, "portcullis-ca")?;
    let (_, front_proxy) = authority(folder, "front-proxy-ca")?;
    let (_, etcd) = authority(folder, "etcd-ca")?;

    let loopback = BTreeSet::from(["127.0.0.1".to_owned(), "localhost".to_owned()]);
    save(folder, "etcd", &etcd.issue(Subject::Peer(&loopback), now)?)?;
    save(folder, "etcd-client", &etcd.issue(Subject::Client { user: "kube-apiserver", group: None }, now)?)?;
    save(folder, "apiserver", &cluster.issue(Subject::Server(&loopback), now)?)?;
    save(folder, "front-proxy", &front_proxy.issue(Subject::Client { user: FRONT_PROXY_USER, group: None }, now)?)?;
    // Only its key pair is used, to sign service account tokens.
    authority(folder, "service-accounts")?;

    // Replicas and the operator get the names of their service accounts, and so only the rights that pods would have.
    let server = format!("system:serviceaccount:{SERVER_NAMESPACE}:portcullis");
    let operator = format!("system:serviceaccount:{OPERATOR_NAMESPACE}:portcullis-operator");
    let trust = format!("{}{}", cluster_pair.certificate, portcullis_authority.certificate);
    let (apiservers, api) = (layout.url(APISERVERS), layout.url(API));
    for (file, url, server_ca, user, group) in [
        (ADMIN_KUBECONFIG, apiservers.clone(), &trust, "system:admin", Some("system:masters")),
        (SERVER_KUBECONFIG, apiservers.clone(), &cluster_pair.certificate, &server, Some("system:serviceaccounts")),
        (OPERATOR_KUBECONFIG, apiservers, &cluster_pair.certificate, &operator, Some("system:serviceaccounts")),
        (
            TOKEN_WEBHOOK_KUBECONFIG,
            format!("{api}{TOKEN_WEBHOOK_PATH}"),
            &portcullis_authority.certificate,
            WEBHOOK_CALLER,
            None,
        ),
        (
            SCOPE_WEBHOOK_KUBECONFIG,
            format!("{api}{SCOPE_WEBHOOK_PATH}"),
            &portcullis_authority.certificate,
            WEBHOOK_CALLER,
            None,
        ),
    ] {
        let client = cluster.issue(Subject::Client { user, group }, now)?;
        let server = kubeconfig::Server { url: &url, name: None, ca: server_ca };
        folder.write_json(file, &kubeconfig::with_certificate("portcullis", &server, &client))?;
    }
    folder.write(CA, &trust)?;
    Ok(Credentials { portcullis_authority, trust })
}

fn authority(folder: &Folder, name: &str) -> Result<(KeyedCertificate, Authority)> {
    let pair = match folder.read(&format!("pki/{name}.crt"))? {
        Some(certificate) => {
            KeyedCertificate { certificate, key: folder.read(&format!("pki/{name}.key"))?.unwrap_or_default() }
        }
        None => {
            let pair = Authority::generate(name, Timestamp::now())?;
            save(folder, name, &pair)?;
            pair
        }
    };
    let loaded = Authority::load(&pair)
        .with_context(|| format!("{}.crt or .key is damaged", folder.path(&format!("pki/{name}"))))?;
    Ok((pair, loaded))
}

/// The key goes first, so that a certificate on disk always has one.
fn save(folder: &Folder, name: &str, pair: &KeyedCertificate) -> Result<()> {
    folder.write(&format!("pki/{name}.key"), &pair.key)?;
    folder.write(&format!("pki/{name}.crt"), &pair.certificate)
}
