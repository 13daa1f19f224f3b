//! The release archive, for this machine's architecture.

use crate::command::{cargo, root, run, target};
use anyhow::Result;
use std::fs::{self, File};
use std::process::Command;

pub fn build() -> Result<()> {
    run(cargo().args(["build", "--release", "--locked"]))?;
    let name = format!("portcullis-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (binary, dist) = (target().join("release/portcullis"), target().join("dist"));
    let folder = dist.join(&name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(folder.join("completions"))?;
    let contents = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "docs", "deploy"];
    run(Command::new("cp").current_dir(root()).arg("-RL").args(contents).args([&binary, &folder]))?;
    for (shell, file) in [("bash", "portcullis.bash"), ("zsh", "_portcullis"), ("fish", "portcullis.fish")] {
        run(Command::new(&binary)
            .args(["completion", shell])
            .stdout(File::create(folder.join("completions").join(file))?))?;
    }
    let archive = format!("{name}.tar.gz");
    run(Command::new("tar").current_dir(&dist).args([
        "--owner=0",
        "--group=0",
        "--sort=name",
        "-czf",
        &archive,
        &name,
    ]))?;
    let checksum = File::create(dist.join(format!("{archive}.sha256")))?;
    run(Command::new("sha256sum").current_dir(&dist).arg(&archive).stdout(checksum))?;
    println!("{}", dist.join(archive).display());
    Ok(())
}
