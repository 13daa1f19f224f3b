//! Decides whether an object of the source has been in this cluster before. This module does no I/O.
//!
//! A deletion leaves no record. So an object that has been here, and is missing now, was deleted.

use super::settings::SettingRef;
use super::source::{self, Entries, Source};
use portcullis_api::well_known::CHALLENGING_CLIENT;
use portcullis_api::{Kind, Object};
use portcullis_pki::token::sha256_hex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// This limit keeps a journal small. An object beyond it counts as imported and then deleted, which lets nobody in.
const MAX_POSTPONED: usize = 5000;

pub(super) enum History {
    /// The source is this cluster's past, or shares one with it. All of it may have been here.
    Shared,
    /// The source is another cluster. Only what earlier imports brought has been here.
    Foreign(Journal),
}

/// What has been imported from one source. Times are in seconds, by the source's clock.
///
/// This is a stored format, and every later release must be able to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Journal {
    /// The [`cluster_id`] of the cluster that was imported into.
    cluster: String,
    /// For each kind, the time up to which all of its objects were imported.
    finished: BTreeMap<Kind, i64>,
    /// How far each interrupted import came.
    unfinished: Vec<Checkpoint>,
    /// The settings that were imported.
    settings: BTreeSet<String>,
    /// Digests of the objects that were left out for a reason that the admin can fix.
    postponed: BTreeSet<String>,
}

/// Records are written in the order of their keys, so the last key that was written says how far an import came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checkpoint {
    saved_at: i64,
    through: (Kind, String),
}

/// Identifies a cluster by the UID of a built-in client. Each cluster creates that itself, and import never copies its UID.
pub(super) fn cluster_id(entries: &Entries) -> Option<&str> {
    let client = entries.get(&(Kind::OAuthClient, CHALLENGING_CLIENT.to_owned()))?;
    Some(client.object.meta().uid.as_str()).filter(|uid| !uid.is_empty())
}

/// Identifies a source by its cluster, or if that is unknown, by its content.
pub(super) fn source_id(source: &Source) -> String {
    if let Some(id) = cluster_id(&source.entries) {
        return sha256_hex(id.as_bytes());
    }
    let records = source.entries.iter().map(|(key, entry)| format!("{key:?}{}", entry.object.meta().uid));
    let settings = source.settings.values().map(ToString::to_string);
    sha256_hex(records.chain(settings).collect::<String>().as_bytes())
}

fn digest(kind: &str, name: &str) -> String {
    format!("{:.16}", sha256_hex(format!("{kind}/{name}").as_bytes()))
}

/// Returns the UID of the User that `object` is, or belongs to.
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
    /// `journal` is what earlier imports of the same source have recorded.
    pub fn of(given: &Entries, here: &Entries, journal: Option<Journal>) -> Self {
        let cluster = cluster_id(here);
        if cluster.is_some() && cluster == cluster_id(given) {
            return Self::Shared;
        }
        // A journal is out of date once the cluster's records have been wiped, which gives the cluster a new id.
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
        match self {
            Self::Shared => true,
            Self::Foreign(journal) => journal.has_imported(object),
        }
    }

    pub fn had_setting(&self, setting: &SettingRef) -> bool {
        match self {
            Self::Shared => true,
            Self::Foreign(journal) => journal.settings.contains(&setting.describe()),
        }
    }
}

impl Journal {
    fn has_imported(&self, object: &Object) -> bool {
        let key = source::key(object);
        if self.postponed.contains(&digest(object.kind().name(), object.name())) {
            return false;
        }
        let created = object.meta().created_second();
        let by_finished_import = self.finished.get(&object.kind()).is_some_and(|&saved_at| created <= saved_at);
        let by_interrupted_import =
            self.unfinished.iter().any(|checkpoint| key <= checkpoint.through && created <= checkpoint.saved_at);
        by_finished_import || by_interrupted_import
    }

    /// Records that an object was left out and has never been here, so that a later import may still bring it.
    pub fn postpone(&mut self, kind: &str, name: &str) {
        if self.postponed.len() < MAX_POSTPONED {
            self.postponed.insert(digest(kind, name));
        }
    }

    pub fn add_setting(&mut self, setting: &SettingRef) {
        self.settings.insert(setting.describe());
    }

    /// Records that the import has written `batch`, and everything before it.
    pub fn advance<'a>(&mut self, saved_at: i64, batch: impl Iterator<Item = &'a Object>) {
        let keys: Vec<_> = batch.map(source::key).collect();
        for (kind, name) in &keys {
            self.postponed.remove(&digest(kind.name(), name));
        }
        if let Some(through) = keys.into_iter().max() {
            // The new checkpoint replaces every earlier one that it covers.
            self.unfinished.retain(|earlier| earlier.saved_at > saved_at || earlier.through > through);
            self.unfinished.push(Checkpoint { saved_at, through });
        }
    }

    /// Records that the import has written every object of these `kinds`.
    pub fn finish(&mut self, saved_at: i64, kinds: &BTreeSet<Kind>) {
        for &kind in kinds {
            let time = self.finished.entry(kind).or_insert(saved_at);
            *time = saved_at.max(*time);
        }
        self.unfinished.retain(|earlier| earlier.saved_at > saved_at || !kinds.contains(&earlier.through.0));
    }
}
