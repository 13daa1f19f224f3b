//! Everything that is to be imported, in one form, whether it came from a backup, from `oc get` or from a cluster.

use super::report::{Outcome, Report};
use super::settings::SettingRef;
use crate::documents;
use jiff::Timestamp;
use portcullis_api::clusters::HUB_USER_PREFIX;
use portcullis_api::kinds::ApiKind;
use portcullis_api::user::User;
use portcullis_api::well_known::{KUBEADMIN_USER, OAUTH_API, USER_API};
use portcullis_api::{Kind, Object, Resource, login_settings, names, validate};
use portcullis_client::json::text;
use portcullis_identity::accounts::import_state::in_place_of_damaged;
use portcullis_store::Entry;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) use portcullis_identity::accounts::import::{Entries, key};

const fn api_kind(kind: Kind, group: &'static str, plural: &'static str) -> (Kind, ApiKind) {
    (kind, ApiKind { group, kind: kind.name(), plural })
}

/// These kinds are imported from OpenShift. Authorization codes are not, because one could then be spent in both clusters.
pub(super) const KINDS: [(Kind, ApiKind); 6] = [
    api_kind(Kind::User, USER_API, "users"),
    api_kind(Kind::Identity, USER_API, "identities"),
    api_kind(Kind::Group, USER_API, "groups"),
    api_kind(Kind::OAuthClient, OAUTH_API, "oauthclients"),
    api_kind(Kind::OAuthClientAuthorization, OAUTH_API, "oauthclientauthorizations"),
    api_kind(Kind::OAuthAccessToken, OAUTH_API, "oauthaccesstokens"),
];

#[derive(Default)]
pub(super) struct Source {
    pub entries: Entries,
    pub settings: BTreeMap<SettingRef, Value>,
    /// The UIDs that settings had in their cluster. A backup has none.
    pub setting_uids: BTreeMap<SettingRef, String>,
    /// The `OAuth/cluster` among the settings was made from the fields of `Portcullis/cluster`.
    oauth_is_from_installation: bool,
    /// The names of the records that are invalid.
    damaged_records: BTreeSet<String>,
    pub backed_up_at: Option<Timestamp>,
    pub report: Report,
}

/// A recheck round belongs to the replicas that ran it. A link to a hub belongs to one cluster, and a copy could pose
/// as that member. So neither is exported or imported, and nor is what a workload or a hub's person holds.
pub(super) fn is_transferable(object: &Object) -> bool {
    let belongs_to_outsider = matches!(object, Object::OAuthAccessToken(token) if token.outsider().is_some())
        || object.parties().is_some_and(|parties| parties.user.starts_with(HUB_USER_PREFIX));
    !matches!(object.kind(), Kind::RecheckRound | Kind::HubLink) && !belongs_to_outsider
}

const GIVEN_TWICE: &str = "it is given twice, and the two differ";

impl Source {
    /// Returns a time, in seconds by the source's clock, that is no later than when the source was saved.
    pub fn saved_at(&self) -> i64 {
        let created = self.entries.values().map(|entry| entry.object.meta().created_second());
        created.chain(self.backed_up_at.map(Timestamp::as_second)).max().unwrap_or_default()
    }

    /// Returns the kinds of which this holds every object. A backup holds every kind, even one of which it has no object.
    pub fn complete_kinds(&self) -> BTreeSet<Kind> {
        let mut kinds: BTreeSet<Kind> = self.entries.keys().map(|&(kind, _)| kind).collect();
        if self.backed_up_at.is_some() {
            kinds.extend(KINDS.map(|(kind, _)| kind));
            kinds.extend([Kind::RemovedUser, Kind::RetiredPasswords, Kind::OAuthAuthorizeToken]);
            kinds.extend([Kind::UserState, Kind::AccessGrant]);
        }
        kinds
    }

    /// Whether this holds anything that a replica of release 0.1.0 would fail to enforce.
    pub fn needs_upgraded_replicas(&self) -> bool {
        self.entries.values().any(|entry| match &entry.object {
            Object::UserState(_) => true,
            Object::OAuthAccessToken(token) => token.is_child(),
            _ => false,
        })
    }

    /// Adds an object in OpenShift's form. Returns false if its kind cannot be imported.
    pub fn add(&mut self, object: Value) -> bool {
        let is_its_kind =
            |api: &ApiKind| api.kind == text(&object, "/kind") && api.api_version() == text(&object, "/apiVersion");
        if let Some(&(kind, _)) = KINDS.iter().find(|(_, api)| is_its_kind(api)) {
            self.add_api_object(kind, &object);
        } else if SettingRef::of(&object).is_some() {
            self.add_setting(&object);
        } else {
            self.report.count(text(&object, "/kind"), Outcome::Skipped);
            return false;
        }
        true
    }

