//! Where a person's files are.

use std::path::PathBuf;

/// Returns the files in `$KUBECONFIG`, or else `~/.kube/config`. They need not exist.
pub fn default_kubeconfigs() -> Vec<PathBuf> {
    let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
    if !listed.is_empty() {
        return listed;
    }
    std::env::home_dir().map(|home| vec![home.join(".kube/config")]).unwrap_or_default()
}

pub fn cache_folder() -> Option<PathBuf> {
    xdg_folder("XDG_CACHE_HOME", ".cache")
}

pub fn state_folder() -> Option<PathBuf> {
    xdg_folder("XDG_STATE_HOME", ".local/state")
}

/// The XDG Base Directory Specification says to ignore a variable that holds a relative path.
fn xdg_folder(variable: &str, default_in_home: &str) -> Option<PathBuf> {
    let base = match std::env::var_os(variable).map(PathBuf::from) {
        Some(path) if path.is_absolute() => path,
        _ => std::env::home_dir()?.join(default_in_home),
    };
    Some(base.join("portcullis"))
}
