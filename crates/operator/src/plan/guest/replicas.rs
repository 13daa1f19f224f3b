//! A guest's replicas run on the management cluster. There they may read their bundles and nothing else. In the guest
//! they are a service account, so they need nothing from the control plane's authorities, whoever owns those.

use super::kubeconfig::{KUBECONFIG_KEY, KubeconfigCredentials};
use super::ownership::other_owner;
use super::{GUEST_SERVER_NAMESPACE, Guest};
use crate::object::metadata;
use crate::plan::bundle::Shelf;
use crate::plan::{Pass, pods};
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use portcullis_api::bundle::POINTER;
use portcullis_api::hosted::{ADMIN_KUBECONFIG, ControlPlane, GUEST_KUBECONFIG};
use portcullis_api::installation::{Attachment, Workload};
use portcullis_api::kinds;
use portcullis_api::well_known::{SERVER, SERVER_NAMESPACE};
use portcullis_health::Component::{Installation, Replicas};
use portcullis_health::{Finding, Reason};
use portcullis_pki::token::sha256_base64url;
use serde_json::{Value, json};

const RENEW_AT: &str = "portcullis.dev/renew-at";
const ACCOUNT_UID: &str = "portcullis.dev/account-uid";
const TOKEN_KEY: &str = "token";
const MOUNT: &str = "/etc/portcullis/guest";

pub struct Token {
    pub text: String,
    pub renew_at: Timestamp,
}

#[derive(Default)]
pub(super) struct Credentials {
    pub wants_token: bool,
    /// Of the authorities in their Secret. `None` until there is one to mount.
    pub trust_hash: Option<String>,
}

pub fn admin_kubeconfig_key() -> Key {
    Key::secret(SERVER_NAMESPACE, ADMIN_KUBECONFIG)
}

pub fn service_account_key() -> Key {
    Key::new(kinds::SERVICE_ACCOUNT, GUEST_SERVER_NAMESPACE, SERVER)
}

pub(super) fn credentials(pass: &mut Pass<'_>, guest: &Guest<'_>, guest_answers: bool) -> Credentials {
    let key = Key::secret(SERVER_NAMESPACE, GUEST_KUBECONFIG);
    let (admin, held) = (pass.read(&admin_kubeconfig_key(), Installation).present(), pass.read(&key, Replicas).known());
    // Without it the guest cannot be read either, and that is reported.
    let (Some(access), Some(held)) = (admin.and_then(|secret| KubeconfigCredentials::from_secret(secret).ok()), held)
    else {
        return Credentials::default();
    };
    let account = guest_answers.then(|| pass.read(&service_account_key(), Installation).present()).flatten();
    let uid = account.map(|account| metadata(account, "uid"));
    let noted = |name: &str| held?.pointer("/metadata/annotations")?.get(name)?.as_str();
    let is_due = noted(RENEW_AT).and_then(|at| at.parse().ok()).is_none_or(|at: Timestamp| at < pass.now)
        || noted(ACCOUNT_UID) != uid
        || held.and_then(|secret| secret.get("data")?.get(TOKEN_KEY)).is_none();
    let wants_token = uid.is_some() && is_due && held.and_then(other_owner).is_none();

    let cluster = json!({"server": guest.control_plane.api_server, "certificate-authority-data": STANDARD.encode(&access.authority)});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": SERVER,
        "contexts": [{"name": SERVER, "context": {"cluster": SERVER, "user": SERVER}}],
        "clusters": [{"name": SERVER, "cluster": cluster}],
        // A replica reads this file again as it runs.
        "users": [{"name": SERVER, "user": {"tokenFile": TOKEN_KEY}}],
    });
    let mut fields = json!({"data": {KUBECONFIG_KEY: STANDARD.encode(format!("{kubeconfig:#}\n"))}});
    let token = guest.token.filter(|_| wants_token);
    match token {
        Some(Ok(Token { text, renew_at })) => json_patch::merge(
            &mut fields,
            &json!({"metadata": {"annotations": {RENEW_AT: renew_at, ACCOUNT_UID: uid}}, "data": {TOKEN_KEY: STANDARD.encode(text)}}),
        ),
        Some(Err(why)) => pass.report(Finding::waiting(
            Replicas,
            Reason::WriteFailed,
            format!("{} gets no token: {why}", service_account_key()),
        )),
        None => {}
    }
    let kept = (held.is_some() || matches!(token, Some(Ok(_)))).then(|| pass.keep(&key, Replicas, fields)).flatten();
    Credentials { wants_token, trust_hash: kept.map(|_| sha256_base64url(cluster.to_string().as_bytes())) }
}

/// By name: the namespace also holds the keys of the guest's authorities.
pub(super) fn allow_bundles(pass: &mut Pass<'_>, control_plane: &ControlPlane, shelf: &Shelf<'_>) {
    let key = |kind| Key::new(kind, SERVER_NAMESPACE, SERVER);
    let rule = |resource, names: Vec<&str>, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": verbs});
    let mut rules = vec![rule("configmaps", vec![POINTER], &["list", "watch"])];
    // An empty list of names would mean all.
    if !shelf.stored.is_empty() {
        rules.push(rule("secrets", shelf.stored.keys().map(String::as_str).collect(), &["get"]));
    }
    pass.keep(&key(kinds::SERVICE_ACCOUNT), Replicas, json!({}));
    if pass.keep(&key(kinds::ROLE), Replicas, json!({"rules": rules})).is_some() {
        let role = json!({"apiGroup": kinds::ROLE.group, "kind": kinds::ROLE.kind, "name": SERVER});
        let account =
            json!({"kind": kinds::SERVICE_ACCOUNT.kind, "name": SERVER, "namespace": control_plane.namespace});
        pass.keep(&key(kinds::ROLE_BINDING), Replicas, json!({"roleRef": role, "subjects": [account]}));
    }
}

pub(super) fn pods(control_plane: &ControlPlane, workload: &Workload, credentials: &Credentials) -> Value {
    let mut spec = pods::server(workload, Attachment::Webhook);
    if let Some(container) = spec.pointer_mut("/template/spec/containers/0") {
        if let Some(arguments) = container.get_mut("args").and_then(Value::as_array_mut) {
            arguments.push(format!("--kubeconfig={MOUNT}/{KUBECONFIG_KEY}").into());
            arguments.push("--bundle-kubeconfig=in-cluster".into());
            arguments.push(format!("--bundle-namespace={}", control_plane.namespace).into());
        }
        json_patch::merge(
            container,
            &json!({"volumeMounts": [{"name": "guest", "mountPath": MOUNT, "readOnly": true}]}),
        );
    }
    let template = json!({
        // A replica reads the guest's authorities only when it starts.
        "metadata": {"annotations": {"portcullis.dev/guest-trust": credentials.trust_hash}},
        "spec": {
            "volumes": [{"name": "guest", "secret": {"secretName": GUEST_KUBECONFIG}}],
            // A tenant's pods do not belong on the management cluster's own control plane.
            "tolerations": null,
            "affinity": {"nodeAffinity": null},
        },
    });
    json_patch::merge(&mut spec, &json!({"template": template}));
    spec
}
