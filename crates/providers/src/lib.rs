//! Identity providers. They say who someone is, and know nothing about Users or tokens.
//!
//! `contract` has the traits that a provider implements. The default feature `remote` adds every provider except
//! htpasswd. Without that feature, this crate depends on no network client.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod contract;
mod fair_semaphore;
mod hash_pool;
pub mod htpasswd;
#[cfg(test)]
mod limits;
mod password_file;
#[cfg(feature = "remote")]
mod remote;
mod text;

pub use contract::{
    Account, Credentials, Directory, FrontProxy, KnownAccount, LocalAccounts, Lookup, MAX_GROUP_NAMES_BYTES,
    MAX_GROUPS, MAX_RENEWAL_BYTES, PasswordProvider, Pending, Provider, ProviderError, RedirectProvider,
    RotatedRenewal, UpstreamLogin, Verdict, WorkloadVerifier,
};
pub use fair_semaphore::{Backlog, FairSemaphore, Permit, QueueRank};
pub use hash_pool::HashPool;
#[cfg(feature = "remote")]
pub use remote::{WorkloadKeys, provider, require_limited_audience, trust_and_proxy, validate};
pub use text::saved_text;
