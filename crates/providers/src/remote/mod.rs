//! The providers that depend on another server, and what they share.

mod account;
mod answers;
mod audience;
mod basic_auth;
mod factory;
mod gate;
mod github;
mod http_client;
mod keystone;
mod ldap;
mod oauth;
mod openid;
mod request_header;

pub use audience::require_limited_audience;
pub use factory::{provider, validate};
