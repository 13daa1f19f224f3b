//! Runs one task for each watch and one for the probes. They all write to one snapshot.

use super::{probe, watch};
use crate::error::Error;
use crate::probes::ProbePlan;
use crate::snapshot::{Environment, Key, Snapshot};
use portcullis_api::installation::Origin;
use portcullis_clock::Clock;
use portcullis_pki::Trust;
use portcullis_pki::signing::unverified_claims;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::{AbortHandle, JoinSet};

pub(crate) struct Observer {
    client: kube::Client,
    snapshot: Sender<Snapshot>,
    seen: Receiver<Snapshot>,
    probe_plan: Sender<Option<ProbePlan>>,
    watches: BTreeMap<Key, AbortHandle>,
    tasks: JoinSet<()>,
}

pub(crate) fn environment(cluster: &kube::Config, release: &str) -> Environment {
    let token = cluster.auth_info.token_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
    let authority = cluster.cluster_url.authority().map_or("", |authority| authority.as_str());
    Environment {
        release: release.to_owned(),
        cluster_url: Origin::parse(&format!("https://{authority}")).map(|origin| origin.url()).unwrap_or_default(),
        cluster_server_name: cluster.tls_server_name.clone().unwrap_or_default(),
        audiences: token.as_deref().and_then(audiences).unwrap_or_default(),
        cluster_trust: Trust::of_cluster(cluster.root_cert.clone()),
        system_trust: Trust::system(),
        is_guest: false,
    }
}

/// A pod's token is issued for the API servers' own audiences, which are published nowhere else.
fn audiences(token: &str) -> Option<Vec<String>> {
    serde_json::from_value(unverified_claims(token)?.get("aud")?.clone()).ok()
}

impl Observer {
    pub fn new(client: kube::Client, environment: Environment, clock: Clock) -> Self {
        let cluster_trust = environment.cluster_trust.clone();
        let snapshot = Sender::new(Snapshot { environment: Arc::new(environment), ..Snapshot::default() });
        let probe_plan = Sender::new(None);
        let mut tasks = JoinSet::new();
        tasks.spawn(probe::run(cluster_trust, probe_plan.subscribe(), snapshot.clone(), clock));
        Self { client, seen: snapshot.subscribe(), snapshot, probe_plan, watches: BTreeMap::new(), tasks }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.seen.borrow_and_update().clone()
    }

    /// Starts and stops watches and probes, so that exactly these run.
    pub fn set_targets(&mut self, keys: BTreeSet<Key>, probes: Option<ProbePlan>) {
        self.probe_plan.send_if_modified(|current| std::mem::replace(current, probes) != *current);
        for (key, watch) in self.watches.extract_if(.., |key, _| !keys.contains(key)) {
            watch.abort();
            self.snapshot.send_modify(|snapshot| drop(snapshot.observed.remove(&key)));
        }
        for key in keys {
            self.watches.entry(key).or_insert_with_key(|key| {
                self.snapshot.send_modify(|snapshot| drop(snapshot.observed.insert(key.clone(), Default::default())));
                self.tasks.spawn(watch::run(self.client.clone(), key.clone(), self.snapshot.clone()))
            });
        }
    }

    /// Waits for the snapshot to change. Fails if a task has died, because status would then rest on stale inputs.
    pub async fn changed(&mut self) -> Result<(), Error> {
        tokio::select! {
            biased;
            Some(ended) = self.tasks.join_next() => match ended {
                Err(error) if error.is_cancelled() => Ok(()),
                _ => Err(Error::TaskDied),
            },
            changed = self.seen.changed() => changed.map_err(|_| Error::TaskDied),
        }
    }
}
