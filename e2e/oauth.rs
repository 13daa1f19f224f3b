//! The OAuth endpoints, and each refusal in them.

mod forms;

use crate::harness::*;
use futures::future::join_all;
use reqwest::Method;
use serde_json::json;

const CALLBACK: &str = "https://app.example/cb";
/// The example in RFC 7636, appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

async fn code(user: &str, client: &str, more: &str) -> String {
    let answer = shared().authorize_as(user, &format!("client_id={client}&response_type=code{more}")).await;
    parameter(answer.location(), "code").unwrap()
}

#[tokio::test]
async fn the_well_known_document_is_served_to_anyone() {
    let cluster = shared();
    let url = format!("{}/.well-known/oauth-authorization-server", cluster.text("server"));
    let issuer = cluster.text("issuer");
    let expected = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/oauth/authorize"),
        "token_endpoint": format!("{issuer}/oauth/token"),
        "scopes_supported": ["user:check-access", "user:full", "user:info", "user:list-projects", "user:list-scoped-projects"],
        "response_types_supported": ["code", "token"],
        "grant_types_supported": ["authorization_code", "implicit"],
        "code_challenge_methods_supported": ["plain", "S256"],
    });
    assert_eq!(cluster.anonymous().get(url).answer().await.expect(200), expected);
}

#[tokio::test]
async fn of_twenty_racing_exchanges_one_wins_and_the_code_stays_spent_after_logout() {
    let cluster = shared();
    let client = cluster.anonymous();
    for _ in 0..5 {
        let code = code("user10", "openshift-challenging-client", "").await;
        let form =
            [("grant_type", "authorization_code"), ("client_id", "openshift-challenging-client"), ("code", &code)];
        let exchange = |turn: usize| {
            client.post(format!("{}/oauth/token", cluster.listener(turn % 2, "issuer"))).form(&form).answer()
        };
        let (won, lost): (Vec<_>, Vec<_>) =
            join_all((0..20).map(exchange)).await.into_iter().partition(|answer| answer.status == 200);
        assert_eq!(won.len(), 1);
        assert!(lost.iter().all(|answer| answer.expect(400)["error"] == "unauthorized_client"));

        let token = won[0].expect(200)["access_token"].as_str().unwrap().to_owned();
        let path = format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(&token));
        cluster.at_gateway(Method::DELETE, &path, &token).answer().await.expect(200);
        cluster.get(&path).await.expect(404);
        for turn in 0..2 {
            assert_eq!(exchange(turn).await.expect(400)["error"], "unauthorized_client");
        }
        cluster.comes_to_refuse(&token).await;
    }
}

#[tokio::test]
async fn a_refused_exchange_names_its_fault_and_does_not_spend_the_code() {
    let cluster = shared();
    cluster
        .add_client(
            "exchanger",
            json!({"secret": "a b+c", "additionalSecrets": ["next"], "accessTokenMaxAgeSeconds": 600}),
        )
        .await;
    let code =
        code("user11", "exchanger", &format!("&scope=user:info&code_challenge={CHALLENGE}&code_challenge_method=S256"))
            .await;
    let good = [
        ("client_id", "exchanger"),
        ("client_secret", "next"),
        ("code", &code),
        ("code_verifier", VERIFIER),
        ("redirect_uri", CALLBACK),
    ];
    let altered_code = format!("{code}A");
    for (changes, error) in [
        ([("client_secret", "wrong")].as_slice(), "unauthorized_client"),
        (&[("client_secret", "")], "unauthorized_client"),
        (&[("client_id", "nobody")], "unauthorized_client"),
        (&[("client_id", "")], "invalid_request"),
        (&[("client_id", "openshift-cli-client"), ("client_secret", "")], "invalid_grant"),
        (&[("code", &altered_code)], "unauthorized_client"),
        (&[("code", "")], "invalid_grant"),
        (&[("code_verifier", "")], "invalid_request"),
        (&[("code_verifier", CHALLENGE)], "invalid_grant"),
        (&[("redirect_uri", "https://app.example/cb/other")], "invalid_request"),
    ] {
        let form = good.map(|pair| changes.iter().copied().find(|change| change.0 == pair.0).unwrap_or(pair));
        assert_eq!(cluster.exchange(&form).answer().await.expect(400)["error"], error, "{changes:?}");
    }
    assert_eq!(
        cluster.exchange(&[good.as_slice(), &[("code", "again")]].concat()).answer().await.expect(400)["error"],
        "invalid_request"
    );

    let issued = cluster.exchange(&good[2..]).basic_auth("exchanger", Some("a+b%2Bc")).answer().await;
    let token = issued.expect(200)["access_token"].as_str().unwrap().to_owned();
    assert_eq!(
        issued.expect(200),
        json!({"access_token": token, "expires_in": 600, "scope": "user:info", "token_type": "Bearer"})
    );
    assert!(issued.header("cache-control").contains("no-store") && token.len() == 50);
}

#[tokio::test]
async fn pkce_defaults_to_plain_and_cannot_be_stripped() {
    let cluster = shared();
    let client = "openshift-challenging-client";
    let exchange = async |code: String| {
        cluster.exchange(&[("client_id", client), ("code", &code), ("code_verifier", VERIFIER)]).answer().await
    };
    exchange(code("user12", client, &format!("&code_challenge={VERIFIER}")).await).await.expect(200);
    assert_eq!(exchange(code("user12", client, "").await).await.expect(400)["error"], "invalid_grant");
}

