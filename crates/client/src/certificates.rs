//! Reads PEM certificates from the files that people have.

use anyhow::{Context, Result};
use portcullis_pki::certificate::{from_pem, to_pem};
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;

pub(crate) fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    extract(&bytes).context("it holds no PEM certificate")
}

/// Returns only the certificates, as PEM, so that a private key in the same file is never copied anywhere.
pub(crate) fn extract(bytes: &[u8]) -> Option<String> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    Some(to_pem(&from_pem(&text).ok()?))
}
