//! The issuer as applications use it, and what it records.

use super::{Answer, Cluster, Send, parameter};
use serde_json::Value;

impl Answer {
    /// Asserts an OAuth error, and returns its description.
    #[track_caller]
    pub fn refuses_with(&self, error: &str) -> String {
        let body = self.expect(400);
        assert_eq!(body["error"], error, "{body}");
        body["error_description"].as_str().unwrap().to_owned()
    }
}

impl Cluster {
    pub async fn post_form(&self, path: &str, form: &[(&str, &str)]) -> Answer {
        self.anonymous().post(format!("{}{path}", self.text("issuer"))).form(form).answer().await
    }

    /// The answer to a whole code flow. `client` is its name and its secret, and `more` continues the query.
    pub async fn tokens(&self, user: &str, [client, secret]: [&str; 2], more: &str) -> Value {
        let answer = self.authorize_as(user, &format!("client_id={client}&response_type=code{more}")).await;
        let code = parameter(answer.location(), "code").unwrap_or_else(|| panic!("{answer:#?}"));
        self.exchange(&[("code", &code), ("client_id", client), ("client_secret", secret)]).answer().await.expect(200)
    }

    /// Uses the refresh token in an earlier answer.
    pub async fn refresh(&self, [client, secret]: [&str; 2], earlier: &Value) -> Answer {
        let token = earlier["refresh_token"].as_str().unwrap();
        let form = [
            ("grant_type", "refresh_token"),
            ("refresh_token", token),
            ("client_id", client),
            ("client_secret", secret),
        ];
        self.post_form("/oauth/token", &form).await
    }

    /// Every replica's audit lines about one user, oldest first.
    pub fn audit_of(&self, user: &str) -> Vec<Value> {
        let mut lines: Vec<Value> = self.logs().lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        lines.retain(|line| line["user"] == user);
        lines.sort_by_key(|line| line["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        lines
    }

    pub async fn comes_to_refuse(&self, token: &str) {
        super::eventually("the token is refused", async || self.gateway_status(token).await == 401).await;
    }
}

pub fn access_token(tokens: &Value) -> &str {
    tokens["access_token"].as_str().unwrap()
}
