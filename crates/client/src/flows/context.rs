//! What every flow needs.

use crate::discovery::Discovered;
use crate::issuer::IssuerClient;
use portcullis_clock::Clock;

/// `offline_access` asks for a refresh token.
pub(super) const SCOPE: &str = "user:full offline_access";

pub(crate) struct LoginContext<'a> {
    pub discovered: &'a Discovered,
    pub issuer: &'a IssuerClient<'a>,
    /// The identity provider, if the person chose one.
    pub provider: Option<&'a str>,
    pub clock: &'a Clock,
}
