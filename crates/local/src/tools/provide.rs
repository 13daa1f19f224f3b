//! Links the tools into a cluster's folder, and installs the missing ones into the cache.

use super::programs::{Tool, is_executable, on_path};
use super::{conda, download};
use anyhow::{Context, Result, bail};
use portcullis_client::terminal::note;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// This file is written last, so that an interrupted installation is never used.
const COMPLETE: &str = "complete";
/// Kubernetes 1.32 is the first with a stable `--authorization-config`.
const MIN_KUBERNETES_MINOR: u32 = 32;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(250);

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

/// Looks in the cache first, and then on PATH.
fn find(tool: Tool, cache: &Path) -> Option<PathBuf> {
    let mut installations: Vec<PathBuf> = match fs::read_dir(cache) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => Vec::new(),
    };
    installations.retain(|folder| folder.join(COMPLETE).exists());
    installations.sort();
    let cached =
        installations.iter().map(|folder| folder.join("bin").join(tool.program())).filter(|path| is_executable(path));
    let from_path = on_path(tool.program()).into_iter().filter(|path| !is_too_old(tool, path));
    // Links are resolved, because PATH may hold this or another cluster's links, which must not come to point at each other.
    cached.chain(from_path).find_map(|path| path.canonicalize().ok())
}

fn is_too_old(tool: Tool, path: &Path) -> bool {
    tool == Tool::KubeApiserver && minor_version(path).is_some_and(|minor| minor < MIN_KUBERNETES_MINOR)
}

/// Reads output such as `Kubernetes v1.34.3`.
fn minor_version(kube_apiserver: &Path) -> Option<u32> {
    let output = std::process::Command::new(kube_apiserver).arg("--version").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let (_, after_major) = text.split_once("v1.")?;
    after_major.split('.').next()?.parse().ok()
}

async fn lock(cache: &Path) -> Result<File> {
    let file = fs::create_dir_all(cache).and_then(|()| File::create(cache.join("lock")));
    let file =
        file.with_context(|| format!("cannot write to {}; set PORTCULLIS_CACHE to another folder", cache.display()))?;
    let mut has_said_so = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if !has_said_so => {
                note("Waiting for another installation to finish");
                has_said_so = true;
            }
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the cache"),
        }
    }
}

async fn install(tools: &[Tool], cache: &Path) -> Result<()> {
    if tools.is_empty() {
        return Ok(());
    }
    let names = tools.iter().map(|tool| tool.program()).collect::<Vec<_>>();
    let folder = cache.join(names.join("+"));
    let remove_folder = || fs::remove_dir_all(&folder).ok();
    for installer in conda::installers() {
        note(format!("Installing {} from conda-forge with {}; this happens once", names.join(", "), installer.name));
        remove_folder();
        match installer.install(tools, &folder).await {
            Ok(()) if names.iter().all(|name| is_executable(&folder.join("bin").join(name))) => {
                return mark_complete(&folder);
            }
            Ok(()) => note(format!("{} did not provide every program", installer.name)),
            Err(error) => note(format!("{error:#}")),
        }
    }
    remove_folder();
    if let Err(error) = download::install(tools, &folder.join("bin")).await {
        remove_folder();
        bail!("{error:#}\nPut {} on PATH, or install micromamba, and try again", names.join(", "));
    }
    mark_complete(&folder)
}

fn mark_complete(folder: &Path) -> Result<()> {
    fs::write(folder.join(COMPLETE), "").with_context(|| format!("cannot write to {}", folder.display()))
}
