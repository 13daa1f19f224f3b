//! What every backend must do. It runs against memory in this crate, and against a real kube-apiserver end to end.
//!
//! Other writers may use the backend meanwhile, so each check looks only at names of its own.

use super::faulty::FaultyBackend;
use crate::backend::{Backend, WatchEvent};
use crate::error::Error;
use crate::record::{self, Record};
use crate::records::Records;
use crate::store::Store;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::Group;
use portcullis_api::{Kind, Object};
use portcullis_clock::Clock;
use std::sync::Arc;
use std::time::Duration;

const SHORT_WATCH: Duration = Duration::from_secs(1);

/// Panics at the first difference from the contract.
pub async fn check(backend: Arc<dyn Backend>) {
    let records = Records::new(backend.clone(), Clock::system());
    writes_are_conditional(&records).await;
    one_of_racing_writers_wins(&records).await;
    a_tombstone_keeps_its_name_taken(&records).await;
    a_list_and_a_watch_from_its_revision_miss_nothing(&records).await;
    a_watch_from_before_the_history_expires(&*backend).await;

    let faulty = Arc::new(FaultyBackend::new(backend));
    let store = Store::new(faulty.clone(), Clock::system());
    let checks = async {
        a_lagging_index_catches_up(&records, &store, &faulty).await;
        changes_that_a_lost_watch_missed_are_listed(&records, &store, &faulty).await;
    };
    tokio::select! {
        () = store.run() => unreachable!(),
        () = checks => {}
    }
}

fn group(name: &str) -> Group {
    Group { metadata: ObjectMeta::named(format!("contract-{name}")), users: Default::default() }
}

fn with_member(group: &Object, member: &str) -> Group {
    Group { metadata: group.meta().clone(), users: [format!("contract-{member}")].into_iter().collect() }
}

fn revision(object: &Object) -> u64 {
    record::revision(&object.meta().resource_version)
}

async fn writes_are_conditional(records: &Records) {
    let first = records.create(group("conditional")).await.unwrap();
    let fetch = async || records.fetch_object(Kind::Group, first.name()).await.unwrap();
    assert_eq!(fetch().await.as_ref(), Some(&first));
    assert!(matches!(records.create(group("conditional")).await, Err(Error::AlreadyExists)));
    assert!(matches!(records.update(group("conditional")).await, Err(Error::Cluster(_))), "it names no version");
    assert_eq!(records.update(first.clone()).await.unwrap(), first, "a write that changes nothing gets no revision");

    let second = records.update(with_member(&first, "alice")).await.unwrap();
    assert!(revision(&second) > revision(&first));
    assert!(records.backend.current_revision().await.unwrap() >= revision(&second));
    assert!(matches!(records.update(with_member(&first, "bob")).await, Err(Error::Conflict)));
    assert!(matches!(records.delete(&first).await, Err(Error::Conflict)));
    assert_eq!(fetch().await.as_ref(), Some(&second));

    assert!(records.revoke(&first).await.unwrap(), "a revocation follows the object through changes");
    assert_eq!(fetch().await, None);
    assert!(matches!(records.update(second.clone()).await, Err(Error::NotFound)));
    assert!(matches!(records.delete(&second).await, Err(Error::NotFound)));

    let namesake = records.create(group("conditional")).await.unwrap();
    assert!(matches!(records.update(second.clone()).await, Err(Error::Conflict)));
    assert!(!records.revoke(&second).await.unwrap(), "a revocation spares a new object of the same name");
    records.delete(&namesake).await.unwrap();
}

async fn one_of_racing_writers_wins(records: &Records) {
    fn only_winner(outcomes: Vec<Result<Object, Error>>) -> Object {
        assert!(outcomes.iter().all(|outcome| outcome.as_ref().err().is_none_or(Error::is_lost_race)));
        let mut winners: Vec<Object> = outcomes.into_iter().flatten().collect();
        assert_eq!(winners.len(), 1);
        winners.remove(0)
    }
    let created = only_winner(join_all((0..8).map(|_| records.create(group("race")))).await);
    let updates = (0..8).map(|number| records.update(with_member(&created, &number.to_string())));
    let updated = only_winner(join_all(updates).await);
    assert_eq!(records.fetch_object(Kind::Group, created.name()).await.unwrap().as_ref(), Some(&updated));
    records.delete(&updated).await.unwrap();
}

