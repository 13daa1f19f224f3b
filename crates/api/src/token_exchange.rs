//! The words of a token exchange (RFC 8693), which the client and the issuer share.

use crate::Secret;
use crate::clusters::Address;
use serde::Deserialize;

pub const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
pub const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
pub const REFRESH_TOKEN: &str = "urn:ietf:params:oauth:token-type:refresh_token";
pub const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";
pub const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
/// A hub gives this for one member, which exchanges it for a token of its own.
pub const TICKET: &str = "urn:portcullis:params:oauth:token-type:ticket";

/// The answer to an exchange, as a client reads it.
#[derive(Deserialize)]
pub struct Exchanged {
    pub access_token: Secret,
    pub expires_in: u32,
    #[serde(default)]
    pub scope: String,
    /// With a ticket, the issuer at which to exchange it.
    pub member_issuer: Option<Address>,
}
