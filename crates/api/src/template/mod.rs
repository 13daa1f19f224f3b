//! An admin's own pages, written for OpenShift.

use serde::{Deserialize, Serialize};

/// Each is empty where the built-in page is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Templates {
    pub login: String,
    pub provider_selection: String,
    pub error: String,
}
