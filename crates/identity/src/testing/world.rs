//! Two replicas of the core, and everything around them.

use super::admin::FakeAdminCluster;
use super::audit_log::AuditLog;
use super::cluster::FakeCluster;
use super::network::FakeNetwork;
use super::providers::{FakeProvider, htpasswd, line};
use crate::accounts::admin::{AccountFile, Admin};
use crate::caller::Caller;
use crate::cluster::UserInfo;
use crate::context::Context;
use crate::core::Core;
use crate::core::Peers;
use crate::invalid_token::InvalidToken;
use crate::review::{ScopeEnforcer, review};
use crate::settings::Settings;
use crate::{api_writes, background, recheck};
use jiff::Timestamp;
use portcullis_api::bundle::Bundle;
use portcullis_api::provider::{Egress, External, MappingMethod, Provider, ProviderSettings};
use portcullis_api::{Kind, Object};
use portcullis_clock::ManualClock;
use portcullis_store::Records;
use portcullis_store::testing::{FaultyBackend, MemoryBackend};
use serde_json::Value;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub const ISSUER: &str = "https://login.example";
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
/// Every background loop has run after this long, so [`World::pass`] skips the time before it.
const LONGEST_INTERVAL_SECONDS: u64 = 140;

/// A configuration with no provider.
pub fn bundle() -> Bundle {
    let mut bundle = Bundle {
        sealing_key: "A".repeat(43).into(),
        token_max_age_seconds: 24 * 60 * 60,
        scopes_enforced: true,
        ..Bundle::default()
    };
    bundle.installation.issuer = ISSUER.to_owned();
    bundle.installation.gateway = "https://cluster.example:6443".to_owned();
    bundle
}

/// This is for tests of functions that need settings, but no core.
pub fn settings(bundle: Bundle) -> Settings {
    Settings::new("bundle".to_owned(), 0, bundle, None, &|_, _| htpasswd(""), START).unwrap()
}

pub struct World {
    pub replicas: [TestReplica; 2],
    pub audit: Arc<AuditLog>,
    pub cluster: Arc<FakeCluster>,
    pub network: Arc<FakeNetwork>,
    pub backend: Arc<MemoryBackend>,
    /// Admin commands use these directly, with no replica.
    pub records: Records,
    /// Edit this, and then call [`World::publish`].
    pub bundle: Bundle,
    clock: ManualClock,
    fakes: Vec<FakeProvider>,
    bundles_published: usize,
}

pub struct TestReplica {
    pub core: Arc<Core>,
    /// Faults that are set here affect only this replica.
    pub backend: Arc<FaultyBackend>,
    /// A replica that is stuck does not hear of new bundles.
    pub is_stuck: bool,
}

impl World {
    /// The provider `staff` is a password file with `alice` and `bob`. Their passwords are `alice-password` and so on.
    pub async fn new() -> Self {
        Self::with_clock(ManualClock::starting_at(START)).await
    }

    /// Another cluster, whose clock moves with this one's.
    pub async fn neighbour(&self) -> Self {
        Self::with_clock(self.clock.clone()).await
    }

    async fn with_clock(clock: ManualClock) -> Self {
        let backend = Arc::new(MemoryBackend::default());
        let cluster = Arc::new(FakeCluster::default());
        let audit = Arc::new(AuditLog::default());
        let network = Arc::new(FakeNetwork::default());
        let replicas = std::array::from_fn(|_| TestReplica::start(&backend, &cluster, &network, &audit, &clock));
        let records = Records::new(backend.clone(), clock.clock());
        let bundle = bundle();
        let mut world = Self {
            replicas,
            audit,
            cluster,
            network,
            backend,
            records,
            bundle,
            clock,
            fakes: Vec::new(),
            bundles_published: 0,
        };
        world.set_password_file("staff", &[("alice", "alice-password"), ("bob", "bob-password")]).await;
        world
    }

    /// Seconds since the epoch.
    /// Puts a new process in the first replica's place. It knows only what is stored.
    pub async fn replace_first_replica(&mut self) {
        self.replicas[0] = TestReplica::start(&self.backend, &self.cluster, &self.network, &self.audit, &self.clock);
        self.publish().await;
    }

    pub fn now(&self) -> i64 {
        self.clock.clock().now().as_second()
    }

