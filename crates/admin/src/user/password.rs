//! Asks for a new password, and checks it.

use anyhow::{Result, ensure};
use portcullis_api::Secret;
use portcullis_client::password::read;
use portcullis_providers::htpasswd::bcrypt_hash;
use std::io::{IsTerminal, stdin};
use zeroize::Zeroizing;

const MIN_NEW_CHARACTERS: usize = 12;
const MAX_NEW_BYTES: usize = 72;

pub(super) fn is_typed() -> bool {
    stdin().is_terminal()
}

pub(super) fn new_hash(name: &str, is_asked_once: bool) -> Result<Secret> {
    let password = read(&format!("New password for {name}: "))?;
    check_new(name, password.expose())?;
    if is_typed() && !is_asked_once {
        ensure!(read("Again: ")? == password, "the passwords differ; nothing was changed");
    }
    Ok(bcrypt_hash(&password)?)
}

fn check_new(name: &str, password: &str) -> Result<()> {
    ensure!(
        password.len() <= MAX_NEW_BYTES,
        "the password is longer than {MAX_NEW_BYTES} bytes, and bcrypt would ignore the rest"
    );
    ensure!(!password.contains(char::is_control), "the password holds a control character");
    ensure!(
        password.chars().count() >= MIN_NEW_CHARACTERS,
        "the password has fewer than {MIN_NEW_CHARACTERS} characters"
    );
    let folded = Zeroizing::new(password.to_lowercase());
    ensure!(folded.trim() != name.to_lowercase(), "the password is the user's name");
    let first = folded.chars().next();
    ensure!(folded.chars().any(|character| Some(character) != first), "the password is one character repeated");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_password_is_not_one_that_a_guesser_tries_first() {
        let fault = |password: &str| check_new("Administrator", password).err().map(|error| error.to_string());
        for (password, rule) in [
            ("eleven-long", "fewer than 12"),
            ("ééééééé-ééé", "fewer than 12"),
            ("administrator ", "the user's name"),
            ("aaaaaaAAAAAA", "one character repeated"),
            ("            ", "one character repeated"),
        ] {
            assert!(fault(password).is_some_and(|fault| fault.contains(rule)), "{password}");
        }
        assert_eq!(fault("twelve--long"), None);
    }
}
