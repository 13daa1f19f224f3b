//! The commands that a person runs on their own machine: `login`, `credential`, `logout`, `whoami`, `token`,
//! `passwd` and `mfa`.
//!
//! This crate depends on no server, operator or Kubernetes client. Its public modules hold what every command needs
//! of the terminal and of a person's files. It builds for Linux, macOS and Windows.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release. The flags are public, so add to them,
//! and never change or remove one.

mod account;
mod cache;
mod caller;
mod certificates;
mod child_token;
mod credential;
mod desktop;
mod discovery;
pub mod files;
mod flows;
mod http;
mod issuer;
pub mod json;
mod kubeconfig;
mod login;
mod logout;
mod members;
pub mod password;
pub mod paths;
mod program;
mod qr_code;
mod rotation;
mod session;
mod session_key;
pub mod table;
pub mod terminal;
mod trust;
pub mod wording;
mod workload;

pub use account::{AccountOptions, MfaOptions, PasswdOptions, mfa, passwd, whoami};
pub use child_token::{TokenOptions, token};
pub use credential::{CredentialOptions, credential};
pub use kubeconfig::select_context;
pub use login::{LoginOptions, login};
pub use logout::{LogoutOptions, logout};
