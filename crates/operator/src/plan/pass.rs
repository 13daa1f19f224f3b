//! One pass in progress: how the planner reads, reports and writes.

use super::memory::Memory;
use super::write::{Action, Event, Write};
use crate::fields;
use crate::object::{has_fields, is_ours, metadata};
use crate::probes::ProbePlan;
use crate::snapshot::{Environment, Input, Key, Objects, Snapshot};
use jiff::Timestamp;
use portcullis_api::installation::MemberStatus;
use portcullis_api::kinds::{self, ApiKind};
use portcullis_health::{Component, Finding, Reason};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// The result of a pass.
#[derive(Default)]
pub struct Plan {
    pub watches: BTreeSet<Key>,
    pub probes: Option<ProbePlan>,
    pub writes: Vec<Write>,
    /// When the probes behind the planned status began. This is `None` if status is left as it is.
    pub status_as_of: Option<Timestamp>,
    pub is_verbose: bool,
    /// Events are about the ClusterOperator if this is set, and otherwise about `Portcullis/cluster`.
    pub has_cluster_operator: bool,
    /// Why the operator must not run at all.
    pub refusal: Option<String>,
    pub memory: Memory,
}

pub(super) struct Pass<'a> {
    pub snapshot: &'a Snapshot,
    /// What the last pass left. What this one leaves is in `plan`.
    pub memory: &'a Memory,
    pub now: Timestamp,
    pub findings: Vec<Finding>,
    /// Each component that this cluster has, and whether it could be checked.
    pub components: BTreeMap<Component, bool>,
    /// Every watch and probe has given a first result. Until then status is left as it is.
    pub has_all_inputs: bool,
    pub ready_replicas: i32,
    /// At a hub, what the replicas say of each member.
    pub members: Vec<MemberStatus>,
    /// Whether [`Self::ensure_owned`] may take over an object that another server left.
    pub may_adopt: bool,
    /// The configuration is a tenant's, so its size is limited to leave the operator time for other tenants.
    pub has_tenant_limits: bool,
    pub plan: Plan,
}

impl<'a> Pass<'a> {
    pub fn new(snapshot: &'a Snapshot, memory: &'a Memory, now: Timestamp) -> Self {
        let next_memory = Memory { start_times: memory.start_times.clone(), ..Memory::default() };
        Self {
            snapshot,
            memory,
            now,
            findings: memory.failures.clone(),
            components: BTreeMap::new(),
            has_all_inputs: true,
            ready_replicas: 0,
            members: Vec::new(),
            may_adopt: true,
            has_tenant_limits: false,
            plan: Plan { memory: next_memory, ..Plan::default() },
        }
    }

