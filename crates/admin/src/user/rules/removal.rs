//! Whom a removal means, what it deletes, and what it reserves.

use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, decode_account, encode_account};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::user::{Group, Identity};
use portcullis_api::{Kind, Object};

/// The Identities go last, because a second run finds the person by them.
pub(crate) const DELETION_ORDER: [Kind; 5] =
    [Kind::OAuthAccessToken, Kind::OAuthAuthorizeToken, Kind::OAuthClientAuthorization, Kind::User, Kind::Identity];

/// The person whom a name on the command line means.
pub(crate) struct Person {
    /// This is `None` for an account whose user name belongs to someone else.
    pub user: Option<String>,
    pub identities: Vec<String>,
}

impl Person {
    /// Returns the owner of the account whose Identity is `identity`, given the `holder` of its user name. The holder is
    /// someone else if they have only other Identities, or if `is_claimed` by an account that has not logged in yet.
    pub fn owning(identity: String, holder: Self, is_claimed: bool) -> Self {
        if holder.identities.contains(&identity) {
            return holder;
        }
        let is_namesake = !holder.identities.is_empty() || is_claimed;
        Self { user: if is_namesake { None } else { holder.user }, identities: vec![identity] }
    }

    /// Returns whether a removal deletes `object`, or for a Group, takes this person out of it.
    pub fn is_affected(&self, object: &Object) -> bool {
        if let Object::Identity(identity) = object {
            return self.identities.contains(&identity.metadata.name)
                || self.user.as_ref() == Some(&identity.user.name);
        }
        let Some(user) = &self.user else { return false };
        match object {
            Object::User(_) => object.name() == user,
            Object::Group(_) => is_group_of(object, user),
            _ => object.parties().is_some_and(|parties| parties.user == user),
        }
    }

    pub fn leave(&self, mut group: Group) -> Group {
        group.users.retain(|member| Some(member) != self.user.as_ref());
        group
    }
}

/// A name that cannot be a user name is read as an account's name, and encoded as a login would encode it.
pub(crate) fn user_name_for(typed: &str) -> String {
    if names::user(typed).is_ok() { typed.to_owned() } else { encode_account(typed) }
}

/// Returns the provider and the account of each Identity name.
pub(crate) fn accounts_of(identities: &[String]) -> impl Iterator<Item = (&str, String)> {
    let parts = identities.iter().filter_map(|identity| identity.split_once(':'));
    parts.map(|(provider, account)| (provider, decode_account(account).into_owned()))
}

/// Returns the name of the User that an Identity is mapped to, if it exists and is mapped.
pub(crate) fn mapped_user(identity: Option<&Identity>) -> Option<&str> {
    identity.map(|identity| identity.user.name.as_str()).filter(|name| !name.is_empty())
}

/// An Identity that a User lists stops being theirs once it is mapped to another User.
pub(crate) fn still_belongs_to(identity: Option<&Identity>, user: &str) -> bool {
    mapped_user(identity).is_none_or(|mapped| mapped == user)
}

pub(crate) fn is_group_of(object: &Object, user: &str) -> bool {
    matches!(object, Object::Group(group) if group.users.iter().any(|member| member == user))
}

/// Returns the record that reserves a removed person's name. `uid` is `None` if their User is already gone.
pub(crate) fn reservation(
    user: &str,
    uid: Option<&str>,
    identities: &[String],
    earlier: Option<RemovedUser>,
) -> RemovedUser {
    let earlier = earlier.unwrap_or_else(|| RemovedUser { metadata: ObjectMeta::named(user), ..Default::default() });
    RemovedUser {
        metadata: earlier.metadata,
        cause: RemovalCause::Removed,
        user_uid: uid.map_or(earlier.user_uid, str::to_owned),
        identities: identities.to_vec(),
        password: String::new(),
    }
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
