//! `cargo xtask TASK`: each installs what it needs. The test and bench tasks pass further arguments to cargo.

mod archive;
mod bill_of_materials;
mod command;
mod layers;
mod manifests;
mod other_systems;
mod parallel;
mod programs;
mod tests;

use anyhow::{Result, bail};
use command::{cargo, run};
use std::path::Path;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let task = arguments.next().unwrap_or_default();
    let arguments: Vec<String> = arguments.collect();
    match task.as_str() {
        "test" => tests::run_selected(&arguments),
        "test-all" => tests::run_all(),
        "test-pods" => tests::run_in_pods(&arguments),
        "test-upgrade" => tests::run_upgrade(),
        "bench" => run(programs::with_programs(cargo())?.args(["bench", "--locked"]).args(arguments)),
        "deny" => check_dependencies(),
        "layers" => layers::check(),
        "other-systems" => other_systems::check(),
        "dist" => archive::build(arguments.first().map(Path::new)),
        "manifests" if let [dist, repository] = arguments.as_slice() => manifests::write(Path::new(dist), repository),
        _ => bail!(
            "usage: cargo xtask test|test-pods|bench [ARGUMENTS FOR cargo], cargo xtask dist [BINARY], \
             cargo xtask manifests DIST REPOSITORY_URL, or cargo xtask test-all|test-upgrade|deny|layers|other-systems"
        ),
    }
}

fn check_dependencies() -> Result<()> {
    let path = programs::path_with(&[("cargo-deny", "cargo-deny")])?;
    let deny =
        |line: &str| run(cargo().env("PATH", &path).args(["deny", "--workspace", "--locked"]).args(line.split(' ')));
    deny("check licenses bans sources")?;
    if deny("fetch db").is_err() {
        eprintln!("warning: the advisory database cannot be fetched, so advisories were NOT checked");
        return Ok(());
    }
    deny("check advisories")
}
