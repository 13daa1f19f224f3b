//! `portcullis import`. Every write is conditional on what was planned from, and running it again takes up the rest.

use super::cargo::{self, Cargo, Entries};
use super::history::{self, History};
use super::journal::JournalSecret;
use super::last_good::LastGood;
use super::removals::Removals;
use super::report::{OnConflict, Outcome, Report};
use super::write::Writer;
use super::{ImportOptions, Progress, dump, plan, settings_plan};
use crate::cluster::ClusterOptions;
use crate::cluster::connect;
use crate::objects;
use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use portcullis_api::{Kind, kinds, names};
use portcullis_client::json::text;
use portcullis_client::terminal::Output;
use portcullis_client::terminal::say;
use portcullis_store::transfer::{Entry, Records};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const SHARED_PAST: &str = "this cluster has some of these Users already, so what it lacks counts as removed or revoked; \
                           if you are moving in one file at a time, add --revive users,tokens";

pub async fn import(options: ImportOptions) -> Result<()> {
    let mut cargo = read(&options).await?;
    let mut report = std::mem::take(&mut cargo.report);
    let client = connect(&options.cluster).await?;
    let on_conflict = match (options.overwrite, options.keep_existing) {
        (true, _) => OnConflict::Overwrite,
        (_, true) => OnConflict::Keep,
        _ => OnConflict::Refuse,
    };
    let here = present(&client, &cargo.entries, &mut report).await?;
    let journal_secret = JournalSecret::of(&client, &history::source_id(&cargo));
    let history = History::of(&cargo.entries, &here, journal_secret.read().await?);
    if matches!(history, History::Shared) && history::cluster_id(&cargo.entries) != history::cluster_id(&here) {
        report.notes.push(SHARED_PAST.to_owned());
    }
    let mut removals = Removals::find(&cargo.entries, &here, &history, &options.revive);
    let settings = settings_plan::Planner {
        client: &client,
        cargo: &cargo,
        last_good: LastGood::read(&client).await?,
        removals: &mut removals,
        on_conflict,
        is_fresh: !here.keys().any(|(kind, _)| *kind == Kind::User),
        report: &mut report,
    };
    let settings = settings.plan().await?;
    let records = plan::Planner {
        here: here.clone(),
        accounts: service_accounts(&client, &cargo.entries).await?,
        providers: &settings.providers,
        removals,
        on_conflict,
        now: Timestamp::now(),
        report: &mut report,
    };
    let records = records.plan(&cargo.entries);

    let mut outcome = require_clean(&report, options.skip_invalid);
    if outcome.is_ok() && !options.dry_run {
        let journal = match history {
            History::Shared => None,
            History::Foreign(journal) => Some(journal),
        };
        let writer = Writer { client: &client, cargo: &cargo, journal_secret, journal };
        let written = writer.write(&settings, &records, &report).await;
        outcome = written.context("the import stopped part way; run it again to go on");
    }
    (report.dry_run, report.imported) = (options.dry_run, outcome.is_ok() && !options.dry_run);
    if options.output == Output::Json {
        say(json!(report).to_string());
    } else {
        report.lines().iter().for_each(say);
        if outcome.is_ok() {
            say(if options.dry_run { "This was a dry run: nothing was written." } else { "Imported." });
        }
    }
    outcome
}

async fn read(options: &ImportOptions) -> Result<Cargo> {
    let mut cargo = Cargo::default();
    for path in &options.files {
        dump::read_file(&mut cargo, path).with_context(|| format!("cannot import {}", path.display()))?;
    }
    if options.from_kubeconfig.is_some() || options.from_context.is_some() {
        let kubeconfig = options.from_kubeconfig.clone().or(options.cluster.kubeconfig.clone());
        let source = ClusterOptions { kubeconfig, context: options.from_context.clone() };
        let read = async { dump::read_cluster(&mut cargo, &connect(&source).await?).await };
        read.await.context("cannot read the source cluster")?;
    }
    Ok(cargo)
}

async fn present(client: &kube::Client, given: &Entries, report: &mut Report) -> Result<Entries> {
    let (mut here, mut progress) = (Entries::new(), Progress::new("records of this cluster read"));
    let take = |record: Value| {
        progress.advance();
        match Entry::open(&record) {
            Ok(entry) => drop(here.insert(cargo::key(&entry.object), entry)),
            Err(error) if text(&record, "/holds") == Kind::RemovedUser.name() => {
                bail!("{error}; it may name someone who must stay out, so mend or delete it first")
            }
            Err(error) if !given.is_empty() => report.notes.push(format!("this cluster's {error}; it is left alone")),
            Err(_) => {}
        }
        anyhow::Ok(())
    };
    Records::new(client.clone())
        .each(take)
        .await
        .context("cannot read this cluster's records; is Portcullis installed?")?;
    Ok(here)
}

async fn service_accounts(client: &kube::Client, given: &Entries) -> Result<BTreeMap<String, String>> {
    let clients: BTreeSet<&str> = given.values().filter_map(|entry| Some(entry.object.parties()?.client)).collect();
    let mut uids = BTreeMap::new();
    for name in clients {
        let Some((namespace, account)) = names::service_account(name) else { continue };
        let found = objects::get(client, kinds::SERVICE_ACCOUNT, namespace, account).await?;
        uids.extend(found.and_then(|found| found.metadata.uid).map(|uid| (name.to_owned(), uid)));
    }
    Ok(uids)
}

fn require_clean(report: &Report, skip_invalid: bool) -> Result<()> {
    let (conflicts, invalid) =
        (report.total(Outcome::Conflict), if skip_invalid { 0 } else { report.total(Outcome::Invalid) });
    let mut faults = Vec::new();
    faults.extend((conflicts > 0).then(|| format!("{conflicts} in conflict (give --overwrite or --keep-existing)")));
    faults.extend((invalid > 0).then(|| format!("{invalid} invalid (mend them, or give --skip-invalid)")));
    ensure!(faults.is_empty(), "nothing was written: {}", faults.join(", and "));
    Ok(())
}
