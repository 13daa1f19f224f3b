//! `portcullis import`.
//!
//! Every write is conditional on the version that it was planned from. If an import stops part way, running it again
//! does the rest.

use super::history::{self, History};
use super::journal_secret::JournalSecret;
use super::last_good::LastGoodCopies;
use super::progress::Progress;
use super::removals::{self, Revive};
use super::report::{OnConflict, Outcome, Report};
use super::sealing::{self, Resealer};
use super::settings::SettingRef;
use super::source::{self, Entries, Source};
use super::write::Writer;
use super::{read, record_plan, settings_plan};
use crate::cluster::{ClusterOptions, connect};
use crate::published;
use crate::{objects, people_api};
use anyhow::{Context, Result, bail, ensure};
use portcullis_api::bundle::HELD_BACK;
use portcullis_api::people::ReportedEvent;
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_api::{Kind, kinds, names};
use portcullis_client::json::text;
use portcullis_client::terminal::{Output, say};
use portcullis_clock::Clock;
use portcullis_store::{Entry, Records};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

const SHARED_PAST: &str = "this cluster has some of these Users already, so what it lacks counts as removed or revoked; \
                           if you are moving in one file at a time, add --revive users,tokens";

const NOT_A_BACKUP: &str = "these objects seem to be from Portcullis; only `portcullis export` carries second factors, \
                            chosen passwords, suspensions and grants";

