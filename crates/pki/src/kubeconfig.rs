//! Writes kubeconfigs that hold their certificates, and refer to no other file.

use crate::certificate::KeyedCertificate;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

pub struct Server<'a> {
    pub url: &'a str,
    /// The name in the server's certificate, if that is not the URL's host.
    pub name: Option<&'a str>,
    /// The CA bundle, in PEM.
    pub ca: &'a str,
}

/// Returns a kubeconfig with one context, `name`, that presents the certificate `client` to `server`.
pub fn with_certificate(name: &str, server: &Server<'_>, client: &KeyedCertificate) -> Value {
    let mut cluster = Map::new();
    cluster.insert("server".to_owned(), server.url.into());
    if let Some(name) = server.name {
        cluster.insert("tls-server-name".to_owned(), name.into());
    }
    cluster.insert("certificate-authority-data".to_owned(), STANDARD.encode(server.ca).into());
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
