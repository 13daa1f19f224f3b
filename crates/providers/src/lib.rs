//! Identity providers: they say who someone is, and know nothing of Users or tokens.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod contract;
pub mod htpasswd;
mod pool;

pub use contract::{
    Account, Credentials, Errand, FrontProxy, PasswordProvider, Pending, Provider, ProviderError, RedirectProvider,
    Verdict,
};
pub use pool::HashPool;

use portcullis_api::provider::{Egress, ProviderSettings};

/// Makes no request: a provider that is down must not hold up the others.
pub fn provider(settings: &ProviderSettings, _egress: &Egress, pool: &HashPool) -> Box<dyn Provider> {
    match settings {
        ProviderSettings::Htpasswd { file } => Box::new(htpasswd::Htpasswd::new(file, pool.clone())),
    }
}
