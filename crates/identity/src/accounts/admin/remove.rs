//! `portcullis user remove`.
//!
//! Its first write reserves the name, which by itself ends the person's tokens and logins at every replica. The rest
//! takes away what the name is bound to, and a second run finishes whatever the first did not.

use super::cluster::{AccountFile, Admin, AdminCluster};
use super::error::CommandError;
use super::passwords;
use super::person::{Person, accounts_of, identify};
use super::rights::is_group_of;
use crate::accounts::user_names::reservation;
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::{Group, User};
use portcullis_api::{Kind, Object};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Replicas get this long to delete the tokens before we do, because only they can write that to the audit log.
const REPLICA_HEAD_START: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The Identities go last, because a second run finds the person by them.
const DELETION_ORDER: [Kind; 6] = [
    Kind::OAuthAccessToken,
    Kind::OAuthAuthorizeToken,
    Kind::OAuthClientAuthorization,
    Kind::User,
    Kind::UserState,
    Kind::Identity,
];

/// What is taken away from a person, or would be in a dry run.
pub struct Removal<'a, C: AdminCluster> {
    admin: &'a Admin<C>,
    pub person: Person,
    /// Each password file that has a line for the person, with the account's name.
    pub accounts: Vec<(&'a C::File, String)>,
    pub bindings: Vec<C::Binding>,
    objects: Vec<Object>,
}

impl<'a, C: AdminCluster> Removal<'a, C> {
    /// Finds the person whom `name` means, and their accounts. `files` are all of the cluster's. This writes nothing.
    pub async fn of(
        admin: &'a Admin<C>,
        files: &'a [C::File],
        name: &str,
        chosen_provider: Option<&str>,
    ) -> Result<Self, CommandError> {
        let person = identify(admin, files, name, chosen_provider).await?;
        let mut accounts = Vec::new();
        for (provider, account) in accounts_of(&person.identities) {
            if let Some(file) = files.iter().find(|file| file.provider() == provider)
                && file.has_line(&account).await?
            {
                accounts.push((file, account));
            }
        }
        Ok(Self { admin, person, accounts, bindings: Vec::new(), objects: Vec::new() })
    }

    /// Finds the person's records and role bindings, and writes nothing.
    pub async fn dry_run(&mut self) -> Result<(), CommandError> {
        let Admin { cluster, records } = self.admin;
        self.objects = records.find(|object| self.affects(object)).await?;
        self.bindings.clear();
        if let Some(user) = &self.person.user {
            self.bindings = cluster.bindings_of_user(user).await?;
        } else {
            // The user name is someone else's, so only what `user add` granted to this account is taken away.
            for identity in &self.person.identities {
                self.bindings.extend(cluster.bindings_created_for(identity).await?);
            }
        }
        Ok(())
    }

    pub async fn run(&mut self) -> Result<(), CommandError> {
        let found = self.dry_run().await;
        // The person is locked out even if their rights could not be listed.
        self.lock_out().await?;
        found?;
        self.delete_everything().await
    }

    /// The records of this kind that go. A Group stays, and only loses the person.
    pub fn objects_of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind() == kind)
    }

    fn affects(&self, object: &Object) -> bool {
        let Person { user, identities } = &self.person;
        if let Object::Identity(identity) = object {
            return identities.contains(&identity.metadata.name) || user.as_ref() == Some(&identity.user.name);
        }
        let Some(user) = user else { return false };
        match object {
            Object::User(_) | Object::UserState(_) => object.name() == user,
            Object::Group(_) => is_group_of(object, user),
            _ => object.parties().is_some_and(|parties| parties.user == user),
        }
    }

    /// Reserves the name, and retires the passwords. These are the first writes of [`Self::run`].
    pub async fn lock_out(&self) -> Result<(), CommandError> {
        let records = &self.admin.records;
        if let Some(user) = &self.person.user {
            let uid = records.get::<User>(user).await?.map(|user| user.metadata.uid);
            records.put(user, |earlier| self.reserve(user, uid.as_deref(), earlier)).await?;
        }
        for (file, account) in &self.accounts {
            let fingerprints = passwords::fingerprints(*file, account).await?;
            passwords::retire(records, &file.identity_name(account), &fingerprints).await?;
        }
        Ok(())
    }

    /// This replaces any earlier reservation, because none is stricter. `uid` is `None` if the User is already gone.
    fn reserve(&self, user: &str, uid: Option<&str>, earlier: Option<RemovedUser>) -> RemovedUser {
        let earlier_uid = earlier.as_ref().map_or("", |earlier| &earlier.user_uid);
        let new = reservation(user, RemovalCause::Removed, uid.unwrap_or(earlier_uid), &self.person.identities);
        match earlier {
            Some(earlier) => RemovedUser { metadata: earlier.metadata, ..new },
            None => new,
        }
    }

    async fn delete_everything(&self) -> Result<(), CommandError> {
        let Admin { cluster, records } = self.admin;
        let user = self.person.user.as_deref();
        for (file, account) in &self.accounts {
            file.remove_line(account).await?;
        }
        for binding in &self.bindings {
            cluster.remove_subject(binding, user).await?;
        }
        let leave = |stored: Option<Group>| {
            let mut group = stored?;
            group.users.retain(|member| Some(member.as_str()) != user);
            Some(group)
        };
        for group in self.objects_of(Kind::Group) {
            records.edit(group.name(), leave).await?;
        }
        let started = Instant::now();
        for token in self.objects_of(Kind::OAuthAccessToken) {
            while started.elapsed() < REPLICA_HEAD_START && records.may_exist(token).await {
                sleep(POLL_INTERVAL).await;
            }
        }
        for kind in DELETION_ORDER {
            for object in self.objects_of(kind) {
                records.delete(object).await?;
            }
        }
        Ok(())
    }
}
