//! Records a provider's groups as Group objects. Unchanged groups cost no write.

use super::membership::{has_groups_of_other_providers, has_lapsed};
use crate::accounts::lookup::is_removed;
use crate::core::Core;
use crate::provider::LoginProvider;
use crate::settings::Settings;
use futures::{StreamExt, TryStreamExt};
use portcullis_api::Object;
use portcullis_api::members::Members;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, encode_group, shell_word};
use portcullis_api::user::Group;
use portcullis_providers::{Account, MAX_GROUP_NAMES_BYTES, MAX_GROUPS};
use portcullis_store::{Error, Index, ProviderAnnotation, Store};
use std::collections::BTreeSet;
use std::sync::Arc;

const GENERATED: &str = "oauth.openshift.io/generated";
const PARALLEL_WRITES: usize = 8;
/// Only other replicas and admins race for a Group.
const ATTEMPTS: usize = 20;

/// Leaving some groups out would give rights by chance, so an account with too many is refused, with this message.
pub(crate) fn check_limits(account: &Account) -> Result<(), String> {
    let claims = account.groups.as_deref().unwrap_or_default();
    let count = claims.len();
    if count > MAX_GROUPS {
        return Err(format!("Your account is in {count} groups, and at most {MAX_GROUPS} can be recorded."));
    }
    let bytes: usize = group_names(claims).iter().map(String::len).sum();
    if bytes > MAX_GROUP_NAMES_BYTES {
        return Err(format!(
            "The names of your account's groups have {bytes} bytes in all, and at most {MAX_GROUP_NAMES_BYTES} can be \
             recorded."
        ));
    }
    Ok(())
}

/// The names of the Groups that stand for these claims. Encoding can make a name longer than its claim.
fn group_names(claims: &[String]) -> BTreeSet<String> {
    let groups = claims.iter().filter(|claim| !claim.is_empty()).map(|claim| encode_group(claim));
    groups.filter(|group| names::colon_free(group).is_ok()).collect()
}

/// One sentence for status about each ignored claim. A claim is forgotten once its Group is handed over or deleted.
pub fn describe_ignored_claims(settings: &Settings, index: &Index) -> Vec<String> {
    let mut sentences = Vec::new();
    for provider in &settings.providers {
        for group in provider.ignored_claims.current(|group| has_other_owner(index, group, provider)) {
            sentences.push(format!(
                "identity provider {:?} claims Group {group:?}, which is not its own, so the claim is ignored; \
                 to hand it over, run: oc annotate group {} {}={}",
                provider.name,
                shell_word(&group),
                provider.annotation.key(),
                ProviderAnnotation::VALUE
            ));
        }
    }
    sentences
}

pub(crate) fn has_other_owner(index: &Index, group: &str, provider: &LoginProvider) -> bool {
    index.live::<Group>(group).is_some_and(|group| !provider.annotation.is_on(&group))
}

/// Makes `user` a member of those of the provider's Groups that it `claims`, and of none of its others.
pub(crate) async fn sync(
    core: &Core,
    settings: &Settings,
    provider: &LoginProvider,
    user: &str,
    claims: &[String],
) -> Result<(), Error> {
    let changes = changes(&*core.store.index()?, provider, user, claims);
    let apply = |(group, belongs): (String, bool)| async move {
        let edit = |members: &mut Members| if belongs { members.add(user) } else { members.remove(user) };
        edit_members(core, settings, provider, &group, edit).await
    };
    futures::stream::iter(changes).map(Ok).try_for_each_concurrent(PARALLEL_WRITES, apply).await
}

/// Returns the claimed groups that have another owner, and then those that count.
pub(crate) fn sort_claims(
    index: &Index,
    provider: &LoginProvider,
    claims: &[String],
) -> (BTreeSet<String>, BTreeSet<String>) {
    group_names(claims).into_iter().partition(|group| has_other_owner(index, group, provider))
}

