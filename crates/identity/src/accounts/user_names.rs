//! Who holds a user name, and who may get it. Logins and the admin commands both ask here.
//!
//! These functions read nothing themselves, because a login reads a replica's index and a command reads the records.

use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{decode_account, encode_account};
use portcullis_api::private::{RemovalCause, RemovedUser};
use portcullis_api::provider::MappingMethod;
use portcullis_api::user::{Identity, User};

pub const MAX_GENERATED_NAMES: usize = 100;

/// The name of an account's Identity.
pub(super) fn identity_of(provider: &str, account: &str) -> String {
    Identity::name_for(provider, &encode_account(account))
}

/// The user names that a new account tries in turn. Only `generate` goes on from `alice` to `alice2`, and so on.
pub(super) fn candidate_names(method: MappingMethod, wanted: &str) -> Vec<String> {
    let mut names = vec![wanted.to_owned()];
    if method == MappingMethod::Generate {
        names.extend((2..=MAX_GENERATED_NAMES).map(|number| format!("{wanted}{number}")));
    }
    names
}

/// Whether a new account joins a User who already logs in with another Identity.
pub(super) fn shares_users(method: MappingMethod) -> bool {
    method == MappingMethod::Add
}

/// A link counts only if both ends agree on it: the Identity has the User's UID, and the User lists the Identity.
pub(super) fn is_linked(identity: &Identity, user: &User) -> bool {
    identity.user.uid == user.metadata.uid && user.identities.contains(&identity.metadata.name)
}

/// A name in a password file belongs to that file's account, even before its first login.
///
/// If the file of `provider` has an account that asks for the name `user`, this returns the name of its Identity. The
/// account is still to log in for as long as that Identity does not exist.
pub(super) fn claimant_in_file(provider: &str, user: &str, has_account: impl FnOnce(&str) -> bool) -> Option<String> {
    let account = decode_account(user);
    has_account(&account).then(|| identity_of(provider, &account))
}

/// Whether the next holder of a name would inherit anything. `groups` are the Groups that list the name.
pub(super) fn carries_rights(groups: &[String], is_in_role_binding: bool) -> bool {
    !groups.is_empty() || is_in_role_binding
}

/// The record that reserves a name. `user_uid` is empty if its holder has no User.
pub(super) fn reservation(name: &str, cause: RemovalCause, user_uid: &str, identities: &[String]) -> RemovedUser {
    RemovedUser {
        metadata: ObjectMeta::named(name),
        cause,
        user_uid: user_uid.to_owned(),
        identities: identities.to_vec(),
        password: String::new(),
    }
}

/// Whether `user` is the very User that held the name when it was reserved.
pub(super) fn is_last_holders_user(reservation: &RemovedUser, user: &User) -> bool {
    reservation.user_uid == user.metadata.uid
}
