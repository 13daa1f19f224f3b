//! An identity provider's settings, as a bundle holds them.

use crate::Secret;
use crate::config::IdentityProvider;
use crate::provider_options::Extras;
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
    /// Any other type.
    External(Box<External>),
}

/// A provider as the admin wrote it, with the contents of the Secrets and ConfigMaps that it names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct External {
    pub config: IdentityProvider,
    pub extras: Extras,
    /// The client secret, or the bind password.
    pub secret: Secret,
    /// In PEM. Empty means the system's authorities.
    pub ca: String,
    pub client_certificate: String,
    pub client_key: Secret,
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
pub struct Egress {
    /// Empty means the replica's own `HTTPS_PROXY` and `NO_PROXY`.
    pub proxy: Secret,
    pub no_proxy: String,
    /// In PEM: trusted beside the system's authorities.
    #[serde(rename = "trustedCA")]
    pub trusted_ca: String,
}
