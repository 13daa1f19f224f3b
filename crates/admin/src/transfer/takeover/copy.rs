//! The takeover's part in `portcullis install`.

use super::copy_plan::{self, Changes, Surroundings};
use super::kubeadmin::KubeadminUids;
use super::marker::{self, Holder};
use super::{CONCURRENT_WRITES, built_in, freeze};
use crate::objects::{self, RETRY_PAUSE};
use crate::transfer::import::service_account_uids;
use crate::transfer::progress::Progress;
use crate::transfer::report::{Outcome, Report};
use crate::transfer::source::{Entries, key};
use crate::{published, status, wait};
use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use portcullis_api::kinds;
use portcullis_api::well_known::{API_GROUPS, BUILT_IN_NAMESPACE, CLUSTER_OPERATOR};
use portcullis_client::json::text;
use portcullis_client::terminal::note;
use portcullis_clock::Clock;
use portcullis_health::Reason;
use portcullis_providers::htpasswd::PasswordFile;
use portcullis_store::{Entry, Error as StoreError, Records};
use serde_json::Value;
use std::time::{Duration, Instant};

/// This includes pulling the image.
const OPERATOR_TIMEOUT: Duration = Duration::from_secs(600);
/// A status may be from before our last write for this long, so it is not shown yet.
const QUIET_TIME: Duration = Duration::from_secs(3);
const STATUS_INTERVAL: Duration = Duration::from_millis(500);
/// The replicas write records too, such as when they prune. A copy that loses a race with them is planned again.
const COPY_ATTEMPTS: usize = 10;

pub struct Takeover {
    client: kube::Client,
    records: Records,
    is_copied: bool,
}

impl Takeover {
    /// Checks what can be checked before anything is written. Returns `None` if no built-in server has the API groups.
    pub async fn prepare(client: &kube::Client) -> Result<Option<Self>> {
        let groups = built_in::groups_served_from(client, BUILT_IN_NAMESPACE).await?;
        if groups == 0 {
            return Ok(None);
        }
        let holder = marker::read(client).await?;
        let takeover = Self {
            client: client.clone(),
            records: Records::in_cluster(client, &Clock::system()),
            is_copied: matches!(holder, Some(Holder::Portcullis { .. })),
        };
        // No replica serves until the copy is complete.
        takeover.records.allow_split_groups(true);
        if takeover.is_copied {
            ensure!(
                freeze::has_begun(client).await?,
                "the built-in server has been writable since its data was copied, so the two may differ; \
                 `portcullis uninstall` replaces its data with that of Portcullis"
            );
            return Ok(Some(takeover));
        }
        ensure!(
            groups == API_GROUPS.len(),
            "the built-in server has only one of its two API groups; run `portcullis uninstall` first"
        );
        if holder.is_none() {
            takeover.require_no_records().await?;
        }
        takeover.read_built_in(&mut Report::default()).await?;
        Ok(Some(takeover))
    }

    /// The operator must have been started.
    pub async fn run(self) -> Result<()> {
        if !self.is_copied {
            let copied = self.copy_until_equal().await;
            if copied.is_err() && freeze::end(&self.client).await.is_err() {
                note("warning: the built-in server may still be read-only, and nobody can log in while it is");
            }
            let report = copied.context("the built-in server keeps login for now; run this again to go on")?;
            let marked = marker::write(&self.client, Holder::Portcullis { began_as_copy: true }).await;
            marked.context("the built-in server is read-only; run this again to go on")?;
            report.lines().into_iter().for_each(note);
        }
        let has_switched = async || Ok(built_in::groups_served_from(&self.client, BUILT_IN_NAMESPACE).await? == 0);
        self.await_operator(has_switched).await.context(
            "everything is copied, but nobody can log in until the operator takes over; \
             mend the cause, or go back with `portcullis uninstall`",
        )
    }

    async fn copy_until_equal(&self) -> Result<Report> {
        // An earlier run may have been interrupted while the server was read-only.
        freeze::end(&self.client).await?;
        marker::write(&self.client, Holder::BuiltIn).await?;
        note("Waiting for a replica that can serve every provider");
        self.await_operator(async || self.operator_awaits_copy().await).await?;
        note("Copying the built-in server's users, groups, clients and tokens");
        self.copy().await?;

        self.await_fresh_readiness().await?;
        note("Making the built-in server read-only, and copying what has changed");
        freeze::begin(&self.client).await?;
        freeze::await_effect(&self.client).await?;
        let report = self.copy().await?;
        ensure!(freeze::has_begun(&self.client).await?, "someone has made the built-in server writable again");
        Ok(report)
    }

    /// The copy would delete them, and nothing says that the built-in server has been given them.
    async fn require_no_records(&self) -> Result<()> {
        if objects::get(&self.client, kinds::CRD, "", &kinds::RECORD.resource()).await?.is_none() {
            return Ok(());
        }
        let here = self.read_records().await?;
        ensure!(
            !here.values().any(|entry| copy_plan::is_copied(entry.object.kind())),
            "this cluster has users or tokens from an earlier installation, which the takeover would replace; \
             save them with `portcullis export`, and delete them with `portcullis uninstall --purge`"
        );
        Ok(())
    }

