use super::layout::MIN_PART_BYTES;
use super::*;
use crate::testing::MemoryBackend;
use crate::{Backend, Entry, Index, Store};
use portcullis_clock::Clock;
use serde_json::Value;
use std::time::Duration;

fn member(number: usize) -> String {
    format!("firstname.lastname{number:06}@corp.example.com")
}

fn staff(size: usize) -> Group {
    Group { metadata: ObjectMeta::named("staff"), users: (0..size).map(member).collect() }
}

async fn start() -> (Arc<Store>, Arc<MemoryBackend>) {
    let backend = Arc::new(MemoryBackend::default());
    let store = Arc::new(Store::new(backend.clone(), Clock::system()));
    store.records().allow_split_groups(true);
    let running = store.clone();
    tokio::spawn(async move { running.run().await });
    tokio::time::sleep(Duration::from_millis(1)).await;
    (store, backend)
}

async fn edit(store: &Store, change: impl FnOnce(&mut Members)) -> Members {
    let mut group = Arc::unwrap_or_clone(store.fetch::<Group>("staff").await.unwrap().unwrap());
    change(&mut group.users);
    assert!(store.wait_for_write(&store.update(group.clone()).await.unwrap()).await);
    group.users
}

const A_DAY: u64 = 24 * 60 * 60;

async fn prune(store: &Store, seconds_later: u64) {
    let now = tokio::time::Instant::now() + Duration::from_secs(seconds_later);
    let unused: Vec<Object> = store.index().unwrap().unused_group_parts(now).collect();
    for part in unused {
        store.delete(&part).await.unwrap();
        store.wait_for_deletion(&part).await;
    }
}

async fn listed(records: &Records) -> Vec<Value> {
    let mut all = Vec::new();
    let keep = |record| {
        all.push(record);
        Ok::<_, Error>(())
    };
    records.each(keep).await.unwrap();
    all
}

