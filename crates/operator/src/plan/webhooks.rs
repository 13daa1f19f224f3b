//! The files that kube-apiserver needs in order to call our webhooks.

use super::certificates::IssuedCertificate;
use super::pass::Pass;
use crate::fields;
use crate::snapshot::Key;
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Origin;
use portcullis_api::webhook::{self, AUTHORIZATION_CONFIG, FOLDER, SCOPE_KUBECONFIG, TOKEN_KUBECONFIG};
use portcullis_api::well_known::{
    API_SERVER_NAME, OPERATOR_NAMESPACE, SCOPE_WEBHOOK_PATH, TOKEN_WEBHOOK_PATH, WEBHOOK_SECRET,
};
use portcullis_health::Component;
use portcullis_pki::kubeconfig;

/// Where kube-apiserver reaches the webhooks, and the certificates for that connection.
pub(super) struct WebhookEndpoint<'a> {
    url: String,
    authority: &'a str,
    caller: &'a IssuedCertificate,
}

impl<'a> WebhookEndpoint<'a> {
    /// Returns `None` until the published bundle accepts the caller's certificate.
    pub fn new(bundle: &'a Bundle, host: String, caller: Option<&'a IssuedCertificate>) -> Option<Self> {
        let caller = caller.filter(|caller| caller.authority == bundle.webhook_authority)?;
        let url = Origin { host, port: bundle.installation.api_service_port }.url();
        Some(Self { url, authority: &bundle.authority, caller })
    }

    pub fn kubeconfig(&self, path: &str) -> String {
        let url = format!("{}{path}", self.url);
        let server = kubeconfig::Server { url: &url, name: Some(API_SERVER_NAME), ca: self.authority };
        format!("{:#}\n", kubeconfig::with_certificate("portcullis", &server, &self.caller.pair))
    }
}

/// Writes the files to a Secret, from which the admin copies them to each control-plane node.
pub(super) fn publish(pass: &mut Pass<'_>, endpoint: Option<WebhookEndpoint<'_>>) {
    let Some(endpoint) = endpoint else { return };
    let authorization = webhook::authorization(&format!("{FOLDER}/{SCOPE_KUBECONFIG}"));
    let secret = fields::secret(&[
        (TOKEN_KUBECONFIG, endpoint.kubeconfig(TOKEN_WEBHOOK_PATH).as_bytes()),
        (SCOPE_KUBECONFIG, endpoint.kubeconfig(SCOPE_WEBHOOK_PATH).as_bytes()),
        (AUTHORIZATION_CONFIG, format!("{authorization:#}\n").as_bytes()),
    ]);
    pass.ensure_owned(&Key::secret(OPERATOR_NAMESPACE, WEBHOOK_SECRET), Component::Webhooks, secret);
}
