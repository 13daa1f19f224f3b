//! Fills the snapshot. The planner says what it wants watched and probed; nothing else is read.

mod probe;
mod watch;

use crate::Error;
use crate::snapshot::{Key, ProbePlan, Snapshot};
use portcullis_pki::tls::Trust;
use std::collections::{BTreeMap, BTreeSet};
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

impl Observer {
    pub fn new(client: kube::Client, cluster_trust: &Trust) -> Result<Self, Error> {
        let (snapshot, probe_plan) = (Sender::default(), Sender::new(None));
        let mut tasks = JoinSet::new();
        tasks.spawn(probe::run(probe::client(cluster_trust)?, probe_plan.subscribe(), snapshot.clone()));
        Ok(Self { client, seen: snapshot.subscribe(), snapshot, probe_plan, watches: BTreeMap::new(), tasks })
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.seen.borrow_and_update().clone()
    }

    pub fn want(&mut self, keys: BTreeSet<Key>, probes: Option<ProbePlan>) {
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

    /// Fails if a task has died: an operator that is partly blind must not go on reporting.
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
