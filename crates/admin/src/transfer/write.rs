//! Carries out an import's plan, and notes in its journal how far it has come.

use super::cargo::Cargo;
use super::history::Journal;
use super::journal::JournalSecret;
use super::report::{Outcome, Report};
use super::settings_plan::Providers;
use super::{Progress, plan, settings, settings_plan};
use crate::{objects, published, wait};
use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use portcullis_api::config::section;
use portcullis_api::provider::ProviderSettings;
use portcullis_api::status::OperatorStatus;
use portcullis_api::well_known::CLUSTER;
use portcullis_api::{Kind, Object, kinds};
use portcullis_client::terminal::note;
use portcullis_store::Error as StoreError;
use portcullis_store::transfer::{Entry, Records};
use std::time::Duration;

const CONCURRENT_WRITES: usize = 8;
/// The journal is saved after each batch. A run that is killed cannot say which records of its last one it wrote.
const BATCH_SIZE: usize = 100;
const ROLLOUT_PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Writer<'a> {
    pub client: &'a kube::Client,
    pub cargo: &'a Cargo,
    pub journal_secret: JournalSecret<'a>,
    /// `None` for a source that is this cluster's own past.
    pub journal: Option<Journal>,
}

impl Writer<'_> {
    pub async fn write(mut self, settings: &settings_plan::Plan, records: &plan::Plan, report: &Report) -> Result<()> {
        // Without a journal, a second run would take the Users that this one wrote for a sign of a shared past.
        self.update_journal(|journal| {
            records.postponed.iter().for_each(|(kind, name)| journal.postpone(kind.name(), name));
            let invalid = report.objects.iter().filter(|named| named.outcome == Outcome::Invalid);
            invalid.for_each(|named| journal.postpone(&named.kind, &named.name));
        })
        .await?;
        // Before the settings, with which those people could log in.
        let store = Records::new(self.client.clone());
        for entry in records.writes.iter().filter(|entry| plan::is_a_refusal(entry.object.kind())) {
            store.write(entry).await.with_context(|| format!("cannot write {}", describe(&entry.object)))?;
        }
        for (address, object) in &settings.writes {
            settings::write(self.client, address, object).await?;
        }
        self.update_journal(|journal| settings.imported.iter().for_each(|address| journal.add_setting(address)))
            .await?;
        if needs_rollout(records) {
            note("... waiting for the replicas to run with the login settings");
            let rollout = settings_are_in_force(self.client, &settings.providers);
            let Ok(outcome) = tokio::time::timeout(ROLLOUT_PATIENCE, rollout).await else {
                bail!("the replicas did not take up the login settings within 2 minutes; `portcullis doctor` says why");
            };
            outcome?;
        }
        self.write_records(records).await
    }

    async fn update_journal(&mut self, change: impl FnOnce(&mut Journal)) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        change(journal);
        self.journal_secret.write(journal).await
    }

    async fn write_records(&mut self, plan: &plan::Plan) -> Result<()> {
        let records = Records::new(self.client.clone());
        for object in &plan.deletes {
            delete(&records, object).await.with_context(|| format!("cannot delete {}", describe(object)))?;
        }
        let saved_at = self.cargo.saved_at();
        let writes = Vec::from_iter(plan.writes.iter().filter(|entry| !plan::is_a_refusal(entry.object.kind())));
        let mut progress = Progress::new(format!("of {} records written", writes.len()));
        let kinds = writes.chunk_by(|left, right| left.object.kind() == right.object.kind());
        for batch in kinds.flat_map(|of_one_kind| of_one_kind.chunks(BATCH_SIZE)) {
            let write = async |entry: &Entry| {
                records.write(entry).await.with_context(|| format!("cannot write {}", describe(&entry.object)))
            };
            let mut written =
                futures::stream::iter(batch.iter().copied()).map(write).buffer_unordered(CONCURRENT_WRITES);
            while written.try_next().await?.is_some() {
                progress.advance();
            }
            self.update_journal(|journal| journal.advance(saved_at, batch.iter().map(|entry| &entry.object))).await?;
        }
        let kinds = self.cargo.kinds();
        self.update_journal(|journal| journal.finish(saved_at, &kinds)).await
    }
}

fn describe(object: &Object) -> String {
    format!("{} {:?}", object.kind().name(), object.name())
}

async fn delete(records: &Records, object: &Object) -> Result<(), StoreError> {
    let outcome = match object {
        // Its code must stay spent. Replicas prune the record once that has expired.
        Object::OAuthAccessToken(_) => records.write(&Entry { object: object.clone(), tombstone: true }).await,
        _ => records.delete(object).await,
    };
    match outcome {
        Err(StoreError::NotFound) => Ok(()),
        other => other,
    }
}

/// Replicas revoke a token whose account is not in the password file that they run with. And until they have the new
/// file, only the record of its retired passwords keeps an earlier one out.
fn needs_rollout(plan: &plan::Plan) -> bool {
    let names_an_account =
        |entry: &Entry| matches!(&entry.object, Object::OAuthAccessToken(token) if !token.identity.is_empty());
    plan.writes.iter().any(names_an_account)
        || plan.deletes.iter().any(|object| object.kind() == Kind::RetiredPasswords)
}

/// Asks less than `wait` does: a provider that is down or broken must not hold up a restore.
async fn settings_are_in_force(client: &kube::Client, providers: &Providers) -> Result<()> {
    while !files_are_published(client, providers).await? {
        tokio::time::sleep(objects::RETRY_PAUSE).await;
    }
    let mut since = None;
    loop {
        if let Ok(Some(heartbeat)) = wait::heartbeat(client).await
            && heartbeat.probed > *since.get_or_insert(heartbeat.renewed)
            && let Some(operator) = objects::get(client, kinds::OPERATOR, "", CLUSTER).await?
        {
            let conditions = section::<OperatorStatus>(&operator.data, "status").unwrap_or_default().conditions;
            let status = |kind: &str| conditions.iter().find(|found| found.r#type == kind).map(|it| it.status.as_str());
            let is_published = matches!(status("OAuthConfigDegraded"), Some("False" | "True"));
            if is_published && status("OAuthServerDeploymentProgressing") == Some("False") {
                return Ok(());
            }
        }
        tokio::time::sleep(objects::RETRY_PAUSE).await;
    }
}

async fn files_are_published(client: &kube::Client, providers: &Providers) -> Result<bool> {
    let Some(bundle) = published::bundle_if_sound(client).await? else { return Ok(false) };
    Ok(providers.iter().all(|(name, file)| {
        let Some(file) = file else { return true };
        let wanted = ProviderSettings::Htpasswd { file: file.cleaned() };
        bundle.providers.iter().any(|provider| provider.name == *name && provider.settings == wanted)
    }))
}
