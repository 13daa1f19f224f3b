//! An account's renewal is what its provider needs for a recheck, such as the provider's own refresh token. It is kept
//! sealed in the records of the tokens that came from that login.

use crate::core::Core;
use crate::settings::Settings;
use portcullis_api::Secret;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_pki::seal::Purpose;
use portcullis_store::{Error, Store};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const SAVE_TIMEOUT: Duration = Duration::from_secs(120);
const SAVE_RETRY_PAUSE: Duration = Duration::from_millis(500);

/// The sealed value has no end of its own, because it goes with its token's record.
pub(crate) fn seal_renewal(settings: &Settings, renewal: &Secret) -> Result<String, portcullis_pki::Error> {
    settings.sealer.seal(Purpose::Account, renewal, i64::MAX)
}

pub(crate) fn open_renewal(core: &Core, settings: &Settings, sealed: &str) -> Option<Secret> {
    settings.sealer.open(Purpose::Account, sealed, core.clock.now())
}

/// The provider has spent the previous renewal, so this keeps trying until the new one is stored.
pub(super) async fn save_renewal(store: &Store, token_name: &str, sealed: &str) -> Result<(), Error> {
    let write = async || {
        let Some(stored) = store.fetch::<OAuthAccessToken>(token_name).await? else { return Ok(()) };
        let mut token = Arc::unwrap_or_clone(stored);
        match &mut token.renewal {
            Some(session) => sealed.clone_into(&mut session.account),
            None => token.source.account = sealed.into(),
        }
        store.update(token).await.map(drop)
    };
    let started = Instant::now();
    loop {
        match write().await {
            Err(_) if started.elapsed() < SAVE_TIMEOUT => sleep(SAVE_RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
}
