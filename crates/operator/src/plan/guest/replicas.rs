//! A guest's replicas run on the management cluster, where they may read their bundles and nothing else. In the guest
//! they act as a service account, so they need nothing from the control plane's authorities, whoever owns those.

use super::kubeconfig::{KUBECONFIG_KEY, KubeconfigCredentials};
use super::locations::{admin_kubeconfig_key, service_account_key};
use super::ownership::other_owner;
use crate::fields;
use crate::object::{annotation, metadata};
use crate::plan::bundle::StoredBundles;
use crate::plan::pass::Pass;
use crate::plan::pods;
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::DeploymentSpec;
use k8s_openapi::api::core::v1::{Secret, SecretVolumeSource, ServiceAccount, Volume, VolumeMount};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use portcullis_api::bundle::POINTER;
use portcullis_api::hosted::{ControlPlane, GUEST_KUBECONFIG};
use portcullis_api::installation::{Attachment, Workload};
use portcullis_api::kinds;
use portcullis_api::well_known::{SERVER, SERVER_NAMESPACE};
use portcullis_health::Component::{Installation, Replicas};
use portcullis_health::{Finding, Reason};
use portcullis_pki::token::sha256_base64url;
use serde_json::{Value, json};

// Annotations on the Secret that holds the replicas' token.
const RENEW_AT: &str = "portcullis.dev/renew-at";
const ACCOUNT_UID: &str = "portcullis.dev/account-uid";
/// A replica reads the guest's authorities only when it starts, so this annotation restarts it when they change.
const GUEST_TRUST: &str = "portcullis.dev/guest-trust";
/// On AWS, HyperShift keeps a pod without this label from the management cluster's API server, which has the bundles.
const NEEDS_MANAGEMENT_API: &str = "hypershift.openshift.io/need-management-kas-access";
const TOKEN_KEY: &str = "token";
const VOLUME: &str = "guest";
const MOUNT_PATH: &str = "/etc/portcullis/guest";

/// A token of the replicas' service account in the guest.
pub struct Token {
    pub text: String,
    pub renew_at: Timestamp,
}

#[derive(Default)]
pub(super) struct Credentials {
    pub wants_token: bool,
    /// A hash of the guest's address and authorities. This is `None` until the Secret that pods mount is up to date.
    pub trust_hash: Option<String>,
}

/// Keeps the Secret with the kubeconfig and the token that the replicas use in the guest.
pub(super) fn plan_credentials(
    pass: &mut Pass<'_>,
    control_plane: &ControlPlane,
    new_token: Option<&Result<Token, String>>,
    guest_is_ready: bool,
) -> Credentials {
    let key = Key::secret(SERVER_NAMESPACE, GUEST_KUBECONFIG);
    let admin_secret = pass.read(&admin_kubeconfig_key(), Installation).present();
    let Some(secret) = pass.read(&key, Replicas).known() else { return Credentials::default() };
    // Without the admin's kubeconfig the guest cannot be read either, and that is what gets reported.
    let Some(Ok(admin)) = admin_secret.map(KubeconfigCredentials::from_secret) else { return Credentials::default() };
    let account = if guest_is_ready { pass.read(&service_account_key(), Installation).present() } else { None };
    let account_uid = account.map(|account| metadata(account, "uid"));
    let wants_token = match (account_uid, secret) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(uid), Some(secret)) => !has_current_token(secret, uid, pass.now) && other_owner(secret).is_none(),
    };

    let cluster =
        json!({"server": control_plane.api_server, "certificate-authority-data": STANDARD.encode(&admin.authority)});
    let mut wanted = fields::secret(&[(KUBECONFIG_KEY, kubeconfig(&cluster).as_bytes())]);
    let mut has_token = secret.is_some();
    if wants_token && let Some(uid) = account_uid {
        match new_token {
            Some(Ok(token)) => {
                json_patch::merge(&mut wanted, &token_fields(token, uid));
                has_token = true;
            }
            Some(Err(why)) => {
                let message = format!("{} gets no token: {why}", service_account_key());
                pass.report(Finding::waiting(Replicas, Reason::WriteFailed, message));
            }
            None => {}
        }
    }
    let is_up_to_date = has_token && pass.ensure_owned(&key, Replicas, wanted).is_some();
    Credentials { wants_token, trust_hash: is_up_to_date.then(|| sha256_base64url(cluster.to_string().as_bytes())) }
}

/// A token dies with its service account, so one for an earlier account of the same name does not count.
fn has_current_token(secret: &Value, account_uid: &str, now: Timestamp) -> bool {
    let renew_at = annotation(secret, RENEW_AT).and_then(|text| text.parse::<Timestamp>().ok());
    renew_at.is_some_and(|renew_at| now <= renew_at)
        && annotation(secret, ACCOUNT_UID) == Some(account_uid)
        && secret.get("data").is_some_and(|data| data.get(TOKEN_KEY).is_some())
}

