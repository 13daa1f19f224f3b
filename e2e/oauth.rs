//! The OAuth endpoints, and each refusal in them.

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
async fn the_login_form_refuses_forgery_and_foreign_destinations() {
    let cluster = shared();
    let issuer = cluster.text("issuer");
    let invitation = cluster.authorize("client_id=openshift-browser-client&response_type=code").answer().await;
    let then = parameter(invitation.location(), "then").unwrap();
    let page = cluster.anonymous().get(format!("{issuer}{}", invitation.location())).answer().await;
    let cookie = page.cookie("csrf").unwrap();
    let csrf = cookie.trim_start_matches("csrf=");
    assert!(["HttpOnly", "Secure", "SameSite=Lax"].iter().all(|flag| page.header("set-cookie").contains(flag)));
    let submit = async |cookie: &str, origin: &str, [csrf, then, user]: [&str; 3]| {
        let request =
            cluster.anonymous().post(format!("{issuer}/login")).header("cookie", cookie).header("origin", origin);
        request.form(&[("csrf", csrf), ("then", then), ("username", user), ("password", PASSWORD)]).answer().await
    };

    for (answer, reason) in [
        (submit("", issuer, ["", &then, "user15"]).await, "token_expired"),
        (submit("csrf=", issuer, ["", &then, "user15"]).await, "token_expired"),
        (submit(&cookie, issuer, [&"x".repeat(43), &then, "user15"]).await, "token_expired"),
        (submit(&cookie, "https://sibling.example", [csrf, &then, "user15"]).await, "token_expired"),
        (submit(&cookie, issuer, [csrf, &then, ""]).await, "user_required"),
        (submit(&cookie, issuer, [csrf, &then, "nobody"]).await, "access_denied"),
    ] {
        assert_eq!((parameter(answer.location(), "reason").unwrap(), answer.cookie("ssn")), (reason.to_owned(), None));
    }
    for elsewhere in ["https://evil.example/oauth/authorize?", "//evil.example", "/logout", "/oauth/authorize/../x?"] {
        submit(&cookie, issuer, [csrf, elsewhere, "user15"]).await.expect(400);
    }

    let session = submit(&cookie, issuer, [csrf, &then, "user15"]).await.cookie("ssn").unwrap();
    let resume =
        async |cookie: &str| cluster.anonymous().get(format!("{issuer}{then}")).header("cookie", cookie).answer().await;
    assert!(resume(&format!("{session}A")).await.location().starts_with("/login"));
    // A sibling host could have set a cookie of this name in a browser.
    let planted = cluster
        .anonymous()
        .get(format!("{issuer}{then}"))
        .header("cookie", &session)
        .header("sec-fetch-mode", "navigate");
    assert!(planted.answer().await.location().starts_with("/login"));
    let granted = resume(&session).await;
    assert!(parameter(granted.location(), "code").is_some());
    assert_eq!(granted.cookie("ssn").unwrap(), "ssn=");
    let display = cluster.anonymous().post(format!("{issuer}/oauth/token/display"));
    display.form(&[("code", parameter(granted.location(), "code").unwrap())]).answer().await.expect(400);

    cluster.delete(&format!("{USER_API}/users/user15")).await.expect(200);
    eventually("the session ends with its User", async || resume(&session).await.location().starts_with("/login"))
        .await;
}

#[tokio::test]
async fn consent_cannot_be_forged_widened_or_inherited() {
    let cluster = shared();
    cluster.add_client("prompter", json!({"grantMethod": "prompt"})).await;
    let query = "client_id=prompter&response_type=code&scope=user:info";
    let is_asked = async || cluster.authorize_as("user16", query).await.location().starts_with("authorize/approve?");
    assert!(is_asked().await);
    let (csrf, then) = ("c".repeat(43), format!("/oauth/authorize?{query}"));
    let approve = async |cookie: &str, user: &str| {
        let form = [
            ("csrf", &*csrf),
            ("then", &then),
            ("user_name", user),
            ("scope", "user:info"),
            ("scope", "user:full"),
            ("approve", "1"),
        ];
        let request =
            cluster.anonymous().post(format!("{}/oauth/authorize/approve", cluster.text("issuer"))).form(&form);
        request.header("cookie", format!("csrf={cookie}")).basic_auth("user16", Some(PASSWORD)).answer().await.status
    };
    let stored = format!("{OAUTH_API}/oauthclientauthorizations/user16:prompter");
    assert_eq!((approve("", "user16").await, approve(&csrf, "someone-else").await), (400, 302));
    cluster.get(&stored).await.expect(404);

    assert_eq!(approve(&csrf, "user16").await, 302);
    assert_eq!(cluster.get(&stored).await.expect(200)["scopes"], json!(["user:info"]));
    assert!(!is_asked().await);
    cluster.delete(&format!("{OAUTH_API}/oauthclients/prompter")).await.expect(200);
    cluster.add_client("prompter", json!({"grantMethod": "prompt"})).await;
    assert!(is_asked().await);
}

#[tokio::test]
async fn logout_blanks_the_session_and_redirects_only_within_the_issuer() {
    let cluster = shared();
    let url = format!("{}/logout", cluster.text("issuer"));
    cluster.anonymous().get(&url).answer().await.expect(405);
    for (then, status) in [
        ("/console", 302),
        ("", 200),
        ("https://evil.example", 200),
        ("//evil.example", 200),
        ("/\\evil.example", 200),
        ("/\t/evil.example", 200),
    ] {
        let answer = cluster.anonymous().post(&url).form(&[("then", then)]).answer().await;
        assert_eq!((answer.status, answer.cookie("ssn").unwrap()), (status, "ssn=".to_owned()), "{then}");
    }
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
