//! Everything that the planner may know: watched objects, and probe results with their age.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::config::Endpoint;
use portcullis_api::crd::CustomKind;
use portcullis_api::replica::ReplicaStatus;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// One object, or the objects of one kind that carry a label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub api_version: String,
    pub kind: &'static str,
    plural: &'static str,
    /// Empty for a cluster-scoped kind.
    namespace: &'static str,
    pub which: Which,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Which {
    Named(String),
    Labelled(&'static str),
}

impl Key {
    pub fn core(kind: &'static str, plural: &'static str, namespace: &'static str, name: &str) -> Self {
        Self { api_version: "v1".to_owned(), kind, plural, namespace, which: Which::Named(name.to_owned()) }
    }

    pub fn secret(namespace: &'static str, name: &str) -> Self {
        Self::core("Secret", "secrets", namespace, name)
    }

    pub fn grouped(kind: CustomKind, name: &str) -> Self {
        Self { api_version: kind.api_version(), ..Self::core(kind.kind, kind.plural, "", name) }
    }

    pub fn name(&self) -> &str {
        match &self.which {
            Which::Named(name) => name,
            Which::Labelled(label) => label,
        }
    }

    pub fn collection_path(&self) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        let within = if self.namespace.is_empty() { String::new() } else { format!("namespaces/{}/", self.namespace) };
        format!("/{root}/{}/{within}{}", self.api_version, self.plural)
    }

    /// An object of this kind and name, with `fields`.
    pub fn object(&self, fields: &Value) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name()}});
        json_patch::merge(&mut object, fields);
        object
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{separator}{}", self.kind, self.namespace, self.name())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Observed {
    /// By name. `None` until the first list succeeds.
    pub objects: Option<BTreeMap<String, Arc<Value>>>,
    /// Why the latest list failed; `objects` is then the last that was known.
    pub error: Option<String>,
}

/// Nothing is ever deleted or made anew because of `Unknown`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Input<T> {
    Unknown,
    Absent,
    Present(T),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub observed: BTreeMap<Key, Observed>,
    pub probes: Option<Probes>,
}

/// What to probe, and what the answers are held against.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ProbePlan {
    pub bundle: String,
    pub issuer: String,
    pub gateway: String,
    pub api_servers: Vec<Endpoint>,
    pub replicas: Vec<Endpoint>,
    pub authority: String,
    pub sealing_key: Secret,
}

#[derive(Clone, Debug)]
pub(crate) struct Probes {
    pub plan: ProbePlan,
    pub started: Timestamp,
    pub issuer: Result<(), String>,
    pub gateway: Result<(), String>,
    /// In the order of the plan.
    pub api_servers: Vec<Proof>,
    pub replicas: Vec<Result<ReplicaStatus, String>>,
}

/// How far a canary token got through one API server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Proof {
    Down(String),
    NotAuthenticated(String),
    Authenticated { enforces_scopes: bool },
}

pub(crate) fn secret_value(secret: &Value, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret.get("data")?.get(key)?.as_str()?).ok()
}

pub(crate) fn secret_text(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(secret_value(secret, key)?).ok()
}

pub(crate) fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object.get("metadata").and_then(|metadata| metadata.get(field)?.as_str()).unwrap_or_default()
}
