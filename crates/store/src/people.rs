//! What the index knows of a person's name and password.

use crate::Index;
use portcullis_api::private::{RemovalCause, RemovedUser, RetiredPasswords};
use portcullis_api::user::User;

impl Index {
    /// Whether an admin has removed the holder of this name, and has not released it.
    pub fn is_removed(&self, user: &str) -> bool {
        self.live::<RemovedUser>(user).is_some_and(|removed| removed.cause == RemovalCause::Removed)
    }

    /// Whether a command has replaced or removed this password, whatever the bundle in force says.
    pub fn is_retired(&self, identity: &str, password: &str) -> bool {
        let retired = self.live::<RetiredPasswords>(identity);
        retired.is_some_and(|retired| retired.fingerprints.iter().any(|listed| listed == password))
    }

    /// The Identities of whoever goes, or last went, by this name.
    pub fn identities_called(&self, name: &str) -> Vec<String> {
        let mut identities = match self.live::<User>(name) {
            Some(user) => user.identities.clone(),
            None => self.live::<RemovedUser>(name).map(|removed| removed.identities.clone()).unwrap_or_default(),
        };
        identities.extend(self.identities_by_alias.get(name).into_iter().flatten().cloned());
        identities
    }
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
        assert_eq!(index.identities_called("alice"), ["file:alice", "corp:1"]);
        index.take(Kind::Identity, "corp:1");
        assert_eq!(index.identities_called("alice"), ["file:alice"]);
        assert!(index.identities_by_alias.is_empty());
    }
}
