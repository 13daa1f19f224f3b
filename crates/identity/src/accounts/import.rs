//! Decides what has been taken away in this cluster, and so must not come back with an import. This module does no I/O.
//!
//! "Here" means the cluster that is imported into, and "given" is what the source holds.

use super::user_names::identity_of;
use portcullis_api::access_grant::AccessGrant;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::{Identity, User};
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Records by kind and name. In the order of `Kind`, Users and clients come before what refers to them.
pub type Entries = BTreeMap<(Kind, String), Entry>;

pub fn key(object: &Object) -> (Kind, String) {
    (object.kind(), object.name().to_owned())
}

/// A deletion leaves no record. So an object that has been here, and is missing now, was deleted.
pub trait ClusterHistory {
    fn was_here(&self, object: &Object) -> bool;
}

/// What the admin has asked to bring back, although it was taken away here.
#[derive(Clone, Copy)]
pub struct Revived {
    pub users: bool,
    pub passwords: bool,
    pub tokens: bool,
}

/// Why an object stays out.
#[derive(Clone, Copy)]
pub enum Withheld {
    Removed,
    Revoked,
    /// Its user was removed here, and someone else has the name now.
    NameTaken,
    /// It is an authorization code, which may have been spent here.
    MaybeSpent,
    /// It would reserve a name that another person has here.
    NameInUse,
    /// It would retire the passwords of an account that is in use here.
    AccountInUse,
    /// It is a reservation or a retirement that was lifted here.
    Lifted,
    /// It is a grant or a request that was here, and has gone.
    GrantGone,
    /// It is a member of which this hub has a record, which may say that it was removed.
    MemberKnown,
}

pub struct Removals<'a, H> {
    given: &'a Entries,
    here: &'a Entries,
    pub history: &'a H,
    revived: Revived,
    /// The names of the source's users who stay out.
    withheld_users: BTreeSet<String>,
    /// Those of the withheld users whose name belongs to someone else here. No flag brings them back.
    replaced_users: BTreeSet<String>,
    /// The Identities that the withheld users last had here.
    removed_identities: BTreeSet<&'a String>,
    /// Other names that the source's Groups must not add, because they may mean another person here.
    withheld_members: BTreeSet<String>,
    /// The records here that must be deleted before the imported ones are written.
    obsolete: BTreeSet<(Kind, String)>,
}

/// An account in one of the source's password files.
struct Account<'a> {
    /// The name of its Identity at each provider that reads the file.
    identity_names: Vec<String>,
    /// Its Identity in the source, if it has logged in there.
    identity: Option<&'a Object>,
    user: String,
}

impl<'a, H: ClusterHistory> Removals<'a, H> {
    pub fn find(given: &'a Entries, here: &'a Entries, history: &'a H, revived: Revived) -> Self {
        let mut removals = Self {
            given,
            here,
            history,
            revived,
            withheld_users: BTreeSet::new(),
            replaced_users: BTreeSet::new(),
            removed_identities: BTreeSet::new(),
            withheld_members: BTreeSet::new(),
            obsolete: BTreeSet::new(),
        };
        if !revived.users {
            removals.withheld_users.extend(all::<RemovedUser>(here).map(|removed| removed.metadata.name.clone()));
        }
        for entry in given.values() {
            if let Object::User(user) = &entry.object {
                removals.decide_user(user, history.was_here(&entry.object));
            }
        }
        for removed in all::<RemovedUser>(here) {
            if removals.withheld_users.contains(&removed.metadata.name) {
                removals.removed_identities.extend(&removed.identities);
            }
        }
        removals.find_orphans();
        removals
    }

