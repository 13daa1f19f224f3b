//! Carries a member's calls to its hub, over https.

use futures::future::BoxFuture;
use portcullis_api::link::MAX_ANSWER_BYTES;
use portcullis_api::provider::Egress;
use portcullis_identity::member::{HubCall, HubError, HubTransport};
use portcullis_pki::{explain, outbound};
use portcullis_providers::trust_and_proxy;
use reqwest::header::CONTENT_TYPE;
use std::sync::{Mutex, PoisonError};

/// The client is kept for as long as the hub's authority and the proxy stay the same, and with it its connections.
#[derive(Default)]
pub(crate) struct HubClient(Mutex<Option<(String, Egress, reqwest::Client)>>);

impl HubClient {
    fn client_for(&self, call: &HubCall<'_>) -> Result<reqwest::Client, String> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((authority, egress, client)) = &*kept
            && (authority, egress) == (&call.hub.authority, call.egress)
        {
            return Ok(client.clone());
        }
        let (trust, proxy_settings) = trust_and_proxy(&call.hub.authority, call.egress)?;
        let client =
            outbound::provider(&trust, None, proxy_settings, call.deadline).map_err(|error| explain(&error))?;
        *kept = Some((call.hub.authority.clone(), call.egress.clone(), client.clone()));
        Ok(client)
    }

    async fn send(&self, call: HubCall<'_>) -> Result<(reqwest::StatusCode, Vec<u8>), String> {
        let request = self.client_for(&call)?.post(format!("{}{}", call.hub.url, call.path));
        let request = request.bearer_auth(call.bearer.expose()).header(CONTENT_TYPE, "application/json");
        let response = request.timeout(call.deadline).body(call.body).send().await;
        let response = response.map_err(|error| explain(&error.without_url()))?;
        let status = response.status();
        let body = outbound::read_body(response, MAX_ANSWER_BYTES, drop).await.map_err(|error| error.to_string())?;
        Ok((status, body))
    }
}

impl HubTransport for HubClient {
    fn post<'a>(&'a self, call: HubCall<'a>) -> BoxFuture<'a, Result<Vec<u8>, HubError>> {
        Box::pin(async move {
            let (status, body) = self.send(call).await.map_err(HubError::Unreachable)?;
            if status.is_success() { Ok(body) } else { Err(HubError::of_answer(status.as_u16(), &body)) }
        })
    }
}
