//! Judges a token, and looks it up first if this replica has not heard of it.

use super::judge::{ValidToken, judge};
use super::keep_session_in_use;
use super::presented::PresentedToken;
use crate::core::Core;
use crate::invalid_token::InvalidToken;
use crate::outage::Outage;
use crate::settings::Settings;
use crate::token_uses::TokenUse;
use portcullis_api::Kind;
use portcullis_api::oauth::OAuthClient;
use portcullis_store::Error as StoreError;
use std::time::Duration;

/// When no lookup can be spared, a token that was just issued still arrives through the watch within this time.
const WATCH_DELAY: Duration = Duration::from_secs(1);

pub(crate) type Verdict = Result<ValidToken, InvalidToken>;

pub(crate) async fn validate_text(core: &Core, settings: &Settings, token: &str) -> Result<Verdict, Outage> {
    match PresentedToken::parse(token) {
        Some(presented) => validate(core, settings, &presented).await,
        None => Ok(Err(InvalidToken::Unknown)),
    }
}

/// Only a token that the index lacks causes a request, because another replica may have just issued it.
pub(crate) async fn validate(core: &Core, settings: &Settings, presented: &PresentedToken) -> Result<Verdict, Outage> {
    match validate_indexed(core, settings, presented)? {
        // This is boxed so that the usual review does not carry the state of a request to the cluster.
        Err(InvalidToken::Unknown) => Box::pin(look_up(core, settings, presented)).await,
        verdict => Ok(verdict),
    }
}

/// Judges a token from the index alone. That counts as a use of it.
pub(super) fn validate_indexed(
    core: &Core,
    settings: &Settings,
    presented: &PresentedToken,
) -> Result<Verdict, Outage> {
    let now = core.now();
    let index = core.store.index()?;
    let verdict = judge(&index, settings, &core.hub.view(), presented, now);
    match &verdict {
        Err(InvalidToken::HubNotAsked) => return Err(Outage::Hub),
        Ok(valid) if valid.outline().is_child() => drop(keep_session_in_use(core, settings, &valid.root)),
        _ => {}
    }
    let used = match &verdict {
        Ok(valid) => Some(&valid.token),
        // This token works again when its provider comes back, so it must not time out while it is in use.
        Err(InvalidToken::ProviderAbsent) => index.token(&presented.object_name),
        Err(_) => None,
    };
    if let Some(token) = used.filter(|token| token.times_out_at().is_some())
        && let Some(client) = index.live::<OAuthClient>(&token.outline.client_name)
    {
        let timeout = client.inactivity_timeout(settings.bundle.inactivity_timeout_seconds).into();
        core.token_uses.lock().insert(presented.object_name.clone(), TokenUse { at: now, timeout });
    }
    Ok(verdict)
}

async fn look_up(core: &Core, settings: &Settings, presented: &PresentedToken) -> Result<Verdict, Outage> {
    let name = &presented.object_name;
    if core.store.index()?.is_tombstone(name) {
        return Ok(Err(InvalidToken::Unknown));
    }
    if !core.token_lookups.try_acquire() {
        // This sleeps rather than subscribes, because a flood of these must not wake at every change to the index.
        tokio::time::sleep(WATCH_DELAY).await;
        return match validate_indexed(core, settings, presented)? {
            Err(InvalidToken::Unknown) => Err(Outage::TooManyLookups),
            verdict => Ok(verdict),
        };
    }
    let Some(token) = core.store.fetch_object(Kind::OAuthAccessToken, name).await? else {
        return Ok(Err(InvalidToken::Unknown));
    };
    if !core.store.wait_for_write(&token).await {
        return Err(StoreError::Stale.into());
    }
    validate_indexed(core, settings, presented)
}
