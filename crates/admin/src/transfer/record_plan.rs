//! Decides what an import does with each record. This module does no I/O.

use super::removals::{self, Removals};
use super::report::{OnConflict, Outcome, Report};
use super::source::{self, Entries};
use jiff::Timestamp;
use portcullis_api::access_grant::AccessGrant;
use portcullis_api::access_settings::Mfa;
use portcullis_api::history::History;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::user::{Group, Identity, User};
use portcullis_api::user_state::UserState;
use portcullis_api::well_known::{
    BROWSER_CLIENT, CHALLENGING_CLIENT, CLI_CLIENT, KUBEADMIN_USER, KUBECTL_CLIENT, OWNER, OWNER_LABEL,
};
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_identity::accounts::import_state::{self, KnownHistory, StateImport, is_from_before_a_revocation};
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::{Entry, assign_uid};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const EXPIRED: &str = "it has expired";
const NO_USER: &str = "its User does not exist here under the same UID";
pub(super) const NO_CLIENT: &str = "its client is gone";
const UNGUARDED: &str = "someone else has the name here, so the source's account would lose its suspension, factors or \
                         chosen password; remove one of the two people first";
const NO_ACCOUNT: &str = "its account is not in its provider's password file";
pub(super) const SESSIONS_ENDED: &str = "all of its user's sessions have been ended since its login";
const NOT_A_MEMBER: &str = "that person was removed here, or the name is someone else's";

/// The providers that are configured after the import, by name, each with its password file if it has one.
pub(super) type Providers = BTreeMap<String, Option<PasswordFile>>;

pub(super) struct Planner<'a> {
    /// The cluster's records. Each write is added as it is planned.
    pub here: Entries,
    /// The UIDs of the ServiceAccounts here that act as OAuth clients, by client name.
    pub service_account_uids: BTreeMap<String, String>,
    pub providers: &'a Providers,
    pub removals: Removals<'a>,
    pub on_conflict: OnConflict,
    pub now: Timestamp,
    pub report: &'a mut Report,
}

#[derive(Default)]
pub(super) struct Plan {
    /// These records are deleted before the imported ones are written.
    pub deletes: Vec<Object>,
    /// Users and clients come before their tokens, because replicas prune a token whose User or client is missing.
    pub writes: Vec<Entry>,
    /// These records have never been here, and are left out for a reason that the admin can fix.
    pub postponed: Vec<(Kind, String)>,
    /// The Groups that are written before the settings. See [`groups_to_write_first`].
    pub first_groups: BTreeSet<String>,
}

impl Plan {
    /// Records that keep people out come before the settings, with which those people could log in.
    pub fn precedes_settings(&self, entry: &Entry) -> bool {
        let kind = entry.object.kind();
        keeps_someone_out(kind) || (kind == Kind::Group && self.first_groups.contains(entry.object.name()))
    }
}

/// Until a Group in `spec.mfa.groups` is written, a password alone lets its members log in and enrol a factor.
///
/// A Group that lists one of the Users `here` still waits, because that User may be a namesake whom the import replaces.
pub(super) fn groups_to_write_first(writes: &[Entry], mfa: &Mfa, here: &Entries) -> BTreeSet<String> {
    let is_user_here = |name: &String| live_uid(here, Kind::User, name).is_some();
    let groups = writes.iter().filter_map(|entry| Group::within(&entry.object));
    let first =
        groups.filter(|group| mfa.groups.contains(&group.metadata.name) && !group.users.iter().any(is_user_here));
    first.map(|group| group.metadata.name.clone()).collect()
}

