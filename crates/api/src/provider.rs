//! An identity provider's settings, as a bundle holds them.

use crate::Secret;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    pub name: String,
    pub mapping_method: MappingMethod,
    pub settings: ProviderSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProviderSettings {
    /// The valid lines of the admin's file.
    Htpasswd { file: Secret },
}

/// How an account without an Identity finds its User.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MappingMethod {
    /// Takes the user name unless another Identity has it.
    Claim,
    /// Needs a mapping made by an admin.
    Lookup,
    /// Joins the User of that name.
    Add,
    /// Takes the name, with a number if it is taken.
    Generate,
}

/// How providers are reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Egress {}
