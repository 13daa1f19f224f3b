//! What kube-apiserver needs in order to call the webhooks.

use super::Pass;
use super::keys::Signed;
use crate::snapshot::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Origin;
use portcullis_api::webhook::{self, AUTHORIZATION_CONFIG, FOLDER, SCOPE_KUBECONFIG, TOKEN_KUBECONFIG};
use portcullis_api::well_known::{
    API_SERVER_NAME, OPERATOR_NAMESPACE, SCOPE_WEBHOOK_PATH, TOKEN_WEBHOOK_PATH, WEBHOOK_SECRET,
};
use portcullis_health::Component;
use portcullis_pki::kubeconfig;
use serde_json::json;

/// By the Service's address, since kube-apiserver cannot use the cluster's DNS.
pub(super) struct Access<'a> {
    url: String,
    authority: &'a str,
    caller: &'a Signed,
}

impl<'a> Access<'a> {
    /// `None` until the published bundle accepts the caller.
    pub fn new(bundle: &'a Bundle, cluster_ip: Option<&str>, caller: Option<&'a Signed>) -> Option<Self> {
        Self::at(bundle, cluster_ip?.parse::<std::net::IpAddr>().ok()?.to_string(), caller)
    }

    pub fn at(bundle: &'a Bundle, host: String, caller: Option<&'a Signed>) -> Option<Self> {
        Some(Self {
            url: Origin { host, port: bundle.installation.api_service_port }.url(),
            authority: &bundle.authority,
            caller: caller.filter(|caller| caller.authority == bundle.webhook_authority)?,
        })
    }

    /// As a Secret holds it.
    pub fn kubeconfig(&self, path: &str) -> String {
        let server =
            kubeconfig::Server { url: &format!("{}{path}", self.url), name: Some(API_SERVER_NAME), ca: self.authority };
        STANDARD.encode(format!("{:#}\n", kubeconfig::with_certificate("portcullis", &server, &self.caller.pair)))
    }
}

/// For the admin to copy to each control-plane node.
pub(super) fn publish(pass: &mut Pass<'_>, access: Option<Access<'_>>) {
    let Some(access) = access else { return };
    let authorization = webhook::authorization(&format!("{FOLDER}/{SCOPE_KUBECONFIG}"));
    let data = json!({
        TOKEN_KUBECONFIG: access.kubeconfig(TOKEN_WEBHOOK_PATH),
        SCOPE_KUBECONFIG: access.kubeconfig(SCOPE_WEBHOOK_PATH),
        AUTHORIZATION_CONFIG: STANDARD.encode(format!("{authorization:#}\n")),
    });
    pass.keep(&Key::secret(OPERATOR_NAMESPACE, WEBHOOK_SECRET), Component::Webhooks, json!({"data": data}));
}
