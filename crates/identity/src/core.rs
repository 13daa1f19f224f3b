//! The state that one replica's rules share.

use crate::audit::{Decision, Event, Facts, Line, RevocationReason, Telemetry};
use crate::cluster::Cluster;
use crate::guessing::{CallbackLimiter, PasswordThrottle, UserCodeLimiter};
use crate::history_buffer::HistoryBuffer;
use crate::hub::Members;
use crate::limits::TokenQueue;
use crate::limits::{KeyedRateLimiter, KeyedSemaphore, RateLimiter, RecentValues};
use crate::member::{HubFollower, HubTransport};
use crate::outage::Outage;
use crate::service_accounts::ServiceAccountClients;
use crate::settings::Settings;
use crate::token_uses::TokenUses;
use arc_swap::ArcSwapOption;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_clock::Clock;
use portcullis_providers::WorkloadVerifier;
use portcullis_store::{Backend, Store};
use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;
use tokio::time::Instant;

const TOKEN_LOOKUPS_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();
const TOKEN_LOOKUP_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
const REFRESHES_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();
const REFRESH_BURST: NonZeroU32 = NonZeroU32::new(200).unwrap();
const GRANT_LISTS_PER_SECOND: NonZeroU32 = NonZeroU32::new(5).unwrap();
const GRANT_LIST_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
const OWN_CHANGES_PER_SECOND: NonZeroU32 = NonZeroU32::new(1).unwrap();
const OWN_CHANGE_BURST: NonZeroU32 = NonZeroU32::new(30).unwrap();
const EXCHANGES_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
const EXCHANGE_BURST: NonZeroU32 = NonZeroU32::new(200).unwrap();
const EXCHANGED_TOKENS_PER_SECOND: NonZeroU32 = NonZeroU32::new(5).unwrap();
const EXCHANGED_TOKEN_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();

/// The servers that the core asks, beside its identity providers.
pub struct Peers {
    pub cluster: Arc<dyn Cluster>,
    pub workload_issuers: Arc<dyn WorkloadVerifier>,
    pub hub: Arc<dyn HubTransport>,
}

/// Nothing here outlives the process: all that must last is in the store.
pub struct Core {
    pub store: Store,
    pub clock: Clock,
    pub(crate) cluster: Arc<dyn Cluster>,
    pub(crate) workload_issuers: Arc<dyn WorkloadVerifier>,
    /// What a member knows of its hub.
    pub(crate) hub: HubFollower,
    /// What a hub knows of its members.
    pub(crate) members: Members,
    pub(crate) telemetry: Arc<dyn Telemetry>,

    settings: ArcSwapOption<Settings>,
    /// Whether `settings` come from the bundle that was published last. It signals when that becomes so.
    settings_are_newest: watch::Sender<bool>,

    pub(crate) password_throttle: PasswordThrottle,
    pub(crate) client_secret_throttle: PasswordThrottle,
    pub(crate) token_queue: TokenQueue,
    pub(crate) callback_limiter: CallbackLimiter,
    pub(crate) user_code_limiter: UserCodeLimiter,
    /// A token that the index lacks costs the cluster a read.
    pub(crate) token_lookups: RateLimiter,
    /// A refresh costs the cluster a read and a write, and the provider a call.
    pub(crate) refreshes: KeyedRateLimiter,
    /// Anyone who can log in can change their factors and ask for access, and each of those is a write.
    pub(crate) own_changes: KeyedRateLimiter,
    /// Anyone can list grants, which costs the cluster an access review for each group.
    pub(crate) grant_lists: KeyedRateLimiter,
    /// Anyone can ask for an exchange, which costs a check of a signature or a call to the hub. This is by address.
    pub(crate) exchanges: KeyedRateLimiter,
    /// An exchange needs no password, and each token that it gives is a write.
    pub(crate) exchanged_tokens: KeyedRateLimiter,

    // Work on one object takes turns, so that a burst costs the cluster no more than one request does.
    pub(crate) identity_locks: KeyedSemaphore,
    pub(crate) group_locks: KeyedSemaphore,
    pub(crate) session_locks: KeyedSemaphore,
    pub(crate) user_locks: KeyedSemaphore,

    pub(crate) service_account_clients: ServiceAccountClients,
    /// When each waiting device last polled.
    pub(crate) device_polls: RecentValues<String, Instant>,
    pub(crate) token_uses: TokenUses,
    pub(crate) history: HistoryBuffer,
    /// The sessions that a stream, a child or a member keeps in use, although their last access token has expired.
    pub(crate) streaming_sessions: Mutex<HashSet<String>>,
}

