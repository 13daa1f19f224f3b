//! Where sessions are kept: one private file for each issuer and user.

use super::issuer::{Issuer, Tokens};
use super::options::CredentialOptions;
use anyhow::{Context, Result, bail};
use portcullis_pki::token::sha256_hex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 8 * 1024 * 1024;
/// Longer than all the attempts of one renewal.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const LOCK_POLL: Duration = Duration::from_millis(20);
/// A burst of kubectl calls asks for the published authorities once.
const UPDATE_INTERVAL: Duration = Duration::from_secs(1);

/// Fields may be added. Every later release must read this.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Session {
    format: u32,
    pub user: String,
    pub issuer: Issuer,
    pub tokens: Tokens,
    /// The files in which `login` has recorded it.
    #[serde(default)]
    pub kubeconfigs: BTreeSet<String>,
    /// Neither server publishes the authority that verifies it, so there is no rotation to follow.
    #[serde(default)]
    pub has_fixed_authorities: bool,
}

impl Session {
    pub fn new(user: String, issuer: Issuer, tokens: Tokens) -> Self {
        Self { format: FORMAT, user, issuer, tokens, kubeconfigs: BTreeSet::new(), has_fixed_authorities: false }
    }
}

pub(super) enum Held {
    Session(Box<Session>),
    Nothing,
    Damaged,
}

pub(super) struct Slot<'a> {
    key: &'a CredentialOptions,
    folder: PathBuf,
    pub path: PathBuf,
}

/// While this lives, no other process changes the session.
pub(super) struct Locked<'a> {
    slot: &'a Slot<'a>,
    _lock: File,
}

fn folder() -> Result<PathBuf> {
    let cache = crate::paths::cache_folder();
    Ok(cache.context("there is nowhere to keep the session; set HOME")?.join("sessions"))
}

/// Makes the folder, and makes sure that it is private and can be written to.
pub(super) fn prepare() -> Result<()> {
    let folder = folder()?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    let private = made.and_then(|()| fs::set_permissions(&folder, Permissions::from_mode(0o700)));
    let usable = private.and_then(|()| tempfile::tempfile_in(&folder).map(drop));
    usable.with_context(|| format!("cannot keep sessions in {}", folder.display()))
}

fn open_private(path: &Path) -> io::Result<File> {
    File::options().create(true).truncate(true).write(true).mode(0o600).open(path)
}

impl<'a> Slot<'a> {
    pub fn of(key: &'a CredentialOptions) -> Result<Self> {
        let (folder, name) = (folder()?, sha256_hex(format!("{}\n{}", key.issuer, key.user).as_bytes()));
        Ok(Self { key, path: folder.join(format!("{name}.json")), folder })
    }

    /// Needs no lock, since the file is only ever replaced whole.
    pub fn read(&self) -> Result<Held> {
        let mut saved = Vec::new();
        match File::open(&self.path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut saved)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Held::Nothing),
            read => read.with_context(|| format!("cannot read {}", self.path.display()))?,
        };
        let is_sound = |session: &Session| {
            (session.format, &session.issuer.url, &session.user) == (FORMAT, &self.key.issuer, &self.key.user)
                && !session.tokens.access.is_empty()
        };
        Ok(serde_json::from_slice(&saved).ok().filter(is_sound).map(Box::new).map_or(Held::Damaged, Held::Session))
    }

    /// The system releases it if its holder dies. Its file is never removed: two processes could then each hold one.
    pub async fn lock(&self) -> Result<Locked<'_>> {
        prepare()?;
        let (path, started) = (self.path.with_extension("lock"), Instant::now());
        let cannot = || format!("cannot lock {}", path.display());
        let file = open_private(&path).with_context(cannot)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Locked { slot: self, _lock: file }),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
                Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_PATIENCE => {
                    bail!("another portcullis has held {} for {LOCK_PATIENCE:?}", path.display())
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            }
        }
    }

    /// Notes `handover`, and says whether it was the last one too. A race can only hide a repeat.
    pub fn repeats(&self, handover: &str) -> bool {
        let path = self.path.with_extension("last");
        let is_repeat = fs::read(&path).is_ok_and(|last| last == handover.as_bytes());
        if !is_repeat {
            fs::remove_file(&path).ok();
            open_private(&path).and_then(|mut file| file.write_all(handover.as_bytes())).ok();
        }
        is_repeat
    }

    /// False if the authorities in these same `files` were updated a moment ago.
    pub fn is_update_due(&self, files: &str) -> bool {
        let path = self.path.with_extension("updated");
        let age = fs::metadata(&path).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age < UPDATE_INTERVAL) && fs::read(&path).is_ok_and(|last| last == files.as_bytes()) {
            return false;
        }
        fs::remove_file(&path).ok();
        open_private(&path).and_then(|mut file| file.write_all(files.as_bytes())).ok();
        true
    }

    /// For a process that has no terminal. The next `credential` shows it.
    pub fn leave_warning(&self, text: &str) {
        if !text.is_empty() {
            open_private(&self.path.with_extension("warning"))
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .ok();
        }
    }

    pub fn take_warning(&self) -> Option<String> {
        let path = self.path.with_extension("warning");
        let text = fs::read_to_string(&path).ok()?;
        fs::remove_file(&path).ok();
        Some(text)
    }
}

impl Locked<'_> {
    pub fn write(&self, session: &Session) -> Result<()> {
        let write = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.slot.folder)?;
            file.write_all(&serde_json::to_vec(session)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.slot.path)?;
            // After a crash, the refresh token that this replaced would end the session.
            File::open(&self.slot.folder).and_then(|folder| folder.sync_all()).ok();
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.slot.path.display()))
    }

    pub fn remove(&self) -> Result<()> {
        for extension in ["last", "updated", "warning"] {
            fs::remove_file(self.slot.path.with_extension(extension)).ok();
        }
        fs::remove_file(&self.slot.path).with_context(|| format!("cannot remove {}", self.slot.path.display()))
    }
}
