//! One pass in progress: how the planner reads, reports and writes.

use super::{Action, Event, Memory, Plan, Write};
use crate::object::{has_fields, is_ours, metadata};
use crate::snapshot::{Environment, Input, Key, Objects, Snapshot};
use jiff::Timestamp;
use portcullis_api::well_known::{OWNER, OWNER_LABEL};
use portcullis_health::{Component, Finding, Reason};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub(super) struct Pass<'a> {
    pub snapshot: &'a Snapshot,
    pub memory: &'a Memory,
    pub now: Timestamp,
    pub findings: Vec<Finding>,
    /// Each component that this cluster has, and whether it could be checked.
    pub components: BTreeMap<Component, bool>,
    /// Every input and probe has been heard from. Until then status is left as it is.
    pub is_informed: bool,
    pub ready_replicas: i32,
    /// Whether `keep` may take an object that another server left.
    pub may_adopt: bool,
    /// The configuration is a tenant's, and must not keep the operator from other tenants.
    pub is_rationed: bool,
    pub plan: Plan,
}

impl<'a> Pass<'a> {
    pub fn new(snapshot: &'a Snapshot, memory: &'a Memory, now: Timestamp) -> Self {
        let plan =
            Plan { memory: Memory { start_times: memory.start_times.clone(), ..Memory::default() }, ..Plan::default() };
        let findings = memory.failures.clone();
        Self {
            snapshot,
            memory,
            now,
            findings,
            components: BTreeMap::new(),
            is_informed: true,
            ready_replicas: 0,
            may_adopt: true,
            is_rationed: false,
            plan,
        }
    }

    pub fn environment(&self) -> &'a Environment {
        &self.snapshot.environment
    }

    /// Reading is what gets a key watched, so no input can lack a watch.
    pub fn read_all(&mut self, key: &Key, component: Component) -> Option<&'a Objects> {
        self.plan.watches.insert(key.clone());
        self.components.insert(component, true);
        let observed = self.snapshot.observed.get(key);
        let objects = observed.and_then(|observed| observed.objects.as_ref());
        match observed.and_then(|observed| observed.error.as_ref()) {
            Some(error) => {
                let message = format!("{key} cannot be read: {}", error.message);
                self.report(Finding::waiting(component, Reason::InputUnreadable, message));
            }
            None => self.is_informed &= objects.is_some(),
        }
        objects
    }

    pub fn read(&mut self, key: &Key, component: Component) -> Input<&'a Value> {
        match self.read_all(key, component) {
            None => Input::Unknown,
            Some(objects) => objects.get(key.name()).map_or(Input::Absent, |object| Input::Present(object)),
        }
    }

    /// For a kind that not every cluster has.
    pub fn read_if_served(&mut self, key: &Key, component: Component) -> Input<&'a Value> {
        if self.error_code(key) != Some(404) {
            return self.read(key, component);
        }
        self.plan.watches.insert(key.clone());
        Input::Absent
    }

    pub fn error_code(&self, key: &Key) -> Option<u16> {
        self.snapshot.observed.get(key)?.error.as_ref()?.code
    }

    pub fn report(&mut self, finding: Finding) {
        self.components.insert(finding.component, true);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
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
        let event = verb.map(|verb| Event {
            reason: format!("{}{verb}", key.kind.kind),
            message: format!("{verb} {key}"),
            is_warning: false,
        });
        let write =
            Write { key: key.clone(), component, action, precondition: None, events: event.into_iter().collect() };
        self.plan.writes.push_mut(write)
    }

    /// Replaces the whole status.
    pub fn write_status(&mut self, key: &Key, component: Component, object: &Value, status: Value) -> &mut Write {
        let mut object = object.as_object().cloned().unwrap_or_default();
        object.insert("status".to_owned(), status);
        self.write(key, component, Action::PutStatus(object.into()))
    }

    /// Gives the object these fields, in merge-patch form, and keeps its others. Returns it once it has them.
    pub fn ensure(&mut self, key: &Key, component: Component, fields: &Value) -> Option<&'a Value> {
        let mut wanted = match self.read(key, component).known()? {
            Some(object) if has_fields(object, fields) => return Some(object),
            Some(object) => object.clone(),
            None => key.object(&json!({})),
        };
        json_patch::merge(&mut wanted, fields);
        // Admission may rewrite a field, such as an image's registry. Writing it again would then never end.
        if self.memory.no_op_writes.get(key) == Some(&wanted) {
            self.plan.memory.no_op_writes.insert(key.clone(), wanted);
            return self.read(key, component).present();
        }
        self.write(key, component, Action::Put(wanted));
        self.report(Finding::waiting(component, Reason::Writing, format!("{key} is being written")));
        None
    }

    /// The same for an object that is ours to remove.
    pub fn keep(&mut self, key: &Key, component: Component, mut fields: Value) -> Option<&'a Value> {
        if !self.may_adopt && self.read(key, component).present().is_some_and(|object| !is_ours(object)) {
            let message = format!("{key} stays with the built-in server until ours can serve every provider");
            self.report(Finding::waiting(component, Reason::NotTakenOver, message));
            return None;
        }
        json_patch::merge(&mut fields, &json!({"metadata": {"labels": {OWNER_LABEL: OWNER}}}));
        self.ensure(key, component, &fields)
    }

    /// True once no such object of ours is left.
    pub fn remove(&mut self, key: &Key, component: Component) -> bool {
        self.remove_if(key, component, is_ours)
    }

    pub fn remove_if(&mut self, key: &Key, component: Component, is_ours: impl Fn(&Value) -> bool) -> bool {
        let Some(found) = self.read(key, component).known() else { return false };
        let Some(object) = found.filter(|object| is_ours(object)) else { return true };
        if metadata(object, "deletionTimestamp").is_empty() {
            self.write(key, component, Action::Delete { uid: metadata(object, "uid").to_owned() });
        }
        self.report(Finding::waiting(component, Reason::Removing, format!("{key} is being removed")));
        false
    }
}

/// Changes whenever the object does.
pub(super) fn revision(object: &Value) -> String {
    format!("{} {}", metadata(object, "uid"), metadata(object, "resourceVersion"))
}
