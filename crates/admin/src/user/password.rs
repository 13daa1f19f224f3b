//! Asks for a new password.

use super::wording::explain_password;
use anyhow::{Result, ensure};
use portcullis_api::Secret;
use portcullis_client::password::read;
use portcullis_identity::accounts::admin::check_new_password;
use portcullis_providers::htpasswd::bcrypt_hash;
use std::io::{IsTerminal, stdin};

pub(super) fn is_interactive() -> bool {
    stdin().is_terminal()
}

/// At a terminal the password is asked for twice, unless `ask_once` is set.
pub(super) fn read_and_hash(name: &str, ask_once: bool) -> Result<Secret> {
    let password = read(&format!("New password for {name}: "))?;
    check_new_password(name, password.expose()).map_err(explain_password)?;
    if is_interactive() && !ask_once {
        ensure!(read("Again: ")? == password, "the passwords differ; nothing was changed");
    }
    Ok(bcrypt_hash(&password)?)
}
