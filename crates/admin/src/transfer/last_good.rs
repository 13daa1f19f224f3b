//! Rebuilds a setting that was deleted, or that lost a key, from its last good copy in the bundle.
//!
//! The operator keeps a provider running as it was when its setting goes missing. The bundle is then the only copy.

use super::settings::SettingRef;
use crate::published;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::bundle::Bundle;
use portcullis_api::chat_webhook;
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
pub(super) struct LastGoodCopies {
    /// The copies of `OAuth/cluster` and `Portcullis/cluster`.
    specs: BTreeMap<SettingRef, Value>,
    /// For each Secret and ConfigMap, the text in force under each of its keys.
    keys: BTreeMap<SettingRef, BTreeMap<&'static str, String>>,
}

/// Restores each Secret and ConfigMap whose only copy is in the bundle.
pub(crate) async fn restore_lost(client: &kube::Client) -> Result<()> {
    let last_good = LastGoodCopies::read(client).await?;
    for setting in last_good.keys.keys() {
        if let Some(restored) = last_good.restored(setting, setting.get(client).await?.as_ref()) {
            setting.write(client, &restored).await?;
            note(format!("{}; it is restored from that", setting.last_good_note()));
        }
    }
    Ok(())
}

impl LastGoodCopies {
    pub async fn read(client: &kube::Client) -> Result<Self> {
        let Some(bundle) = published::bundle_unless_damaged(client).await? else { return Ok(Self::default()) };
        let copy = || json!({"spec": bundle.oauth.as_ref().or(bundle.login_settings.as_ref())});
        let oauth = SettingRef::oauth().get(client).await?.unwrap_or_else(copy);
        Ok(Self::of(bundle, &section(&oauth, "spec").unwrap_or_default()))
    }

    fn of(mut bundle: Bundle, oauth: &OAuthSpec) -> Self {
        let mut copies = Self::default();
        let installation = bundle.installation_copy();
        let login = bundle.oauth.take().or(bundle.login_settings.take());
        for (setting, spec) in [(SettingRef::oauth(), login), (SettingRef::installation(), installation)] {
            let Some(spec) = spec else { continue };
            let mut object = setting.empty_object();
            json_patch::merge(&mut object, &json!({"spec": spec}));
            copies.specs.insert(setting, object);
        }
        copies.keys.entry(SettingRef::sealing_key()).or_default().insert("key", bundle.sealing_key.expose().to_owned());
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
        if let Some(webhook) = &bundle.chat_webhook
            && let Some(secret) = &bundle.newest_spec().access.webhook
        {
            copies.add(SECRET, &secret.name, chat_webhook::URL_KEY, webhook.url.expose());
            copies.add(SECRET, &secret.name, chat_webhook::CA_KEY, &webhook.ca);
        }
        copies
    }

    /// This uses the names that the provider had when it was last good. A name that it has been given since may be meant
    /// for another server's secret.
    fn add_external(&mut self, external: &External) {
        let config = json!(external.config);
        // A provider's own settings are in a field named after its type, such as `openID`.
        let mut sections = config.as_object().into_iter().flatten();
        let Some((_, section)) = sections.find(|(name, _)| name.eq_ignore_ascii_case(&external.config.r#type)) else {
            return;
        };
        for (kind, field, key, content) in [
            (CONFIG_MAP, "ca", "ca.crt", external.ca.as_str()),
            (SECRET, "clientSecret", "clientSecret", external.secret.expose()),
            (SECRET, "bindPassword", "bindPassword", external.secret.expose()),
            (SECRET, "tlsClientCert", "tls.crt", external.client_certificate.as_str()),
            (SECRET, "tlsClientKey", "tls.key", external.client_key.expose()),
        ] {
            self.add(kind, text(section, &format!("/{field}/name")), key, content);
        }
    }

    fn add(&mut self, kind: ApiKind, name: &str, key: &'static str, content: &str) {
        if !name.is_empty() && !content.is_empty() {
            self.keys.entry(SettingRef::referenced(kind, name)).or_default().insert(key, content.to_owned());
        }
    }

    /// Returns the keys in force that `stored` lacks, each with its text.
    fn lost_keys<'a>(&'a self, setting: &SettingRef, stored: Option<&Value>) -> Vec<(&'static str, &'a str)> {
        let mut lost = Vec::new();
        for (&key, content) in self.keys.get(setting).into_iter().flatten() {
            if stored.is_none_or(|stored| setting.value_of(stored, key).is_none()) {
                lost.push((key, content.as_str()));
            }
        }
        lost
    }

    /// Returns `stored` with what it has lost put back, or `None` if it has lost nothing that is in force.
    pub fn restored(&self, setting: &SettingRef, stored: Option<&Value>) -> Option<Value> {
        if let Some(copy) = self.specs.get(setting) {
            return stored.is_none().then(|| copy.clone());
        }
        let lost = self.lost_keys(setting, stored);
        if lost.is_empty() {
            return None;
        }
        let mut object = stored.cloned().unwrap_or_else(|| setting.empty_object());
        for (key, content) in lost {
            let content = if setting.kind == SECRET { STANDARD.encode(content) } else { content.to_owned() };
            json_patch::merge(&mut object, &json!({"data": {key: content}}));
        }
        Some(object)
    }

    /// Returns whether `wanted` differs from a copy that is in force because `stored` has lost it. The bundle holds
    /// normalised text, so trailing white space and the layout of certificates do not count.
    pub fn differs_from(&self, setting: &SettingRef, stored: Option<&Value>, wanted: &Value) -> bool {
        if let Some(copy) = self.specs.get(setting) {
            return stored.is_none() && setting.content(copy) != setting.content(wanted);
        }
        self.lost_keys(setting, stored).into_iter().any(|(key, in_force)| {
            let wanted = String::from_utf8_lossy(&setting.value_of(wanted, key).unwrap_or_default()).into_owned();
            let has_same_certificates = key.ends_with(".crt") && from_pem(&wanted).ok() == from_pem(in_force).ok();
            wanted.trim_end() != in_force.trim_end() && !has_same_certificates
        })
    }
}
