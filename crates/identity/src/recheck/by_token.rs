//! A round at a provider that is asked with the token which it gave at each login.
//!
//! Sessions are left out. Each spends its provider's token at its own refreshes, which a round must not race.

use super::renewal::{open_renewal, save_renewal, seal_renewal};
use super::round::Round;
use crate::accounts::lookup::user_exists;
use crate::audit::RevocationReason;
use crate::ending::revoke_token;
use crate::groups;
use crate::outage::Outage;
use futures::{StreamExt, stream};
use portcullis_api::names::encode_account;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::{Kind, Object, Resource, Secret};
use portcullis_pki::token::sha256_hex;
use portcullis_providers::{Account, RotatedRenewal, Verdict};
use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};

const PARALLEL_QUESTIONS: usize = 16;

/// One token of the provider's, with all of ours that came from the same login.
struct Login {
    renewal: Secret,
    tokens: Vec<Arc<OAuthAccessToken>>,
}

#[derive(Default)]
struct AccountTokens {
    user: String,
    /// The newest comes first.
    logins: Vec<Login>,
    /// These came with no token of the provider's. They end once all the others have.
    without_renewal: Vec<Arc<OAuthAccessToken>>,
    /// The provider's token in these was sealed with a key that has been replaced, so they can never be rechecked.
    unreadable: Vec<Arc<OAuthAccessToken>>,
    has_session: bool,
}

enum Answer {
    Accepted(Account),
    Refused,
    Unknown,
}

/// The provider's new tokens, by a hash of the token that each replaces.
type Successors = Mutex<HashMap<String, Secret>>;

fn is_from_provider(round: &Round<'_>, object: &Object) -> bool {
    OAuthAccessToken::within(object).is_some_and(|token| round.account_id(&token.identity).is_some())
}

pub(super) fn has_work(round: &Round<'_>) -> Result<bool, Outage> {
    let has_renewal =
        |object: &Object| OAuthAccessToken::within(object).is_some_and(|it| !it.source.account.is_empty());
    let index = round.core.store.index()?;
    Ok(index.outlines(Kind::OAuthAccessToken).any(|outline| is_from_provider(round, &outline) && has_renewal(&outline)))
}

/// Every account is asked about once before any is asked about again, so that one with many logins delays no other.
pub(super) async fn recheck(round: &Round<'_>) -> Result<(), Outage> {
    let mut accounts = tokens_by_account(round)?;
    for account in &accounts {
        revoke(round, &account.unreadable).await;
    }
    accounts.retain(|account| !account.logins.is_empty());

    let successors = &Successors::default();
    let older_logins: Vec<Login> = stream::iter(accounts)
        .take_while(|_| ready(round.has_time()))
        .map(|account| recheck_account(round, account, successors))
        .buffer_unordered(PARALLEL_QUESTIONS)
        .flat_map(stream::iter)
        .collect()
        .await;
    stream::iter(older_logins)
        .take_while(|_| ready(round.has_time()))
        .for_each_concurrent(PARALLEL_QUESTIONS, |login| async move {
            recheck_login(round, &login, successors).await;
        })
        .await;
    update_copies(round, successors).await
}

/// The order is random, so that a round which runs out of time does not always miss the same people.
fn tokens_by_account(round: &Round<'_>) -> Result<Vec<AccountTokens>, Outage> {
    let mut tokens: Vec<Arc<OAuthAccessToken>> = {
        let index = round.core.store.index()?;
        index
            .select(Kind::OAuthAccessToken, "", |outline| is_from_provider(round, outline))
            .filter_map(|found| OAuthAccessToken::within(&found.to_object()).cloned())
            .filter(|token| user_exists(&index, &token.user_name, &token.user_uid))
            .collect()
    };
    tokens.sort_by_key(|token| std::cmp::Reverse(token.metadata.created_second()));

    let mut by_identity: HashMap<String, AccountTokens> = HashMap::new();
    for token in tokens {
        let account = by_identity.entry(token.identity.clone()).or_default();
        account.user.clone_from(&token.user_name);
        if token.renewal.is_some() {
            account.has_session = true;
        } else if token.source.account.is_empty() {
            account.without_renewal.push(token);
        } else if let Some(renewal) = open_renewal(round.core, round.settings, &token.source.account) {
            match account.logins.iter_mut().find(|login| login.renewal == renewal) {
                Some(login) => login.tokens.push(token),
                None => account.logins.push(Login { renewal, tokens: vec![token] }),
            }
        } else {
            account.unreadable.push(token);
        }
    }
    Ok(by_identity.into_values().collect())
}

