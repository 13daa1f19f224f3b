//! Folds batches into the records that have limits, and deletes what is too old.
//!
//! Folding a batch twice changes nothing, and it is deleted only once it has been folded. So any replica may do this at
//! any time, and may be interrupted.

use super::KEPT_SECONDS;
use crate::core::Core;
use crate::history_buffer::LOGINS_PER_USER;
use portcullis_api::Object;
use portcullis_api::history::{ChangeEntry, History, LoginEntry};
use portcullis_api::meta::ObjectMeta;
use portcullis_api::user::User;
use portcullis_pki::token::sha256_hex;
use portcullis_store::Error;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub(crate) const BATCH_PREFIX: &str = "batch-";
const CHANGES_PREFIX: &str = "changes-";
const LOGIN_RECORDS: u8 = 64;
/// Folding rewrites up to all the records of logins, so it waits until that is cheap for each batch.
const BATCHES_PER_FOLD: usize = 200;
const MAX_BATCH_AGE_SECONDS: i64 = 24 * 60 * 60;
const MAX_DAY_BYTES: usize = 256 * 1024;
/// Beyond this, people's older logins go. Their last ones stay up to the higher limit.
const USUAL_LOGIN_BYTES: usize = 96 * 1024;
const MAX_LOGIN_BYTES: usize = 768 * 1024;

pub(super) async fn run(core: &Core) -> Result<(), Error> {
    let now = core.now();
    let records: Vec<Arc<History>> = core.store.index()?.all().collect();
    let (batches, folded): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| record.metadata.name.starts_with(BATCH_PREFIX));
    let has_old_batch = batches.iter().any(|batch| now - batch.metadata.created_second() >= MAX_BATCH_AGE_SECONDS);
    if batches.len() >= BATCHES_PER_FOLD || has_old_batch {
        for (name, additions) in by_destination(&batches) {
            let stored = folded.iter().find(|record| record.metadata.name == name);
            merge(core, &name, stored.map(Arc::as_ref), additions).await?;
        }
        for batch in batches {
            core.store.delete(&Object::History(batch)).await?;
        }
        return Ok(());
    }
    for record in folded {
        let is_too_old = record.changes.iter().all(|change| now - change.time.as_second() > KEPT_SECONDS);
        if record.metadata.name.starts_with(CHANGES_PREFIX) && is_too_old {
            core.store.delete(&Object::History(record)).await?;
        }
    }
    Ok(())
}

fn by_destination(batches: &[Arc<History>]) -> BTreeMap<String, History> {
    let mut destinations: BTreeMap<String, History> = BTreeMap::new();
    for change in batches.iter().flat_map(|batch| &batch.changes) {
        let name = format!("{CHANGES_PREFIX}{}", change.time.strftime("%Y-%m-%d"));
        destinations.entry(name).or_default().changes.push(change.clone());
    }
    for login in batches.iter().flat_map(|batch| &batch.logins) {
        let first_byte = u8::from_str_radix(&format!("{:.2}", sha256_hex(login.user.as_bytes())), 16).unwrap_or(0);
        destinations.entry(format!("logins-{}", first_byte % LOGIN_RECORDS)).or_default().logins.push(login.clone());
    }
    destinations
}

async fn merge(core: &Core, name: &str, stored: Option<&History>, additions: History) -> Result<(), Error> {
    let mut record =
        stored.cloned().unwrap_or_else(|| History { metadata: ObjectMeta::named(name), ..History::default() });
    record.changes.extend(additions.changes);
    record.logins.extend(additions.logins);
    record.dropped += trim_changes(&mut record.changes);
    {
        let index = core.store.index()?;
        trim_logins(&mut record.logins, core.now(), |user| index.live::<User>(user).is_some());
    }
    match stored {
        Some(stored) if *stored == record => Ok(()),
        Some(_) => core.store.update(record).await.map(drop),
        None => core.store.create(record).await.map(drop),
    }
}

fn size(entry: &impl Serialize) -> usize {
    serde_json::to_string(entry).map_or(0, |text| text.len() + 1)
}

