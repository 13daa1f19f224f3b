//! `portcullis login`, `credential` and `logout`.

mod cache;
mod credential;
mod discovery;
mod flows;
mod issuer;
pub mod json;
mod kubeconfig;
mod login;
mod logout;
mod options;
pub mod password;
pub mod paths;
mod rotation;
pub mod terminal;
mod trust;

pub use credential::credential;
pub use login::login;
pub use logout::logout;
pub use options::{LoginOptions, LogoutOptions, PluginOptions};
