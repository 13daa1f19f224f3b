//! Connects one reconcile loop to its HostedControlPlane: it wakes the loop, and writes the loop's conditions.

use crate::api_client::ApiClient;
use crate::metadata_watch::Change;
use http::Method;
use portcullis_api::hosted::{ControlPlane, HOSTED_OPERATOR};
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_operator::RequestError;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, watch};

/// A HostedControlPlane as the controller last saw it.
#[derive(Clone)]
pub(crate) struct ObservedControlPlane {
    pub control_plane: Arc<ControlPlane>,
    /// The conditions of both our loops. HyperShift's own are left out.
    pub conditions: Vec<Condition>,
}

/// Why [`Context::wait`] returned.
#[derive(PartialEq)]
pub(crate) enum Wakeup {
    Change,
    Timeout,
}

pub(crate) struct Context {
    /// The types of this loop's conditions start with this.
    condition_prefix: &'static str,
    changes: broadcast::Receiver<Change>,
    updates: watch::Receiver<ObservedControlPlane>,
    pub control_plane: Arc<ControlPlane>,
    /// This loop's conditions, as they were last written or seen.
    pub conditions: Vec<Condition>,
}

impl Context {
    pub fn new(
        condition_prefix: &'static str,
        changes: broadcast::Receiver<Change>,
        updates: watch::Receiver<ObservedControlPlane>,
    ) -> Self {
        let mut context =
            Self { condition_prefix, changes, updates, control_plane: Arc::default(), conditions: Vec::new() };
        context.take_update();
        context
    }

    /// Waits until the HostedControlPlane changes, or until `is_relevant` accepts a change to a Secret or a ConfigMap.
    ///
    /// Before this returns, `is_relevant` has been called for every change so far, so it can be used to update a cache.
    pub async fn wait(&mut self, timeout: Duration, mut is_relevant: impl FnMut(&Change) -> bool) -> Wakeup {
        let relevant_change = async {
            loop {
                let should_wake = tokio::select! {
                    change = self.changes.recv() => is_relevant(&change.unwrap_or(Change::Missed)),
                    Ok(()) = self.updates.changed() => self.take_update(),
                };
                if should_wake {
                    return Wakeup::Change;
                }
            }
        };
        let wakeup = tokio::time::timeout(timeout, relevant_change).await.unwrap_or(Wakeup::Timeout);
        while !self.changes.is_empty() {
            is_relevant(&self.changes.try_recv().unwrap_or(Change::Missed));
        }
        if self.updates.has_changed().unwrap_or(false) {
            self.take_update();
        }
        wakeup
    }

    /// Writes the conditions if they have changed. Returns false if that failed, and must be tried again.
    pub async fn write_conditions(&mut self, management: &ApiClient, conditions: Vec<Condition>) -> bool {
        if same_in_any_order(&conditions, &self.conditions) {
            return true;
        }
        let namespace = &self.control_plane.namespace;
        if let Err(error) = apply_conditions(management, &self.control_plane, self.condition_prefix, &conditions).await
        {
            tracing::warn!(namespace, error = ?error.message, "status could not be written");
            return false;
        }
        for changed in conditions.iter().filter(|condition| !self.conditions.contains(condition)) {
            let Condition { r#type, status, reason, message, .. } = changed;
            tracing::info!(namespace, reason, "{type} is {status}: {}", message.escape_debug());
        }
        self.conditions = conditions;
        true
    }

    /// Takes the latest state of the HostedControlPlane. Returns true if anything that concerns this loop is different.
    fn take_update(&mut self) -> bool {
        let ObservedControlPlane { control_plane, mut conditions } = self.updates.borrow_and_update().clone();
        conditions.retain(|condition| condition.r#type.starts_with(self.condition_prefix));
        let is_different = control_plane != self.control_plane || !same_in_any_order(&conditions, &self.conditions);
        self.control_plane = control_plane;
        self.conditions = conditions;
        is_different
    }
}

fn same_in_any_order(left: &[Condition], right: &[Condition]) -> bool {
    left.len() == right.len() && left.iter().all(|condition| right.contains(condition))
}

/// Replaces one loop's conditions by server-side apply. Each loop has a field manager of its own, so it never touches
/// the other loop's conditions or HyperShift's.
pub(crate) async fn apply_conditions(
    management: &ApiClient,
    control_plane: &ControlPlane,
    condition_prefix: &str,
    conditions: &[Condition],
) -> Result<(), RequestError> {
    let kind = kinds::HOSTED_CONTROL_PLANE;
    let body = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {"name": control_plane.name, "uid": control_plane.uid},
        "status": {"conditions": conditions},
    });
    let path = format!("{}/status?force=true&fieldManager={HOSTED_OPERATOR}.{condition_prefix}", control_plane.path());
    management.send(Method::PATCH, &path, &body).await?;
    Ok(())
}
