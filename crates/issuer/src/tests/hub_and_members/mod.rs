//! A hub and its members, each with two replicas. A member's calls go through the hub's real handlers.

mod browsers;
mod endings;
mod enrolment;
mod hostile_member;
mod limits;
mod review;

use super::harness::*;
use axum::Router;
use axum::body::{Body, to_bytes};
use futures::future::BoxFuture;
use http::header;
use portcullis_api::clusters::{HubLink, HubStatus, JoinOptions};
use portcullis_api::token_exchange::{ACCESS_TOKEN, TICKET};
use portcullis_identity::member::{HubCall, HubError, HubTransport};
use portcullis_identity::{Refusal, clusters, member};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tower::ServiceExt;

/// Sends each call to the next of the hub's replicas.
struct Balancer([Router; 2], AtomicUsize);

impl HubTransport for Balancer {
    fn post<'a>(&'a self, call: HubCall<'a>) -> BoxFuture<'a, Result<Vec<u8>, HubError>> {
        let router = self.0[self.1.fetch_add(1, Ordering::Relaxed) % 2].clone();
        let request =
            http::Request::post(call.path).header(header::AUTHORIZATION, format!("Bearer {}", call.bearer.expose()));
        Box::pin(async move {
            let response = router.oneshot(request.body(Body::from(call.body)).unwrap()).await.unwrap();
            let status = response.status();
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap().to_vec();
            if status.is_success() { Ok(body) } else { Err(HubError::of_answer(status.as_u16(), &body)) }
        })
    }
}

/// A change at the hub must have reached a member by then.
async fn within_the_bound() {
    tokio::time::sleep(Duration::from_millis(600)).await;
}

impl Site {
    /// Another cluster, with its own addresses and sealing key, and with the same accounts.
    async fn another(&self, name: &str) -> Site {
        let mut site = Site::of(self.neighbour().await).await;
        site.bundle.installation.issuer = format!("https://login.{name}.example");
        site.bundle.installation.gateway = format!("https://{name}.example:6443");
        site.bundle.sealing_key = portcullis_pki::token::random_text().unwrap().into();
        site.publish().await;
        site.reach(Some(self));
        site
    }

    fn reach(&self, hub: Option<&Site>) {
        let balancer = hub.map(|hub| Arc::new(Balancer(hub.routers.clone(), AtomicUsize::new(0))) as _);
        self.network.hub.send_replace(balancer);
    }

    async fn invitation(&self, name: &str) -> String {
        clusters::invite(&self.root(), name).await.unwrap().invitation
    }

    async fn join(&self, invitation: &str) -> Result<HubStatus, Refusal> {
        clusters::join(&self.root(), &JoinOptions { invitation: invitation.into(), ..JoinOptions::default() }).await
    }

    async fn member(&self, name: &str) -> Site {
        self.add_command_line().await;
        let member = self.another(name).await;
        member.join(&self.invitation(name).await).await.unwrap();
        within_the_bound().await;
        member
    }

    async fn ask_for_ticket(&self, token: &str, member: &str) -> Answer {
        self.token_exchange(ACCESS_TOKEN, token, &[("audience", member)]).await
    }

    async fn ticket(&self, token: &str, member: &str) -> String {
        self.ask_for_ticket(token, member).await.tokens().access
    }

    /// Does what `portcullis credential` does for a member's context.
    async fn token_from(&self, hub: &Site, hubs_token: &str) -> String {
        let ticket = hub.ticket(hubs_token, &self.bundle.installation.gateway).await;
        self.token_exchange(TICKET, &ticket, &[]).await.tokens().access
    }

    fn link_status(&self) -> Option<HubStatus> {
        member::status(&self.replicas[0].core)
    }

    async fn link(&self) -> Arc<HubLink> {
        self.records.fetch("cluster").await.unwrap().unwrap()
    }

    /// A call to the hub that whoever holds this member's credential can make.
    async fn call(&self, hub: &Site, path: &'static str, body: Value) -> Result<Value, HubError> {
        let link = self.link().await;
        hub.call_with(&format!("{}.{}", link.member, link.credential.expose()), path, body).await
    }

    async fn call_with(&self, bearer: &str, path: &'static str, body: Value) -> Result<Value, HubError> {
        let (hub, egress, body) = (&Default::default(), &Default::default(), body.to_string().into_bytes());
        let call = HubCall { hub, egress, path, bearer: bearer.into(), body, deadline: Duration::MAX };
        let answer = Balancer(self.routers.clone(), AtomicUsize::new(0)).post(call).await?;
        Ok(serde_json::from_slice(&answer).unwrap())
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl std::fmt::Display>, words: &str) {
    let Err(error) = outcome else { panic!("it was not refused with {words:?}") };
    assert!(error.to_string().contains(words), "{error}");
}
