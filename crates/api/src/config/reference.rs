//! How a configuration resource refers to a Secret or a ConfigMap.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An object in `openshift-config`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NameReference {
    pub name: String,
}