#[tokio::test]
async fn only_the_code_grant_is_served_and_only_by_post() {
    let cluster = shared();
    let url = format!("{}/oauth/token", cluster.text("issuer"));
    for (grant, error) in [
        ("refresh_token", "invalid_grant"),
        ("password", "access_denied"),
        ("client_credentials", "access_denied"),
        ("x", "unsupported_grant_type"),
    ] {
        let form = [
            ("grant_type", grant),
            ("client_id", "openshift-cli-client"),
            ("username", "user12"),
            ("password", PASSWORD),
        ];
        assert_eq!(cluster.anonymous().post(&url).form(&form).answer().await.expect(400)["error"], error);
    }
    cluster.anonymous().get(&url).answer().await.expect(405);
    assert_eq!(cluster.anonymous().post(&url).json(&json!({})).answer().await.expect(400)["error"], "invalid_request");
}

#[tokio::test]
async fn a_bad_client_or_address_is_never_redirected_to() {
    let cluster = shared();
    for (query, error) in [
        ("", "server_error"),
        ("client_id=nobody", "unauthorized_client"),
        ("client_id=openshift-cli-client", "invalid_request"),
        ("client_id=openshift-cli-client&redirect_uri=https://evil.example/callback", "invalid_request"),
        ("client_id=openshift-cli-client&redirect_uri=http://localhost:8000/callback", "invalid_request"),
        ("client_id=openshift-cli-client&redirect_uri=http://127.0.0.1/callback%23x", "invalid_request"),
        (
            "client_id=openshift-cli-client&redirect_uri=http://127.0.0.1/callback&redirect_uri=https://evil.example",
            "invalid_request",
        ),
        ("client_id=openshift-challenging-client&idp=nowhere", "invalid_request"),
    ] {
        assert_eq!(
            cluster.authorize_as("user13", &format!("response_type=code&{query}")).await.expect(400)["error"],
            error,
            "{query}"
        );
    }
    let malformed = cluster
        .authorize("client_id=openshift-challenging-client&response_type=code")
        .header("authorization", "Basic !!");
    assert_eq!(malformed.answer().await.expect(400)["error"], "invalid_request");
}

#[tokio::test]
async fn other_errors_go_to_the_client_with_its_state() {
    let cluster = shared();
    cluster.add_client("restricted", json!({"scopeRestrictions": [{"literals": ["user:info"]}]})).await;
    for (query, error) in [
        ("response_type=id_token&scope=user:info", "unsupported_response_type"),
        ("response_type=code&scope=user:info&code_challenge=short", "invalid_request"),
        (
            &format!("response_type=code&scope=user:info&code_challenge={CHALLENGE}&code_challenge_method=MD5"),
            "invalid_request",
        ),
        ("response_type=code&scope=user:everything", "invalid_scope"),
        ("response_type=code", "access_denied"),
        ("response_type=token&scope=user:full", "access_denied"),
    ] {
        let answer = cluster.authorize_as("user13", &format!("client_id=restricted&state=a%26b&{query}")).await;
        let found = ["error", "state", "code", "access_token"].map(|name| parameter(answer.location(), name));
        assert_eq!(found, [Some(error.into()), Some("a&b".into()), None, None], "{query}");
    }
}

#[tokio::test]
async fn replies_have_openshifts_shape() {
    let cluster = shared();
    cluster.add_client("shapes", json!({})).await;
    let answer = cluster
        .authorize_as(
            "user14",
            "client_id=shapes&response_type=code&redirect_uri=https://app.example/cb/x?keep=1%26code=planted",
        )
        .await;
    assert!(
        answer.location().starts_with("https://app.example/cb/x?keep=1&code=sha256")
            && answer.location().ends_with("&state=")
    );
    assert_eq!((answer.header("x-frame-options"), answer.header("x-content-type-options")), ("DENY", "nosniff"));

    let form = [("client_id", "shapes"), ("response_type", "token"), ("state", "s")];
    let post = cluster.anonymous().post(format!("{}/oauth/authorize", cluster.text("issuer"))).form(&form);
    let answer = post.basic_auth("user14", Some(PASSWORD)).answer().await;
    assert!(answer.location().starts_with("https://app.example/cb#"));
    let found = ["expires_in", "scope", "state", "token_type"].map(|name| parameter(answer.location(), name).unwrap());
    assert_eq!(found, ["86400", "user:full", "s", "Bearer"]);
}

#[tokio::test]
async fn a_browser_on_another_site_is_not_prompted_for_a_password() {
    let answer = shared().authorize("client_id=openshift-challenging-client&response_type=token").answer().await;
    answer.expect(401);
    assert_eq!(answer.header("www-authenticate"), "");
    assert!(
        answer.text.contains("X-CSRF-Token") && answer.header("warning") == format!("199 Origin \"{}\"", answer.text)
    );
}

#[tokio::test]
async fn info_describes_a_good_token_only() {
    let cluster = shared();
    let (token, url) = (cluster.token("user17").await, format!("{}/oauth/info", cluster.text("issuer")));
    let info = cluster.anonymous().get(&url).bearer_auth(&token).answer().await.expect(200);
    assert_eq!((&info["client_id"], &info["scope"]), (&json!("openshift-challenging-client"), &json!("user:full")));
    assert!((86_000..=86_400).contains(&info["expires_in"].as_i64().unwrap()));
    cluster.anonymous().get(&url).query(&[("code", &token)]).answer().await.expect(200);
    for bad in ["", &object_name(&token)] {
        assert_eq!(
            cluster.anonymous().get(&url).bearer_auth(bad).answer().await.expect(400)["error"],
            "invalid_request"
        );
    }
}
