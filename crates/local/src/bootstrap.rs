//! Installs Portcullis on the local control plane. Each start resets Portcullis's own CRDs and access rules, and
//! the addresses in `Portcullis/cluster`. It leaves every other setting alone.

use super::layout::{API, GATEWAY, ISSUER, Layout, listener};
use anyhow::Result;
use portcullis_admin::install::last_good::LastGood;
use portcullis_admin::install::manifests::{self, Foundation};
use portcullis_admin::objects::{self, REQUEST_DEADLINE, RETRY_PAUSE, object, secret};
use portcullis_api::installation::{Attachment, Endpoint, PortcullisSpec};
use portcullis_api::kinds;
use portcullis_api::well_known::{
    API_GROUPS, API_SERVICE, CA_SECRET, CLUSTER, CLUSTER_OPERATOR, OPERATOR_NAMESPACE, SERVER_NAMESPACE,
};
use portcullis_pki::certificate::{Authority, KeyedCertificate};
use serde_json::json;
use std::time::{Duration, Instant};

const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

/// Waits without limit, since a process may be down on purpose, and says so from time to time.
pub async fn await_control_plane(client: &kube::Client, logs: &str) -> Result<()> {
    let mut last_word = Instant::now();
    loop {
        let request = kube::core::Request::new("").get("readyz", &Default::default())?;
        if matches!(tokio::time::timeout(REQUEST_DEADLINE, client.request_text(request)).await, Ok(Ok(_))) {
            return Ok(());
        }
        if last_word.elapsed() > REMINDER_INTERVAL {
            portcullis_client::terminal::note(format!(
                "kube-apiserver is not ready yet; its log and etcd's are in {logs}"
            ));
            last_word = Instant::now();
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// The authority in the cluster, which a rotation changes. `None` if there is no usable one.
pub async fn authority_in_cluster(client: &kube::Client) -> Result<Option<KeyedCertificate>> {
    let Some(secret) = objects::get(client, kinds::SECRET, OPERATOR_NAMESPACE, CA_SECRET).await? else {
        return Ok(None);
    };
    let text = |key| String::from_utf8_lossy(&objects::secret_value(&secret, key).unwrap_or_default()).into_owned();
    let pair = KeyedCertificate { certificate: text("tls.crt"), key: text("tls.key") };
    Ok(Authority::load(&pair).is_ok().then_some(pair))
}

pub async fn install(client: &kube::Client, layout: &Layout, authority: &KeyedCertificate) -> Result<()> {
    let spec = installation(layout);
    Foundation::new(&spec)?.lay(client, &LastGood::read(client).await?).await?;
    // A Service's endpoints may not be on loopback, but an external name may.
    let external = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
    let pair = [("tls.crt", authority.certificate.as_bytes()), ("tls.key", authority.key.as_bytes())];
    objects::apply(client, &object(kinds::SERVICE, SERVER_NAMESPACE, API_SERVICE, &external)).await?;
    objects::create(client, &secret(OPERATOR_NAMESPACE, CA_SECRET, &pair)).await?;
    // The default is spelt out, since an attachment that someone else wrote would otherwise stay.
    let mut written = json!(spec);
    json_patch::merge(&mut written, &json!({"attachment": spec.attachment}));
    objects::apply(client, &manifests::installation(&written)).await?;
    // Whoever can reach this gateway, on loopback, can reach kube-apiserver anyway.
    objects::edit(client, kinds::PORTCULLIS, CLUSTER, |object| {
        if object.pointer("/spec/gatewayForwardsAllRequests").is_none() {
            json_patch::merge(object, &json!({"spec": {"gatewayForwardsAllRequests": true}}));
        }
    })
    .await?;
    objects::create(client, &object(kinds::CLUSTER_OPERATOR, "", CLUSTER_OPERATOR, &json!({"spec": {}}))).await
}

/// After a restart, kube-apiserver asks for the groups' OpenAPI before any replica is up, and then not for a minute or
/// more, during which `explain` fails. The operator registers them again as soon as a replica is ready.
pub async fn unregister_groups(client: &kube::Client) -> Result<()> {
    for group in API_GROUPS {
        objects::delete(client, kinds::API_SERVICE, "", &format!("v1.{group}")).await?;
    }
    Ok(())
}

fn installation(layout: &Layout) -> PortcullisSpec {
    let endpoint = |url: String, name: String| Endpoint { name, url, ..Endpoint::default() };
    PortcullisSpec {
        attachment: if layout.impersonates { Attachment::Impersonate } else { Attachment::Webhook },
        issuer: layout.url(ISSUER),
        gateway: layout.url(GATEWAY),
        api_service_port: layout.address(API).port(),
        api_servers: layout.apiservers().into_iter().map(|name| endpoint(layout.url(&name), name)).collect(),
        replicas: layout.replicas().into_iter().map(|name| endpoint(layout.url(&listener(&name, API)), name)).collect(),
        cluster_version: true,
        ..PortcullisSpec::default()
    }
}