    async fn read_records(&self) -> Result<Entries> {
        let mut here = Entries::new();
        let add = |record: Value| {
            let entry = Entry::open(&record).context("a record must be mended or deleted first")?;
            here.insert(key(&entry.object), entry);
            anyhow::Ok(())
        };
        self.records.each(add).await.context("cannot read the records of Portcullis")?;
        Ok(here)
    }

    async fn read_built_in(&self, report: &mut Report) -> Result<Entries> {
        let given = copy_plan::storable(built_in::read_all(&self.client).await?, report);
        ensure!(
            report.total(Outcome::Invalid) == 0,
            "Portcullis cannot hold some of the built-in server's objects; mend or delete them:\n{}",
            report.lines().join("\n")
        );
        Ok(given)
    }

    async fn copy(&self) -> Result<Report> {
        for _ in 0..COPY_ATTEMPTS {
            let mut report = Report::default();
            let here = self.read_records().await?;
            let given = self.read_built_in(&mut report).await?;
            let still_counts = marker::read(&self.client).await? == Some(Holder::BuiltIn)
                && built_in::has_both_groups(&self.client).await?;
            ensure!(still_counts, "another command has changed the takeover meanwhile");
            let wanted = copy_plan::wanted_records(&given, &self.surroundings(&given).await?, &mut report);
            match self.write(&copy_plan::changes(wanted, &here)).await {
                Ok(()) => return Ok(report),
                Err(StoreError::Conflict | StoreError::NotFound | StoreError::AlreadyExists) => {}
                Err(error) => return Err(error).context("cannot write a record"),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        bail!("something else keeps changing the records")
    }

    async fn surroundings(&self, given: &Entries) -> Result<Surroundings> {
        let bundle = published::bundle(&self.client).await?.context("the operator has published no bundle")?;
        let mut surroundings = Surroundings {
            service_account_uids: service_account_uids(&self.client, given).await?,
            kubeadmin: KubeadminUids::read(&self.client, &bundle).await?,
            ..Surroundings::default()
        };
        for provider in &bundle.providers {
            let file = published::password_file(&bundle, &provider.name);
            let file = file.map(|file| PasswordFile::parse(file.expose().as_bytes()));
            surroundings.providers.insert(provider.name.clone(), file);
        }
        Ok(surroundings)
    }

    async fn write(&self, changes: &Changes) -> Result<(), StoreError> {
        let mut progress = Progress::new(format!("of {} records written", changes.writes.len()));
        let deletes = futures::stream::iter(&changes.deletes).map(|object| self.records.delete(object));
        deletes.buffer_unordered(CONCURRENT_WRITES).try_collect::<()>().await?;
        for of_one_kind in changes.writes.chunk_by(|left, right| left.object.kind() == right.object.kind()) {
            let writes = futures::stream::iter(of_one_kind).map(|entry| self.records.write(entry));
            let mut written = writes.buffer_unordered(CONCURRENT_WRITES);
            while written.try_next().await?.is_some() {
                progress.advance();
            }
        }
        Ok(())
    }

    async fn operator_awaits_copy(&self) -> Result<bool> {
        let conditions =
            objects::retry("read the operator's status", async || status::parts(&self.client).await).await?;
        Ok(conditions.iter().any(|condition| condition.reason == Reason::AwaitingCopy.as_str()))
    }

    /// A status that a dead operator has left must not lead to a freeze, which only a live one can end.
    async fn await_fresh_readiness(&self) -> Result<()> {
        let mut first_renewal = None;
        let is_ready = async || {
            let Ok(Some(heartbeat)) = wait::heartbeat(&self.client).await else { return Ok(false) };
            let is_fresh = heartbeat.probed > *first_renewal.get_or_insert(heartbeat.renewed);
            Ok(is_fresh && self.operator_awaits_copy().await?)
        };
        self.await_operator(is_ready).await
    }

    /// Shows what the operator says meanwhile.
    async fn await_operator(&self, mut is_done: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        let mut shown = String::new();
        while !is_done().await? {
            let status = objects::get(&self.client, kinds::CLUSTER_OPERATOR, "", CLUSTER_OPERATOR).await?;
            let headline = status.as_ref().map_or("", |status| text(&status.data, "/status/extension/headline"));
            let cause = if headline.is_empty() { "waiting for the operator to start" } else { headline };
            ensure!(
                started.elapsed() < OPERATOR_TIMEOUT,
                "the operator is not ready after 10 minutes; its last status: {cause}"
            );
            tokio::time::sleep(STATUS_INTERVAL).await;
            // An operator that waits for this very command is no news.
            if started.elapsed() > QUIET_TIME && cause != shown && !self.operator_awaits_copy().await? {
                note(format!("... {cause}"));
                cause.clone_into(&mut shown);
            }
        }
        Ok(())
    }
}
