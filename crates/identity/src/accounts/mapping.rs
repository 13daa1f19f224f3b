//! Finds or makes the User that an account logs in as.
//!
//! The User is written before the Identity, and already lists it. So a login that is cut short, or that races on
//! another replica, leaves only what the next attempt recognises as its own.

use super::mapping_store::MappingStore;
use super::reserved_names::has_rights;
use super::user_names::{
    candidate_names, claimant_in_file, identity_of, is_last_holders_user, is_linked, shares_users,
};
use crate::context::Context;
use crate::denial::Denial;
use crate::error::Error;
use crate::mapping_fault::MappingFault;
use crate::outage::Outage;
use portcullis_api::Object;
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::names::{self, encode_account};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};
use portcullis_api::user_state::UserState;
use portcullis_providers::Account;
use portcullis_store::{Error as StoreError, Index};
use std::sync::Arc;

const ATTEMPTS: usize = 5;
/// This bounds what a provider says of an account, such as its owner's name.
const MAX_DETAIL_CHARACTERS: usize = 256;

pub(crate) fn identity_name(provider: &str, account: &Account) -> String {
    identity_of(provider, &account.id)
}

/// The User of `account`. A returning login costs no request.
pub(crate) async fn user_for(
    context: &Context,
    provider: &str,
    method: MappingMethod,
    account: &Account,
) -> Result<ObjectReference, Error> {
    map(context, &MappingStore::writing(context.store()), provider, method, account).await
}

pub(crate) struct Preview {
    /// It has no UID if the User is yet to be made.
    pub user: ObjectReference,
    /// The name's state is a predecessor's, which a login would delete.
    pub drops_state: bool,
}

/// What [`user_for`] would do. This writes nothing.
pub(crate) async fn preview_user(
    context: &Context,
    provider: &str,
    method: MappingMethod,
    account: &Account,
) -> Result<Preview, Error> {
    let store = MappingStore::dry_run(context.store());
    let user = map(context, &store, provider, method, account).await?;
    Ok(Preview { drops_state: store.would_have_deleted::<UserState>(&user.name), user })
}

async fn map(
    context: &Context,
    store: &MappingStore<'_>,
    provider: &str,
    method: MappingMethod,
    account: &Account,
) -> Result<ObjectReference, Error> {
    let identity_name = identity_name(provider, account);
    if let Some(user) = returning_user(&*context.store().index()?, &identity_name, account) {
        return Ok(user);
    }
    let asked_for = if account.preferred_username.is_empty() { &account.id } else { &account.preferred_username };
    let user_name = encode_account(asked_for);
    if account.id.is_empty() || names::path_segment(&identity_name).is_err() || names::user(&user_name).is_err() {
        return Err(MappingFault::Unnameable.into());
    }

    let _lock = context.core.identity_locks.acquire(&identity_name).await;
    let provisioning = Provisioning { context, store, identity: new_identity(provider, account), method, account };
    for _ in 0..ATTEMPTS {
        if let Some(user) = returning_user(&*context.store().index()?, &identity_name, account) {
            return Ok(user);
        }
        match provisioning.run(&user_name).await {
            Err(Error::Unavailable(Outage::Store(error))) if error.is_lost_race() => {}
            outcome => return outcome,
        }
    }
    Err(StoreError::Conflict.into())
}

/// The User that an Identity logs in as, if the index shows one and nothing stands in the way.
pub(crate) fn mapped_user(index: &Index, identity_name: &str) -> Option<ObjectReference> {
    let identity = index.live::<Identity>(identity_name)?;
    if index.live::<RemovedUser>(&identity.user.name).is_some_and(|removed| blocks(&removed, identity_name)) {
        return None;
    }
    let user = linked_user(&identity, index.live(&identity.user.name)).ok()?;
    Some(ObjectReference::to(&user.metadata))
}

