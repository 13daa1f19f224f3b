//! `cargo xtask TASK`: each installs what it needs. The test and bench tasks pass further arguments to cargo.

mod archive;
mod programs;

use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let task = match arguments.next().as_deref() {
        Some("test") => "test --workspace --locked --tests",
        Some("test-pods") => "test --workspace --locked --test e2e -- --ignored --nocapture installed::",
        Some("bench") => "bench --locked",
        Some("deny") => return check_dependencies(),
        Some("dist") => return archive::build(),
        _ => bail!("usage: cargo xtask test|test-pods|bench [ARGUMENTS FOR cargo], or cargo xtask deny|dist"),
    };
    programs::install_from_debian()?;
    let path = programs::path_with("helm", "kubernetes-helm")?;
    // The tests are short of CPU and not of memory, so etcd and kube-apiserver collect garbage less often.
    let tuning = task.starts_with("test").then_some(("GOGC", "400"));
    run(cargo().env("PATH", path).envs(tuning).args(task.split(' ')).args(arguments))
}

fn check_dependencies() -> Result<()> {
    let path = programs::path_with("cargo-deny", "cargo-deny")?;
    let deny =
        |line: &str| run(cargo().env("PATH", &path).args(["deny", "--workspace", "--locked"]).args(line.split(' ')));
    deny("check licenses bans sources")?;
    if deny("fetch db").is_err() {
        eprintln!("warning: the advisory database cannot be fetched, so advisories were NOT checked");
        return Ok(());
    }
    deny("check advisories")
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
