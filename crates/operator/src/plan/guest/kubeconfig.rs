//! Credentials for a guest. Only inline data is taken from a stored kubeconfig: it must not make us run a program, read
//! a file of ours, or call another address.

use crate::object::{items, secret_text, text};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::Kubeconfig;
use portcullis_pki::certificate::{KeyedCertificate, from_pem};
use serde_json::Value;

pub const KUBECONFIG_KEY: &str = "kubeconfig";

pub struct KubeconfigCredentials {
    pub authority: String,
    pub client: KeyedCertificate,
}

impl KubeconfigCredentials {
    /// Of the current context. An error never quotes the file.
    pub fn from_secret(secret: &Value) -> Result<Self, &'static str> {
        let saved = secret_text(secret, KUBECONFIG_KEY).ok_or("it has no key kubeconfig")?;
        let parsed = Kubeconfig::from_yaml(saved.trim_start_matches('\u{feff}')).ok();
        let config = parsed.and_then(|it| serde_json::to_value(it).ok()).ok_or("its kubeconfig is not valid YAML")?;
        let named = |list, name: &str| items(&config, list).iter().find(|entry| entry["name"] == name);
        let context =
            named("/contexts", text(&config, "/current-context")).ok_or("its kubeconfig has no current context")?;
        let pem = |list, name, field| {
            let decoded = STANDARD.decode(text(named(list, text(context, name))?, field)).ok()?;
            Some(String::from_utf8_lossy(&decoded).into_owned()).filter(|pem| !pem.is_empty())
        };
        let authority = pem("/clusters", "/context/cluster", "/cluster/certificate-authority-data");
        let authority =
            authority.filter(|pem| from_pem(pem).is_ok()).ok_or("its kubeconfig holds no certificate authority")?;
        let [certificate, key] = ["/user/client-certificate-data", "/user/client-key-data"]
            .map(|field| pem("/users", "/context/user", field));
        let (certificate, key) = certificate.zip(key).ok_or("its kubeconfig holds no client certificate and key")?;
        Ok(Self { authority, client: KeyedCertificate { certificate, key } })
    }
}