fn returning_user(index: &Index, identity_name: &str, account: &Account) -> Option<ObjectReference> {
    let identity = index.live::<Identity>(identity_name)?;
    let origin_is_recorded = account.origin.is_empty() || identity.origin() == Some(&account.origin);
    if origin_is_recorded { mapped_user(index, identity_name) } else { None }
}

/// The Identity as it is to be stored, but without its User.
fn new_identity(provider: &str, account: &Account) -> Identity {
    let mut identity = Identity {
        metadata: ObjectMeta::named(identity_name(provider, account)),
        provider_name: provider.to_owned(),
        provider_user_name: encode_account(&account.id),
        ..Identity::default()
    };
    if !account.origin.is_empty() {
        identity.metadata.annotations.insert(Identity::ORIGIN.to_owned(), account.origin.clone());
    }
    let details =
        [("name", &account.name), ("email", &account.email), ("preferred_username", &account.preferred_username)];
    for (key, value) in details.into_iter().filter(|(_, value)| !value.is_empty()) {
        let printable = value.chars().filter(|character| !character.is_control());
        identity.extra.insert(key.to_owned(), printable.take(MAX_DETAIL_CHARACTERS).collect());
    }
    identity
}

/// Whether a reservation stands between an Identity and the User that it is mapped to.
fn blocks(removed: &RemovedUser, identity: &str) -> bool {
    match removed.cause {
        RemovalCause::Removed => true,
        RemovalCause::LeftPasswordFile => removed.identities.iter().any(|listed| listed == identity),
        RemovalCause::UserDeleted | RemovalCause::Workload => false,
    }
}

/// `user` is the User of the name that the Identity gives. Nobody logs in through an object that is being deleted.
fn linked_user(identity: &Identity, user: Option<Arc<User>>) -> Result<Arc<User>, MappingFault> {
    let identity_name = &identity.metadata.name;
    if identity.user.name.is_empty() || !identity.metadata.is_live() {
        return Err(MappingFault::Unmapped { identity: identity_name.clone() });
    }
    match user.filter(|user| user.metadata.is_live() && user.metadata.uid == identity.user.uid) {
        Some(user) if is_linked(identity, &user) => Ok(user),
        Some(_) => Err(MappingFault::Unmapped { identity: identity_name.clone() }),
        None => Err(MappingFault::Leftover { identity: identity_name.clone(), user: identity.user.name.clone() }),
    }
}

/// Gives a User to an account for which the index shows none.
struct Provisioning<'a> {
    context: &'a Context,
    store: &'a MappingStore<'a>,
    account: &'a Account,
    identity: Identity,
    method: MappingMethod,
}

