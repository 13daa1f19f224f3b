//! A hub's members, and the token that each gives for a ticket from the hub.
//!
//! The hub's own tokens go to the hub alone.

use crate::cache::{Session, SessionFile};
use crate::http::{self, Server, is_refusal};
use crate::issuer::{Tokens, exchange, is_rejected_at};
use crate::session::{Subject, exchange_session, read_session};
use crate::session_key::SessionKey;
use anyhow::{Context, Result, bail};
use portcullis_api::Secret;
use portcullis_api::clusters::{Address, MEMBERS_PATH, MemberAddresses, check_name};
use portcullis_api::installation::Origin;
use portcullis_api::token_exchange::{Exchanged, TICKET};
use portcullis_api::well_known::USERINFO_PATH;
use portcullis_clock::Clock;
use serde::{Deserialize, Serialize};

/// This holds the most members that a hub can have, each with the largest authorities.
const MAX_LIST_BYTES: usize = 40 * 1024 * 1024;

/// This is stored in the session cache.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MemberToken {
    /// The member's own issuer.
    pub issuer: Address,
    pub tokens: Tokens,
}

impl MemberToken {
    /// Returns true only if the member answers, and says that the token is not valid.
    pub async fn is_rejected(&self) -> bool {
        let Ok(client) = Server::at(&self.issuer).and_then(|issuer| issuer.client()) else { return false };
        is_rejected_at(&client, &format!("{}{USERINFO_PATH}", self.issuer.url), &self.tokens).await
    }
}

/// The members for which this session can get tickets. Most clusters have none.
pub(crate) async fn list(session: &Session) -> Result<Vec<MemberAddresses>> {
    let request = session.issuer.server()?.client()?.get(format!("{}{MEMBERS_PATH}", session.issuer.url));
    let response = http::send_for_at_most(request.bearer_auth(session.tokens.access.expose()), MAX_LIST_BYTES).await?;
    match response.status {
        200 => parse_list(&response.body),
        // An issuer of an earlier release has no members.
        404 => Ok(Vec::new()),
        _ => Err(response.to_error().into()),
    }
}

/// Names and addresses go into the kubeconfig, so a member with a bad one is left out.
fn parse_list(body: &[u8]) -> Result<Vec<MemberAddresses>> {
    let mut members: Vec<MemberAddresses> = serde_json::from_slice(body).context("cannot read the issuer's answer")?;
    members.retain(|member| check_name(&member.name).is_ok() && Origin::parse(&member.server.url).is_some());
    Ok(members)
}

/// Returns the token for the member of `key`, and gets a new one if it is due, or is the one that was `refused`.
pub(crate) async fn current_token(key: &SessionKey, refused: Option<&Tokens>, clock: &Clock) -> Result<MemberToken> {
    let file = SessionFile::of(key)?;
    let cached = || anyhow::Ok(read_session(&file, key)?.members.remove(&key.server));
    let was_refused = |token: &MemberToken| refused.is_some_and(|refused| refused.access == token.tokens.access);
    let is_good = |token: &MemberToken| !was_refused(token) && !token.tokens.is_due_for_renewal(clock.now());
    if let Some(token) = cached()?.filter(is_good) {
        return Ok(token);
    }
    let _member_lock = file.lock_member().await?;
    let token = match cached()? {
        Some(token) if is_good(&token) => return Ok(token),
        old => match (fetch_token(key, clock).await, old) {
            (Ok(token), _) => token,
            (Err(error), Some(mut old))
                if is_outage(&error) && !was_refused(&old) && clock.now() < old.tokens.expires =>
            {
                old.tokens.put_off_renewal(clock.now());
                old
            }
            (Err(error), _) => return Err(error),
        },
    };
    let lock = file.lock().await?;
    let mut session = read_session(&file, key)?;
    session.members.retain(|_, other| clock.now() < other.tokens.expires);
    session.members.insert(key.server.clone(), token.clone());
    lock.write(&session)?;
    Ok(token)
}

fn is_outage(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(http::RequestError::Unavailable(_)))
}

async fn fetch_token(key: &SessionKey, clock: &Clock) -> Result<MemberToken> {
    let now = clock.now();
    let (issuer, token) = exchange_at_member(key, Subject::AccessToken, &[], clock).await?;
    Ok(MemberToken { issuer, tokens: Tokens::new(token.access_token, Secret::default(), token.expires_in, now) })
}

/// Gets a ticket from the hub, and gives it to the member. Returns the member's issuer, and its answer.
pub(crate) async fn exchange_at_member(
    key: &SessionKey,
    subject: Subject,
    parameters: &[(&str, &str)],
    clock: &Clock,
) -> Result<(Address, Exchanged)> {
    let name = key.member.as_deref().unwrap_or_default();
    // The member is named by its address, so that a later member of the same name is not mistaken for it.
    let ticket = match exchange_session(key, subject, &[("audience", &key.server)], clock).await {
        Err(error) if is_refusal(&error, "invalid_target") => {
            bail!("{name} is no longer a member of the hub {}; its context can be deleted", key.issuer)
        }
        Err(error) if error.is::<http::RequestError>() => {
            return Err(error.context(format!("cannot get a ticket from the hub {}", key.issuer)));
        }
        outcome => outcome?,
    };
    let issuer = ticket.member_issuer.context("the hub's answer names no issuer")?;
    let exchanged = exchange(&Server::at(&issuer)?, TICKET, &ticket.access_token, parameters).await;
    let token = exchanged.with_context(|| format!("cannot get a token from {name} at {}", issuer.url))?;
    Ok((issuer, token))
}

#[cfg(test)]
mod tests {
    use super::*;
    use url::Url;

    #[test]
    fn fuzzed_lists_give_only_plain_names_and_bare_https_servers() {
        let seed = r#"[{"name":"prod","server":{"url":"https://prod.example:6443"},"issuer":{}},
            {"name":"test-2","server":{"url":"https://[::1]"},"issuer":{}}]"#;
        portcullis_fuzz::fuzz(5000, &[seed], r"http://|me@|../|?|\n|\u001b", |body| {
            let members = parse_list(body).ok()?;
            for MemberAddresses { name, server, .. } in &members {
                assert!(!name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
                let url = Url::parse(&server.url).unwrap();
                assert_eq!(url.scheme(), "https");
                assert_eq!(url.as_str(), format!("{}/", url.origin().ascii_serialization()));
            }
            Some(members.len().min(3))
        });
    }
}
