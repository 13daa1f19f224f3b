//! Records a provider's groups as Group objects, marked as OpenShift marks them. Unchanged groups cost no write.

use super::Call;
use futures::{StreamExt, TryStreamExt};
use portcullis_api::Object;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, encode_group};
use portcullis_api::user::Group;
use portcullis_pki::token::sha256_hex;
use portcullis_providers::Account;
use portcullis_store::{Error, Index, Store};
use std::collections::BTreeSet;
use std::sync::Arc;

const GENERATED: &str = "oauth.openshift.io/generated";
const SYNCED: &str = "synced";
const MAX_GROUPS: usize = 1000;
const PARALLEL_WRITES: usize = 8;
/// Only other replicas and admins race for a Group.
const ATTEMPTS: usize = 20;

/// Leaving some out would give rights by chance, so the login is refused.
pub(super) fn too_many(account: &Account) -> Option<String> {
    let count = account.groups.as_ref()?.len();
    (count > MAX_GROUPS)
        .then(|| format!("Your account is in {count} groups, and at most {MAX_GROUPS} can be recorded."))
}

/// The annotation of the Groups whose members this provider decides.
fn mark(provider: &str) -> String {
    let usual = format!("oauth.openshift.io/idp.{provider}");
    if names::qualified(&usual).is_ok() {
        usual
    } else {
        format!("oauth.openshift.io/idp.{:.32}", sha256_hex(provider.as_bytes()))
    }
}

fn is_marked(group: &Group, mark: &str) -> bool {
    group.metadata.annotations.get(mark).is_some_and(|value| value == SYNCED)
}

pub(super) async fn record(call: &Call, provider: &str, user: &str, account: &Account) -> Result<(), Error> {
    let Some(groups) = &account.groups else { return Ok(()) };
    let encoded = groups.iter().filter(|name| !name.is_empty()).map(|name| encode_group(name));
    let wanted: BTreeSet<String> = encoded.filter(|name| names::colon_free(name).is_ok()).collect();
    let mark = &mark(provider);
    let held = marked_groups_of(&*call.store().index()?, user, mark);
    let changes: Vec<_> =
        wanted.symmetric_difference(&held).map(|name| (name.clone(), wanted.contains(name))).collect();
    let change = |(name, belongs): (String, bool)| async move {
        let _turn = call.issuer.group_lanes.turn(&name).await;
        for _ in 0..ATTEMPTS {
            match set_membership(call.store(), &name, mark, user, belongs).await {
                Err(error) if error.is_lost_race() => {}
                settled => return settled,
            }
        }
        Err(Error::Conflict)
    };
    futures::stream::iter(changes).map(Ok).try_for_each_concurrent(PARALLEL_WRITES, change).await
}

fn marked_groups_of(index: &Index, user: &str, mark: &str) -> BTreeSet<String> {
    let is_ours = |name: &String| index.live::<Group>(name).is_some_and(|group| is_marked(&group, mark));
    index.groups_of(user).into_iter().filter(is_ours).collect()
}

async fn set_membership(store: &Store, name: &str, mark: &str, user: &str, belongs: bool) -> Result<(), Error> {
    let Some(stored) = store.fetch::<Group>(name).await? else {
        if belongs {
            let annotations =
                [(GENERATED, "true"), (mark, SYNCED)].map(|(key, value)| (key.to_owned(), value.to_owned()));
            let metadata = ObjectMeta { annotations: annotations.into(), ..ObjectMeta::named(name) };
            store.settle(&store.create(Group { metadata, users: vec![user.to_owned()] }).await?).await;
        }
        return Ok(());
    };
    let mut group = Arc::unwrap_or_clone(stored.clone());
    if belongs {
        group.metadata.annotations.insert(mark.to_owned(), SYNCED.to_owned());
        group.users.extend((!stored.users.iter().any(|member| member == user)).then(|| user.to_owned()));
    } else if is_marked(&group, mark) {
        group.users.retain(|member| member != user);
    }
    let is_generated = group.metadata.annotations.get(GENERATED).is_some_and(|value| value == "true");
    if group.users.is_empty() && is_generated && group.metadata.finalizers.is_empty() {
        let object = Object::Group(stored);
        store.delete(&object).await?;
        store.settle_deletion(&object).await;
    } else if group != *stored {
        store.settle(&store.update(group).await?).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_providers_mark_is_a_valid_annotation() {
        assert_eq!(mark("corp"), "oauth.openshift.io/idp.corp");
        assert_eq!(names::qualified(&mark("Staff & Co")), Ok(()));
    }
}