impl Provisioning<'_> {
    fn identity_name(&self) -> &String {
        &self.identity.metadata.name
    }

    async fn run(&self, wanted_name: &str) -> Result<ObjectReference, Error> {
        if let Some(stored) = self.store.fetch::<Identity>(self.identity_name()).await?
            && let Some(user) = self.follow_stored_identity(stored).await?
        {
            return Ok(user);
        }
        self.refuse_if_removed()?;
        if self.method == MappingMethod::Lookup {
            return Err(MappingFault::Unknown { identity: self.identity_name().clone() }.into());
        }
        let user = self.add_to_first_free_user(wanted_name).await?;
        let identity = self.store.create(Identity { user: user.clone(), ..self.identity.clone() }).await?;
        self.store.wait_for_write(&identity).await;
        Ok(user)
    }

    /// If the account may have none of the names, the fault is that of the last one.
    async fn add_to_first_free_user(&self, wanted_name: &str) -> Result<ObjectReference, Error> {
        let mut outcome = Err(MappingFault::Unnameable.into());
        for name in candidate_names(self.method, wanted_name) {
            outcome = self.add_to_user(&name).await;
            if !matches!(outcome, Err(Error::LoginDenied(Denial::Unmapped(_)))) {
                break;
            }
        }
        outcome
    }

    /// Returns `None` if the stored Identity was a predecessor's. It has then been deleted, with its User.
    async fn follow_stored_identity(&self, stored: Arc<Identity>) -> Result<Option<ObjectReference>, Error> {
        let user = linked_user(&stored, self.store.fetch(&stored.user.name).await?)?;
        let name = user.metadata.name.clone();
        let reservation = self.store.fetch::<RemovedUser>(&name).await?;
        // If an admin made this mapping, or the User has another way in, then the User is not ours to delete.
        let user_must_stay = self.method == MappingMethod::Lookup || user.identities.len() > 1;
        match reservation.filter(|removed| blocks(removed, self.identity_name())) {
            Some(removed) if self.is_last_holder(&removed) => {
                self.release(removed).await?;
                return Ok(Some(ObjectReference::to(&user.metadata)));
            }
            Some(_) if user_must_stay => return Err(MappingFault::Reserved { user: name }.into()),
            Some(removed) => self.require_name_free(&removed).await?,
            None if stored.has_other_origin(&self.account.origin) => {
                if user_must_stay || has_rights(&self.context.core, &name).await? {
                    return Err(MappingFault::Reissued { identity: self.identity_name().clone(), user: name }.into());
                }
            }
            None => {
                self.record_origin(stored).await?;
                return Ok(Some(ObjectReference::to(&user.metadata)));
            }
        }
        self.store.delete(&Object::User(user)).await?;
        self.store.delete(&Object::Identity(stored)).await?;
        self.delete_predecessors_state(&name).await?;
        Ok(None)
    }

    /// The state of someone who had this very Identity would pass for the new account's own.
    async fn delete_predecessors_state(&self, name: &str) -> Result<(), StoreError> {
        let state = self.store.fetch::<UserState>(name).await?;
        match state.filter(|state| state.identities.contains(self.identity_name())) {
            Some(state) => self.store.revoke(&Object::UserState(state)).await,
            None => Ok(()),
        }
    }

    /// An Identity that was imported, or made by an admin, learns its origin at its next login.
    async fn record_origin(&self, stored: Arc<Identity>) -> Result<(), StoreError> {
        if stored.origin().is_none() && !self.account.origin.is_empty() {
            let mut identity = Arc::unwrap_or_clone(stored);
            identity.metadata.annotations.insert(Identity::ORIGIN.to_owned(), self.account.origin.clone());
            let written = self.store.update(identity).await?;
            self.store.wait_for_write(&written).await;
        }
        Ok(())
    }

    /// Someone who has been removed does not get back in under another name.
    fn refuse_if_removed(&self) -> Result<(), Error> {
        for removed in self.store.index()?.all::<RemovedUser>() {
            if removed.cause == RemovalCause::Removed && removed.identities.contains(self.identity_name()) {
                return Err(MappingFault::Reserved { user: removed.metadata.name.clone() }.into());
            }
        }
        Ok(())
    }

    fn is_last_holder(&self, removed: &RemovedUser) -> bool {
        let password = &self.account.password_fingerprint;
        match removed.cause {
            RemovalCause::Removed | RemovalCause::Workload => false,
            RemovalCause::UserDeleted => removed.identities.contains(self.identity_name()),
            // A line has no ID but its name, so only the same hash shows that it is the same person's.
            RemovalCause::LeftPasswordFile => !password.is_empty() && removed.password == *password,
        }
    }

    /// A reserved name may go to its last holder, or to anyone if no rights come with it.
    async fn require_name_free(&self, removed: &RemovedUser) -> Result<(), Error> {
        let name = &removed.metadata.name;
        let is_reserved = removed.cause == RemovalCause::Removed
            || (!self.is_last_holder(removed) && has_rights(&self.context.core, name).await?);
        if is_reserved { Err(MappingFault::Reserved { user: name.clone() }.into()) } else { Ok(()) }
    }

    /// The provider and the Identity of a password file's account that has yet to log in as `user`.
    ///
    /// If several files have the name, the first one's account gets it. So the files after this account's do not count.
    fn account_awaiting(&self, user: &str) -> Result<Option<(&str, String)>, StoreError> {
        let index = self.store.index()?;
        for file in self.context.settings.providers.iter().filter(|provider| !provider.is_kubeadmin()) {
            let Some(identity) = claimant_in_file(&file.name, user, |account| file.has_line_for(account)) else {
                continue;
            };
            if identity == *self.identity_name() {
                break;
            }
            if index.live::<Identity>(&identity).is_none() {
                return Ok(Some((&file.name, identity)));
            }
        }
        Ok(None)
    }

    /// RBAC knows only names, so one that another login has given to someone else would bring that person's rights.
    async fn is_taken_elsewhere(&self, name: &str) -> Result<bool, Outage> {
        if !self.context.settings.bundle.beside_another_login || shares_users(self.method) {
            return Ok(false);
        }
        let holders = self.context.core.cluster.identities_at_other_login(name).await?;
        Ok(!holders.is_empty() && !holders.contains(self.identity_name()))
    }

    /// Makes the User `name` list this Identity. A mapping fault means that the account may not have that User.
    async fn add_to_user(&self, name: &str) -> Result<ObjectReference, Error> {
        let identity_name = self.identity_name();
        let stored = self.store.fetch::<User>(name).await?;
        let reservation = self.store.fetch::<RemovedUser>(name).await?;
        let mut user = match &stored {
            Some(user) => User::clone(user),
            None => {
                let full_name = self.identity.extra.get("name").cloned().unwrap_or_default();
                User { metadata: ObjectMeta::named(name), full_name, ..User::default() }
            }
        };
        let is_vacant = user.identities.is_empty();
        let is_listed = user.identities.contains(identity_name);
        let may_join =
            shares_users(self.method) || (is_vacant && (self.method == MappingMethod::Claim || stored.is_none()));
        if !user.metadata.is_live() || !(is_listed || may_join) || (is_vacant && self.is_taken_elsewhere(name).await?) {
            return Err(MappingFault::Taken { identity: identity_name.clone(), user: name.to_owned() }.into());
        }

        if is_vacant && self.context.settings.workloads.iter().any(|workload| workload.user == name) {
            return Err(MappingFault::Workload { user: name.to_owned() }.into());
        }
        let reservation = reservation.filter(|removed| is_vacant || blocks(removed, identity_name));
        if let Some(removed) = &reservation {
            self.require_name_free(removed).await?;
            if is_vacant && !self.is_last_holder(removed) {
                self.delete_predecessors_state(name).await?;
            }
            // A namesake gets a User of its own on the next attempt, with none of the last holder's consents.
            let is_left_behind = stored.is_some() && is_last_holders_user(removed, &user);
            if is_vacant && is_left_behind && !self.is_last_holder(removed) {
                self.store.delete(&user.into()).await?;
                return Err(StoreError::Conflict.into());
            }
        }

        if is_vacant && let Some((file, awaited_identity)) = self.account_awaiting(name)? {
            if !shares_users(self.method) {
                let identity = identity_name.clone();
                return Err(MappingFault::InPasswordFile { identity, user: name.into(), owner: file.into() }.into());
            }
            // This login joins the file's account, which finds its place kept when it logs in.
            user.identities.push(awaited_identity);
        }
        if !is_listed {
            user.identities.push(identity_name.clone());
        }
        let written = match stored {
            Some(stored) if is_listed => Object::User(stored),
            Some(_) => self.store.update(user).await?,
            None => self.store.create(user).await?,
        };
        if let Some(removed) = reservation {
            self.release(removed).await?;
        }
        Ok(ObjectReference::to(written.meta()))
    }

    async fn release(&self, reservation: Arc<RemovedUser>) -> Result<(), StoreError> {
        let reservation = Object::RemovedUser(reservation);
        self.store.delete(&reservation).await?;
        self.store.wait_for_deletion(&reservation).await;
        Ok(())
    }
}
