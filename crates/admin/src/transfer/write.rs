//! Carries out an import's plan, and records in its journal how far it has come.

use super::history::Journal;
use super::journal_secret::JournalSecret;
use super::progress::Progress;
use super::record_plan::{self, Providers};
use super::report::{Outcome, Report};
use super::settings_plan;
use super::source::Source;
use crate::{objects, published, wait};
use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use portcullis_api::{Kind, Object};
use portcullis_client::terminal::note;
use portcullis_store::Error as StoreError;
use portcullis_store::{Entry, Records};
use std::time::Duration;

const CONCURRENT_WRITES: usize = 8;
/// The journal is saved after each batch. If a run is killed, it is not known which records of its last batch it wrote.
const BATCH_SIZE: usize = 100;
const ROLLOUT_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Writer<'a> {
    pub client: &'a kube::Client,
    pub records: Records,
    pub source: &'a Source,
    pub journal_secret: JournalSecret<'a>,
    /// This is `None` if the source is this cluster's own past.
    pub journal: Option<Journal>,
}

impl Writer<'_> {
    pub async fn write(
        mut self,
        settings: &settings_plan::Plan,
        records: &record_plan::Plan,
        report: &Report,
    ) -> Result<()> {
        // The journal is saved first. Without it, a second run would take the Users that this run wrote as a sign that
        // the source and the cluster share a past.
        self.update_journal(|journal| {
            for (kind, name) in &records.postponed {
                journal.postpone(kind.name(), name);
            }
            for object in report.objects.iter().filter(|object| object.outcome == Outcome::Invalid) {
                journal.postpone(&object.kind, &object.name);
            }
        })
        .await?;
        for entry in records.writes.iter().filter(|entry| records.precedes_settings(entry)) {
            write_record(&self.records, entry).await?;
        }
        for (setting, object) in &settings.writes {
            setting.write(self.client, object).await?;
        }
        self.update_journal(|journal| {
            for setting in &settings.imported {
                journal.add_setting(setting);
            }
        })
        .await?;
        if needs_rollout(records) {
            note("... waiting for the replicas to run with the login settings");
            let rollout = await_rollout(self.client, &settings.providers);
            let Ok(result) = tokio::time::timeout(ROLLOUT_TIMEOUT, rollout).await else {
                bail!("the replicas did not take up the login settings within 2 minutes; `portcullis doctor` says why");
            };
            result?;
        }
        self.write_records(records).await
    }

    async fn update_journal(&mut self, change: impl FnOnce(&mut Journal)) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        change(journal);
        self.journal_secret.write(journal).await
    }

    async fn write_records(&mut self, plan: &record_plan::Plan) -> Result<()> {
        let records = self.records.clone();
        for object in &plan.deletes {
            delete(&records, object).await.with_context(|| format!("cannot delete {}", describe(object)))?;
        }
        let saved_at = self.source.saved_at();
        let writes = Vec::from_iter(plan.writes.iter().filter(|entry| !plan.precedes_settings(entry)));
        let mut progress = Progress::new(format!("of {} records written", writes.len()));
        // A batch is written concurrently, so it holds one kind only. Users and clients then exist before their tokens.
        let by_kind = writes.chunk_by(|left, right| left.object.kind() == right.object.kind());
        for batch in by_kind.flat_map(|of_one_kind| of_one_kind.chunks(BATCH_SIZE)) {
            let write = async |entry: &Entry| write_record(&records, entry).await;
            let mut written =
                futures::stream::iter(batch.iter().copied()).map(write).buffer_unordered(CONCURRENT_WRITES);
            while written.try_next().await?.is_some() {
                progress.advance();
            }
            self.update_journal(|journal| journal.advance(saved_at, batch.iter().map(|entry| &entry.object))).await?;
        }
        let kinds = self.source.complete_kinds();
        self.update_journal(|journal| journal.finish(saved_at, &kinds)).await
    }
}

async fn write_record(records: &Records, entry: &Entry) -> Result<()> {
    records.write(entry).await.with_context(|| format!("cannot write {}", describe(&entry.object)))
}

fn describe(object: &Object) -> String {
    format!("{} {:?}", object.kind().name(), object.name())
}

async fn delete(records: &Records, object: &Object) -> Result<(), StoreError> {
    let result = match object {
        // A tombstone keeps the token's authorization code spent. Replicas prune it once the code has expired.
        Object::OAuthAccessToken(_) => records.write(&Entry { object: object.clone(), tombstone: true }).await,
        _ => records.delete(object).await,
    };
    match result {
        Err(StoreError::NotFound) => Ok(()),
        other => other,
    }
}

/// Returns whether the replicas must have the new password files before the records are written. They revoke a token
/// whose account is not in their file. And while they have the old file, only a RetiredPasswords record keeps an old
/// password out.
fn needs_rollout(plan: &record_plan::Plan) -> bool {
    let names_an_account =
        |entry: &Entry| matches!(&entry.object, Object::OAuthAccessToken(token) if !token.identity.is_empty());
    plan.writes.iter().any(names_an_account)
        || plan.deletes.iter().any(|object| object.kind() == Kind::RetiredPasswords)
}

/// This asks for less than `portcullis wait` does, because a provider that is down or broken must not hold up a restore.
async fn await_rollout(client: &kube::Client, providers: &Providers) -> Result<()> {
    while !files_are_published(client, providers).await? {
        tokio::time::sleep(objects::RETRY_PAUSE).await;
    }
    // The status counts only once it comes from probes that began after the first heartbeat that we see.
    let mut first_renewal = None;
    loop {
        if let Ok(Some(heartbeat)) = wait::heartbeat(client).await {
            let first_renewal = *first_renewal.get_or_insert(heartbeat.renewed);
            if heartbeat.probed > first_renewal && replicas_have_bundle(client).await? {
                return Ok(());
            }
        }
        tokio::time::sleep(objects::RETRY_PAUSE).await;
    }
}

async fn replicas_have_bundle(client: &kube::Client) -> Result<bool> {
    let conditions = objects::retry("read the operator's status", async || crate::status::parts(client).await).await?;
    let status_of = |name: &str| {
        conditions.iter().find(|condition| condition.r#type == name).map(|condition| condition.status.as_str())
    };
    let is_published = matches!(status_of("OAuthConfigDegraded"), Some("False" | "True"));
    Ok(is_published && status_of("OAuthServerDeploymentProgressing") == Some("False"))
}

async fn files_are_published(client: &kube::Client, providers: &Providers) -> Result<bool> {
    let Some(bundle) = published::bundle_unless_damaged(client).await? else { return Ok(false) };
    for (name, file) in providers {
        if let Some(file) = file
            && published::password_file(&bundle, name) != Some(&file.cleaned())
        {
            return Ok(false);
        }
    }
    Ok(true)
}
