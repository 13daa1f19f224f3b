//! `portcullis login`, `credential` and `logout`.

mod cache;
mod credential;
mod discovery;
mod flows;
mod issuer;
mod kubeconfig;
mod login;
mod logout;
mod options;
mod rotation;
mod trust;

pub use credential::credential;
pub use login::login;
pub use logout::logout;
pub use options::{LoginOptions, LogoutOptions, PluginOptions};

const MAX_QUOTED_CHARACTERS: usize = 600;

/// A server's words, fit for one line of a terminal.
fn one_line(text: &str) -> String {
    crate::plain(text).split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTED_CHARACTERS).collect()
}
