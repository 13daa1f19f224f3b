//! What has been taken away in this cluster, and so must not come back with an import. No I/O.

use super::Revive;
use super::cargo::{self, Entries};
use super::history::History;
use super::passwords::{self, Merged};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::{Identity, User};
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::transfer::Entry;
use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) const REMOVED: &str = "it was removed here (--revive users brings it back)";
pub(super) const REVOKED: &str = "it was revoked here (--revive tokens brings it back)";
pub(super) const NAME_TAKEN: &str = "its user was removed here, and someone else has the name now";

pub(super) struct Removals<'a> {
    given: &'a Entries,
    here: &'a Entries,
    pub history: &'a History,
    revive: &'a [Revive],
    /// The names of the source's people who stay out.
    people: BTreeSet<String>,
    /// Those of them whose name belongs to someone else here. No flag brings them back.
    succeeded: BTreeSet<String>,
    /// The names that the source's Groups must not add, beside those.
    non_members: BTreeSet<String>,
    /// Records here that must go before anything is written.
    obsolete: BTreeSet<(Kind, String)>,
}

fn find<'a, T: Resource>(entries: &'a Entries, name: &str) -> Option<&'a Arc<T>> {
    let entry = entries.get(&(T::KIND, name.to_owned()))?;
    T::within(&entry.object).filter(|_| entry.object.meta().is_live() && !entry.tombstone)
}

fn all<'a, T: Resource + 'a>(entries: &'a Entries) -> impl Iterator<Item = (&'a Object, &'a Arc<T>)> {
    entries.values().filter_map(|entry| Some((&entry.object, T::within(&entry.object)?)))
}

/// One that was written by hand has no UID.
fn is_same_user(theirs: &User, ours: &User) -> bool {
    theirs.metadata.uid.is_empty() || theirs.metadata.uid == ours.metadata.uid
}

fn share_an_identity(left: &[String], right: &[String]) -> bool {
    left.iter().any(|identity| right.contains(identity))
}

impl<'a> Removals<'a> {
    pub fn find(given: &'a Entries, here: &'a Entries, history: &'a History, revive: &'a [Revive]) -> Self {
        let mut removals = Self {
            given,
            here,
            history,
            revive,
            people: BTreeSet::new(),
            succeeded: BTreeSet::new(),
            non_members: BTreeSet::new(),
            obsolete: BTreeSet::new(),
        };
        if !removals.revives(Revive::Users) {
            removals.people.extend(all::<RemovedUser>(here).map(|(object, _)| object.name().to_owned()));
        }
        for (object, user) in all::<User>(given) {
            removals.judge_user(user, history.was_here(object));
        }
        if !removals.revives(Revive::Tokens) {
            removals.find_orphans();
        }
        removals
    }

    fn revives(&self, what: Revive) -> bool {
        self.revive.contains(&what)
    }

    fn judge_user(&mut self, user: &User, was_here: bool) {
        let name = &user.metadata.name;
        let holder = find::<User>(self.here, name);
        if was_here && holder.is_some_and(|holder| !is_same_user(user, holder)) {
            self.people.insert(name.clone());
            self.succeeded.insert(name.clone());
            return;
        }
        // An admin deletes the User of someone who logged in early, to make way for the one that moves in.
        let made_way = find::<RemovedUser>(self.here, name).is_some_and(|record| {
            record.cause == RemovalCause::UserDeleted
                && record.user_uid != user.metadata.uid
                && share_an_identity(&record.identities, &user.identities)
        });
        if self.revives(Revive::Users) || (made_way && !was_here) {
            self.people.remove(name);
            self.obsolete.insert((Kind::RemovedUser, name.clone()));
        } else if was_here && holder.is_none() {
            self.people.insert(name.clone());
        }
    }

