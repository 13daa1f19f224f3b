//! The session cache: one private file for each issuer and user.
//!
//! Beside `NAME.json` are a lock file, and three small files with which one run of `credential` informs the next.

use crate::issuer::{Issuer, Tokens};
use crate::session_key::SessionKey;
use crate::{files, paths};
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use portcullis_pki::token::sha256_hex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use tempfile::NamedTempFile;

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 8 * 1024 * 1024;
/// This is longer than all the attempts of one renewal.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A burst of kubectl calls asks for the published certificate authorities only once.
const AUTHORITY_UPDATE_INTERVAL: Duration = Duration::from_secs(1);

// The extensions of the small files.
const LAST_REQUEST: &str = "last";
const LAST_AUTHORITY_UPDATE: &str = "updated";
const WARNING: &str = "warning";

/// This is a stored format. Fields may be added, and every later release must be able to read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Session {
    format: u32,
    pub user: String,
    pub issuer: Issuer,
    pub tokens: Tokens,
    /// The kubeconfig files in which `login` has recorded this session.
    #[serde(default)]
    pub kubeconfigs: BTreeSet<String>,
    /// True if neither the cluster nor the issuer publishes its certificate authority, so no rotation can be followed.
    #[serde(default)]
    pub has_fixed_authorities: bool,
}

impl Session {
    pub fn new(user: String, issuer: Issuer, tokens: Tokens) -> Self {
        Self { format: FORMAT, user, issuer, tokens, kubeconfigs: BTreeSet::new(), has_fixed_authorities: false }
    }

    fn is_valid_for(&self, key: &SessionKey) -> bool {
        self.format == FORMAT
            && self.issuer.url == key.issuer
            && self.user == key.user
            && !self.tokens.access.is_empty()
    }
}

pub(crate) enum Cached {
    Session(Box<Session>),
    Missing,
    Damaged,
}

pub(crate) struct SessionFile<'a> {
    key: &'a SessionKey,
    folder: PathBuf,
    pub path: PathBuf,
}

/// No other process changes the session until this is dropped.
pub(crate) struct LockedSessionFile<'a> {
    file: &'a SessionFile<'a>,
    _lock: File,
}

fn folder() -> Result<PathBuf> {
    Ok(paths::cache_folder().context("there is nowhere to keep the session; set HOME")?.join("sessions"))
}

/// Creates the cache's folder, and makes sure that it is private and writable.
pub(crate) fn prepare_folder() -> Result<()> {
    let folder = folder()?;
    let prepare = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        tempfile::tempfile_in(&folder)
    };
    prepare().with_context(|| format!("cannot keep sessions in {}", folder.display()))?;
    Ok(())
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().create(true).truncate(true).write(true).mode(0o600).open(path)
}

impl<'a> SessionFile<'a> {
    pub fn of(key: &'a SessionKey) -> Result<Self> {
        let folder = folder()?;
        let name = sha256_hex(format!("{}\n{}", key.issuer, key.user).as_bytes());
        Ok(Self { key, path: folder.join(format!("{name}.json")), folder })
    }

    /// Reading needs no lock, because the file is only ever replaced whole.
    pub fn read(&self) -> Result<Cached> {
        let mut bytes = Vec::new();
        match File::open(&self.path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Cached::Missing),
            result => result.with_context(|| format!("cannot read {}", self.path.display()))?,
        };
        match serde_json::from_slice::<Session>(&bytes) {
            Ok(session) if session.is_valid_for(self.key) => Ok(Cached::Session(Box::new(session))),
            _ => Ok(Cached::Damaged),
        }
    }

    /// The system releases the lock if its holder dies. The lock file is never removed, because two processes could
    /// then each lock a file of that name.
    pub async fn lock(&self) -> Result<LockedSessionFile<'_>> {
        prepare_folder()?;
        let path = self.path.with_extension("lock");
        let cannot_lock = || format!("cannot lock {}", path.display());
        let lock = create_private(&path).with_context(cannot_lock)?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(LockedSessionFile { file: self, _lock: lock }),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
                Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                    bail!("another portcullis has held {} for {LOCK_TIMEOUT:?}", path.display())
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
            }
        }
    }

    /// Records `request`, and returns whether the previous request was the same. A race can hide a repeat, but cannot
    /// invent one.
    pub fn record_request(&self, request: &str) -> bool {
        let is_repeat = self.side_file_holds(LAST_REQUEST, request);
        if !is_repeat {
            self.write_side_file(LAST_REQUEST, request);
        }
        is_repeat
    }

    /// Returns false if an update of the authorities in the same `kubeconfigs` began a moment ago. Otherwise it records
    /// that one begins now.
    pub fn claim_authority_update(&self, kubeconfigs: &str, now: Timestamp) -> bool {
        let last_update =
            fs::metadata(self.path.with_extension(LAST_AUTHORITY_UPDATE)).and_then(|file| file.modified());
        let age = last_update.ok().and_then(|time| SystemTime::from(now).duration_since(time).ok());
        let is_recent = age.is_some_and(|age| age < AUTHORITY_UPDATE_INTERVAL);
        if is_recent && self.side_file_holds(LAST_AUTHORITY_UPDATE, kubeconfigs) {
            return false;
        }
        self.write_side_file(LAST_AUTHORITY_UPDATE, kubeconfigs);
        true
    }

    /// A background process has no terminal, so it leaves its warning for the next run of `credential` to show.
    pub fn leave_warning(&self, text: &str) {
        self.write_side_file(WARNING, text);
    }

    pub fn take_warning(&self) -> Option<String> {
        let path = self.path.with_extension(WARNING);
        let text = fs::read_to_string(&path).ok()?;
        fs::remove_file(&path).ok();
        Some(text)
    }

    fn side_file_holds(&self, extension: &str, text: &str) -> bool {
        fs::read(self.path.with_extension(extension)).is_ok_and(|bytes| bytes == text.as_bytes())
    }

    /// Errors are ignored, because a session works without these files.
    fn write_side_file(&self, extension: &str, text: &str) {
        let path = self.path.with_extension(extension);
        fs::remove_file(&path).ok();
        create_private(&path).and_then(|mut file| file.write_all(text.as_bytes())).ok();
    }
}

impl LockedSessionFile<'_> {
    pub fn write(&self, session: &Session) -> Result<()> {
        let SessionFile { path, folder, .. } = self.file;
        let bytes = serde_json::to_vec(session)?;
        NamedTempFile::new_in(folder)
            .and_then(|temporary| files::replace(path, &bytes, temporary))
            .with_context(|| format!("cannot write {}", path.display()))?;
        // If a crash undid the rename, the old refresh token would be used again, and that ends the session.
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
        Ok(())
    }

    pub fn remove(&self) -> Result<()> {
        let path = &self.file.path;
        for extension in [LAST_REQUEST, LAST_AUTHORITY_UPDATE, WARNING] {
            fs::remove_file(path.with_extension(extension)).ok();
        }
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
    }
}
