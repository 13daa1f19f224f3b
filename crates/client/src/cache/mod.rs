//! The session cache: one private file for each issuer and user.
//!
//! Beside `NAME.json` are lock files, and three small files with which one run of `credential` informs the next.

mod format;
mod keyring;
#[cfg(test)]
mod tests;

pub(crate) use format::Session;

use crate::session_key::SessionKey;
use crate::terminal::note;
use crate::{files, paths};
use anyhow::{Context, Result, anyhow, bail};
use format::SealedSession;
use jiff::Timestamp;
use keyring::Keyring;
use portcullis_pki::token::sha256_hex;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const MAX_FILE_BYTES: u64 = 8 * 1024 * 1024;
/// This is longer than all the attempts of one renewal.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A burst of kubectl calls asks for the published certificate authorities only once. On Windows a background process
/// inherits the pipe that kubectl reads, so kubectl waits for it, and it runs less often.
const AUTHORITY_UPDATE_INTERVAL: Duration = Duration::from_secs(if cfg!(windows) { 300 } else { 1 });

const NO_FOLDER: &str = "there is nowhere to keep the session; set HOME";

// The extensions of the small files.
const LAST_REQUEST: &str = "last";
const LAST_AUTHORITY_UPDATE: &str = "updated";
const WARNING: &str = "warning";

pub(crate) enum Cached {
    Session(Box<Session>),
    Missing,
    Damaged,
}

pub(crate) struct SessionFile<'a> {
    key: &'a SessionKey,
    keyring: Option<Keyring>,
    pub folder: PathBuf,
    pub path: PathBuf,
}

/// No other process changes the session until this is dropped.
pub(crate) struct LockedSessionFile<'a> {
    file: &'a SessionFile<'a>,
    _lock: File,
}

/// Makes sure that a new session could be kept.
pub(crate) fn prepare_default_folder() -> Result<()> {
    prepare_folder(paths::session_folders().first().context(NO_FOLDER)?)
}

/// Creates a folder for sessions, and makes sure that it is private and writable.
fn prepare_folder(folder: &Path) -> Result<()> {
    let prepare = || {
        files::create_private_folder(folder)?;
        files::restrict_folder(folder)?;
        tempfile::tempfile_in(folder)
    };
    prepare().with_context(|| format!("cannot keep sessions in {}", folder.display()))?;
    Ok(())
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    match files::create_private_file(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => File::options().write(true).open(path),
        result => result,
    }
}

impl<'a> SessionFile<'a> {
    pub fn of(key: &'a SessionKey) -> Result<Self> {
        Self::among(key, paths::session_folders(), Keyring::of_this_system())
    }

    /// The folder that the kubeconfig records comes first, because an editor or sudo has other variables than the shell
    /// that logged in. It is never created, because the kubeconfig may have come from another machine.
    fn among(key: &'a SessionKey, usual_folders: Vec<PathBuf>, keyring: Option<Keyring>) -> Result<Self> {
        let name = format!("{}.json", sha256_hex(format!("{}\n{}", key.issuer, key.user).as_bytes()));
        let recorded = key.folder.as_ref().map(PathBuf::from);
        let holding = recorded.iter().chain(&usual_folders).find(|folder| folder.join(&name).exists());
        let folder = holding.or(usual_folders.first()).context(NO_FOLDER)?.clone();
        Ok(Self { key, keyring, path: folder.join(name), folder })
    }

