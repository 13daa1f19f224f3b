//! Identity providers: they say who someone is, and know nothing of Users or tokens.
//!
//! The default feature `remote` adds every provider but htpasswd. Without it, this crate depends on no network client.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release.

mod contract;
pub mod htpasswd;
mod pool;
#[cfg(feature = "remote")]
mod remote;

pub use contract::{
    Account, Credentials, Directory, FrontProxy, KnownAccount, Lookup, MAX_RENEWAL_BYTES, PasswordProvider, Pending,
    Provider, ProviderError, RedirectProvider, Rotated, UpstreamLogin, Verdict,
};
pub use pool::HashPool;
#[cfg(feature = "remote")]
pub use remote::{provider, require_limited_audience, validate};

/// The text of a file as an editor or a shell saved it: UTF-8, or UTF-16 after a byte order mark.
pub fn saved_text(saved: &[u8]) -> Option<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(saved);
    (!is_damaged).then(|| text.into_owned())
}
