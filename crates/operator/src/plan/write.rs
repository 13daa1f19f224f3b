//! One change that the planner wants made in the cluster.

use crate::snapshot::Key;
use portcullis_health::Component;
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::Value;
use std::collections::BTreeSet;

/// The entry of its Secret that holds [`Material::SealingKey`].
pub(crate) const SEALING_KEY: &str = "key";

pub struct Write {
    pub key: Key,
    /// The component that gets a finding if the write fails.
    pub component: Component,
    pub action: Action,
    pub precondition: Option<Precondition>,
    /// These are recorded once the write has succeeded.
    pub events: Vec<Event>,
}

/// Another object, which must still have this resource version when the write is made.
pub struct Precondition {
    pub key: Key,
    pub resource_version: String,
}

pub enum Action {
    /// Creates the object or, if it has a resource version, replaces that version.
    Put(Value),
    /// Does the same for an object that needs random material, which is added just before the write.
    Generate(Value, Material),
    PutStatus(Value),
    Delete {
        uid: String,
    },
}

/// A key or a secret to generate.
pub enum Material {
    Authority,
    Serving { authority: KeyedCertificate, hosts: BTreeSet<String> },
    WebhookCaller { authority: KeyedCertificate },
    SealingKey,
    SigningKey { signs_from: i64 },
    ClientSecret,
}

pub struct Event {
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
}
