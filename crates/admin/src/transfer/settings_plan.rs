//! Decides what becomes of each setting. It reads the cluster, and writes only as a dry run.

use super::cargo::Cargo;
use super::last_good::LastGood;
use super::passwords::Merged;
use super::removals::{REMOVED, Removals};
use super::report::{OnConflict, Outcome, Report};
use super::settings::{Address, add_references, lost, missing};
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::config::{OAuthSpec, section};
use portcullis_api::kinds::{OAUTH, PORTCULLIS, SECRET};
use portcullis_api::well_known::HTPASSWD_KEY;
use portcullis_client::json::text;
use portcullis_pki::seal::Sealer;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const CHANGED: &str = "it has another password here (--revive passwords takes the source's)";
const DIFFERS_FROM_LAST_GOOD: &str = "it is missing, and differs from its last good copy, which is in force";

/// The providers that are configured after the import, each with its password file if it has one.
pub(super) type Providers = BTreeMap<String, Option<PasswordFile>>;

#[derive(Default)]
pub(super) struct Plan {
    /// Each object comes before whatever names it.
    pub writes: Vec<(Address, Value)>,
    /// Those of the source's settings that the cluster has after the import.
    pub imported: Vec<Address>,
    pub providers: Providers,
}

pub(super) struct Planner<'a, 'b> {
    pub client: &'a kube::Client,
    pub cargo: &'a Cargo,
    pub last_good: LastGood,
    pub removals: &'a mut Removals<'b>,
    pub on_conflict: OnConflict,
    /// This cluster has no Users, so nothing depends on its sealing key.
    pub is_fresh: bool,
    pub report: &'a mut Report,
}

