//! Reads a password from the terminal, without echo, or from standard input.

use anyhow::{Context, Result, ensure};
use portcullis_api::Secret;
use portcullis_providers::htpasswd::bcrypt_hash;
use std::io::{BufRead, IsTerminal, Read, stdin};

const MAX_INPUT_BYTES: u64 = 4096;
const MAX_NEW_BYTES: usize = 72;

pub fn read(prompt: &str) -> Result<Secret> {
    let password: Secret = if stdin().is_terminal() {
        rpassword::prompt_password(crate::plain(prompt)).context("cannot read the password")?.into()
    } else {
        let mut line = String::new();
        stdin().lock().take(MAX_INPUT_BYTES).read_line(&mut line).context("cannot read the password")?;
        // What editors and PowerShell put around it.
        Secret::from(line).expose().trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()
    };
    ensure!(!password.is_empty(), "the password is empty; type it at a terminal, or give it on standard input");
    Ok(password)
}

pub(super) fn new_hash(name: &str, is_asked_once: bool) -> Result<Secret> {
    let password = read(&format!("New password for {name}: "))?;
    ensure!(
        password.expose().len() <= MAX_NEW_BYTES,
        "the password is longer than {MAX_NEW_BYTES} bytes, and bcrypt would ignore the rest"
    );
    ensure!(!password.expose().contains(char::is_control), "the password holds a control character");
    if stdin().is_terminal() && !is_asked_once {
        ensure!(read("Again: ")? == password, "the passwords differ; nothing was changed");
    }
    Ok(bcrypt_hash(&password)?)
}
