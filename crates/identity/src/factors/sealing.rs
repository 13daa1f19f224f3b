//! TOTP secrets are stored sealed, and are sealed again when the key changes.

use crate::core::Core;
use crate::outage::Outage;
use crate::settings::Settings;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::user_state::{FactorKey, UserState};
use portcullis_pki::seal::{Purpose, Sealer};
use std::time::Duration;
use tokio::time::timeout;

const INTERVAL: Duration = Duration::from_secs(60);

pub(super) fn seal(sealer: &Sealer, secret: &Secret) -> Result<String, portcullis_pki::Error> {
    sealer.seal(Purpose::TotpSecret, secret, i64::MAX)
}

pub(super) fn open(settings: &Settings, sealed: &str, now: Timestamp) -> Option<Secret> {
    let mut sealers = [&settings.sealer].into_iter().chain(&settings.previous_sealers);
    sealers.find_map(|sealer| sealer.open(Purpose::TotpSecret, sealed, now))
}

/// Returns the state with the secrets that a key in `from` has sealed, sealed by `to`. Returns `None` if it has none.
pub fn reseal(state: &UserState, from: &[Sealer], to: &Sealer, now: Timestamp) -> Option<UserState> {
    let open = |sealer: &Sealer, sealed: &str| sealer.open::<Secret>(Purpose::TotpSecret, sealed, now);
    let mut resealed = state.clone();
    for factor in &mut resealed.factors {
        if let FactorKey::Totp { sealed_secret, .. } = &mut factor.key
            && open(to, sealed_secret).is_none()
            && let Some(secret) = from.iter().find_map(|sealer| open(sealer, sealed_secret))
        {
            *sealed_secret = seal(to, &secret).ok()?;
        }
    }
    (resealed != *state).then_some(resealed)
}

/// Never returns.
pub(crate) async fn keep_resealing(core: &Core) {
    let mut settings_changes = core.settings_changes();
    loop {
        timeout(INTERVAL, settings_changes.changed()).await.ok();
        if let Some(settings) = core.newest_settings().filter(|settings| !settings.previous_sealers.is_empty())
            && let Err(error) = reseal_all(core, &settings).await
        {
            tracing::warn!(%error, "TOTP secrets could not be sealed with the new key");
        }
    }
}

async fn reseal_all(core: &Core, settings: &Settings) -> Result<(), Outage> {
    let states: Vec<_> = core.store.index()?.all::<UserState>().collect();
    let now = core.clock.now();
    let resealed: Vec<UserState> =
        states.iter().filter_map(|state| reseal(state, &settings.previous_sealers, &settings.sealer, now)).collect();
    if !resealed.is_empty() {
        core.confirm_newest(settings).await?;
    }
    for state in resealed {
        match core.store.update(state).await {
            Err(error) if !error.is_lost_race() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