impl Planner<'_> {
    pub fn plan(mut self, given: &Entries) -> Plan {
        let mut plan = Plan { deletes: self.removals.obsolete_records(), ..Plan::default() };
        let histories = self.plan_history(given);
        for (key, entry) in given.iter().filter(|((kind, _), _)| *kind != Kind::History) {
            let kind = entry.object.kind().name();
            let name = entry.object.name();
            let was_here = self.removals.history.was_here(&entry.object);
            if entry.tombstone {
                // A revoked token is kept only so that its code stays spent, so it is not counted.
                if !was_here && !self.here.contains_key(key) {
                    plan.writes.push(entry.clone());
                }
                continue;
            }
            if has_expired(&entry.object, self.now) {
                self.report.explain(kind, name, Outcome::Skipped, EXPIRED);
                continue;
            }
            if let Some(reason) = self.removals.reason_to_withhold(&entry.object) {
                self.report.explain(kind, name, Outcome::Skipped, removals::explain(reason));
                continue;
            }
            match &entry.object {
                Object::UserState(state) => self.plan_state(state, was_here, given, &mut plan),
                Object::AccessGrant(grant) => self.plan_grant(grant, &mut plan),
                Object::OAuthAccessToken(token) if is_from_before_a_revocation(token, &self.here) => {
                    self.report.explain(kind, name, Outcome::Skipped, SESSIONS_ENDED);
                }
                _ => self.plan_object(entry, was_here, given, &mut plan),
            }
        }
        plan.writes.extend(histories);
        plan
    }

    fn add_write(&mut self, object: impl Into<Object>, plan: &mut Plan) {
        let entry = Entry { object: object.into(), tombstone: false };
        self.here.insert(source::key(&entry.object), entry.clone());
        plan.writes.push(entry);
    }

    fn stored<T: Resource>(&self, name: &str) -> Option<Arc<T>> {
        T::within(&self.here.get(&(T::KIND, name.to_owned()))?.object).cloned()
    }

    /// States are planned before Users, so this looks ahead to whether the source's User will get the name.
    fn plan_state(&mut self, state: &UserState, was_here: bool, given: &Entries, plan: &mut Plan) {
        let kind = Kind::UserState.name();
        let name = state.metadata.name.as_str();
        let has_its_user = live_uid(given, Kind::User, name).is_some();
        let is_anothers_name = self.stored::<User>(name).is_some_and(|holder| !state.belongs_to(&holder));
        let stored = self.stored::<UserState>(name);
        if is_anothers_name && (self.on_conflict == OnConflict::Keep || !has_its_user) {
            plan.postponed.extend((!was_here).then(|| (Kind::UserState, name.to_owned())));
            let guards_an_account =
                state.suspension.is_some() || !state.factors.is_empty() || !state.passwords.is_empty();
            let (outcome, why) =
                if guards_an_account { (Outcome::Invalid, UNGUARDED) } else { (Outcome::Skipped, NO_USER) };
            return self.report.explain(kind, name, outcome, why);
        }
        match import_state::plan_state(state, stored.as_deref(), was_here, self.now.as_second()) {
            StateImport::Create(state) => {
                let mut object = Object::from(state);
                if object.meta().uid.is_empty() {
                    assign_uid(&mut object, self.now);
                }
                self.report.count(kind, Outcome::Created);
                self.add_write(object, plan);
            }
            StateImport::Unchanged => self.report.count(kind, Outcome::Unchanged),
            StateImport::Keep => {
                self.report.explain(kind, name, Outcome::Kept, "its factors, password or suspension differ here");
            }
            StateImport::Suspend(state) => {
                self.report.explain(kind, name, Outcome::Replaced, "it takes the source's suspension");
                self.add_write(state, plan);
            }
            StateImport::Conflict { overwritten, kept } => {
                // What another person has left under the name must not cost the source's User their own state.
                let is_left_over = has_its_user
                    && self.stored::<User>(name).is_none()
                    && given_user(given, name).zip(stored).is_some_and(|(user, stored)| !stored.belongs_to(user));
                let policy = if is_left_over { OnConflict::Overwrite } else { self.on_conflict };
                if self.report.conflict(kind, name, "the name has a state of its own here", policy) {
                    self.add_write(*overwritten, plan);
                } else if let Some(kept) = kept {
                    self.add_write(*kept, plan);
                }
            }
        }
    }

    fn plan_grant(&mut self, grant: &AccessGrant, plan: &mut Plan) {
        let kind = Kind::AccessGrant.name();
        let id = grant.metadata.name.as_str();
        if let Some(stored) = self.stored::<AccessGrant>(id) {
            if let Some(ended) = import_state::ended_as_in_source(grant, &stored) {
                self.report.explain(kind, id, Outcome::Replaced, "it has been ended in the source");
                self.add_write(ended, plan);
            } else {
                self.report.count(kind, Outcome::Unchanged);
            }
        } else if live_uid(&self.here, Kind::User, &grant.user) == Some(&grant.user_uid) {
            self.report.count(kind, Outcome::Created);
            self.add_write(grant.clone(), plan);
        } else {
            self.report.explain(kind, id, Outcome::Skipped, NO_USER);
            plan.postponed.push((Kind::AccessGrant, id.to_owned()));
        }
    }

    fn plan_history(&mut self, given: &Entries) -> Vec<Entry> {
        let known = KnownHistory::of(&self.here);
        let mut writes = Vec::new();
        for history in given.values().filter_map(|entry| History::within(&entry.object)) {
            let addition = known.record_to_add(history);
            self.report
                .count(Kind::History.name(), if addition.is_some() { Outcome::Created } else { Outcome::Unchanged });
            writes.extend(addition.map(|record| Entry { object: record.into(), tombstone: false }));
        }
        writes
    }

    fn plan_object(&mut self, entry: &Entry, was_here: bool, given: &Entries, plan: &mut Plan) {
        let key = &source::key(&entry.object);
        let kind = entry.object.kind().name();
        let name = entry.object.name();
        let is_new_here = !was_here && !self.here.contains_key(key);
        let mut wanted = entry.clone();
        for member in self.removals.remove_withheld_references(&mut wanted.object) {
            self.report.explain("Member", &format!("{name}/{member}"), Outcome::Skipped, NOT_A_MEMBER);
        }
        if let Err(why) = self.resolve_references(&mut wanted.object, given) {
            self.report.explain(kind, name, Outcome::Skipped, why);
            if is_new_here {
                plan.postponed.push(key.clone());
            }
        } else if let Some(write) = self.decide(wanted) {
            self.here.insert(key.clone(), write.clone());
            plan.writes.push(write);
        } else if let Object::User(user) = &entry.object
            && !user.metadata.uid.is_empty()
            && live_uid(&self.here, Kind::User, name) != Some(&user.metadata.uid)
        {
            // `--keep-existing` has kept another User of the same name.
            self.removals.record_kept_namesake(user);
            if !was_here {
                plan.postponed.push(key.clone());
            }
        }
    }

    /// Ties an object to the account, User and client that it refers to here. An error says which of them is missing.
    fn resolve_references(&self, object: &mut Object, given: &Entries) -> Result<(), &'static str> {
        if let Object::Identity(identity) = &*object {
            let has_its_user = |entries| live_uid(entries, Kind::User, &identity.user.name) == Some(&identity.user.uid);
            return if has_its_user(given) && !has_its_user(&self.here) { Err(NO_USER) } else { Ok(()) };
        }
        bind_to_account(object, &self.here, self.providers)?;
        self.bind_to_client(object, given)
    }

    /// Gives a token or a consent the UID that its client has here.
    fn bind_to_client(&self, object: &mut Object, given: &Entries) -> Result<(), &'static str> {
        let Some(parties) = object.parties() else { return Ok(()) };
        if parties.user != KUBEADMIN_USER && live_uid(&self.here, Kind::User, parties.user) != Some(parties.user_uid) {
            return Err(NO_USER);
        }
        if let Some(uid) = self.service_account_uids.get(parties.client) {
            object.bind_to_client(uid);
            return Ok(());
        }
        // If the client was created again in the source, this object ended then, and must not be revived.
        let old_uid = object.client_uid();
        if !old_uid.is_empty() && live_uid(given, Kind::OAuthClient, parties.client) != Some(old_uid) {
            return Err(NO_CLIENT);
        }
        let uid = live_uid(&self.here, Kind::OAuthClient, parties.client).ok_or(NO_CLIENT)?;
        object.bind_to_client(uid);
        Ok(())
    }

    /// Compares `entry` with the record that is here, and reports the outcome. Returns the record to write, if any.
    fn decide(&mut self, mut entry: Entry) -> Option<Entry> {
        let (kind, name) = source::key(&entry.object);
        let Some(existing) = self.here.get(&(kind, name.clone())) else {
            // The operator's clients get new UIDs, because those tell one cluster's records from another's.
            if entry.object.meta().uid.is_empty() || is_operators_client(&entry.object) {
                let created = entry.object.meta().creation_timestamp;
                assign_uid(&mut entry.object, created.unwrap_or(self.now));
            }
            self.report.count(kind.name(), Outcome::Created);
            return Some(entry);
        };
        // A revoked token gets this far only with `--revive tokens`.
        if existing.tombstone {
            entry.object.meta_mut().resource_version.clone_from(&existing.object.meta().resource_version);
            self.report.count(kind.name(), Outcome::Created);
            return Some(entry);
        }
        let is_same_token = kind == Kind::OAuthAccessToken && entry.object.meta().uid == existing.object.meta().uid;
        let mut only_sets_unset_fields = false;
        if let (Object::OAuthClient(imported), Object::OAuthClient(client)) = (&mut entry.object, &existing.object)
            && is_operators_client(&existing.object)
        {
            only_sets_unset_fields = !changes_a_lifetime(client, imported);
            *imported = Arc::new(with_lifetimes_of(client, imported));
        } else {
            keep_server_fields(&mut entry.object, &existing.object);
        }
        let differing = differing_fields(&entry.object, &existing.object);
        // A token's record changes as it is used, and an import must not turn a session back to tokens that it has
        // replaced. Nor does an import change a record that keeps someone out.
        if differing.is_empty() || is_same_token || keeps_someone_out(kind) {
            self.report.count(kind.name(), Outcome::Unchanged);
            return None;
        }
        if only_sets_unset_fields {
            self.report.explain(kind.name(), &name, Outcome::Replaced, "it takes the source's token lifetimes");
            return Some(entry);
        }
        let why = format!("it differs in {}", differing.join(", "));
        self.report.conflict(kind.name(), &name, &why, self.on_conflict).then_some(entry)
    }
}

