//! Finds or makes the Secrets and ConfigMaps that a provider names.
//!
//! None is ever changed. New content gets a new object, so that a provider switches to its new address and its new
//! secret in one write, and no other provider's secret is lost.

use super::file::read_bytes;
use crate::htpasswd::HtpasswdFile;
use crate::objects;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use k8s_openapi::api::core::v1::ConfigMap;
use portcullis_api::config::{IdentityProvider, ProviderType};
use portcullis_api::kinds::{ApiKind, CONFIG_MAP, SECRET};
use portcullis_api::login_settings::section_of;
use portcullis_api::names;
use portcullis_api::well_known::{CONFIG_NAMESPACE, HTPASSWD_KEY};
use portcullis_client::json::text;
use portcullis_client::password;
use portcullis_pki::certificate::{from_pem, to_pem};
use portcullis_providers::saved_text;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;

const MAX_STEM_CHARACTERS: usize = 40;
/// This many numbered names are tried for a new object.
const MAX_NAME_ATTEMPTS: usize = 100;

#[derive(Args)]
pub(super) struct ContentFlags {
    /// A file with the client secret or the bind password, or - for standard input [default: ask for it]
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// The CA certificates of the provider's server, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// HTPasswd: the first accounts [default: none]
    #[arg(long, value_name = "FILE")]
    htpasswd: Option<PathBuf>,
}

/// A field of a provider that names an object, and the key that the object must have.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Field {
    name: &'static str,
    kind: ApiKind,
    key: &'static str,
}

pub(super) const CA: Field = Field { name: "ca", kind: CONFIG_MAP, key: "ca.crt" };
pub(super) const CLIENT_SECRET: Field = Field { name: "clientSecret", kind: SECRET, key: "clientSecret" };
pub(super) const BIND_PASSWORD: Field = Field { name: "bindPassword", kind: SECRET, key: "bindPassword" };
pub(super) const CLIENT_CERTIFICATE: Field = Field { name: "tlsClientCert", kind: SECRET, key: "tls.crt" };
pub(super) const CLIENT_KEY: Field = Field { name: "tlsClientKey", kind: SECRET, key: "tls.key" };
pub(super) const PASSWORD_FILE: Field = Field { name: "fileData", kind: SECRET, key: HTPASSWD_KEY };
const FIELDS: [Field; 6] = [CA, CLIENT_SECRET, BIND_PASSWORD, CLIENT_CERTIFICATE, CLIENT_KEY, PASSWORD_FILE];

pub(super) struct Reference {
    pub field: Field,
    name: String,
    pub content: Vec<u8>,
    /// The object has yet to be created.
    pub is_new: bool,
}

/// Describes each object that the provider names, such as `Secret openshift-config/a`.
pub(super) fn named_by(provider: &Value) -> Vec<String> {
    let Ok(provider_type) = text(provider, "/type").parse() else { return Vec::new() };
    let describe = |field: Field| Some(field.describe(field.name_in(provider, provider_type)?));
    FIELDS.into_iter().filter_map(describe).collect()
}

/// Reads what the provider names, and makes it name what the flags give. This writes nothing to the cluster. `existing`
/// is the provider of the same name that the cluster has.
pub(super) async fn resolve(
    client: &kube::Client,
    provider: &mut Value,
    config: &IdentityProvider,
    flags: &ContentFlags,
    existing: Option<&Value>,
) -> Result<Vec<Reference>> {
    let provider_type = config.provider_type().map_err(|fault| anyhow!(fault))?;
    flags.refuse_unused(config, provider_type)?;
    let mut references = Vec::new();
    for field in FIELDS {
        let mut named = field.name_in(provider, provider_type);
        // A password file holds people's accounts, so a provider keeps it unless it is given another.
        if field == PASSWORD_FILE && flags.htpasswd.is_none() {
            named = named.or(existing.and_then(|existing| field.name_in(existing, provider_type)));
        }
        let is_needed =
            secret_field(config, provider_type) == Some(field) || (field == PASSWORD_FILE && config.is_htpasswd());
        let reference = match (named, flags.content_for(field, config, provider_type)?) {
            (Some(name), None) => field.read_named(client, name).await?,
            (Some(name), Some(content)) => field.place_at(client, name, &content).await?.with_context(|| {
                format!("{} holds something else, and is not replaced; name another, or none", field.describe(name))
            })?,
            (None, Some(content)) => field.place_anywhere(client, &config.name, &content).await?,
            (None, None) if is_needed => field.place_anywhere(client, &config.name, &field.ask()?).await?,
            (None, None) => continue,
        };
        json_patch::merge(provider, &json!({section_of(provider_type): {field.name: {"name": reference.name}}}));
        references.push(reference);
    }
    Ok(references)
}