    /// Reading needs no lock, because the file is only ever replaced whole.
    pub fn read(&self) -> Result<Cached> {
        let bytes = match self.read_bytes() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Cached::Missing),
            result => result.with_context(|| format!("cannot read {}", self.path.display()))?,
        };
        let session = match SealedSession::parse(&bytes) {
            Some(sealed) => self.unseal(&sealed)?,
            None => serde_json::from_slice(&bytes).ok(),
        };
        let session = session.filter(|session| session.is_valid_for(self.key));
        Ok(session.map_or(Cached::Damaged, |session| Cached::Session(Box::new(session))))
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(&self.path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// A keyring that cannot be asked is an error and not damage, so that it never causes the session's removal.
    fn unseal(&self, sealed: &SealedSession) -> Result<Option<Session>> {
        let keyring = self.keyring.as_ref().context("that is not available here, as over SSH");
        let key = keyring.and_then(|keyring| keyring.key(&sealed.key_name)).map_err(|error| {
            let command = self.key.login_command();
            anyhow!("the session's key is in the system's keyring ({error}); unlock that, or log in again: {command}")
        })?;
        Ok(key.and_then(|key| sealed.open(key)))
    }

    /// Returns the name of the key that the file is sealed with.
    fn key_name(&self) -> Option<String> {
        Some(SealedSession::parse(&self.read_bytes().ok()?)?.key_name)
    }

    fn delete_key(&self, name: Option<String>) {
        if let (Some(keyring), Some(name)) = (&self.keyring, name) {
            keyring.delete_key(&name);
        }
    }

    /// The system releases the lock if its holder dies. The lock file is never removed, because two processes could
    /// then each lock a file of that name.
    pub async fn lock(&self) -> Result<LockedSessionFile<'_>> {
        Ok(LockedSessionFile { file: self, _lock: self.lock_side_file("lock").await? })
    }

    /// Lets one process at a time ask a member for a token. A member that is slow then holds up no other cluster.
    pub async fn lock_member(&self) -> Result<File> {
        self.lock_side_file(&format!("{:.16}.lock", sha256_hex(self.key.server.as_bytes()))).await
    }

    async fn lock_side_file(&self, extension: &str) -> Result<File> {
        prepare_folder(&self.folder)?;
        let path = self.path.with_extension(extension);
        let cannot_lock = || format!("cannot lock {}", path.display());
        let lock = open_lock_file(&path).with_context(cannot_lock)?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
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

    /// Returns false if an update of the authorities began a moment ago for the same `target`, which names a server and
    /// its kubeconfigs. Otherwise it records that one begins now.
    pub fn claim_authority_update(&self, target: &str, now: Timestamp) -> bool {
        let last_update =
            fs::metadata(self.path.with_extension(LAST_AUTHORITY_UPDATE)).and_then(|file| file.modified());
        let age = last_update.ok().and_then(|time| SystemTime::from(now).duration_since(time).ok());
        let is_recent = age.is_some_and(|age| age < AUTHORITY_UPDATE_INTERVAL);
        if is_recent && self.side_file_holds(LAST_AUTHORITY_UPDATE, target) {
            return false;
        }
        self.write_side_file(LAST_AUTHORITY_UPDATE, target);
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
        files::create_private_file(&path).and_then(|mut file| file.write_all(text.as_bytes())).ok();
    }
}

impl LockedSessionFile<'_> {
    /// Writes a new session in place of any other. It is sealed if the system's keyring takes a key.
    pub fn start(&self, session: &mut Session) -> Result<()> {
        let old_key = self.file.key_name();
        match self.file.keyring.as_ref().map(Keyring::create_key).transpose() {
            Ok(key) => session.file_key = key,
            Err(error) => {
                note(format!("warning: cannot use the system's keyring ({error}), so the session is not encrypted"));
            }
        }
        let result = self.write(session);
        self.file.delete_key(if result.is_ok() { old_key } else { session.file_key.take().map(|key| key.name) });
        result
    }

    pub fn write(&self, session: &Session) -> Result<()> {
        let SessionFile { path, folder, .. } = self.file;
        let bytes = session.to_bytes()?;
        files::private_temporary_file(folder)
            .and_then(|temporary| files::replace(path, &bytes, temporary))
            .with_context(|| format!("cannot write {}", path.display()))?;
        // If a crash undid the rename, the old refresh token would be used again, and that ends the session.
        files::sync_folder(folder).ok();
        Ok(())
    }

    pub fn remove(&self) -> Result<()> {
        let path = &self.file.path;
        for extension in [LAST_REQUEST, LAST_AUTHORITY_UPDATE, WARNING] {
            fs::remove_file(path.with_extension(extension)).ok();
        }
        let key = self.file.key_name();
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        self.file.delete_key(key);
        Ok(())
    }
}
