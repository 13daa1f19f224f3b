//! Watches the HostedControlPlanes that have our label, and runs a task for each.

use crate::context::{self, Context, ObservedControlPlane};
use crate::metadata_watch::MetadataWatch;
use crate::shared::Shared;
use crate::{kubeconfigs, login};
use futures::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::core::GroupVersionKind;
use kube::runtime::watcher::{self, Event, watcher};
use portcullis_api::hosted::{self, ControlPlane, KUBECONFIGS_CONDITION, LOGIN_CONDITION, MANAGED_SELECTOR};
use portcullis_api::kinds;
use portcullis_operator::Error;
use portcullis_pki::explain;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

const RETRY_PAUSE: Duration = Duration::from_secs(3);
const PAGE_SIZE: u32 = 50;
/// A reconcile loop that falls further behind than this reads all its Secrets and ConfigMaps again.
const MAX_QUEUED_CHANGES: usize = 64;

pub(crate) struct Controller {
    shared: Arc<Shared>,
    /// The managed control planes, by namespace and then by name.
    control_planes: BTreeMap<String, BTreeMap<String, ObservedControlPlane>>,
    /// The UIDs that the watcher's latest list has returned so far.
    listed: BTreeSet<String>,
    /// By namespace. Two control planes in one namespace would fight over its Secrets, so only the first is served.
    workers: BTreeMap<String, Worker>,
    tasks: JoinSet<()>,
}

/// The task that serves one control plane.
struct Worker {
    updates: watch::Sender<ObservedControlPlane>,
    task: AbortHandle,
}

impl Controller {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            control_planes: BTreeMap::new(),
            listed: BTreeSet::new(),
            workers: BTreeMap::new(),
            tasks: JoinSet::new(),
        }
    }

    /// Returns only if a task panics or the watcher ends.
    pub async fn run(mut self) -> Error {
        let api = Api::<DynamicObject>::all_with(self.shared.management.kube.clone(), &control_plane_resource());
        let mut events = pin!(watcher(api, watcher::Config::default().labels(MANAGED_SELECTOR).page_size(PAGE_SIZE)));
        loop {
            let event = tokio::select! {
                Some(ended) = self.tasks.join_next() => match ended {
                    Err(error) if error.is_panic() => return Error::TaskDied,
                    _ => continue,
                },
                event = events.next() => event,
            };
            match event {
                Some(Ok(event)) => self.handle(event),
                Some(Err(error)) => {
                    tracing::warn!(error = ?explain(&error), "HostedControlPlanes cannot be watched");
                    sleep(RETRY_PAUSE).await;
                }
                None => return Error::TaskDied,
            }
        }
    }

    fn handle(&mut self, event: Event<DynamicObject>) {
        match event {
            Event::Init => self.listed.clear(),
            Event::InitApply(object) => {
                self.listed.extend(object.metadata.uid.clone());
                self.update(observe(&object));
            }
            Event::InitDone => self.remove_unlisted(),
            Event::Apply(object) => self.update(observe(&object)),
            Event::Delete(object) => self.remove(&observe(&object).control_plane),
        }
    }

    fn update(&mut self, observed: ObservedControlPlane) {
        let control_plane = observed.control_plane.clone();
        if !control_plane.is_managed {
            self.remove(&control_plane);
            return;
        }
        let namespace = &control_plane.namespace;
        let in_namespace = self.control_planes.entry(namespace.clone()).or_default();
        let is_new = in_namespace.insert(control_plane.name.clone(), observed).is_none();
        if is_new && in_namespace.len() > 1 {
            tracing::warn!(
                namespace,
                "of several HostedControlPlanes in one namespace, only the first by name is served"
            );
        }
        self.sync_worker(namespace);
    }

    fn remove(&mut self, control_plane: &ControlPlane) {
        if let Some(in_namespace) = self.control_planes.get_mut(&control_plane.namespace) {
            in_namespace.remove(&control_plane.name);
        }
        self.sync_worker(&control_plane.namespace);
    }

    /// A control plane that a new list lacks was deleted, or lost its label, while the watch was down.
    fn remove_unlisted(&mut self) {
        for in_namespace in self.control_planes.values_mut() {
            in_namespace.retain(|_, observed| self.listed.contains(&observed.control_plane.uid));
        }
        let namespaces: Vec<String> = self.control_planes.keys().cloned().collect();
        for namespace in namespaces {
            self.sync_worker(&namespace);
        }
    }

    /// Updates, stops or starts the namespace's worker, so that it serves the first control plane there.
    fn sync_worker(&mut self, namespace: &str) {
        let first = self.control_planes.get(namespace).and_then(|in_namespace| in_namespace.values().next()).cloned();
        if let Some(worker) = self.workers.get(namespace) {
            let served = worker.updates.borrow().control_plane.clone();
            if let Some(first) = &first
                && first.control_plane.uid == served.uid
            {
                worker.updates.send_replace(first.clone());
                return;
            }
            worker.task.abort();
            self.workers.remove(namespace);
            self.tasks.spawn(remove_conditions(self.shared.clone(), served));
        }
        if let Some(first) = first {
            let (updates, receiver) = watch::channel(first);
            let task = self.tasks.spawn(serve(self.shared.clone(), receiver));
            self.workers.insert(namespace.to_owned(), Worker { updates, task });
        } else {
            self.control_planes.remove(namespace);
        }
    }
}

fn control_plane_resource() -> ApiResource {
    let kind = kinds::HOSTED_CONTROL_PLANE;
    let api_version = kind.api_version();
    let version = api_version.rsplit('/').next().unwrap_or_default();
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, version, kind.kind), kind.plural)
}

fn observe(object: &DynamicObject) -> ObservedControlPlane {
    let object = json!(object);
    ObservedControlPlane { control_plane: Arc::new(ControlPlane::of(&object)), conditions: hosted::conditions(&object) }
}

/// Runs one control plane's two reconcile loops, and the watches that wake them.
async fn serve(shared: Arc<Shared>, updates: watch::Receiver<ObservedControlPlane>) {
    let namespace = updates.borrow().control_plane.namespace.clone();
    // The watches start before the loops read anything, so that no change is missed.
    let secrets = MetadataWatch::start(&shared.management, kinds::SECRET, &namespace).await;
    let config_maps = MetadataWatch::start(&shared.management, kinds::CONFIG_MAP, &namespace).await;
    let changes = broadcast::Sender::new(MAX_QUEUED_CHANGES);
    let context = |condition_prefix| Context::new(condition_prefix, changes.subscribe(), updates.clone());
    tokio::join!(
        secrets.broadcast(&changes),
        config_maps.broadcast(&changes),
        kubeconfigs::reconcile_forever(&shared, context(KUBECONFIGS_CONDITION)),
        login::reconcile_forever(&shared, context(LOGIN_CONDITION)),
    );
}

/// Conditions that nobody keeps up to date would mislead, so they are removed. Everything else that we made stays.
async fn remove_conditions(shared: Arc<Shared>, control_plane: Arc<ControlPlane>) {
    tracing::info!(namespace = control_plane.namespace, "a control plane is no longer managed");
    for condition_prefix in [KUBECONFIGS_CONDITION, LOGIN_CONDITION] {
        // This fails if the HostedControlPlane has been deleted, and then nothing is left to remove.
        context::apply_conditions(&shared.management, &control_plane, condition_prefix, &[]).await.ok();
    }
}
