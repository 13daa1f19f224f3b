//! `cargo xtask test [FILTER]`: installs what the tests need, then runs them.

use anyhow::{Context, Result, bail, ensure};
use std::process::Command;

/// Programs that tests run, and their Debian packages. The control plane is fetched by `portcullis up` itself.
const PROGRAMS: [(&str, &str); 7] = [
    ("chromium", "chromium"),
    ("chromedriver", "chromium-driver"),
    ("containerd", "containerd"),
    ("ctr", "containerd"),
    ("docker", "docker.io"),
    ("htpasswd", "apache2-utils"),
    ("openssl", "openssl"),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some(("test", rest)) = arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) else {
        bail!("usage: cargo xtask test [ARGUMENTS FOR cargo test]");
    };
    install_missing()?;
    let cargo = std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    run(Command::new(cargo).args(["test", "--workspace", "--locked", "--tests"]).args(rest))
}

fn is_installed(program: &str) -> bool {
    std::env::var_os("PATH")
        .is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}

fn install_missing() -> Result<()> {
    let packages: Vec<&str> =
        PROGRAMS.iter().filter(|(program, _)| !is_installed(program)).map(|&(_, package)| package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    ensure!(
        is_installed("apt-get"),
        "install your system's equivalent of these Debian packages: {}",
        packages.join(" ")
    );
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout.trim_ascii() == b"0");
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "--yes"]).args(packages))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
