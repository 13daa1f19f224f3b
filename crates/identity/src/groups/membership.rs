//! A membership that came from a provider counts only while that provider gives groups.

use portcullis_api::user::{Group, User};
use portcullis_store::{Index, ProviderAnnotation};

/// The user's Groups, less those that came from a provider which is not among `providers`.
pub(crate) fn groups_in_force(index: &Index, user: &str, providers: &[ProviderAnnotation]) -> Vec<String> {
    let mut groups = index.groups_of(user);
    if has_groups_of_other_providers(index, providers) {
        groups
            .retain(|name| index.live::<Group>(name).is_some_and(|group| !has_lapsed(index, &group, user, providers)));
    }
    groups
}

/// Usually there are none, and a review then need not look at any Group.
pub(super) fn has_groups_of_other_providers(index: &Index, providers: &[ProviderAnnotation]) -> bool {
    index.provider_annotations().any(|key| !providers.iter().any(|provider| provider.key() == key))
}

/// Whether `member` came into the Group only from providers that are not among `providers`.
///
/// A member who has no Identity at any of the Group's providers was added by an admin, and stays.
pub(super) fn has_lapsed(index: &Index, group: &Group, member: &str, providers: &[ProviderAnnotation]) -> bool {
    let Some(user) = index.live::<User>(member) else { return false };
    let sources: Vec<ProviderAnnotation> = user
        .identities
        .iter()
        .filter_map(|identity| Some(ProviderAnnotation::of(identity.split_once(':')?.0)))
        .filter(|annotation| annotation.is_on(group))
        .collect();
    !sources.is_empty() && !sources.iter().any(|source| providers.contains(source))
}

#[cfg(test)]
mod tests {
    use super::*;
    use portcullis_api::Kind;
    use serde_json::json;

    #[test]
    fn a_membership_counts_only_while_its_provider_gives_groups() {
        let mut index = Index::default();
        index.put(Kind::User, json!({"metadata": {"name": "alice"}, "identities": ["file:alice", "corp:1"]}));
        index.put(Kind::User, json!({"metadata": {"name": "bob"}, "identities": ["file:bob"]}));
        let owned = json!({"name": "staff", "annotations": {"oauth.openshift.io/idp.corp": "synced"}});
        index.put(Kind::Group, json!({"metadata": owned, "users": ["alice", "bob"]}));
        index.put(Kind::Group, json!({"metadata": {"name": "by-hand"}, "users": ["alice"]}));

        assert_eq!(groups_in_force(&index, "alice", &[ProviderAnnotation::of("corp")]), ["by-hand", "staff"]);
        assert_eq!(groups_in_force(&index, "alice", &[ProviderAnnotation::of("other")]), ["by-hand"]);
        assert_eq!(groups_in_force(&index, "bob", &[]), ["staff"]);
        index.delete(Kind::Group, "staff");
        assert!(!has_groups_of_other_providers(&index, &[]));
    }
}
