//! The two `Authentication/cluster` objects: the one that chooses the kind of login, and the operator's own.

use super::reference::NameReference;
use crate::schema::AnyObject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// Which kind of login the cluster has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct AuthenticationSpec {
    /// Absent means `IntegratedOAuth`. With `None` or `OIDC`, Portcullis stands down and keeps its data.
    #[schemars(extend("enum" = ["", "IntegratedOAuth", "None", "OIDC"]))]
    pub r#type: String,
    /// On OpenShift, a discovery document to serve in place of ours.
    pub oauth_metadata: NameReference,
    /// On OpenShift, the audience of the API servers.
    pub service_account_issuer: String,
}

/// How the operator behaves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct OperatorSpec {
    /// `Managed` (the default), or `Unmanaged` to make the operator change nothing.
    pub management_state: String,
    /// `Debug`, `Trace` or `TraceAll` makes the replicas log in the most detail.
    #[schemars(extend("enum" = ["", "Normal", "Debug", "Trace", "TraceAll"]))]
    pub log_level: String,
    /// `Debug`, `Trace` or `TraceAll` makes the operator log in the most detail.
    #[schemars(extend("enum" = ["", "Normal", "Debug", "Trace", "TraceAll"]))]
    pub operator_log_level: String,
    /// Has no effect, except that it makes Upgradeable False.
    #[schemars(with = "AnyObject")]
    pub unsupported_config_overrides: Option<BTreeMap<String, Value>>,
}
