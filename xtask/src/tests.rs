//! Runs the tests.

use crate::command::{cargo, root, run, target};
use crate::parallel::run_in_parallel;
use crate::programs::{cargo_with_programs, install_during};
use anyhow::Result;
use std::process::Command;

/// Some tests need inputs that are not in the repository. Each is in the folder that a variable names, or else beside
/// the repository.
const OUTSIDE_INPUTS: [(&str, &str); 2] =
    [("PORTCULLIS_CASES", "../shared/cases"), ("PORTCULLIS_OPENSHIFT_CRDS", "../shared/openshift-crds")];

const POD_TESTS: &str = "installed::";
const HOSTED_POD_TESTS: &str = "hosted::installed::";
const UPGRADE_TESTS: &str = "from_first_release::";
/// The commit of release 0.1.0.
const FIRST_RELEASE: &str = "86d4387";
/// The tests with this in their path run OpenShift's own programs, from the folder that the variable names.
const OPENSHIFT_TESTS: &str = "with_openshift_programs::";
const OPENSHIFT_PROGRAMS: &str = "PORTCULLIS_OPENSHIFT_PROGRAMS";

/// These modules of `e2e` do not use the shared cluster, and the slowest come first. Each runs in a process of its own,
/// because a cluster that tests share lasts as long as their process, and uses CPU even while it is idle.
const SEPARATE_MODULES: [&str; 19] = [
    "providers::",
    "chaos::",
    "clusters::",
    "console_flows::",
    "install::",
    "openshift::",
    "status::",
    "hosted::",
    "faults::",
    "operator::",
    "user_command::",
    "people_commands::",
    "plain_cluster::",
    "impersonation::",
    "kubectl_login::renewal::",
    "transfer::",
    "load::",
    "configuration::",
    "cost::",
];

/// Runs every test that `arguments` select, except the one in pods.
pub fn run_selected(arguments: &[String]) -> Result<()> {
    if arguments.is_empty() {
        build()?;
        return run_in_parallel(jobs()?);
    }
    let mut command = cargo_test("--tests")?;
    command.args(arguments);
    if !arguments.iter().any(|argument| argument == "--") {
        command.arg("--");
    }
    if !has_openshift_programs() && has_outside_inputs() {
        command.args(["--skip", OPENSHIFT_TESTS]);
    }
    run(command.args(selection()))
}

pub fn run_in_pods(arguments: &[String]) -> Result<()> {
    run(in_pods(&[POD_TESTS, "--test-threads=1"])?.args(arguments))
}

/// Builds the first release from this repository's history, and upgrades a cluster from it.
pub fn run_upgrade() -> Result<()> {
    let folder = target().join("first-release");
    std::fs::create_dir_all(&folder)?;
    run(Command::new("git")
        .current_dir(root())
        .args(["archive", FIRST_RELEASE, "--output"])
        .arg(folder.join("source.tar")))?;
    run(Command::new("tar").current_dir(&folder).args(["--extract", "--file", "source.tar"]))?;
    let mut build = cargo();
    run(build.current_dir(&folder).env_remove("RUSTC_WORKSPACE_WRAPPER").args([
        "build",
        "--locked",
        "--target-dir",
        "target",
    ]))?;
    run(in_pods(&[UPGRADE_TESTS])?.env("PORTCULLIS_FIRST_RELEASE", folder.join("target/debug/portcullis")))
}

/// This is quicker than the other two in turn, because the tests in pods mostly wait.
pub fn run_all() -> Result<()> {
    build()?;
    let mut jobs = jobs()?;
    // A node takes much of the CPU, so the second starts well after the first.
    jobs.insert(jobs.len() / 2, (HOSTED_POD_TESTS, in_pods(&[HOSTED_POD_TESTS])?));
    jobs.insert(0, (POD_TESTS, in_pods(&[POD_TESTS, "--skip", HOSTED_POD_TESTS])?));
    run_in_parallel(jobs)
}

/// The benchmarks are built too, because they share the tests' harness and no test would notice if they broke.
fn build() -> Result<()> {
    install_during(cargo().args(["test", "--workspace", "--locked", "--tests", "--benches", "--no-run"]))
}

/// Every test but those in pods, in the order in which they start.
fn jobs() -> Result<Vec<(&'static str, Command)>> {
    // These never wait, so they fill the CPU that the first clusters leave idle while they start.
    let mut in_process = cargo_test("--lib --bins")?;
    in_process.arg("--quiet");
    // The shared cluster's tests are many and short, and take long together, so they start early.
    let skipping_separate: Vec<&str> = SEPARATE_MODULES.iter().flat_map(|module| ["--skip", module]).collect();
    let mut jobs = vec![("in process", in_process), ("the other modules", end_to_end(&skipping_separate)?)];
    for module in SEPARATE_MODULES {
        jobs.push((module, end_to_end(&[module])?));
    }
    jobs.push((OPENSHIFT_TESTS, with_openshift_programs()?));
    Ok(jobs)
}

/// Without the programs, this reports their tests as ignored.
fn with_openshift_programs() -> Result<Command> {
    let mut command = cargo_test("--test e2e")?;
    command.args(["--", "--test-threads=1", OPENSHIFT_TESTS]);
    if has_openshift_programs() {
        command.arg("--include-ignored");
    }
    Ok(command)
}

fn has_openshift_programs() -> bool {
    std::env::var_os(OPENSHIFT_PROGRAMS).is_some()
}

fn in_pods(filter: &[&str]) -> Result<Command> {
    let mut command = cargo_test("--test e2e")?;
    command.args(["--", "--ignored", "--nocapture"]).args(filter);
    Ok(command)
}

fn cargo_test(targets: &str) -> Result<Command> {
    let mut command = cargo_with_programs()?;
    // The tests are short of CPU and not of memory, so etcd and kube-apiserver collect garbage less often.
    command.env("GOGC", "400").args(["test", "--workspace", "--locked"]).args(targets.split(' '));
    Ok(command)
}

fn end_to_end(filter: &[&str]) -> Result<Command> {
    let mut command = cargo_test("--test e2e")?;
    command.args(["--", "--test-threads=2", "--skip", OPENSHIFT_TESTS]).args(filter).args(selection());
    Ok(command)
}

/// The tests that need outside inputs are run if those are there, and are otherwise reported as ignored.
fn selection() -> &'static [&'static str] {
    if has_outside_inputs() { &["--include-ignored", "--skip", POD_TESTS, "--skip", UPGRADE_TESTS] } else { &[] }
}

fn has_outside_inputs() -> bool {
    let is_present = |(variable, folder)| std::env::var_os(variable).is_some() || root().join(folder).is_dir();
    OUTSIDE_INPUTS.into_iter().all(is_present)
}
