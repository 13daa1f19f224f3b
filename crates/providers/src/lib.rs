//! Identity providers: they say who someone is, and know nothing of Users or tokens.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

pub mod htpasswd;
mod pool;

pub use pool::HashPool;

use futures::future::BoxFuture;
use portcullis_api::Secret;
use portcullis_api::bundle::ProviderSettings;

/// An account, as its provider describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    /// Stable, and unique within the provider.
    pub id: String,
    /// The user name to ask for.
    pub preferred_username: String,
}

/// The password could not be checked. This is never a reason to say that it was wrong.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    #[error("too many passwords are waiting to be checked")]
    Busy,
    #[error("the password check was interrupted")]
    Interrupted,
}

pub trait PasswordProvider: Send + Sync {
    /// `None` for an unknown name and for a wrong password alike, in about the same time.
    fn check<'a>(
        &'a self,
        name: &'a str,
        password: &'a Secret,
    ) -> BoxFuture<'a, Result<Option<Account>, ProviderError>>;
}

pub fn password_provider(settings: &ProviderSettings, pool: &HashPool) -> Box<dyn PasswordProvider> {
    match settings {
        ProviderSettings::Htpasswd { file } => Box::new(htpasswd::Htpasswd::new(file, pool.clone())),
    }
}
