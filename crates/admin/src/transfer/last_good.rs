//! What stays in force when the login settings, or a Secret or a ConfigMap that they name, are deleted or lose a key.
//!
//! The operator keeps such a provider as it was. The published bundle is then the only copy of its accounts.

use super::settings::{self, Address};
use crate::published;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::Bundle;
use portcullis_api::config::{OAuthSpec, section};
use portcullis_api::installation::Attachment;
use portcullis_api::kinds::{ApiKind, CONFIG_MAP, SECRET};
use portcullis_api::provider::{External, ProviderSettings};
use portcullis_api::well_known::HTPASSWD_KEY;
use portcullis_client::json::text;
use portcullis_client::terminal::note;
use portcullis_pki::certificate::from_pem;
use portcullis_template::Page;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct LastGood {
    /// `OAuth/cluster` and `Portcullis/cluster`.
    whole: BTreeMap<Address, Value>,
    /// For each other object, the text in force under each of its keys.
    keys: BTreeMap<Address, BTreeMap<&'static str, String>>,
}

/// Makes again each Secret and ConfigMap that lives on only in the bundle.
pub async fn restore_lost(client: &kube::Client) -> Result<()> {
    let last_good = LastGood::read(client).await?;
    for address in last_good.keys.keys() {
        if let Some(mended) = last_good.mended(address, address.get(client).await?.as_ref()) {
            settings::write(client, address, &mended).await?;
            note(format!("{}; it is restored from that", settings::lost(address)));
        }
    }
    Ok(())
}

impl LastGood {
    pub async fn read(client: &kube::Client) -> Result<Self> {
        let Some(bundle) = published::bundle_if_sound(client).await? else { return Ok(Self::default()) };
        let oauth = Address::oauth().get(client).await?.unwrap_or_else(|| json!({"spec": bundle.oauth}));
        Ok(Self::of(bundle, &section(&oauth, "spec").unwrap_or_default()))
    }

    fn of(mut bundle: Bundle, oauth: &OAuthSpec) -> Self {
        let mut copies = Self::default();
        let installation = bundle.configured.as_ref().map(|spec| json!(spec));
        for (address, spec) in [(Address::oauth(), bundle.oauth.take()), (Address::installation(), installation)] {
            let Some(spec) = spec else { continue };
            let mut object = address.empty();
            json_patch::merge(&mut object, &json!({"spec": spec}));
            copies.whole.insert(address, object);
        }
        copies.keys.entry(Address::sealing_key()).or_default().insert("key", bundle.sealing_key.expose().to_owned());
        for provider in &bundle.providers {
            match &provider.settings {
                ProviderSettings::External(external) => copies.add_external(external),
                ProviderSettings::Htpasswd { file } => {
                    let config = oauth.identity_providers.iter().find(|config| config.name == provider.name);
                    if let Some(settings) = config.and_then(|config| config.htpasswd.as_ref()) {
                        copies.add(SECRET, &settings.file_data.name, HTPASSWD_KEY, file.expose());
                    }
                }
            }
        }
        for (page, text) in Page::ALL.into_iter().zip(bundle.templates.each_mut()) {
            if let Some(secret) = oauth.templates.get(page.field()) {
                copies.add(SECRET, &secret.name, page.secret_key(), text);
            }
        }
        // On OpenShift, these authorities may be those of Proxy/cluster.
        let spec = bundle.configured.as_ref().filter(|spec| spec.attachment != Attachment::OpenShift);
        if let Some(proxy) = spec.and_then(|spec| spec.providers.proxy.as_ref()) {
            copies.add(CONFIG_MAP, &proxy.trusted_ca.name, "ca-bundle.crt", &bundle.egress.trusted_ca);
        }
        copies
    }

    /// By the names that it had when it was last good: another name may be meant for another server's secret.
    fn add_external(&mut self, external: &External) {
        let config = json!(external.config);
        let mut sections = config.as_object().into_iter().flatten();
        let Some((_, own)) = sections.find(|(name, _)| name.eq_ignore_ascii_case(&external.config.r#type)) else {
            return;
        };
        for (kind, field, key, content) in [
            (CONFIG_MAP, "ca", "ca.crt", external.ca.as_str()),
            (SECRET, "clientSecret", "clientSecret", external.secret.expose()),
            (SECRET, "bindPassword", "bindPassword", external.secret.expose()),
            (SECRET, "tlsClientCert", "tls.crt", external.client_certificate.as_str()),
            (SECRET, "tlsClientKey", "tls.key", external.client_key.expose()),
        ] {
            self.add(kind, text(own, &format!("/{field}/name")), key, content);
        }
    }

    fn add(&mut self, kind: ApiKind, name: &str, key: &'static str, content: &str) {
        if !name.is_empty() && !content.is_empty() {
            self.keys.entry(Address::named(kind, name)).or_default().insert(key, content.to_owned());
        }
    }

    /// The keys in force that `stored` lacks.
    fn lost<'a>(&'a self, address: &Address, stored: Option<&Value>) -> Vec<(&'static str, &'a str)> {
        let copies = self.keys.get(address).into_iter().flatten();
        let lost = copies.filter(|(key, _)| stored.and_then(|stored| address.entry(stored, key)).is_none());
        lost.map(|(&key, content)| (key, content.as_str())).collect()
    }

    /// `stored` with what it has lost. `None` if it has lost nothing that is in force.
    pub fn mended(&self, address: &Address, stored: Option<&Value>) -> Option<Value> {
        if let Some(whole) = self.whole.get(address) {
            return stored.is_none().then(|| whole.clone());
        }
        let lost = Some(self.lost(address, stored)).filter(|lost| !lost.is_empty())?;
        let mut object = stored.cloned().unwrap_or_else(|| address.empty());
        for (key, content) in lost {
            let content = if address.kind == SECRET { STANDARD.encode(content) } else { content.to_owned() };
            json_patch::merge(&mut object, &json!({"data": {key: content}}));
        }
        Some(object)
    }

    /// Whether `wanted` would change what is in force in place of `stored`. A bundle holds its text tidied.
    pub fn differs_from(&self, address: &Address, stored: Option<&Value>, wanted: &Value) -> bool {
        if let Some(whole) = self.whole.get(address) {
            return stored.is_none() && address.content(whole) != address.content(wanted);
        }
        self.lost(address, stored).into_iter().any(|(key, in_force)| {
            let wanted = String::from_utf8_lossy(&address.entry(wanted, key).unwrap_or_default()).into_owned();
            let has_same_certificates = key.ends_with(".crt") && from_pem(&wanted).ok() == from_pem(in_force).ok();
            wanted.trim_end() != in_force.trim_end() && !has_same_certificates
        })
    }
}
