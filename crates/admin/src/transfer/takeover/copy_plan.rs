//! Decides which records stand for the built-in server's objects, and what must be written to get there.

use super::kubeadmin::KubeadminUids;
use crate::transfer::record_plan::{NO_CLIENT, Providers, bind_to_account, live_uid};
use crate::transfer::report::{Outcome, Report};
use crate::transfer::source::{Entries, KINDS, key, reasons_not_to_store};
use portcullis_api::well_known::KUBEADMIN_USER;
use portcullis_api::{Kind, Object, names};
use portcullis_store::Entry;
use std::collections::BTreeMap;
use std::sync::Arc;

const NO_USER: &str = "its User is gone";
const OLD_KUBEADMIN: &str = "kubeadmin's password has been changed or removed";

#[derive(Default)]
pub(super) struct Surroundings {
    pub providers: Providers,
    /// The UIDs of the ServiceAccounts that act as OAuth clients, by client name.
    pub service_account_uids: BTreeMap<String, String>,
    pub kubeadmin: Option<KubeadminUids>,
}

pub(super) fn is_copied(kind: Kind) -> bool {
    KINDS.iter().any(|&(copied, _)| copied == kind)
}

/// Returns the objects as we would store them. A User, Identity, Group or client that we cannot store is reported as
/// invalid. A token or a consent is only skipped, because anyone who can log in can make those.
pub(super) fn storable(objects: Vec<Object>, report: &mut Report) -> Entries {
    let mut entries = Entries::new();
    for mut object in objects {
        let kind = object.kind().name();
        object.meta_mut().resource_version.clear();
        match &mut object {
            // Such a name is the token itself, so it must not be shown. The built-in server no longer accepts it.
            Object::OAuthAccessToken(token) if !token.metadata.name.starts_with(names::TOKEN_PREFIX) => {
                report.explain(kind, "<hidden>", Outcome::Skipped, "its name is not a hash");
                continue;
            }
            // OpenShift keeps the spent authorization code in this field, unhashed.
            Object::OAuthAccessToken(token) => Arc::make_mut(token).authorize_token.clear(),
            // Neither server gives a token these groups.
            Object::User(user) => Arc::make_mut(user).groups.clear(),
            _ => {}
        }
        let entry = Entry { object, tombstone: false };
        let faults = reasons_not_to_store(&entry);
        if faults.is_empty() {
            entries.insert(key(&entry.object), entry);
        } else {
            let outcome = if entry.object.parties().is_some() { Outcome::Skipped } else { Outcome::Invalid };
            report.explain(kind, entry.object.name(), outcome, faults.join("; "));
        }
    }
    entries
}

/// Ties each token and consent to its account and its client, and leaves out those that have lost either.
pub(super) fn wanted_records(given: &Entries, surroundings: &Surroundings, report: &mut Report) -> Entries {
    let mut wanted = Entries::new();
    for (key, entry) in given {
        let (kind, name) = key;
        let mut entry = entry.clone();
        match bind(&mut entry.object, given, surroundings) {
            Ok(()) => {
                report.count(kind.name(), Outcome::Created);
                wanted.insert(key.clone(), entry);
            }
            Err(why) => report.explain(kind.name(), name, Outcome::Skipped, why),
        }
    }
    wanted
}

fn bind(object: &mut Object, given: &Entries, surroundings: &Surroundings) -> Result<(), &'static str> {
    let Some(parties) = object.parties() else { return Ok(()) };
    let service_account = surroundings.service_account_uids.get(parties.client).map(String::as_str);
    let client_uid = service_account.or(live_uid(given, Kind::OAuthClient, parties.client)).ok_or(NO_CLIENT)?;
    if parties.user == KUBEADMIN_USER {
        let uids = surroundings.kubeadmin.as_ref().filter(|uids| uids.built_in == parties.user_uid);
        set_user_uid(object, &uids.ok_or(OLD_KUBEADMIN)?.ours);
    } else if live_uid(given, Kind::User, parties.user) != Some(parties.user_uid) {
        return Err(NO_USER);
    }
    bind_to_account(object, given, &surroundings.providers)?;
    object.bind_to_client(client_uid);
    Ok(())
}

pub(super) fn set_user_uid(object: &mut Object, uid: &str) {
    match object {
        Object::OAuthAccessToken(token) => uid.clone_into(&mut Arc::make_mut(token).user_uid),
        Object::OAuthClientAuthorization(consent) => uid.clone_into(&mut Arc::make_mut(consent).user_uid),
        _ => {}
    }
}

#[derive(Debug, Default)]
pub(super) struct Changes {
    pub deletes: Vec<Object>,
    /// Users and clients come before their tokens, because replicas prune a token whose User or client is missing.
    pub writes: Vec<Entry>,
}

/// The records that keep someone out are left alone, and so are the tokens that were revoked here.
pub(super) fn changes(wanted: Entries, here: &Entries) -> Changes {
    let mut changes = Changes::default();
    for (key, entry) in here {
        if is_copied(entry.object.kind()) && !entry.tombstone && !wanted.contains_key(key) {
            changes.deletes.push(entry.object.clone());
        }
    }
    for (key, mut entry) in wanted {
        if let Some(existing) = here.get(&key) {
            entry.object.meta_mut().resource_version.clone_from(&existing.object.meta().resource_version);
            if existing.tombstone || *existing == entry {
                continue;
            }
        }
        changes.writes.push(entry);
    }
    changes
}