async fn a_tombstone_keeps_its_name_taken(records: &Records) {
    let token = OAuthAccessToken {
        metadata: ObjectMeta::named("sha256~contract"),
        authorize_token: "a code".to_owned(),
        ..OAuthAccessToken::default()
    };
    let stored = records.create(token.clone()).await.unwrap();
    records.delete(&stored).await.unwrap();
    assert_eq!(records.fetch_object(Kind::OAuthAccessToken, stored.name()).await.unwrap(), None);
    assert!(matches!(records.create(token).await, Err(Error::AlreadyExists)));
    assert!(matches!(records.update(stored).await, Err(Error::Conflict)));
}

async fn a_list_and_a_watch_from_its_revision_miss_nothing(records: &Records) {
    let created = records.create(group("watched")).await.unwrap();
    let is_ours = |record: &Record| record.metadata.name == record::name(Kind::Group, created.name());
    let mut listed = Vec::new();
    let listing = records.each_record(|_, record| {
        if is_ours(record) {
            listed.push(record.open()?.object);
        }
        Ok::<_, Error>(())
    });
    let listed_at = listing.await.unwrap();
    assert_eq!(listed, std::slice::from_ref(&created));

    // One change comes before the watch begins, and one after.
    let updated = records.update(with_member(&created, "alice")).await.unwrap();
    let watch = records.backend.watch(listed_at, 3 * SHORT_WATCH).await.unwrap();
    records.delete(&updated).await.unwrap();
    let mut events: Vec<WatchEvent> = watch.try_collect().await.unwrap();
    events
        .retain(|event| matches!(event, WatchEvent::Written(record) | WatchEvent::Deleted(record) if is_ours(record)));
    let [WatchEvent::Written(written), WatchEvent::Deleted(deleted)] = events.as_slice() else { panic!("{events:?}") };
    assert_eq!(written.open().unwrap().object, updated);
    assert!(deleted.has_same_content(written) && deleted.revision() > written.revision());
}

async fn a_watch_from_before_the_history_expires(backend: &dyn Backend) {
    let first_event = backend.watch(1, SHORT_WATCH).await.unwrap().next().await;
    assert!(matches!(first_event, Some(Err(Error::WatchExpired))), "{first_event:?}");
}

/// Waits for longer than one write would, because a list may have to run first.
async fn wait_for(store: &Store, written: &Object) {
    for _ in 0..5 {
        if store.wait_for_write(written).await {
            return;
        }
    }
    panic!("the index did not reach {}", written.name());
}

async fn a_lagging_index_catches_up(records: &Records, store: &Store, faulty: &FaultyBackend) {
    let created = records.create(group("lag")).await.unwrap();
    wait_for(store, &created).await;
    let indexed = || store.index().unwrap().object(Kind::Group, created.name());

    faulty.set_lagging(true);
    let updated = records.update(with_member(&created, "alice")).await.unwrap();
    assert_eq!(indexed().as_ref(), Some(&created));
    assert_eq!(store.fetch_object(Kind::Group, created.name()).await.unwrap().as_ref(), Some(&updated));
    let based_on_the_index = with_member(&created, "bob");
    assert!(matches!(store.update(based_on_the_index).await, Err(Error::Conflict)));

    faulty.set_lagging(false);
    wait_for(store, &updated).await;
    assert_eq!(indexed().as_ref(), Some(&updated));
    records.delete(&updated).await.unwrap();
}

async fn changes_that_a_lost_watch_missed_are_listed(records: &Records, store: &Store, faulty: &FaultyBackend) {
    let deleted_unseen = records.create(group("deleted-unseen")).await.unwrap();
    wait_for(store, &deleted_unseen).await;

    faulty.set_lagging(true);
    records.delete(&deleted_unseen).await.unwrap();
    let created_unseen = records.create(group("created-unseen")).await.unwrap();
    faulty.lose_watch();
    faulty.set_lagging(false);

    wait_for(store, &created_unseen).await;
    {
        let index = store.index().unwrap();
        assert_eq!(index.object(Kind::Group, deleted_unseen.name()), None);
        assert_eq!(index.object(Kind::Group, created_unseen.name()).as_ref(), Some(&created_unseen));
        let history = index.changes_since(Kind::Group, revision(&deleted_unseen));
        assert!(history.is_none(), "the index's own watchers must be told to list again");
    }
    records.delete(&created_unseen).await.unwrap();
}
