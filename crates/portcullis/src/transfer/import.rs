//! `portcullis import`. Every write is conditional on what was planned from, and running it again takes up the rest.

use super::cargo::{self, Cargo, Entries};
use super::report::{OnConflict, Outcome, Report};
use super::settings::{self, Address};
use super::{ImportOptions, Progress, dump, plan};
use crate::cli::{ClusterOptions, Output};
use crate::kubeconfig::connect;
use crate::{note, objects, say, wait};
use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use portcullis_api::config::section;
use portcullis_api::status::OperatorStatus;
use portcullis_api::well_known::CLUSTER;
use portcullis_api::{Kind, Object, kinds, names};
use portcullis_store::transfer::{Entry, Records};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const CONCURRENT_WRITES: usize = 8;
const ROLLOUT_PATIENCE: Duration = Duration::from_secs(120);

struct Writes {
    settings: Vec<(Address, Value)>,
    entries: Vec<Entry>,
}

pub async fn import(options: ImportOptions) -> Result<()> {
    let Cargo { entries, settings, mut report } = read(&options).await?;
    let client = connect(&options.cluster).await?;
    let on_conflict = match (options.overwrite, options.keep_existing) {
        (true, _) => OnConflict::Overwrite,
        (_, true) => OnConflict::Keep,
        _ => OnConflict::Refuse,
    };
    let here = present(&client, &entries, &mut report).await?;
    let is_fresh = !here.keys().any(|(kind, _)| *kind == Kind::User);
    let settings =
        settings::Planner { client: &client, on_conflict, is_fresh, report: &mut report }.plan(settings).await?;
    let accounts = service_accounts(&client, &entries).await?;
    let entries =
        plan::Planner { here, accounts, on_conflict, now: Timestamp::now(), report: &mut report }.plan(&entries);

    let mut outcome = require_clean(&report, options.skip_invalid);
    if outcome.is_ok() && !options.dry_run {
        let written = write(&client, &Writes { settings, entries }).await;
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

async fn write(client: &kube::Client, writes: &Writes) -> Result<()> {
    for (address, object) in &writes.settings {
        settings::write(client, address, object).await?;
    }
    // Replicas revoke a token whose account is not in the password file that they run with.
    let names_an_account =
        |entry: &Entry| matches!(&entry.object, Object::OAuthAccessToken(token) if !token.identity.is_empty());
    if writes.entries.iter().any(names_an_account) {
        note("... waiting for the replicas to run with the login settings");
        let Ok(outcome) = tokio::time::timeout(ROLLOUT_PATIENCE, settings_are_in_force(client)).await else {
            bail!("the replicas did not take up the login settings within 2 minutes; `portcullis doctor` says why");
        };
        outcome?;
    }
    let (records, mut progress) =
        (Records::new(client.clone()), Progress::new(format!("of {} records written", writes.entries.len())));
    for of_one_kind in writes.entries.chunk_by(|left, right| left.object.kind() == right.object.kind()) {
        let write = async |entry: &Entry| {
            records
                .write(entry)
                .await
                .with_context(|| format!("cannot write {} {:?}", entry.object.kind().name(), entry.object.name()))
        };
        let mut written = futures::stream::iter(of_one_kind).map(write).buffer_unordered(CONCURRENT_WRITES);
        while let Some(outcome) = written.next().await {
            outcome?;
            progress.advance();
        }
    }
    Ok(())
}

/// Asks less than `wait` does: a provider that is down must not hold up a restore.
async fn settings_are_in_force(client: &kube::Client) -> Result<()> {
    let mut since = None;
    loop {
        if let Ok(Some(voucher)) = wait::voucher(client).await
            && voucher.probed > *since.get_or_insert(voucher.renewed)
            && let Some(operator) = objects::get(client, kinds::OPERATOR, "", CLUSTER).await?
        {
            let conditions = section::<OperatorStatus>(&operator.data, "status").unwrap_or_default().conditions;
            let is_false = |kind: &str| conditions.iter().any(|found| found.r#type == kind && found.status == "False");
            if is_false("OAuthConfigDegraded") && is_false("OAuthServerDeploymentProgressing") {
                return Ok(());
            }
        }
        tokio::time::sleep(objects::RETRY_PAUSE).await;
    }
}