/// Returns the field for the one secret that this provider needs, if it needs one.
fn secret_field(config: &IdentityProvider, provider_type: ProviderType) -> Option<Field> {
    use ProviderType::{BasicAuth, GitHub, GitLab, Google, Htpasswd, Keystone, Ldap, OpenId, RequestHeader};
    match provider_type {
        OpenId | GitHub | GitLab | Google => Some(CLIENT_SECRET),
        Ldap => config.ldap.as_ref().filter(|ldap| !ldap.bind_dn.is_empty()).map(|_| BIND_PASSWORD),
        Htpasswd | Keystone | BasicAuth | RequestHeader => None,
    }
}

impl ContentFlags {
    fn refuse_unused(&self, config: &IdentityProvider, provider_type: ProviderType) -> Result<()> {
        let has_secret = secret_field(config, provider_type).is_some();
        let has_ca = !matches!(provider_type, ProviderType::Google | ProviderType::Htpasswd);
        ensure!(self.secret_file.is_none() || has_secret, "--secret-file needs a client ID or a bind DN to go with it");
        ensure!(self.ca_file.is_none() || has_ca, "--ca-file is not for the type {}", config.r#type);
        ensure!(self.htpasswd.is_none() || config.is_htpasswd(), "--htpasswd is not for the type {}", config.r#type);
        Ok(())
    }

    fn content_for(
        &self,
        field: Field,
        config: &IdentityProvider,
        provider_type: ProviderType,
    ) -> Result<Option<Vec<u8>>> {
        if let Some(path) = self.ca_file.as_ref().filter(|_| field == CA) {
            let pem = certificates(&read_bytes(path)?).with_context(|| format!("cannot use {}", path.display()))?;
            return Ok(Some(pem.into()));
        }
        if let Some(path) = self.htpasswd.as_ref().filter(|_| field == PASSWORD_FILE) {
            return Ok(Some(HtpasswdFile::read(path)?.bytes));
        }
        if let Some(path) = self.secret_file.as_ref().filter(|_| secret_field(config, provider_type) == Some(field)) {
            let secret = only_line(&read_bytes(path)?).with_context(|| format!("cannot use {}", path.display()))?;
            return Ok(Some(secret.into()));
        }
        Ok(None)
    }
}

/// Returns the certificates alone, so that a private key in the same file does not end up in a ConfigMap.
pub(super) fn certificates(saved: &[u8]) -> Result<String> {
    Ok(to_pem(&from_pem(&encoding_rs::UTF_8.decode(saved).0)?))
}

/// An editor ends a file with a line break, which is no part of the secret.
fn only_line(saved: &[u8]) -> Result<String> {
    let text = saved_text(saved).context("it is not text in UTF-8")?;
    let line = text.trim_end_matches(['\r', '\n']);
    ensure!(!line.is_empty(), "it is empty");
    ensure!(!line.contains(['\r', '\n']), "it has several lines, and must hold only the secret");
    Ok(line.to_owned())
}

impl Field {
    fn name_in(self, provider: &Value, provider_type: ProviderType) -> Option<&str> {
        let name = text(provider, &format!("/{}/{}/name", section_of(provider_type), self.name));
        Some(name).filter(|name| !name.is_empty())
    }

    fn describe(self, name: &str) -> String {
        format!("{} {CONFIG_NAMESPACE}/{name}", self.kind.kind)
    }

    fn ask(self) -> Result<Vec<u8>> {
        // A new password file starts empty, and `user add` fills it.
        if self == PASSWORD_FILE {
            return Ok(Vec::new());
        }
        let what = if self == CLIENT_SECRET { "Client secret" } else { "Bind password" };
        let secret = password::read(&format!("{what}: ")).with_context(|| format!("no {} was given", self.name))?;
        Ok(secret.expose().into())
    }

    /// Returns the entries of the object, or `None` if it does not exist.
    async fn entries(self, client: &kube::Client, name: &str) -> Result<Option<BTreeMap<String, Vec<u8>>>> {
        // The name is not quoted, because someone may have put the secret itself there.
        names::dns_subdomain(name)
            .map_err(|_| anyhow!("{}.name must name a {} in {CONFIG_NAMESPACE}", self.name, self.kind.kind))?;
        if self.kind == SECRET {
            let secret = objects::get_secret(client, CONFIG_NAMESPACE, name).await?;
            return Ok(
                secret.map(|secret| secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect())
            );
        }
        let config_map: Option<ConfigMap> = objects::get_namespaced(client, CONFIG_NAMESPACE, name).await?;
        Ok(config_map.map(|config_map| {
            let texts = config_map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
            texts.chain(config_map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0))).collect()
        }))
    }

