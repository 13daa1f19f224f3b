//! Asks providers, in the background, whether the accounts behind tokens may still log in, and for their groups.
//!
//! One replica runs each round: a provider's token is often spent by its use, so two must not use it at once. Only a
//! provider's own "no" ends anything.

mod by_token;
mod directory;
mod streams;

pub(crate) use streams::StreamingSessions;

use crate::login_provider::LoginProvider;
use crate::replica::{Outage, Replica};
use crate::settings::Settings;
use futures::future::join_all;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::private::RecheckRound;
use portcullis_pki::seal::Purpose;
use portcullis_store::{Error as StoreError, Store};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const TICK: Duration = Duration::from_secs(2);
/// Short enough that the next round still ends within 5 minutes of a change if one is lost with its replica.
const INTERVAL_SECONDS: i64 = 120;
/// A replica that finds the provider down leaves the round to the others for this long.
const HANDICAP_SECONDS: i64 = 15;
/// No question starts later in a round than this, so that it is over before the next begins.
const ROUND_LENGTH: Duration = Duration::from_secs(95);
const SAVING_PATIENCE: Duration = Duration::from_secs(120);
const SAVING_PAUSE: Duration = Duration::from_millis(500);
/// A token ends by its object, so what is sealed for it need not.
pub(crate) const NEVER: i64 = i64::MAX;
const REFUSED: &str = "account_refused";

/// One replica's turn to ask one provider.
struct Round<'a> {
    replica: &'a Replica,
    settings: &'a Settings,
    provider: &'a LoginProvider,
    deadline: Instant,
    stop: &'a CancellationToken,
    /// The provider's new tokens, by a hash of the one that each replaces.
    successors: Mutex<HashMap<String, Secret>>,
}

/// Returns after `stop`, once the questions in flight have been answered.
pub(crate) async fn run(replica: Arc<Replica>, stop: CancellationToken) {
    tokio::join!(run_rounds(&replica, &stop), streams::run(&replica, &stop));
}

async fn run_rounds(replica: &Replica, stop: &CancellationToken) {
    while stop.run_until_cancelled(sleep(TICK)).await.is_some() {
        let Some(settings) = replica.newest_settings().filter(|settings| !settings.bundle.stood_down) else { continue };
        let round_for = async |provider: &Arc<LoginProvider>| {
            let deadline = Instant::now() + ROUND_LENGTH;
            let round = Round { replica, settings: &settings, provider, deadline, stop, successors: Mutex::default() };
            if let Err(error) = round.run_if_due().await {
                tracing::debug!(provider = ?provider.name, %error, "a provider's accounts could not be rechecked");
            }
        };
        let can_be_asked = |it: &&Arc<LoginProvider>| it.source.directory().is_some() || it.is_asked_by_token();
        join_all(settings.providers.iter().filter(can_be_asked).map(round_for)).await;
    }
}

impl Round<'_> {
    async fn run_if_due(&self) -> Result<(), Outage> {
        let last = self.replica.store.index()?.live::<RecheckRound>(&self.provider.name);
        let interval = INTERVAL_SECONDS + if self.provider.fault().is_some() { HANDICAP_SECONDS } else { 0 };
        // A time in the future comes from a clock that was wrong, and must not hold up the rounds.
        if last.as_ref().is_some_and(|last| (Timestamp::now().as_second() - last.started_at).abs() < interval) {
            return Ok(());
        }
        match self.provider.source.directory() {
            Some(directory) => {
                let people = directory::people(self)?;
                if !people.is_empty() && self.claim(last).await? {
                    directory::ask(self, directory, &people).await?;
                }
            }
            None => {
                if by_token::has_any(self)? && self.claim(last).await? {
                    by_token::ask(self).await?;
                }
            }
        }
        Ok(())
    }

    /// Whether this replica is to run a round now. The first claim only starts the clock: its logins are fresh.
    async fn claim(&self, last: Option<Arc<RecheckRound>>) -> Result<bool, StoreError> {
        let store = &self.replica.store;
        let started_at = Timestamp::now().as_second();
        let written = match &last {
            Some(last) => store.update(RecheckRound { metadata: last.metadata.clone(), started_at }).await,
            None => store.create(RecheckRound { metadata: ObjectMeta::named(&self.provider.name), started_at }).await,
        };
        match written {
            Err(error) if error.is_lost_race() => Ok(false),
            other => other.map(|_| last.is_some()),
        }
    }

    fn has_time(&self) -> bool {
        Instant::now() < self.deadline && !self.stop.is_cancelled()
    }

    /// The account's ID as `identity` spells it, if that is one of this provider's.
    fn account_in<'a>(&self, identity: &'a str) -> Option<&'a str> {
        identity.strip_prefix(&self.provider.name)?.strip_prefix(':')
    }

    /// A failure to write one person's groups must not keep the others from being checked.
    async fn record_groups(&self, user: &str, claims: &[String]) {
        if self.provider.source.gives_groups()
            && let Err(error) = crate::groups::record(self.replica, self.settings, self.provider, user, claims).await
        {
            tracing::warn!(provider = ?self.provider.name, %error, "an account's groups could not be recorded");
        }
    }
}

/// Seals what lets a provider be asked about an account again.
pub(crate) fn seal(settings: &Settings, renewal: &Secret) -> Result<String, portcullis_pki::Error> {
    settings.sealer.seal(Purpose::Account, renewal, NEVER)
}

pub(crate) fn open(settings: &Settings, sealed: &str) -> Option<Secret> {
    settings.sealer.open(Purpose::Account, sealed, Timestamp::now())
}

/// The provider has spent its old token, so the new one is stored before anything else can fail.
pub(crate) async fn save(store: &Store, token: &str, sealed: &str) -> Result<(), StoreError> {
    let write = async || {
        let Some(stored) = store.fetch::<OAuthAccessToken>(token).await? else { return Ok(()) };
        let mut token = Arc::unwrap_or_clone(stored);
        match &mut token.renewal {
            Some(renewal) => sealed.clone_into(&mut renewal.account),
            None => token.source.account = sealed.into(),
        }
        store.update(token).await.map(drop)
    };
    let started = Instant::now();
    loop {
        match write().await {
            Err(_) if started.elapsed() < SAVING_PATIENCE => sleep(SAVING_PAUSE).await,
            settled => return settled,
        }
    }
}
