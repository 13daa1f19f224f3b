//! Everything that is to be imported, in one form whatever its source.

use super::report::{Outcome, Report};
use super::settings::{self, Address};
use jiff::Timestamp;
use portcullis_api::kinds::ApiKind;
use portcullis_api::well_known::{KUBEADMIN_USER, OAUTH_API, USER_API};
use portcullis_api::{Kind, Object, names, validate};
use portcullis_client::json::text;
use portcullis_store::transfer::Entry;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const fn served(kind: Kind, group: &'static str, plural: &'static str) -> (Kind, ApiKind) {
    (kind, ApiKind { group, kind: kind.name(), plural })
}

/// Codes are left behind: one could be spent both there and here.
pub(super) const KINDS: [(Kind, ApiKind); 6] = [
    served(Kind::User, USER_API, "users"),
    served(Kind::Identity, USER_API, "identities"),
    served(Kind::Group, USER_API, "groups"),
    served(Kind::OAuthClient, OAUTH_API, "oauthclients"),
    served(Kind::OAuthClientAuthorization, OAUTH_API, "oauthclientauthorizations"),
    served(Kind::OAuthAccessToken, OAUTH_API, "oauthaccesstokens"),
];

/// In the order of `Kind`, which has Users and clients before what refers to them.
pub(super) type Entries = BTreeMap<(Kind, String), Entry>;

#[derive(Default)]
pub(super) struct Cargo {
    pub entries: Entries,
    pub settings: BTreeMap<Address, Value>,
    /// The UIDs that settings had in their cluster. A backup has none.
    pub setting_uids: BTreeMap<Address, String>,
    pub backed_up_at: Option<Timestamp>,
    pub report: Report,
}

/// A round of questions to a provider belongs to the replicas that ran it.
pub(super) fn travels(object: &Object) -> bool {
    object.kind() != Kind::RecheckRound
}

pub(super) fn key(object: &Object) -> (Kind, String) {
    (object.kind(), object.name().to_owned())
}

const TWICE: &str = "it is given twice, and the two differ";

impl Cargo {
    /// The source's state is from this second or later, by its own clock.
    pub fn saved_at(&self) -> i64 {
        let created = self.entries.values().map(|entry| entry.object.meta().created_second());
        created.chain(self.backed_up_at.map(Timestamp::as_second)).max().unwrap_or_default()
    }

    /// The kinds of which it holds all that the source had. A backup without tokens says that there were none.
    pub fn kinds(&self) -> BTreeSet<Kind> {
        let only_in_backups = [Kind::RemovedUser, Kind::RetiredPasswords, Kind::OAuthAuthorizeToken];
        let every_kind = KINDS.map(|(kind, _)| kind).into_iter().chain(only_in_backups);
        let held = self.entries.keys().map(|&(kind, _)| kind);
        held.chain(every_kind.filter(|_| self.backed_up_at.is_some())).collect()
    }

    /// Takes an object in OpenShift's form. False if it is of no kind that can be imported.
    pub fn add(&mut self, object: Value) -> bool {
        let is_it =
            |api: &ApiKind| api.kind == text(&object, "/kind") && api.api_version() == text(&object, "/apiVersion");
        if let Some(&(kind, _)) = KINDS.iter().find(|(_, api)| is_it(api)) {
            self.add_public(kind, &object);
        } else if Address::of(&object).is_some() {
            self.add_setting(&object);
        } else {
            self.report.count(text(&object, "/kind"), Outcome::Skipped);
            return false;
        }
        true
    }

    pub fn add_setting(&mut self, object: &Value) {
        let Some(address) = Address::of(object) else {
            return self.report.count(text(object, "/kind"), Outcome::Skipped);
        };
        let setting = settings::portable(&address, object);
        if self.settings.get(&address).is_some_and(|earlier| *earlier != setting) {
            return self.report.name(address.kind.kind, &address.to_string(), Outcome::Invalid, TWICE);
        }
        if let Some(uid) = object.pointer("/metadata/uid").and_then(Value::as_str) {
            self.setting_uids.insert(address.clone(), uid.to_owned());
        }
        self.settings.insert(address, setting);
    }

    pub fn add_record(&mut self, record: &Value) {
        match Entry::open(record) {
            Ok(entry) if !travels(&entry.object) => {}
            Ok(entry) => self.add_entry(entry),
            Err(error) => {
                self.report.name("Record", text(record, "/metadata/name"), Outcome::Invalid, error.to_string())
            }
        }
    }

    fn add_public(&mut self, kind: Kind, given: &Value) {
        let name = text(given, "/metadata/name");
        if kind == Kind::OAuthAccessToken && !name.starts_with(names::TOKEN_PREFIX) {
            // Such a name is the token itself.
            return self.report.name(kind.name(), "<hidden>", Outcome::Skipped, "its name is not a hash");
        }
        // Merging drops the nulls that Go writes for empty lists.
        let mut fields = Value::Null;
        json_patch::merge(&mut fields, given);
        let Ok(mut object) = Object::decode(kind, &fields) else {
            let mut all = fields.as_object().into_iter().flatten();
            let wrong = all.find(|&(field, value)| Object::decode(kind, json!({field: value})).is_err());
            let why = format!("{} has the wrong type", wrong.map_or("a field", |(field, _)| field));
            return self.report.name(kind.name(), name, Outcome::Invalid, why);
        };
        object.meta_mut().forget_managers_unless_applied();
        match &mut object {
            _ if text(given, "/userName") == KUBEADMIN_USER => {
                return self.report.name(kind.name(), name, Outcome::Skipped, "kubeadmin must log in again");
            }
            Object::OAuthAccessToken(token) if token.metadata.creation_timestamp.is_none() => {
                return self.report.name(kind.name(), name, Outcome::Invalid, "metadata.creationTimestamp: is missing");
            }
            // OpenShift keeps the spent code there, unhashed.
            Object::OAuthAccessToken(token) => Arc::make_mut(token).authorize_token.clear(),
            Object::User(user) if !user.groups.is_empty() => {
                Arc::make_mut(user).groups.clear();
                self.report
                    .notes
                    .push(format!("User {name:?} lists groups itself, which has no effect here; use Groups"));
            }
            _ => {}
        }
        self.add_entry(Entry { object, tombstone: false });
    }

    fn add_entry(&mut self, mut entry: Entry) {
        entry.object.meta_mut().resource_version.clear();
        let key = key(&entry.object);
        let mut faults: Vec<String> = validate::object(&entry.object, None).iter().map(ToString::to_string).collect();
        faults.extend(entry.check_size().err().map(|error| error.to_string()));
        faults.extend(self.entries.get(&key).filter(|earlier| **earlier != entry).map(|_| TWICE.to_owned()));
        if faults.is_empty() {
            self.entries.insert(key, entry);
        } else {
            self.report.name(key.0.name(), &key.1, Outcome::Invalid, faults.join("; "));
        }
    }
}
