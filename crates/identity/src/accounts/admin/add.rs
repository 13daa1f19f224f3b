//! `portcullis user add`: which User a new account logs in as, and what it may take over from that name's last holder.
//!
//! The User and the Identity are written before the password, so the account never exists without them.

use super::cluster::{AccountFile, Admin, AdminCluster};
use super::error::CommandError;
use super::passwords;
use super::person::account_awaiting;
use super::rights::rights_of;
use crate::accounts::user_names::{candidate_names, is_last_holders_user, is_linked, shares_users};
use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::names::{self, encode_account};
use portcullis_api::private::RemovedUser;
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};
use portcullis_api::user_state::UserState;
use portcullis_api::{Resource, Secret};
use portcullis_providers::htpasswd::PasswordFile;

pub struct NewAccount<'a, C: AdminCluster> {
    admin: &'a Admin<C>,
    file: &'a C::File,
    name: &'a str,
    identity: String,
    /// An earlier run has written the line, and stopped before it added the provider.
    is_resumed: bool,
}

/// The User that a new account is to log in as.
#[derive(Debug)]
pub struct TargetUser {
    pub name: String,
    /// True if someone has held the name or the account's Identity before.
    has_predecessor: bool,
    /// The Identity of an account at another provider that shares the User, and has not logged in yet.
    pending_identity: Option<String>,
}

impl<'a, C: AdminCluster> NewAccount<'a, C> {
    pub async fn new(admin: &'a Admin<C>, file: &'a C::File, name: &'a str) -> Result<Self, CommandError> {
        let identity = file.identity_name(name);
        let is_resumed = !file.is_configured()
            && file.has_line(name).await?
            && admin.records.get::<Identity>(&identity).await?.is_some();
        Ok(Self { admin, file, name, identity, is_resumed })
    }

    /// Writes nothing. Fails if the account exists, or if without `inherit` it would get someone else's User or rights.
    pub async fn choose_user(&self, inherit: bool) -> Result<TargetUser, CommandError> {
        self.require_absent(&self.file.accounts().await?)?;
        let user = self.target_user(inherit).await?;
        if user.has_predecessor
            && !inherit
            && let Some(rights) = rights_of(self.admin, &user.name).await?
        {
            return Err(CommandError::AccountWouldInherit(rights));
        }
        Ok(user)
    }

    /// Creates the account, and releases its user name if that is reserved.
    ///
    /// `old_fingerprint` is that of an earlier account of this name whose password is still in force.
    pub async fn write(
        &self,
        target: &TargetUser,
        hash: &Secret,
        old_fingerprint: Option<String>,
    ) -> Result<(), CommandError> {
        let records = &self.admin.records;
        passwords::retire(records, &self.identity, old_fingerprint.as_slice()).await?;
        let reservation = records.get::<RemovedUser>(&target.name).await?;
        let new_user = |stored| user_for(target, &self.identity, stored, reservation.as_ref());
        let user = records.put(&target.name, new_user).await?;
        // The last holder's factors and suspension go with them. A User that is shared is still the same person's.
        let is_shared = User::within(&user).is_some_and(|user| user.identities.len() > 1);
        let unless_left_over =
            |state: Option<UserState>| state.filter(|it| is_shared || it.user_uid == user.meta().uid);
        records.edit(&target.name, unless_left_over).await?;
        let new_identity = |stored| identity_for(self.file.provider(), self.name, user.meta(), stored);
        records.put(&self.identity, new_identity).await?;
        if let Some(reservation) = reservation {
            records.delete(&reservation.into()).await?;
        }
        self.file.set_hash(self.name, hash, |accounts| self.require_absent(accounts)).await
    }

    fn require_absent(&self, accounts: &PasswordFile) -> Result<(), CommandError> {
        if accounts.has(self.name) && !self.is_resumed {
            return Err(CommandError::AccountExists { account: self.name.to_owned(), location: self.file.location() });
        }
        Ok(())
    }

    /// An Identity that is left from an earlier account decides the User. Otherwise the account's name does.
    async fn target_user(&self, inherit: bool) -> Result<TargetUser, CommandError> {
        let records = &self.admin.records;
        let earlier = records.get::<Identity>(&self.identity).await?.unwrap_or_default();
        if !earlier.user.name.is_empty()
            && let Some(user) = records.get::<User>(&earlier.user.name).await?
            && is_linked(&earlier, &user)
        {
            let may_share = inherit || shares_users(self.file.mapping_method());
            if !may_share && let Some(other) = other_identity(&user.identities, &self.identity) {
                return Err(CommandError::UserIsShared {
                    identity: self.identity.clone(),
                    user: user.metadata.name,
                    other_identity: other.to_owned(),
                });
            }
            return Ok(TargetUser { name: user.metadata.name, has_predecessor: true, pending_identity: None });
        }
        let mut target = self.target_user_by_name().await?;
        let is_reserved = records.get::<RemovedUser>(&target.name).await?.is_some();
        if is_reserved || earlier.user.name == target.name {
            target.has_predecessor = true;
        }
        Ok(target)
    }

