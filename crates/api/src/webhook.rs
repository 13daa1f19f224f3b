//! The flags and files that make a plain kube-apiserver call the token webhook and the scope webhook.

use crate::scope::FULL;
use crate::well_known::SCOPES_EXTRA;
use serde_json::{Value, json};

/// Where the files go on a control-plane node. kubeadm's static pod already mounts the parent folder.
pub const FOLDER: &str = "/etc/kubernetes/pki/portcullis";
pub const TOKEN_KUBECONFIG: &str = "token-webhook.kubeconfig";
pub const SCOPE_KUBECONFIG: &str = "scope-webhook.kubeconfig";
pub const AUTHORIZATION_CONFIG: &str = "authorization.json";

/// Returns kube-apiserver's flags and their values. The arguments are the paths of the two files that the flags name.
pub fn flags<'a>(token_kubeconfig: &'a str, authorization_config: &'a str) -> [(&'static str, &'a str); 4] {
    [
        ("authentication-token-webhook-config-file", token_kubeconfig),
        ("authentication-token-webhook-version", "v1"),
        // A review is cheap, and the default would keep a revoked token or an old group for two minutes.
        ("authentication-token-webhook-cache-ttl", "0s"),
        ("authorization-config", authorization_config),
    ]
}

/// Returns kube-apiserver's AuthorizationConfiguration. The scope webhook comes before RBAC, fails closed, and is asked
/// only about scoped tokens.
pub fn authorization(scope_kubeconfig: &str) -> Value {
    let is_scoped = format!(
        "has(request.extra) && '{SCOPES_EXTRA}' in request.extra && !('{FULL}' in request.extra['{SCOPES_EXTRA}'])"
    );
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "portcullis-scopes", "webhook": {
                "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": scope_kubeconfig},
                "subjectAccessReviewVersion": "v1",
                "matchConditionSubjectAccessReviewVersion": "v1",
                "matchConditions": [{"expression": is_scoped}],
                "failurePolicy": "Deny",
                "timeout": "3s",
                "authorizedTTL": "5s",
                "unauthorizedTTL": "5s",
            }},
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
        ],
    })
}