/// What it means to write an object that differs from the cluster's.
#[derive(Clone, Copy)]
enum Change {
    Creates,
    Replaces(&'static str),
    Conflicts(&'static str),
}

enum Decision {
    Write(Value),
    Unchanged,
    LeftOut,
}

impl Plan {
    /// Returns the object as it will be.
    fn add(&mut self, address: &Address, decision: Decision, here: Option<Value>) -> Option<Value> {
        self.imported.extend((!matches!(decision, Decision::LeftOut)).then(|| address.clone()));
        let Decision::Write(object) = decision else { return here };
        self.writes.insert(0, (address.clone(), object.clone()));
        Some(object)
    }
}

impl Planner<'_, '_> {
    pub async fn plan(mut self) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut named = BTreeSet::new();
        let mut oauth = OAuthSpec::default();
        let roots = [Address::oauth(), Address::installation(), Address::sealing_key()];
        for root in &roots {
            let stored = root.get(self.client).await?;
            let decision = self.decide_whole(root, stored.as_ref()).await?;
            let in_force = self.last_good.mended(root, stored.as_ref()).or(stored);
            let object = plan.add(root, decision, in_force).unwrap_or_default();
            add_references(&root.content(&object), &mut named);
            if *root == Address::oauth() {
                oauth = section(&object, "spec").unwrap_or_default();
            }
        }
        plan.providers.extend(oauth.identity_providers.iter().map(|provider| (provider.name.clone(), None)));
        for address in &named {
            let stored = address.get(self.client).await?;
            let mended = self.last_good.mended(address, stored.as_ref());
            let readers = readers_of(address, &oauth);
            let decision = match readers.is_empty() {
                true => self.decide_whole(address, stored.as_ref()).await?,
                false => self.decide_passwords(address, &readers, stored.as_ref(), mended.as_ref()).await?,
            };
            if matches!(decision, Decision::LeftOut) && (mended.is_some() || stored.is_none()) {
                self.report.notes.push(if mended.is_some() { lost(address) } else { missing(address) });
            }
            let object = plan.add(address, decision, mended.or(stored));
            if let Some(file) = object.and_then(|object| address.entry(&object, HTPASSWD_KEY)) {
                plan.providers.extend(readers.into_iter().map(|name| (name, Some(PasswordFile::parse(&file)))));
            }
        }
        for address in self.cargo.settings.keys().filter(|address| !roots.contains(address) && !named.contains(address))
        {
            self.report.name(
                address.kind.kind,
                &address.to_string(),
                Outcome::Skipped,
                "the login settings do not name it",
            );
        }
        Ok(plan)
    }

    async fn decide_whole(&mut self, address: &Address, stored: Option<&Value>) -> Result<Decision> {
        let Some(wanted) = self.cargo.settings.get(address) else { return Ok(Decision::LeftOut) };
        let is_key = *address == Address::sealing_key();
        if is_key && !holds_a_key(wanted) {
            self.report.name(address.kind.kind, &address.to_string(), Outcome::Invalid, "it holds no sealing key");
            return Ok(Decision::LeftOut);
        }
        let replaces_last_good = self.last_good.differs_from(address, stored, wanted);
        let change = match stored {
            None if !replaces_last_good => Change::Creates,
            _ if is_key && self.is_fresh => {
                Change::Replaces("nobody has logged in here, so the backup's sealing key takes over")
            }
            _ if is_key => Change::Conflicts("it differs, and only sessions that the key in force sealed can renew"),
            _ if replaces_last_good => Change::Conflicts(DIFFERS_FROM_LAST_GOOD),
            Some(stored) if !address.content(stored).is_null() => Change::Conflicts("its content differs"),
            // Its providers, or their options, would let people in again.
            _ if matches!(address.kind, OAUTH | PORTCULLIS) && self.was_here(address, stored) => {
                Change::Conflicts("it was emptied here")
            }
            _ => Change::Creates,
        };
        self.decide(address, stored, wanted, change).await
    }

    /// A password file is merged, so that no account here is lost, and none that was taken away comes back.
    async fn decide_passwords(
        &mut self,
        address: &Address,
        providers: &[String],
        stored: Option<&Value>,
        mended: Option<&Value>,
    ) -> Result<Decision> {
        let Some(given) = self.cargo.settings.get(address) else { return Ok(Decision::LeftOut) };
        let Some(theirs) = address.entry(given, HTPASSWD_KEY) else { return self.decide_whole(address, stored).await };
        let ours = mended.or(stored).and_then(|secret| address.entry(secret, HTPASSWD_KEY));
        let was_here = self.was_here(address, stored);
        let mut merged = self.removals.merge_passwords(providers, &theirs, ours.as_deref(), was_here);
        self.removals.note_withheld(providers, &merged);
        self.report_accounts(address, &merged);
        if ours.is_none() && merged.taken.is_empty() && !merged.removed.is_empty() {
            self.report.name(address.kind.kind, &address.to_string(), Outcome::Skipped, REMOVED);
            return Ok(Decision::LeftOut);
        }
        let accounts_in = |file: &[u8]| PasswordFile::parse(file).accounts();
        // The copy in force has no comments.
        if mended.is_some() && accounts_in(&merged.file) == accounts_in(&theirs) {
            merged.file = theirs;
        }
        let mut wanted = stored.unwrap_or(given).clone();
        json_patch::merge(&mut wanted, &json!({"data": {HTPASSWD_KEY: STANDARD.encode(&merged.file)}}));
        let change = match ours {
            Some(ours) if !merged.changes_ours() || accounts_in(&ours).is_empty() => Change::Creates,
            None => Change::Creates,
            Some(_) if was_here => Change::Replaces("it takes the accounts that are new, or that --revive asks for"),
            Some(_) if mended.is_some() => Change::Conflicts(DIFFERS_FROM_LAST_GOOD),
            Some(_) => Change::Conflicts("the source has other accounts or passwords"),
        };
        let decision = self.decide(address, stored, &wanted, change).await?;
        if matches!(decision, Decision::Write(_)) {
            self.removals.note_taken(providers, &merged);
            if let Some(first) = merged.only_here.first() {
                let count = merged.only_here.len();
                let note = format!("{} keeps {count} of its own accounts, such as {first:?}", address.describe());
                self.report.notes.push(note);
            }
        }
        Ok(decision)
    }

    fn report_accounts(&mut self, address: &Address, merged: &Merged) {
        for (names, why) in [(&merged.removed, REMOVED), (&merged.changed, CHANGED)] {
            for name in names {
                self.report.name("Account", &format!("{address}/{name}"), Outcome::Skipped, why);
            }
        }
    }

    fn was_here(&self, address: &Address, stored: Option<&Value>) -> bool {
        let is_same_object = |uid: &String| stored.is_some_and(|stored| text(stored, "/metadata/uid") == uid);
        self.removals.history.had_setting(address) || self.cargo.setting_uids.get(address).is_some_and(is_same_object)
    }

    async fn decide(
        &mut self,
        address: &Address,
        stored: Option<&Value>,
        wanted: &Value,
        change: Change,
    ) -> Result<Decision> {
        let kind = address.kind.kind;
        let name = address.to_string();
        let is_stored =
            |object: &Value| stored.is_some_and(|stored| address.content(stored) == address.content(object));
        // Only a part of `Portcullis/cluster` travels, so a missing one takes the rest from its last good copy.
        let base =
            stored.cloned().or_else(|| self.last_good.mended(address, None).filter(|_| address.kind == PORTCULLIS));
        let write = base.map_or(wanted.clone(), |base| address.with_parts(base, wanted));
        // The dry run validates, and fills in defaults.
        let checked = match is_stored(wanted) {
            true => Ok(wanted.clone()),
            false => address.put(self.client, &write, true).await?,
        };
        match (checked, change) {
            (Err(why), _) => {
                self.report.name(kind, &name, Outcome::Invalid, why);
                return Ok(Decision::LeftOut);
            }
            (Ok(checked), _) if is_stored(&checked) => {
                self.report.count(kind, Outcome::Unchanged);
                return Ok(Decision::Unchanged);
            }
            (_, Change::Creates) => self.report.count(kind, Outcome::Created),
            (_, Change::Replaces(why)) => self.report.name(kind, &name, Outcome::Replaced, why),
            (_, Change::Conflicts(why)) => {
                if !self.report.conflict(kind, &name, why, self.on_conflict) {
                    return Ok(Decision::LeftOut);
                }
            }
        }
        Ok(Decision::Write(write))
    }
}

/// The names of the providers whose password file is at `address`.
fn readers_of(address: &Address, oauth: &OAuthSpec) -> Vec<String> {
    let readers = oauth.identity_providers.iter().filter(|provider| {
        let file = provider.htpasswd.as_ref().filter(|_| provider.r#type == "HTPasswd");
        file.is_some_and(|file| Address::named(SECRET, &file.file_data.name) == *address)
    });
    readers.map(|provider| provider.name.clone()).collect()
}

fn holds_a_key(secret: &Value) -> bool {
    STANDARD.decode(text(secret, "/data/key")).is_ok_and(|key| Sealer::new(&String::from_utf8_lossy(&key)).is_ok())
}
