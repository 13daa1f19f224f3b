//! Records a provider's groups as Group objects. Unchanged groups cost no write.
//!
//! A Group has one owner. A provider changes only those that carry its mark, which they get when it makes them, or when
//! an admin hands them over.

use crate::login_provider::LoginProvider;
use crate::replica::Replica;
use crate::settings::Settings;
use futures::{StreamExt, TryStreamExt};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, encode_group, shell_word};
use portcullis_api::user::Group;
use portcullis_api::{Kind, Object, Resource};
use portcullis_providers::Account;
use portcullis_store::{Error, Index, ProviderMark, Store};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const GENERATED: &str = "oauth.openshift.io/generated";
const MAX_GROUPS: usize = 1000;
const PARALLEL_WRITES: usize = 8;
/// Only other replicas and admins race for a Group.
const ATTEMPTS: usize = 20;
const MAX_IGNORED_CLAIMS: usize = 20;
const IGNORED_CLAIM_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);

/// Leaving some out would give rights by chance, so the login is refused.
pub(crate) fn too_many(account: &Account) -> Option<String> {
    let count = account.groups.as_ref()?.len();
    (count > MAX_GROUPS)
        .then(|| format!("Your account is in {count} groups, and at most {MAX_GROUPS} can be recorded."))
}

/// The Groups that one provider has lately claimed and does not own, each with the time of its latest claim.
#[derive(Default)]
pub(crate) struct IgnoredClaims(Mutex<BTreeMap<String, Instant>>);

impl IgnoredClaims {
    fn claims(&self) -> MutexGuard<'_, BTreeMap<String, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, group: &str) {
        let mut claims = self.claims();
        if claims.len() < MAX_IGNORED_CLAIMS || claims.contains_key(group) {
            claims.insert(group.to_owned(), Instant::now());
        }
    }
}

/// For status. A claim is forgotten once its Group is handed over or deleted.
pub(crate) fn ignored_claims(settings: &Settings, index: &Index) -> Vec<String> {
    let mut sentences = Vec::new();
    for provider in &settings.providers {
        let mut claims = provider.ignored_claims.claims();
        claims.retain(|group, at| at.elapsed() < IGNORED_CLAIM_MEMORY && is_anothers(index, group, &provider.mark));
        sentences.extend(claims.keys().map(|group| {
            format!(
                "identity provider {:?} claims Group {group:?}, which is not its own, so the claim is ignored; \
                 to hand it over, run: oc annotate group {} {}={}",
                provider.name,
                shell_word(group),
                provider.mark.key(),
                ProviderMark::VALUE
            )
        }));
    }
    sentences
}

fn is_anothers(index: &Index, group: &str, mark: &ProviderMark) -> bool {
    index.live::<Group>(group).is_some_and(|group| !mark.is_on(&group))
}

/// Makes `user` a member of those of the provider's Groups that it `claims`, and of none of its others.
pub(crate) async fn record(
    replica: &Replica,
    settings: &Settings,
    provider: &LoginProvider,
    user: &str,
    claims: &[String],
) -> Result<(), Error> {
    let changes = changes(&*replica.store.index()?, provider, user, claims);
    let change = |(group, belongs): (String, bool)| async move {
        let edit = |members: &mut Vec<String>| match belongs {
            true if !members.iter().any(|member| member == user) => members.push(user.to_owned()),
            true => {}
            false => members.retain(|member| member != user),
        };
        edit_members(replica, settings, provider, &group, edit).await
    };
    futures::stream::iter(changes).map(Ok).try_for_each_concurrent(PARALLEL_WRITES, change).await
}

