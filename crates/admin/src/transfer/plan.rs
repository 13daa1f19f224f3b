//! Decides what becomes of each record. No I/O.

use super::cargo::{self, Entries};
use super::removals::Removals;
use super::report::{OnConflict, Outcome, Report};
use super::settings_plan::Providers;
use jiff::Timestamp;
use portcullis_api::user::Identity;
use portcullis_api::well_known::{
    BROWSER_CLIENT, CHALLENGING_CLIENT, CLI_CLIENT, KUBEADMIN_USER, KUBECTL_CLIENT, OWNER, OWNER_LABEL,
};
use portcullis_api::{Kind, Object, Resource, names};
use portcullis_store::stamp_new;
use portcullis_store::transfer::Entry;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const NO_USER: &str = "its User does not exist here under the same UID";
const NO_ACCOUNT: &str = "its account is not in its provider's password file";
const NOT_A_MEMBER: &str = "that person was removed here, or the name is someone else's";

pub(super) struct Planner<'a> {
    /// What the cluster holds. It takes in each planned write.
    pub here: Entries,
    /// The UIDs of the service accounts here that act as clients, by client name.
    pub accounts: BTreeMap<String, String>,
    pub providers: &'a Providers,
    pub removals: Removals<'a>,
    pub on_conflict: OnConflict,
    pub now: Timestamp,
    pub report: &'a mut Report,
}

#[derive(Default)]
pub(super) struct Plan {
    /// Records that go before anything is written.
    pub deletes: Vec<Object>,
    /// Users and clients come before their tokens, or the pruner would take those for orphans.
    pub writes: Vec<Entry>,
    /// What stays out for a reason that can be mended, and has never been here.
    pub postponed: Vec<(Kind, String)>,
}

fn live_uid<'a>(entries: &'a Entries, kind: Kind, name: &str) -> Option<&'a str> {
    let meta = entries.get(&(kind, name.to_owned()))?.object.meta();
    meta.is_live().then_some(&meta.uid)
}

impl Planner<'_> {
    pub fn plan(mut self, given: &Entries) -> Plan {
        let mut plan = Plan { deletes: self.removals.obsolete(), ..Plan::default() };
        for (key @ (kind, name), entry) in given {
            let was_here = self.removals.history.was_here(&entry.object);
            if entry.tombstone {
                // It only keeps a code spent, so it is not counted, as in an export.
                plan.writes.extend((!was_here && !self.here.contains_key(key)).then(|| entry.clone()));
                continue;
            }
            if let Some(why) = self.has_expired(&entry.object).or_else(|| self.removals.withholds(&entry.object)) {
                self.report.name(kind.name(), name, Outcome::Skipped, why);
                continue;
            }
            let mut wanted = entry.clone();
            for member in self.removals.trim(&mut wanted.object) {
                self.report.name("Member", &format!("{name}/{member}"), Outcome::Skipped, NOT_A_MEMBER);
            }
            if let Err(why) = self.name_account(&mut wanted.object).and_then(|()| self.bind(&mut wanted.object, given))
            {
                self.report.name(kind.name(), name, Outcome::Skipped, why);
                plan.postponed.extend((!was_here && !self.here.contains_key(key)).then(|| key.clone()));
            } else if let Some(write) = self.decide(wanted) {
                self.here.insert(cargo::key(&write.object), write.clone());
                plan.writes.push(write);
            } else if let Object::User(user) = &entry.object
                && !user.metadata.uid.is_empty()
                && live_uid(&self.here, Kind::User, name) != Some(&user.metadata.uid)
            {
                self.removals.keep_namesake(user);
                plan.postponed.extend((!was_here).then(|| key.clone()));
            }
        }
        plan
    }

    fn has_expired(&self, object: &Object) -> Option<&'static str> {
        let end = match object {
            Object::OAuthAccessToken(token) => token.expires_at(),
            Object::OAuthAuthorizeToken(code) => code.expires_at(),
            _ => None,
        };
        end.is_some_and(|end| end <= self.now.as_second()).then_some("it has expired")
    }

    /// Ties a token from OpenShift to its account where that is certain, so that it ends with the account.
    fn name_account(&self, object: &mut Object) -> Result<(), &'static str> {
        let Object::OAuthAccessToken(token) = object else { return Ok(()) };
        // Only a backup knows the UID of a token's client, and its tokens stay as they were stored.
        if token.identity.is_empty()
            && token.client_uid.is_empty()
            && let Some(Entry { object: Object::User(user), .. }) =
                self.here.get(&(Kind::User, token.user_name.clone()))
        {
            let is_configured = |identity: &&String| {
                identity.split_once(':').is_some_and(|(name, _)| self.providers.contains_key(name))
            };
            if let [only] = user.identities.iter().filter(is_configured).collect::<Vec<_>>().as_slice() {
                Arc::make_mut(token).identity.clone_from(only);
            }
        }
        // Replicas would delete it at once, and a later import would take it for revoked.
        let Some((provider, account)) = token.identity.split_once(':') else { return Ok(()) };
        match self.providers.get(provider) {
            Some(Some(file)) if !file.has(&names::decode_account(account)) => Err(NO_ACCOUNT),
            _ => Ok(()),
        }
    }

    /// Binds a token or a consent to its client here, or says why the object would grant nothing.
    fn bind(&self, object: &mut Object, given: &Entries) -> Result<(), &'static str> {
        if let Object::Identity(identity) = &*object {
            let is_its_user = |entries| live_uid(entries, Kind::User, &identity.user.name) == Some(&identity.user.uid);
            return if is_its_user(given) && !is_its_user(&self.here) { Err(NO_USER) } else { Ok(()) };
        }
        let Some(parties) = object.parties() else { return Ok(()) };
        if parties.user != KUBEADMIN_USER && live_uid(&self.here, Kind::User, parties.user) != Some(parties.user_uid) {
            return Err(NO_USER);
        }
        let (account, bound) = (self.accounts.get(parties.client).map(String::as_str), object.client_uid());
        // Binding anew must not revive what ended when a client was made again.
        if account.is_none() && !bound.is_empty() && live_uid(given, Kind::OAuthClient, parties.client) != Some(bound) {
            return Err("its client is gone");
        }
        let uid = account.or(live_uid(&self.here, Kind::OAuthClient, parties.client)).ok_or("its client is gone")?;
        object.bind_to_client(uid);
        Ok(())
    }

    fn decide(&mut self, mut entry: Entry) -> Option<Entry> {
        let (kind, name) = cargo::key(&entry.object);
        let Some(here) = self.here.get(&(kind, name.clone())) else {
            // The UIDs of the operator's clients tell one cluster's records from another's.
            if entry.object.meta().uid.is_empty() || (kind == Kind::OAuthClient && is_the_operators(&entry.object)) {
                let created = entry.object.meta().creation_timestamp;
                stamp_new(&mut entry.object, created.unwrap_or(self.now));
            }
            self.report.count(kind.name(), Outcome::Created);
            return Some(entry);
        };
        // Only `--revive tokens` gets this far with a revoked token.
        if here.tombstone {
            entry.object.meta_mut().resource_version.clone_from(&here.object.meta().resource_version);
            self.report.count(kind.name(), Outcome::Created);
            return Some(entry);
        }
        let is_same_token = kind == Kind::OAuthAccessToken && entry.object.meta().uid == here.object.meta().uid;
        let only_fills_in = adapt(&mut entry.object, &here.object);
        let differing = differences(&entry.object, &here.object);
        // Use moves a token on, and no import may turn a session back to tokens that it has replaced.
        // Nor does it take away a reason to refuse someone.
        if differing.is_empty() || is_same_token || is_a_refusal(kind) {
            self.report.count(kind.name(), Outcome::Unchanged);
            return None;
        }
        if only_fills_in {
            self.report.name(kind.name(), &name, Outcome::Replaced, "it takes the source's token lifetimes");
            return Some(entry);
        }
        let why = format!("it differs in {}", differing.join(", "));
        self.report.conflict(kind.name(), &name, &why, self.on_conflict).then_some(entry)
    }
}