    fn decide_user(&mut self, user: &User, was_here: bool) {
        let name = &user.metadata.name;
        let holder = find_live::<User>(self.here, name);
        if was_here && holder.is_some_and(|holder| !is_same_user(user, holder)) {
            self.withheld_users.insert(name.clone());
            self.replaced_users.insert(name.clone());
            return;
        }
        // If someone logs in before their User is imported, an admin deletes the new User to make way for the old one.
        let was_deleted_to_make_way = find_live::<RemovedUser>(self.here, name).is_some_and(|removed| {
            removed.cause == RemovalCause::UserDeleted
                && removed.user_uid != user.metadata.uid
                && share_an_identity(&removed.identities, &user.identities)
        });
        if self.revived.users || (was_deleted_to_make_way && !was_here) {
            self.withheld_users.remove(name);
            self.obsolete.insert((Kind::RemovedUser, name.clone()));
        } else if was_here && holder.is_none() {
            self.withheld_users.insert(name.clone());
        }
    }

    /// Tokens, consents and grants outlast their User or client until they are pruned. They would work again once that
    /// is back under its old UID, so they are deleted first.
    fn find_orphans(&mut self) {
        let mut returning_uids = BTreeSet::new();
        for (key, entry) in self.given {
            let object = &entry.object;
            let is_returning = match object {
                Object::User(_) => {
                    find_live::<User>(self.here, object.name()).is_none()
                        && !self.withheld_users.contains(object.name())
                }
                Object::OAuthClient(_) => self.here.get(key).is_none_or(|client| !client.object.meta().is_live()),
                _ => false,
            };
            if is_returning && self.history.was_here(object) && !object.meta().uid.is_empty() {
                returning_uids.insert(object.meta().uid.as_str());
            }
        }
        for (key, entry) in self.here {
            let returns = |uid: &str| returning_uids.contains(uid);
            let is_orphan = match entry.object.parties() {
                Some(parties) => {
                    !self.revived.tokens && (returns(parties.user_uid) || returns(entry.object.client_uid()))
                }
                None => AccessGrant::within(&entry.object).is_some_and(|grant| returns(&grant.user_uid)),
            };
            if is_orphan && !entry.tombstone {
                self.obsolete.insert(key.clone());
            }
        }
    }

    pub fn obsolete_records(&self) -> Vec<Object> {
        self.obsolete.iter().filter_map(|key| self.here.get(key)).map(|entry| entry.object.clone()).collect()
    }

    /// Returns why `object` must not be imported, or `None` if it may be.
    pub fn reason_to_withhold(&self, object: &Object) -> Option<Withheld> {
        let key = key(object);
        let stored = self.here.get(&key).filter(|_| !self.obsolete.contains(&key));
        let live = stored.filter(|entry| !entry.tombstone && entry.object.meta().is_live()).map(|entry| &entry.object);
        let was_here = self.history.was_here(object);
        match (object, live) {
            (Object::User(given), Some(Object::User(live))) if is_same_user(given, live) => None,
            (Object::User(_), _) => self.reason_to_withhold_user(object.name()),

            (Object::Identity(given), Some(Object::Identity(live))) if given.user == live.user => None,
            (Object::Identity(identity), _) => {
                let stays_deleted = was_here && live.is_none() && !self.revived.users;
                self.reason_to_withhold_user(&identity.user.name).or(stays_deleted.then_some(Withheld::Removed))
            }

            (Object::OAuthAccessToken(_), Some(_)) => None,
            (Object::OAuthClientAuthorization(given), Some(Object::OAuthClientAuthorization(live)))
                if given.scopes == live.scopes && given.user_uid == live.user_uid =>
            {
                None
            }
            (Object::OAuthAccessToken(_) | Object::OAuthClientAuthorization(_), _) => {
                let was_revoked = was_here || stored.is_some_and(|entry| entry.tombstone);
                let stays_revoked = was_revoked && !self.revived.tokens;
                self.reason_to_withhold_user(object.parties()?.user).or(stays_revoked.then_some(Withheld::Revoked))
            }
            (Object::OAuthAuthorizeToken(_), None) if was_here => Some(Withheld::MaybeSpent),

            // The state of a User that the source has deleted waits there for that person, and so it must here.
            (Object::UserState(_), _) if find_live::<User>(self.given, object.name()).is_none() => None,
            (Object::UserState(_), _) => self.reason_to_withhold_user(object.name()),
            (Object::AccessGrant(grant), None) => {
                self.reason_to_withhold_user(&grant.user).or(was_here.then_some(Withheld::GrantGone))
            }

            (Object::Member(_), Some(_)) => Some(Withheld::MemberKnown),

            (Object::RemovedUser(removed), None) if self.is_someone_elses_name(removed) => Some(Withheld::NameInUse),
            (Object::RetiredPasswords(_), None) if find_live::<Identity>(self.here, object.name()).is_some() => {
                Some(Withheld::AccountInUse)
            }
            (Object::RemovedUser(_) | Object::RetiredPasswords(_), None) if was_here => Some(Withheld::Lifted),
            _ => None,
        }
    }

