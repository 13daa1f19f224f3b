//! Keeps the name of someone who has gone from passing to another person together with its rights.
//!
//! `portcullis user remove` writes its own [`RemovedUser`]. The ones here are for the other ways in which a holder goes.

use super::lookup::{is_retired, user_exists};
use super::user_names::{self, carries_rights};
use crate::core::Core;
use crate::outage::Outage;
use crate::provider::{LogsInAs, RemovedPassword};
use crate::settings::Settings;
use portcullis_api::Object;
use portcullis_api::clusters::Member;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};
use portcullis_api::user_state::UserState;
use portcullis_store::{Error as StoreError, Index, Store};
use std::collections::HashSet;
use std::sync::Arc;

/// `user add` makes an Identity first, and a bundle has its line within this many seconds.
const NEW_ACCOUNT_SECONDS: i64 = 60;

/// Those of `names` that a Group or a role binding lists, here or at a member.
async fn names_with_rights(core: &Core, names: &HashSet<&str>) -> Result<HashSet<String>, Outage> {
    let bound = core.cluster.users_with_bindings(names).await?;
    let index = core.store.index()?;
    let is_bound = |name| bound.contains(name) || index.all::<Member>().any(|member| member.may_bind(name));
    let with_rights = names.iter().filter(|&&name| carries_rights(&index.groups_of(name), is_bound(name)));
    Ok(with_rights.map(|&name| name.to_owned()).collect())
}

pub(crate) async fn has_rights(core: &Core, name: &str) -> Result<bool, Outage> {
    Ok(names_with_rights(core, &HashSet::from([name])).await?.contains(name))
}

/// Call this before a User is deleted through the API, or loses its last Identity there.
pub(crate) async fn reserve_deleted(store: &Store, user: &User) -> Result<(), StoreError> {
    // Nobody has held a User that was only made in advance.
    if user.identities.is_empty() {
        return Ok(());
    }
    let name = &user.metadata.name;
    // Each of these Identities can take the name back, and must then find the person's factors and suspension.
    if let Some(state) = store.fetch::<UserState>(name).await?
        && state.belongs_to(user)
        && state.identities != user.identities
    {
        store.update(UserState { identities: user.identities.clone(), ..UserState::clone(&state) }).await?;
    }
    reserve(store, user_names::reservation(name, RemovalCause::UserDeleted, &user.metadata.uid, &user.identities)).await
}

/// How far this replica has followed the password files. Each deleted line and each bundle is handled once.
#[derive(Default)]
pub(crate) struct PasswordFileFollower {
    /// The deletions up to this generation of the history have been handled.
    generation: u64,
    bundle: String,
}

impl PasswordFileFollower {
    /// Reserves the names of lines that were deleted by hand, and releases those whose line is back.
    pub async fn catch_up(&mut self, core: &Core, settings: &Settings) -> Result<(), Outage> {
        let deleted: Vec<_> = settings.history.lines_deleted_since(self.generation).collect();
        reserve_deleted_lines(core, &deleted).await?;
        self.generation = settings.history.generation;
        if self.bundle != settings.name {
            reserve_lines_deleted_unseen(core, settings).await?;
            self.bundle.clone_from(&settings.name);
        }
        release_restored_lines(core, settings).await
    }
}

/// These lines went while no replica was watching, so their passwords are not known.
async fn reserve_lines_deleted_unseen(core: &Core, settings: &Settings) -> Result<(), Outage> {
    let identities: Vec<Arc<Identity>> = {
        let index = core.store.index()?;
        index.all().filter(|identity: &Arc<Identity>| has_lost_its_line(&index, settings, identity)).collect()
    };
    if identities.is_empty() {
        return Ok(());
    }
    core.confirm_newest(settings).await?;
    let unknown = RemovedPassword { fingerprint: String::new(), at: core.clock.now(), deleted_in: None };
    let deleted: Vec<_> = identities.iter().map(|identity| (identity.metadata.name.as_str(), &unknown)).collect();
    reserve_deleted_lines(core, &deleted).await
}

