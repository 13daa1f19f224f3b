//! Events, which tell what changed. Status alone tells what is so now.

use super::request::send;
use crate::plan::Event;
use http::Method;
use jiff::Timestamp;
use portcullis_api::kinds;
use portcullis_api::meta::whole_seconds;
use portcullis_api::well_known::{CLUSTER_OPERATOR, OPERATOR, OPERATOR_NAMESPACE};
use serde_json::json;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// Something that flaps must not fill etcd.
const MOST_PER_WINDOW: u32 = 100;
const WINDOW: Duration = Duration::from_secs(300);

pub(super) struct Recorder {
    client: kube::Client,
    window_began: Instant,
    /// Apart, so that the chatter of an install cannot crowd out a warning.
    normal: u32,
    warnings: u32,
    sending: JoinSet<()>,
}

impl Recorder {
    pub fn new(client: kube::Client) -> Self {
        Self { client, window_began: Instant::now(), normal: 0, warnings: 0, sending: JoinSet::new() }
    }

    /// In the background: an Event that is slow or lost must hold up nothing.
    pub fn record(&mut self, event: &Event) {
        tracing::info!(reason = event.reason, "{}", event.message.escape_debug());
        while self.sending.try_join_next().is_some() {}
        if self.window_began.elapsed() > WINDOW {
            (self.window_began, self.normal, self.warnings) = (Instant::now(), 0, 0);
        }
        let recorded = if event.is_warning { &mut self.warnings } else { &mut self.normal };
        if *recorded == MOST_PER_WINDOW {
            return;
        }
        *recorded += 1;
        let (now, subject) = (Timestamp::now(), kinds::CLUSTER_OPERATOR);
        let object = json!({
            // Names sort by time, which the timestamps give only to the second.
            "metadata": {"name": format!("{CLUSTER_OPERATOR}.{:x}", now.as_nanosecond())},
            "involvedObject": {
                "apiVersion": subject.api_version(), "kind": subject.kind, "name": CLUSTER_OPERATOR, "namespace": OPERATOR_NAMESPACE,
            },
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": event.message,
            "source": {"component": OPERATOR},
            "count": 1,
            "firstTimestamp": whole_seconds(now),
            "lastTimestamp": whole_seconds(now),
        });
        let client = self.client.clone();
        self.sending.spawn(async move {
            if let Err(error) = send(&client, Method::POST, &kinds::EVENT.path(OPERATOR_NAMESPACE), &object).await {
                tracing::warn!(error = ?error.message, "an Event could not be written");
            }
        });
    }
}
