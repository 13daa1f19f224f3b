//! What the index knows of a person's name and password.

use portcullis_api::private::{RemovalCause, RemovedUser, RetiredPasswords};
use portcullis_api::user::User;
use portcullis_store::Index;

/// Whether this very User exists, and not merely one of the same name.
pub(crate) fn user_exists(index: &Index, name: &str, uid: &str) -> bool {
    index.live::<User>(name).is_some_and(|user| user.metadata.uid == uid)
}

/// Whether an admin has removed the holder of this name, and has not released it.
pub(crate) fn is_removed(index: &Index, user: &str) -> bool {
    index.live::<RemovedUser>(user).is_some_and(|removed| removed.cause == RemovalCause::Removed)
}

/// Whether a command has replaced or removed this password, whatever the bundle in force says.
pub(crate) fn is_retired(index: &Index, identity: &str, fingerprint: &str) -> bool {
    let retired = index.live::<RetiredPasswords>(identity);
    retired.is_some_and(|retired| retired.fingerprints.iter().any(|listed| listed == fingerprint))
}

/// The Identities of whoever goes by this name, or last went by it.
pub(crate) fn identities_called(index: &Index, name: &str) -> Vec<String> {
    let mut identities = match index.live::<User>(name) {
        Some(user) => user.identities.clone(),
        None => index.live::<RemovedUser>(name).map(|removed| removed.identities.clone()).unwrap_or_default(),
    };
    identities.extend(index.identities_with_alias(name).cloned());
    identities
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_api::Kind;
    use serde_json::json;

    #[test]
    fn a_name_leads_to_its_users_identities_and_to_those_that_asked_for_it() {
        let mut index = Index::default();
        index.put(Kind::User, json!({"metadata": {"name": "alice"}, "identities": ["file:alice"]}));
        let extra = json!({"preferred_username": "alice"});
        index.put(Kind::Identity, json!({"metadata": {"name": "corp:1"}, "user": {"name": "alice2"}, "extra": extra}));
        assert_eq!(identities_called(&index, "alice"), ["file:alice", "corp:1"]);
        index.delete(Kind::Identity, "corp:1");
        assert_eq!(identities_called(&index, "alice"), ["file:alice"]);
    }
}
