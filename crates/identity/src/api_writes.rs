//! What must happen beside a write that comes through the cluster's API, such as `oc delete user`.

use crate::accounts::reserved_names::reserve_deleted;
use crate::audit::{Change, Decision, Event, Facts, RevocationReason};
use crate::clients;
use crate::cluster::UserInfo;
use crate::core::Core;
use crate::ending::revoke_where;
use crate::outage::Outage;
use crate::user_state;
use portcullis_api::oauth::{OAuthAccessToken, OAuthClient};
use portcullis_api::user::{Identity, User};
use portcullis_api::well_known::{OPERATOR, OPERATOR_NAMESPACE};
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::Error;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The history counts the members of a larger change, and does not name them. They would crowd out all else in it.
const MAX_MOVES_IN_HISTORY: usize = 100;

/// Creates an object, and waits for this replica's index to show it.
pub async fn create(core: &Core, mut object: Object) -> Result<Object, Error> {
    if let Object::OAuthAccessToken(token) = &mut object {
        let index = core.store.index()?;
        let revocations = index.live::<User>(&token.user_name).map_or(0, |user| user_state::revocations(&index, &user));
        Arc::make_mut(token).source.revocations = revocations;
    }
    let created = core.store.create(object).await?;
    core.store.wait_for_write(&created).await;
    if let Object::OAuthAccessToken(token) = &created {
        core.audit(Event::TokenIssued, Decision::Allow, Facts { method: "api", ..Facts::of(token) });
    }
    Ok(created)
}

/// Writes a changed object, and waits for this replica's index to show it. An object that is marked as deleted goes as
/// soon as it has no finalizers.
pub async fn save(core: &Core, object: Object) -> Result<Object, Error> {
    let store = &core.store;
    let is_deleted = !object.meta().is_live();
    // The consequences come first, so that a deletion which fails half way can be repeated.
    match &object {
        Object::User(user) if is_deleted || user.identities.is_empty() => {
            if let Some(stored) = store.fetch::<User>(&user.metadata.name).await? {
                reserve_deleted(store, &stored).await?;
            }
        }
        Object::Identity(identity) if is_deleted => {
            let is_from_it = |token: &OAuthAccessToken| token.identity == identity.metadata.name;
            revoke_tokens(core, is_from_it, RevocationReason::AccountRemoved).await?;
        }
        Object::OAuthClientAuthorization(consent) if is_deleted => {
            let is_covered = |token: &OAuthAccessToken| {
                token.user_name == consent.user_name && token.client_name == consent.client_name
            };
            revoke_tokens(core, is_covered, RevocationReason::ConsentWithdrawn).await?;
        }
        _ => {}
    }

    let saved = if is_deleted && object.meta().finalizers.is_empty() {
        store.delete(&object).await?;
        store.wait_for_deletion(&object).await;
        object
    } else {
        let saved = store.update(object).await?;
        store.wait_for_write(&saved).await;
        saved
    };
    if is_deleted && let Object::OAuthAccessToken(token) = &saved {
        core.audit_revocation(token, RevocationReason::Deleted);
    }
    Ok(saved)
}

async fn revoke_tokens(
    core: &Core,
    must_end: impl Fn(&OAuthAccessToken) -> bool,
    reason: RevocationReason,
) -> Result<(), Error> {
    revoke_where(core, |_, object| must_end(OAuthAccessToken::within(object)?).then_some(reason)).await
}

/// Call this before an Identity is pointed away from its User. A User that is left without an Identity would go, with
/// its rights, to the next login of that name.
pub async fn before_unmapping(core: &Core, identity: &Identity) -> Result<(), Error> {
    match core.store.fetch::<User>(&identity.user.name).await? {
        Some(user) if user.identities.iter().all(|listed| *listed == identity.metadata.name) => {
            reserve_deleted(&core.store, &user).await
        }
        _ => Ok(()),
    }
}

/// The client that a new token, code or consent names. It may have been created a moment ago, at another replica.
pub async fn fetch_client(core: &Core, name: &str) -> Result<Option<Arc<OAuthClient>>, Outage> {
    match names::service_account(name) {
        Some(_) => clients::find(core, name).await,
        None => Ok(core.store.fetch(name).await?),
    }
}

/// Whether `actor` is joining a Group that needs a second factor, and has none. Their token would stop working, and they
/// could neither log in nor enrol, so they could not undo it.
pub fn locks_out(core: &Core, actor: &UserInfo, before: Option<&Object>, after: &Object) -> Result<bool, Outage> {
    let name = actor.username.as_str();
    let is_joining = members_of(Some(after)).contains(name) && !members_of(before).contains(name);
    if !is_joining || !actor.has_our_token() {
        return Ok(false);
    }
    let is_required = core.settings()?.mfa().covers(&[after.name().to_owned()]);
    let index = core.store.index()?;
    Ok(is_required && index.live::<User>(name).is_some_and(|user| !user_state::has_factor(&index, &user)))
}

/// Audits a write that `actor` has made. `before` is `None` for a new object.
pub fn audit(core: &Core, actor: &str, before: Option<&Object>, after: &Object) {
    let is_deleted = !after.meta().is_live();
    // Neither logging out nor the operator's upkeep of its own clients changes anyone's access.
    let is_logout = is_deleted && after.parties().is_some_and(|parties| parties.user == actor);
    let is_upkeep =
        after.kind() == Kind::OAuthClient && names::service_account(actor) == Some((OPERATOR_NAMESPACE, OPERATOR));
    if is_logout || is_upkeep {
        return;
    }
    let (user, group) = match after {
        Object::User(_) => (after.name(), ""),
        Object::Identity(identity) => (identity.user.name.as_str(), ""),
        Object::Group(_) => ("", after.name()),
        _ => (after.parties().map_or("", |parties| parties.user), ""),
    };
    let facts = Facts { actor, user, group, ..Facts::default() };
    let audit = |change, facts: Facts<'_>| core.audit(Event::Change(change), Decision::Allow, facts);

    let (old_members, new_members) = (members_of(before), members_of(Some(after)));
    let added = new_members.difference(&old_members).map(|&user| (Change::MemberAdded, user));
    let removed = old_members.difference(&new_members).map(|&user| (Change::MemberRemoved, user));
    let moves: Vec<_> = added.chain(removed).collect();
    let change = match before {
        _ if is_deleted => Change::ObjectDeleted,
        None => Change::ObjectCreated,
        Some(_) => Change::ObjectUpdated,
    };
    let object = format!("{} {}", after.kind().name(), after.name());
    if moves.len() > MAX_MOVES_IN_HISTORY {
        let added = moves.iter().filter(|(change, _)| *change == Change::MemberAdded).count();
        let detail = &format!("{object}: {added} members added, {} removed", moves.len() - added);
        audit(change, Facts { detail, ..facts });
        for (change, user) in moves {
            core.audit_without_history(Event::Change(change), Decision::Allow, Facts { user, ..facts });
        }
        return;
    }
    if change != Change::ObjectUpdated || moves.is_empty() {
        audit(change, Facts { detail: &object, ..facts });
    }
    for (change, user) in moves {
        audit(change, Facts { user, ..facts });
    }
}

fn members_of(object: Option<&Object>) -> BTreeSet<&str> {
    match object {
        Some(Object::Group(group)) if group.metadata.is_live() => group.users.iter().map(String::as_str).collect(),
        _ => BTreeSet::new(),
    }
}
