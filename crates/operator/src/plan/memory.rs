//! What one pass hands to the next.

use crate::snapshot::Key;
use portcullis_api::Secret;
use portcullis_api::bundle::{Bundle, SigningKey};
use portcullis_health::{Finding, StartTimes};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A new operator starts with an empty one, so nothing in here may be needed to keep a cluster correct.
#[derive(Clone, Default)]
pub struct Memory {
    pub start_times: StartTimes,
    /// The writes of the last pass that failed.
    pub failures: Vec<Finding>,
    /// Writes that the cluster accepted, and that changed nothing.
    pub no_op_writes: BTreeMap<Key, Value>,
    pub cache: Cache,
}

/// Values that are slow to work out, each by the revision of the Secret that it came from. A pass carries over only
/// the entries that it has used.
#[derive(Clone, Default)]
pub struct Cache {
    pub(super) signing_keys: BTreeMap<String, Vec<SigningKey>>,
    pub(super) bundles: BTreeMap<String, Arc<PublishedBundle>>,
    pub(super) password_files: BTreeMap<String, Arc<CheckedPasswordFile>>,
}

pub(super) struct PublishedBundle {
    /// The name of its Secret.
    pub name: String,
    pub bundle: Bundle,
}

pub(super) struct CheckedPasswordFile {
    /// The file without the lines that cannot be used.
    pub cleaned: Secret,
    pub faults: Option<String>,
}
