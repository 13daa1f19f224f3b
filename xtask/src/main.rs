//! `cargo xtask test`, `test-pods` and `bench`: each installs what it needs, and passes further arguments to cargo.

use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use std::process::Command;

/// Programs that tests run, and their Debian packages. The control plane is fetched by `portcullis up` itself.
const PROGRAMS: &[(&str, &str)] = &[
    ("/usr/lib/apache2/modules/mod_auth_openidc.so", "libapache2-mod-auth-openidc"),
    ("/usr/lib/python3/dist-packages/oauth2_provider/__init__.py", "python3-django-oauth-toolkit"),
    ("/usr/lib/cni/ptp", "containernetworking-plugins"),
    ("apache2", "apache2-bin"),
    ("chromium", "chromium"),
    ("chromedriver", "chromium-driver"),
    ("containerd", "containerd"),
    ("ctr", "containerd"),
    ("curl", "curl"),
    ("docker", "docker.io"),
    ("haproxy", "haproxy"),
    ("htpasswd", "apache2-utils"),
    ("ip", "iproute2"),
    ("keystone-manage", "python3-keystone"),
    ("ldapmodify", "ldap-utils"),
    ("nginx", "nginx-light"),
    ("openssl", "openssl"),
    ("promtool", "prometheus"),
    ("python3", "python3"),
    ("slapd", "slapd"),
    ("time", "time"),
    ("tinyproxy", "tinyproxy-bin"),
];

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let task = match arguments.next().as_deref() {
        Some("test") => "test --workspace --locked --tests",
        Some("test-pods") => "test --workspace --locked --test e2e -- --ignored --nocapture installed::",
        Some("bench") => "bench --locked",
        _ => bail!("usage: cargo xtask test|test-pods|bench [ARGUMENTS FOR cargo]"),
    };
    install_missing()?;
    let cargo = std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    run(Command::new(cargo).args(task.split(' ')).args(arguments))
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain([Path::new("/usr/sbin").into()]).any(|folder| folder.join(program).is_file())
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
    run(apt().args(["install", "--yes", "--no-install-recommends"]).args(packages))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