    pub fn add_setting(&mut self, object: &Value) {
        let Some(setting) = SettingRef::of(object) else {
            return self.report.count(text(object, "/kind"), Outcome::Skipped);
        };
        // As in a cluster, the login settings of `Portcullis/cluster` count only where there is no `OAuth/cluster`.
        let oauth = SettingRef::oauth();
        if setting == oauth && std::mem::take(&mut self.oauth_is_from_installation) {
            self.settings.remove(&oauth);
            self.setting_uids.remove(&oauth);
        } else if setting == SettingRef::installation()
            && !self.settings.contains_key(&oauth)
            && let Some(spec) = login_settings::of(object)
        {
            let mut as_oauth = oauth.empty_object();
            json_patch::merge(
                &mut as_oauth,
                &json!({"metadata": {"uid": object.pointer("/metadata/uid")}, "spec": spec}),
            );
            self.add_setting(&as_oauth);
            self.oauth_is_from_installation = true;
        }
        let portable = setting.portable(object);
        if self.settings.get(&setting).is_some_and(|earlier| *earlier != portable) {
            return self.report.explain(setting.kind.kind, &setting.to_string(), Outcome::Invalid, GIVEN_TWICE);
        }
        if let Some(uid) = object.pointer("/metadata/uid").and_then(Value::as_str) {
            self.setting_uids.insert(setting.clone(), uid.to_owned());
        }
        self.settings.insert(setting, portable);
    }

    pub fn add_record(&mut self, record: &Value) {
        match Entry::open(record) {
            Ok(entry) if !is_transferable(&entry.object) => {}
            Ok(entry) => self.add_entry(entry),
            Err(error) => {
                let name = text(record, "/metadata/name");
                self.damaged_records.insert(name.to_owned());
                self.report.explain("Record", name, Outcome::Invalid, error.to_string());
            }
        }
    }

    /// `--skip-invalid` must not bring a User without their factors, or without their suspension.
    pub fn suspend_users_with_damaged_state(&mut self) {
        let users = self.entries.values().filter_map(|entry| User::within(&entry.object));
        let is_damaged = |name: &str| self.damaged_records.contains(&Entry::record_name(Kind::UserState, name));
        let states: Vec<_> =
            users.filter(|user| is_damaged(&user.metadata.name)).map(|user| in_place_of_damaged(user)).collect();
        for state in states {
            let name = &state.metadata.name;
            self.report.notes.push(format!("the state of User {name:?} is invalid, so they can come only as disabled"));
            let object = Object::from(state);
            self.entries.insert(key(&object), Entry { object, tombstone: false });
        }
    }

    fn add_api_object(&mut self, kind: Kind, given: &Value) {
        let name = text(given, "/metadata/name");
        if kind == Kind::OAuthAccessToken && !name.starts_with(names::TOKEN_PREFIX) {
            // Such a name is the token itself, so it must not be shown.
            return self.report.explain(kind.name(), "<hidden>", Outcome::Skipped, "its name is not a hash");
        }
        let fields = documents::without_nulls(given);
        let Ok(mut object) = Object::decode(kind, &fields) else {
            let why = format!("{} has the wrong type", field_with_wrong_type(kind, &fields).unwrap_or("a field"));
            return self.report.explain(kind.name(), name, Outcome::Invalid, why);
        };
        object.meta_mut().forget_managers_unless_applied();
        if text(given, "/userName") == KUBEADMIN_USER {
            return self.report.explain(kind.name(), name, Outcome::Skipped, "kubeadmin must log in again");
        }
        match &mut object {
            Object::OAuthAccessToken(token) if token.metadata.creation_timestamp.is_none() => {
                return self.report.explain(
                    kind.name(),
                    name,
                    Outcome::Invalid,
                    "metadata.creationTimestamp: is missing",
                );
            }
            // OpenShift keeps the spent authorization code in this field, unhashed.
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
        let mut faults = reasons_not_to_store(&entry);
        if self.entries.get(&key).is_some_and(|earlier| *earlier != entry) {
            faults.push(GIVEN_TWICE.to_owned());
        }
        if faults.is_empty() {
            self.entries.insert(key, entry);
        } else {
            self.damaged_records.insert(Entry::record_name(key.0, &key.1));
            self.report.explain(key.0.name(), &key.1, Outcome::Invalid, faults.join("; "));
        }
    }
}

/// Says what is invalid about the entry, and whether it is too large for a record.
pub(super) fn reasons_not_to_store(entry: &Entry) -> Vec<String> {
    let mut faults: Vec<String> = validate::object(&entry.object, None).iter().map(ToString::to_string).collect();
    faults.extend(entry.check_size().err().map(|error| error.to_string()));
    faults
}

/// Decodes each field alone, because the decoder's own message would quote the value, which may be a secret.
fn field_with_wrong_type(kind: Kind, object: &Value) -> Option<&str> {
    let mut fields = object.as_object()?.iter();
    let (field, _) = fields.find(|&(field, value)| Object::decode(kind, json!({field: value})).is_err())?;
    Some(field)
}
