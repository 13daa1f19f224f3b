//! Finds or makes the User that an account logs in as.
//!
//! The User is written before the Identity, and already lists it. So a login that is cut short, or that races on
//! another replica, leaves only what the next attempt recognises as its own.

use super::Call;
use super::authenticate::Person;
use super::mapping_fault::{MappingError, MappingFault};
use crate::lanes::Lanes;
use crate::login_provider::Yields;
use crate::replica::Outage;
use crate::reserved_names::has_rights;
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::names::{self, decode_account, encode_account};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};
use portcullis_api::{Kind, Object, Resource};
use portcullis_providers::Account;
use portcullis_store::{Error as StoreError, Store};
use std::sync::Arc;

const ATTEMPTS: usize = 5;
const MAX_GENERATED_NAMES: usize = 100;
/// For what a provider says of an account, such as its owner's name.
const MAX_DETAIL_CHARACTERS: usize = 256;

/// Lets one login per Identity provision at a time, so that a burst costs the cluster no more than one does.
#[derive(Default)]
pub(super) struct Mapper {
    lanes: Lanes,
}

pub(super) fn identity_name(provider: &str, account: &Account) -> String {
    Identity::name_for(provider, &encode_account(&account.id))
}

fn details(account: &Account) -> impl Iterator<Item = (String, String)> {
    let tidy =
        |text: &str| text.chars().filter(|character| !character.is_control()).take(MAX_DETAIL_CHARACTERS).collect();
    [("name", &account.name), ("email", &account.email), ("preferred_username", &account.preferred_username)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(move |(key, value)| (key.to_owned(), tidy(value)))
}

impl Mapper {
    pub async fn person_for(
        &self,
        call: &Call,
        provider: &str,
        method: MappingMethod,
        account: &Account,
    ) -> Result<Person, MappingError> {
        let store = call.store();
        let name = identity_name(provider, account);
        if let Some(person) = returning(store, &name, account)? {
            return Ok(person);
        }
        let wanted = encode_account(if account.preferred_username.is_empty() {
            &account.id
        } else {
            &account.preferred_username
        });
        if account.id.is_empty() || names::path_segment(&name).and(names::user(&wanted)).is_err() {
            return Err(MappingFault::Unnameable.into());
        }
        let _turn = self.lanes.turn(&name).await;
        let origin = Some((Identity::ORIGIN.to_owned(), account.origin.clone())).filter(|_| !account.origin.is_empty());
        let identity = Identity {
            metadata: ObjectMeta { annotations: origin.into_iter().collect(), ..ObjectMeta::named(&name) },
            provider_name: provider.to_owned(),
            provider_user_name: encode_account(&account.id),
            extra: details(account).collect(),
            ..Identity::default()
        };
        let arrival = Arrival { call, identity, method, password: &account.password };
        for _ in 0..ATTEMPTS {
            if let Some(person) = returning(store, &name, account)? {
                return Ok(person);
            }
            match arrival.provision(&wanted).await {
                Err(MappingError::Outage(Outage::Store(error))) if error.is_lost_race() => {}
                settled => return settled,
            }
        }
        Err(StoreError::Conflict.into())
    }
}

/// An account that needs no write.
fn returning(store: &Store, name: &str, account: &Account) -> Result<Option<Person>, StoreError> {
    let identity = store.index()?.live::<Identity>(name);
    let is_recorded = account.origin.is_empty() || identity.is_some_and(|it| it.origin() == Some(&account.origin));
    if is_recorded { indexed(store, name) } else { Ok(None) }
}

pub(super) fn indexed(store: &Store, name: &str) -> Result<Option<Person>, StoreError> {
    let index = store.index()?;
    let Some(identity) = index.live::<Identity>(name) else { return Ok(None) };
    if index.live::<RemovedUser>(&identity.user.name).is_some_and(|removed| concerns(&removed, name)) {
        return Ok(None);
    }
    Ok(follow(&identity, index.live(&identity.user.name).as_ref()).ok())
}

/// Whether a reservation stands between an Identity and the User that it is mapped to.
fn concerns(removed: &RemovedUser, identity: &str) -> bool {
    match removed.cause {
        RemovalCause::Removed => true,
        RemovalCause::LeftPasswordFile => removed.identities.iter().any(|listed| listed == identity),
        RemovalCause::UserDeleted => false,
    }
}

/// A link counts only if both ends agree on it.
fn follow(identity: &Identity, user: Option<&Arc<User>>) -> Result<Person, MappingFault> {
    let name = || identity.metadata.name.clone();
    if identity.user.name.is_empty() || !identity.metadata.is_live() {
        return Err(MappingFault::Unmapped { identity: name() });
    }
    match user.filter(|user| user.metadata.is_live() && user.metadata.uid == identity.user.uid) {
        None => Err(MappingFault::Leftover { identity: name(), user: identity.user.name.clone() }),
        Some(user) if !user.identities.contains(&identity.metadata.name) => {
            Err(MappingFault::Unmapped { identity: name() })
        }
        Some(user) => Ok(Person {
            name: user.metadata.name.clone(),
            uid: user.metadata.uid.clone(),
            identity: name(),
            ..Person::default()
        }),
    }
}

/// An account whose User the index does not give.
struct Arrival<'a> {
    call: &'a Call,
    /// As it is to be stored, but for its User.
    identity: Identity,
    method: MappingMethod,
    /// The fingerprint of its password.
    password: &'a str,
}

