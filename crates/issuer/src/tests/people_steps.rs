//! The steps that the tests of factors, invitations and grants share.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::account::{ACCOUNT_PATH, TOTP_CONFIRM_PATH, TOTP_PATH};
use portcullis_api::bundle::PublicCertificate;
use portcullis_api::people::InvitationRequest;
use portcullis_api::well_known::CHALLENGING_CLIENT;
use portcullis_identity::people;
use portcullis_identity::testing::totp_code;
use serde_json::{Value, json};

/// A person's authenticator app, and the recovery codes that came with it.
pub struct App {
    pub secret: String,
    pub recovery_codes: Vec<String>,
}

impl Site {
    /// Does what `oc login -u` does.
    pub async fn oc_login_at(&self, replica: usize, user: &str, password: &str) -> Answer {
        if self.get(Kind::OAuthClient, CHALLENGING_CLIENT).await.is_none() {
            self.add_client(CHALLENGING_CLIENT, json!({"respondWithChallenges": true})).await;
        }
        let mut oc = self.agent_at(replica).with_password(user, password).with_header("x-csrf-token", "1");
        let answer = oc.get(&format!("/oauth/authorize?client_id={CHALLENGING_CLIENT}&response_type=token")).await;
        self.settle().await;
        answer
    }

    pub async fn oc_login(&self, user: &str, password: &str) -> Answer {
        self.oc_login_at(0, user, password).await
    }

    /// A token from a login with the usual password, followed by `code`.
    pub async fn token(&self, user: &str, code: &str) -> String {
        self.oc_login(user, &format!("{user}-password{code}")).await.parameter("access_token")
    }

    pub fn holding(&self, token: &str) -> Agent {
        self.agent().with_header("authorization", &format!("Bearer {token}"))
    }

    pub async fn whoami(&self, token: &str) -> Value {
        self.holding(token).get(ACCOUNT_PATH).await.expect(200)
    }

    pub async fn add_totp(&self, token: &str) -> App {
        let offer = self.holding(token).post(TOTP_PATH, &[]).await.expect(200);
        let secret = offer["secret"].as_str().unwrap().to_owned();
        let form = [("state", offer["state"].as_str().unwrap()), ("code", &totp_code(&secret, self.now()))];
        let added = self.holding(token).post(TOTP_CONFIRM_PATH, &form).await.expect(200);
        self.settle().await;
        App { secret, recovery_codes: serde_json::from_value(added["recoveryCodes"].clone()).unwrap() }
    }

    /// Enrols someone of any provider, through a link.
    pub async fn enrol(&self, user: &str) -> App {
        let mut browser = self.agent();
        let page = browser.get(&self.invite(user, false).await).await;
        let secret = page.element("totp-secret");
        let form = [
            ("code", &*page.field("code")),
            ("totp_state", &page.field("totp_state")),
            ("totp", &totp_code(&secret, self.now())),
        ];
        let done = browser.submit("/invitation", &form).await;
        self.settle().await;
        App { secret, recovery_codes: done.element("recovery-codes").lines().map(str::to_owned).collect() }
    }

    pub async fn invite(&self, user: &str, reset_password: bool) -> String {
        let request = InvitationRequest { reset_password, ..InvitationRequest::default() };
        let link = people::invite(&self.root(), user, &request).await.unwrap();
        self.settle().await;
        link.invitation
    }

    /// Waits for the app's next code.
    pub async fn next_code(&self, app: &App) -> String {
        self.pass(30).await;
        totp_code(&app.secret, self.now())
    }

    /// Sets one field of `Portcullis/cluster`'s spec.
    pub async fn set_spec(&mut self, field: &str, value: Value) {
        let mut spec = json!(self.bundle.installation);
        spec[field] = value;
        self.bundle.installation = serde_json::from_value(spec).unwrap();
        self.publish().await;
    }

    pub async fn allow_passkeys(&mut self) {
        self.bundle.public_certificate = Some(PublicCertificate { chain: String::new(), key: "".into() });
        self.publish().await;
    }

    pub async fn add_group(&self, name: &str, users: &[&str]) {
        self.create(Kind::Group, json!({"metadata": {"name": name}, "users": users})).await;
    }

    pub async fn has_group(&self, token: &str, group: &str) -> bool {
        self.review(token).await.unwrap().groups.iter().any(|held| held == group)
    }

    pub fn last_audit_summary(&self) -> String {
        self.audit.take_summaries().pop().unwrap()
    }
}

impl Answer {
    /// The text between `start` and the next `end`, without HTML's escapes.
    #[track_caller]
    pub fn between(&self, start: &str, end: &str) -> String {
        let (_, rest) = self.text.split_once(start).unwrap_or_else(|| panic!("there is no {start} in {self:?}"));
        rest.split_once(end).unwrap().0.replace("&#34;", "\"").replace("&#38;", "&")
    }

    /// The value of a hidden field.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.between(&format!("name=\"{name}\" value=\""), "\"")
    }

    #[track_caller]
    pub fn element(&self, id: &str) -> String {
        self.between(&format!("id=\"{id}\">"), "<")
    }

    pub fn allows_script(&self) -> bool {
        self.headers["content-security-policy"].to_str().unwrap().contains("script-src")
    }
}

impl Agent {
    /// Submits the page that asks for a second factor.
    pub async fn answer_second_step(&mut self, page: &Answer, form: &[(&str, &str)]) -> Answer {
        let action = page.between("action=\"", "\"");
        let action = if action.starts_with('/') { action } else { format!("/oauth/{action}") };
        self.submit(&action, &[form, &[("second_step", &page.field("second_step"))]].concat()).await
    }
}
