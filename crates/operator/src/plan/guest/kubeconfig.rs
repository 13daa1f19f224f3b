//! Reads credentials for a guest from a stored kubeconfig. Only inline data is taken from it: a kubeconfig must not be
//! able to make us run a program, read a file of ours, or call another address.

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
    /// Reads those of the current context. An error never quotes the file, which holds a private key.
    pub fn from_secret(secret: &Value) -> Result<Self, &'static str> {
        let yaml = secret_text(secret, KUBECONFIG_KEY).ok_or("it has no key kubeconfig")?;
        let invalid = "its kubeconfig is not valid YAML";
        let parsed = Kubeconfig::from_yaml(&yaml).map_err(|_| invalid)?;
        // kube's type wraps private keys so that they cannot be read directly, but it does serialize them.
        let config = serde_json::to_value(parsed).map_err(|_| invalid)?;
        let find = |list, name: &str| items(&config, list).iter().find(|entry| entry["name"] == name);
        let context =
            find("/contexts", text(&config, "/current-context")).ok_or("its kubeconfig has no current context")?;
        let cluster = find("/clusters", text(context, "/context/cluster"));
        let user = find("/users", text(context, "/context/user"));

        let authority = inline_pem(cluster, "/cluster/certificate-authority-data")
            .filter(|pem| from_pem(pem).is_ok())
            .ok_or("its kubeconfig holds no certificate authority")?;
        let no_client = "its kubeconfig holds no client certificate and key";
        let certificate = inline_pem(user, "/user/client-certificate-data").ok_or(no_client)?;
        let key = inline_pem(user, "/user/client-key-data").ok_or(no_client)?;
        Ok(Self { authority, client: KeyedCertificate { certificate, key } })
    }
}

fn inline_pem(entry: Option<&Value>, pointer: &str) -> Option<String> {
    let bytes = STANDARD.decode(text(entry?, pointer)).ok()?;
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