    /// Tokens outlast their User or client until they are pruned, and would work again once it is back under its UID.
    fn find_orphans(&mut self) {
        let returns = |object: &&Object| match object {
            Object::User(_) => find::<User>(self.here, object.name()).is_none() && !self.people.contains(object.name()),
            Object::OAuthClient(_) => !self.here.get(&cargo::key(object)).is_some_and(|it| it.object.meta().is_live()),
            _ => false,
        };
        let returning = self.given.values().map(|entry| &entry.object).filter(returns);
        let uids: BTreeSet<&str> = returning
            .filter(|object| self.history.was_here(object))
            .map(|object| object.meta().uid.as_str())
            .filter(|uid| !uid.is_empty())
            .collect();
        let is_orphan = |Entry { object, tombstone }: &Entry| {
            let parties = object.parties().filter(|_| !tombstone);
            parties.is_some_and(|parties| uids.contains(parties.user_uid) || uids.contains(object.client_uid()))
        };
        self.obsolete.extend(self.here.iter().filter(|(_, entry)| is_orphan(entry)).map(|(key, _)| key.clone()));
    }

    pub fn obsolete(&self) -> Vec<Object> {
        self.obsolete.iter().filter_map(|key| self.here.get(key)).map(|entry| entry.object.clone()).collect()
    }

