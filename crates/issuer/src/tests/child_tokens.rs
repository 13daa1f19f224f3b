//! Tokens for scripts and agents.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::account::{PASSWORD_PATH, TOTP_PATH};
use portcullis_api::token_exchange::{ACCESS_TOKEN, GRANT_TYPE, REFRESH_TOKEN};
use portcullis_api::well_known::{CHILD_TOKEN_EXTRA, SCOPES_EXTRA};
use portcullis_identity::review::{PresentedToken, objects_in_force};
use portcullis_identity::{Caller, InvalidToken, people};

const VIEW: &str = "role:view:shop";

fn name_of(token: &str) -> String {
    PresentedToken::parse(token).unwrap().object_name
}

#[tokio::test(start_paused = true)]
async fn a_child_has_its_parents_user_and_groups_and_is_named_in_the_audit_log() {
    let site = Site::new().await;
    let session = site.session("alice").await;
    let asked = [("scope", VIEW), ("expires_in", "600"), ("name", "nightly-report")];
    let answer = site.token_exchange(ACCESS_TOKEN, &session.access, &asked).await;
    let child = answer.tokens();
    assert_eq!((child.expires_in, child.refresh.as_str()), (600, ""));
    assert_eq!(answer.expect(200)["issued_token_type"], ACCESS_TOKEN);
    let line = site.audit.take().pop().unwrap();
    assert_eq!(
        [&line["event"], &line["token"], &line["parent"], &line["purpose"]],
        ["token_issued", &name_of(&child.access), &name_of(&session.access), "nightly-report"]
    );

    site.add_group("developers", &["alice"]).await;
    let user = site.review(&child.access).await.unwrap();
    assert_eq!((user.username.as_str(), user.groups[0].as_str()), ("alice", "developers"));
    assert_eq!(user.extra[SCOPES_EXTRA], [VIEW, "user:info", "user:check-access"]);
    assert_eq!(user.extra[CHILD_TOKEN_EXTRA], [&name_of(&child.access), "nightly-report"]);
    site.pass(600).await;
    assert!(site.review(&child.access).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn no_child_is_wider_or_longer_lived_than_its_parent() {
    let site = Site::new().await;
    let session = site.session("alice").await;
    for scope in ["", "user:full", "role:view:shop user:full", "role:view:shop:!", "role:view:shop offline_access"] {
        let answer = site.token_exchange(ACCESS_TOKEN, &session.access, &[("scope", scope)]).await;
        answer.expect_error(400, "invalid_scope", "only scopes of the form");
    }
    let child = site.child(&session.access, VIEW).await;
    for scope in ["role:edit:shop", "role:view:bank", "role:view:*", "role:view:shop role:view:bank"] {
        let answer = site.token_exchange(ACCESS_TOKEN, &child, &[("scope", scope)]).await;
        answer.expect_error(400, "invalid_scope", "that its parent lacks");
    }

    let everywhere = site.child_of_session(&session, "role:view:*").await;
    site.pass(600).await;
    let asked = [("scope", VIEW), ("expires_in", "86400")];
    let second = site.token_exchange(ACCESS_TOKEN, &everywhere, &asked).await.tokens();
    assert_eq!(second.expires_in, 3000);
    let third = site.child(&second.access, VIEW).await;
    site.token_exchange(ACCESS_TOKEN, &third, &asked).await.expect_error(400, "invalid_request", "three generations");
    site.log_out(&everywhere).await;
    assert_eq!(site.review(&third).await, Err(InvalidToken::ParentEnded));
    assert!(site.review(&child).await.is_ok() && site.review(&session.access).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_child_changes_no_account() {
    let site = Site::new().await;
    let child = site.child(&site.session("alice").await.access, VIEW).await;
    for path in [PASSWORD_PATH, TOTP_PATH] {
        let answer = site.holding(&child).post(path, &[("password", "a-long-new-password")]).await;
        answer.expect_error(403, "insufficient_scope", "scopes");
    }
    assert!(Caller::new(&site.context(), &site.review(&child).await.unwrap()).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_child_outlasts_a_renewal_and_ends_with_its_parent_with_its_streams() {
    let site = Site::new().await;
    let session = site.session("alice").await;
    let child = site.child_of_session(&session, VIEW).await;
    let mut stream_is_open = site.stream_of(&child);
    site.pass(20 * 60).await;
    let session = site.renew(&session).await;
    assert!(site.review(&child).await.is_ok() && stream_is_open());

    site.log_out(&session.refresh).await;
    assert_eq!(site.review(&child).await, Err(InvalidToken::ParentEnded));
    assert!(!stream_is_open());
    site.pass(11).await;
    assert_eq!(site.last_audit_summary(), "token_revoked allow parent_ended");
    assert_eq!(site.count(Kind::OAuthAccessToken), 0);

    let child = site.child(&site.session("bob").await.access, VIEW).await;
    people::disable(&site.root(), "bob", "").await.unwrap();
    assert!(site.review(&child).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn only_the_current_refresh_token_gives_a_child_that_outlasts_an_access_token() {
    let site = Site::new().await;
    let ask = async |token_type, token: &str| site.token_exchange(token_type, token, &[("scope", VIEW)]).await;
    let first = site.session("alice").await;
    assert_eq!(ask(ACCESS_TOKEN, &first.access).await.tokens().expires_in, 900);
    assert_eq!(ask(REFRESH_TOKEN, &first.refresh).await.tokens().expires_in, 3600);

    // The exchange has not spent the refresh token.
    let second = site.renew(&first).await;
    let of_application = site.tokens("alice", OFFLINE).await.refresh;
    for refused in [&first.refresh, &second.access, &of_application] {
        ask(REFRESH_TOKEN, refused).await.expect_error(400, "invalid_request", "");
    }
    // Only a refresh has the account checked at its provider.
    site.pass(901).await;
    ask(REFRESH_TOKEN, &second.refresh).await.expect_error(400, "invalid_request", "expired");
    ask(REFRESH_TOKEN, &site.renew(&second).await.refresh).await.tokens();
}

#[tokio::test(start_paused = true)]
async fn using_a_child_does_not_keep_an_idle_or_unrenewed_parent_alive() {
    let mut site = Site::new().await;
    site.bundle.token_max_age_seconds = 1800;
    site.publish().await;
    let mut session = site.session("alice").await;
    let child = site.child_of_session(&session, VIEW).await;
    site.pass(1800).await;
    assert_eq!(site.review(&child).await, Err(InvalidToken::ParentEnded));

    site.bundle.inactivity_timeout_seconds = 300;
    site.publish().await;
    session = site.session("alice").await;
    let child = site.child_of_session(&session, VIEW).await;
    site.pass(200).await;
    assert!(site.review(&child).await.is_ok());
    site.pass(101).await;
    assert_eq!(site.review(&child).await, Err(InvalidToken::ParentEnded));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_makes_no_sense_is_refused_with_its_cause() {
    let mut site = Site::new().await;
    let token = site.session("alice").await.access;
    for (name, value, words) in [
        ("expires_in", "0", "1 second to 24 hours"),
        ("expires_in", "86401", "1 second to 24 hours"),
        ("expires_in", "1h", "1 second to 24 hours"),
        ("name", "two words", "the token's name"),
        ("audience", "prod", "an audience for a ticket, or a scope"),
        ("actor_token", "x", "not supported"),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:refresh_token", "requested_token_type"),
        ("subject_token", "again", "more than once"),
    ] {
        let answer = site.token_exchange(ACCESS_TOKEN, &token, &[("scope", VIEW), (name, value)]).await;
        answer.expect_error(400, "invalid_request", words);
    }
    let ask = [("scope", VIEW)];
    site.token_exchange(ACCESS_TOKEN, "sha256~wrong", &ask).await.expect_error(400, "invalid_request", "not valid");
    site.token_exchange("saml2", &token, &ask).await.expect_error(400, "invalid_request", "subject_token_type");
    let misspelt = site.token_exchange(ACCESS_TOKEN, &token, &[("scope", "role:veiw:shop")]).await;
    misspelt.expect_error(400, "invalid_scope", "does not exist");
    let form = [("grant_type", GRANT_TYPE), ("subject_token_type", ACCESS_TOKEN), ("subject_token", &token), ask[0]];
    site.agent().post_as("app", "/oauth/token", &form).await.expect_error(400, "access_denied", "not allowed");

    site.bundle.scopes_enforced = false;
    site.publish().await;
    site.token_exchange(ACCESS_TOKEN, &token, &ask).await.expect_error(400, "invalid_request", "do not enforce scopes");
    assert_eq!(site.count(Kind::OAuthAccessToken), 1);
}

#[tokio::test(start_paused = true)]
async fn a_script_cannot_pile_up_children() {
    let site = Site::new().await;
    let token = site.session("alice").await.access;
    let ask = async || site.token_exchange(ACCESS_TOKEN, &token, &[("scope", VIEW)]).await;
    let mut given = 0;
    while ask().await.status == 200 {
        given += 1;
    }
    assert!((100..110).contains(&given), "{given}");
    ask().await.expect_error(429, "slow_down", "too many tokens");
    site.pass(30).await;
    for _ in given..200 {
        ask().await.expect(200);
    }
    ask().await.expect_error(400, "invalid_request", "200 child tokens");
}

#[tokio::test(start_paused = true)]
async fn a_child_is_not_handed_to_a_server_that_knows_no_parents() {
    let site = Site::new().await;
    let parent = site.session("alice").await.access;
    site.child(&parent, VIEW).await;
    let core = &site.replicas[0].core;
    let objects = objects_in_force(&core.store.index().unwrap(), Some(&core.settings().unwrap()), site.now());
    let tokens = objects.iter().filter(|object| object.kind() == Kind::OAuthAccessToken);
    assert_eq!(tokens.map(|token| token.name()).collect::<Vec<_>>(), [name_of(&parent)]);
}