    pub fn environment(&self) -> &'a Environment {
        &self.snapshot.environment
    }

    /// Returns `None` until the objects have been listed. Reading a key is what gets it watched, so no input can lack
    /// a watch.
    pub fn read_all(&mut self, key: &Key, component: Component) -> Option<&'a Objects> {
        self.plan.watches.insert(key.clone());
        self.mark_checked(component);
        let Some(observed) = self.snapshot.observed.get(key) else {
            self.has_all_inputs = false;
            return None;
        };
        if let Some(error) = &observed.error {
            let message = format!("{key} cannot be read: {}", error.message);
            self.report(Finding::waiting(component, Reason::InputUnreadable, message));
        } else if observed.objects.is_none() {
            self.has_all_inputs = false;
        }
        observed.objects.as_ref()
    }

    pub fn read(&mut self, key: &Key, component: Component) -> Input<&'a Value> {
        match self.read_all(key, component) {
            None => Input::Unknown,
            Some(objects) => objects.get(key.name()).map_or(Input::Absent, |object| Input::Present(object)),
        }
    }

    /// Reads an object of a kind that not every cluster has. Without the kind, the object counts as absent.
    pub fn read_if_served(&mut self, key: &Key, component: Component) -> Input<&'a Value> {
        // An API server that is starting answers 404 too, so that does not count once the kind has been listed.
        let never_listed = self.snapshot.observed.get(key).filter(|observed| observed.objects.is_none());
        let error = never_listed.and_then(|observed| observed.error.as_ref());
        if error.is_some_and(|error| error.code == Some(404)) {
            self.plan.watches.insert(key.clone());
            return Input::Absent;
        }
        self.read(key, component)
    }

    /// Whether the cluster has the CRD of this kind, or `None` while that is unknown. A 404 would not prove its absence,
    /// because an API server that is starting answers that too.
    pub fn has_crd(&mut self, kind: ApiKind, component: Component) -> Option<bool> {
        // A guest's objects of these kinds are not read from a cluster, but made from its control plane's settings.
        if self.environment().is_guest {
            return Some(kind == kinds::OAUTH);
        }
        Some(self.read(&Key::new(kinds::CRD, "", &kind.resource()), component).known()?.is_some())
    }

    /// Gives the component a condition, which is healthy unless there is a finding about it.
    pub fn mark_checked(&mut self, component: Component) {
        self.components.insert(component, true);
    }

    /// Gives the component a condition that says that it cannot be checked yet.
    pub fn mark_unchecked(&mut self, component: Component) {
        self.components.insert(component, false);
    }

    pub fn report(&mut self, finding: Finding) {
        self.mark_checked(finding.component);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// Reports that the object is being `written`, `removed` or the like. The finding's subject is the key.
    pub fn report_in_progress(&mut self, key: &Key, component: Component, reason: Reason, participle: &str) {
        let message = format!("{key} is being {participle}");
        self.report(Finding::waiting(component, reason, message).about(key.to_string()));
    }

    pub fn write(&mut self, key: &Key, component: Component, action: Action) -> &mut Write {
        let verb = match &action {
            Action::Put(object) | Action::Generate(object, _) if metadata(object, "resourceVersion").is_empty() => {
                Some("Created")
            }
            Action::Put(_) | Action::Generate(..) => Some("Updated"),
            Action::Delete { .. } => Some("Deleted"),
            Action::PutStatus(_) => None,
        };
        let mut events = Vec::new();
        if let Some(verb) = verb {
            let reason = format!("{}{verb}", key.kind.kind);
            events.push(Event { reason, message: format!("{verb} {key}"), is_warning: false });
        }
        self.plan.writes.push_mut(Write { key: key.clone(), component, action, precondition: None, events })
    }

    /// Replaces the whole status.
    pub fn write_status(&mut self, key: &Key, component: Component, object: &Value, status: Value) -> &mut Write {
        let mut object = object.as_object().cloned().unwrap_or_default();
        object.insert("status".to_owned(), status);
        self.write(key, component, Action::PutStatus(object.into()))
    }

    /// Gives the object these fields, which are a merge patch, and keeps its others. Returns the object once it is
    /// seen to have them.
    pub fn ensure(&mut self, key: &Key, component: Component, fields: &Value) -> Option<&'a Value> {
        let current = self.read(key, component).known()?;
        let mut wanted = match current {
            Some(object) if has_fields(object, fields) => return current,
            Some(object) => object.clone(),
            None => key.object(&json!({})),
        };
        json_patch::merge(&mut wanted, fields);
        // Admission may rewrite a field, such as an image's registry. Writing it again would then never end.
        if self.memory.no_op_writes.get(key) == Some(&wanted) {
            self.plan.memory.no_op_writes.insert(key.clone(), wanted);
            return current;
        }
        self.write(key, component, Action::Put(wanted));
        self.report_in_progress(key, component, Reason::Writing, "written");
        None
    }

    /// Like [`Self::ensure`], and also labels the object as ours, which allows a later pass to remove it.
    pub fn ensure_owned(&mut self, key: &Key, component: Component, mut fields: Value) -> Option<&'a Value> {
        if !self.may_adopt && self.read(key, component).present().is_some_and(|object| !is_ours(object)) {
            let message = format!("{key} stays with the built-in server until ours can serve every provider");
            self.report(Finding::waiting(component, Reason::NotTakenOver, message));
            return None;
        }
        json_patch::merge(&mut fields, &fields::owner_label());
        self.ensure(key, component, &fields)
    }

    /// Deletes the object if it is labelled as ours. Returns true once no such object is left.
    pub fn remove(&mut self, key: &Key, component: Component) -> bool {
        self.remove_if(key, component, is_ours)
    }

    pub fn remove_if(&mut self, key: &Key, component: Component, is_ours: impl Fn(&Value) -> bool) -> bool {
        let object = match self.read(key, component) {
            Input::Unknown => return false,
            Input::Present(object) if is_ours(object) => object,
            Input::Present(_) | Input::Absent => return true,
        };
        if metadata(object, "deletionTimestamp").is_empty() {
            self.write(key, component, Action::Delete { uid: metadata(object, "uid").to_owned() });
        }
        self.report_in_progress(key, component, Reason::Removing, "removed");
        false
    }
}
