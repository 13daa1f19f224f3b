//! What a test's replicas can reach outside their cluster: a hub, and the issuers of jobs' ID tokens.

use crate::member::{HubCall, HubError, HubTransport};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::future::BoxFuture;
use portcullis_api::provider::Egress;
use portcullis_api::workload_identity::WorkloadRule;
use portcullis_providers::{Pending, ProviderError, WorkloadVerifier};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::sync::watch;

/// A rule with this as its `ca` has an issuer that cannot be reached.
pub const UNREACHABLE: &str = "unreachable";

#[derive(Default)]
pub struct FakeNetwork {
    /// Changing this breaks the calls that are open.
    pub hub: watch::Sender<Option<Arc<dyn HubTransport>>>,
    pub calls_to_hub: AtomicUsize,
}

/// An ID token that counts as signed for the rules whose `ca` is `key`. Real signatures are tested end to end.
pub fn id_token(claims: &Value, key: &str) -> String {
    format!("e30.{}.{key}", URL_SAFE_NO_PAD.encode(claims.to_string()))
}

impl WorkloadVerifier for FakeNetwork {
    fn is_signed<'a>(&'a self, token: &'a str, rule: &'a WorkloadRule, _egress: &'a Egress) -> Pending<'a, bool> {
        Box::pin(async move {
            if rule.ca == UNREACHABLE {
                return Err(ProviderError::Failed("connection refused".to_owned()));
            }
            Ok(token.rsplit('.').next() == Some(&rule.ca))
        })
    }
}

impl HubTransport for FakeNetwork {
    fn post<'a>(&'a self, call: HubCall<'a>) -> BoxFuture<'a, Result<Vec<u8>, HubError>> {
        self.calls_to_hub.fetch_add(1, Ordering::Relaxed);
        Box::pin(async move {
            let mut route = self.hub.subscribe();
            let hub = route.borrow().clone().ok_or_else(|| HubError::Unreachable("connection refused".to_owned()))?;
            tokio::select! {
                answer = hub.post(call) => answer,
                _ = route.changed() => Err(HubError::Unreachable("connection reset".to_owned())),
            }
        })
    }
}
