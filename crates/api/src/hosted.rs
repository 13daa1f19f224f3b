//! The names that HyperShift and Portcullis use for hosted control planes, and the fields that we read from a
//! HostedControlPlane.

use crate::installation::{Endpoint, Origin};
use crate::kinds;
use crate::meta::Condition;
use serde::Deserialize;
use serde_json::{Value, json};

pub const MANAGED_SELECTOR: &str = "portcullis.dev/managed=true";
const MANAGED_LABEL: &str = "portcullis.dev/managed";
/// HyperShift manages no certificates for a control plane with this annotation, whatever its value is.
pub const DISABLE_PKI: &str = "hypershift.openshift.io/disable-pki-reconciliation";
pub const API_SERVER_ANNOTATION: &str = "portcullis.dev/api-server";
pub const NAMES_ANNOTATION: &str = "portcullis.dev/kubeconfig-names";
/// This annotation holds fields of the spec of `Portcullis/cluster`, as JSON.
pub const LOGIN_ANNOTATION: &str = "portcullis.dev/login";

/// The name of the hosted operator's Deployment, ServiceAccount and Lease.
pub const HOSTED_OPERATOR: &str = "portcullis-hosted-operator";
pub const HOSTED_NAMESPACE: &str = "portcullis-hosted";

pub const ROOT_CA: &str = "root-ca";
pub const SIGNER_CA: &str = "cluster-signer-ca";
/// The ConfigMap of all the authorities whose clients the guest's API server accepts.
pub const CLIENT_CA: &str = "client-ca";
pub const ADMIN_KUBECONFIG: &str = "service-network-admin-kubeconfig";
/// The kubeconfig with which the replicas reach the guest cluster.
pub const GUEST_KUBECONFIG: &str = "portcullis-guest-kubeconfig";

pub const KUBECONFIGS_CONDITION: &str = "PortcullisKubeconfigsValid";
/// The prefix of three condition types, which end in Available, Progressing and Degraded.
pub const LOGIN_CONDITION: &str = "PortcullisLogin";

const API_SERVER_SERVICE: &str = "kube-apiserver";

/// Which Secrets hold the operators' kubeconfigs. HyperShift renamed them in 4.20.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Names {
    Current,
    Older,
    Both,
}

impl std::str::FromStr for Names {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "current" => Ok(Self::Current),
            "older" => Ok(Self::Older),
            "both" => Ok(Self::Both),
            _ => Err("must be current, older or both"),
        }
    }
}

/// The fields of a HostedControlPlane that we use. The rest is not kept, because there can be hundreds of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ControlPlane {
    /// The value of [`NAMES_ANNOTATION`].
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// It has our label, and is not being deleted.
    pub is_managed: bool,
    /// It has the annotation [`DISABLE_PKI`].
    pub provider_owns_pki: bool,
    pub is_single_replica: bool,
    /// The audience of the guest's API server, from `spec.issuerURL`.
    pub audience: String,
    pub authentication_type: String,
    /// The settings that a standalone cluster has in the spec of `OAuth/cluster`.
    pub oauth: Value,
    /// The value of [`LOGIN_ANNOTATION`].
    pub login: Option<String>,
    pub names: Option<String>,
    /// The URL at which pods in the control plane's namespace reach the guest's API server.
    pub api_server: String,
}

impl ControlPlane {
    pub fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let metadata_entry = |map, name: &str| object.get("metadata")?.get(map)?.get(name);
        let annotation = |name| metadata_entry("annotations", name).and_then(Value::as_str).map(str::to_owned);
        let port = if text("/spec/platform/type") == "IBMCloud" { 2040 } else { 6443 };
        Self {
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
            uid: text("/metadata/uid"),
            is_managed: metadata_entry("labels", MANAGED_LABEL).is_some_and(|value| value == "true")
                && text("/metadata/deletionTimestamp").is_empty(),
            provider_owns_pki: metadata_entry("annotations", DISABLE_PKI).is_some(),
            is_single_replica: text("/spec/controllerAvailabilityPolicy") == "SingleReplica",
            audience: text("/spec/issuerURL"),
            authentication_type: text("/spec/configuration/authentication/type"),
            oauth: object.pointer("/spec/configuration/oauth").cloned().unwrap_or_else(|| json!({})),
            login: annotation(LOGIN_ANNOTATION),
            names: annotation(NAMES_ANNOTATION),
            api_server: annotation(API_SERVER_ANNOTATION)
                .unwrap_or_else(|| format!("https://{API_SERVER_SERVICE}:{port}")),
        }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", kinds::HOSTED_CONTROL_PLANE.path(&self.namespace), self.name)
    }

    pub fn kubeconfig_names(&self) -> Result<Names, String> {
        let Some(annotation) = &self.names else { return Ok(Names::Current) };
        annotation.parse().map_err(|rule| format!("annotation {NAMES_ANNOTATION} {rule}"))
    }

    /// Returns the address at which a pod in any namespace reaches the guest's API server.
    pub fn endpoint(&self) -> Result<Endpoint, String> {
        let fault = || format!("annotation {API_SERVER_ANNOTATION} must be https://HOST or https://HOST:PORT");
        let mut origin = Origin::parse(&self.api_server).ok_or_else(fault)?;
        let mut server_name = String::new();
        if origin.host == API_SERVER_SERVICE {
            // The short name resolves only inside the namespace, but the certificate is still checked against it.
            server_name = origin.host;
            origin.host = format!("{API_SERVER_SERVICE}.{}.svc", self.namespace);
        }
        Ok(Endpoint { name: API_SERVER_SERVICE.to_owned(), url: origin.url(), server_name })
    }

    /// The reference is not marked as the controller. HyperShift can thus still take the object over, and we then leave
    /// it alone.
    pub fn owner_reference(&self) -> Value {
        let kind = kinds::HOSTED_CONTROL_PLANE;
        json!({"apiVersion": kind.api_version(), "kind": kind.kind, "name": self.name, "uid": self.uid})
    }
}

/// Returns the conditions of a HostedControlPlane that Portcullis sets.
pub fn conditions(object: &Value) -> Vec<Condition> {
    let Some(all) = object.pointer("/status/conditions").and_then(Value::as_array) else { return Vec::new() };
    let is_ours = |condition: &Condition| {
        condition.r#type == KUBECONFIGS_CONDITION || condition.r#type.starts_with(LOGIN_CONDITION)
    };
    all.iter().filter_map(|condition| Condition::deserialize(condition).ok()).filter(is_ours).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotation_counts_with_any_value_and_the_label_only_as_true() {
        for value in ["true", "false", "", "no"] {
            let metadata = json!({"annotations": {DISABLE_PKI: value}, "labels": {MANAGED_LABEL: value}});
            let found = ControlPlane::of(&json!({"metadata": metadata}));
            assert_eq!((found.provider_owns_pki, found.is_managed), (true, value == "true"));
        }
        assert!(!ControlPlane::of(&json!({})).provider_owns_pki);
    }

    #[test]
    fn the_api_server_is_the_service_in_the_namespace() {
        for (platform, port) in [("AWS", 6443), ("IBMCloud", 2040)] {
            let found =
                ControlPlane::of(&json!({"metadata": {"namespace": "a"}, "spec": {"platform": {"type": platform}}}));
            assert_eq!(found.api_server, format!("https://kube-apiserver:{port}"));
            let Endpoint { url, server_name, .. } = found.endpoint().unwrap();
            assert_eq!((url, server_name.as_str()), (format!("https://kube-apiserver.a.svc:{port}"), "kube-apiserver"));
        }
    }
}
