//! What the providers' own servers need: certificates, folders and ports.

use crate::harness::*;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// ConfigMap `provider-ca` holds it.
pub static CA: LazyLock<KeyedCertificate> = LazyLock::new(|| authority("providers"));

pub fn authority(name: &str) -> KeyedCertificate {
    Authority::generate(name, now()).unwrap()
}

pub fn server_pair() -> KeyedCertificate {
    let hosts = ["127.0.0.1", "0.0.0.0"].map(str::to_owned).into();
    Authority::load(&CA).unwrap().issue(Subject::Server(&hosts), now()).unwrap()
}

pub fn client_pair(signer: &KeyedCertificate, user: &str) -> KeyedCertificate {
    Authority::load(signer).unwrap().issue(Subject::Client { user, group: None }, now()).unwrap()
}

pub fn save(folder: &Path, name: &str, pair: &KeyedCertificate) {
    fs::write(folder.join(format!("{name}.crt")), &pair.certificate).unwrap();
    fs::write(folder.join(format!("{name}.key")), &pair.key).unwrap();
}

/// Returns a new folder that holds the certificates and keys `ca` and `server`.
pub fn folder(name: &str) -> PathBuf {
    let folder = scratch(&format!("providers-{name}"));
    save(&folder, "ca", &CA);
    save(&folder, "server", &server_pair());
    folder
}

pub async fn listens(daemon: &mut Daemon, port: u16) {
    listens_at(daemon, Ipv4Addr::LOCALHOST, port).await;
}

pub async fn listens_at(daemon: &mut Daemon, address: Ipv4Addr, port: u16) {
    within(START_PATIENCE, "it listens", async || {
        assert!(daemon.child.try_wait().unwrap().is_none(), "{}", daemon.log());
        TcpStream::connect((address, port)).is_ok()
    })
    .await;
}

/// Runs a script in `peers/` on Debian's Python.
pub fn python(folder: &Path, script: &str, arguments: &[&str]) -> Daemon {
    let script = in_repository(&format!("e2e/providers/peers/{script}.py")).display().to_string();
    Daemon::start(folder, "python", &[&["/usr/bin/python3", "-B", &script], arguments].concat())
}

/// The word that a daemon comes to print after `lead`.
pub async fn announced(daemon: &mut Daemon, lead: &str) -> String {
    let word = |log: String| Some(log.split_once(lead)?.1.split_once(' ')?.0.to_owned());
    within(START_PATIENCE, lead, async || {
        assert!(daemon.child.try_wait().unwrap().is_none(), "{}", daemon.log());
        word(daemon.log()).is_some()
    })
    .await;
    word(daemon.log()).unwrap()
}
