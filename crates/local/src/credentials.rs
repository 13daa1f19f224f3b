//! The local cluster's certificates and kubeconfigs. The authorities are kept, and everything that they
//! sign is issued again at each start.
//!
//! etcd requires a client certificate too, because other users of the machine can reach loopback.

use crate::folder::{ADMIN_KUBECONFIG, CA, ClusterFolder};
use crate::layout::{API, APISERVERS, Layout};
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
    /// This is made here and handed to the operator, because kube-apiserver must trust it before the operator can run.
    pub portcullis_authority: KeyedCertificate,
    /// These certificates verify every URL of the cluster except etcd's.
    pub trust: String,
}

/// Saves another certificate authority for Portcullis, and issues everything again.
pub fn replace_authority(
    folder: &ClusterFolder,
    layout: &Layout,
    authority: &KeyedCertificate,
    now: Timestamp,
) -> Result<Credentials> {
    // If this is interrupted, it must not leave the old certificate with the new key.
    folder.remove("pki/portcullis-ca.crt");
    save(folder, "portcullis-ca", authority)?;
    issue(folder, layout, now)
}

pub fn issue(folder: &ClusterFolder, layout: &Layout, now: Timestamp) -> Result<Credentials> {
    let (cluster_pair, cluster) = load_or_generate_authority(folder, "cluster-ca", now)?;
    let (portcullis_authority, _) = load_or_generate_authority(folder, "portcullis-ca", now)?;
    let (_, front_proxy) = load_or_generate_authority(folder, "front-proxy-ca", now)?;
    let (_, etcd) = load_or_generate_authority(folder, "etcd-ca", now)?;
    // Only the key pair of this one is used, to sign service account tokens.
    load_or_generate_authority(folder, "service-accounts", now)?;

    let loopback = BTreeSet::from(["127.0.0.1".to_owned(), "localhost".to_owned()]);
    save(folder, "etcd", &etcd.issue(Subject::Peer(&loopback), now)?)?;
    save(folder, "etcd-client", &etcd.issue(Subject::Client { user: "kube-apiserver", group: None }, now)?)?;
    save(folder, "apiserver", &cluster.issue(Subject::Server(&loopback), now)?)?;
    save(folder, "front-proxy", &front_proxy.issue(Subject::Client { user: FRONT_PROXY_USER, group: None }, now)?)?;

    let write_kubeconfig = |file: &str, url: &str, ca: &str, user: &str, group: Option<&str>| {
        let client = cluster.issue(Subject::Client { user, group }, now)?;
        let server = kubeconfig::Server { url, name: None, ca };
        folder.write_json(file, &kubeconfig::with_certificate("portcullis", &server, &client))
    };
    let trust = format!("{}{}", cluster_pair.certificate, portcullis_authority.certificate);
    let apiservers = layout.url(APISERVERS);
    write_kubeconfig(ADMIN_KUBECONFIG, &apiservers, &trust, "system:admin", Some("system:masters"))?;
    // Replicas and the operator get the names of their service accounts, and so only the rights that pods would have.
    for (file, namespace, name) in [
        (SERVER_KUBECONFIG, SERVER_NAMESPACE, "portcullis"),
        (OPERATOR_KUBECONFIG, OPERATOR_NAMESPACE, "portcullis-operator"),
    ] {
        let user = format!("system:serviceaccount:{namespace}:{name}");
        write_kubeconfig(file, &apiservers, &cluster_pair.certificate, &user, Some("system:serviceaccounts"))?;
    }
    for (file, path) in [(TOKEN_WEBHOOK_KUBECONFIG, TOKEN_WEBHOOK_PATH), (SCOPE_WEBHOOK_KUBECONFIG, SCOPE_WEBHOOK_PATH)]
    {
        let url = format!("{}{path}", layout.url(API));
        write_kubeconfig(file, &url, &portcullis_authority.certificate, WEBHOOK_CALLER, None)?;
    }
    folder.write(CA, &trust)?;
    Ok(Credentials { portcullis_authority, trust })
}

fn load_or_generate_authority(
    folder: &ClusterFolder,
    name: &str,
    now: Timestamp,
) -> Result<(KeyedCertificate, Authority)> {
    let pair = match folder.read(&format!("pki/{name}.crt"))? {
        Some(certificate) => {
            KeyedCertificate { certificate, key: folder.read(&format!("pki/{name}.key"))?.unwrap_or_default() }
        }
        None => {
            let pair = Authority::generate(name, now)?;
            save(folder, name, &pair)?;
            pair
        }
    };
    let loaded = Authority::load(&pair)
        .with_context(|| format!("{}.crt or .key is damaged", folder.path(&format!("pki/{name}"))))?;
    Ok((pair, loaded))
}

/// The key is written first, so that a certificate on disk always has one.
fn save(folder: &ClusterFolder, name: &str, pair: &KeyedCertificate) -> Result<()> {
    folder.write(&format!("pki/{name}.key"), &pair.key)?;
    folder.write(&format!("pki/{name}.crt"), &pair.certificate)
}
