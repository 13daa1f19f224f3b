//! Gives the hash of a new password.

use anyhow::Result;
use portcullis_api::Secret;
use portcullis_client::password::read_new;
use portcullis_identity::accounts::admin::check_new_password;
use portcullis_pki::token::random_text;
use portcullis_providers::htpasswd::bcrypt_hash;
use std::io::{IsTerminal, stdin};

pub(super) fn is_interactive() -> bool {
    stdin().is_terminal()
}

/// At a terminal the password is asked for twice, unless `ask_once` is set.
pub(super) fn read_and_hash(name: &str, ask_once: bool) -> Result<Secret> {
    let check = |password: &Secret| Ok(check_new_password(name, password.expose())?);
    Ok(bcrypt_hash(&read_new(name, ask_once, check)?)?)
}

/// Nobody knows this password, so only an invitation opens the account.
pub(super) fn hash_of_random() -> Result<Secret> {
    Ok(bcrypt_hash(&random_text()?.into())?)
}
