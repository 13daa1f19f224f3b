//! Whether an object of the source has been in this cluster before. No I/O.
//!
//! A deletion leaves no record. So an object that has been here, and is missing now, was deleted.

use super::cargo::{self, Cargo, Entries};
use super::settings::Address;
use portcullis_api::well_known::CHALLENGING_CLIENT;
use portcullis_api::{Kind, Object};
use portcullis_pki::token::sha256_hex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Keeps a journal small. Whatever is beyond it counts as imported, which lets nobody in.
const MAX_POSTPONED: usize = 5000;

pub(super) enum History {
    /// The source is this cluster's past, or shares one with it. All of it may have been here.
    Shared,
    /// The source is another cluster, of which only earlier imports have brought anything here.
    Foreign(Journal),
}

/// What has been imported from one source. Times are in seconds, by the source's clock. Every later release must read this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Journal {
    /// The [`cluster_id`] of the records that it describes.
    cluster: String,
    /// For each kind, the time up to which all of its objects were imported.
    finished: BTreeMap<Kind, i64>,
    unfinished: Vec<Checkpoint>,
    settings: BTreeSet<String>,
    /// Digests of the objects that were left out for a reason that can be mended.
    postponed: BTreeSet<String>,
}

/// Records are written in the order of their keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checkpoint {
    saved_at: i64,
    through: (Kind, String),
}

/// Each cluster makes this client for itself, and import never copies its UID.
pub(super) fn cluster_id(entries: &Entries) -> Option<&str> {
    let client = entries.get(&(Kind::OAuthClient, CHALLENGING_CLIENT.to_owned()))?;
    Some(client.object.meta().uid.as_str()).filter(|uid| !uid.is_empty())
}

/// The same for everything that was saved from one cluster, or else for the same content.
pub(super) fn source_id(cargo: &Cargo) -> String {
    if let Some(id) = cluster_id(&cargo.entries) {
        return sha256_hex(id.as_bytes());
    }
    let records = cargo.entries.iter().map(|(key, entry)| format!("{key:?}{}", entry.object.meta().uid));
    let settings = cargo.settings.values().map(ToString::to_string);
    sha256_hex(records.chain(settings).collect::<String>().as_bytes())
}

fn digest(kind: &str, name: &str) -> String {
    format!("{:.16}", sha256_hex(format!("{kind}/{name}").as_bytes()))
}

/// The UID of the User that `object` is, or belongs to.
fn user_uid(object: &Object) -> Option<&str> {
    let uid = match object {
        Object::User(user) => &user.metadata.uid,
        Object::Identity(identity) => &identity.user.uid,
        Object::RemovedUser(removed) => &removed.user_uid,
        _ => object.parties()?.user_uid,
    };
    Some(uid).filter(|uid| !uid.is_empty())
}

impl History {
    pub fn of(given: &Entries, here: &Entries, journal: Option<Journal>) -> Self {
        let cluster = cluster_id(here);
        if cluster.is_some() && cluster == cluster_id(given) {
            return Self::Shared;
        }
        // A journal says nothing once the records have been wiped.
        let is_current =
            |journal: &Journal| journal.cluster.is_empty() || cluster.is_none_or(|id| id == journal.cluster);
        let users: BTreeSet<&str> = here.values().filter_map(|entry| user_uid(&entry.object)).collect();
        let shares_a_user = given.values().filter_map(|entry| user_uid(&entry.object)).any(|uid| users.contains(uid));
        match journal.filter(is_current) {
            Some(journal) => Self::Foreign(journal),
            None if shares_a_user => Self::Shared,
            None => Self::Foreign(Journal { cluster: cluster.unwrap_or_default().to_owned(), ..Journal::default() }),
        }
    }

    pub fn was_here(&self, object: &Object) -> bool {
        let Self::Foreign(journal) = self else { return true };
        let key = cargo::key(object);
        let reached = journal.unfinished.iter().filter(|checkpoint| key <= checkpoint.through);
        let mut times = reached.map(|checkpoint| &checkpoint.saved_at).chain(journal.finished.get(&key.0));
        times.any(|&time| object.meta().created_second() <= time)
            && !journal.postponed.contains(&digest(key.0.name(), &key.1))
    }

    pub fn had_setting(&self, address: &Address) -> bool {
        match self {
            Self::Shared => true,
            Self::Foreign(journal) => journal.settings.contains(&address.describe()),
        }
    }
}

impl Journal {
    /// For an object that has never been here, so that a later import may still bring it.
    pub fn postpone(&mut self, kind: &str, name: &str) {
        if self.postponed.len() < MAX_POSTPONED {
            self.postponed.insert(digest(kind, name));
        }
    }

    pub fn add_setting(&mut self, address: &Address) {
        self.settings.insert(address.describe());
    }

    /// Notes that the import has written `batch`, and everything before it.
    pub fn advance<'a>(&mut self, saved_at: i64, batch: impl Iterator<Item = &'a Object>) {
        let keys: Vec<_> = batch.map(cargo::key).collect();
        for (kind, name) in &keys {
            self.postponed.remove(&digest(kind.name(), name));
        }
        if let Some(through) = keys.into_iter().max() {
            self.unfinished.retain(|earlier| earlier.saved_at > saved_at || earlier.through > through);
            self.unfinished.push(Checkpoint { saved_at, through });
        }
    }

    pub fn finish(&mut self, saved_at: i64, kinds: &BTreeSet<Kind>) {
        for &kind in kinds {
            let time = self.finished.entry(kind).or_insert(saved_at);
            *time = saved_at.max(*time);
        }
        self.unfinished.retain(|earlier| earlier.saved_at > saved_at || !kinds.contains(&earlier.through.0));
    }
}