fn token_fields(token: &Token, account_uid: &str) -> Value {
    fields::of(&Secret {
        metadata: fields::annotated(&[(RENEW_AT, &token.renew_at.to_string()), (ACCOUNT_UID, account_uid)]),
        data: Some(fields::secret_data(&[(TOKEN_KEY, token.text.as_bytes())])),
        ..Secret::default()
    })
}

fn kubeconfig(cluster: &Value) -> String {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": SERVER,
        "contexts": [{"name": SERVER, "context": {"cluster": SERVER, "user": SERVER}}],
        "clusters": [{"name": SERVER, "cluster": cluster}],
        // A running replica reads the token's file again, so a new token needs no restart.
        "users": [{"name": SERVER, "user": {"tokenFile": TOKEN_KEY}}],
    });
    format!("{kubeconfig:#}\n")
}

/// The Role names each bundle, because the namespace also holds the keys of the guest's authorities.
pub(super) fn allow_reading_bundles(pass: &mut Pass<'_>, control_plane: &ControlPlane, bundles: &StoredBundles<'_>) {
    let key = |kind| Key::new(kind, SERVER_NAMESPACE, SERVER);
    let mut rules = vec![rule("configmaps", vec![POINTER.to_owned()], &["list", "watch"])];
    // A rule with an empty list of names would cover every Secret.
    if !bundles.secrets.is_empty() {
        rules.push(rule("secrets", bundles.secrets.keys().cloned().collect(), &["get"]));
    }
    pass.ensure_owned(&key(kinds::SERVICE_ACCOUNT), Replicas, fields::of(&ServiceAccount::default()));
    let role = Role { rules: Some(rules), ..Role::default() };
    if pass.ensure_owned(&key(kinds::ROLE), Replicas, fields::of(&role)).is_some() {
        pass.ensure_owned(&key(kinds::ROLE_BINDING), Replicas, fields::of(&role_binding(&control_plane.namespace)));
    }
}

fn rule(resource: &str, names: Vec<String>, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![String::new()]),
        resources: Some(vec![resource.to_owned()]),
        resource_names: Some(names),
        verbs: verbs.iter().map(|&verb| verb.to_owned()).collect(),
        non_resource_urls: None,
    }
}

fn role_binding(namespace: &str) -> RoleBinding {
    let account = Subject {
        kind: kinds::SERVICE_ACCOUNT.kind.to_owned(),
        name: SERVER.to_owned(),
        namespace: Some(namespace.to_owned()),
        api_group: None,
    };
    let role_ref =
        RoleRef { api_group: kinds::ROLE.group.to_owned(), kind: kinds::ROLE.kind.to_owned(), name: SERVER.to_owned() };
    RoleBinding { role_ref, subjects: Some(vec![account]), ..RoleBinding::default() }
}

pub(super) fn deployment_spec(namespace: &str, workload: &Workload, trust_hash: &str) -> DeploymentSpec {
    let mut container = pods::server_container(workload);
    container.args.get_or_insert_default().extend([
        format!("--kubeconfig={MOUNT_PATH}/{KUBECONFIG_KEY}"),
        "--bundle-kubeconfig=in-cluster".to_owned(),
        format!("--bundle-namespace={namespace}"),
    ]);
    container.volume_mounts = Some(vec![VolumeMount {
        name: VOLUME.to_owned(),
        mount_path: MOUNT_PATH.to_owned(),
        read_only: Some(true),
        ..VolumeMount::default()
    }]);

    let mut spec = pods::deployment_spec(SERVER, workload.replicas, Attachment::Webhook, container);
    let pod_metadata = spec.template.metadata.get_or_insert_default();
    pod_metadata.annotations = Some(fields::string_map(&[(GUEST_TRUST, trust_hash)]));
    pod_metadata.labels.get_or_insert_default().insert(NEEDS_MANAGEMENT_API.to_owned(), "true".to_owned());
    let pod = spec.template.spec.get_or_insert_default();
    let secret = SecretVolumeSource { secret_name: Some(GUEST_KUBECONFIG.to_owned()), ..SecretVolumeSource::default() };
    pod.volumes = Some(vec![Volume { name: VOLUME.to_owned(), secret: Some(secret), ..Volume::default() }]);
    // A tenant's pods do not belong on the management cluster's own control plane.
    pod.tolerations = None;
    pods::drop_node_affinity(&mut spec);
    spec
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::workload::deployment_fields;

    /// Any change restarts the replicas of every guest at the next upgrade. Update the hash if that is meant.
    #[test]
    fn the_deployment_changes_only_on_purpose() {
        let workload: Workload = serde_json::from_value(json!({"image": "1", "replicas": 2})).unwrap();
        let deployment = deployment_fields(&deployment_spec("clusters-red", &workload, "trust"));
        assert_eq!(
            annotation(&deployment, "portcullis.dev/spec-hash"),
            Some("58gucfKRUNejcZCYhj-WmnWSVITZ2Wj52EIOOYOUOxw")
        );
    }
}
