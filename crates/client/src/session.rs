//! Reads a cached session, renews its tokens, and exchanges them for others.

use crate::cache::{Cached, LockedSessionFile, Session, SessionFile};
use crate::http::is_refusal;
use crate::issuer::{Tokens, exchange};
use crate::session_key::SessionKey;
use anyhow::{Result, anyhow, bail};
use portcullis_api::token_exchange::{ACCESS_TOKEN, Exchanged, REFRESH_TOKEN};
use portcullis_clock::Clock;
use portcullis_pki::explain;

/// Returns the session, with its token renewed if that is due, or if the caller says that it `was_refused`.
pub(crate) async fn current_session(key: &SessionKey, was_refused: bool, clock: &Clock) -> Result<Session> {
    let file = SessionFile::of(key)?;
    let session = read_session(&file, key)?;
    if was_refused || session.tokens.is_due_for_renewal(clock.now()) {
        return renew(&file, &session.tokens, key, clock).await;
    }
    Ok(session)
}

/// Which of a session's tokens is the subject token of an exchange. The new token lasts no longer than that one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    AccessToken,
    /// A workload has no refresh token, so its access token is used.
    RefreshToken,
}

/// Makes a token exchange at the session's issuer.
pub(crate) async fn exchange_session(
    key: &SessionKey,
    subject: Subject,
    parameters: &[(&str, &str)],
    clock: &Clock,
) -> Result<Exchanged> {
    let ask = async |was_refused| {
        let Session { issuer, tokens, .. } = current_session(key, was_refused, clock).await?;
        if subject == Subject::RefreshToken && !tokens.refresh.is_empty() {
            return exchange(&issuer.server()?, REFRESH_TOKEN, &tokens.refresh, parameters).await;
        }
        exchange(&issuer.server()?, ACCESS_TOKEN, &tokens.access, parameters).await
    };
    match ask(false).await {
        // The token may have been refused, and only a renewal tells whether the session has ended.
        Err(error) if is_refusal(&error, "invalid_request") => ask(true).await,
        outcome => outcome,
    }
}

fn session_ended(key: &SessionKey) -> anyhow::Error {
    anyhow!("the session of {} has ended; log in again: {}", key.user, key.login_command())
}

pub(crate) fn read_session(file: &SessionFile<'_>, key: &SessionKey) -> Result<Session> {
    match file.read()? {
        Cached::Session(session) => Ok(*session),
        Cached::Missing => Err(session_ended(key)),
        Cached::Damaged => bail!("{} is damaged; log in again: {}", file.path.display(), key.login_command()),
    }
}

/// Replaces the `old` tokens. If the issuer is unavailable, they are kept for as long as they are valid.
pub(crate) async fn renew(file: &SessionFile<'_>, old: &Tokens, key: &SessionKey, clock: &Clock) -> Result<Session> {
    let lock = file.lock().await;
    let mut session = read_session(file, key)?;
    let was_renewed_meanwhile = session.tokens.renew_at != old.renew_at;
    if was_renewed_meanwhile && !session.tokens.is_due_for_renewal(clock.now()) {
        return Ok(session);
    }
    let result = match &lock {
        Ok(lock) => refresh_and_save(lock, &mut session, clock).await,
        Err(error) => Err(anyhow!(explain(error.as_ref()))),
    };
    let Err(error) = result else { return Ok(session) };
    if is_refusal(&error, "invalid_grant") {
        lock?.remove()?;
        return Err(session_ended(key));
    }
    let now = clock.now();
    if now >= session.tokens.expires {
        bail!(
            "cannot renew the session at {} ({}); try again, and if that lasts: {}",
            key.issuer,
            explain(error.as_ref()),
            key.login_command()
        );
    }
    session.tokens.put_off_renewal(now);
    if let Ok(lock) = lock {
        lock.write(&session).ok();
    }
    Ok(session)
}

async fn refresh_and_save(lock: &LockedSessionFile<'_>, session: &mut Session, clock: &Clock) -> Result<()> {
    // Writing first finds a full disk before the refresh token is spent.
    lock.write(session)?;
    session.tokens = match &session.id_token_source {
        Some(source) => source.log_in(&session.issuer, clock).await?,
        None => session.issuer.client()?.refresh(&session.tokens, clock.now()).await?,
    };
    lock.write(session)
}
