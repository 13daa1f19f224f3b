//! Installs conda-forge's builds with whichever conda client is on PATH.

use super::programs::{Tool, on_path};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::process::Command;

pub(super) struct Installer {
    pub name: &'static str,
    path: PathBuf,
}

pub(super) fn installers() -> impl Iterator<Item = Installer> {
    ["micromamba", "mamba", "conda", "pixi"]
        .into_iter()
        .filter_map(|name| Some(Installer { name, path: on_path(name).into_iter().next()? }))
}

/// Kubernetes is held to the minor release that the tests run on, since kube-apiserver's flags change between them.
fn package(tool: Tool) -> &'static str {
    match tool {
        Tool::Etcd => "etcd",
        Tool::KubeApiserver => "kubernetes-server=1.34",
        Tool::Kubectl => "kubernetes-client=1.34",
        Tool::Oc => "openshift-cli",
    }
}

impl Installer {
    /// Leaves the programs in `folder/bin`. The conda client's own output shows the progress.
    pub async fn install(&self, tools: &[Tool], folder: &Path) -> Result<()> {
        let mut command = Command::new(&self.path);
        if self.name == "pixi" {
            command.env("PIXI_HOME", folder.join("pixi")).args(["global", "install", "--environment", "tools"]);
        } else {
            command.args(["create", "--yes", "--override-channels", "--prefix"]).arg(folder);
        }
        command.args(["--channel", "conda-forge"]).args(tools.iter().map(|&tool| package(tool)));
        let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true).status().await;
        let status = status.with_context(|| format!("cannot start {}", self.name))?;
        ensure!(status.success(), "{} failed ({status})", self.name);
        if self.name == "pixi" {
            std::os::unix::fs::symlink("pixi/envs/tools/bin", folder.join("bin"))
                .context("cannot link pixi's programs")?;
        }
        Ok(())
    }
}
