//! The planner: a pure function from a snapshot and a clock to writes, and to what should be watched and probed next.
//! Every pass considers everything, so no order of events can leave a step undone.

mod bundle;
mod clients;
mod evidence;
mod installation;
mod keys;
mod providers;
mod status;

pub(crate) use keys::SEALING_KEY;

use crate::snapshot::{Input, Key, ProbePlan, Snapshot};
use jiff::Timestamp;
use portcullis_health::{Component, Finding, Onsets};
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What one pass hands to the next.
#[derive(Default)]
pub(crate) struct Memory {
    pub onsets: Onsets,
    pub failures: Vec<String>,
}

pub(crate) struct Plan {
    pub watches: BTreeSet<Key>,
    pub probes: Option<ProbePlan>,
    pub writes: Vec<Write>,
    /// Every input and probe has been heard from. Until then status is left as it is.
    pub is_informed: bool,
    pub onsets: Onsets,
}

pub(crate) struct Write {
    pub key: Key,
    pub action: Action,
}

pub(crate) enum Action {
    /// Creates the object, or replaces the version that it names.
    Put(Value),
    /// The same for an object that needs random material, which the planner does not have.
    Generate(Value, Material),
    PutStatus(Value),
    Delete {
        uid: String,
    },
}

pub(crate) enum Material {
    Authority,
    Serving { authority: KeyedCertificate, hosts: BTreeSet<String> },
    SealingKey,
    ClientSecret,
}

/// One pass in progress.
struct Pass<'a> {
    snapshot: &'a Snapshot,
    now: Timestamp,
    findings: Vec<Finding>,
    plan: Plan,
}

pub(crate) fn plan(snapshot: &Snapshot, memory: &Memory, now: Timestamp) -> Plan {
    let plan = Plan {
        watches: BTreeSet::new(),
        probes: None,
        writes: Vec::new(),
        is_informed: true,
        onsets: memory.onsets.clone(),
    };
    let findings =
        memory.failures.iter().map(|failure| Finding::waiting(Component::Bundle, "WriteFailed", failure)).collect();
    let mut pass = Pass { snapshot, now, findings, plan };

    let shelf = bundle::read(&mut pass);
    let published = shelf.as_ref().and_then(|shelf| shelf.published.as_ref());
    let current = published.map(|published| &published.bundle);
    let installation = installation::read(&mut pass, current);
    if let Some(installation) = &installation {
        if let (Some(wanted), Some(shelf)) = (bundle::compose(&mut pass, installation, current), &shelf) {
            bundle::publish(&mut pass, shelf, wanted);
        }
        let replica_is_ready = evidence::weigh(&mut pass, published);
        if let Some(bundle) = current {
            clients::plan(&mut pass, bundle, replica_is_ready);
        }
    }
    status::plan(&mut pass, installation.as_ref());
    pass.plan
}

impl<'a> Pass<'a> {
    /// Reading is what gets a key watched, so no input can lack a watch.
    fn read_all(&mut self, key: &Key, component: Component) -> Option<&'a BTreeMap<String, Arc<Value>>> {
        self.plan.watches.insert(key.clone());
        let observed = self.snapshot.observed.get(key);
        let objects = observed.and_then(|observed| observed.objects.as_ref());
        match observed.and_then(|observed| observed.error.as_ref()) {
            Some(error) => {
                self.report(Finding::waiting(component, "InputUnreadable", format!("{key} cannot be read: {error}")))
            }
            None => self.plan.is_informed &= objects.is_some(),
        }
        objects
    }

    fn read(&mut self, key: &Key, component: Component) -> Input<&'a Value> {
        match self.read_all(key, component) {
            None => Input::Unknown,
            Some(objects) => objects.get(key.name()).map_or(Input::Absent, |object| Input::Present(object)),
        }
    }

    fn report(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn write(&mut self, key: &Key, action: Action) {
        self.plan.writes.push(Write { key: key.clone(), action });
    }

    /// Gives the object these fields, in merge-patch form, and keeps its others. True if it has them already.
    fn ensure(&mut self, key: &Key, current: Input<&Value>, fields: &Value) -> bool {
        let mut wanted = match current {
            Input::Unknown => return false,
            Input::Absent => key.object(fields),
            Input::Present(object) => object.clone(),
        };
        json_patch::merge(&mut wanted, fields);
        let is_settled = current == Input::Present(&wanted);
        if !is_settled {
            self.write(key, Action::Put(wanted));
        }
        is_settled
    }
}

#[cfg(test)]
mod tests;
