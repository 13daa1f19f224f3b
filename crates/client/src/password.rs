//! Reads a password or a one-time code, from the terminal or from standard input.

use crate::terminal::without_control_characters;
use anyhow::{Context, Result, ensure};
use encoding_rs::UTF_8;
use portcullis_api::Secret;
use std::io::{BufRead, IsTerminal, Read, Write, stderr, stdin};
use zeroize::Zeroizing;

const MAX_INPUT_BYTES: u64 = 4096;
const LINE_ENDINGS: [char; 2] = ['\r', '\n'];

pub fn read(prompt: &str) -> Result<Secret> {
    let password: Secret = if stdin().is_terminal() {
        rpassword::prompt_password(without_control_characters(prompt)).context("cannot read the password")?.into()
    } else {
        first_line(stdin().lock().take(MAX_INPUT_BYTES)).context("cannot read the password")?
    };
    ensure!(!password.is_empty(), "the password is empty; type it at a terminal, or give it on standard input");
    Ok(password)
}

/// At a terminal the password is asked for twice, unless `ask_once` is set. `check` sees it before the second time.
pub fn read_new(name: &str, ask_once: bool, check: impl Fn(&Secret) -> Result<()>) -> Result<Secret> {
    let password = read(&format!("New password for {name}: "))?;
    check(&password)?;
    if stdin().is_terminal() && !ask_once {
        ensure!(read("Again: ")? == password, "the passwords differ; nothing was changed");
    }
    Ok(password)
}

/// A code works only once, so it is echoed. Spaces are dropped, because apps show one in the middle. It may be empty.
pub(crate) fn read_code(prompt: &str) -> Result<Secret> {
    if stdin().is_terminal() {
        write!(stderr(), "{prompt}")?;
    }
    let line = first_line(stdin().lock().take(MAX_INPUT_BYTES)).context("cannot read the code")?;
    Ok(line.expose().replace(char::is_whitespace, "").into())
}

/// Returns the first line, without a byte order mark or a line ending. It reads no further than that line, because
/// the writer may keep the pipe open.
fn first_line(input: impl BufRead) -> Result<Secret> {
    let mut bytes = Zeroizing::new(Vec::new());
    for byte in input.bytes() {
        bytes.push(byte?);
        if UTF_8.decode(&bytes).0.contains(LINE_ENDINGS) {
            break;
        }
    }
    let (text, _, had_errors) = UTF_8.decode(&bytes);
    ensure!(!had_errors, "it is not UTF-8");
    Ok(text.trim_end_matches(LINE_ENDINGS).into())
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
    fn nothing_after_the_first_line_is_read() {
        let utf16: Vec<u8> = "\u{feff}first\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for line in [b"first\n".as_slice(), &utf16] {
            let saved = [line, b"second"].concat();
            let mut input = saved.as_slice();
            assert_eq!(first_line(&mut input).unwrap().expose(), "first");
            assert_eq!(input, b"second");
        }
    }
}