/// Returns how many were dropped. They are taken from whoever has most of one event, so that nobody can push out what
/// others did, or their own rare acts, by repeating a harmless one.
fn trim_changes(changes: &mut Vec<ChangeEntry>) -> u64 {
    changes.sort();
    changes.dedup();
    let count = changes.len();
    let ranks = ranks(changes.iter().map(|change| (&change.actor, &change.event)));
    let mut ranked: Vec<_> = ranks.into_iter().zip(changes.drain(..)).collect();
    ranked.sort();
    let mut bytes = 0;
    changes.extend(ranked.into_iter().map(|(_, change)| change).take_while(|change| {
        bytes += size(change);
        bytes <= MAX_DAY_BYTES
    }));
    changes.sort();
    (count - changes.len()) as u64
}

/// A User's last login stays however old it is, because that is what shows them to be dormant.
fn trim_logins(logins: &mut Vec<LoginEntry>, now: i64, user_exists: impl Fn(&str) -> bool) {
    logins.sort_by(|left, right| right.cmp(left));
    logins.dedup();
    let ranks = ranks(logins.iter().map(|login| &login.user));
    let mut ranked: Vec<_> = ranks.into_iter().zip(logins.drain(..)).collect();
    ranked.sort_by_key(|(rank, login)| (*rank, Reverse(login.time)));
    let mut bytes = 0;
    for (rank, login) in ranked {
        let is_recent = now - login.time.as_second() <= KEPT_SECONDS;
        let is_wanted =
            if rank == 0 { is_recent || user_exists(&login.user) } else { is_recent && rank < LOGINS_PER_USER };
        let room = if rank == 0 { MAX_LOGIN_BYTES } else { USUAL_LOGIN_BYTES };
        if is_wanted && bytes + size(&login) <= room {
            bytes += size(&login);
            logins.push(login);
        }
    }
}

/// For each key, how many equal keys come before it.
fn ranks<Key: Eq + std::hash::Hash>(keys: impl Iterator<Item = Key>) -> Vec<usize> {
    let mut seen: HashMap<Key, usize> = HashMap::new();
    let rank = |key| *seen.entry(key).and_modify(|count| *count += 1).or_insert(0);
    keys.map(rank).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_flood_of_one_persons_changes_pushes_out_nothing_but_itself() {
        let change = |second, actor: &str, event: &str| ChangeEntry {
            time: at(second),
            actor: actor.into(),
            event: event.into(),
            ..ChangeEntry::default()
        };
        let rare = [change(1, "alice", "user_disabled"), change(9000, "bob", "access_approved")];
        let mut changes: Vec<_> = (2..9000).map(|second| change(second, "bob", "factor_added")).collect();
        changes.extend(rare.clone());
        let dropped = trim_changes(&mut changes);
        assert_eq!(dropped as usize + changes.len(), 9000);
        assert!(dropped > 0 && size(&changes) <= MAX_DAY_BYTES + 2);
        assert!(rare.iter().all(|change| changes.contains(change)));
    }

    #[test]
    fn everyone_keeps_their_last_login_and_only_a_few_more() {
        let login = |second, user: &str| LoginEntry { time: at(second), user: user.into(), ..LoginEntry::default() };
        let now = 2 * KEPT_SECONDS;
        let mut logins: Vec<_> = (0..50).map(|age| login(now - age, "busy")).collect();
        logins.extend([login(1, "dormant"), login(2, "dormant"), login(3, "gone")]);
        trim_logins(&mut logins, now, |user| user != "gone");
        assert_eq!(logins.len(), LOGINS_PER_USER + 1);
        assert!(logins.contains(&login(now, "busy")) && logins.contains(&login(2, "dormant")));

        let mut crowd: Vec<_> =
            (0..4000).map(|number| login(now - number, &format!("user{}", number % 2000))).collect();
        trim_logins(&mut crowd, now, |_| true);
        assert_eq!(crowd.len(), 2000);
    }
}