#[tokio::test(start_paused = true)]
async fn one_member_more_or_less_writes_a_few_kilobytes_among_100_000() {
    let (store, backend) = start().await;
    store.wait_for_write(&store.create(staff(100_000)).await.unwrap()).await;
    let before = backend.bytes_written();
    for number in 0..200 {
        edit(&store, |members| members.add(&member(100_000 + number))).await;
    }
    let each = (backend.bytes_written() - before) / 200;
    assert!(each < 9 * 1024, "{each} bytes for each new member");

    let before = backend.bytes_written();
    edit(&store, |members| members.remove(&member(50_000))).await;
    assert!(backend.bytes_written() - before < 48 * 1024);
    let index = store.index().unwrap();
    assert_eq!(index.live::<Group>("staff").unwrap().users.len(), 100_199);
    assert_eq!([0, 50_000, 100_199].map(|number| index.groups_of(&member(number)).len()), [1, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn any_edits_read_back_in_order_everywhere_and_leave_few_parts() {
    let (store, backend) = start().await;
    let without_index = Records::new(backend.clone(), Clock::system());
    store.create(staff(1500)).await.unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        // As through the API, the new list shares nothing with the stored one. It may name someone twice.
        let wanted = edit(&store, |members| {
            let mut list: Vec<String> = members.iter().cloned().collect();
            let start = random.usize(0..=list.len());
            let end = list.len().min(start + random.choice([0, 1, 100, 1000]).unwrap());
            let count = random.choice([0, 1, 100, 1000]).unwrap();
            list.splice(start..end, (0..count).map(|_| member(random.usize(0..5000))));
            *members = Members::from_iter(list);
        })
        .await;
        prune(&store, A_DAY).await;
        assert_eq!(without_index.fetch::<Group>("staff").await.unwrap().unwrap().users, wanted);
        let index = store.index().unwrap();
        assert_eq!(index.live::<Group>("staff").unwrap().users, wanted);
        assert!(index.count(Kind::GroupPart) <= layout::bytes(wanted.iter()) / MIN_PART_BYTES);
        for user in (0..20).map(|_| member(random.usize(0..5000))) {
            assert_eq!(index.groups_of(&user).len(), usize::from(wanted.contains(&user)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_stays_in_one_record_until_it_may_be_split_and_is_then_never_joined() {
    let (store, backend) = start().await;
    store.records().allow_split_groups(false);
    store.create(staff(2000)).await.unwrap();
    edit(&store, |members| members.add("first")).await;
    assert_eq!(store.index().unwrap().count(Kind::GroupPart), 0);
    assert!(matches!(
        store.create(Group { metadata: ObjectMeta::named("all"), ..staff(30_000) }).await,
        Err(Error::TooLarge)
    ));

    store.records().allow_split_groups(true);
    edit(&store, |members| members.add("second")).await;
    store.records().allow_split_groups(false);
    assert_eq!(edit(&store, |members| members.add("third")).await.len(), 2003);
    let head = backend.get(&record::name(Kind::Group, "staff")).await.unwrap().unwrap();
    assert!(head.open_head().is_some() && head.open().is_err());
}

#[tokio::test(start_paused = true)]
async fn of_two_writers_one_wins_whole_and_the_others_parts_are_pruned_later() {
    let (store, _) = start().await;
    let Object::Group(first) = store.create(staff(2000)).await.unwrap() else { panic!() };
    let version =
        |start: usize| Group { metadata: first.metadata.clone(), users: (start..start + 2000).map(member).collect() };
    let (won, lost) = match tokio::join!(store.update(version(10_000)), store.update(version(20_000))) {
        (Ok(won), lost) | (lost, Ok(won)) => (won, lost),
        neither => panic!("{neither:?}"),
    };
    assert!(matches!(lost, Err(Error::Conflict)));
    store.wait_for_write(&won).await;

    let parts = || store.index().unwrap().count(Kind::GroupPart);
    prune(&store, 60).await;
    assert_eq!(parts(), 9);
    prune(&store, 700).await;
    assert_eq!(parts(), 3);
    assert_eq!(store.fetch_object(Kind::Group, "staff").await.unwrap(), Some(won));

    // A writer that is slow to replace the head keeps its parts for as long as it can still succeed.
    let current = store.fetch::<Group>("staff").await.unwrap().unwrap();
    store.records().prepare_group(&Group { metadata: current.metadata.clone(), ..staff(2000) }).await.unwrap();
    tokio::time::sleep(Duration::from_millis(1)).await;
    prune(&store, A_DAY).await;
    assert_eq!(parts(), 6);
    store.delete(&Object::Group(current.clone())).await.unwrap();
    store.wait_for_deletion(&Object::Group(current)).await;
    prune(&store, A_DAY).await;
    assert_eq!(parts(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_backup_has_the_whole_group_and_a_group_that_lacks_a_part_grants_nothing_until_it_is_back() {
    let (store, _) = start().await;
    store.wait_for_write(&store.create(staff(30_000)).await.unwrap()).await;
    let backup = listed(store.records()).await;
    assert_eq!(backup.len(), 1);
    let entry = Entry::open(&backup[0]).unwrap();
    entry.check_size().unwrap();
    assert_eq!(Group::within(&entry.object).unwrap().users, staff(30_000).users);

    let mut part = store.index().unwrap().objects(Kind::GroupPart).next().unwrap();
    let count = store.index().unwrap().count(Kind::GroupPart);
    store.delete(&part).await.unwrap();
    store.wait_for_deletion(&part).await;
    assert!(matches!(store.fetch::<Group>("staff").await, Err(Error::Unreadable { .. })));
    assert!(store.index().unwrap().groups_of(&member(0)).is_empty());
    assert!(store.index().unwrap().is_unreadable(Kind::Group, "staff"));
    prune(&store, A_DAY).await;
    assert_eq!(listed(store.records()).await.len(), count, "the head and the other parts must be kept as they are");

    part.meta_mut().resource_version.clear();
    store.wait_for_write(&store.create(part).await.unwrap()).await;
    assert_eq!(store.index().unwrap().groups_of(&member(0)), ["staff"]);
    assert!(!store.index().unwrap().has_unreadable_records());
}

#[test]
fn members_may_take_8_mib_and_no_more() {
    let of_size = |count| Group { users: std::iter::repeat_n("x".repeat(1021), count).collect(), ..staff(0) };
    check_size(&of_size(8192)).unwrap();
    assert!(matches!(check_size(&of_size(8193)), Err(Error::TooLarge)));
}

/// A list gives the head before its parts.
#[test]
fn format_2_opens_whole() {
    let mut index = Index::default();
    for line in include_str!("../../fixtures/format-2-group.jsonl").lines() {
        index.insert(&serde_json::from_str(line).unwrap());
    }
    let group = index.live::<Group>("staff").unwrap();
    assert!(group.users.iter().eq(["alice", "bob", "carol", "dave"]));
    assert_eq!((group.metadata.uid.as_str(), group.metadata.resource_version.as_str()), ("group-1", "12"));
}