#[derive(clap::Args)]
pub struct ImportOptions {
    /// A backup, the output of `oc get -o json` or `-o yaml`, or - for standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["from_kubeconfig", "from_context"])]
    files: Vec<PathBuf>,
    /// Read from the OpenShift cluster in this kubeconfig
    #[arg(long, value_name = "FILE")]
    from_kubeconfig: Option<PathBuf>,
    /// Read from the OpenShift cluster in this context
    #[arg(long, value_name = "NAME")]
    from_context: Option<String>,
    /// Report what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// On a conflict, replace what the cluster has
    #[arg(long, conflicts_with = "keep_existing")]
    overwrite: bool,
    /// On a conflict, keep what the cluster has
    #[arg(long)]
    keep_existing: bool,
    /// Also bring back what was taken away in this cluster. Repeatable, or separated by commas
    #[arg(long, value_name = "WHAT", value_enum, value_delimiter = ',')]
    revive: Vec<Revive>,
    /// Leave out invalid objects, and import the rest
    #[arg(long)]
    skip_invalid: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

impl ImportOptions {
    fn on_conflict(&self) -> OnConflict {
        if self.overwrite {
            OnConflict::Overwrite
        } else if self.keep_existing {
            OnConflict::Keep
        } else {
            OnConflict::Refuse
        }
    }
}

pub async fn import(options: ImportOptions, clock: &Clock) -> Result<()> {
    let mut source = read_source(&options).await?;
    let mut report = std::mem::take(&mut source.report);
    let client = connect(&options.cluster).await?;
    let stored = Records::in_cluster(&client, clock);
    let has_old_replicas = published::has_old_replicas(&client).await?;
    stored.allow_split_groups(!has_old_replicas);
    if has_old_replicas && source.needs_upgraded_replicas() {
        anyhow::bail!("cannot import second factors, suspensions or child tokens: {HELD_BACK}");
    }
    let here = read_records_here(&stored, &source.entries, &mut report).await?;
    let journal_secret = JournalSecret::of(&client, &history::source_id(&source));
    let history = History::of(&source.entries, &here, journal_secret.read().await?);
    if matches!(history, History::Shared) && history::cluster_id(&source.entries) != history::cluster_id(&here) {
        report.notes.push(SHARED_PAST.to_owned());
    }

    // The settings are planned first, because the password files decide which members and tokens stay out.
    let mut removals = removals::find(&source.entries, &here, &history, &options.revive);
    let settings_planner = settings_plan::Planner {
        client: &client,
        source: &source,
        last_good: LastGoodCopies::read(&client).await?,
        removals: &mut removals,
        on_conflict: options.on_conflict(),
        has_users_here: here.keys().any(|(kind, _)| *kind == Kind::User),
        report: &mut report,
    };
    let settings = settings_planner.plan().await?;
    let record_planner = record_plan::Planner {
        here: here.clone(),
        service_account_uids: service_account_uids(&client, &source.entries).await?,
        providers: &settings.providers,
        removals,
        on_conflict: options.on_conflict(),
        now: clock.now(),
        report: &mut report,
    };
    let mut records = record_planner.plan(&source.entries);
    records.first_groups = record_plan::groups_to_write_first(&records.writes, &settings_plan::mfa_in(&source), &here);
    let source_key = source.settings.get(&SettingRef::sealing_key()).and_then(sealing::key_in);
    if let Some(resealer) = Resealer::new(source_key.as_slice(), settings.sealing_key.as_ref(), clock.now()) {
        for entry in &mut records.writes {
            if let Some(resealed) = resealer.reseal(&entry.object) {
                entry.object = resealed;
            }
        }
    }

    let mut result = require_no_problems(&report, options.skip_invalid);
    if result.is_ok() && !options.dry_run {
        let journal = match history {
            History::Shared => None,
            History::Foreign(journal) => Some(journal),
        };
        let writer = Writer { client: &client, records: stored, source: &source, journal_secret, journal };
        let written = writer.write(&settings, &records, &report).await;
        result = written.context("the import stopped part way; run it again to go on");
        report.imported = result.is_ok();
        let [created, replaced] = [Outcome::Created, Outcome::Replaced].map(|outcome| report.total(outcome));
        if report.imported && created + replaced > 0 {
            let detail = format!("{created} objects created, {replaced} replaced");
            people_api::report_change(&client, ReportedEvent::Imported, "", &detail).await;
        }
    }
    report.dry_run = options.dry_run;
    if options.output == Output::Json {
        say(json!(report).to_string());
        return result;
    }
    for line in report.lines() {
        say(line);
    }
    result?;
    say(if options.dry_run { "This was a dry run: nothing was written." } else { "Imported." });
    Ok(())
}

async fn read_source(options: &ImportOptions) -> Result<Source> {
    let mut source = Source::default();
    for path in &options.files {
        read::from_file(&mut source, path).with_context(|| format!("cannot import {}", path.display()))?;
    }
    if options.from_kubeconfig.is_some() || options.from_context.is_some() {
        let kubeconfig = options.from_kubeconfig.clone().or(options.cluster.kubeconfig.clone());
        let cluster = ClusterOptions { kubeconfig, context: options.from_context.clone() };
        let read_cluster = async { read::from_cluster(&mut source, &connect(&cluster).await?).await };
        read_cluster.await.context("cannot read the source cluster")?;
    }
    source.suspend_users_with_damaged_state();
    if source.backed_up_at.is_none() && source.entries.contains_key(&(Kind::OAuthClient, KUBECTL_CLIENT.to_owned())) {
        source.report.notes.push(NOT_A_BACKUP.to_owned());
    }
    Ok(source)
}

async fn read_records_here(records: &Records, given: &Entries, report: &mut Report) -> Result<Entries> {
    let mut here = Entries::new();
    let mut progress = Progress::new("records of this cluster read");
    let add_record = |record: Value| {
        progress.advance();
        match Entry::open(&record) {
            Ok(entry) => {
                here.insert(source::key(&entry.object), entry);
            }
            Err(error) if text(&record, "/holds") == Kind::RemovedUser.name() => {
                bail!("{error}; it may name someone who must stay out, so mend or delete it first")
            }
            Err(error) if !given.is_empty() => report.notes.push(format!("this cluster's {error}; it is left alone")),
            Err(_) => {}
        }
        anyhow::Ok(())
    };
    records.each(add_record).await.context("cannot read this cluster's records; is Portcullis installed?")?;
    Ok(here)
}

/// Returns the UIDs that the ServiceAccounts which the source uses as OAuth clients have here, by client name.
pub(super) async fn service_account_uids(client: &kube::Client, given: &Entries) -> Result<BTreeMap<String, String>> {
    let client_names: BTreeSet<&str> =
        given.values().filter_map(|entry| Some(entry.object.parties()?.client)).collect();
    let mut uids = BTreeMap::new();
    for client_name in client_names {
        let Some((namespace, name)) = names::service_account(client_name) else { continue };
        let account = objects::get(client, kinds::SERVICE_ACCOUNT, namespace, name).await?;
        if let Some(uid) = account.and_then(|account| account.metadata.uid) {
            uids.insert(client_name.to_owned(), uid);
        }
    }
    Ok(uids)
}

fn require_no_problems(report: &Report, skip_invalid: bool) -> Result<()> {
    let mut problems = Vec::new();
    let conflicts = report.total(Outcome::Conflict);
    if conflicts > 0 {
        problems.push(format!("{conflicts} in conflict (give --overwrite or --keep-existing)"));
    }
    let invalid = report.total(Outcome::Invalid);
    if invalid > 0 && !skip_invalid {
        problems.push(format!("{invalid} invalid (mend them, or give --skip-invalid)"));
    }
    ensure!(problems.is_empty(), "nothing was written: {}", problems.join(", and "));
    Ok(())
}
