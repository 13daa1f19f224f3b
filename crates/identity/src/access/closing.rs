//! Records that grants have run out, and deletes old ones. No access depends on this: a grant ends by the clock.

use crate::audit::{Change, Decision, Event, Facts};
use crate::core::Core;
use portcullis_api::Object;
use portcullis_api::access_grant::{AccessGrant, GrantPhase};
use portcullis_store::Error;
use std::sync::Arc;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(5);
/// A grant that is over stays listed for this many seconds. The history keeps it longer.
const KEPT_SECONDS: i64 = 7 * 24 * 60 * 60;

/// Never returns.
pub(crate) async fn keep_closing(core: &Core) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let grants: Vec<_> = core.store.index().map(|index| index.all::<AccessGrant>().collect()).unwrap_or_default();
        for grant in grants {
            if let Err(error) = close(core, grant).await
                && !error.is_lost_race()
            {
                tracing::warn!(%error, "the end of a grant could not be recorded");
                break;
            }
        }
    }
}

async fn close(core: &Core, grant: Arc<AccessGrant>) -> Result<(), Error> {
    let now = core.now();
    if grant.phase_at(now) != grant.phase {
        // Every replica tries this, and only the one whose write succeeds writes the line.
        core.store.update(AccessGrant { phase: GrantPhase::Expired, ..AccessGrant::clone(&grant) }).await?;
        let detail = if grant.phase == GrantPhase::Pending { "nobody decided the request" } else { "" };
        let facts =
            Facts { user: &grant.user, group: &grant.group, grant: &grant.metadata.name, detail, ..Facts::default() };
        core.audit(Event::Change(Change::AccessExpired), Decision::Allow, facts);
    } else if now.saturating_sub(grant.last_second()) >= KEPT_SECONDS {
        core.store.delete(&Object::AccessGrant(grant)).await?;
    }
    Ok(())
}