/// Each Group that must change, and whether the user is to be in it.
fn changes(index: &Index, provider: &LoginProvider, user: &str, claims: &[String]) -> Vec<(String, bool)> {
    // The provider's answer can arrive after `user remove` has taken the name out of every Group.
    let claims = if index.is_removed(user) { &[] } else { claims };
    let encoded = claims.iter().filter(|name| !name.is_empty()).map(|name| encode_group(name));
    let valid = encoded.filter(|name| names::colon_free(name).is_ok());
    let (ignored, wanted): (BTreeSet<_>, BTreeSet<_>) =
        valid.partition(|name| is_anothers(index, name, &provider.mark));
    ignored.iter().for_each(|group| provider.ignored_claims.note(group));
    let held = index.groups_of(user).into_iter().filter(|name| !is_anothers(index, name, &provider.mark)).collect();
    wanted.symmetric_difference(&held).map(|name| (name.clone(), wanted.contains(name))).collect()
}

/// Takes out the members who came from a provider that no longer gives groups. Reviews leave them out already.
///
/// Those from a provider that is absent stay listed, so that a slip loses nothing.
pub(crate) async fn remove_lapsed(replica: &Replica, settings: &Settings) -> Result<(), Error> {
    let mut lapsed = Vec::new();
    {
        let index = replica.store.index()?;
        if !index.has_orphaned_groups(&settings.vouching) {
            return Ok(());
        }
        let usable = || settings.providers.iter().filter(|provider| provider.source.is_usable());
        let present: Vec<_> = usable().map(|provider| provider.mark.clone()).collect();
        for group in index.objects(Kind::Group, "").filter_map(|object| Group::within(&object).cloned()) {
            let mut owners = usable().filter(|provider| provider.mark.is_on(&group));
            let Some(owner) = owners.find(|owner| !owner.source.gives_groups()) else { continue };
            let has_lapsed = |member: &&String| {
                index.has_lapsed(&group, member, &settings.vouching) && !index.has_lapsed(&group, member, &present)
            };
            let members: BTreeSet<String> = group.users.iter().filter(has_lapsed).cloned().collect();
            if !members.is_empty() {
                lapsed.push((owner, group.metadata.name.clone(), members));
            }
        }
    }
    for (owner, group, gone) in lapsed {
        edit_members(replica, settings, owner, &group, |members| members.retain(|it| !gone.contains(it))).await?;
    }
    Ok(())
}

async fn edit_members(
    replica: &Replica,
    settings: &Settings,
    provider: &LoginProvider,
    group: &str,
    edit: impl Fn(&mut Vec<String>),
) -> Result<(), Error> {
    // While another provider could claim the name, and with it the Group's rights, an empty Group holds its place.
    let keeps_empty = settings.vouching.iter().any(|mark| *mark != provider.mark);
    let _turn = replica.group_lanes.turn(group).await;
    for _ in 0..ATTEMPTS {
        match write_members(&replica.store, provider, group, keeps_empty, &edit).await {
            Err(error) if error.is_lost_race() => {}
            settled => return settled,
        }
    }
    Err(Error::Conflict)
}

async fn write_members(
    store: &Store,
    provider: &LoginProvider,
    name: &str,
    keeps_empty: bool,
    edit: &impl Fn(&mut Vec<String>),
) -> Result<(), Error> {
    let Some(stored) = store.fetch::<Group>(name).await? else {
        let annotations = [(GENERATED, "true"), (provider.mark.key(), ProviderMark::VALUE)];
        let annotations = annotations.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let mut group = Group { metadata: ObjectMeta { annotations, ..ObjectMeta::named(name) }, users: Vec::new() };
        edit(&mut group.users);
        if !group.users.is_empty() {
            store.settle(&store.create(group).await?).await;
        }
        return Ok(());
    };
    if !provider.mark.is_on(&stored) {
        provider.ignored_claims.note(name);
        return Ok(());
    }
    let mut group = Arc::unwrap_or_clone(stored.clone());
    edit(&mut group.users);
    let is_generated = group.metadata.annotations.get(GENERATED).is_some_and(|value| value == "true");
    if group.users.is_empty() && is_generated && !keeps_empty && group.metadata.finalizers.is_empty() {
        let object = Object::Group(stored);
        store.delete(&object).await?;
        store.settle_deletion(&object).await;
    } else if group != *stored {
        store.settle(&store.update(group).await?).await;
    }
    Ok(())
}
