//! Decides what an import does with each setting. This reads the cluster, and writes only as a dry run.

use super::last_good::LastGoodCopies;
use super::passwords::{self, Merged};
use super::record_plan::Providers;
use super::removals::{REMOVED, Removals};
use super::report::{OnConflict, Outcome, Report};
use super::sealing;
use super::settings::{SettingRef, add_references};
use super::source::Source;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::Secret;
use portcullis_api::access_settings::Mfa;
use portcullis_api::config::{OAuthSpec, section};
use portcullis_api::kinds::{OAUTH, PORTCULLIS, SECRET};
use portcullis_api::well_known::HTPASSWD_KEY;
use portcullis_client::json::text;
use portcullis_providers::htpasswd::PasswordFile;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const OTHER_PASSWORD: &str = "it has another password here (--revive passwords takes the source's)";
const DIFFERS_FROM_LAST_GOOD: &str = "it is missing, and differs from its last good copy, which is in force";

#[derive(Default)]
pub(super) struct Plan {
    /// Each object comes before whatever refers to it.
    pub writes: Vec<(SettingRef, Value)>,
    /// Those of the source's settings that the cluster has after the import.
    pub imported: Vec<SettingRef>,
    pub providers: Providers,
    /// The cluster's key after the import.
    pub sealing_key: Option<Secret>,
}

pub(super) struct Planner<'a, 'b> {
    pub client: &'a kube::Client,
    pub source: &'a Source,
    pub last_good: LastGoodCopies,
    pub removals: &'a mut Removals<'b>,
    pub on_conflict: OnConflict,
    /// While this cluster has no Users, nothing depends on its sealing key.
    pub has_users_here: bool,
    pub report: &'a mut Report,
}

/// How a write is reported if it changes the cluster, and why.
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
    /// Returns the object as it will be after the import.
    fn add(&mut self, setting: &SettingRef, decision: Decision, in_force: Option<Value>) -> Option<Value> {
        match decision {
            Decision::LeftOut => in_force,
            Decision::Unchanged => {
                self.imported.push(setting.clone());
                in_force
            }
            Decision::Write(object) => {
                self.imported.push(setting.clone());
                self.writes.insert(0, (setting.clone(), object.clone()));
                Some(object)
            }
        }
    }
}

