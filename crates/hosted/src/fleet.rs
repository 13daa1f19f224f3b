//! Follows the labelled HostedControlPlanes while this operator leads, and runs a task for each.

use super::changes::Changes;
use super::inbox::{self, Inbox, Sighting};
use super::remote::Remote;
use super::{kubeconfigs, login};
use futures::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::core::GroupVersionKind;
use kube::runtime::watcher::{self, Event, watcher};
use portcullis_api::hosted::{
    self, ControlPlane, HOSTED_OPERATOR, KUBECONFIGS_CONDITION, LOGIN_CONDITION, MANAGED_SELECTOR,
};
use portcullis_api::kinds;
use portcullis_clock::Clock;
use portcullis_operator::guest::Prerequisites;
use portcullis_operator::{Error, LeaderElection};
use portcullis_pki::{Trust, explain};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, broadcast, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const CAMPAIGN_PAUSE: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(3);
const PAGE_SIZE: u32 = 50;
/// A loop that falls further behind reads everything again.
const CHANGES_KEPT: usize = 64;
const GUESTS_AT_ONCE: usize = 24;
const KEYS_MADE_AT_ONCE: usize = 2;

pub struct Settings {
    pub release: String,
    /// This operator's name in the lease, and the lease's namespace.
    pub identity: String,
    pub namespace: String,
    /// Of the guests' replicas.
    pub image: String,
    /// What every guest needs before a replica can serve it.
    pub guest_objects: Vec<Value>,
}

/// What all control planes share.
pub(super) struct Commons {
    pub management: Remote,
    pub release: String,
    pub image: String,
    pub prerequisites: Prerequisites,
    pub system_trust: Trust,
    pub turns: Arc<Semaphore>,
    pub key_making: Semaphore,
}

/// Runs until `stop` is cancelled. Of several operators, only the one that holds the lease does anything.
pub async fn run(cluster: kube::Config, settings: Settings, stop: CancellationToken) -> Result<(), Error> {
    let Settings { release, identity, namespace, image, guest_objects } = settings;
    let client = kube::Client::try_from(cluster)?;
    let mut election = LeaderElection::new(client.clone(), &namespace, HOSTED_OPERATOR, identity, Clock::system());
    let commons = Arc::new(Commons {
        management: Remote::new(client),
        release,
        image,
        prerequisites: Prerequisites::new(guest_objects),
        system_trust: Trust::system(),
        turns: Arc::new(Semaphore::new(GUESTS_AT_ONCE)),
        key_making: Semaphore::new(KEYS_MADE_AT_ONCE),
    });
    let work = async {
        loop {
            campaign_until(&mut election, true).await;
            tokio::select! {
                error = Fleet::new(commons.clone()).follow() => return Err(error),
                () = campaign_until(&mut election, false) => tracing::warn!("this operator no longer leads"),
            }
        }
    };
    let outcome = stop.run_until_cancelled(work).await;
    election.release().await;
    outcome.unwrap_or(Ok(()))
}

async fn campaign_until(election: &mut LeaderElection, is_held: bool) {
    while election.is_leader() != is_held {
        sleep(if is_held { RETRY_PAUSE / 3 } else { CAMPAIGN_PAUSE }).await;
        election.acquire_or_renew(None).await;
    }
}

