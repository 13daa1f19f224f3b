//! ID tokens and userinfo.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::bundle::SigningKey;
use portcullis_api::provider::ProviderSettings;
use portcullis_identity::InvalidToken;
use portcullis_identity::testing::ISSUER;
use portcullis_identity::testing::providers::{self, FakeProvider};
use portcullis_pki::signing::{Signer, unverified_claims};
use serde_json::{Value, json};

const VERIFIED_EMAIL: &str = "portcullis.dev/verified-email";

#[tokio::test(start_paused = true)]
async fn an_id_token_tells_when_the_person_logged_in_and_is_worthless_on_the_cluster() {
    let mut site = Site::new().await;
    site.bundle.signing_keys = vec![SigningKey { signs_from: 0, pem: Signer::generate().unwrap().into() }];
    site.publish().await;
    let logged_in_at = site.now();
    let code = site.code("alice", "&scope=openid&nonce=n").await;
    site.create(Kind::Group, json!({"metadata": {"name": "team"}, "users": ["alice"]})).await;
    site.pass(20).await;

    let tokens = site.agent().exchange(&code).await.tokens();
    let id_token = tokens.id_token.as_ref().unwrap();
    let uid = site.get(Kind::User, "alice").await.unwrap().meta().uid.clone();
    let expected = json!({
        "iss": ISSUER, "aud": "app", "sub": uid, "preferred_username": "alice", "groups": ["team"], "nonce": "n",
        "amr": ["pwd"], "auth_time": logged_in_at, "iat": logged_in_at + 20, "exp": logged_in_at + 620,
    });
    assert_eq!(unverified_claims(id_token).unwrap(), expected);
    assert_eq!(site.review(id_token).await, Err(InvalidToken::Unknown));
    assert_eq!(site.user_of(&tokens).await, Err(InvalidToken::NotForCluster));
}

#[tokio::test(start_paused = true)]
async fn userinfo_follows_the_scopes_and_refuses_other_tokens() {
    let site = Site::new().await;
    let userinfo = async |token: &str| {
        site.agent().with_header("authorization", &format!("Bearer {token}")).get("/oauth/userinfo").await
    };
    let with_email = site.tokens("alice", "&scope=user:info+email").await;
    let without_email = site.tokens("alice", "&scope=user:info").await;
    let too_narrow = site.tokens("alice", "&scope=user:check-access").await;
    site.patch(Kind::Identity, "staff:alice", json!({"extra": {"email": "alice@example.com"}})).await;
    site.audit.take();

    let claims = userinfo(&with_email.access).await.expect(200);
    assert_eq!([&claims["email"], &claims["email_verified"]], [&json!("alice@example.com"), &json!(false)]);
    assert!(userinfo(&without_email.access).await.expect(200).get("email").is_none());
    assert_eq!(userinfo(&too_narrow.access).await.expect(403), json!({"error": "insufficient_scope"}));
    assert_eq!(userinfo("nonsense").await.headers["www-authenticate"], r#"Bearer error="invalid_token""#);
    assert_eq!(site.audit.take_summaries(), ["request deny insufficient_scope", "request deny invalid_token"]);
}

/// The claims `email` and `email_verified` after a new login.
async fn email_of(site: &Site, user: &str) -> Value {
    let tokens = site.tokens(user, "&scope=user:info+email").await;
    let mut agent = site.agent().with_header("authorization", &format!("Bearer {}", tokens.access));
    let claims = agent.get("/oauth/userinfo").await.expect(200);
    json!([claims["email"], claims["email_verified"]])
}

#[tokio::test(start_paused = true)]
async fn an_address_is_verified_only_while_its_provider_or_an_admin_vouches_for_it() {
    let mut site = Site::new().await;
    let directory = FakeProvider::new(providers::Kind::Directory);
    directory.add_account("carol", "carol-password", &[]);
    site.set_fake_provider("corp", &directory).await;
    let (first, second) = ("carol@example.com", "c@example.com");
    // Each row has what the provider says, whether the admin trusts it, and what applications are then told.
    for (address, verified, is_trusted, expected) in [
        (first, None, false, json!([first, false])),
        (first, Some(true), false, json!([first, true])),
        (second, Some(true), false, json!([second, true])),
        (second, Some(false), false, json!([first, false])),
        (second, None, true, json!([second, true])),
        (second, Some(false), true, json!([first, false])),
        ("c@example.com\n", Some(true), true, json!([first, false])),
        ("", None, true, json!([first, false])),
        (second, None, false, json!([first, false])),
    ] {
        if let Some(account) = directory.state().accounts.get_mut("carol") {
            (account.email, account.email_verified) = (address.to_owned(), verified);
        }
        if let ProviderSettings::External(external) = &mut site.bundle.providers[1].settings {
            external.extras.trust_email = is_trusted;
        }
        site.publish().await;
        assert_eq!(email_of(&site, "carol").await, expected, "{address:?} {verified:?} {is_trusted}");
    }

    let version = async || site.get(Kind::Identity, "corp:carol").await.unwrap().meta().resource_version.clone();
    let before = version().await;
    site.patch(Kind::User, "carol", json!({"metadata": {"annotations": {VERIFIED_EMAIL: "boss@example.com"}}})).await;
    assert_eq!(email_of(&site, "carol").await, json!(["boss@example.com", true]));
    assert_eq!(version().await, before, "a login with nothing new wrote the Identity");
}

#[tokio::test(start_paused = true)]
async fn someone_without_an_address_gets_one_that_is_no_mailbox_and_no_namesakes() {
    let site = Site::new().await;
    let first = email_of(&site, "alice").await;
    let uid = site.get(Kind::User, "alice").await.unwrap().meta().uid.clone();
    assert_eq!(first, json!([format!("alice@{uid}.invalid"), null]));
    site.patch(Kind::User, "alice", json!({"metadata": {"annotations": {VERIFIED_EMAIL: "true"}}})).await;
    assert_eq!(email_of(&site, "alice").await, first);

    site.delete(Kind::Identity, "staff:alice").await;
    site.delete(Kind::User, "alice").await;
    site.pass(5).await;
    assert_ne!(email_of(&site, "alice").await, first);
}
