//! ID tokens and userinfo.

use super::harness::*;
use portcullis_api::Kind;
use portcullis_api::bundle::SigningKey;
use portcullis_identity::InvalidToken;
use portcullis_identity::testing::ISSUER;
use portcullis_pki::signing::{Signer, unverified_claims};
use serde_json::json;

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
        "auth_time": logged_in_at, "iat": logged_in_at + 20, "exp": logged_in_at + 620,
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