struct Fleet {
    commons: Arc<Commons>,
    /// By namespace, then name.
    seen: BTreeMap<String, BTreeMap<String, Sighting>>,
    /// By namespace: two control planes in one would fight over its Secrets, so only the first is served.
    running: BTreeMap<String, (watch::Sender<Sighting>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Fleet {
    fn new(commons: Arc<Commons>) -> Self {
        Self { commons, seen: BTreeMap::new(), running: BTreeMap::new(), tasks: JoinSet::new() }
    }

    async fn follow(mut self) -> Error {
        let kind = kinds::HOSTED_CONTROL_PLANE;
        let version = kind.api_version();
        let version = version.rsplit('/').next().unwrap_or_default();
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, version, kind.kind), kind.plural);
        let api = Api::<DynamicObject>::all_with(self.commons.management.client.clone(), &resource);
        let mut events = pin!(watcher(api, watcher::Config::default().labels(MANAGED_SELECTOR).page_size(PAGE_SIZE)));
        let mut listed = BTreeSet::new();
        loop {
            let event = tokio::select! {
                Some(ended) = self.tasks.join_next() => match ended {
                    Err(error) if error.is_panic() => return Error::TaskDied,
                    _ => continue,
                },
                event = events.next() => event,
            };
            match event {
                Some(Ok(Event::Init)) => listed.clear(),
                Some(Ok(Event::InitApply(object))) => {
                    listed.extend(object.metadata.uid.clone());
                    self.note(&json!(object), true);
                }
                Some(Ok(Event::InitDone)) => {
                    self.seen.values_mut().for_each(|all| all.retain(|_, it| listed.contains(&it.control_plane.uid)));
                    self.seen.keys().cloned().collect::<Vec<_>>().iter().for_each(|namespace| self.settle(namespace));
                }
                Some(Ok(Event::Apply(object))) => self.note(&json!(object), true),
                Some(Ok(Event::Delete(object))) => self.note(&json!(object), false),
                Some(Err(error)) => {
                    tracing::warn!(error = ?explain(&error), "HostedControlPlanes cannot be watched");
                    sleep(RETRY_PAUSE).await;
                }
                None => return Error::TaskDied,
            }
        }
    }

    fn note(&mut self, object: &Value, exists: bool) {
        let control_plane = Arc::new(ControlPlane::of(object));
        let (namespace, name) = (control_plane.namespace.clone(), control_plane.name.clone());
        let neighbours = self.seen.entry(namespace.clone()).or_default();
        if !(exists && control_plane.is_managed) {
            neighbours.remove(&name);
        } else if neighbours.insert(name, Sighting { control_plane, conditions: hosted::conditions(object) }).is_none()
            && neighbours.len() > 1
        {
            tracing::warn!(
                namespace,
                "of several HostedControlPlanes in one namespace, only the first by name is served"
            );
        }
        self.settle(&namespace);
    }

    /// Makes the namespace's task match what was seen there.
    fn settle(&mut self, namespace: &str) {
        let first = self.seen.get(namespace).and_then(|all| all.values().next()).cloned();
        if let Some((sightings, task)) = self.running.remove(namespace) {
            let served = sightings.borrow().control_plane.clone();
            if let Some(sighting) = first.as_ref().filter(|first| first.control_plane.uid == served.uid) {
                sightings.send_replace(sighting.clone());
                self.running.insert(namespace.to_owned(), (sightings, task));
                return;
            }
            task.abort();
            self.tasks.spawn(withdraw(self.commons.clone(), served));
        }
        let Some(sighting) = first else { return drop(self.seen.remove(namespace)) };
        let (sender, sightings) = watch::channel(sighting);
        self.running.insert(namespace.to_owned(), (sender, self.tasks.spawn(serve(self.commons.clone(), sightings))));
    }
}

async fn serve(commons: Arc<Commons>, sightings: watch::Receiver<Sighting>) {
    let namespace = sightings.borrow().control_plane.namespace.clone();
    let secrets = Changes::from_now(&commons.management, kinds::SECRET, &namespace).await;
    let config_maps = Changes::from_now(&commons.management, kinds::CONFIG_MAP, &namespace).await;
    let changes = broadcast::Sender::new(CHANGES_KEPT);
    let inbox = |topic| Inbox::new(topic, changes.subscribe(), sightings.clone());
    tokio::join!(
        secrets.tell(&changes),
        config_maps.tell(&changes),
        kubeconfigs::maintain(&commons.management, inbox(KUBECONFIGS_CONDITION)),
        login::maintain(&commons, inbox(LOGIN_CONDITION)),
    );
}

/// Everything else stays. Conditions that nobody keeps true would mislead. This fails if the object is gone.
async fn withdraw(commons: Arc<Commons>, control_plane: Arc<ControlPlane>) {
    tracing::info!(namespace = control_plane.namespace, "a control plane is no longer managed");
    for topic in [KUBECONFIGS_CONDITION, LOGIN_CONDITION] {
        inbox::publish(&commons.management, &control_plane, topic, &[]).await.ok();
    }
}