fn has_lost_its_line(index: &Index, settings: &Settings, identity: &Identity) -> bool {
    // With `lookup`, an admin makes the Identity, perhaps long before the line.
    let is_made_in_advance = settings
        .provider(&identity.provider_name)
        .is_some_and(|provider| provider.logs_in_as == LogsInAs::Users(MappingMethod::Lookup));
    settings.history.lacks_line(&identity.metadata.name)
        && identity.metadata.created_second() + NEW_ACCOUNT_SECONDS < settings.published_at
        && !is_made_in_advance
        && user_exists(index, &identity.user.name, &identity.user.uid)
        && index.live::<RemovedUser>(&identity.user.name).is_none()
}

/// If such a reservation stayed, it would shut its own holder out after a change of password.
async fn release_restored_lines(core: &Core, settings: &Settings) -> Result<(), Outage> {
    let is_restored = |removed: &Arc<RemovedUser>| {
        let has_same_password =
            |identity: &String| settings.history.password_of(identity).as_ref() == Some(&removed.password);
        removed.cause == RemovalCause::LeftPasswordFile && removed.identities.iter().any(has_same_password)
    };
    let restored: Vec<Arc<RemovedUser>> = core.store.index()?.all().filter(is_restored).collect();
    for reservation in restored {
        core.confirm_newest(settings).await?;
        core.store.delete(&Object::RemovedUser(reservation)).await?;
    }
    Ok(())
}

async fn reserve_deleted_lines(core: &Core, deleted: &[(&str, &RemovedPassword)]) -> Result<(), Outage> {
    let reservations: Vec<RemovedUser> = {
        let index = core.store.index()?;
        deleted.iter().filter_map(|(identity, password)| reservation_for(&index, identity, password)).collect()
    };
    // A name without a User matters only if it has rights. A whole file of unused names then costs no write.
    let without_user = reservations.iter().filter(|reservation| reservation.user_uid.is_empty());
    let without_user: HashSet<&str> = without_user.map(|reservation| reservation.metadata.name.as_str()).collect();
    let with_rights =
        if without_user.is_empty() { HashSet::new() } else { names_with_rights(core, &without_user).await? };
    for reservation in reservations {
        if !reservation.user_uid.is_empty() || with_rights.contains(&reservation.metadata.name) {
            reserve(&core.store, reservation).await?;
        }
    }
    Ok(())
}

/// Returns `None` if a command deleted the line and has dealt with the name, or if the name is someone else's.
fn reservation_for(index: &Index, identity: &str, password: &RemovedPassword) -> Option<RemovedUser> {
    if is_retired(index, identity, &password.fingerprint) {
        return None;
    }
    let name = match index.live::<Identity>(identity) {
        Some(stored) if !stored.user.name.is_empty() => stored.user.name.clone(),
        _ => identity.split_once(':')?.1.to_owned(),
    };
    let user = index.live::<User>(&name);
    if let Some(user) = &user {
        let is_newer = user.metadata.created_second() > password.at.as_second();
        let has_only_other_identities =
            !user.identities.is_empty() && !user.identities.iter().any(|listed| listed == identity);
        if is_newer || has_only_other_identities {
            return None;
        }
    }
    let uid = user.as_ref().map_or("", |user| &user.metadata.uid);
    let reservation = user_names::reservation(&name, RemovalCause::LeftPasswordFile, uid, &[identity.to_owned()]);
    Some(RemovedUser { password: password.fingerprint.clone(), ..reservation })
}

async fn reserve(store: &Store, reservation: RemovedUser) -> Result<(), StoreError> {
    let written = match store.fetch::<RemovedUser>(&reservation.metadata.name).await? {
        None => store.create(reservation).await,
        Some(earlier) if supersedes(&reservation, &earlier) => {
            store.update(RemovedUser { metadata: earlier.metadata.clone(), ..reservation }).await
        }
        Some(_) => return Ok(()),
    };
    match written {
        // Another replica may have just done the same.
        Ok(_) | Err(StoreError::AlreadyExists) => Ok(()),
        Err(error) => Err(error),
    }
}

/// An earlier reservation stands if it is the stricter one.
fn supersedes(later: &RemovedUser, earlier: &RemovedUser) -> bool {
    // Only a replica that saw the line go knows its password.
    let adds_password = earlier.cause == later.cause && earlier.password.is_empty() && !later.password.is_empty();
    earlier.cause == RemovalCause::UserDeleted || adds_password
}
