//! What `OAuth/cluster` has no field for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// More settings for the identity providers in `OAuth/cluster`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProviderOptions {}
