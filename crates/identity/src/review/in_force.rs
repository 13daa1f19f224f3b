//! What another server must be given in order to let in the same people, although it knows none of our rules.

use super::judge::judge;
use super::presented::PresentedToken;
use crate::accounts::lookup::{is_removed, user_exists};
use crate::ending::client_exists;
use crate::groups::groups_in_force;
use crate::member::HubView;
use crate::settings::Settings;
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_api::{Kind, Object};
use portcullis_store::Index;
use std::sync::Arc;

const KINDS: [Kind; 6] = [
    Kind::User,
    Kind::Identity,
    Kind::Group,
    Kind::OAuthClient,
    Kind::OAuthClientAuthorization,
    Kind::OAuthAccessToken,
];

/// Leaves out whatever is stored but grants nothing, such as a token whose password has changed, or a membership from
/// a provider that has gone. Without `settings`, no token is in force.
pub fn objects_in_force(index: &Index, settings: Option<&Settings>, now: i64) -> Vec<Object> {
    let is_in_force = |object: &Object| match object {
        Object::User(_) => !is_removed(index, object.name()),
        // The other server could not end these with their parent, their rule or their hub.
        Object::OAuthAccessToken(token) if token.is_child() || token.outsider().is_some() => false,
        Object::OAuthAccessToken(_) => settings.is_some_and(|settings| {
            judge(index, settings, &HubView::default(), &PresentedToken::established(object.name()), now).is_ok()
        }),
        Object::OAuthClientAuthorization(consent) => {
            (consent.user_name == KUBEADMIN_USER || user_exists(index, &consent.user_name, &consent.user_uid))
                && client_exists(index, &consent.client_name, &consent.client_uid)
        }
        _ => true,
    };
    let has_lapsed = |member: &str, group: &String| {
        settings.is_some_and(|settings| !groups_in_force(index, member, &settings.group_providers).contains(group))
    };
    let live = KINDS.into_iter().flat_map(|kind| index.objects(kind)).filter(|object| object.meta().is_live());
    let mut objects: Vec<Object> = live.filter(is_in_force).collect();
    for object in &mut objects {
        if let Object::Group(group) = object {
            let group = Arc::make_mut(group);
            group.users.retain(|member| !is_removed(index, member) && !has_lapsed(member, &group.metadata.name));
        }
    }
    objects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bundle, settings};
    use portcullis_store::testing::token;
    use serde_json::json;

    #[test]
    fn what_is_stored_but_grants_nothing_is_left_out() {
        let mut index = Index::seeded();
        index.put(Kind::User, json!({"metadata": {"name": "bob", "uid": "user-2"}, "identities": ["gone:bob"]}));
        index.put(Kind::User, json!({"metadata": {"name": "mallory", "uid": "user-3"}}));
        index.put(Kind::RemovedUser, json!({"metadata": {"name": "mallory"}, "cause": "Removed"}));
        let synced = json!({"name": "staff", "annotations": {"oauth.openshift.io/idp.gone": "synced"}});
        index.put(Kind::Group, json!({"metadata": synced, "users": ["alice", "bob", "mallory"]}));
        index.put(Kind::Group, json!({"metadata": {"name": "deleted", "deletionTimestamp": "2026-01-01T00:00:00Z"}}));
        let orphan =
            json!({"metadata": {"name": "alice:x"}, "userName": "alice", "userUID": "user-1", "clientName": "x"});
        index.put(Kind::OAuthClientAuthorization, orphan);
        for (name, extra) in [
            ("live", json!({})),
            ("expired", json!({"expiresIn": 10})),
            ("of-a-lost-provider", json!({"userName": "bob", "userUID": "user-2", "identity": "gone:bob"})),
            ("of-mallory", json!({"userName": "mallory", "userUID": "user-3"})),
        ] {
            index.put(Kind::OAuthAccessToken, token(name, 0, extra));
        }

        let objects = objects_in_force(&index, Some(&settings(bundle())), 100);
        assert_eq!(Vec::from_iter(objects.iter().map(Object::name)), ["alice", "bob", "staff", "app", "live"]);
        assert_eq!(json!(objects[2])["users"], json!(["alice"]));
        assert!(objects_in_force(&index, None, 100).iter().all(|object| object.kind() != Kind::OAuthAccessToken));
    }
}
