//! Rechecks the account of one session.

use super::renewal::{open_renewal, save_renewal, seal_renewal};
use crate::accounts::mapping::{identity_name, mapped_user};
use crate::audit::RevocationReason;
use crate::core::Core;
use crate::groups;
use crate::outage::Outage;
use crate::settings::Settings;
use portcullis_api::Object;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_providers::{RotatedRenewal, Verdict};
use std::time::Duration;
use tokio::time::sleep;

/// A provider also refuses a token that another replica has just spent. This gives that replica time to write, which
/// makes our deletion of the session fail.
const WAIT_AFTER_REFUSAL: Duration = Duration::from_secs(1);

/// Returns whether the account may still log in, and brings its groups up to date.
///
/// This may write to the stored session, so a later write that is based on `session` may lose.
pub(crate) async fn session_account(
    core: &Core,
    settings: &Settings,
    session: &OAuthAccessToken,
) -> Result<bool, Outage> {
    // There is nobody to ask about kubeadmin, or about a session that an admin made.
    if !session.identity.contains(':') {
        return Ok(true);
    }
    let user = mapped_user(&*core.store.index()?, &session.identity).filter(|user| user.uid == session.user_uid);
    let (Some(user), Some(provider)) = (user, settings.provider_of(&session.identity)) else { return Ok(false) };
    let sealed = session.renewal.as_ref().map_or("", |renewal| &renewal.account);
    if sealed.is_empty() {
        return Ok(true);
    }
    let Some(renewal) = open_renewal(core, settings, sealed) else { return Ok(false) };

    let rotated = RotatedRenewal::new();
    let outcome = match provider.upstream.recheck(&renewal, &rotated).await {
        Ok(Verdict::Accepted(account)) => {
            if identity_name(&provider.name, &account) != session.identity || groups::check_limits(&account).is_err() {
                return Ok(false);
            }
            Ok(account)
        }
        Ok(Verdict::Refused | Verdict::Denied(_)) => {
            sleep(WAIT_AFTER_REFUSAL).await;
            return Ok(false);
        }
        Err(error) => Err(provider.report_failure(error)),
    };
    // A new token is saved even after an outage. After a refusal it is not, or the session's deletion would lose.
    if let Some(rotated) = rotated.get() {
        save_renewal(&core.store, &session.metadata.name, &seal_renewal(settings, rotated)?).await?;
    }
    if let Some(claims) = &outcome?.groups {
        groups::sync(core, settings, provider, &user.name, claims).await?;
    }
    Ok(true)
}

pub(super) async fn end_session_if_refused(core: &Core, name: &str) -> Result<(), Outage> {
    let settings = core.newest_settings().ok_or(Outage::Unconfigured)?;
    let Some(session) = core.store.fetch::<OAuthAccessToken>(name).await? else { return Ok(()) };
    let is_rechecked = settings.provider_of(&session.identity).is_some_and(|provider| provider.is_rechecked_by_token());
    if is_rechecked && !session_account(core, &settings, &session).await? && !core.is_behind(&settings).await {
        // This fails if a refresh has just spent the provider's token and has written to the session.
        core.store.delete(&Object::OAuthAccessToken(session.clone())).await?;
        core.audit_revocation(&session, RevocationReason::AccountRefused);
    }
    Ok(())
}
