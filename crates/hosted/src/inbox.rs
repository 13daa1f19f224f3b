//! What wakes one of a control plane's loops, and where that loop reports.

use super::changes::Change;
use super::remote::Remote;
use http::Method;
use portcullis_api::hosted::{ControlPlane, HOSTED_OPERATOR};
use portcullis_api::kinds;
use portcullis_api::meta::Condition;
use portcullis_operator::RequestError;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, watch};

/// A HostedControlPlane as it was last seen.
#[derive(Clone)]
pub(super) struct Sighting {
    pub control_plane: Arc<ControlPlane>,
    pub conditions: Vec<Condition>,
}

pub(super) struct Inbox {
    /// Starts the types of this loop's conditions.
    topic: &'static str,
    changes: broadcast::Receiver<Change>,
    sightings: watch::Receiver<Sighting>,
    pub control_plane: Arc<ControlPlane>,
    pub reported: Vec<Condition>,
}

impl Inbox {
    pub fn new(
        topic: &'static str,
        changes: broadcast::Receiver<Change>,
        sightings: watch::Receiver<Sighting>,
    ) -> Self {
        let mut inbox = Self { topic, changes, sightings, control_plane: Arc::default(), reported: Vec::new() };
        inbox.take_sighting();
        inbox
    }

    /// True if it tells this loop anything new.
    fn take_sighting(&mut self) -> bool {
        let Sighting { control_plane, mut conditions } = self.sightings.borrow_and_update().clone();
        conditions.retain(|condition| condition.r#type.starts_with(self.topic));
        let is_news = control_plane != self.control_plane || !are_same(&conditions, &self.reported);
        (self.control_plane, self.reported) = (control_plane, conditions);
        is_news
    }

    /// Waits for something that matters, and shows `matters` every change so far. True if `longest` passed instead.
    pub async fn wait(&mut self, longest: Duration, mut matters: impl FnMut(&Change) -> bool) -> bool {
        let news = async {
            loop {
                let is_news = tokio::select! {
                    change = self.changes.recv() => matters(&change.unwrap_or(Change::Any)),
                    Ok(()) = self.sightings.changed() => self.take_sighting(),
                };
                if is_news {
                    return;
                }
            }
        };
        let has_passed = tokio::time::timeout(longest, news).await.is_err();
        while !self.changes.is_empty() {
            matters(&self.changes.try_recv().unwrap_or(Change::Any));
        }
        if self.sightings.has_changed().unwrap_or(false) {
            self.take_sighting();
        }
        has_passed
    }

    /// False if that has to be tried again.
    pub async fn report(&mut self, remote: &Remote, conditions: Vec<Condition>) -> bool {
        if are_same(&conditions, &self.reported) {
            return true;
        }
        let namespace = &self.control_plane.namespace;
        if let Err(error) = publish(remote, &self.control_plane, self.topic, &conditions).await {
            tracing::warn!(namespace, error = ?error.message, "status could not be written");
            return false;
        }
        for Condition { r#type, status, reason, message, .. } in
            conditions.iter().filter(|it| !self.reported.contains(it))
        {
            tracing::info!(namespace, reason, "{type} is {status}: {}", message.escape_debug());
        }
        self.reported = conditions;
        true
    }
}

fn are_same(left: &[Condition], right: &[Condition]) -> bool {
    left.len() == right.len() && left.iter().all(|condition| right.contains(condition))
}

/// By server-side apply under a manager for each topic, so HyperShift's own conditions are never touched.
pub(super) async fn publish(
    remote: &Remote,
    control_plane: &ControlPlane,
    topic: &str,
    conditions: &[Condition],
) -> Result<(), RequestError> {
    let kind = kinds::HOSTED_CONTROL_PLANE;
    let body = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {"name": control_plane.name, "uid": control_plane.uid},
        "status": {"conditions": conditions},
    });
    let path = format!("{}/status?force=true&fieldManager={HOSTED_OPERATOR}.{topic}", control_plane.path());
    remote.send(Method::PATCH, &path, &body).await.map(drop)
}