/// Each Group that must change, and whether the user is to be in it.
fn changes(index: &Index, provider: &LoginProvider, user: &str, claims: &[String]) -> Vec<(String, bool)> {
    // The provider's answer can arrive after `user remove` has taken the name out of every Group.
    let claims = if is_removed(index, user) { &[] } else { claims };
    let (ignored, wanted) = sort_claims(index, provider, claims);
    for group in ignored {
        provider.ignored_claims.add(&group);
    }
    let held = index.groups_of(user).into_iter().filter(|group| !has_other_owner(index, group, provider)).collect();
    wanted.symmetric_difference(&held).map(|group| (group.clone(), wanted.contains(group))).collect()
}

/// Takes out the members who came from a provider that no longer gives groups. Reviews leave them out already.
///
/// Members from a provider that is absent stay listed, so that a slip in the configuration loses nothing.
pub(crate) async fn remove_lapsed_members(core: &Core, settings: &Settings) -> Result<(), Error> {
    let lapsed = lapsed_members(&*core.store.index()?, settings);
    for (owner, group, lapsed) in lapsed {
        edit_members(core, settings, owner, &group, |members| members.retain(|member| !lapsed.contains(member)))
            .await?;
    }
    Ok(())
}

/// For each Group with such members: its owner, its name, and those members.
fn lapsed_members<'a>(index: &Index, settings: &'a Settings) -> Vec<(&'a LoginProvider, String, BTreeSet<String>)> {
    let mut lapsed = Vec::new();
    if !has_groups_of_other_providers(index, &settings.group_providers) {
        return lapsed;
    }
    let usable = || settings.providers.iter().filter(|provider| provider.upstream.is_usable());
    let present: Vec<_> = usable().map(|provider| provider.annotation.clone()).collect();
    for group in index.all::<Group>() {
        let owner = usable().find(|provider| provider.annotation.is_on(&group) && !provider.upstream.gives_groups());
        let Some(owner) = owner else { continue };
        let must_leave = |member: &&String| {
            has_lapsed(index, &group, member, &settings.group_providers) && !has_lapsed(index, &group, member, &present)
        };
        let members: BTreeSet<String> = group.users.iter().filter(must_leave).cloned().collect();
        if !members.is_empty() {
            lapsed.push((&**owner, group.metadata.name.clone(), members));
        }
    }
    lapsed
}

async fn edit_members(
    core: &Core,
    settings: &Settings,
    provider: &LoginProvider,
    group: &str,
    edit: impl Fn(&mut Members),
) -> Result<(), Error> {
    // While another provider could claim the name, and with it the Group's rights, an empty Group holds its place.
    let keep_if_empty = settings.group_providers.iter().any(|other| *other != provider.annotation);
    let _lock = core.group_locks.acquire(group).await;
    for _ in 0..ATTEMPTS {
        match write_members(&core.store, provider, group, keep_if_empty, &edit).await {
            Err(error) if error.is_lost_race() => {}
            outcome => return outcome,
        }
    }
    Err(Error::Conflict)
}

async fn write_members(
    store: &Store,
    provider: &LoginProvider,
    name: &str,
    keep_if_empty: bool,
    edit: &impl Fn(&mut Members),
) -> Result<(), Error> {
    let Some(stored) = store.fetch::<Group>(name).await? else {
        let mut group = new_group(name, provider);
        edit(&mut group.users);
        if !group.users.is_empty() {
            store.wait_for_write(&store.create(group).await?).await;
        }
        return Ok(());
    };
    if !provider.annotation.is_on(&stored) {
        provider.ignored_claims.add(name);
        return Ok(());
    }
    let mut group = Arc::unwrap_or_clone(stored.clone());
    edit(&mut group.users);
    let is_generated = group.metadata.annotations.get(GENERATED).is_some_and(|value| value == "true");
    if group.users.is_empty() && is_generated && !keep_if_empty && group.metadata.finalizers.is_empty() {
        let object = Object::Group(stored);
        store.delete(&object).await?;
        store.wait_for_deletion(&object).await;
    } else if group != *stored {
        store.wait_for_write(&store.update(group).await?).await;
    }
    Ok(())
}

fn new_group(name: &str, owner: &LoginProvider) -> Group {
    let mut metadata = ObjectMeta::named(name);
    metadata.annotations.insert(GENERATED.to_owned(), "true".to_owned());
    metadata.annotations.insert(owner.annotation.key().to_owned(), ProviderAnnotation::VALUE.to_owned());
    Group { metadata, users: Members::default() }
}
