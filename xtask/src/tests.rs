//! Runs the tests.

use crate::command::{cargo, root, run, target};
use crate::parallel::{Job, Weight, run_in_parallel};
use crate::programs::{install_during, with_programs};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Some tests need inputs that are not in the repository. Each is in the folder that a variable names, or else beside
/// the repository.
const OUTSIDE_INPUTS: [(&str, &str); 2] =
    [("PORTCULLIS_CASES", "../shared/cases"), ("PORTCULLIS_OPENSHIFT_CRDS", "../shared/openshift-crds")];

const POD_TESTS: &str = "installed::";
const HOSTED_POD_TESTS: &str = "hosted::installed::";
const FAULT_TESTS: &str = "chaos::";
const UPGRADE_TESTS: &str = "from_first_release::";
/// The commit of release 0.1.0.
const FIRST_RELEASE: &str = "86d4387";
/// The tests with this in their path run OpenShift's own programs, from the folder that the variable names.
const OPENSHIFT_TESTS: &str = "with_openshift_programs::";
const OPENSHIFT_PROGRAMS: &str = "PORTCULLIS_OPENSHIFT_PROGRAMS";

/// These modules of `e2e` do not use the shared cluster, and the slow ones come first. Each runs in a process of its own,
/// because a cluster that tests share lasts as long as their process, and uses CPU even while it is idle.
const SEPARATE_MODULES: [&str; 19] = [
    "providers::",
    "install::",
    FAULT_TESTS,
    "clusters::",
    "status::",
    "console_flows::",
    "openshift::",
    "hosted::",
    "faults::",
    "operator::",
    "user_command::",
    "impersonation::",
    "people_commands::",
    "plain_cluster::",
    "transfer::",
    "load::",
    "kubectl_login::renewal::",
    "configuration::",
    "cost::",
];

/// Runs every test that `arguments` select, except the one in pods.
pub fn run_selected(arguments: &[String]) -> Result<()> {
    if arguments.is_empty() {
        build()?;
        return run_in_parallel(jobs(&e2e_executable()?)?);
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
    run(in_pods(&e2e_executable()?, &[POD_TESTS, "--test-threads=1"])?.args(arguments))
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
    let mut upgrade = in_pods(&e2e_executable()?, &[UPGRADE_TESTS])?;
    run(upgrade.env("PORTCULLIS_FIRST_RELEASE", folder.join("target/debug/portcullis")))
}

/// This is quicker than `test`, `test-pods` and `other-systems` in turn, because each uses CPU that the others leave idle.
pub fn run_all() -> Result<()> {
    build()?;
    let e2e = e2e_executable()?;
    let pod_job = |name, filter| anyhow::Ok(Job { name, command: in_pods(&e2e, filter)?, weight: Weight::Heavy });
    let mut jobs = jobs(&e2e)?;
    // A node takes much of the CPU, so the second starts well after the first.
    jobs.insert(jobs.len() / 2, pod_job(HOSTED_POD_TESTS, &[HOSTED_POD_TESTS])?);
    // The type check locks Cargo's build folder, so it starts after the in-process tests, which need that lock to start.
    jobs.insert(1, other_systems()?);
    jobs.insert(0, pod_job(POD_TESTS, &[POD_TESTS, "--skip", HOSTED_POD_TESTS])?);
    run_in_parallel(jobs)
}

fn other_systems() -> Result<Job> {
    let mut command = Command::new("nice");
    command.args(["-n", "19"]).arg(std::env::current_exe()?).arg("other-systems");
    Ok(Job { name: "other-systems", command, weight: Weight::Background })
}

/// The benchmarks are built too, because they share the tests' harness and no test would notice if they broke.
fn build() -> Result<()> {
    install_during(cargo().args(["test", "--workspace", "--locked", "--tests", "--benches", "--no-run"]))
}

/// Builds the end-to-end tests if need be, and returns their program.
fn e2e_executable() -> Result<PathBuf> {
    let mut command = cargo();
    command.args(["test", "--workspace", "--locked", "--test", "e2e", "--no-run"]);
    let output = command.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the end-to-end tests cannot be built");
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(Result::ok);
    let artifact = messages.find(|message| message.pointer("/target/name").is_some_and(|name| name == "e2e"));
    let path = artifact.as_ref().and_then(|artifact| artifact.get("executable")?.as_str());
    Ok(path.context("Cargo names no program for the end-to-end tests")?.into())
}

/// Every test but those in pods, in the order in which they start.
fn jobs(e2e: &Path) -> Result<Vec<Job>> {
    // These never wait, so they fill the CPU that the first clusters leave idle while they start.
    let mut in_process = cargo_test("--lib --bins")?;
    in_process.arg("--quiet");
    // The shared cluster's tests are many and short, and take long together, so they start early.
    let skipping_separate: Vec<&str> = SEPARATE_MODULES.iter().flat_map(|module| ["--skip", module]).collect();
    let mut jobs = vec![
        Job { name: "in process", command: in_process, weight: Weight::Light },
        Job { name: "the other modules", command: end_to_end(e2e, &skipping_separate)?, weight: Weight::Light },
    ];
    for name in SEPARATE_MODULES {
        let weight = if name == FAULT_TESTS { Weight::Heavy } else { Weight::Light };
        jobs.push(Job { name, command: end_to_end(e2e, &[name])?, weight });
    }
    jobs.push(Job { name: OPENSHIFT_TESTS, command: with_openshift_programs(e2e)?, weight: Weight::Light });
    Ok(jobs)
}

/// Without the programs, this reports their tests as ignored.
fn with_openshift_programs(e2e: &Path) -> Result<Command> {
    let mut command = e2e_command(e2e)?;
    command.args(["--test-threads=1", OPENSHIFT_TESTS]);
    if has_openshift_programs() {
        command.arg("--include-ignored");
    }
    Ok(command)
}

fn has_openshift_programs() -> bool {
    std::env::var_os(OPENSHIFT_PROGRAMS).is_some()
}

fn in_pods(e2e: &Path, filter: &[&str]) -> Result<Command> {
    let mut command = e2e_command(e2e)?;
    command.args(["--ignored", "--nocapture"]).args(filter);
    Ok(command)
}

fn end_to_end(e2e: &Path, filter: &[&str]) -> Result<Command> {
    let mut command = e2e_command(e2e)?;
    command.args(["--test-threads=2", "--skip", OPENSHIFT_TESTS]).args(filter).args(selection());
    Ok(command)
}

/// The program runs in its package's folder, as it does under Cargo.
fn e2e_command(e2e: &Path) -> Result<Command> {
    let mut command = for_tests(Command::new(e2e))?;
    command.current_dir(root().join("crates/portcullis"));
    Ok(command)
}

fn cargo_test(targets: &str) -> Result<Command> {
    let mut command = for_tests(cargo())?;
    command.args(["test", "--workspace", "--locked"]).args(targets.split(' '));
    Ok(command)
}

/// Gives `command` the programs and the environment that tests run with.
fn for_tests(command: Command) -> Result<Command> {
    let mut command = with_programs(command)?;
    // The tests are short of CPU and not of memory, so etcd and kube-apiserver collect garbage less often.
    command.env("GOGC", "400");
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
