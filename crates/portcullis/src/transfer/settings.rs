//! What travels beside the records: `OAuth/cluster`, parts of `Portcullis/cluster`, what they name, and the sealing key.

use super::report::{OnConflict, Outcome, Report};
use crate::objects::{self, text};
use anyhow::{Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::api::{DynamicObject, PostParams};
use portcullis_api::kinds::{ApiKind, CONFIG_MAP, OAUTH, PORTCULLIS, SECRET};
use portcullis_api::names;
use portcullis_api::well_known::{CLUSTER, CONFIG_NAMESPACE, OPERATOR_NAMESPACE, SEALING_SECRET};
use portcullis_pki::seal::Sealer;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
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

    /// `None` for an object that import must not write.
    pub fn of(object: &Value) -> Option<Self> {
        let (namespace, name) = (text(object, "/metadata/namespace"), text(object, "/metadata/name"));
        let named = [SECRET, CONFIG_MAP].map(|kind| Self { kind, namespace: CONFIG_NAMESPACE, name: name.to_owned() });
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
    fn with_parts(&self, mut object: Value, source: &Value) -> Value {
        for path in self.parts() {
            let part = path.iter().try_fold(source, |value, field| value.get(field));
            for value in [Value::Null, part.cloned().unwrap_or_default()] {
                json_patch::merge(&mut object, &path.iter().rev().fold(value, |inner, field| json!({*field: inner})));
            }
        }
        object
    }

    /// Null if nothing is set.
    fn content(&self, object: &Value) -> Value {
        without_blanks(self.with_parts(Value::Null, object))
    }

    async fn get(&self, client: &kube::Client) -> Result<Option<Value>> {
        Ok(objects::get(client, self.kind, self.namespace, &self.name).await?.map(|object| json!(object)))
    }

    /// Conditional on the version in `object`. The inner error is the cluster's objection to its content.
    async fn put(&self, client: &kube::Client, object: &Value, dry_run: bool) -> Result<Result<Value, String>> {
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
fn add_references(value: &Value, found: &mut BTreeSet<Address>) {
    value.as_array().into_iter().flatten().for_each(|item| add_references(item, found));
    for (field, inner) in value.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata") {
        let (kind, name) =
            (if CONFIG_MAP_FIELDS.contains(&field.as_str()) { CONFIG_MAP } else { SECRET }, text(inner, "/name"));
        found.extend(names::dns_subdomain(name).ok().map(|()| Address {
            kind,
            namespace: CONFIG_NAMESPACE,
            name: name.to_owned(),
        }));
        add_references(inner, found);
    }
}

/// `roots` and what they name, and a note about each named object that is missing.
pub(super) async fn gather(client: &kube::Client, roots: &[Address]) -> Result<(Vec<Value>, Vec<String>)> {
    let (mut found, mut notes, mut named) = (Vec::new(), Vec::new(), BTreeSet::new());
    for root in roots {
        found.extend(root.get(client).await?.map(|object| portable(root, &object)));
    }
    found.iter().for_each(|object| add_references(object, &mut named));
    for address in named {
        match address.get(client).await? {
            Some(object) => found.push(portable(&address, &object)),
            None => notes.push(missing(&address)),
        }
    }
    Ok((found, notes))
}

fn missing(address: &Address) -> String {
    format!("the login settings name {} {address}, which is missing", address.kind.kind)
}

pub(super) struct Planner<'a> {
    pub client: &'a kube::Client,
    pub on_conflict: OnConflict,
    /// Nobody has logged in to this cluster, so nothing depends on its sealing key.
    pub is_fresh: bool,
    pub report: &'a mut Report,
}

impl Planner<'_> {
    /// The writes, with each object before whatever names it.
    pub async fn plan(&mut self, mut given: BTreeMap<Address, Value>) -> Result<Vec<(Address, Value)>> {
        let (mut writes, mut named) = (Vec::new(), BTreeSet::new());
        for root in [Address::oauth(), Address::installation(), Address::sealing_key()] {
            let (here, wanted) = (root.get(self.client).await?, given.remove(&root));
            let write = self.decide(&root, here.as_ref(), wanted).await?;
            write
                .as_ref()
                .or(here.as_ref())
                .into_iter()
                .for_each(|object| add_references(&root.content(object), &mut named));
            writes.extend(write.map(|write| (root, write)));
        }
        for address in named {
            let (here, wanted) = (address.get(self.client).await?, given.remove(&address));
            self.report.notes.extend((here.is_none() && wanted.is_none()).then(|| missing(&address)));
            writes.extend(self.decide(&address, here.as_ref(), wanted).await?.map(|write| (address, write)));
        }
        for address in given.keys() {
            self.report.name(
                address.kind.kind,
                &address.to_string(),
                Outcome::Skipped,
                "the login settings do not name it",
            );
        }
        writes.reverse();
        Ok(writes)
    }

    async fn decide(
        &mut self,
        address: &Address,
        here: Option<&Value>,
        wanted: Option<Value>,
    ) -> Result<Option<Value>> {
        let (Some(wanted), kind, name) = (wanted, address.kind.kind, address.to_string()) else { return Ok(None) };
        let is_here = |object: &Value| here.is_some_and(|here| address.content(here) == address.content(object));
        let (write, is_key) = (
            here.map_or(wanted.clone(), |here| address.with_parts(here.clone(), &wanted)),
            *address == Address::sealing_key(),
        );
        // The dry run validates, and fills in defaults.
        let checked = match is_here(&wanted) {
            true => Ok(wanted),
            false if is_key && !holds_a_key(&wanted) => Err("it holds no sealing key".to_owned()),
            false => address.put(self.client, &write, true).await?,
        };
        let is_written = match (checked, here) {
            (Err(why), _) => {
                self.report.name(kind, &name, Outcome::Invalid, why);
                false
            }
            (Ok(checked), _) if is_here(&checked) => {
                self.report.count(kind, Outcome::Unchanged);
                false
            }
            (_, Some(_)) if is_key && self.is_fresh => {
                self.report.name(
                    kind,
                    &name,
                    Outcome::Replaced,
                    "nobody has logged in here, so the backup's sealing key takes over",
                );
                true
            }
            (_, Some(_)) if is_key => self.report.conflict(
                kind,
                &name,
                "it differs, and only sessions that the key in force sealed can renew",
                self.on_conflict,
            ),
            (_, Some(here)) if !address.content(here).is_null() => {
                self.report.conflict(kind, &name, "its content differs", self.on_conflict)
            }
            _ => {
                self.report.count(kind, Outcome::Created);
                true
            }
        };
        Ok(is_written.then_some(write))
    }
}

fn holds_a_key(secret: &Value) -> bool {
    STANDARD.decode(text(secret, "/data/key")).is_ok_and(|key| Sealer::new(&String::from_utf8_lossy(&key)).is_ok())
}

pub(super) async fn write(client: &kube::Client, address: &Address, object: &Value) -> Result<()> {
    address
        .put(client, object, false)
        .await?
        .map(drop)
        .map_err(|why| anyhow!("cannot write {} {address}: {why}", address.kind.kind))
}
