//! Names that several components, or outside clients, must agree on.

use serde_json::{Value, json};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The name of every singleton configuration object.
pub const CLUSTER: &str = "cluster";
pub const CLUSTER_OPERATOR: &str = "authentication";

pub const USER_API: &str = "user.openshift.io";
pub const OAUTH_API: &str = "oauth.openshift.io";
pub const API_GROUPS: [&str; 2] = [OAUTH_API, USER_API];

pub const CONFIG_NAMESPACE: &str = "openshift-config";
pub const MANAGED_NAMESPACE: &str = "openshift-config-managed";
pub const SERVER_NAMESPACE: &str = "openshift-authentication";
pub const OPERATOR_NAMESPACE: &str = "openshift-authentication-operator";

/// The name of the replicas' Deployment, ServiceAccount, PodDisruptionBudget, public Service and Ingress.
pub const SERVER: &str = "portcullis";
/// The name of the operator's Deployment, ServiceAccount and Lease.
pub const OPERATOR: &str = "portcullis-operator";
/// The ServiceAccount that the gateway uses to impersonate users.
pub const GATEWAY_ACCOUNT: &str = "portcullis-gateway";
/// OpenShift's own operator. If it ran beside ours, each would undo the other's changes.
pub const BUILT_IN_OPERATOR: &str = "authentication-operator";
/// The namespace of the server that has our API groups on a stock OpenShift cluster.
pub const BUILT_IN_NAMESPACE: &str = "openshift-oauth-apiserver";
/// The ConfigMap, in the replicas' namespace, in which `install` and `uninstall` say whose users and tokens count.
pub const TAKEOVER: &str = "portcullis-takeover";
/// The key in [`TAKEOVER`] that has the value [`OWNER`] while ours count, and not the built-in server's.
pub const TAKEOVER_HOLDER: &str = "holder";
/// This label marks the objects that Portcullis made, and may therefore change or remove.
pub const OWNER_LABEL: &str = "app.kubernetes.io/managed-by";
pub const OWNER: &str = "portcullis";

/// The label of the Nodes that run kube-apiserver.
pub const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";

/// An annotation on the operator's Lease. It says when the probes behind the published status began, and is empty if
/// the status is not up to date.
pub const STATUS_AS_OF: &str = "portcullis.dev/status-as-of";
pub const CA_SECRET: &str = "portcullis-ca";
/// This Secret records the progress of a CA rotation.
pub const ROTATION_SECRET: &str = "portcullis-rotation";
/// This Secret holds the sealing key. The operator makes it, and a backup includes it.
pub const SEALING_SECRET: &str = "portcullis-sealing-key";
/// This Secret holds what kube-apiserver needs in order to call the webhooks.
pub const WEBHOOK_SECRET: &str = "portcullis-webhook";
/// The Secret from which OpenShift's kube-apiserver operator reads the token webhook's kubeconfig.
pub const OPENSHIFT_WEBHOOK_SECRET: &str = "webhook-authentication-integrated-oauth";
/// OpenShift's name for its OAuth server's Route, and for the ConfigMap that holds the server's metadata.
pub const OPENSHIFT_OAUTH: &str = "oauth-openshift";
pub const API_SERVICE: &str = "portcullis-api";
/// The DNS name of [`API_SERVICE`]. Every replica's `api` listener has a certificate for it.
pub const API_SERVER_NAME: &str = "portcullis-api.openshift-authentication.svc";
pub const DEFAULT_AUDIENCE: &str = "https://kubernetes.default.svc";
pub const HTPASSWD_KEY: &str = "htpasswd";

pub const CHALLENGING_CLIENT: &str = "openshift-challenging-client";
pub const BROWSER_CLIENT: &str = "openshift-browser-client";
pub const CLI_CLIENT: &str = "openshift-cli-client";
pub const KUBECTL_CLIENT: &str = "portcullis-cli";
/// The name of the OpenShift console's OAuthClient, and of its ClusterOperator.
pub const CONSOLE: &str = "console";

