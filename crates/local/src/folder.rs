//! The cluster's folder. Everything in it that could hold a secret is readable by its owner alone.

use anyhow::{Context, Result, bail};
use serde::Serialize;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub const CLUSTER_JSON: &str = "cluster.json";
pub const CA: &str = "ca.crt";
pub const ADMIN_KUBECONFIG: &str = "admin.kubeconfig";
pub const BIN: &str = "bin";
/// Used relative to the folder, because a socket's path may have only about 100 bytes.
pub const CONTROL_SOCKET: &str = "run/control";

/// Also marks the folder as a cluster's.
const LOCK: &str = "run/lock";

#[derive(Clone)]
pub struct Folder(PathBuf);

#[derive(clap::Args)]
pub struct FolderOptions {
    /// Where the local cluster keeps everything [default: ~/.local/state/portcullis]
    #[arg(long, value_name = "D")]
    pub dir: Option<PathBuf>,
}

fn prepare(path: &Path) -> io::Result<(PathBuf, File)> {
    let user = rustix::process::geteuid().as_raw();
    let make_private = |inner: &str| {
        DirBuilder::new().recursive(true).mode(0o700).create(path.join(inner))?;
        // Its owner could supply the authorities, or swap a program.
        if path.join(inner).symlink_metadata()?.uid() != user {
            return Err(io::Error::other(format!("its {inner} folder belongs to another user")));
        }
        Ok(())
    };
    make_private("run")?;
    let lock = File::create(path.join(LOCK))?;
    [BIN, "etcd", "logs", "pki"].into_iter().try_for_each(make_private)?;
    if path.metadata().is_ok_and(|folder| folder.uid() != user || folder.mode() & 0o002 != 0) {
        portcullis_client::terminal::note(format!(
            "warning: another user can change {}, and so take over this cluster",
            path.display()
        ));
    }
    Ok((path.canonicalize()?, lock))
}

impl Folder {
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

    /// An absolute path, as text for flags and JSON.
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
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(self.0.join("run"))?;
            file.write_all(content.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(self.0.join(name))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path(name)))
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &(serde_json::to_string_pretty(value)? + "\n"))
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.0.join(name)).ok();
    }
}
