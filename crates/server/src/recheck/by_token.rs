//! A round at a provider that is asked by the token which it gave at each login.
//!
//! Sessions are left out: each spends its provider's token at its own refreshes, which a round must not race.

use super::{REFUSED, Round, open, save, seal};
use crate::groups;
use crate::replica::Outage;
use futures::StreamExt;
use portcullis_api::names::encode_account;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::{Kind, Object, Resource, Secret};
use portcullis_pki::token::sha256_hex;
use portcullis_providers::{Account, Rotated, Verdict};
use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, PoisonError};

const PARALLEL_QUESTIONS: usize = 16;

/// One token of the provider's, with all of ours that came from its login.
struct Login {
    renewal: Secret,
    tokens: Vec<Arc<OAuthAccessToken>>,
}

/// The tokens of one account.
#[derive(Default)]
struct Holdings {
    user: String,
    /// Newest first.
    logins: Vec<Login>,
    /// Those that came with no token of the provider's. They end once all the others have.
    unchecked: Vec<Arc<OAuthAccessToken>>,
    /// Those whose provider's token was sealed with a key that has been replaced. They can never be checked.
    unreadable: Vec<Arc<OAuthAccessToken>>,
    has_session: bool,
}

enum Answer {
    Accepted(Account),
    Refused,
    Unknown,
}

fn is_from(round: &Round<'_>, object: &Object) -> bool {
    OAuthAccessToken::within(object).is_some_and(|token| round.account_in(&token.identity).is_some())
}

pub(super) fn has_any(round: &Round<'_>) -> Result<bool, Outage> {
    let can_be_asked =
        |object: &Object| OAuthAccessToken::within(object).is_some_and(|it| !it.source.account.is_empty());
    let index = round.replica.store.index()?;
    Ok(index.outlines(Kind::OAuthAccessToken).any(|outline| is_from(round, &outline) && can_be_asked(&outline)))
}

/// In no fixed order, so that a round which runs out of time does not always miss the same people.
fn accounts(round: &Round<'_>) -> Result<Vec<Holdings>, Outage> {
    let mut tokens: Vec<_> = {
        let index = round.replica.store.index()?;
        let objects = index.objects_like(Kind::OAuthAccessToken, "", |outline| is_from(round, outline));
        let tokens = objects.filter_map(|object| OAuthAccessToken::within(&object).cloned());
        tokens.filter(|token| index.has_user(&token.user_name, &token.user_uid)).collect()
    };
    tokens.sort_by_key(|token| std::cmp::Reverse(token.metadata.created_second()));
    let mut by_identity: HashMap<String, Holdings> = HashMap::new();
    for token in tokens {
        let holdings = by_identity.entry(token.identity.clone()).or_default();
        holdings.user.clone_from(&token.user_name);
        match open(round.settings, &token.source.account) {
            _ if token.renewal.is_some() => holdings.has_session = true,
            None if token.source.account.is_empty() => holdings.unchecked.push(token),
            None => holdings.unreadable.push(token),
            Some(renewal) => match holdings.logins.iter_mut().find(|login| login.renewal == renewal) {
                Some(login) => login.tokens.push(token),
                None => holdings.logins.push(Login { renewal, tokens: vec![token] }),
            },
        }
    }
    Ok(by_identity.into_values().collect())
}

/// Every account is asked about once before any is asked about again, so that one with many logins delays no other.
pub(super) async fn ask(round: &Round<'_>) -> Result<(), Outage> {
    let mut holdings = accounts(round)?;
    for account in &holdings {
        revoke(round, &account.unreadable).await;
    }
    holdings.retain(|account| !account.logins.is_empty());
    let holdings = futures::stream::iter(holdings).take_while(|_| ready(round.has_time()));
    let older = holdings.map(|holdings| ask_about_account(round, holdings)).buffer_unordered(PARALLEL_QUESTIONS);
    let older: Vec<Login> = older.flat_map(futures::stream::iter).collect().await;
    let older = futures::stream::iter(older).take_while(|_| ready(round.has_time()));
    older.for_each_concurrent(PARALLEL_QUESTIONS, |login| async move { drop(ask_about(round, &login).await) }).await;
    save_for_latecomers(round).await
}

/// A token that was copied from another during the round holds a provider's token which has been spent since.
async fn save_for_latecomers(round: &Round<'_>) -> Result<(), Outage> {
    let successors = std::mem::take(&mut *round.successors.lock().unwrap_or_else(PoisonError::into_inner));
    if successors.is_empty() {
        return Ok(());
    }
    for login in accounts(round)?.into_iter().flat_map(|holdings| holdings.logins) {
        if let Some(successor) = successors.get(&sha256_hex(login.renewal.expose().as_bytes())) {
            save_all(round, &login, successor).await?;
        }
    }
    Ok(())
}

/// Asks by the newest login that the provider still accepts, and returns those that are older.
async fn ask_about_account(round: &Round<'_>, holdings: Holdings) -> Vec<Login> {
    let mut logins = holdings.logins.into_iter();
    while let Some(login) = logins.next() {
        match ask_about(round, &login).await {
            Answer::Refused if round.has_time() || logins.len() == 0 => continue,
            Answer::Accepted(Account { groups: Some(claims), .. }) => {
                round.record_groups(&holdings.user, &claims).await
            }
            _ => {}
        }
        return logins.collect();
    }
    revoke(round, &holdings.unchecked).await;
    if !holdings.has_session {
        round.record_groups(&holdings.user, &[]).await;
    }
    Vec::new()
}

/// Ends the login's tokens if the provider refuses it.
async fn ask_about(round: &Round<'_>, login: &Login) -> Answer {
    let is_same = |account: &Account| {
        let id = encode_account(&account.id);
        login.tokens.iter().all(|token| round.account_in(&token.identity) == Some(&id))
    };
    let rotated = Rotated::new();
    let answer = match round.provider.source.recheck(&login.renewal, &rotated).await {
        Ok(Verdict::Accepted(account)) if is_same(&account) && groups::too_many(&account).is_none() => {
            Answer::Accepted(account)
        }
        Ok(_) => {
            revoke(round, &login.tokens).await;
            return Answer::Refused;
        }
        Err(error) => {
            round.provider.failed(error);
            Answer::Unknown
        }
    };
    if let Some(rotated) = rotated.get() {
        let spent = sha256_hex(login.renewal.expose().as_bytes());
        round.successors.lock().unwrap_or_else(PoisonError::into_inner).insert(spent, rotated.clone());
        if let Err(error) = save_all(round, login, rotated).await {
            tracing::warn!(provider = ?round.provider.name, %error, "a provider's new token could not be stored");
        }
    }
    answer
}

async fn save_all(round: &Round<'_>, login: &Login, rotated: &Secret) -> Result<(), Outage> {
    let sealed = seal(round.settings, rotated)?;
    for token in &login.tokens {
        save(&round.replica.store, &token.metadata.name, &sealed).await?;
    }
    Ok(())
}

async fn revoke(round: &Round<'_>, tokens: &[Arc<OAuthAccessToken>]) {
    for token in tokens {
        match round.replica.store.revoke(&Object::OAuthAccessToken(token.clone())).await {
            Ok(true) => round.replica.audit_revocation(token, REFUSED, None),
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "the token of a refused account could not be revoked"),
        }
    }
}