impl Planner<'_, '_> {
    /// The roots are planned first, because they decide which Secrets and ConfigMaps are needed.
    pub async fn plan(mut self) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut referenced = BTreeSet::new();
        let mut oauth = OAuthSpec::default();
        let roots = SettingRef::roots();
        for root in &roots {
            let stored = root.get(self.client).await?;
            let decision = self.decide_whole_object(root, stored.as_ref()).await?;
            let in_force = self.last_good.restored(root, stored.as_ref()).or(stored);
            let mfa_here = in_force.as_ref().map(mfa_of).unwrap_or_default();
            let object = plan.add(root, decision, in_force).unwrap_or_default();
            add_references(&root.content(&object), &mut referenced);
            if root.kind == OAUTH {
                oauth = section(&object, "spec").unwrap_or_default();
            } else if root.kind == PORTCULLIS {
                self.note_lost_requirement(&mfa_here, &mfa_of(&object));
            } else {
                plan.sealing_key = sealing::key_in(&object);
            }
        }
        plan.providers.extend(oauth.identity_providers.iter().map(|provider| (provider.name.clone(), None)));
        for setting in &referenced {
            self.plan_referenced(setting, &oauth, &mut plan).await?;
        }
        for setting in self.source.settings.keys() {
            if !roots.contains(setting) && !referenced.contains(setting) {
                self.explain(setting, Outcome::Skipped, "the login settings do not name it");
            }
        }
        Ok(plan)
    }

    /// Warns if people stop needing a second factor. A conflict names only `Portcullis/cluster`, which would hide that.
    fn note_lost_requirement(&mut self, here: &Mfa, afterwards: &Mfa) {
        let given = mfa_in(self.source);
        for (whose, mfa) in [("this cluster's", here), ("the source's", &given)] {
            let is_kept = afterwards.covers_everyone()
                || (!mfa.covers_everyone() && mfa.groups.iter().all(|group| afterwards.groups.contains(group)));
            if !is_kept {
                self.report
                    .notes
                    .push(format!("{whose} spec.mfa requires a second factor of people who then need none"));
            }
        }
    }

    async fn plan_referenced(&mut self, setting: &SettingRef, oauth: &OAuthSpec, plan: &mut Plan) -> Result<()> {
        let stored = setting.get(self.client).await?;
        let restored = self.last_good.restored(setting, stored.as_ref());
        let providers = providers_reading(setting, oauth);
        let decision = if providers.is_empty() {
            self.decide_whole_object(setting, stored.as_ref()).await?
        } else {
            self.decide_password_file(setting, &providers, stored.as_ref(), restored.as_ref()).await?
        };
        if matches!(decision, Decision::LeftOut) {
            if restored.is_some() {
                self.report.notes.push(setting.last_good_note());
            } else if stored.is_none() {
                self.report.notes.push(setting.missing_note());
            }
        }
        let object = plan.add(setting, decision, restored.or(stored));
        if let Some(file) = object.and_then(|object| setting.value_of(&object, HTPASSWD_KEY)) {
            for provider in providers {
                plan.providers.insert(provider, Some(PasswordFile::parse(&file)));
            }
        }
        Ok(())
    }

    async fn decide_whole_object(&mut self, setting: &SettingRef, stored: Option<&Value>) -> Result<Decision> {
        let Some(wanted) = self.source.settings.get(setting) else { return Ok(Decision::LeftOut) };
        let is_sealing_key = *setting == SettingRef::sealing_key();
        if is_sealing_key && sealing::key_in(wanted).is_none() {
            self.explain(setting, Outcome::Invalid, "it holds no sealing key");
            return Ok(Decision::LeftOut);
        }
        let replaces_last_good = self.last_good.differs_from(setting, stored, wanted);
        let change = if stored.is_none() && !replaces_last_good {
            Change::Creates
        } else if is_sealing_key && !self.has_users_here {
            Change::Replaces("nobody has logged in here, so the backup's sealing key takes over")
        } else if is_sealing_key {
            Change::Conflicts("it differs, and only sessions that the key in force sealed can renew")
        } else if replaces_last_good {
            Change::Conflicts(DIFFERS_FROM_LAST_GOOD)
        } else if stored.is_some_and(|stored| !setting.content(stored).is_null()) {
            Change::Conflicts("its content differs")
        } else if matches!(setting.kind, OAUTH | PORTCULLIS) && self.was_here(setting, stored) {
            // Restoring its providers, or their options, would let people in again.
            Change::Conflicts("it was emptied here")
        } else {
            Change::Creates
        };
        self.decide(setting, stored, wanted, change).await
    }

    /// A password file is merged, so that no account here is lost, and none that was taken away comes back.
    async fn decide_password_file(
        &mut self,
        setting: &SettingRef,
        providers: &[String],
        stored: Option<&Value>,
        restored: Option<&Value>,
    ) -> Result<Decision> {
        let Some(given) = self.source.settings.get(setting) else { return Ok(Decision::LeftOut) };
        let Some(given_file) = setting.value_of(given, HTPASSWD_KEY) else {
            return self.decide_whole_object(setting, stored).await;
        };
        let file_here = restored.or(stored).and_then(|secret| setting.value_of(secret, HTPASSWD_KEY));
        let was_here = self.was_here(setting, stored);
        let may_import =
            |name: &str, exists_here| self.removals.may_import_account(providers, name, exists_here, was_here);
        let must_drop = |name: &str| self.removals.must_drop_account(providers, name, was_here);
        let mut merged = passwords::merge(&given_file, file_here.as_deref(), may_import, must_drop);
        self.removals.record_withheld_accounts(providers, &merged.withheld);
        self.removals.record_kept_passwords(providers, &merged.keep_own_password);
        self.report_skipped_accounts(setting, &merged);
        if file_here.is_none() && merged.imported.is_empty() && !merged.withheld.is_empty() {
            self.explain(setting, Outcome::Skipped, REMOVED);
            return Ok(Decision::LeftOut);
        }
        let accounts_in = |file: &[u8]| PasswordFile::parse(file).accounts();
        // The last good copy has no comments, so the source's file is better if it has the same accounts.
        if restored.is_some() && accounts_in(&merged.file) == accounts_in(&given_file) {
            merged.file = given_file;
        }
        let mut wanted = stored.unwrap_or(given).clone();
        json_patch::merge(&mut wanted, &json!({"data": {HTPASSWD_KEY: STANDARD.encode(&merged.file)}}));
        let has_accounts_here = file_here.is_some_and(|file| !accounts_in(&file).is_empty());
        let change = if !has_accounts_here || !merged.changes_accounts() {
            Change::Creates
        } else if was_here {
            Change::Replaces("it takes the accounts that are new, or that --revive asks for")
        } else if restored.is_some() {
            Change::Conflicts(DIFFERS_FROM_LAST_GOOD)
        } else {
            Change::Conflicts("the source has other accounts or passwords")
        };
        let decision = self.decide(setting, stored, &wanted, change).await?;
        if matches!(decision, Decision::Write(_)) {
            self.removals.record_imported_accounts(providers, &merged.imported);
            if let Some(first) = merged.only_here.first() {
                let count = merged.only_here.len();
                let note = format!("{} keeps {count} of its own accounts, such as {first:?}", setting.describe());
                self.report.notes.push(note);
            }
        }
        Ok(decision)
    }

    fn report_skipped_accounts(&mut self, setting: &SettingRef, merged: &Merged) {
        for (names, why) in [(&merged.withheld, REMOVED), (&merged.keep_own_password, OTHER_PASSWORD)] {
            for name in names {
                self.report.explain("Account", &format!("{setting}/{name}"), Outcome::Skipped, why);
            }
        }
    }

    fn explain(&mut self, setting: &SettingRef, outcome: Outcome, why: &str) {
        self.report.explain(setting.kind.kind, &setting.to_string(), outcome, why);
    }

    fn was_here(&self, setting: &SettingRef, stored: Option<&Value>) -> bool {
        let is_stored_uid = |uid: &String| stored.is_some_and(|stored| text(stored, "/metadata/uid") == uid);
        self.removals.history.had_setting(setting) || self.source.setting_uids.get(setting).is_some_and(is_stored_uid)
    }

    /// Checks `wanted` against the cluster, and reports the outcome.
    async fn decide(
        &mut self,
        setting: &SettingRef,
        stored: Option<&Value>,
        wanted: &Value,
        change: Change,
    ) -> Result<Decision> {
        let kind = setting.kind.kind;
        let base = match stored {
            Some(stored) => Some(stored.clone()),
            // Only a part of `Portcullis/cluster` is transferred, so a missing one takes the rest from its last good copy.
            None if setting.kind == PORTCULLIS => self.last_good.restored(setting, None),
            None => None,
        };
        let object = match base {
            Some(base) => setting.with_fields_of(base, wanted),
            None => wanted.clone(),
        };
        let equals_stored =
            |object: &Value| stored.is_some_and(|stored| setting.content(stored) == setting.content(object));
        let mut is_unchanged = equals_stored(wanted);
        if !is_unchanged {
            // The dry run validates the object, and fills in defaults that may make it equal after all.
            match setting.dry_run(self.client, &object).await? {
                Ok(with_defaults) => is_unchanged = equals_stored(&with_defaults),
                Err(why) => {
                    self.explain(setting, Outcome::Invalid, &why);
                    return Ok(Decision::LeftOut);
                }
            }
        }
        if is_unchanged {
            self.report.count(kind, Outcome::Unchanged);
            return Ok(Decision::Unchanged);
        }
        match change {
            Change::Creates => self.report.count(kind, Outcome::Created),
            Change::Replaces(why) => self.explain(setting, Outcome::Replaced, why),
            Change::Conflicts(why) => {
                if !self.report.conflict(kind, &setting.to_string(), why, self.on_conflict) {
                    return Ok(Decision::LeftOut);
                }
            }
        }
        Ok(Decision::Write(object))
    }
}

/// Returns the names of the providers whose password file is in `setting`.
fn providers_reading(setting: &SettingRef, oauth: &OAuthSpec) -> Vec<String> {
    let mut names = Vec::new();
    for provider in &oauth.identity_providers {
        if provider.is_htpasswd()
            && let Some(htpasswd) = &provider.htpasswd
            && SettingRef::referenced(SECRET, &htpasswd.file_data.name) == *setting
        {
            names.push(provider.name.clone());
        }
    }
    names
}

pub(super) fn mfa_in(source: &Source) -> Mfa {
    source.settings.get(&SettingRef::installation()).map(mfa_of).unwrap_or_default()
}

fn mfa_of(installation: &Value) -> Mfa {
    installation.get("spec").and_then(|spec| section(spec, "mfa").ok()).unwrap_or_default()
}
