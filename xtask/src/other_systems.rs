//! Type-checks the binary for macOS and Windows, on Linux.
//!
//! Nothing is linked, so neither system's SDK is needed. The machine's own compiler is used, so the procedural macros
//! that the tests have built are used again.

use crate::command::{cargo, root, run, target};
use crate::programs::conda_create;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const MACOS: &str = "aarch64-apple-darwin";

pub fn check() -> Result<()> {
    let mut command = cargo();
    command.current_dir(root()).args(["check", "--locked", "--package", "portcullis"]);
    let library = c_library()?;
    for system in [WINDOWS, MACOS] {
        command.args(["--target", system]);
        // The little C of other crates is needed only to link, so a program that does nothing compiles it.
        command.env(format!("CC_{system}"), "true");
        command.env(format!("AR_{system}"), root().join("xtask/empty-archiver.sh"));
        let mut settings = vec![
            // These take the place of the build script that compiles aws-lc's C. Its Rust bindings are still checked.
            format!("{library}.rustc-cfg = ['universal', 'aws_lc_has_native_private_seed']"),
            format!("{library}.include = 'unused'"),
        ];
        if let Some(sysroot) = sysroot_for(system)? {
            settings.push(format!("rustflags = ['--sysroot', {sysroot:?}]"));
        }
        for setting in settings {
            command.arg("--config").arg(format!("target.{system}.{setting}"));
        }
    }
    run(&mut command)
}

fn rustc(arguments: &[&str]) -> Result<String> {
    let output = Command::new("rustc").args(arguments).output().context("cannot start rustc")?;
    ensure!(output.status.success(), "rustc failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// Returns the name by which Cargo knows the C library of `aws-lc-sys`, which includes its version.
fn c_library() -> Result<String> {
    let lock_file = fs::read_to_string(root().join("Cargo.lock"))?;
    let mut lines = lock_file.lines().skip_while(|line| *line != r#"name = "aws-lc-sys""#);
    let version = lines.nth(1).and_then(|line| line.split('"').nth(1)).context("Cargo.lock has no aws-lc-sys")?;
    Ok(format!("aws_lc_{}", version.replace('.', "_")))
}

/// Installs the standard library for `system` from conda-forge. Returns `None` if the toolchain has it already.
fn sysroot_for(system: &str) -> Result<Option<PathBuf>> {
    if Path::new(&rustc(&["--print", "target-libdir", "--target", system])?).is_dir() {
        return Ok(None);
    }
    let version = rustc(&["--version"])?.split(' ').nth(1).context("rustc gives no version")?.to_owned();
    let sysroot = target().join("tools").join(format!("rust-{version}-{system}"));
    let libraries = sysroot.join("lib/rustlib").join(system).join("lib");
    if !libraries.is_dir() {
        fs::remove_dir_all(&sysroot).ok();
        // conda-forge lacks the library for macOS in some versions of Rust, and has the source in all.
        let package = if system == MACOS { "rust-src".to_owned() } else { format!("rust-std-{system}") };
        run(conda_create(&sysroot)?.arg("--no-deps").arg(format!("{package}={version}")))?;
        if system == MACOS {
            describe_standard_library(&sysroot, system, &libraries)?;
        }
    }
    Ok(Some(sysroot))
}

/// Fills `libraries` with the standard library's metadata, which is all that a type check reads.
fn describe_standard_library(sysroot: &Path, system: &str, libraries: &Path) -> Result<()> {
    let build = sysroot.join("build");
    let mut command = cargo();
    command.current_dir(sysroot.join("lib/rustlib/src/rust/library"));
    // The library uses unstable features. Its own dependencies are marked so that they cannot be taken for ours.
    command.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "--cap-lints=allow -Zforce-unstable-if-unmarked");
    command.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_INCREMENTAL", "0");
    command.args(["check", "--quiet", "--locked", "--package", "sysroot", "--target", system, "--target-dir"]);
    run(command.arg(&build))?;
    fs::create_dir_all(libraries.parent().context("the sysroot has no folder")?)?;
    Ok(fs::rename(build.join(system).join("debug/deps"), libraries)?)
}