    fn why_user_stays_out(&self, name: &str) -> Option<&'static str> {
        self.people.contains(name).then(|| if self.succeeded.contains(name) { NAME_TAKEN } else { REMOVED })
    }

    /// Someone whom the source removed may have logged in here before the import, and is still to be shut out.
    fn is_anothers_here(&self, removed: &RemovedUser) -> bool {
        let is_the_same = |holder: &Arc<User>| {
            removed.cause == RemovalCause::Removed && share_an_identity(&removed.identities, &holder.identities)
        };
        find::<User>(self.here, &removed.metadata.name).is_some_and(|holder| !is_the_same(holder))
    }

    /// Why `object` must not be imported.
    pub fn withholds(&self, object: &Object) -> Option<&'static str> {
        let key = cargo::key(object);
        let stored = self.here.get(&key).filter(|_| !self.obsolete.contains(&key));
        let present = stored.filter(|entry| !entry.tombstone && entry.object.meta().is_live());
        let was_here = self.history.was_here(object);
        match (object, present.map(|entry| &entry.object)) {
            (Object::User(theirs), Some(Object::User(ours))) if is_same_user(theirs, ours) => None,
            (Object::User(_), _) => self.why_user_stays_out(object.name()),
            (Object::Identity(theirs), Some(Object::Identity(ours))) if theirs.user == ours.user => None,
            (Object::Identity(identity), present) => {
                let was_deleted = was_here && present.is_none() && !self.revives(Revive::Users);
                self.why_user_stays_out(&identity.user.name).or(was_deleted.then_some(REMOVED))
            }
            (Object::OAuthAccessToken(_), Some(_)) => None,
            (Object::OAuthClientAuthorization(theirs), Some(Object::OAuthClientAuthorization(ours)))
                if theirs.scopes == ours.scopes && theirs.user_uid == ours.user_uid =>
            {
                None
            }
            (Object::OAuthAccessToken(_) | Object::OAuthClientAuthorization(_), _) => {
                let was_revoked = was_here || stored.is_some_and(|entry| entry.tombstone);
                let stays_revoked = was_revoked && !self.revives(Revive::Tokens);
                self.why_user_stays_out(object.parties()?.user).or(stays_revoked.then_some(REVOKED))
            }
            (Object::OAuthAuthorizeToken(_), None) => was_here.then_some("it may have been spent here"),
            (Object::RemovedUser(removed), None) if self.is_anothers_here(removed) => Some("the name is in use here"),
            (Object::RetiredPasswords(_), None) if find::<Identity>(self.here, object.name()).is_some() => {
                Some("the account is in use here")
            }
            (Object::RemovedUser(_) | Object::RetiredPasswords(_), None) => was_here.then_some("it was lifted here"),
            _ => None,
        }
    }

    /// The User here stays, in place of the source's. Unless they are one person, it gets none of the other's Groups.
    pub fn keep_namesake(&mut self, theirs: &User) {
        let ours = find::<User>(self.here, &theirs.metadata.name);
        if ours
            .is_some_and(|ours| !is_same_user(theirs, ours) && !share_an_identity(&theirs.identities, &ours.identities))
        {
            self.non_members.insert(theirs.metadata.name.clone());
        }
    }

    /// Takes out of `object` its references to what stays out. Returns the members that a Group has lost.
    pub fn trim(&self, object: &mut Object) -> Vec<String> {
        let stored = self.here.get(&cargo::key(object)).map(|entry| &entry.object);
        match object {
            Object::Group(group) => {
                let is_member =
                    |name: &String| matches!(stored, Some(Object::Group(ours)) if ours.users.contains(name));
                let stays_out = |name: &mut String| {
                    (self.people.contains(name) || self.non_members.contains(name)) && !is_member(name)
                };
                Arc::make_mut(group).users.extract_if(.., stays_out).collect()
            }
            Object::User(user) => {
                let is_listed =
                    |name: &String| matches!(stored, Some(Object::User(ours)) if ours.identities.contains(name));
                let is_withheld = |name: &String| {
                    let identity = self.given.get(&(Kind::Identity, name.clone()));
                    identity.is_some_and(|identity| self.withholds(&identity.object).is_some())
                };
                Arc::make_mut(user).identities.retain(|name| is_listed(name) || !is_withheld(name));
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn account<'b>(&'b self, providers: &'b [String], name: &str) -> Account<'b> {
        let encoded = names::encode_account(name);
        let identities: Vec<String> = providers.iter().map(|provider| Identity::name_for(provider, &encoded)).collect();
        let identity = identities.iter().find_map(|name| self.given.get(&(Kind::Identity, name.clone())));
        let identity = identity.map(|entry| &entry.object);
        let user = identity.and_then(Identity::within).map_or(encoded, |identity| identity.user.name.clone());
        Account { identities, identity, user }
    }

    /// Merges the source's password file into the one that `providers` read here.
    pub fn merge_passwords(&self, providers: &[String], theirs: &[u8], ours: Option<&[u8]>, was_here: bool) -> Merged {
        let barred: BTreeSet<&String> = all::<RemovedUser>(self.here)
            .filter(|(object, _)| self.people.contains(object.name()))
            .flat_map(|(_, record)| &record.identities)
            .collect();
        let may_take = |name: &str, replaces: bool| {
            let Account { identities, identity, user } = self.account(providers, name);
            let is_new_here = !was_here || (!replaces && identity.is_some_and(|it| !self.history.was_here(it)));
            let has_retired = identities.iter().any(|it| self.here.contains_key(&(Kind::RetiredPasswords, it.clone())));
            let is_asked_for = self.revives(if replaces { Revive::Passwords } else { Revive::Users });
            let stays_out = self.people.contains(&user) || identities.iter().any(|name| barred.contains(name));
            !stays_out && (is_asked_for || (is_new_here && !has_retired))
        };
        // A new cluster may have been given an old file. Its unused line would log in as someone whom the source removed.
        let must_drop = |name: &str| {
            let Account { identities, identity, user } = self.account(providers, name);
            let is_known_there = identity.is_some() || find::<RemovedUser>(self.given, &user).is_some();
            !was_here && is_known_there && identities.iter().all(|name| find::<Identity>(self.here, name).is_none())
        };
        passwords::merge(theirs, ours, may_take, must_drop)
    }

    /// Takes note of the accounts that stay out, since a person can be removed by their line alone.
    pub fn note_withheld(&mut self, providers: &[String], merged: &Merged) {
        for name in &merged.removed {
            let Account { identities, user, .. } = self.account(providers, name);
            let holder = find::<User>(self.here, &user);
            if holder.is_none_or(|holder| holder.identities.iter().all(|identity| identities.contains(identity))) {
                self.non_members.insert(user);
            }
        }
        if self.revives(Revive::Users) {
            return;
        }
        for name in &merged.changed {
            // With no UID to tell them apart, the account here may be a namesake's.
            let Account { user, .. } = self.account(providers, name);
            if find::<User>(self.given, &user).is_none() {
                self.non_members.insert(user);
            }
        }
    }

    /// Lifts whatever would refuse the lines that are about to be written.
    pub fn note_taken(&mut self, providers: &[String], merged: &Merged) {
        for name in &merged.taken {
            let Account { identities, user, .. } = self.account(providers, name);
            self.obsolete.extend(identities.into_iter().map(|identity| (Kind::RetiredPasswords, identity)));
            self.obsolete.insert((Kind::RemovedUser, user));
        }
    }
}

/// An account in a password file of the source.
struct Account<'a> {
    /// Its Identity's name under each provider that reads the file.
    identities: Vec<String>,
    /// In the source, if it has logged in.
    identity: Option<&'a Object>,
    user: String,
}
