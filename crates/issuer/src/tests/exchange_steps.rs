//! The steps that the tests of token exchange share.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::token_exchange::REFRESH_TOKEN;
use portcullis_api::token_exchange::{ACCESS_TOKEN, GRANT_TYPE};
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_identity::review::{PresentedToken, stream_may_continue};
use serde_json::json;
use std::collections::BTreeSet;

impl Site {
    /// Posts a form to the token endpoint, as `portcullis` does.
    pub async fn as_command_line(&self, form: &[(&str, &str)]) -> Answer {
        self.add_command_line().await;
        let answer = self.agent().post("/oauth/token", &[form, &[("client_id", KUBECTL_CLIENT)]].concat()).await;
        self.settle().await;
        answer
    }

    pub async fn add_command_line(&self) {
        if self.get(Kind::OAuthClient, KUBECTL_CLIENT).await.is_none() {
            self.add_client(KUBECTL_CLIENT, json!({"secret": null})).await;
        }
    }

    pub async fn token_exchange(&self, token_type: &str, token: &str, more: &[(&str, &str)]) -> Answer {
        let form = [("grant_type", GRANT_TYPE), ("subject_token_type", token_type), ("subject_token", token)];
        self.as_command_line(&[&form, more].concat()).await
    }

    /// Does what `portcullis login -u` does.
    pub async fn session(&self, user: &str) -> Tokens {
        self.add_command_line().await;
        let code = self.authorize(user, &format!("client_id={KUBECTL_CLIENT}&response_type=code{OFFLINE}")).await;
        self.as_command_line(&[("grant_type", "authorization_code"), ("code", &code.parameter("code"))]).await.tokens()
    }

    pub async fn renew(&self, session: &Tokens) -> Tokens {
        self.as_command_line(&[("grant_type", "refresh_token"), ("refresh_token", &session.refresh)]).await.tokens()
    }

    pub async fn log_out(&self, token: &str) {
        self.agent().post("/oauth/revoke", &[("client_id", KUBECTL_CLIENT), ("token", token)]).await.expect(200);
    }

    pub async fn child(&self, parent: &str, scope: &str) -> String {
        self.token_exchange(ACCESS_TOKEN, parent, &[("scope", scope)]).await.tokens().access
    }

    /// Does what `portcullis token` does.
    pub async fn child_of_session(&self, session: &Tokens, scope: &str) -> String {
        self.token_exchange(REFRESH_TOKEN, &session.refresh, &[("scope", scope)]).await.tokens().access
    }

    /// What the gateway asks five times a second about an open watch.
    pub fn stream_of(&self, token: &str) -> impl FnMut() -> bool + use<> {
        let (core, name) = (self.replicas[1].core.clone(), PresentedToken::parse(token).unwrap().object_name);
        let mut groups_held = BTreeSet::new();
        move || stream_may_continue(&core, &name, &mut groups_held)
    }
}
