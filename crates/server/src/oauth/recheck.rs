//! Asks a session's provider whether its account still counts, and brings its groups up to date.

use super::problem::Problem;
use super::{Call, mapping};
use crate::{groups, recheck};
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_providers::{Rotated, Verdict};
use std::time::Duration;
use tokio::time::sleep;

/// A provider also refuses a token that another replica has just spent. That one's write then saves the session.
const RIVALS_GRACE: Duration = Duration::from_secs(1);

/// The stored session may change meanwhile, so a write that is based on `token` may lose.
pub(super) async fn still_counts(call: &Call, token: &OAuthAccessToken) -> Result<bool, Problem> {
    let Some((provider, _)) = token.identity.split_once(':') else { return Ok(true) };
    let person = mapping::indexed(call.store(), &token.identity)?.filter(|person| person.uid == token.user_uid);
    let Some((provider, person)) = call.settings.provider(provider).zip(person) else { return Ok(false) };
    let sealed = token.renewal.as_ref().map_or("", |renewal| &renewal.account);
    if sealed.is_empty() {
        return Ok(true);
    }
    let Some(known) = recheck::open(&call.settings, sealed) else { return Ok(false) };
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
        recheck::save(call.store(), &token.metadata.name, &recheck::seal(&call.settings, rotated)?).await?;
    }
    if let Some(claims) = &outcome?.groups {
        groups::record(&call.issuer.replica, &call.settings, provider, &person.name, claims).await?;
    }
    Ok(true)
}
