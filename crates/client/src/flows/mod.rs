//! The three ways to get a session: with a password, with a browser on this machine, or with a device code.

mod authorization_code;
pub(crate) mod browser;
mod context;
pub(crate) mod device;
pub(crate) mod password;

pub(crate) use context::LoginContext;
