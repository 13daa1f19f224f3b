//! Asks a session's provider whether its account still counts, and brings its groups up to date.

use super::mapping;
use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use crate::{groups, recheck};
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_providers::{Rotated, Verdict};
use std::time::Duration;
use tokio::time::sleep;

/// A provider also refuses a token that another replica has just spent. That one's write then saves the session.
const RIVALS_GRACE: Duration = Duration::from_secs(1);

/// The stored session may change meanwhile, so a write that is based on `token` may lose.
pub(crate) async fn still_counts(
    replica: &Replica,
    settings: &Settings,
    token: &OAuthAccessToken,
) -> Result<bool, Outage> {
    let Some((provider, _)) = token.identity.split_once(':') else { return Ok(true) };
    let person = mapping::indexed(&replica.store, &token.identity)?.filter(|person| person.uid == token.user_uid);
    let Some((provider, person)) = settings.provider(provider).zip(person) else { return Ok(false) };
    let sealed = token.renewal.as_ref().map_or("", |renewal| &renewal.account);
    if sealed.is_empty() {
        return Ok(true);
    }
    let Some(known) = recheck::open(settings, sealed) else { return Ok(false) };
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
        recheck::save(&replica.store, &token.metadata.name, &recheck::seal(settings, rotated)?).await?;
    }
    if let Some(claims) = &outcome?.groups {
        groups::record(replica, settings, provider, &person.name, claims).await?;
    }
    Ok(true)
}
