//! Finds etcd, kube-apiserver, kubectl and oc: in the cache or on PATH, else from conda-forge, else from their makers.

mod conda;
mod download;

use anyhow::{Context, Result, bail};
use portcullis_client::terminal::note;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Written last, so that an interrupted installation is never used.
const COMPLETE: &str = "complete";
/// The first with a stable `--authorization-config`.
const OLDEST_KUBERNETES_MINOR: u32 = 32;
const LOCK_POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Etcd,
    KubeApiserver,
    Kubectl,
    Oc,
}

impl Tool {
    const ALL: [Self; 4] = [Self::Etcd, Self::KubeApiserver, Self::Kubectl, Self::Oc];

    pub fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::Kubectl => "kubectl",
            Self::Oc => "oc",
        }
    }
}

/// Links every tool into `bin`, installing those that are missing.
pub async fn provide(bin: &Path) -> Result<()> {
    let cache = cache_folder()?;
    // A cluster keeps the programs that it had, so that etcd does not change under its data.
    let unlinked: Vec<Tool> = Tool::ALL.into_iter().filter(|tool| !is_executable(&bin.join(tool.program()))).collect();
    let missing = || unlinked.iter().copied().filter(|&tool| find(tool, &cache).is_none()).collect::<Vec<_>>();
    if !missing().is_empty() {
        let _lock = lock(&cache).await?;
        // Another `up` may have installed them while this one waited.
        install(&missing(), &cache).await?;
    }
    for tool in unlinked {
        let found =
            find(tool, &cache).with_context(|| format!("{} is missing after its installation", tool.program()))?;
        let link = bin.join(tool.program());
        fs::remove_file(&link).ok();
        std::os::unix::fs::symlink(found, &link).with_context(|| format!("cannot create {}", link.display()))?;
    }
    Ok(())
}

fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("PORTCULLIS_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = chosen
        .or_else(portcullis_client::paths::cache_folder)
        .context("there is no home folder; set PORTCULLIS_CACHE")?;
    Ok(std::path::absolute(folder)?)
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(program)).filter(|path| path.is_absolute() && is_executable(path))
}

fn find(tool: Tool, cache: &Path) -> Option<PathBuf> {
    let mut installations: Vec<PathBuf> =
        fs::read_dir(cache).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    installations.sort();
    let complete = installations.into_iter().filter(|folder| folder.join(COMPLETE).exists());
    let cached = complete.map(|folder| folder.join("bin").join(tool.program())).filter(|path| is_executable(path));
    let candidates = cached.chain(on_path(tool.program()).filter(|path| !is_too_old(tool, path)));
    // Resolved, since PATH may hold this or another cluster's links, which must not come to point at each other.
    candidates.filter_map(|path| path.canonicalize().ok()).next()
}

fn is_too_old(tool: Tool, path: &Path) -> bool {
    let minor = || {
        let output = std::process::Command::new(path).arg("--version").output().ok()?;
        String::from_utf8(output.stdout).ok()?.split_once("v1.")?.1.split('.').next()?.parse::<u32>().ok()
    };
    tool == Tool::KubeApiserver && minor().is_some_and(|minor| minor < OLDEST_KUBERNETES_MINOR)
}

async fn lock(cache: &Path) -> Result<File> {
    let file = fs::create_dir_all(cache).and_then(|()| File::create(cache.join("lock")));
    let file =
        file.with_context(|| format!("cannot write to {}; set PORTCULLIS_CACHE to another folder", cache.display()))?;
    for attempt in 0_u64.. {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::WouldBlock) if attempt == 0 => note("Waiting for another installation to finish"),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the cache"),
        }
    }
    Ok(file)
}

async fn install(tools: &[Tool], cache: &Path) -> Result<()> {
    if tools.is_empty() {
        return Ok(());
    }
    let names = tools.iter().map(|tool| tool.program()).collect::<Vec<_>>();
    let folder = cache.join(names.join("+"));
    let start_afresh = || fs::remove_dir_all(&folder).ok();
    for installer in conda::installers() {
        note(format!("Installing {} from conda-forge with {}; this happens once", names.join(", "), installer.name));
        start_afresh();
        match installer.install(tools, &folder).await {
            Ok(()) if names.iter().all(|name| is_executable(&folder.join("bin").join(name))) => {
                return mark_complete(&folder);
            }
            Ok(()) => note(format!("{} did not provide every program", installer.name)),
            Err(error) => note(format!("{error:#}")),
        }
    }
    start_afresh();
    if let Err(error) = download::install(tools, &folder.join("bin")).await {
        start_afresh();
        bail!("{error:#}\nPut {} on PATH, or install micromamba, and try again", names.join(", "));
    }
    mark_complete(&folder)
}

fn mark_complete(folder: &Path) -> Result<()> {
    fs::write(folder.join(COMPLETE), "").with_context(|| format!("cannot write to {}", folder.display()))
}
