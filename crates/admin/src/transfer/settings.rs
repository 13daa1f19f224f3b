//! The settings that are transferred beside the records.
//!
//! They are kept as JSON, because they come from files that may be malformed, and must keep fields that this release
//! does not know.

use crate::{login_settings, objects};
use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::api::{DynamicObject, PostParams};
use portcullis_api::kinds::{ApiKind, CONFIG_MAP, OAUTH, PORTCULLIS, SECRET};
use portcullis_api::names;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, OPERATOR_NAMESPACE, SEALING_SECRET};
use portcullis_client::json::text;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fmt;

/// These fields name a ConfigMap. Every other reference names a Secret.
const CONFIG_MAP_FIELDS: [&str; 2] = ["ca", "trustedCA"];

/// The kind, namespace and name of one setting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SettingRef {
    pub kind: ApiKind,
    namespace: &'static str,
    name: String,
}

impl fmt::Display for SettingRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(formatter, "{}/", self.namespace)?;
        }
        formatter.write_str(&self.name)
    }
}

impl SettingRef {
    pub fn oauth() -> Self {
        Self { kind: OAUTH, namespace: "", name: CLUSTER.to_owned() }
    }

    pub fn installation() -> Self {
        Self { kind: PORTCULLIS, namespace: "", name: CLUSTER.to_owned() }
    }

    pub fn sealing_key() -> Self {
        Self { kind: SECRET, namespace: OPERATOR_NAMESPACE, name: SEALING_SECRET.to_owned() }
    }

    /// Returns the settings that have fixed names. Every other setting is referenced by one of these.
    pub fn roots() -> [Self; 3] {
        [Self::oauth(), Self::installation(), Self::sealing_key()]
    }

    pub fn referenced(kind: ApiKind, name: &str) -> Self {
        Self { kind, namespace: CONFIG_NAMESPACE, name: name.to_owned() }
    }

    /// Returns `None` for an object that is not a setting, and that import therefore must not write.
    pub fn of(object: &Value) -> Option<Self> {
        let name = text(object, "/metadata/name");
        let mut candidates =
            Self::roots().into_iter().chain([SECRET, CONFIG_MAP].map(|kind| Self::referenced(kind, name)));
        candidates.find(|setting| {
            setting.kind.kind == text(object, "/kind")
                && setting.kind.api_version() == text(object, "/apiVersion")
                && setting.namespace == text(object, "/metadata/namespace")
                && setting.name == name
        })
    }

    /// Journals store this text, so it must not change.
    pub fn describe(&self) -> String {
        format!("{} {self}", self.kind.kind)
    }

    pub fn missing_note(&self) -> String {
        format!("the login settings need {}, which is missing", self.describe())
    }

    pub fn last_good_note(&self) -> String {
        format!("{} is missing or lacks a key, and its last good copy is in force", self.describe())
    }

    /// Returns an object that has only this setting's kind and name.
    pub fn empty_object(&self) -> Value {
        let metadata = objects::metadata(self.namespace, &self.name);
        json!({"apiVersion": self.kind.api_version(), "kind": self.kind.kind, "metadata": metadata})
    }

    /// Returns the bytes that a Secret or a ConfigMap holds under `key`.
    pub fn value_of(&self, object: &Value, key: &str) -> Option<Vec<u8>> {
        let value_in = |field: &str| object.get(field)?.get(key)?.as_str();
        if self.kind == CONFIG_MAP
            && let Some(plain) = value_in("data")
        {
            return Some(plain.into());
        }
        STANDARD.decode(value_in("data").or(value_in("binaryData"))?).ok()
    }

    /// Returns the paths of the fields that are transferred. The rest of `Portcullis/cluster` belongs to its cluster.
    fn transferred_fields(&self) -> &'static [&'static [&'static str]] {
        match self.kind {
            OAUTH => &[&["spec"]],
            PORTCULLIS => &[
                &["spec", "providers"],
                &["spec", "sessions"],
                &["spec", "mfa"],
                &["spec", "access"],
                &["spec", "audit"],
                &["spec", "workloadIdentities"],
            ],
            _ => &[&["data"], &["binaryData"]],
        }
    }

    /// Returns `object` with its transferred fields replaced by those of `source`.
    pub fn with_fields_of(&self, mut object: Value, source: &Value) -> Value {
        for path in self.transferred_fields() {
            let value = source.pointer(&format!("/{}", path.join("/"))).cloned().unwrap_or_default();
            // The first patch removes the old value, so that the second does not merge into it.
            json_patch::merge(&mut object, &nested(path, Value::Null));
            json_patch::merge(&mut object, &nested(path, value));
        }
        object
    }

