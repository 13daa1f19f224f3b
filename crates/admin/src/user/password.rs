//! Asks for a new password.

use super::rules::passwords::check_new;
use anyhow::{Result, ensure};
use portcullis_api::Secret;
use portcullis_client::password::read;
use portcullis_providers::htpasswd::bcrypt_hash;
use std::io::{IsTerminal, stdin};

pub(super) fn is_interactive() -> bool {
    stdin().is_terminal()
}

/// At a terminal the password is asked for twice, unless `ask_once` is set.
pub(super) fn read_and_hash(name: &str, ask_once: bool) -> Result<Secret> {
    let password = read(&format!("New password for {name}: "))?;
    check_new(name, password.expose())?;
    if is_interactive() && !ask_once {
        ensure!(read("Again: ")? == password, "the passwords differ; nothing was changed");
    }
    Ok(bcrypt_hash(&password)?)
}