    /// Chooses the User as the provider's mapping method would at a first login, but with an admin's authority.
    ///
    /// So `lookup` acts as `claim` does, since this is the admin making the mapping. And a reserved name is not refused
    /// or passed over, since adding an account is how an admin gives it to someone new.
    async fn target_user_by_name(&self) -> Result<TargetUser, CommandError> {
        let method = self.file.mapping_method();
        let wanted = encode_account(self.name);
        names::user(&wanted).map_err(|rule| CommandError::InvalidName { rule })?;
        for name in candidate_names(method, &wanted) {
            let identities = self.admin.records.get::<User>(&name).await?.unwrap_or_default().identities;
            let mut pending_identity = None;
            if identities.is_empty() {
                // Later files count too, because a new line must not take the name from an account that was there first.
                let files = self.admin.cluster.password_files().await?;
                let other_files = files.iter().filter(|other| other.provider() != self.file.provider());
                pending_identity = account_awaiting(&self.admin.records, &name, other_files).await?;
            }
            if let Some(owner) = other_identity(&identities, &self.identity).or(pending_identity.as_deref())
                && !shares_users(method)
            {
                if method == MappingMethod::Generate {
                    continue;
                }
                return Err(CommandError::NameTaken { user: name, owner: owner.to_owned() });
            }
            let has_predecessor = identities.contains(&self.identity);
            return Ok(TargetUser { name, has_predecessor, pending_identity });
        }
        Err(CommandError::NoFreeName { wanted })
    }
}

/// Returns the first of a User's `identities` that is not `identity`.
fn other_identity<'a>(identities: &'a [String], identity: &str) -> Option<&'a str> {
    identities.iter().map(String::as_str).find(|other| *other != identity)
}

/// Returns the User to store for a new account whose Identity is `identity`. If its UID is empty, it needs a new one.
fn user_for(target: &TargetUser, identity: &str, stored: Option<User>, reservation: Option<&RemovedUser>) -> User {
    let is_shared = |user: &User| other_identity(&user.identities, identity).is_some();
    let was_removed = |user: &User| reservation.is_some_and(|removed| is_last_holders_user(removed, user));
    let mut user = match stored {
        Some(user) if user.metadata.is_live() && (is_shared(&user) || !was_removed(&user)) => user,
        _ => User { metadata: ObjectMeta::named(&target.name), ..User::default() },
    };
    // A new UID ends any tokens and consents that are left, and shows applications that this is another person.
    if target.has_predecessor && !is_shared(&user) {
        user.metadata.uid.clear();
    }
    for name in target.pending_identity.as_deref().into_iter().chain([identity]) {
        if !user.identities.iter().any(|listed| listed == name) {
            user.identities.push(name.to_owned());
        }
    }
    user
}

/// Returns the Identity to store for a new account. Of an earlier one, only the metadata is kept.
fn identity_for(provider: &str, account: &str, user: &ObjectMeta, stored: Option<Identity>) -> Identity {
    let provider_user_name = encode_account(account);
    let metadata = match stored {
        Some(stored) if stored.metadata.is_live() => stored.metadata,
        _ => ObjectMeta::named(Identity::name_for(provider, &provider_user_name)),
    };
    Identity {
        metadata,
        provider_name: provider.to_owned(),
        provider_user_name,
        user: ObjectReference::to(user),
        ..Identity::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_successor_gets_a_new_uid_unless_the_user_is_shared() {
        let uid_after_adding = |has_predecessor, identities: &[&str]| {
            let mut stored = User { metadata: ObjectMeta::named("alice"), ..User::default() };
            stored.metadata.uid = "old".to_owned();
            stored.identities = identities.iter().map(ToString::to_string).collect();
            let target = TargetUser { name: "alice".to_owned(), has_predecessor, pending_identity: None };
            user_for(&target, "htpasswd:alice", Some(stored), None).metadata.uid
        };
        assert_eq!(uid_after_adding(true, &["htpasswd:alice"]), "");
        assert_eq!(uid_after_adding(true, &["htpasswd:alice", "ldap:1"]), "old");
        assert_eq!(uid_after_adding(false, &[]), "old");
    }
}