/// Goes from the newest login to the first that the provider does not refuse, and returns the older ones.
async fn recheck_account(round: &Round<'_>, account: AccountTokens, successors: &Successors) -> Vec<Login> {
    let mut logins = account.logins.into_iter();
    while let Some(login) = logins.next() {
        match recheck_login(round, &login, successors).await {
            Answer::Refused if round.has_time() || logins.len() == 0 => continue,
            Answer::Accepted(Account { groups: Some(claims), .. }) => round.sync_groups(&account.user, &claims).await,
            _ => {}
        }
        return logins.collect();
    }
    // The provider has refused every login.
    revoke(round, &account.without_renewal).await;
    if !account.has_session {
        round.sync_groups(&account.user, &[]).await;
    }
    Vec::new()
}

/// Revokes the login's tokens if the provider refuses it.
async fn recheck_login(round: &Round<'_>, login: &Login, successors: &Successors) -> Answer {
    let is_same_account = |account: &Account| {
        let id = encode_account(&account.id);
        login.tokens.iter().all(|token| round.account_id(&token.identity) == Some(&id))
    };
    let rotated = RotatedRenewal::new();
    let answer = match round.provider.upstream.recheck(&login.renewal, &rotated).await {
        Ok(Verdict::Accepted(account)) if is_same_account(&account) && groups::check_limits(&account).is_ok() => {
            Answer::Accepted(account)
        }
        Ok(_) => {
            revoke(round, &login.tokens).await;
            return Answer::Refused;
        }
        Err(error) => {
            round.provider.report_failure(error);
            Answer::Unknown
        }
    };
    if let Some(successor) = rotated.get() {
        successors.lock().unwrap_or_else(PoisonError::into_inner).insert(renewal_hash(login), successor.clone());
        if let Err(error) = save_in_all_tokens(round, login, successor).await {
            tracing::warn!(provider = ?round.provider.name, %error, "a provider's new token could not be stored");
        }
    }
    answer
}

/// A token that was copied from another during the round holds a provider's token which has been spent since.
async fn update_copies(round: &Round<'_>, successors: &Successors) -> Result<(), Outage> {
    let successors = std::mem::take(&mut *successors.lock().unwrap_or_else(PoisonError::into_inner));
    if successors.is_empty() {
        return Ok(());
    }
    for login in tokens_by_account(round)?.into_iter().flat_map(|account| account.logins) {
        if let Some(successor) = successors.get(&renewal_hash(&login)) {
            save_in_all_tokens(round, &login, successor).await?;
        }
    }
    Ok(())
}

fn renewal_hash(login: &Login) -> String {
    sha256_hex(login.renewal.expose().as_bytes())
}

async fn save_in_all_tokens(round: &Round<'_>, login: &Login, renewal: &Secret) -> Result<(), Outage> {
    let sealed = seal_renewal(round.settings, renewal)?;
    for token in &login.tokens {
        save_renewal(&round.core.store, &token.metadata.name, &sealed).await?;
    }
    Ok(())
}

async fn revoke(round: &Round<'_>, tokens: &[Arc<OAuthAccessToken>]) {
    for token in tokens {
        if let Err(error) = revoke_token(round.core, token, RevocationReason::AccountRefused).await {
            tracing::warn!(%error, "the token of a refused account could not be revoked");
        }
    }
}