    /// Returns the transferred fields in a form that can be compared, or null if nothing is set.
    pub fn content(&self, object: &Value) -> Value {
        without_blanks(self.with_fields_of(Value::Null, object))
    }

    /// Returns `object` without what ties it to its cluster, such as its UID and its status.
    pub fn portable(&self, object: &Value) -> Value {
        let mut portable = self.empty_object();
        let kept = json!({"metadata": {"labels": object.pointer("/metadata/labels")}, "type": object.get("type")});
        json_patch::merge(&mut portable, &kept);
        portable = self.with_fields_of(portable, object);
        for (key, plain) in object.get("stringData").and_then(Value::as_object).into_iter().flatten() {
            let encoded = match plain.as_str() {
                Some(plain) => STANDARD.encode(plain).into(),
                // The cluster will refuse this value, and say why.
                None => plain.clone(),
            };
            json_patch::merge(&mut portable, &json!({"data": {key: encoded}}));
        }
        if self.kind == OAUTH && portable.get("spec").is_none() {
            json_patch::merge(&mut portable, &json!({"spec": {}}));
        }
        portable
    }

    /// Login settings always travel as `OAuth/cluster`, so that a backup suits a cluster with that kind or without it.
    pub async fn get(&self, client: &kube::Client) -> Result<Option<Value>> {
        if self.kind == OAUTH {
            return Ok(login_settings::find(client).await?.map(|holder| holder.into_oauth()));
        }
        Ok(objects::get(client, self.kind, self.namespace, &self.name).await?.map(|object| json!(object)))
    }

    /// Creates `object`, or if it has a resource version, replaces that version.
    pub async fn write(&self, client: &kube::Client, object: &Value) -> Result<()> {
        if let Err(reason) = self.send(client, object, false).await? {
            bail!("cannot write {}: {reason}", self.describe());
        }
        Ok(())
    }

    /// Returns `object` as the cluster would store it. The inner error says why the cluster would refuse it.
    pub async fn dry_run(&self, client: &kube::Client, object: &Value) -> Result<Result<Value, String>> {
        self.send(client, object, true).await
    }

    async fn send(&self, client: &kube::Client, object: &Value, dry_run: bool) -> Result<Result<Value, String>> {
        if matches!(self.kind, OAUTH | PORTCULLIS)
            && let Some(outcome) = login_settings::write_to_installation(client, self.kind, object, dry_run).await?
        {
            return Ok(outcome);
        }
        let Ok(object) = serde_json::from_value::<DynamicObject>(object.clone()) else {
            return Ok(Err("its metadata is malformed".to_owned()));
        };
        let api = objects::api(client, self.kind, self.namespace);
        let params = PostParams { dry_run, field_manager: None };
        let attempt = async || {
            let result = match object.metadata.resource_version {
                None => api.create(&params, &object).await,
                Some(_) => api.replace(&self.name, &params, &object).await,
            };
            match result {
                Ok(written) => Ok(Ok(json!(written))),
                Err(kube::Error::Api(status)) if matches!(status.code, 400 | 404 | 409 | 413 | 422) => {
                    Ok(Err(status.message))
                }
                Err(error) => Err(error),
            }
        };
        objects::retry(&format!("write {}", self.describe()), attempt).await
    }
}

/// Turns the path `["a", "b"]` and a value into `{"a": {"b": value}}`.
fn nested(path: &[&str], value: Value) -> Value {
    path.iter().rev().fold(value, |inner, field| json!({*field: inner}))
}

/// OpenShift's tools write `ca: {name: ""}` and the like for what is not set.
fn without_blanks(value: Value) -> Value {
    let cleaned: Value = match value {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, without_blanks(field)))
            .filter(|(_, field)| !field.is_null())
            .collect(),
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        other => other,
    };
    if [json!(""), json!({}), json!([])].contains(&cleaned) { Value::Null } else { cleaned }
}

/// Adds the Secrets and ConfigMaps that `value` names. Every reference is a field that holds `{name: ...}`, so this also
/// finds those that a later release adds.
pub(super) fn add_references(value: &Value, found: &mut BTreeSet<SettingRef>) {
    match value {
        Value::Array(items) => {
            for item in items {
                add_references(item, found);
            }
        }
        Value::Object(fields) => {
            for (field, inner) in fields.iter().filter(|(field, _)| *field != "metadata") {
                let name = text(inner, "/name");
                if names::dns_subdomain(name).is_ok() {
                    let kind = if CONFIG_MAP_FIELDS.contains(&field.as_str()) { CONFIG_MAP } else { SECRET };
                    found.insert(SettingRef::referenced(kind, name));
                }
                add_references(inner, found);
            }
        }
        _ => {}
    }
}