/// The bootstrap administrator's login name, and the name and key of its Secret.
pub const KUBEADMIN: &str = "kubeadmin";
pub const KUBEADMIN_NAMESPACE: &str = "kube-system";
/// The bootstrap administrator's user name and provider name.
pub const KUBEADMIN_USER: &str = "kube:admin";
pub const CLUSTER_ADMINS_GROUP: &str = "system:cluster-admins";
/// kube-apiserver lets this group do anything, without a binding.
pub const SUPERUSERS_GROUP: &str = "system:masters";
pub const AUTHENTICATED_GROUP: &str = "system:authenticated";
pub const OAUTH_GROUP: &str = "system:authenticated:oauth";

/// The user as whom kube-apiserver calls the webhooks.
pub const WEBHOOK_CALLER: &str = "system:serviceaccount:openshift-oauth-apiserver:openshift-authenticator";
pub const TOKEN_WEBHOOK_PATH: &str = "/apis/oauth.openshift.io/v1/tokenreviews";
pub const SCOPE_WEBHOOK_PATH: &str = "/webhooks/scopes";
/// The key in a user's `extra` that carries the token's scopes.
pub const SCOPES_EXTRA: &str = "scopes.authorization.openshift.io";
/// The key in a user's `extra` that names a child token. It shows in kube-apiserver's audit log.
pub const CHILD_TOKEN_EXTRA: &str = "portcullis.dev/child-token";
/// Every refusal by the scope webhook starts with this. The operator's probe looks for it.
pub const SCOPE_REFUSAL: &str = "the token's scopes do not cover this request";

/// The user of a canary, which is a short-lived token with which the operator tests login. No role is bound to it.
pub const CANARY_USER: &str = "system:portcullis:canary";
/// This header tells the gateway which API server to send a canary's request to.
pub const CANARY_VIA: &str = "portcullis-via";

pub const AUTHORITY_PATH: &str = "/.well-known/portcullis-ca.crt";
pub const OPENID_PATH: &str = "/.well-known/openid-configuration";
pub const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
pub const AUTHORIZE_PATH: &str = "/oauth/authorize";
pub const TOKEN_PATH: &str = "/oauth/token";
pub const USERINFO_PATH: &str = "/oauth/userinfo";
pub const TOKEN_REQUEST_PATH: &str = "/oauth/token/request";
pub const TOKEN_DISPLAY_PATH: &str = "/oauth/token/display";
pub const TOKEN_IMPLICIT_PATH: &str = "/oauth/token/implicit";
pub const CONSOLE_PATH: &str = "/console";
pub const CONSOLE_CALLBACK_PATH: &str = "/console/callback";

/// Providers compare our callback's address with the one that was registered for OpenShift, which escapes only spaces.
/// The other characters here would end the path.
const ESCAPED_IN_CALLBACK: [char; 4] = [' ', '?', '#', '\\'];

/// Returns the address to which a provider sends the browser back.
pub fn callback_url(issuer: &str, provider: &str) -> String {
    let mut url = format!("{issuer}/oauth2callback/");
    for character in provider.chars() {
        if ESCAPED_IN_CALLBACK.contains(&character) {
            url.push_str(&format!("%{:02X}", u32::from(character)));
        } else {
            url.push(character);
        }
    }
    url
}

/// Returns the authorization server metadata (RFC 8414), through which `oc` finds the issuer.
pub fn oauth_metadata(issuer: &str) -> Value {
    json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}{AUTHORIZE_PATH}"),
        "token_endpoint": format!("{issuer}{TOKEN_PATH}"),
        "scopes_supported": crate::scope::USER_SCOPES,
        "response_types_supported": ["code", "token"],
        "grant_types_supported": ["authorization_code", "implicit"],
        "code_challenge_methods_supported": ["plain", "S256"],
    })
}

/// The annotation on an APIService that has been available. Its later faults are outages, and it stays registered.
pub const WAS_AVAILABLE: &str = "portcullis.dev/was-available";
