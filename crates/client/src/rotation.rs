//! Follows a rotation of the cluster's certificate authority, so that a kubeconfig still works once the old one is gone.
//!
//! A server publishes its next authority before it uses it. That list is read only over a connection that an authority
//! already trusted has verified. `credential` leaves this to a background process, so that kubectl never waits for it.

use crate::cache::{Cached, Session, SessionFile};
use crate::caller::Caller;
use crate::http::{self, Server};
use crate::kubeconfig::{Kubeconfig, TrustedAuthority};
use crate::paths;
use crate::session_key::SessionKey;
use anyhow::Result;
use futures::future::join_all;
use jiff::Timestamp;
use portcullis_api::installation::Origin;
use portcullis_api::well_known::AUTHORITY_PATH;
use portcullis_pki::certificate::follow_rotation;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

enum Published {
    /// The server's list includes the authority that we trust. This is what to trust from now on, in PEM.
    Authorities(String),
    /// The server's certificate comes from elsewhere, such as a public authority.
    Nothing,
    /// The server could not be asked.
    Unknown,
}

async fn fetch_published(server: &Server) -> Published {
    let Some(trusted) = &server.authority else { return Published::Nothing };
    let Ok(client) = server.client() else { return Published::Unknown };
    let request = client.get(format!("{}{AUTHORITY_PATH}", server.origin.url())).timeout(REQUEST_TIMEOUT);
    let Ok(response) = http::send(request).await else { return Published::Unknown };
    match response.status {
        200 => match follow_rotation(trusted, &String::from_utf8_lossy(&response.body)) {
            Some(pem) => Published::Authorities(pem),
            None => Published::Nothing,
        },
        401 | 403 | 404 => Published::Nothing,
        _ => Published::Unknown,
    }
}

/// Replaces the server's authority with those that it publishes. Returns false if it is known to publish none.
pub(crate) async fn follow(server: &mut Server) -> bool {
    match fetch_published(server).await {
        Published::Authorities(pem) => {
            server.authority = Some(pem);
            true
        }
        Published::Nothing => false,
        Published::Unknown => true,
    }
}

/// Runs [`update`] in a process that outlives this one. Failures are ignored, because the next call tries again.
pub(crate) fn update_in_background(
    file: &SessionFile<'_>,
    session: &Session,
    key: &SessionKey,
    caller: Option<&Caller>,
    now: Timestamp,
) {
    if session.has_fixed_authorities && key.member.is_none() {
        return;
    }
    let kubeconfigs = possible_kubeconfigs(session, caller);
    if !file.claim_authority_update(&format!("{} {kubeconfigs:?}", key.server), now) {
        return;
    }
    let Ok(program) = std::env::current_exe() else { return };
    let mut command = Command::new(program);
    command.args(key.to_arguments()).arg("--update-authorities").args(kubeconfigs);
    // kubectl reads its plugin's output until every process has closed it.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    detach(&mut command).spawn().ok();
}

/// Ctrl-C at kubectl must not stop the update while it holds the kubeconfig's lock.
#[cfg(unix)]
fn detach(command: &mut Command) -> &mut Command {
    std::os::unix::process::CommandExt::process_group(command, 0)
}

#[cfg(windows)]
fn detach(command: &mut Command) -> &mut Command {
    const DETACHED_PROCESS: u32 = 0x8;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP)
}

/// kubectl does not tell a plugin which kubeconfig it has read, so this returns every file that it could be.
fn possible_kubeconfigs(session: &Session, caller: Option<&Caller>) -> BTreeSet<PathBuf> {
    let mut paths = paths::default_kubeconfigs();
    paths.extend(caller.and_then(Caller::kubeconfig));
    paths.extend(session.kubeconfigs.iter().map(PathBuf::from));
    // A pipe must not be read a second time.
    paths.retain(|path| path.is_file());
    paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect()
}

/// Updates the authorities in the session and in our entries of `kubeconfigs`. Each copy of an authority is replaced
/// only by a list that was fetched with that same copy, so one file cannot make another trust something.
pub(crate) async fn update(key: &SessionKey, kubeconfigs: &[PathBuf]) -> Result<()> {
    let file = SessionFile::of(key)?;
    let Cached::Session(session) = file.read()? else { return Ok(()) };
    let kubeconfigs: Vec<_> = kubeconfigs.iter().filter_map(|path| Kubeconfig::read(Some(path)).ok()).collect();
    let mut trusted = BTreeSet::from_iter(issuer_authority(&session));
    for kubeconfig in &kubeconfigs {
        trusted.extend(kubeconfig.trusted_authorities(&key.server));
    }
    let replacements: BTreeMap<TrustedAuthority, String> =
        join_all(trusted.into_iter().map(fetch_replacement)).await.into_iter().flatten().collect();
    if replacements.is_empty() {
        return Ok(());
    }
    let mut warnings = Vec::new();
    for kubeconfig in &kubeconfigs {
        if let Err(error) = kubeconfig.replace_authorities(&key.server, &replacements).await {
            warnings.push(format!(
                "warning: the cluster's certificate authority is changing, and a kubeconfig cannot follow it: {error:#}"
            ));
        }
    }
    let lock = file.lock().await?;
    if !warnings.is_empty() {
        file.leave_warning(&warnings.join("\n"));
    }
    // The session is read again, because it may have been renewed or ended meanwhile.
    let Cached::Session(mut session) = file.read()? else { return Ok(()) };
    let Some(pem) = issuer_authority(&session).and_then(|trusted| replacements.get(&trusted)) else { return Ok(()) };
    session.issuer.certificate_authority = Some(pem.clone());
    lock.write(&session)
}

fn issuer_authority(session: &Session) -> Option<TrustedAuthority> {
    Some(TrustedAuthority { url: session.issuer.url.clone(), pem: session.issuer.certificate_authority.clone()? })
}

/// Returns `trusted` with the PEM that is to replace it, or `None` if it stays as it is.
async fn fetch_replacement(trusted: TrustedAuthority) -> Option<(TrustedAuthority, String)> {
    let server = Server { origin: Origin::parse(&trusted.url)?, authority: Some(trusted.pem.clone()) };
    match fetch_published(&server).await {
        Published::Authorities(pem) if pem != trusted.pem => Some((trusted, pem)),
        _ => None,
    }
}
