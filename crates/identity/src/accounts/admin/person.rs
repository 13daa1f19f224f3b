//! Whom a name on the command line means.

use super::cluster::{AccountFile, Admin, AdminCluster};
use super::error::CommandError;
use super::records::AdminRecords;
use crate::accounts::user_names::claimant_in_file;
use portcullis_api::names::{self, decode_account, encode_account};
use portcullis_api::private::{RemovedUser, RetiredPasswords};
use portcullis_api::user::{Identity, User};

pub struct Person {
    /// This is `None` for an account whose user name belongs to someone else.
    pub user: Option<String>,
    pub identities: Vec<String>,
}

impl Person {
    /// Returns the owner of the account whose Identity is `identity`, given the `holder` of its user name. The holder is
    /// someone else if they have only other Identities, or if `is_claimed` by an account that has not logged in yet.
    fn owning(identity: String, holder: Self, is_claimed: bool) -> Self {
        if holder.identities.contains(&identity) {
            return holder;
        }
        let is_namesake = !holder.identities.is_empty() || is_claimed;
        Self { user: if is_namesake { None } else { holder.user }, identities: vec![identity] }
    }

    /// The provider of each of the person's Identities.
    pub fn providers(&self) -> impl Iterator<Item = &str> {
        accounts_of(&self.identities).map(|(provider, _)| provider)
    }
}

/// A name that cannot be a user name is read as an account's name, and encoded as a login would encode it.
pub fn user_name_for(typed: &str) -> String {
    if names::user(typed).is_ok() { typed.to_owned() } else { encode_account(typed) }
}

/// Returns the provider and the account of each Identity name.
pub(super) fn accounts_of(identities: &[String]) -> impl Iterator<Item = (&str, String)> {
    let parts = identities.iter().filter_map(|identity| identity.split_once(':'));
    parts.map(|(provider, account)| (provider, decode_account(account).into_owned()))
}

/// Reads `name` as an account in a password file if there is one, and otherwise as a User of any provider.
pub(super) async fn identify<C: AdminCluster>(
    admin: &Admin<C>,
    files: &[C::File],
    name: &str,
    chosen_provider: Option<&str>,
) -> Result<Person, CommandError> {
    let is_chosen = |file: &&C::File| chosen_provider.is_none_or(|chosen| file.provider() == chosen);
    let mut with_account = Vec::new();
    for file in files.iter().filter(is_chosen) {
        if file.has_line(name).await? {
            with_account.push(file);
        }
    }
    if with_account.is_empty() {
        for file in files.iter().filter(is_chosen) {
            if has_leftovers(admin, &file.identity_name(name)).await? {
                with_account.push(file);
            }
        }
    }
    match with_account[..] {
        [file] => owner_of_account(admin, file, name).await,
        [] => user_named(&admin.records, name, chosen_provider).await,
        _ => {
            let providers = with_account.iter().map(|file| file.provider().to_owned()).collect();
            Err(CommandError::Ambiguous { account: name.to_owned(), providers })
        }
    }
}

/// Returns whether anything is left of an account whose line is gone. Without this check, a second run could mistake
/// the name for another provider's User.
async fn has_leftovers<C: AdminCluster>(admin: &Admin<C>, identity: &str) -> Result<bool, CommandError> {
    Ok(admin.records.get::<Identity>(identity).await?.is_some()
        || admin.records.get::<RetiredPasswords>(identity).await?.is_some()
        || !admin.cluster.bindings_created_for(identity).await?.is_empty())
}

async fn owner_of_account<C: AdminCluster>(
    admin: &Admin<C>,
    file: &C::File,
    account: &str,
) -> Result<Person, CommandError> {
    let identity = file.identity_name(account);
    let user = mapped_name(&admin.records, &identity).await?.unwrap_or_else(|| encode_account(account));
    let holder = holder_of_name(&admin.records, &user).await?;
    let mut is_claimed = false;
    if holder.identities.is_empty() {
        // As at a login, the name belongs to the first file that has it.
        let files = admin.cluster.password_files().await?;
        let earlier_files = files.iter().take_while(|other| other.provider() != file.provider());
        is_claimed = account_awaiting(&admin.records, &user, earlier_files).await?.is_some();
    }
    Ok(Person::owning(identity, holder, is_claimed))
}

async fn user_named(records: &AdminRecords, name: &str, chosen_provider: Option<&str>) -> Result<Person, CommandError> {
    let user = user_name_for(name);
    let exists = records.get::<User>(&user).await?.is_some() || records.get::<RemovedUser>(&user).await?.is_some();
    let person = holder_of_name(records, &user).await?;
    if let Some(chosen) = chosen_provider {
        let prefix = format!("{chosen}:");
        if !person.identities.iter().any(|identity| identity.starts_with(&prefix)) {
            return Err(CommandError::NoSuchAccount { provider: chosen.to_owned(), account: name.to_owned() });
        }
    } else if !exists {
        return Err(CommandError::NoSuchPerson { name: name.to_owned() });
    }
    Ok(person)
}

/// Returns the holder of a user name, or else its last holder.
async fn holder_of_name(records: &AdminRecords, user: &str) -> Result<Person, CommandError> {
    let listed = match records.get::<User>(user).await? {
        Some(user) => user.identities,
        None => records.get::<RemovedUser>(user).await?.unwrap_or_default().identities,
    };
    let mut identities = Vec::new();
    for identity in listed {
        // A login needs both ends of a link. A removal must also find what is half made or half deleted, so an Identity
        // that is listed stops being the holder's only once it is mapped to another User.
        if mapped_name(records, &identity).await?.is_none_or(|mapped| mapped == user) {
            identities.push(identity);
        }
    }
    Ok(Person { user: Some(user.to_owned()), identities })
}

/// Returns the name of the User that an Identity is mapped to, if it exists and is mapped.
async fn mapped_name(records: &AdminRecords, identity: &str) -> Result<Option<String>, CommandError> {
    let stored = records.get::<Identity>(identity).await?;
    Ok(stored.map(|identity| identity.user.name).filter(|name| !name.is_empty()))
}

/// Returns the Identity of an account in one of `files` that has yet to log in as `user`.
pub(super) async fn account_awaiting<'a>(
    records: &AdminRecords,
    user: &str,
    files: impl Iterator<Item = &'a (impl AccountFile + 'a)>,
) -> Result<Option<String>, CommandError> {
    for file in files {
        let accounts = file.accounts().await?;
        if let Some(identity) = claimant_in_file(file.provider(), user, |account| accounts.has(account))
            && records.get::<Identity>(&identity).await?.is_none()
        {
            return Ok(Some(identity));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_an_account_spares_a_user_who_only_has_its_name() {
        let removed_user = |identities: &[&str], is_claimed| {
            let identities = identities.iter().map(ToString::to_string).collect();
            let holder = Person { user: Some("alice".to_owned()), identities };
            Person::owning("htpasswd:alice".to_owned(), holder, is_claimed).user
        };
        assert!(removed_user(&["ldap:1", "htpasswd:alice"], false).is_some());
        assert!(removed_user(&[], false).is_some());
        assert!(removed_user(&["ldap:1"], false).is_none());
        assert!(removed_user(&[], true).is_none());
    }
}
