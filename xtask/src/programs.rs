//! Installs the programs that tasks run.

use crate::command::{run, target};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

/// Programs that tests run, and their Debian packages. The control plane is fetched by `portcullis up` itself.
const PROGRAMS: &[(&str, &str)] = &[
    ("/usr/lib/apache2/modules/mod_auth_openidc.so", "libapache2-mod-auth-openidc"),
    ("/usr/lib/python3/dist-packages/oauth2_provider/__init__.py", "python3-django-oauth-toolkit"),
    ("/usr/lib/cni/ptp", "containernetworking-plugins"),
    ("/usr/share/doc/libfaketime/copyright", "libfaketime"),
    ("/usr/share/doc/samba-dsdb-modules/copyright", "samba-dsdb-modules"),
    ("/usr/share/samba/setup/provision.ldif", "samba-ad-provision"),
    ("apache2", "apache2-bin"),
    ("chromium-headless-shell", "chromium-headless-shell"),
    ("chromedriver", "chromium-driver"),
    ("containerd", "containerd"),
    ("ctr", "containerd"),
    ("curl", "curl"),
    ("dnsmasq", "dnsmasq-base"),
    ("docker", "docker.io"),
    ("haproxy", "haproxy"),
    ("htpasswd", "apache2-utils"),
    ("ip", "iproute2"),
    ("keystone-manage", "python3-keystone"),
    ("ldapmodify", "ldap-utils"),
    ("nginx", "nginx-light"),
    ("oathtool", "oathtool"),
    ("openssl", "openssl"),
    ("promtool", "prometheus"),
    ("python3", "python3"),
    ("samba", "samba"),
    ("slapd", "slapd"),
    ("time", "time"),
    ("tinyproxy", "tinyproxy-bin"),
    ("zbarimg", "zbar-tools"),
];

/// Programs that Debian lacks, and their packages on conda-forge.
const FROM_CONDA_FORGE: &[(&str, &str)] = &[
    ("actionlint", "actionlint"),
    ("helm", "kubernetes-helm"),
    ("oauth2-proxy", "oauth2-proxy"),
    ("shellcheck", "shellcheck"),
    ("traefik", "traefik"),
];

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain([Path::new("/usr/sbin").into()]).any(|folder| folder.join(program).is_file())
}

/// `command`, once every program that tests and benchmarks run is installed and on its `PATH`.
pub fn with_programs(mut command: Command) -> Result<Command> {
    if let Some(mut install) = prepare_debian_install()? {
        run(&mut install)?;
    }
    command.env("PATH", path_with(FROM_CONDA_FORGE)?);
    Ok(command)
}

/// Runs `build` while the programs are installed, which keeps one core busy at most.
pub fn install_during(build: &mut Command) -> Result<()> {
    let from_debian = prepare_debian_install()?;
    let installing = std::thread::spawn(move || {
        if let Some(mut install) = from_debian {
            run(install.stdout(Stdio::null()))?;
        }
        path_with(FROM_CONDA_FORGE).map(drop)
    });
    let built = run(build);
    installing.join().map_err(|_| anyhow!("the thread that installs programs panicked"))?.and(built)
}

/// Returns the command that installs the missing packages, if there are any. `sudo` asks for its password here.
fn prepare_debian_install() -> Result<Option<Command>> {
    let packages: Vec<&str> =
        PROGRAMS.iter().filter(|(program, _)| !is_installed(program)).map(|&(_, package)| package).collect();
    if packages.is_empty() {
        return Ok(None);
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
    let mut install = apt();
    install.args(["install", "--yes", "--no-install-recommends"]).args(packages);
    Ok(Some(install))
}

/// A `PATH` that has these programs. Those that are missing are installed from conda-forge's packages, under `target`.
pub fn path_with(programs: &[(&str, &str)]) -> Result<OsString> {
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    for (program, package) in programs {
        let prefix = target().join("tools").join(program);
        if !is_installed(program) && !prefix.join("bin").join(program).exists() {
            run(conda_create(&prefix).with_context(|| format!("{program} is not installed"))?.arg(package))?;
        }
        folders.push(prefix.join("bin"));
    }
    Ok(std::env::join_paths(folders)?)
}

/// The command that installs packages from conda-forge in `prefix`. The caller adds their names.
pub fn conda_create(prefix: &Path) -> Result<Command> {
    let client = ["micromamba", "mamba", "conda"].into_iter().find(|client| is_installed(client));
    let mut command = Command::new(client.context("install micromamba, to fetch packages from conda-forge")?);
    command.args(["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    command.arg(prefix);
    Ok(command)
}
