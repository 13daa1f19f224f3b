//! Follows a rotation of the cluster's authority, so that a kubeconfig still works once the old one is gone.
//!
//! A server publishes its next authority before it uses it. That list is read only over a connection that an authority
//! already trusted has verified. `credential` leaves this to a process of its own, so that kubectl never waits for it.

use super::cache::{Held, Session, Slot};
use super::issuer;
use super::kubeconfig::Kubeconfig;
use super::options::CredentialOptions;
use super::trust::Peer;
use anyhow::Result;
use portcullis_api::installation::Origin;
use portcullis_api::well_known::AUTHORITY_PATH;
use portcullis_pki::certificate::follow_rotation;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(10);

pub(super) enum Published {
    /// The server publishes the authority that we trust. This is what to trust from now on, in PEM.
    Authorities(String),
    /// Its certificate is from someone else, such as a public authority.
    Nothing,
    Unknown,
}

pub(super) async fn ask(peer: &Peer) -> Published {
    let Some(trusted) = &peer.authority else { return Published::Nothing };
    let Ok(client) = peer.client() else { return Published::Unknown };
    let request = client.get(format!("{}{AUTHORITY_PATH}", peer.origin.url())).timeout(DEADLINE);
    match issuer::send(request).await {
        Ok(answer) if answer.status == 200 => follow_rotation(trusted, &String::from_utf8_lossy(&answer.body))
            .map_or(Published::Nothing, Published::Authorities),
        Ok(answer) if matches!(answer.status, 401 | 403 | 404) => Published::Nothing,
        _ => Published::Unknown,
    }
}

/// Updates what verifies `peer`. False if its authority is not one that it rotates.
pub(super) async fn follow(peer: &mut Peer) -> bool {
    match ask(peer).await {
        Published::Authorities(pem) => peer.authority = Some(pem),
        Published::Nothing => return false,
        Published::Unknown => {}
    }
    true
}

/// Starts [`update`] in a process that outlives this one. A failure costs the caller nothing.
pub(super) fn update_in_background(slot: &Slot<'_>, session: &Session, key: &CredentialOptions) {
    if session.has_fixed_authorities {
        return;
    }
    let kubeconfigs = kubeconfigs_of(session);
    if !slot.is_update_due(&format!("{kubeconfigs:?}")) {
        return;
    }
    let Ok(program) = std::env::current_exe() else { return };
    let mut command = Command::new(program);
    command.args(key.arguments()).arg("--update-authorities").args(kubeconfigs);
    // kubectl reads its plugin's output until every process has closed it.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).spawn().ok();
}

/// kubectl does not tell a plugin which file it has read, so these are all that it could be.
fn kubeconfigs_of(session: &Session) -> BTreeSet<PathBuf> {
    let parent = std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())).unwrap_or_default();
    let paths = kubeconfig_flag(&parent).into_iter().chain(crate::paths::default_kubeconfigs());
    let paths = paths.chain(session.kubeconfigs.iter().map(PathBuf::from));
    // A pipe must not be read a second time.
    paths.filter(|path| path.is_file()).filter_map(|path| std::path::absolute(path).ok()).collect()
}

fn kubeconfig_flag(command_line: &[u8]) -> Option<PathBuf> {
    let mut words = command_line.split(|&byte| byte == 0).take_while(|word| *word != b"--");
    let rest = words.find_map(|word| word.strip_prefix(b"--kubeconfig"))?;
    let path = if rest.is_empty() { words.next() } else { rest.strip_prefix(b"=") }?;
    Some(OsStr::from_bytes(path).into())
}

/// Brings the session and our entries in `kubeconfigs` up to date. Each moves on only from what it trusts itself.
pub(super) async fn update(key: &CredentialOptions, kubeconfigs: &[PathBuf]) -> Result<()> {
    let slot = Slot::of(key)?;
    let Held::Session(session) = slot.read()? else { return Ok(()) };
    let files: Vec<Kubeconfig> = kubeconfigs.iter().filter_map(|path| Kubeconfig::read(Some(path)).ok()).collect();
    let mut held: BTreeSet<_> = files.iter().flat_map(|file| file.authorities_at(&key.server)).collect();
    held.extend(session.issuer.certificate_authority.map(|pem| (key.issuer.clone(), pem)));
    let question = async |(url, trusted): (String, String)| {
        let peer = Peer { origin: Origin::parse(&url)?, authority: Some(trusted.clone()) };
        match ask(&peer).await {
            Published::Authorities(next) if next != trusted => Some(((url, trusted), next)),
            _ => None,
        }
    };
    let answers = futures::future::join_all(held.into_iter().map(question)).await;
    let changes: BTreeMap<(String, String), String> = answers.into_iter().flatten().collect();
    if changes.is_empty() {
        return Ok(());
    }
    let mut warnings = Vec::new();
    for file in &files {
        if let Err(error) = file.replace_authorities(&key.server, &changes).await {
            warnings.push(format!(
                "warning: the cluster's certificate authority is changing, and a kubeconfig cannot follow it: {error:#}"
            ));
        }
    }
    // The session may have been renewed or ended meanwhile.
    let lock = slot.lock().await?;
    slot.leave_warning(&warnings.join("\n"));
    let Held::Session(mut session) = slot.read()? else { return Ok(()) };
    let trusted = session.issuer.certificate_authority.take().unwrap_or_default();
    let Some(next) = changes.get(&(key.issuer.clone(), trusted)) else { return Ok(()) };
    session.issuer.certificate_authority = Some(next.clone());
    lock.write(&session)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_callers_kubeconfig_is_found_in_either_form_of_the_flag() {
        for (line, path) in [
            ("kubectl get pods --kubeconfig a=b", Some("a=b")),
            ("oc --kubeconfig=/a get pods", Some("/a")),
            ("kubectl exec pod -- kubectl --kubeconfig=/inside", None),
            ("kubectl --kubeconfig", None),
        ] {
            assert_eq!(kubeconfig_flag(line.replace(' ', "\0").as_bytes()), path.map(PathBuf::from), "{line}");
        }
    }
}
