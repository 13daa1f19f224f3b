//! The programs that a local cluster needs, and how to find a program on PATH.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Etcd,
    KubeApiserver,
    Kubectl,
    Oc,
}

impl Tool {
    pub(super) const ALL: [Self; 4] = [Self::Etcd, Self::KubeApiserver, Self::Kubectl, Self::Oc];

    pub fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::Kubectl => "kubectl",
            Self::Oc => "oc",
        }
    }
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Returns every match, in the order of PATH. Relative folders are skipped, so that the working directory is never searched.
pub(super) fn on_path(program: &str) -> Vec<PathBuf> {
    let variable = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&variable).map(|folder| folder.join(program));
    candidates.filter(|path| path.is_absolute() && is_executable(path)).collect()
}