/// Ties a token from OpenShift to its account if that is certain, so that the token ends with the account.
pub(super) fn bind_to_account(object: &mut Object, users: &Entries, providers: &Providers) -> Result<(), &'static str> {
    let Object::OAuthAccessToken(token) = object else { return Ok(()) };
    // Only a token from a backup has its client's UID, and those stay as they were stored.
    let is_from_openshift = token.identity.is_empty() && token.client_uid.is_empty();
    if is_from_openshift && let Some(identity) = only_identity_of(&token.user_name, users, providers) {
        identity.clone_into(&mut Arc::make_mut(token).identity);
    }
    // Replicas would delete a token without an account at once, and a later import would then take it for revoked.
    if let Some((provider, account)) = token.identity.split_once(':')
        && let Some(Some(file)) = providers.get(provider)
        && !file.has(&names::decode_account(account))
    {
        return Err(NO_ACCOUNT);
    }
    Ok(())
}

/// Returns the User's Identity, if they have exactly one at a configured provider.
fn only_identity_of<'a>(user_name: &str, users: &'a Entries, providers: &Providers) -> Option<&'a str> {
    let Object::User(user) = &users.get(&(Kind::User, user_name.to_owned()))?.object else { return None };
    let is_configured =
        |identity: &&String| identity.split_once(':').is_some_and(|(provider, _)| providers.contains_key(provider));
    match user.identities.iter().filter(is_configured).collect::<Vec<_>>()[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn given_user<'a>(given: &'a Entries, name: &str) -> Option<&'a Arc<User>> {
    User::within(&given.get(&(Kind::User, name.to_owned()))?.object)
}