    /// Moves the clock, and lets the replicas do what they would in that time.
    pub async fn pass(&self, seconds: u64) {
        let skipped = seconds.saturating_sub(LONGEST_INTERVAL_SECONDS);
        self.clock.advance(Duration::from_secs(skipped));
        for _ in skipped..seconds {
            self.clock.advance(Duration::from_secs(1));
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Lets the replicas hear of what has been written, without moving the clock.
    pub async fn settle(&self) {
        sleep(Duration::from_millis(1)).await;
    }

    /// A request to the first replica.
    pub fn context(&self) -> Context {
        Context::new(self.replicas[0].core.clone(), Ipv4Addr::LOCALHOST.into()).unwrap()
    }

    /// Someone who may do everything, at the first replica.
    pub fn root(&self) -> Caller {
        self.cluster.allow("root", "*");
        Caller::new(&self.context(), &UserInfo { username: "root".to_owned(), ..UserInfo::default() }).unwrap()
    }

    /// The holder of a token, as kube-apiserver would present them.
    pub async fn caller(&self, token: &str) -> Caller {
        Caller::new(&self.context(), &self.review(token).await.unwrap()).unwrap()
    }

    /// Puts `bundle` in force, as the operator does.
    pub async fn publish(&mut self) {
        self.bundles_published += 1;
        let name = format!("bundle-{}", self.bundles_published);
        self.cluster.state().published_bundle = Some(name.clone());
        let make_provider = |settings: &ProviderSettings, _: &Egress| match settings {
            ProviderSettings::Htpasswd { file } => htpasswd(file.expose()),
            ProviderSettings::External(external) => Box::new(self.fakes[external.ca.parse::<usize>().unwrap()].clone()),
        };
        for TestReplica { core, .. } in self.replicas.iter().filter(|replica| !replica.is_stuck) {
            let previous = core.settings().ok();
            let bundle = self.bundle.clone();
            let now = core.clock.now();
            let settings =
                Settings::new(name.clone(), now.as_second(), bundle, previous.as_deref(), &make_provider, now);
            core.set_settings(settings.unwrap());
        }
        self.settle().await;
    }

    /// Adds or replaces a provider. `accounts` are names with their passwords.
    pub async fn set_password_file(&mut self, provider: &str, accounts: &[(&str, &str)]) {
        let file: String = accounts.iter().map(|(name, password)| line(name, password)).collect();
        self.set_provider(provider, ProviderSettings::Htpasswd { file: file.into() }).await;
    }

    /// Adds or replaces a provider.
    pub async fn set_fake_provider(&mut self, provider: &str, fake: &FakeProvider) {
        // A bundle can hold only data, so it gets the fake's number in a field that tests have no other use for.
        let external = External { ca: self.fakes.len().to_string(), ..External::default() };
        self.fakes.push(fake.clone());
        self.set_provider(provider, ProviderSettings::External(Box::new(external))).await;
    }

    async fn set_provider(&mut self, name: &str, settings: ProviderSettings) {
        let providers = &mut self.bundle.providers;
        match providers.iter_mut().find(|provider| provider.name == name) {
            Some(provider) => provider.settings = settings,
            None => providers.push(Provider { name: name.to_owned(), mapping_method: MappingMethod::Claim, settings }),
        }
        self.publish().await;
    }

    pub async fn remove_provider(&mut self, name: &str) {
        self.bundle.providers.retain(|provider| provider.name != name);
        self.publish().await;
    }

    /// What `portcullis user` works on. Its edits of password files are not in force until [`World::roll_out`].
    pub fn admin(&self) -> Admin<FakeAdminCluster> {
        let cluster = FakeAdminCluster::new(&self.bundle, self.cluster.clone());
        Admin::new(cluster, self.records.clone(), self.clock.clock())
    }

    /// Puts the password files in force as `admin` has left them.
    pub async fn roll_out(&mut self, admin: Admin<FakeAdminCluster>) {
        // The operator is slower than the replicas' watch.
        self.settle().await;
        for edited in &admin.cluster.files {
            let file = String::from_utf8(edited.contents()).unwrap();
            self.set_provider(edited.provider(), ProviderSettings::Htpasswd { file: file.into() }).await;
        }
    }

    /// Does what `oc create` does, but without validation.
    pub async fn create(&self, kind: Kind, object: Value) -> Object {
        let created = api_writes::create(&self.replicas[0].core, Object::decode(kind, object).unwrap()).await.unwrap();
        self.settle().await;
        created
    }

    /// Does what `oc delete` does.
    pub async fn delete(&self, kind: Kind, name: &str) {
        let mut object = self.get(kind, name).await.unwrap_or_else(|| panic!("there is no {kind:?} {name}"));
        object.meta_mut().deletion_timestamp = Some(self.clock.clock().now());
        api_writes::save(&self.replicas[0].core, object).await.unwrap();
        self.settle().await;
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Option<Object> {
        self.records.fetch_object(kind, name).await.unwrap()
    }

    /// How many objects of this kind the first replica knows of.
    pub fn count(&self, kind: Kind) -> usize {
        self.replicas[0].core.store.index().unwrap().count(kind)
    }

    /// What kube-apiserver is told about a token. Both replicas must agree.
    pub async fn review(&self, token: &str) -> Result<UserInfo, InvalidToken> {
        // This is long enough for the replicas to hear of writes, and to be allowed one more lookup of an unknown token.
        sleep(Duration::from_millis(20)).await;
        let verdict = self.replicas[0].review(token).await;
        assert_eq!(self.replicas[1].review(token).await, verdict);
        verdict
    }
}

impl TestReplica {
    fn start(
        backend: &Arc<MemoryBackend>,
        cluster: &Arc<FakeCluster>,
        network: &Arc<FakeNetwork>,
        audit: &Arc<AuditLog>,
        clock: &ManualClock,
    ) -> Self {
        let backend = Arc::new(FaultyBackend::new(backend.clone()));
        let peers = Peers { cluster: cluster.clone(), workload_issuers: network.clone(), hub: network.clone() };
        let core = Arc::new(Core::new(backend.clone(), peers, audit.clone(), clock.clock()));
        let running = core.clone();
        tokio::spawn(async move {
            let never = CancellationToken::new();
            tokio::join!(background::run(&running), recheck::run(&running, &never));
        });
        Self { core, backend, is_stuck: false }
    }

    pub async fn review(&self, token: &str) -> Result<UserInfo, InvalidToken> {
        review(&self.core, token, ScopeEnforcer::ApiServer).await.unwrap()
    }
}