    async fn read_named(self, client: &kube::Client, name: &str) -> Result<Reference> {
        let entries = self.entries(client, name).await?;
        let mut entries = entries.with_context(|| {
            let advice = "create it, or give its content with --secret-file, --ca-file or --htpasswd";
            format!("{} does not exist; {advice}", self.describe(name))
        })?;
        let content =
            entries.remove(self.key).with_context(|| format!("{} has no key {}", self.describe(name), self.key))?;
        Ok(Reference { field: self, name: name.to_owned(), content, is_new: false })
    }

    /// Returns `None` if the object exists and holds something else.
    async fn place_at(self, client: &kube::Client, name: &str, content: &[u8]) -> Result<Option<Reference>> {
        let entries = self.entries(client, name).await?;
        if entries.as_ref().is_some_and(|entries| entries.get(self.key).map(Vec::as_slice) != Some(content)) {
            return Ok(None);
        }
        Ok(Some(Reference { field: self, name: name.to_owned(), content: content.to_vec(), is_new: entries.is_none() }))
    }

    async fn place_anywhere(self, client: &kube::Client, provider: &str, content: &[u8]) -> Result<Reference> {
        let stem = name_for(provider);
        for number in 1..=MAX_NAME_ATTEMPTS {
            let name = if number == 1 { stem.clone() } else { format!("{stem}-{number}") };
            if let Some(reference) = self.place_at(client, &name, content).await? {
                return Ok(reference);
            }
        }
        bail!("{} and its numbered names are all taken; delete those that nothing uses", self.describe(&stem))
    }
}

/// A provider's name may have spaces and capitals, and an object's may not.
fn name_for(provider: &str) -> String {
    let stem: String = provider.chars().take(MAX_STEM_CHARACTERS).collect();
    let words = stem.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    ["idp"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

impl Reference {
    pub fn describe(&self) -> String {
        self.field.describe(&self.name)
    }

    pub async fn create(&self, client: &kube::Client) -> Result<()> {
        let Self { field, name, content, .. } = self;
        if field.kind == SECRET {
            objects::create_if_missing(client, &objects::new_secret(CONFIG_NAMESPACE, name, &[(field.key, content)]))
                .await?;
        } else {
            let data = [(field.key.to_owned(), String::from_utf8(content.clone())?)].into();
            let metadata = objects::metadata(CONFIG_NAMESPACE, name);
            objects::create_if_missing(client, &ConfigMap { metadata, data: Some(data), ..ConfigMap::default() })
                .await?;
        }
        let is_ours = field.place_at(client, name, content).await?.is_some();
        ensure!(is_ours, "someone else has just made {}; run this again", self.describe());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_providers_name_gives_a_valid_name() {
        assert_eq!(name_for("Company SSO (EU)"), "idp-company-sso-eu");
        for provider in ["日本語", "-", &"a.".repeat(300)] {
            names::dns_subdomain(&name_for(provider)).unwrap();
        }
    }

    #[test]
    fn a_secret_loses_only_what_its_editor_added() {
        assert_eq!(only_line("\u{feff} a é \r\n\r\n".as_bytes()).unwrap(), " a é ");
        for saved in [b"".as_slice(), b"\n", b"id\nsecret\n", b"caf\xe9"] {
            assert!(only_line(saved).is_err());
        }
    }
}
