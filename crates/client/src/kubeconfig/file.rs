//! One kubeconfig file, and kubectl's lock on it.

use super::splice::{self, Edit};
use super::{document, storage};
use crate::files;
use crate::terminal::note;
use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde_json::Value;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAX_FILE_BYTES: usize = 64 * 1024 * 1024;
const MAX_LINKS: usize = 40;
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(25);
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct File {
    pub path: PathBuf,
    pub exists: bool,
    /// This is null if the file is empty or missing.
    pub document: Value,
    text: String,
    /// The file is written back in the encoding that it had, with a byte order mark only if it had one.
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_and_parse(path).map_err(|error| {
            anyhow!("cannot use the kubeconfig {}: {error}; mend it, or name another with --kubeconfig", path.display())
        })
    }

    fn read_and_parse(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path)?;
        let exists = bytes.is_some();
        let bytes = bytes.unwrap_or_default();
        let (text, encoding, had_errors) = UTF_8.decode(&bytes);
        // Writing such a file back would lose the bytes that could not be decoded.
        ensure!(!had_errors, "it is not UTF-8 or UTF-16 text");
        Ok(Self {
            path: path.to_owned(),
            exists,
            document: document::parse(&text)?,
            has_byte_order_mark: bytes.starts_with(&encode(BYTE_ORDER_MARK, encoding)),
            text: text.into_owned(),
            encoding,
        })
    }

    /// This check is needed because a rename would also replace a read-only file, or a device such as /dev/null.
    pub fn check_writable(&self) -> Result<()> {
        let check = || {
            if self.exists {
                ensure!(fs::metadata(&self.path)?.is_file(), "it is not a regular file");
                fs::File::options().append(true).open(&self.path)?;
            } else {
                tempfile::tempfile_in(create_parent(&resolve_links(&self.path))?)?;
            }
            Ok(())
        };
        check()
            .map_err(|error| anyhow!("cannot write {}: {error}; name another with --kubeconfig", self.path.display()))
    }

    pub fn write(&self, edits: &[Edit]) -> Result<()> {
        self.check_writable()?;
        let path = self.path.display();
        let (mut text, kept_formatting) = splice::apply(&self.text, edits)?;
        if self.has_byte_order_mark {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        let bytes = encode(&text, self.encoding);
        let target = resolve_links(&self.path);
        storage::write(&target, create_parent(&target)?, &bytes).with_context(|| format!("cannot write {path}"))?;
        if !kept_formatting {
            note(format!("warning: {path} had to be written afresh, without its comments and anchors"));
        }
        Ok(())
    }
}

/// Returns `None` if the file does not exist.
fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => files::read_limited(file?, MAX_FILE_BYTES)?.context("it is larger than 64 MiB").map(Some),
    }
}

/// encoding_rs decodes UTF-16, but does not encode it.
fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into()
    }
}

/// Unlike `canonicalize`, this also follows a symbolic link to a file that does not exist yet.
pub(super) fn resolve_links(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path.canonicalize().unwrap_or(path)
}

fn create_parent(file: &Path) -> Result<&Path> {
    let folder = file.parent().context("it is a folder")?;
    files::create_private_folder(folder)?;
    Ok(folder)
}

/// kubectl's lock is a file beside the kubeconfig, which exists while someone is writing.
pub(super) struct Lock(PathBuf);

impl Lock {
    pub async fn acquire(kubeconfig: &Path) -> Result<Self> {
        let path = kubeconfig.with_added_extension("lock");
        create_parent(&path)?;
        let started = Instant::now();
        loop {
            match fs::File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    bail!("cannot make {}: {error}", path.display())
                }
                Err(_) if started.elapsed() < LOCK_TIMEOUT => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                Err(_) => bail!("the kubeconfig is locked; if no kubectl is writing it, remove {}", path.display()),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubeconfig_may_have_64_mib() {
        let file = tempfile::NamedTempFile::new().unwrap();
        // So much text is too slow to parse, so the largest file is only read.
        file.as_file().set_len(64 << 20).unwrap();
        assert_eq!(read_bytes(file.path()).unwrap().map(|bytes| bytes.len()), Some(64 << 20));

        file.as_file().set_len((64 << 20) + 1).unwrap();
        let message = File::read(file.path()).err().unwrap().to_string();
        assert!(message.contains("it is larger than 64 MiB"), "{message}");
    }
}
