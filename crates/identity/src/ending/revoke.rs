//! Deletes tokens and consents, with a line in the audit log for each token.

use crate::audit::RevocationReason;
use crate::core::Core;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::{Kind, Object};
use portcullis_store::{Error, Index};
use std::sync::Arc;

pub(super) const GRANT_KINDS: [Kind; 2] = [Kind::OAuthAccessToken, Kind::OAuthClientAuthorization];

pub(crate) async fn revoke_token(
    core: &Core,
    token: &Arc<OAuthAccessToken>,
    reason: RevocationReason,
) -> Result<(), Error> {
    // Several replicas may try at once, and only the one that succeeds writes the line.
    if core.store.revoke(&Object::OAuthAccessToken(token.clone())).await? {
        core.audit_revocation(token, reason);
    }
    Ok(())
}

/// Revokes each token and consent for which `reason_for` gives a reason.
///
/// Outlines are asked about first, so `reason_for` must give a reason for the outline of each token that is to go.
pub(crate) async fn revoke_where(
    core: &Core,
    reason_for: impl Fn(&Index, &Object) -> Option<RevocationReason>,
) -> Result<(), Error> {
    let grants = find_grants(&*core.store.index()?, reason_for);
    revoke_all(core, grants).await
}

pub(super) fn find_grants(
    index: &Index,
    reason_for: impl Fn(&Index, &Object) -> Option<RevocationReason>,
) -> Vec<(Object, RevocationReason)> {
    let has_reason = |object: &Object| reason_for(index, object).is_some();
    let mut grants = Vec::new();
    for kind in GRANT_KINDS {
        if !index.outlines(kind).any(|outline| has_reason(&outline)) {
            continue;
        }
        for object in index.select(kind, "", has_reason).map(|found| found.to_object()) {
            if let Some(reason) = reason_for(index, &object) {
                grants.push((object, reason));
            }
        }
    }
    grants
}

pub(super) async fn revoke_all(core: &Core, grants: Vec<(Object, RevocationReason)>) -> Result<(), Error> {
    for (object, reason) in grants {
        match &object {
            Object::OAuthAccessToken(token) => revoke_token(core, token, reason).await?,
            consent => drop(core.store.revoke(consent).await?),
        }
    }
    Ok(())
}
