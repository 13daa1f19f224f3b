//! kubectl's exec plugin. It never asks anything, and waits for the network only when the token will not do.

use super::cache::{Held, Locked, Session, Slot};
use super::issuer::{Failure, Tokens};
use super::options::{CredentialOptions, PluginOptions};
use super::rotation;
use crate::terminal::{note, say};
use anyhow::{Result, anyhow, bail};
use jiff::{SignedDuration, Timestamp};
use portcullis_api::meta::whole_seconds;
use portcullis_pki::explain;
use serde_json::json;

pub(super) const API_VERSION: &str = "client.authentication.k8s.io/v1";
/// After a failure, a token that still works is used for this long before the next attempt.
const RESPITE: SignedDuration = SignedDuration::from_secs(10);
/// A clock that is set back further than this says nothing about a token's age.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(5);

pub async fn credential(PluginOptions { session: options, update_authorities }: PluginOptions) -> Result<()> {
    if let Some(kubeconfigs) = update_authorities {
        return rotation::update(&options, &kubeconfigs).await;
    }
    let slot = Slot::of(&options)?;
    let mut session = read(&slot, &options)?;
    slot.take_warning().into_iter().for_each(note);
    rotation::update_in_background(&slot, &session, &options);
    let is_asked_again = handover(&session.tokens).is_some_and(|handover| slot.repeats(&handover));
    if is_due(&session.tokens) || (is_asked_again && session.issuer.line()?.rejects(&session.tokens).await) {
        session = renewed(&slot, session, &options).await?;
    }
    let Tokens { access, renew_at, expires, .. } = &session.tokens;
    // A program that runs for long asks again at this time.
    let until = whole_seconds((*renew_at + SignedDuration::from_secs(1)).min(*expires));
    let status = json!({"token": access, "expirationTimestamp": until});
    say(json!({"apiVersion": API_VERSION, "kind": "ExecCredential", "status": status}).to_string());
    Ok(())
}

fn is_due(tokens: &Tokens) -> bool {
    let now = Timestamp::now();
    now >= tokens.renew_at || now + CLOCK_SLACK < tokens.obtained
}

/// Names this token and the kubectl that asks for it. One kubectl asks twice only if the cluster refused the token,
/// which is the only sign that a plugin gets of a session that was revoked.
fn handover(tokens: &Tokens) -> Option<String> {
    let parent = std::os::unix::process::parent_id();
    let program = std::fs::read_to_string(format!("/proc/{parent}/comm")).ok()?;
    // Some installations start as one kubectl, and become another with its version in its name.
    (program.starts_with("kubectl") || program.trim() == "oc").then(|| format!("{parent} {program}{}", tokens.obtained))
}

fn ended(options: &CredentialOptions) -> anyhow::Error {
    anyhow!("the session of {} has ended; log in again: {}", options.user, options.login_line())
}

fn read(slot: &Slot<'_>, options: &CredentialOptions) -> Result<Session> {
    match slot.read()? {
        Held::Session(session) => Ok(*session),
        Held::Nothing => Err(ended(options)),
        Held::Damaged => bail!("{} is damaged; log in again: {}", slot.path.display(), options.login_line()),
    }
}

async fn renewed(slot: &Slot<'_>, seen: Session, options: &CredentialOptions) -> Result<Session> {
    let lock = slot.lock().await;
    let mut session = read(slot, options)?;
    // Another process got there first.
    if session.tokens.renew_at != seen.tokens.renew_at && !is_due(&session.tokens) {
        return Ok(session);
    }
    let outcome = match &lock {
        Ok(lock) => renew(lock, &mut session).await,
        Err(error) => Err(anyhow!(explain(error.as_ref()))),
    };
    let Err(error) = outcome else { return Ok(session) };
    if matches!(error.downcast_ref(), Some(Failure::Refused { code, .. }) if code == "invalid_grant") {
        lock?.remove()?;
        return Err(ended(options));
    }
    let now = Timestamp::now();
    if now >= session.tokens.expires {
        let (issuer, why) = (&options.issuer, explain(error.as_ref()));
        bail!("cannot renew the session at {issuer} ({why}); try again, and if that lasts: {}", options.login_line());
    }
    session.tokens.renew_at = (now + RESPITE).min(session.tokens.expires);
    lock.and_then(|lock| lock.write(&session)).ok();
    Ok(session)
}

async fn renew(lock: &Locked<'_>, session: &mut Session) -> Result<()> {
    // A full disk must show before the refresh token is spent.
    lock.write(session)?;
    session.tokens = session.issuer.line()?.refresh(&session.tokens).await?;
    lock.write(session)
}
