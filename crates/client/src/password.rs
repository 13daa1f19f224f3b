//! Reads a password from the terminal, without echo, or from standard input.

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use portcullis_api::Secret;
use std::io::{BufRead, IsTerminal, Read, stdin};
use zeroize::Zeroizing;

const MAX_INPUT_BYTES: u64 = 4096;

pub fn read(prompt: &str) -> Result<Secret> {
    let password: Secret = if stdin().is_terminal() {
        rpassword::prompt_password(crate::terminal::without_control_characters(prompt))
            .context("cannot read the password")?
            .into()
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
}
