//! Writes the history's waiting entries as batches.

use super::fold;
use crate::core::Core;
use crate::outage::Outage;
use jiff::Timestamp;
use portcullis_api::history::History;
use portcullis_api::meta::ObjectMeta;
use portcullis_pki::token::random_text;
use std::time::Duration;

const TICK: Duration = Duration::from_secs(1);
/// Changes are rare and matter, so they wait one tick. Logins wait until the first of them is this old.
const LOGIN_DELAY_SECONDS: i64 = 30;
const TICKS_PER_FOLD: u32 = 60;
/// With these, a batch fits in a record even if every name in it is as long as a name can be.
const MAX_BATCH_CHANGES: usize = 50;
const MAX_BATCH_LOGINS: usize = 200;

/// Never returns.
pub(crate) async fn keep_storing(core: &Core) {
    loop {
        for _ in 0..TICKS_PER_FOLD {
            tokio::time::sleep(TICK).await;
            if is_due(core) {
                store_all(core).await;
            }
        }
        if let Err(error) = fold::run(core).await
            && !error.is_lost_race()
        {
            tracing::warn!(%error, "the audit history could not be folded");
        }
    }
}

fn is_due(core: &Core) -> bool {
    let waiting = core.history.lock();
    let mut logins = waiting.logins_by_user.values().flatten();
    let now = core.now();
    !waiting.changes.is_empty() || logins.any(|login| now - login.time.as_second() >= LOGIN_DELAY_SECONDS)
}

/// A replica that stops calls this too, so that a restart loses nothing.
pub async fn store_all(core: &Core) {
    // What arrives meanwhile waits for the next call, or a busy replica would write without pause.
    let started = core.clock.now();
    while let Some(batch) = next_batch(core, started) {
        if let Err(error) = store(core, batch).await {
            tracing::debug!(%error, "the audit history could not be stored, and will be tried again");
            return;
        }
    }
}

/// The entries stay in the buffer until the index has them, so that they are neither lost nor ever missing from a query.
fn next_batch(core: &Core, until: Timestamp) -> Option<History> {
    let waiting = core.history.lock();
    let changes = waiting.changes.iter().filter(|change| change.time <= until).take(MAX_BATCH_CHANGES);
    let logins = waiting.logins_by_user.values().flatten().filter(|login| login.time <= until).take(MAX_BATCH_LOGINS);
    let batch =
        History { changes: changes.cloned().collect(), logins: logins.cloned().collect(), ..History::default() };
    (!batch.changes.is_empty() || !batch.logins.is_empty()).then_some(batch)
}

async fn store(core: &Core, batch: History) -> Result<(), Outage> {
    let metadata = ObjectMeta::named(format!("{}{}", fold::BATCH_PREFIX, random_text()?));
    let written = core.store.create(History { metadata, ..batch.clone() }).await?;
    core.store.wait_for_write(&written).await;
    let mut waiting = core.history.lock();
    waiting.changes.retain(|change| !batch.changes.contains(change));
    for login in &batch.logins {
        if let Some(logins) = waiting.logins_by_user.get_mut(&login.user) {
            logins.retain(|waiting| waiting != login);
        }
    }
    waiting.logins_by_user.retain(|_, logins| !logins.is_empty());
    Ok(())
}