fn keeps_someone_out(kind: Kind) -> bool {
    matches!(kind, Kind::RemovedUser | Kind::RetiredPasswords | Kind::UserState)
}

/// Returns an object's UID, unless it is missing or is being deleted.
pub(super) fn live_uid<'a>(entries: &'a Entries, kind: Kind, name: &str) -> Option<&'a str> {
    let meta = entries.get(&(kind, name.to_owned()))?.object.meta();
    meta.is_live().then_some(&meta.uid)
}

fn has_expired(object: &Object, now: Timestamp) -> bool {
    let expires_at = match object {
        Object::OAuthAccessToken(token) => token.expires_at(),
        Object::OAuthAuthorizeToken(code) => code.expires_at(),
        _ => None,
    };
    expires_at.is_some_and(|second| second <= now.as_second())
}

fn is_operators_client(object: &Object) -> bool {
    let is_built_in = [BROWSER_CLIENT, CHALLENGING_CLIENT, CLI_CLIENT, KUBECTL_CLIENT].contains(&object.name());
    let has_our_label = object.meta().labels.get(OWNER_LABEL).is_some_and(|owner| owner == OWNER);
    object.kind() == Kind::OAuthClient && (is_built_in || has_our_label)
}

/// Of the operator's clients, only the token lifetimes are imported, because the operator owns every other field.
fn with_lifetimes_of(existing: &OAuthClient, imported: &OAuthClient) -> OAuthClient {
    OAuthClient {
        access_token_max_age_seconds: imported.access_token_max_age_seconds.or(existing.access_token_max_age_seconds),
        access_token_inactivity_timeout_seconds: imported
            .access_token_inactivity_timeout_seconds
            .or(existing.access_token_inactivity_timeout_seconds),
        ..existing.clone()
    }
}

