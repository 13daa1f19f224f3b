//! What travels beside the records: `OAuth/cluster`, parts of `Portcullis/cluster`, what they name, and the sealing key.

use super::last_good::LastGood;
use crate::objects;
use anyhow::{Result, anyhow};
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

const CONFIG_MAP_FIELDS: [&str; 2] = ["ca", "trustedCA"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub kind: ApiKind,
    namespace: &'static str,
    name: String,
}

impl Address {
    pub fn oauth() -> Self {
        Self { kind: OAUTH, namespace: "", name: CLUSTER.to_owned() }
    }

    pub fn installation() -> Self {
        Self { kind: PORTCULLIS, ..Self::oauth() }
    }

    pub fn sealing_key() -> Self {
        Self { kind: SECRET, namespace: OPERATOR_NAMESPACE, name: SEALING_SECRET.to_owned() }
    }

    /// One that the login settings name.
    pub fn named(kind: ApiKind, name: &str) -> Self {
        Self { kind, namespace: CONFIG_NAMESPACE, name: name.to_owned() }
    }

    pub fn describe(&self) -> String {
        format!("{} {self}", self.kind.kind)
    }

    pub fn empty(&self) -> Value {
        objects::object(self.kind, self.namespace, &self.name, &json!({}))
    }

    /// What a Secret or a ConfigMap holds under `key`.
    pub fn entry(&self, object: &Value, key: &str) -> Option<Vec<u8>> {
        let under = |part: &str| object.get(part)?.get(key)?.as_str();
        match under("data") {
            Some(plain) if self.kind == CONFIG_MAP => Some(plain.into()),
            encoded => STANDARD.decode(encoded.or(under("binaryData"))?).ok(),
        }
    }

    /// `None` for an object that import must not write.
    pub fn of(object: &Value) -> Option<Self> {
        let (namespace, name) = (text(object, "/metadata/namespace"), text(object, "/metadata/name"));
        let named = [SECRET, CONFIG_MAP].map(|kind| Self::named(kind, name));
        [Self::oauth(), Self::installation(), Self::sealing_key()].into_iter().chain(named).find(|it| {
            (it.kind.kind, it.kind.api_version().as_str(), it.namespace, it.name.as_str())
                == (text(object, "/kind"), text(object, "/apiVersion"), namespace, name)
        })
    }

    /// The parts that travel. The rest of `Portcullis/cluster` belongs to the cluster that it is in.
    fn parts(&self) -> &'static [&'static [&'static str]] {
        match self.kind {
            OAUTH => &[&["spec"]],
            PORTCULLIS => &[&["spec", "providers"], &["spec", "sessions"]],
            _ => &[&["data"], &["binaryData"]],
        }
    }

    /// `object` with the parts of `source`.
    pub fn with_parts(&self, mut object: Value, source: &Value) -> Value {
        for path in self.parts() {
            let part = path.iter().try_fold(source, |value, field| value.get(field));
            for value in [Value::Null, part.cloned().unwrap_or_default()] {
                json_patch::merge(&mut object, &path.iter().rev().fold(value, |inner, field| json!({*field: inner})));
            }
        }
        object
    }

    /// Null if nothing is set.
    pub fn content(&self, object: &Value) -> Value {
        without_blanks(self.with_parts(Value::Null, object))
    }

    pub async fn get(&self, client: &kube::Client) -> Result<Option<Value>> {
        Ok(objects::get(client, self.kind, self.namespace, &self.name).await?.map(|object| json!(object)))
    }

    /// Conditional on the version in `object`. The inner error is the cluster's objection to its content.
    pub async fn put(&self, client: &kube::Client, object: &Value, dry_run: bool) -> Result<Result<Value, String>> {
        let (api, params) =
            (objects::api(client, self.kind, self.namespace), PostParams { dry_run, field_manager: None });
        let Ok(object) = serde_json::from_value::<DynamicObject>(object.clone()) else {
            return Ok(Err("its metadata is malformed".to_owned()));
        };
        let attempt = async || {
            let is_new = object.metadata.resource_version.is_none();
            match if is_new {
                api.create(&params, &object).await
            } else {
                api.replace(&self.name, &params, &object).await
            } {
                Err(kube::Error::Api(status)) if matches!(status.code, 400 | 404 | 409 | 413 | 422) => {
                    Ok(Err(status.message))
                }
                other => other.map(|written| Ok(json!(written))),
            }
        };
        objects::persist(&format!("write {} {self}", self.kind.kind), attempt).await
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}{}", self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
    }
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

/// Without what ties it to its cluster.
pub(super) fn portable(address: &Address, object: &Value) -> Value {
    let mut fields = json!({"metadata": {"labels": object.pointer("/metadata/labels")}, "type": object.get("type")});
    let mut portable =
        address.with_parts(objects::object(address.kind, address.namespace, &address.name, &fields), object);
    for (key, plain) in object.get("stringData").and_then(Value::as_object).into_iter().flatten() {
        fields = json!({"data": {key: plain.as_str().map_or(plain.clone(), |plain| STANDARD.encode(plain).into())}});
        json_patch::merge(&mut portable, &fields);
    }
    if address.kind == OAUTH && portable.get("spec").is_none() {
        json_patch::merge(&mut portable, &json!({"spec": {}}));
    }
    portable
}

/// Every reference is a field that holds `{name: ...}`, so this also finds those that a later release adds.
pub(super) fn add_references(value: &Value, found: &mut BTreeSet<Address>) {
    value.as_array().into_iter().flatten().for_each(|item| add_references(item, found));
    for (field, inner) in value.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata") {
        let (kind, name) =
            (if CONFIG_MAP_FIELDS.contains(&field.as_str()) { CONFIG_MAP } else { SECRET }, text(inner, "/name"));
        found.extend(names::dns_subdomain(name).ok().map(|()| Address::named(kind, name)));
        add_references(inner, found);
    }
}

/// `roots` and what they name, and a note about each that is missing.
pub(super) async fn gather(client: &kube::Client, roots: &[Address]) -> Result<(Vec<Value>, Vec<String>)> {
    let last_good = LastGood::read(client).await?;
    let mut notes = Vec::new();
    let mut read = async |address: &Address| {
        let stored = address.get(client).await?;
        let mended = last_good.mended(address, stored.as_ref());
        if mended.is_some() {
            notes.push(format!("{}; the backup has that copy", lost(address)));
        } else if stored.is_none() {
            notes.push(missing(address));
        }
        anyhow::Ok(mended.or(stored).map(|object| portable(address, &object)))
    };
    let mut found = Vec::new();
    for root in roots {
        found.extend(read(root).await?);
    }
    let mut named = BTreeSet::new();
    found.iter().for_each(|object| add_references(object, &mut named));
    for address in &named {
        found.extend(read(address).await?);
    }
    Ok((found, notes))
}

pub(super) fn missing(address: &Address) -> String {
    format!("the login settings need {}, which is missing", address.describe())
}

pub(super) fn lost(address: &Address) -> String {
    format!("{} is missing or lacks a key, and its last good copy is in force", address.describe())
}

pub(super) async fn write(client: &kube::Client, address: &Address, object: &Value) -> Result<()> {
    address
        .put(client, object, false)
        .await?
        .map(drop)
        .map_err(|why| anyhow!("cannot write {} {address}: {why}", address.kind.kind))
}