    fn reason_to_withhold_user(&self, name: &str) -> Option<Withheld> {
        if !self.withheld_users.contains(name) {
            None
        } else if self.replaced_users.contains(name) {
            Some(Withheld::NameTaken)
        } else {
            Some(Withheld::Removed)
        }
    }

    /// Returns whether a name that the source has reserved belongs to another person here. If the removed person has
    /// logged in here before the import, it does not, and the reservation must still shut them out.
    fn is_someone_elses_name(&self, removed: &RemovedUser) -> bool {
        let Some(holder) = find_live::<User>(self.here, &removed.metadata.name) else { return false };
        let is_the_removed_person =
            removed.cause == RemovalCause::Removed && share_an_identity(&removed.identities, &holder.identities);
        !is_the_removed_person
    }

    /// Records that the User here stays in place of `given`. Unless they are one person, it gets none of `given`'s Groups.
    pub fn record_kept_namesake(&mut self, given: &User) {
        if let Some(kept) = find_live::<User>(self.here, &given.metadata.name)
            && !is_same_user(given, kept)
            && !share_an_identity(&given.identities, &kept.identities)
        {
            self.withheld_members.insert(given.metadata.name.clone());
        }
    }

    /// Takes withheld members out of a Group, and withheld Identities out of a User, unless the object here already has
    /// them. Returns the members that a Group has lost.
    pub fn remove_withheld_references(&self, object: &mut Object) -> Vec<String> {
        let stored = self.here.get(&key(object)).map(|entry| &entry.object);
        match object {
            Object::Group(group) => {
                let stays_out = |name: &String| {
                    let is_withheld = self.withheld_users.contains(name) || self.withheld_members.contains(name);
                    is_withheld && !matches!(stored, Some(Object::Group(stored)) if stored.users.contains(name))
                };
                let lost = group.users.iter().filter(|name| stays_out(name)).cloned().collect();
                Arc::make_mut(group).users.retain(|name| !stays_out(name));
                lost
            }
            Object::User(user) => {
                Arc::make_mut(user).identities.retain(|name| {
                    let is_listed_here =
                        matches!(stored, Some(Object::User(stored)) if stored.identities.contains(name));
                    let identity = self.given.get(&(Kind::Identity, name.clone()));
                    is_listed_here
                        || identity.is_none_or(|identity| self.reason_to_withhold(&identity.object).is_none())
                });
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn account(&self, providers: &[String], name: &str) -> Account<'a> {
        let identity_names: Vec<String> = providers.iter().map(|provider| identity_of(provider, name)).collect();
        let entry = identity_names.iter().find_map(|name| self.given.get(&(Kind::Identity, name.clone())));
        let identity = entry.map(|entry| &entry.object);
        let user = match identity.and_then(Identity::within) {
            Some(identity) => identity.user.name.clone(),
            None => names::encode_account(name),
        };
        Account { identity_names, identity, user }
    }

    /// Whether the source's line for an account may go into the password file that `providers` read here.
    pub fn may_import_account(&self, providers: &[String], name: &str, exists_here: bool, file_was_here: bool) -> bool {
        let Account { identity_names, identity, user } = self.account(providers, name);
        if self.withheld_users.contains(&user)
            || identity_names.iter().any(|name| self.removed_identities.contains(name))
        {
            return false;
        }
        let is_revived = if exists_here { self.revived.passwords } else { self.revived.users };
        if is_revived {
            return true;
        }
        let has_new_identity = !exists_here && identity.is_some_and(|identity| !self.history.was_here(identity));
        let has_retired_passwords =
            identity_names.iter().any(|name| self.here.contains_key(&(Kind::RetiredPasswords, name.clone())));
        (!file_was_here || has_new_identity) && !has_retired_passwords
    }

    /// Whether an account that the source's file lacks must be deleted here.
    ///
    /// A new cluster may have been given an old file. An unused line in it would log in as someone whom the source has
    /// removed.
    pub fn must_drop_account(&self, providers: &[String], name: &str, file_was_here: bool) -> bool {
        let Account { identity_names, identity, user } = self.account(providers, name);
        let is_known_to_source = identity.is_some() || find_live::<RemovedUser>(self.given, &user).is_some();
        let is_unused_here = identity_names.iter().all(|name| find_live::<Identity>(self.here, name).is_none());
        !file_was_here && is_known_to_source && is_unused_here
    }

    /// Keeps the accounts that stay out from joining Groups, because a person can be removed by deleting only their line.
    pub fn record_withheld_accounts(&mut self, providers: &[String], accounts: &BTreeSet<String>) {
        for name in accounts {
            let Account { identity_names, user, .. } = self.account(providers, name);
            let has_another_identity = find_live::<User>(self.here, &user)
                .is_some_and(|holder| holder.identities.iter().any(|identity| !identity_names.contains(identity)));
            if !has_another_identity {
                self.withheld_members.insert(user);
            }
        }
    }

    /// Records the accounts that keep the password that they have here, which is not the source's.
    pub fn record_kept_passwords(&mut self, providers: &[String], accounts: &BTreeSet<String>) {
        if self.revived.users {
            return;
        }
        for name in accounts {
            // If the source has no User whose UID could be compared, the account here may be another person's.
            let user = self.account(providers, name).user;
            if find_live::<User>(self.given, &user).is_none() {
                self.withheld_members.insert(user);
            }
        }
    }

    /// Marks for deletion the records that would refuse the accounts which are about to be written.
    pub fn record_imported_accounts(&mut self, providers: &[String], accounts: &BTreeSet<String>) {
        for name in accounts {
            let Account { identity_names, user, .. } = self.account(providers, name);
            self.obsolete.extend(identity_names.into_iter().map(|identity| (Kind::RetiredPasswords, identity)));
            self.obsolete.insert((Kind::RemovedUser, user));
        }
    }
}

/// Returns an object, unless it is missing, revoked or being deleted.
pub(super) fn find_live<'a, T: Resource>(entries: &'a Entries, name: &str) -> Option<&'a Arc<T>> {
    let entry = entries.get(&(T::KIND, name.to_owned()))?;
    if entry.tombstone || !entry.object.meta().is_live() {
        return None;
    }
    T::within(&entry.object)
}

fn all<'a, T: Resource + 'a>(entries: &'a Entries) -> impl Iterator<Item = &'a Arc<T>> {
    entries.values().filter_map(|entry| T::within(&entry.object))
}

/// A User that was written by hand has no UID, and is taken for the User of the same name here.
fn is_same_user(given: &User, here: &User) -> bool {
    given.metadata.uid.is_empty() || given.metadata.uid == here.metadata.uid
}

pub(super) fn share_an_identity(left: &[String], right: &[String]) -> bool {
    left.iter().any(|identity| right.contains(identity))
}