impl Arrival<'_> {
    fn name(&self) -> &String {
        &self.identity.metadata.name
    }

    async fn provision(&self, wanted: &str) -> Result<Person, MappingError> {
        let store = self.call.store();
        if let Some(identity) = store.fetch::<Identity>(self.name()).await?
            && let Some(person) = self.resume(identity).await?
        {
            return Ok(person);
        }
        self.refuse_if_removed()?;
        let candidates = match self.method {
            MappingMethod::Lookup => return Err(MappingFault::Unknown { identity: self.name().clone() }.into()),
            MappingMethod::Generate => MAX_GENERATED_NAMES,
            MappingMethod::Claim | MappingMethod::Add => 1,
        };
        let mut number = 1;
        let user = loop {
            let candidate = if number == 1 { wanted.to_owned() } else { format!("{wanted}{number}") };
            match self.attach(&candidate).await {
                Err(MappingError::Fault(_)) if number < candidates => number += 1,
                settled => break settled?,
            }
        };
        let person = Person {
            name: user.name.clone(),
            uid: user.uid.clone(),
            identity: self.name().clone(),
            ..Person::default()
        };
        store.settle(&store.create(Identity { user, ..self.identity.clone() }).await?).await;
        Ok(person)
    }

    /// Follows an Identity that exists. `None` if it was a predecessor's, and has been deleted with its User.
    async fn resume(&self, identity: Arc<Identity>) -> Result<Option<Person>, MappingError> {
        let store = self.call.store();
        let user = store.fetch::<User>(&identity.user.name).await?;
        let person = follow(&identity, user.as_ref())?;
        let Some(user) = user else { return Ok(Some(person)) };
        let removed = store.fetch::<RemovedUser>(&person.name).await?.filter(|it| concerns(it, self.name()));
        // An admin made this mapping, or the User has another way in, so it is not ours to delete.
        let must_stay = self.method == MappingMethod::Lookup || user.identities.len() > 1;
        match removed {
            Some(removed) if self.is_last_holder(&removed) => {
                release(store, removed).await?;
                return Ok(Some(person));
            }
            Some(_) if must_stay => return Err(MappingFault::Reserved { user: person.name }.into()),
            Some(removed) => self.require_free(&removed).await?,
            None if identity.has_other_origin(self.identity.origin().unwrap_or_default()) => {
                if must_stay || has_rights(&self.call.issuer.replica, &person.name).await? {
                    return Err(MappingFault::Reissued { identity: person.identity, user: person.name }.into());
                }
            }
            None => {
                self.record_origin(identity).await?;
                return Ok(Some(person));
            }
        }
        store.delete(&Object::User(user)).await?;
        store.delete(&Object::Identity(identity)).await?;
        Ok(None)
    }

    /// An Identity that was imported, or made by an admin, learns its origin at its next login.
    async fn record_origin(&self, identity: Arc<Identity>) -> Result<(), StoreError> {
        if let (None, Some(origin)) = (identity.origin(), self.identity.origin()) {
            let mut identity = Arc::unwrap_or_clone(identity);
            identity.metadata.annotations.insert(Identity::ORIGIN.to_owned(), origin.to_owned());
            let store = self.call.store();
            store.settle(&store.update(identity).await?).await;
        }
        Ok(())
    }

    /// Someone who has been removed does not get back in under another name.
    fn refuse_if_removed(&self) -> Result<(), MappingError> {
        let index = self.call.store().index()?;
        let is_theirs = |removed: &Arc<RemovedUser>| {
            removed.cause == RemovalCause::Removed && removed.identities.contains(self.name())
        };
        let theirs = index.objects(Kind::RemovedUser, "").find(|it| RemovedUser::within(it).is_some_and(is_theirs));
        theirs.map_or(Ok(()), |removed| Err(MappingFault::Reserved { user: removed.name().to_owned() }.into()))
    }

    /// A line has no ID but its name, so only the same hash shows that it is the same person's.
    fn is_last_holder(&self, removed: &RemovedUser) -> bool {
        match removed.cause {
            RemovalCause::Removed => false,
            RemovalCause::UserDeleted => removed.identities.contains(self.name()),
            RemovalCause::LeftPasswordFile => !self.password.is_empty() && removed.password == self.password,
        }
    }

    async fn require_free(&self, removed: &RemovedUser) -> Result<(), MappingError> {
        let user = &removed.metadata.name;
        if removed.cause == RemovalCause::Removed
            || (!self.is_last_holder(removed) && has_rights(&self.call.issuer.replica, user).await?)
        {
            return Err(MappingFault::Reserved { user: user.clone() }.into());
        }
        Ok(())
    }

    /// The provider and the Identity of the account in a password file that is still to log in as `user`, if it is
    /// not this one.
    fn file_account_for(&self, user: &str) -> Result<Option<(&str, String)>, StoreError> {
        let index = self.call.store().index()?;
        let account = decode_account(user);
        let providers = self.call.settings.providers.iter();
        let files = providers.filter(|it| matches!(it.yields, Yields::Users(_)) && it.lists(&account));
        let mut accounts = files.map(|file| (file.name.as_str(), Identity::name_for(&file.name, user)));
        let first =
            accounts.find(|(_, identity)| identity == self.name() || index.live::<Identity>(identity).is_none());
        Ok(first.filter(|(_, identity)| identity != self.name()))
    }

    /// Makes the User `name` list this Identity. A fault means that it may not have that User.
    async fn attach(&self, name: &str) -> Result<ObjectReference, MappingError> {
        let store = self.call.store();
        let stored = store.fetch::<User>(name).await?;
        let removed = store.fetch::<RemovedUser>(name).await?;
        let mut user = match &stored {
            Some(user) => User::clone(user),
            None => {
                let full_name = self.identity.extra.get("name").cloned().unwrap_or_default();
                User { metadata: ObjectMeta::named(name), full_name, ..User::default() }
            }
        };
        let is_vacant = user.identities.is_empty();
        let is_listed = user.identities.contains(self.name());
        let may_join = self.method == MappingMethod::Add
            || (is_vacant && (self.method == MappingMethod::Claim || stored.is_none()));
        if !user.metadata.is_live() || !(is_listed || may_join) {
            return Err(MappingFault::Taken { identity: self.name().clone(), user: name.to_owned() }.into());
        }
        let removed = removed.filter(|removed| is_vacant || concerns(removed, self.name()));
        if let Some(removed) = &removed {
            self.require_free(removed).await?;
            // A namesake gets a User of its own, with none of the last holder's consents.
            if is_vacant && user.metadata.uid == removed.user_uid && stored.is_some() && !self.is_last_holder(removed) {
                store.delete(&user.into()).await?;
                return Err(StoreError::Conflict.into());
            }
        }
        if let Some((owner, identity)) = self.file_account_for(name)?.filter(|_| is_vacant) {
            if self.method != MappingMethod::Add {
                let identity = self.name().clone();
                let owner = owner.to_owned();
                return Err(MappingFault::InPasswordFile { identity, user: name.to_owned(), owner }.into());
            }
            // This login joins the file's account, which finds its place kept when it comes.
            user.identities.push(identity);
        }
        if !is_listed {
            user.identities.push(self.name().clone());
        }
        let written = match stored {
            Some(stored) if is_listed => Object::User(stored),
            Some(_) => store.update(user).await?,
            None => store.create(user).await?,
        };
        if let Some(removed) = removed {
            release(store, removed).await?;
        }
        Ok(ObjectReference::to(written.meta()))
    }
}

async fn release(store: &Store, removed: Arc<RemovedUser>) -> Result<(), StoreError> {
    let object = Object::RemovedUser(removed);
    store.delete(&object).await?;
    store.settle_deletion(&object).await;
    Ok(())
}
