//! `portcullis whoami`, `passwd` and `mfa`: a person's own account, through the login that their kubeconfig holds.

mod connection;
mod mfa;
mod options;
mod passwd;
mod totp;
mod whoami;

pub use mfa::{MfaOptions, mfa};
pub use options::AccountOptions;
pub use passwd::{PasswdOptions, passwd};
pub use whoami::whoami;
