//! The cluster's folder. Everything in it that could hold a secret is readable by its owner alone.

use anyhow::{Context, Result, bail};
use portcullis_client::files;
use portcullis_client::terminal::note;
use serde::Serialize;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub const CLUSTER_JSON: &str = "cluster.json";
pub const CA: &str = "ca.crt";
pub const ADMIN_KUBECONFIG: &str = "admin.kubeconfig";
pub const BIN: &str = "bin";
/// This path is used relative to the folder, because a socket's path may have only about 100 bytes.
pub const CONTROL_SOCKET: &str = "run/control";

/// This file also marks the folder as a cluster's.
const LOCK: &str = "run/lock";
const WORLD_WRITABLE: u32 = 0o002;

#[derive(Clone)]
pub struct ClusterFolder(PathBuf);

#[derive(clap::Args)]
pub struct FolderOptions {
    /// Where the local cluster keeps everything [default: ~/.local/state/portcullis]
    #[arg(long, value_name = "D")]
    pub dir: Option<PathBuf>,
}

/// Creates the private subfolders and the lock file. Returns the folder's canonical path, and that file.
fn prepare(path: &Path) -> io::Result<(PathBuf, File)> {
    let user = rustix::process::geteuid().as_raw();
    let make_private = |subfolder: &str| {
        DirBuilder::new().recursive(true).mode(0o700).create(path.join(subfolder))?;
        // Another owner could supply the certificate authorities, or swap a program.
        if path.join(subfolder).symlink_metadata()?.uid() != user {
            return Err(io::Error::other(format!("its {subfolder} folder belongs to another user")));
        }
        Ok(())
    };
    make_private("run")?;
    let lock = File::create(path.join(LOCK))?;
    for subfolder in [BIN, "etcd", "logs", "pki"] {
        make_private(subfolder)?;
    }
    if path.metadata().is_ok_and(|folder| folder.uid() != user || folder.mode() & WORLD_WRITABLE != 0) {
        note(format!("warning: another user can change {}, and so take over this cluster", path.display()));
    }
    Ok((path.canonicalize()?, lock))
}

impl ClusterFolder {
    pub fn choose(chosen: Option<PathBuf>) -> Result<PathBuf> {
        chosen.or_else(portcullis_client::paths::state_folder).context("there is no home folder; give --dir")
    }

    /// Creates and locks the folder. It stays locked while the returned file is open.
    pub fn claim(path: &Path) -> Result<(Self, File)> {
        if !path.join(LOCK).exists()
            && let Some(taken) = [BIN, "etcd", "pki", CA, ADMIN_KUBECONFIG]
                .iter()
                .find(|name| path.join(name).symlink_metadata().is_ok())
        {
            bail!(
                "{} is not a cluster's folder, and already has {taken}; give --dir a new or empty folder",
                path.display()
            );
        }
        let (root, lock) = prepare(path).with_context(|| format!("cannot use the folder {}", path.display()))?;
        if root.to_str().is_none() {
            bail!("the path of {} is not UTF-8", root.display());
        }
        match lock.try_lock() {
            Ok(()) => Ok((Self(root), lock)),
            Err(TryLockError::WouldBlock) => bail!("`portcullis up` is already running in {}", root.display()),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the folder"),
        }
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// Returns the absolute path of a file in the folder, as text for flags and JSON.
    pub fn path(&self, name: &str) -> String {
        self.0.join(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.0.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some).with_context(|| format!("cannot read {}", self.path(name))),
        }
    }

    /// Replaces the file in one step, with mode 0600.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        NamedTempFile::new_in(self.0.join("run"))
            .and_then(|temporary| files::replace(&self.0.join(name), content.as_bytes(), temporary))
            .with_context(|| format!("cannot write {}", self.path(name)))
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.0.join(name)).ok();
    }
}
