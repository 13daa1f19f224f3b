//! Reads a password from the terminal, without echo, or from standard input.

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use portcullis_api::Secret;
use portcullis_providers::htpasswd::bcrypt_hash;
use std::io::{BufRead, IsTerminal, Read, stdin};
use zeroize::Zeroizing;

const MAX_INPUT_BYTES: u64 = 4096;
const MIN_NEW_CHARACTERS: usize = 12;
const MAX_NEW_BYTES: usize = 72;

pub fn read(prompt: &str) -> Result<Secret> {
    let password: Secret = if stdin().is_terminal() {
        rpassword::prompt_password(crate::plain(prompt)).context("cannot read the password")?.into()
    } else {
        first_line(stdin().lock().take(MAX_INPUT_BYTES)).context("cannot read the password")?
    };
    ensure!(!password.is_empty(), "the password is empty; type it at a terminal, or give it on standard input");
    Ok(password)
}

/// Without what editors and PowerShell put around it. A pipe that stays open is not waited for.
fn first_line(mut input: impl BufRead) -> Result<Secret> {
    let mut saved = Zeroizing::new(Vec::new());
    input.read_until(b'\n', &mut saved)?;
    if Encoding::for_bom(&saved).is_some_and(|(encoding, _)| encoding != UTF_8) {
        input.read_to_end(&mut saved)?;
    }
    let (text, _, is_damaged) = UTF_8.decode(&saved);
    ensure!(!is_damaged, "it is not UTF-8");
    Ok(text.split(['\r', '\n']).next().unwrap_or_default().into())
}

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
    fn a_password_file_as_people_save_it_reads_like_a_clean_one() {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| "\u{feff} Ċé \r\n".encode_utf16().flat_map(bytes).collect();
        let texts = [" Ċé ", " Ċé \n", "\u{feff} Ċé \r\n\r\n"].map(Vec::from);
        for saved in texts.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
            assert_eq!(first_line(saved.as_slice()).unwrap().expose(), " Ċé ");
        }
        assert!(first_line(b"caf\xe9".as_slice()).is_err());
    }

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
