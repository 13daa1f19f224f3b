//! Self-contained kubeconfigs.

use crate::certificate::KeyedCertificate;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

pub struct Server<'a> {
    pub url: &'a str,
    /// The name in its certificate, if that is not the URL's host.
    pub name: Option<&'a str>,
    pub ca: &'a str,
}

/// A kubeconfig with one context, `name`, that presents `client` to `server`.
pub fn with_certificate(name: &str, server: &Server<'_>, client: &KeyedCertificate) -> Value {
    let fields = [
        ("server", Some(server.url.to_owned())),
        ("tls-server-name", server.name.map(str::to_owned)),
        ("certificate-authority-data", Some(STANDARD.encode(server.ca))),
    ];
    let cluster: Value = fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {
            "client-certificate-data": STANDARD.encode(&client.certificate),
            "client-key-data": STANDARD.encode(&client.key),
        }}],
    })
}
