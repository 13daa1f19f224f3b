//! The providers that depend on another server, and the code that they share.

mod account;
mod audience;
mod basic_auth;
mod factory;
mod github;
mod http_client;
mod keystone;
mod ldap;
mod limiter;
mod login_failures;
mod message;
mod oauth_client;
mod openid;
mod request_header;
mod tls_fault;
mod trust;
mod urls;

pub use audience::require_limited_audience;
pub use factory::{provider, validate};
pub use openid::WorkloadKeys;
pub use trust::trust_and_proxy;
