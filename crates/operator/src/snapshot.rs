//! Everything that the planner may know: watched objects, and probe results with their age.

use crate::probes::ProbeResults;
use crate::request::RequestError;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_api::well_known::CLUSTER;
use portcullis_pki::Trust;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// Identifies one object, or the objects of one kind that match a label selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: ApiKind,
    /// This is empty for a cluster-scoped kind.
    pub namespace: &'static str,
    pub selection: Selection,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    Name(String),
    /// A label selector. An empty one selects every object.
    Labels(&'static str),
}

impl Key {
    pub fn new(kind: ApiKind, namespace: &'static str, name: &str) -> Self {
        Self { kind, namespace, selection: Selection::Name(name.to_owned()) }
    }

    pub fn singleton(kind: ApiKind) -> Self {
        Self::new(kind, "", CLUSTER)
    }

    pub fn secret(namespace: &'static str, name: &str) -> Self {
        Self::new(kinds::SECRET, namespace, name)
    }

    pub fn config_map(namespace: &'static str, name: &str) -> Self {
        Self::new(kinds::CONFIG_MAP, namespace, name)
    }

    pub fn selected(kind: ApiKind, namespace: &'static str, selector: &'static str) -> Self {
        Self { kind, namespace, selection: Selection::Labels(selector) }
    }

    pub fn name(&self) -> &str {
        match &self.selection {
            Selection::Name(name) => name,
            Selection::Labels(selector) => selector,
        }
    }

    pub fn collection_path(&self) -> String {
        self.kind.path(self.namespace)
    }

    /// An object of this kind and name, with `fields`.
    pub fn object(&self, fields: &Value) -> Value {
        let mut object =
            json!({"apiVersion": self.kind.api_version(), "kind": self.kind.kind, "metadata": {"name": self.name()}});
        json_patch::merge(&mut object, fields);
        object
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each of these kinds has a namesake in another API group, so the group is shown too.
        if [kinds::AUTHENTICATION, kinds::OPERATOR, kinds::INGRESS_CONFIG].contains(&self.kind) {
            return write!(formatter, "{}/{}", self.kind.resource(), self.name());
        }
        if matches!(self.selection, Selection::Labels(_)) {
            let place = if self.namespace.is_empty() { "the cluster" } else { self.namespace };
            return write!(formatter, "the {} in {place}", self.kind.plural);
        }
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{separator}{}", self.kind.kind, self.namespace, self.name())
    }
}

pub type Objects = BTreeMap<String, Arc<Value>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observed {
    /// The objects by name. This is `None` until the first list succeeds.
    pub objects: Option<Objects>,
    /// Why the latest list failed; `objects` is then the last that was known.
    pub error: Option<RequestError>,
}

/// An input that is `Unknown` has not been read yet. The planner never deletes or regenerates anything because of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Input<T> {
    Unknown,
    Absent,
    Present(T),
}

impl<T> Input<T> {
    pub fn present(self) -> Option<T> {
        self.known().flatten()
    }

    /// Returns `None` while the input is unknown, so that a step can use `?` to wait for a later pass.
    pub fn known(self) -> Option<Option<T>> {
        match self {
            Self::Unknown => None,
            Self::Absent => Some(None),
            Self::Present(value) => Some(Some(value)),
        }
    }
}

/// What is fixed when the operator starts.
#[derive(Debug, Default)]
pub struct Environment {
    pub release: String,
    /// The address at which the operator reaches the cluster, and the name in its certificate if that differs.
    pub cluster_url: String,
    pub cluster_server_name: String,
    /// The audiences of the operator's own token, if it has one.
    pub audiences: Vec<String>,
    pub cluster_trust: Trust,
    pub system_trust: Trust,
    /// The cluster is a hosted control plane's guest.
    pub is_guest: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub environment: Arc<Environment>,
    pub observed: BTreeMap<Key, Observed>,
    pub probes: Option<Arc<ProbeResults>>,
}
