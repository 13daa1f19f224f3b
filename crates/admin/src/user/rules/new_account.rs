//! Which User a new account logs in as, and what it may take over from the last holder of that name.

use portcullis_api::meta::{ObjectMeta, ObjectReference};
use portcullis_api::names::encode_account;
use portcullis_api::private::RemovedUser;
use portcullis_api::user::{Identity, User};

pub(crate) const MAX_GENERATED_NAMES: usize = 100;

/// The User that a new account is to log in as.
pub(crate) struct TargetUser {
    pub name: String,
    /// True if someone has held the name or the account's Identity before.
    pub has_predecessor: bool,
    /// The Identity of an account at another provider that shares the User, and has not logged in yet.
    pub pending_identity: Option<String>,
}

/// Returns the first of a User's `identities` that is not `identity`.
pub(crate) fn other_identity<'a>(identities: &'a [String], identity: &str) -> Option<&'a str> {
    identities.iter().map(String::as_str).find(|other| *other != identity)
}

/// A mapping counts only if the Identity has the User's UID, and the User lists the Identity.
pub(crate) fn is_valid_mapping(identity: &str, mapped: &ObjectReference, user: &User) -> bool {
    user.metadata.uid == mapped.uid && user.identities.iter().any(|listed| listed == identity)
}

/// Returns whether a new account may join a User who also logs in with another Identity.
pub(crate) fn may_share_user(mapping_method: &str, inherit: bool) -> bool {
    inherit || mapping_method == "add"
}

/// Returns the names that mapping method `generate` tries in turn: `alice`, `alice2`, and so on.
pub(crate) fn candidate_names(wanted: &str) -> impl Iterator<Item = String> {
    (1..=MAX_GENERATED_NAMES)
        .map(move |number| if number == 1 { wanted.to_owned() } else { format!("{wanted}{number}") })
}

/// What a mapping method does with a user name that belongs to another Identity.
pub(crate) enum OnTakenName {
    Share,
    TryNextName,
    Refuse,
}

pub(crate) fn on_taken_name(mapping_method: &str) -> OnTakenName {
    match mapping_method {
        "add" => OnTakenName::Share,
        "generate" => OnTakenName::TryNextName,
        _ => OnTakenName::Refuse,
    }
}

/// Returns the User to store for a new account whose Identity is `identity`. If its UID is empty, it needs a new one.
pub(crate) fn user_for(
    target: &TargetUser,
    identity: &str,
    stored: Option<User>,
    reservation: Option<&RemovedUser>,
) -> User {
    let is_shared = |user: &User| other_identity(&user.identities, identity).is_some();
    let was_removed = |user: &User| reservation.is_some_and(|removed| removed.user_uid == user.metadata.uid);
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
pub(crate) fn identity_for(provider: &str, account: &str, user: &ObjectMeta, stored: Option<Identity>) -> Identity {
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
