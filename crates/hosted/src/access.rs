//! Connects to a guest's API server.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::installation::Endpoint;
use portcullis_pki::certificate::{KeyedCertificate, from_pem};
use portcullis_pki::explain;
use serde_json::json;

/// Each client has connections of its own, which end with it.
pub(super) fn connect(
    server: &Endpoint,
    authority: &str,
    identity: Option<&KeyedCertificate>,
) -> Result<kube::Client, String> {
    let mut config = kube::Config::new(server.url.parse().map_err(|error| explain(&error))?);
    let roots = from_pem(authority).map_err(|error| explain(&error))?;
    config.root_cert = Some(roots.iter().map(|root| root.to_vec()).collect());
    config.tls_server_name = Some(server.server_name.clone()).filter(|name| !name.is_empty());
    config.default_retry = false;
    if let Some(KeyedCertificate { certificate, key }) = identity {
        let user =
            json!({"client-certificate-data": STANDARD.encode(certificate), "client-key-data": STANDARD.encode(key)});
        config.auth_info = serde_json::from_value(user).map_err(|_| "the client certificate cannot be used")?;
    }
    kube::Client::try_from(config).map_err(|error| explain(&error))
}