impl Core {
    /// The core answers nothing until it has settings, and [`crate::background::run`] has filled its index.
    pub fn new(backend: Arc<dyn Backend>, peers: Peers, telemetry: Arc<dyn Telemetry>, clock: Clock) -> Self {
        Self {
            store: Store::new(backend, clock.clone()),
            hub: HubFollower::new(peers.hub, clock.now().as_second()),
            members: Members::default(),
            clock,
            cluster: peers.cluster,
            workload_issuers: peers.workload_issuers,
            telemetry,
            settings: ArcSwapOption::empty(),
            settings_are_newest: watch::Sender::new(false),
            password_throttle: PasswordThrottle::default(),
            client_secret_throttle: PasswordThrottle::default(),
            token_queue: TokenQueue::default(),
            callback_limiter: CallbackLimiter::default(),
            user_code_limiter: UserCodeLimiter::default(),
            token_lookups: RateLimiter::new(TOKEN_LOOKUPS_PER_SECOND, TOKEN_LOOKUP_BURST),
            refreshes: KeyedRateLimiter::new(REFRESHES_PER_SECOND, REFRESH_BURST),
            own_changes: KeyedRateLimiter::new(OWN_CHANGES_PER_SECOND, OWN_CHANGE_BURST),
            grant_lists: KeyedRateLimiter::new(GRANT_LISTS_PER_SECOND, GRANT_LIST_BURST),
            exchanges: KeyedRateLimiter::new(EXCHANGES_PER_SECOND, EXCHANGE_BURST),
            exchanged_tokens: KeyedRateLimiter::new(EXCHANGED_TOKENS_PER_SECOND, EXCHANGED_TOKEN_BURST),
            identity_locks: KeyedSemaphore::default(),
            group_locks: KeyedSemaphore::default(),
            session_locks: KeyedSemaphore::default(),
            user_locks: KeyedSemaphore::default(),
            service_account_clients: ServiceAccountClients::default(),
            device_polls: RecentValues::default(),
            token_uses: TokenUses::default(),
            history: HistoryBuffer::default(),
            streaming_sessions: Mutex::default(),
        }
    }

    /// Seconds since the epoch.
    pub fn now(&self) -> i64 {
        self.clock.now().as_second()
    }

    pub fn settings(&self) -> Result<Arc<Settings>, Outage> {
        self.settings.load_full().ok_or(Outage::Unconfigured)
    }

    /// Returns `None` while this replica is behind the bundle that is published.
    pub(crate) fn newest_settings(&self) -> Option<Arc<Settings>> {
        let are_newest = *self.settings_are_newest.borrow();
        self.settings.load_full().filter(|_| are_newest)
    }

    /// Puts the settings of the newest bundle in force. Requests in progress keep the ones that they began with.
    pub fn set_settings(&self, settings: Settings) {
        self.store.records().allow_split_groups(!settings.bundle.has_old_replicas());
        self.settings.store(Some(Arc::new(settings)));
        self.settings_are_newest.send_replace(true);
    }

    /// Says whether the settings in force are still those of the newest bundle. While they are not, this replica ends
    /// nobody's access because of them.
    pub fn set_settings_are_newest(&self, are_newest: bool) {
        self.settings_are_newest.send_if_modified(|were_newest| {
            let has_caught_up = are_newest && !*were_newest;
            *were_newest = are_newest;
            has_caught_up
        });
    }

    /// Signals each time that the newest settings come into force.
    pub fn settings_changes(&self) -> watch::Receiver<bool> {
        self.settings_are_newest.subscribe()
    }

    /// Fails unless the cluster confirms that `settings` are still the newest. A watch can fail unnoticed, so ask this
    /// before deleting what is refused already. If no bundle is published, the last one stays in force.
    pub(crate) async fn confirm_newest(&self, settings: &Settings) -> Result<(), Outage> {
        let published = self.cluster.published_bundle().await?;
        if published.is_none_or(|name| name == settings.name) { Ok(()) } else { Err(Outage::Unconfigured) }
    }

    /// Whether a newer bundle is known to exist. Ask this instead of [`Self::confirm_newest`] where waiting would let
    /// access go on, because that must end even while the published bundle cannot be read.
    pub(crate) async fn is_behind(&self, settings: &Settings) -> bool {
        self.newest_settings().is_none()
            || matches!(self.cluster.published_bundle().await, Ok(Some(name)) if name != settings.name)
    }

    pub fn audit(&self, event: Event, decision: Decision, facts: Facts<'_>) {
        let line = Line { time: self.clock.now(), event, decision, facts };
        self.telemetry.audit(&line);
        self.history.note(&line);
    }

    pub(crate) fn audit_without_history(&self, event: Event, decision: Decision, facts: Facts<'_>) {
        self.telemetry.audit(&Line { time: self.clock.now(), event, decision, facts });
    }

    pub(crate) fn audit_revocation(&self, token: &OAuthAccessToken, reason: RevocationReason) {
        self.audit(Event::TokenRevoked, Decision::Revoke(reason), Facts::of(token));
    }
}
