//! The forms for login, consent and logout refuse what another site could send.

use crate::harness::*;
use serde_json::json;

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
