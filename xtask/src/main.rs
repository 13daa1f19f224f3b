//! `cargo xtask TASK`: each installs what it needs. The test and bench tasks pass further arguments to cargo.

mod archive;
mod command;
mod layers;
mod programs;

use anyhow::{Result, bail};
use command::{cargo, root, run};
use std::process::Command;

/// Some tests need inputs that are not in the repository. Each is in the folder that a variable names, or else beside
/// the repository.
const OUTSIDE_INPUTS: [(&str, &str); 2] =
    [("PORTCULLIS_CASES", "../shared/cases"), ("PORTCULLIS_OPENSHIFT_CRDS", "../shared/openshift-crds")];

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let task = arguments.next().unwrap_or_default();
    let arguments: Vec<String> = arguments.collect();
    match task.as_str() {
        "test" => test(&arguments),
        "test-pods" => {
            let own = "--workspace --locked --test e2e -- --ignored --nocapture installed::";
            run(cargo_test()?.args(own.split(' ')).args(arguments))
        }
        "bench" => run(cargo_with_programs()?.args(["bench", "--locked"]).args(arguments)),
        "deny" => check_dependencies(),
        "layers" => layers::check(),
        "dist" => archive::build(),
        _ => bail!("usage: cargo xtask test|test-pods|bench [ARGUMENTS FOR cargo], or cargo xtask deny|layers|dist"),
    }
}

/// The tests that need outside inputs are run if those are there, and are otherwise reported as ignored.
fn test(arguments: &[String]) -> Result<()> {
    let mut command = cargo_test()?;
    command.args(["--workspace", "--locked", "--tests"]).args(arguments);
    let is_present = |(variable, folder)| std::env::var_os(variable).is_some() || root().join(folder).is_dir();
    if OUTSIDE_INPUTS.into_iter().all(is_present) {
        if !arguments.iter().any(|argument| argument == "--") {
            command.arg("--");
        }
        command.args(["--include-ignored", "--skip", "installed::"]);
    }
    run(&mut command)
}

fn cargo_test() -> Result<Command> {
    let mut command = cargo_with_programs()?;
    // The tests are short of CPU and not of memory, so etcd and kube-apiserver collect garbage less often.
    command.env("GOGC", "400").arg("test");
    Ok(command)
}

fn cargo_with_programs() -> Result<Command> {
    programs::install_from_debian()?;
    let mut command = cargo();
    command.env("PATH", programs::path_with("helm", "kubernetes-helm")?);
    Ok(command)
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
