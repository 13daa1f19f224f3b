//! A browser's login at a member, through the hub.

use super::*;
use portcullis_api::Kind;
use portcullis_identity::{InvalidToken, people};
use serde_json::json;

const THROUGH_HUB: &str = "/oauth/authorize?client_id=app&response_type=code&idp=hub:";

/// One browser, which keeps each site's cookies apart.
struct Browser {
    at_member: Agent,
    at_hub: Agent,
}

impl Browser {
    fn new(hub: &Site, member: &Site) -> Self {
        Self { at_member: member.agent(), at_hub: hub.agent() }
    }

    /// Returns the address at the member to which the hub sends the browser back.
    async fn log_in_at_hub(&mut self, start: &str) -> String {
        let to_hub = self.at_member.get(start).await;
        let back = self.at_hub.log_in(to_hub.location(), "alice").await;
        back.location().strip_prefix("https://login.prod.example").unwrap().to_owned()
    }

    async fn code(&mut self, start: &str) -> String {
        let callback = self.log_in_at_hub(start).await;
        let onward = self.at_member.get(&callback).await;
        self.at_member.get(onward.location()).await.parameter("code")
    }
}

#[tokio::test(start_paused = true)]
async fn a_login_through_the_hub_gives_the_members_own_token_which_ends_at_the_hub() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    hub.add_group("developers", &["alice"]).await;
    let chooser = prod.agent().get(CODE_FOR_APP).await;
    assert!(chooser.text.contains("Your account at login.example") && chooser.text.contains("idp=staff"));

    let mut browser = Browser::new(&hub, &prod);
    let tokens = prod.agent().exchange(&browser.code(&format!("{THROUGH_HUB}{OFFLINE}")).await).await.tokens();
    assert_eq!(prod.user_of(&tokens).await.unwrap(), "hub:alice");
    let userinfo = prod.holding(&tokens.access).get("/oauth/userinfo").await.expect(200);
    assert_eq!(userinfo["groups"], json!(["developers"]));
    assert!(!browser.at_hub.cookies.contains_key("ssn"));
    hub.pass(2000).await;
    let tokens = prod.agent().refresh(&tokens).await.tokens();
    assert!(prod.has_group(&tokens.access, "developers").await);

    let unspent = browser.code(THROUGH_HUB).await;
    people::revoke(&hub.root(), "alice", "").await.unwrap();
    within_the_bound().await;
    assert!(matches!(prod.user_of(&tokens).await, Err(InvalidToken::HubSessionEnded | InvalidToken::Unknown)));
    prod.agent().refresh(&tokens).await.expect_error(400, "invalid_grant", "the session is over");
    prod.agent().exchange(&unspent).await.expect_error(400, "invalid_grant", "must log in again");
}

#[tokio::test(start_paused = true)]
async fn a_member_with_no_provider_goes_straight_to_the_hub_which_asks_for_the_factor() {
    let hub = Site::new().await;
    let mut prod = hub.member("prod").await;
    prod.remove_provider("staff").await;
    assert!(prod.oc_login("alice", "alice-password").await.text.contains("oc login --web"));
    let app = hub.add_totp(&hub.token("alice", "").await).await;

    let mut browser = Browser::new(&hub, &prod);
    let to_hub = browser.at_member.get(CODE_FOR_APP).await;
    let page = browser.at_hub.fill_in_form(to_hub.location(), "alice", "alice-password").await;
    page.expect(200);
    let accepted = browser.at_hub.answer_second_step(&page, &[("code", &hub.next_code(&app).await)]).await;
    let back = browser.at_hub.get(accepted.location()).await;
    let onward = browser.at_member.get(back.location()).await;
    let code = browser.at_member.get(onward.location()).await.parameter("code");
    let tokens = prod.agent().exchange(&code).await.tokens();
    assert_eq!(prod.whoami(&tokens.access).await["amr"], json!(["pwd", "otp", "mfa"]));
}

#[tokio::test(start_paused = true)]
async fn a_ticket_from_a_browser_works_only_in_the_login_that_asked_for_it() {
    let hub = Site::new().await;
    let prod = hub.member("prod").await;
    let callback = Browser::new(&hub, &prod).log_in_at_hub(THROUGH_HUB).await;
    let stolen = portcullis_replica::Params::parse(callback.split_once('?').unwrap().1).text("ticket").to_owned();
    prod.agent().get(&callback).await.expect_error(400, "invalid_request", "another browser");
    prod.token_exchange(TICKET, &stolen, &[]).await.expect_error(400, "invalid_request", "the ticket");

    let mut thief = prod.agent();
    let state = thief.get(THROUGH_HUB).await.parameter("state");
    let for_command_line = hub.ticket(&hub.session("bob").await.access, "prod").await;
    for ticket in [stolen, for_command_line] {
        let answer = thief.get(&format!("/link/callback?state={state}&ticket={ticket}")).await;
        answer.expect_error(400, "invalid_request", "the ticket");
    }
    assert_eq!(prod.count(Kind::OAuthAccessToken), 0);
}

#[tokio::test(start_paused = true)]
async fn the_hub_sends_a_ticket_only_to_a_members_own_address_and_only_with_pkce() {
    let hub = Site::new().await;
    let _prod = hub.member("prod").await;
    hub.invitation("invited").await;
    let challenge = format!("code_challenge={}", "a".repeat(43));
    for name in ["nobody", "invited"] {
        let answer = hub.authorize("alice", &format!("member={name}&{challenge}")).await;
        answer.expect_error(400, "invalid_target", "not a member");
    }
    hub.authorize("alice", "member=prod").await.expect_error(400, "invalid_request", "code_challenge");
    assert_eq!(hub.count(Kind::OAuthAccessToken), 0);
    let answer = hub.authorize("alice", &format!("member=prod&{challenge}&redirect_uri=https://evil.example")).await;
    assert!(answer.location().starts_with("https://login.prod.example/link/callback?"));
}
