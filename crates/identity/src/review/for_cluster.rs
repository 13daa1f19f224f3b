//! A token as a credential for the cluster.

use super::judge::ValidToken;
use super::keep_session_in_use;
use super::presented::PresentedToken;
use super::validate::{validate_indexed, validate_text};
use crate::audit::ReviewOutcome;
use crate::cluster::UserInfo;
use crate::core::Core;
use crate::invalid_token::InvalidToken;
use crate::outage::Outage;
use crate::settings::Settings;
use portcullis_api::installation::Attachment;
use portcullis_api::oauth::Outsider;
use portcullis_api::scope;
use portcullis_api::well_known::{CANARY_USER, CHILD_TOKEN_EXTRA, KUBEADMIN_USER, SCOPES_EXTRA};
use portcullis_pki::seal::{CANARY_PREFIX, Purpose};
use std::collections::{BTreeMap, BTreeSet};

/// Who will hold a request to the token's scopes.
#[derive(Clone, Copy, PartialEq)]
pub enum ScopeEnforcer {
    ApiServer,
    ThisReplica,
}

impl ScopeEnforcer {
    /// The enforcer for requests that pass through the gateway.
    pub fn at_gateway(settings: &Settings) -> Self {
        if settings.attachment() == Attachment::Impersonate { Self::ThisReplica } else { Self::ApiServer }
    }
}

/// Whether this is a token that the operator made in order to probe the login path.
pub fn is_canary(core: &Core, settings: &Settings, token: &str) -> bool {
    let sealed = token.strip_prefix(CANARY_PREFIX);
    sealed.is_some_and(|sealed| settings.sealer.open::<()>(Purpose::Canary, sealed, core.clock.now()).is_some())
}

/// The outer error means that there is no answer. The inner one means "no".
pub async fn review(
    core: &Core,
    token: &str,
    enforcer: ScopeEnforcer,
) -> Result<Result<UserInfo, InvalidToken>, Outage> {
    let settings = core.settings()?;
    if settings.bundle.stood_down {
        return Ok(Err(InvalidToken::StoodDown));
    }
    if is_canary(core, &settings, token) {
        // A canary proves that real tokens would work, so it fails when they would.
        drop(core.store.index()?);
        return Ok(Ok(canary_user()));
    }
    let outcome = validate_text(core, &settings, token).await.map(|verdict| {
        let valid = verdict?;
        check_scopes(&settings, &valid, enforcer)?;
        Ok(user_of(valid))
    });
    core.telemetry.count_review(match outcome {
        Ok(Ok(_)) => ReviewOutcome::Accepted,
        Ok(Err(_)) => ReviewOutcome::Refused,
        Err(_) => ReviewOutcome::Error,
    });
    outcome
}

/// Whether a watch or an exec that a token opened may stay open. When that cannot be known, it may not.
///
/// `groups_held` are those that the token has had while the stream was open. Losing one ends the stream, because RBAC
/// was asked only at its start. This adds the token's present groups to them.
pub fn stream_may_continue(core: &Core, object_name: &str, groups_held: &mut BTreeSet<String>) -> bool {
    let Ok(settings) = core.settings() else { return false };
    let Ok(Ok(valid)) = validate_indexed(core, &settings, &PresentedToken::established(object_name)) else {
        return false;
    };
    if settings.bundle.stood_down || check_scopes(&settings, &valid, ScopeEnforcer::at_gateway(&settings)).is_err() {
        return false;
    }
    groups_held.extend(valid.groups.iter().cloned());
    if groups_held.len() > valid.groups.len() {
        return false;
    }
    keep_session_in_use(core, &settings, &valid.root)
}

fn check_scopes(settings: &Settings, valid: &ValidToken, enforcer: ScopeEnforcer) -> Result<(), InvalidToken> {
    let scopes = &valid.outline().scopes;
    if scope::for_cluster(scopes).next().is_none() {
        return Err(InvalidToken::NotForCluster);
    }
    // An API server without the scope webhook would give a scoped token all of its user's rights.
    if scope::is_restricted(scopes) && enforcer == ScopeEnforcer::ApiServer && !settings.bundle.scopes_enforced {
        return Err(InvalidToken::ScopesUnenforced);
    }
    Ok(())
}

fn user_of(valid: ValidToken) -> UserInfo {
    let token = valid.outline();
    // For kubeadmin and for a workload, the field holds a fingerprint.
    let has_uid = token.user_name != KUBEADMIN_USER && !matches!(token.outsider(), Some(Outsider::Workload(_)));
    let uid = if has_uid { token.user_uid.clone() } else { String::new() };
    let mut extra = BTreeMap::from([(SCOPES_EXTRA.to_owned(), scope::for_cluster(&token.scopes).cloned().collect())]);
    if token.is_child() {
        let names = [valid.token.name(), &token.purpose].into_iter().filter(|name| !name.is_empty());
        extra.insert(CHILD_TOKEN_EXTRA.to_owned(), names.map(str::to_owned).collect());
    }
    UserInfo { username: token.user_name.clone(), uid, extra, groups: valid.groups }
}

fn canary_user() -> UserInfo {
    let extra = BTreeMap::from([(SCOPES_EXTRA.to_owned(), vec![scope::INFO.to_owned()])]);
    UserInfo { username: CANARY_USER.to_owned(), extra, ..UserInfo::default() }
}
