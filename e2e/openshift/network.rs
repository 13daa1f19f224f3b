//! A network of its own for a test of OpenShift's Routes.

use super::rig::{CONSOLE_HOST, CUSTOM_HOST, HOST};
use crate::harness::*;
use std::io::Write;
use std::process::Command;

const INSIDE: &str = "PORTCULLIS_TEST_HAS_OWN_NETWORK";

/// A Route has no port, and its host must resolve. So the test runs itself again, with a network and an /etc/hosts
/// that nothing else shares. This returns true in that second run.
pub async fn has_own_network(name: &str, test: &str) -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    // That network leads nowhere, so the programs are fetched first.
    programs(&format!("{name}-programs")).await;
    let hosts = scratch(&format!("{name}-network")).join("hosts");
    let names = format!("127.0.0.1 localhost\n10.0.0.1 api.test\n10.0.0.9 {HOST} {CUSTOM_HOST} {CONSOLE_HOST}\n");
    std::fs::write(&hosts, names).unwrap();
    let setup =
        r#"ip link set lo up && ip address add 10.0.0.1/24 dev lo && mount --bind "$0" /etc/hosts && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--net", "--mount", "sh", "-c", setup]).arg(hosts);
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
    let outcome = run(
        command
            .arg(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", test])
            .env(INSIDE, "1")
            .env("PATH", path),
        "",
    );
    std::io::stderr().write_all(outcome.stderr.as_bytes()).unwrap();
    assert!(outcome.code == Some(0) && outcome.stdout.contains("1 passed"), "{}", outcome.stdout);
    false
}
