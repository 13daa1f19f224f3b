//! One kubeconfig file: read as it was saved, and replaced whole under kubectl's lock.

use super::splice::{self, Edit};
use super::{CLUSTERS, CONTEXTS, CURRENT, USERS};
use crate::terminal::note;
use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use serde_json::Value;
use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAX_FILE_BYTES: usize = 8 * 1024 * 1024;
const MAX_LINKS: usize = 40;
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
const LOCK_POLL: Duration = Duration::from_millis(25);

pub(super) struct File {
    pub path: PathBuf,
    pub exists: bool,
    /// Null if the file is empty or missing.
    pub value: Value,
    text: String,
    /// That of its byte order mark.
    marked: Option<&'static Encoding>,
}

/// Follows symbolic links, even to a file that is not there yet.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let start = std::path::absolute(path).ok();
    let last = std::iter::successors(start, follow).take(MAX_LINKS).last().unwrap_or_else(|| path.to_owned());
    last.canonicalize().unwrap_or(last)
}

/// The parser's own message quotes the lines around the fault, which can hold a key or a token.
pub(super) fn parse(text: &str) -> Result<Value> {
    let value: Value = serde_json::from_str(text).or_else(|_| serde_saphyr::from_str(text)).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
        anyhow!("it is not one valid YAML or JSON document{place}")
    })?;
    let is = |field: &str, fits: fn(&Value) -> bool| value.get(field).is_none_or(|held| held.is_null() || fits(held));
    ensure!(
        (value.is_null() || value.is_object()) && is("kind", |kind| kind == "Config" || kind == ""),
        "it is not of kind Config"
    );
    for list in [CLUSTERS, USERS, CONTEXTS] {
        let is_list = |held: &Value| held.as_array().is_some_and(|entries| entries.iter().all(Value::is_object));
        ensure!(is(list, is_list), "its {list} are not a list of entries");
    }
    ensure!(is(CURRENT, Value::is_string), "its {CURRENT} is not a name");
    Ok(value)
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(path).map_err(|fault| {
            anyhow!("cannot use the kubeconfig {}: {fault}; mend it, or name another with --kubeconfig", path.display())
        })
    }

    fn decode(path: &Path) -> Result<Self> {
        let mut saved = Vec::new();
        let exists = match fs::File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            file => file?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut saved).map(|_| true)?,
        };
        ensure!(saved.len() <= MAX_FILE_BYTES, "it is larger than 8 MiB");
        let (text, _, is_damaged) = UTF_8.decode(&saved);
        ensure!(!is_damaged, "it is not UTF-8 or UTF-16 text");
        let marked = Encoding::for_bom(&saved).map(|(encoding, _)| encoding);
        Ok(Self { path: path.to_owned(), exists, value: parse(&text)?, text: text.into_owned(), marked })
    }

    /// Renaming would also replace a file that is read-only, or a device such as /dev/null.
    pub fn check_writable(&self) -> Result<()> {
        let check = || {
            if self.exists {
                ensure!(fs::metadata(&self.path)?.is_file(), "it is not a regular file");
                fs::File::options().append(true).open(&self.path)?;
            }
            Ok(tempfile::tempfile_in(made_folder(&resolve(&self.path))?).map(drop)?)
        };
        check()
            .map_err(|fault| anyhow!("cannot write {}: {fault}; name another with --kubeconfig", self.path.display()))
    }

    pub fn write(&self, edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        self.check_writable()?;
        let (text, kept_form) = splice::apply(&self.text, edits)?;
        let marked = format!("\u{feff}{text}");
        let bytes = match self.marked {
            None => text.into_bytes(),
            Some(encoding) if encoding == UTF_8 => marked.into_bytes(),
            Some(encoding) if encoding == UTF_16LE => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(_) => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        replace(&resolve(&self.path), &bytes).with_context(|| format!("cannot write {}", self.path.display()))?;
        if !kept_form {
            note(format!(
                "warning: {} had to be written afresh, without its comments and anchors",
                self.path.display()
            ));
        }
        Ok(())
    }
}

fn made_folder(file: &Path) -> Result<&Path> {
    let folder = file.parent().context("it is a folder")?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(made_folder(path)?)?;
    if let Ok(old) = fs::metadata(path) {
        // Under sudo, the file must not become root's. Others cannot give a file away.
        fchown(new.as_file(), Some(old.uid()), Some(old.gid())).ok();
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

/// kubectl's: a file beside the kubeconfig, which exists while someone writes.
pub(super) struct Lock(PathBuf);

impl Lock {
    pub async fn take(kubeconfig: &Path) -> Result<Self> {
        let (path, started) = (kubeconfig.with_added_extension("lock"), Instant::now());
        loop {
            match made_folder(&path).map(|_| fs::File::create_new(&path))? {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    bail!("cannot make {}: {error}", path.display())
                }
                Err(_) if started.elapsed() < LOCK_PATIENCE => tokio::time::sleep(LOCK_POLL).await,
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
