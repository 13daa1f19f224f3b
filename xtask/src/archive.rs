//! The release archive, for this machine's system and architecture, with its checksum and its bill of materials.

use crate::bill_of_materials;
use crate::command::{cargo, root, run, target};
use anyhow::{Context, Result};
use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

/// Returns the name of the folder in an archive, with which the names of its files start too.
pub fn name(system: &str, architecture: &str) -> String {
    format!("portcullis-{}-{architecture}-{system}", env!("CARGO_PKG_VERSION"))
}

/// Packs `prebuilt` if it is given, and otherwise makes a release build.
pub fn build(prebuilt: Option<&Path>) -> Result<()> {
    let binary = match prebuilt {
        Some(binary) => binary.to_owned(),
        None => {
            run(cargo().args(["build", "--release", "--locked"]))?;
            target().join(format!("release/portcullis{EXE_SUFFIX}"))
        }
    };
    let name = name(OS, ARCH);
    let dist = target().join("dist");
    let folder = dist.join(&name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(folder.join("completions"))?;
    let packed_binary = folder.join(format!("portcullis{EXE_SUFFIX}"));
    fs::copy(&binary, &packed_binary).with_context(|| format!("cannot copy {}", binary.display()))?;
    let contents = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "docs", "deploy"];
    run(Command::new("cp").current_dir(root()).arg("-RL").args(contents).arg(&folder))?;
    for (shell, file) in [
        ("bash", "portcullis.bash"),
        ("zsh", "_portcullis"),
        ("fish", "portcullis.fish"),
        ("powershell", "portcullis.ps1"),
    ] {
        run(Command::new(&packed_binary)
            .args(["completion", shell])
            .stdout(File::create(folder.join("completions").join(file))?))?;
    }
    fs::write(dist.join(format!("{name}.cdx.json")), bill_of_materials::generate()?)?;

    let archive = format!("{name}.tar.gz");
    // macOS and Windows have BSD's tar, and macOS has another command for checksums.
    let tar_flags = if OS == "linux" { "--owner=0 --group=0 --sort=name" } else { "--uid=0 --gid=0" };
    let (sum_program, sum_flags) =
        if OS == "macos" { ("shasum", Some("--algorithm=256")) } else { ("sha256sum", None) };
    run(Command::new("tar").current_dir(&dist).args(tar_flags.split(' ')).args(["-czf", &archive, &name]))?;
    let checksum = File::create(dist.join(format!("{archive}.sha256")))?;
    run(Command::new(sum_program).current_dir(&dist).args(sum_flags).arg(&archive).stdout(checksum))?;
    println!("{}", dist.join(archive).display());
    Ok(())
}
