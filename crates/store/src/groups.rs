//! Which provider fills a Group, and which memberships still count.

use crate::Index;
use portcullis_api::names;
use portcullis_api::user::{Group, User};
use portcullis_pki::token::sha256_hex;

const MARK_PREFIX: &str = "oauth.openshift.io/idp.";

/// The annotation of the Groups whose members one provider decides, as OpenShift spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderMark(String);

impl ProviderMark {
    pub const VALUE: &str = "synced";

    pub fn of(provider: &str) -> Self {
        let usual = format!("{MARK_PREFIX}{provider}");
        match names::qualified(&usual) {
            Ok(()) => Self(usual),
            Err(_) => Self(format!("{MARK_PREFIX}{:.32}", sha256_hex(provider.as_bytes()))),
        }
    }

    pub fn key(&self) -> &str {
        &self.0
    }

    pub fn is_on(&self, group: &Group) -> bool {
        group.metadata.annotations.get(&self.0).is_some_and(|value| value == Self::VALUE)
    }
}

/// The keys of the marks that `group` carries.
pub(crate) fn marks_on(group: &Group) -> impl Iterator<Item = &String> {
    let annotations = group.metadata.annotations.iter();
    annotations.filter(|(key, value)| key.starts_with(MARK_PREFIX) && *value == ProviderMark::VALUE).map(|(key, _)| key)
}

impl Index {
    /// A user's groups, less those that came from a provider which is not among `vouching`.
    pub fn groups_in_force(&self, user: &str, vouching: &[ProviderMark]) -> Vec<String> {
        let mut groups = self.groups_of(user);
        if self.has_orphaned_groups(vouching) {
            groups
                .retain(|name| self.live::<Group>(name).is_some_and(|group| !self.has_lapsed(&group, user, vouching)));
        }
        groups
    }

    /// Whether any Group is marked by a provider that is not among `vouching`. Usually none is.
    pub fn has_orphaned_groups(&self, vouching: &[ProviderMark]) -> bool {
        self.groups_by_mark.keys().any(|key| !vouching.iter().any(|mark| mark.key() == key))
    }

    /// A member who has no Identity at the Group's provider was added by an admin, and stays.
    pub fn has_lapsed(&self, group: &Group, member: &str, vouching: &[ProviderMark]) -> bool {
        let Some(user) = self.live::<User>(member) else { return false };
        let providers = user.identities.iter().filter_map(|identity| Some(identity.split_once(':')?.0));
        let sources: Vec<_> = providers.map(ProviderMark::of).filter(|mark| mark.is_on(group)).collect();
        !sources.is_empty() && !sources.iter().any(|mark| vouching.contains(mark))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_api::Kind;
    use serde_json::json;

    #[test]
    fn every_providers_mark_is_a_valid_annotation() {
        assert_eq!(ProviderMark::of("corp").key(), "oauth.openshift.io/idp.corp");
        assert_eq!(names::qualified(ProviderMark::of("Staff & Co").key()), Ok(()));
    }

    #[test]
    fn a_membership_counts_only_while_its_provider_vouches() {
        let mut index = Index::default();
        index.put(Kind::User, json!({"metadata": {"name": "alice"}, "identities": ["file:alice", "corp:1"]}));
        index.put(Kind::User, json!({"metadata": {"name": "bob"}, "identities": ["file:bob"]}));
        let marked = json!({"name": "staff", "annotations": {"oauth.openshift.io/idp.corp": "synced"}});
        index.put(Kind::Group, json!({"metadata": marked, "users": ["alice", "bob"]}));
        index.put(Kind::Group, json!({"metadata": {"name": "by-hand"}, "users": ["alice"]}));

        assert_eq!(index.groups_in_force("alice", &[ProviderMark::of("corp")]), ["by-hand", "staff"]);
        assert_eq!(index.groups_in_force("alice", &[ProviderMark::of("other")]), ["by-hand"]);
        assert_eq!(index.groups_in_force("bob", &[]), ["staff"]);
        index.take(Kind::Group, "staff");
        assert!(!index.has_orphaned_groups(&[]));
    }
}