/// Returns whether both clients set the same lifetime, to different values.
fn changes_a_lifetime(existing: &OAuthClient, imported: &OAuthClient) -> bool {
    let differ = |old: Option<_>, new: Option<_>| old.is_some() && new.is_some() && old != new;
    differ(existing.access_token_max_age_seconds, imported.access_token_max_age_seconds)
        || differ(existing.access_token_inactivity_timeout_seconds, imported.access_token_inactivity_timeout_seconds)
}

/// Copies to `imported` the fields of `existing` that this cluster has set, and that an import must not change.
fn keep_server_fields(imported: &mut Object, existing: &Object) {
    let meta = imported.meta_mut();
    // A login may have recorded the Identity's origin since the source was saved.
    if let Some(origin) = Identity::within(existing).and_then(|identity| identity.origin()) {
        meta.annotations.entry(Identity::ORIGIN.to_owned()).or_insert_with(|| origin.to_owned());
    }
    meta.resource_version.clone_from(&existing.meta().resource_version);
    // A User or a token with another UID is another object. Anything else keeps the UID that it has here, so that a
    // client's tokens stay bound to it.
    let is_known_by_uid = matches!(existing.kind(), Kind::User | Kind::OAuthAccessToken | Kind::OAuthAuthorizeToken);
    if !is_known_by_uid || meta.uid.is_empty() {
        meta.uid.clone_from(&existing.meta().uid);
        meta.creation_timestamp = existing.meta().creation_timestamp;
    }
}

/// Returns only the names of the fields, because their values may be secrets.
fn differing_fields(left: &Object, right: &Object) -> Vec<String> {
    let left = comparable_fields(left);
    let right = comparable_fields(right);
    let names: BTreeSet<&String> = left.keys().chain(right.keys()).collect();
    names.into_iter().filter(|&name| left.get(name) != right.get(name)).cloned().collect()
}

/// Returns the top-level fields, with each field of the metadata as one of them.
fn comparable_fields(object: &Object) -> BTreeMap<String, Value> {
    let mut fields: BTreeMap<String, Value> = serde_json::from_value(json!(object)).unwrap_or_default();
    if let Some(Value::Object(metadata)) = fields.remove("metadata") {
        fields.extend(metadata.into_iter().map(|(name, value)| (format!("metadata.{name}"), value)));
    }
    fields.remove("metadata.managedFields");
    fields
}