/// Whether records of this kind keep someone out.
pub(super) fn is_a_refusal(kind: Kind) -> bool {
    matches!(kind, Kind::RemovedUser | Kind::RetiredPasswords)
}

fn is_the_operators(client: &Object) -> bool {
    [BROWSER_CLIENT, CHALLENGING_CLIENT, CLI_CLIENT, KUBECTL_CLIENT].contains(&client.name())
        || client.meta().labels.get(OWNER_LABEL).is_some_and(|owner| owner == OWNER)
}

/// Makes `object` fit to replace `here`. True if that would only set what is not set here.
fn adapt(object: &mut Object, here: &Object) -> bool {
    if let (Object::OAuthClient(theirs), Object::OAuthClient(ours)) = (&mut *object, here)
        && is_the_operators(here)
    {
        // The operator owns the rest.
        let mut client = Arc::unwrap_or_clone(ours.clone());
        let lifetimes = [
            (&mut client.access_token_max_age_seconds, theirs.access_token_max_age_seconds),
            (&mut client.access_token_inactivity_timeout_seconds, theirs.access_token_inactivity_timeout_seconds),
        ];
        let mut only_fills_in = true;
        for (ours, theirs) in lifetimes.into_iter().filter(|(_, theirs)| theirs.is_some()) {
            only_fills_in &= ours.is_none() || *ours == theirs;
            *ours = theirs;
        }
        *theirs = client.into();
        return only_fills_in;
    }
    // A login has recorded this since the source was saved.
    if let Some(origin) = Identity::within(here).and_then(|ours| ours.origin()) {
        object.meta_mut().annotations.entry(Identity::ORIGIN.to_owned()).or_insert_with(|| origin.to_owned());
    }
    // Tokens and Identities know a User by its UID. A client keeps the UID that its tokens here are bound to.
    let uid_matters = matches!(here.kind(), Kind::User | Kind::OAuthAccessToken | Kind::OAuthAuthorizeToken);
    let meta = object.meta_mut();
    meta.resource_version.clone_from(&here.meta().resource_version);
    if !uid_matters || meta.uid.is_empty() {
        meta.uid.clone_from(&here.meta().uid);
        meta.creation_timestamp = here.meta().creation_timestamp;
    }
    false
}

/// The names of the fields that differ, and never their values.
fn differences(left: &Object, right: &Object) -> Vec<String> {
    let fields = |object: &Object| {
        let mut fields: BTreeMap<String, Value> = serde_json::from_value(json!(object)).unwrap_or_default();
        let metadata: BTreeMap<String, Value> =
            fields.remove("metadata").and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
        fields.extend(metadata.into_iter().map(|(name, value)| (format!("metadata.{name}"), value)));
        fields.remove("metadata.managedFields");
        fields
    };
    let (left, right) = (fields(left), fields(right));
    let names: BTreeSet<&String> = left.keys().chain(right.keys()).collect();
    names.into_iter().filter(|&name| left.get(name) != right.get(name)).cloned().collect()
}
