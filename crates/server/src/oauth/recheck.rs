//! Asks a session's provider whether its account still counts, and brings its groups up to date.

use super::problem::Problem;
use super::refresh::NEVER;
use super::{Call, groups, mapping};
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_pki::seal::Purpose;
use portcullis_providers::{Rotated, Verdict};
use portcullis_store::Error as StoreError;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A provider also refuses a token that another replica has just spent. That one's write then saves the session.
const RIVALS_GRACE: Duration = Duration::from_secs(1);
const SAVING_PATIENCE: Duration = Duration::from_secs(120);
const SAVING_PAUSE: Duration = Duration::from_millis(500);

/// The stored session may change meanwhile, so a write that is based on `token` may lose.
pub(super) async fn still_counts(call: &Call, token: &OAuthAccessToken) -> Result<bool, Problem> {
    let Some((provider, _)) = token.identity.split_once(':') else { return Ok(true) };
    let person = mapping::indexed(call.store(), &token.identity)?.filter(|person| person.uid == token.user_uid);
    let Some((provider, person)) = call.settings.provider(provider).zip(person) else { return Ok(false) };
    let sealed = token.renewal.as_ref().map_or("", |renewal| &renewal.account);
    if sealed.is_empty() {
        return Ok(true);
    }
    let Some(known) = call.settings.sealer.open::<Secret>(Purpose::Account, sealed, Timestamp::now()) else {
        return Ok(false);
    };
    let rotated = Rotated::new();
    let outcome = match provider.source.recheck(&known, &rotated).await {
        Ok(Verdict::Accepted(account)) => {
            let is_same = mapping::identity_name(&provider.name, &account) == token.identity;
            if !is_same || groups::too_many(&account).is_some() {
                return Ok(false);
            }
            Ok(account)
        }
        Ok(Verdict::Refused | Verdict::Denied(_)) => {
            sleep(RIVALS_GRACE).await;
            return Ok(false);
        }
        Err(error) => Err(provider.failed(error)),
    };
    // Even after an outage, but not after a refusal: this write would make the session's deletion lose.
    if let Some(rotated) = rotated.get() {
        save(call, &token.metadata.name, &call.settings.sealer.seal(Purpose::Account, rotated, NEVER)?).await?;
    }
    groups::record(call, &provider.name, &person.name, &outcome?).await?;
    Ok(true)
}

/// The provider has spent its old token, so the new one is stored before anything else can fail.
async fn save(call: &Call, session: &str, sealed: &str) -> Result<(), StoreError> {
    let write = async || {
        let Some(stored) = call.store().fetch::<OAuthAccessToken>(session).await? else { return Ok(()) };
        let mut token = Arc::unwrap_or_clone(stored);
        sealed.clone_into(&mut token.renewal.get_or_insert_default().account);
        call.store().update(token).await.map(drop)
    };
    let started = Instant::now();
    loop {
        match write().await {
            Err(_) if started.elapsed() < SAVING_PATIENCE => sleep(SAVING_PAUSE).await,
            settled => return settled,
        }
    }
}
