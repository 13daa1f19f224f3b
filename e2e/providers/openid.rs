//! OpenID, against a stand-in that gives the answers which a real provider cannot be made to give.

use super::issuer::{AUTHORIZE, DISCOVERY, Issuer, KEYS, TOKEN, Tamper, USERINFO, merged, new_signer, openid_provider};
use super::stage::{CLIENT_SECRET, Stage};
use super::stand_in::{Reply, StandIn};
use crate::harness::*;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use url::Url;

pub fn person(name: &str) -> Value {
    json!({"sub": format!("id-{name}"), "preferred_username": name})
}

fn with_header(token: &str, header: &Value) -> String {
    format!("{}.{}", URL_SAFE_NO_PAD.encode(header.to_string()), token.split_once('.').unwrap().1)
}

/// Sets one parameter of the request to `path`.
fn setting(path: &'static str, name: &'static str, value: &'static str) -> impl Fn(&mut Url) {
    move |url| {
        if url.path() == path && !url.query_pairs().any(|(key, _)| key == "idp") {
            let others: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| key != name).collect();
            url.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_counts_only_if_its_token_and_its_callback_are_right() {
    let (stage, issuer) = (Stage::take().await, Issuer::start(person("mallory")).await);
    stage.configure(&openid_provider("sso", &issuer.url), json!({})).await;
    each_wrong_claim_is_refused(&stage, &issuer).await;
    stage.blames("sso", "its answers to logins are refused").await;
    each_wrong_signature_is_refused(&stage, &issuer).await;
    each_wrong_callback_is_refused(&stage, &issuer).await;
    stage.get(&format!("{USER_API}/users/mallory")).await.expect(404);
    a_new_key_counts_at_once_and_the_old_one_no_longer(&stage, &issuer).await;
    any_subject_gets_an_identity_of_its_own(&stage, &issuer).await;
    stage.is_well().await;
    status_names_it_when_every_answer_is_refused_and_not_for_one_account(&stage, &issuer).await;
    stage.leaks_no_secret();
}

async fn status_names_it_when_every_answer_is_refused_and_not_for_one_account(stage: &Stage, issuer: &StandIn<Issuer>) {
    let without_nonce = |name| json!({"sub": name, "nonce": null});
    issuer.service().claims = without_nonce("odd");
    for _ in 0..3 {
        stage.browse("sso").await.expect(503);
        stage.browse_editing("sso", setting("/oauth2callback/sso", "iss", "https://other.example")).await.expect(503);
    }
    // Each failure has the provider probed soon, and each probe starts with discovery.
    let probes = issuer.requests(DISCOVERY).len();
    eventually("it is probed", async || issuer.requests(DISCOVERY).len() > probes).await;
    stage.converge();
    assert_eq!(stage.degraded().await, "All is well");

    issuer.service().claims = without_nonce("another");
    stage.browse("sso").await.expect(503);
    stage.blames("sso", "its answers to logins are refused: the ID token does not have this login's nonce").await;
    issuer.service().claims = person("rota");
    stage.log_in_by_browser("sso").await;
    stage.is_well().await;

    issuer.answers(TOKEN, Reply::new(307, json!({})).with("location", USERINFO));
    stage.fails_because("redirects are not followed", stage.browse("sso")).await;
    stage.browse("sso").await.expect(503);
    stage.blames("sso", "redirects are not followed").await;
    issuer.recovers();
    stage.log_in_by_browser("sso").await;
    stage.is_well().await;
}

async fn each_wrong_claim_is_refused(stage: &Stage, issuer: &StandIn<Issuer>) {
    let now = now().as_second();
    for (claims, cause) in [
        (json!({"iss": format!("{}/other", issuer.url)}), "has the issuer"),
        (json!({"aud": "other"}), "has an audience other than"),
        (json!({"azp": "other"}), "authorized party"),
        (json!({"exp": now - 200}), "has expired"),
        (json!({"exp": "never"}), "has no expiry"),
        (json!({"nbf": now + 3600}), "is not valid yet"),
        (json!({"nonce": "another login's"}), "this login's nonce"),
        (json!({"sub": ""}), "has no sub"),
    ] {
        issuer.service().claims = merged(person("mallory"), &claims);
        stage.fails_because(cause, stage.browse("sso")).await;
    }
    issuer.service().claims = json!({"sub": "id-mallory", "preferred_username": "mallory", "nonce": null});
    stage.fails_because("this login's nonce", stage.browse("sso")).await;
    issuer.service().claims = person("mallory");
    issuer.service().userinfo = json!({"sub": "somebody-else"});
    stage.fails_because("its sub is not the ID token's", stage.browse("sso")).await;
    issuer.service().userinfo = json!({});
}

async fn each_wrong_signature_is_refused(stage: &Stage, issuer: &StandIn<Issuer>) {
    let tampers: [(Tamper, &str); 5] = [
        (|token| format!("{}.", with_header(&token, &json!({"alg": "none"})).rsplit_once('.').unwrap().0), "none"),
        (|token| with_header(&token, &json!({"alg": "HS256"})), "HS256"),
        (|token| with_header(&token, &json!({"alg": "RS256"})), "is not from any key"),
        (|token| with_header(&token, &json!({"alg": "RS256", "crit": ["b64"]})), "needs an extension"),
        (|_| "junk".to_owned(), "is not a signed JWT"),
    ];
    for (tamper, cause) in tampers {
        issuer.service().tamper = tamper;
        stage.fails_because(cause, stage.browse("sso")).await;
    }
    issuer.service().tamper = |token| token;
}

async fn each_wrong_callback_is_refused(stage: &Stage, issuer: &StandIn<Issuer>) {
    const CALLBACK: &str = "/oauth2callback/sso";
    let exchanges = || issuer.requests(TOKEN).iter().filter(|request| !request.get("code").is_empty()).count();
    let before = exchanges();
    stage.browse_editing("sso", setting(CALLBACK, "state", "forged")).await.says(400, "start again");
    let mixed_up = stage.browse_editing("sso", setting(CALLBACK, "iss", "https://other.example"));
    stage.fails_because("from another issuer", mixed_up).await;
    stage.browse_editing("sso", setting(CALLBACK, "error", "access_denied")).await.says(403, "access_denied");
    let to_provider = stage.anonymous().get(stage.start_url("sso")).answer().await;
    let back = stage.visitor(None).get(to_provider.location()).answer().await;
    stage.anonymous().get(back.location()).answer().await.says(400, "another browser");
    assert_eq!(exchanges(), before, "a code was sent on");

    // A code that is made up, and one that was given for another PKCE challenge, are refusals and not outages.
    for edit in [setting(CALLBACK, "code", "made-up"), setting(AUTHORIZE, "code_challenge", "another")] {
        stage.browse_editing("sso", edit).await.says(403, "did not accept this login");
    }
}

async fn a_new_key_counts_at_once_and_the_old_one_no_longer(stage: &Stage, issuer: &StandIn<Issuer>) {
    issuer.service().claims = merged(person("rota"), &json!({"aud": ["other", "cluster"]}));
    let old = std::mem::replace(&mut issuer.service().signer, new_signer());
    stage.fails_because("is not from any key", stage.browse("sso")).await;
    let new = issuer.service().signer.public_key();
    issuer.service().published = new;
    assert_eq!(stage.log_in_by_browser("sso").await.user, "rota");
    let fetches = issuer.requests(KEYS).len();
    stage.log_in_by_browser("sso").await;
    assert_eq!((issuer.requests(KEYS).len(), issuer.last(AUTHORIZE).get("prompt")), (fetches, "login"));
    let new = std::mem::replace(&mut issuer.service().signer, old);
    stage.fails_because("is not from any key", stage.browse("sso")).await;
    issuer.service().signer = new;
}

async fn any_subject_gets_an_identity_of_its_own(stage: &Stage, issuer: &StandIn<Issuer>) {
    // The first is spelled as OpenShift spells it. The base64 of the second has a slash itself.
    for (sub, name, identity) in [("a/b", "slash", "b64:YS9i"), ("a/?", "mark", "b64:YS8_"), ("5%", "cent", "b64:NSU")]
    {
        issuer.service().claims = json!({"sub": sub, "nickname": name, "name": "In Token"});
        issuer.service().userinfo = json!({"name": "In Info"});
        stage.log_in_by_browser("sso").await;
        let details = json!({"name": "In Info", "preferred_username": name});
        assert_eq!(stage.identity(&format!("sso:{identity}")).await, (json!(name), details));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_may_be_named_by_option_and_varies_by_tenant_only_if_anyone_is_to_be_admitted() {
    let claims = merged(person("tena"), &json!({"iss": "https://sts.example/7/", "tid": "7"}));
    let (stage, issuer) = (Stage::take().await, Issuer::start(claims).await);
    let name = "https://sts.example/{tenantid}/";
    issuer.service().document = json!({"issuer": name});
    let providers = ["tenants", "named", "discovered"].map(|name| openid_provider(name, &issuer.url)).concat();
    let options =
        json!({"tenants": {"tokenIssuer": name, "admitAnyoneOnTheInternet": true}, "named": {"tokenIssuer": name}});
    stage.configure(&providers, options).await;
    for open in ["named", "discovered"] {
        stage.blames(open, "it would admit Microsoft accounts from outside your tenant").await;
        assert!(stage.browse(open).await.status >= 400, "{open}");
    }
    assert!(issuer.requests(AUTHORIZE).is_empty());
    assert_eq!(stage.log_in_by_browser("tenants").await.user, "tena");
    issuer.service().claims["tid"] = json!("8");
    stage.fails_because("has the issuer", stage.browse("tenants")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn groups_follow_the_claim_in_every_form() {
    let (stage, issuer) = (Stage::take().await, Issuer::start(person("gina")).await);
    let providers = ["plain", "graph", "lower"].map(|name| openid_provider(name, &issuer.url)).concat();
    let graph = json!({"url": format!("{}/v1.0", issuer.url), "nameProperty": "onPremisesSamAccountName"});
    stage.configure(&providers, json!({"graph": {"graph": graph}, "lower": {"letterCase": "Lower"}})).await;
    stage
        .post(&format!("{USER_API}/groups"), &json!({"metadata": {"name": "by-hand"}, "users": ["gina"]}))
        .await
        .expect(201);
    let encoded = |name: &str| portcullis_api::names::encode_group(name);
    let odd = vec!["42".into(), "Zoë & co".into(), encoded("/a/b"), encoded("system:masters")];
    for (claim, mut expected) in [
        (json!("one"), vec!["one".to_owned()]),
        (json!(["one", "two", "one"]), vec!["one".into(), "two".into()]),
        (json!(["/a/b", "system:masters", "Zoë & co", 42, null, {"a": 1}, ""]), odd),
        (json!(null), vec![]),
        (json!(["two"]), vec!["two".into()]),
    ] {
        // The User keeps the name of the first login, and groups are recorded under it.
        issuer.service().claims["groups"] = claim;
        let session = stage.log_in_by_browser("plain").await;
        issuer.service().claims["preferred_username"] = json!("renamed");
        expected.push("by-hand".into());
        expected.sort();
        assert!(!session.groups.iter().any(|group| group.starts_with("system:")));
        assert_eq!((session.user.as_str(), session.groups), ("gina", expected));
    }
    // It stays, so that the other two providers cannot take its name.
    assert_eq!(stage.get(&format!("{USER_API}/groups/one")).await.expect(200)["users"], json!(null));
    let group = stage.get(&format!("{USER_API}/groups/two")).await.expect(200);
    let marks = json!({"oauth.openshift.io/generated": "true", "oauth.openshift.io/idp.plain": "synced"});
    assert_eq!((&group["metadata"]["annotations"], &group["users"]), (&marks, &json!(["gina"])));

    issuer.service().claims["groups"] = (0..1001).map(|number| format!("g{number}")).collect();
    stage.browse("plain").await.says(403, "in 1001 groups");
    an_overage_is_never_read_as_no_groups(&stage, &issuer).await;
    lower_case_gives_nobody_a_name_that_only_looks_like_theirs(&stage, &issuer).await;
}

async fn an_overage_is_never_read_as_no_groups(stage: &Stage, issuer: &StandIn<Issuer>) {
    let source = json!({"src1": {"endpoint": format!("{}/from-the-token", issuer.url)}});
    let overage = json!({"_claim_names": {"groups": "src1"}, "_claim_sources": source});
    for claims in [&overage, &json!({"hasgroups": true})] {
        issuer.service().claims = merged(person("gina"), claims);
        stage.browse("plain").await.says(403, "groups overage");
    }
    assert_eq!(stage.get(&format!("{USER_API}/groups/two")).await.expect(200)["users"], json!(["gina"]));

    issuer.service().claims = merged(person("olaf"), &overage);
    let entry = |kind: &str, name: Option<&str>, is_for_security: Option<bool>| {
        let kind = format!("#microsoft.graph.{kind}");
        json!({"@odata.type": kind, "onPremisesSamAccountName": name, "securityEnabled": is_for_security})
    };
    issuer.service().graph_groups = vec![entry("group", None, None)];
    stage.fails_because("GroupMember.Read.All", stage.browse("graph")).await;
    issuer.service().graph_groups = ["e1", "e2", "e3"].map(|name| entry("group", Some(name), Some(true))).into();
    let others = [entry("group", Some("mailing-list"), Some(false)), entry("directoryRole", Some("role"), Some(true))];
    issuer.service().graph_groups.extend(others);
    assert_eq!(stage.log_in_by_browser("graph").await.groups, ["e1", "e2", "e3"]);
    assert!(issuer.requests("/from-the-token").is_empty());
}

async fn lower_case_gives_nobody_a_name_that_only_looks_like_theirs(stage: &Stage, issuer: &StandIn<Issuer>) {
    issuer.service().claims = merged(person("\u{212a}arl"), &json!({"groups": ["\u{212a}eepers", "ÖPS", "öps"]}));
    let session = stage.log_in_by_browser("lower").await;
    assert_eq!((session.user.as_str(), session.groups), ("\u{212a}arl", vec!["öps".into(), "\u{212a}eepers".into()]));
    issuer.service().claims = person("KARL");
    assert_eq!(stage.log_in_by_browser("lower").await.user, "karl");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refresh_rechecks_the_account_and_never_loses_a_rotated_token() {
    let claims = merged(person("rene"), &json!({"groups": ["before"]}));
    let (stage, issuer) = (Stage::take().await, Issuer::start(claims).await);
    issuer.service().document = json!({"token_endpoint_auth_methods_supported": ["client_secret_basic"]});
    let providers = ["renews", "online"].map(|name| openid_provider(name, &issuer.url)).concat();
    stage.configure(&providers, json!({"online": {"offlineAccess": false}})).await;
    let session = stage.log_in_by_browser("renews").await;
    assert_eq!(issuer.last(AUTHORIZE).get("scope"), "email offline_access openid profile");
    issuer.service().claims["groups"] = json!(["after"]);
    let mut session = stage.renewed(&session).await;
    assert_eq!(session.groups, ["after"]);

    // The provider has spent its token by the time that the second of these fails.
    for path in [TOKEN, USERINFO] {
        issuer.answers(path, Reply::error(500, "server_error"));
        stage.refresh(&session).await.expect(503);
        issuer.recovers();
        session = stage.renewed(&session).await;
    }
    let asked = issuer.requests(USERINFO).len();
    issuer.hangs_at(USERINFO);
    tokio::select! {
        answer = stage.refresh(&session) => panic!("{answer:#?}"),
        () = eventually("the client hangs up midway", async || issuer.requests(USERINFO).len() > asked) => {}
    }
    // This login gives the replica time to notice.
    stage.token("user0").await;
    issuer.recovers();
    session = stage.renewed(&session).await;

    issuer.service().refresh_token = None;
    stage.ends_at_refresh(&session).await;
    let session = stage.log_in_by_browser("renews").await;
    issuer.service().claims = person("otto");
    stage.ends_at_refresh(&session).await;

    stage.log_in_by_browser("online").await;
    assert_eq!(issuer.last(AUTHORIZE).get("scope"), "email openid profile");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_password_grant_is_used_for_as_long_as_it_is_offered() {
    let (stage, issuer) = (Stage::take().await, Issuer::start(person("paula")).await);
    issuer.service().takes_passwords = true;
    let providers = ["tried", "barred"].map(|name| openid_provider(name, &issuer.url)).concat();
    stage.configure(&providers, json!({"barred": {"passwordGrant": false}})).await;
    eventually("the grant is found", async || stage.password("tried", "paula", PASSWORD).await.status == 302).await;
    assert_eq!(stage.oc_whoami("paula").ok(), "paula");
    stage.password("tried", "paula", "wrong").await.asks_again();
    stage.password("barred", "paula", "for-nobody").await.says(401, "oc login --web");
    assert!(!issuer.requests(TOKEN).iter().any(|request| request.get("password") == "for-nobody"));

    issuer.service().takes_passwords = false;
    stage.fails_because("unsupported_grant_type", stage.password("tried", "paula", PASSWORD)).await;
    stage.password("tried", "paula", PASSWORD).await.says(401, "oc login --web");
    stage.password("", "user1", "wrong").await.asks_again();
    assert_eq!(stage.log_in_by_browser("tried").await.user, "paula");

    // The next trial is not due for 15 minutes.
    issuer.service().takes_passwords = true;
    let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
    stage.patch("/api/v1/namespaces/openshift-config/secrets/client-secret", &touch).await.expect(200);
    eventually("it is found again", async || stage.password("tried", "paula", PASSWORD).await.status == 302).await;
    stage.leaks_no_secret();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_secret_loses_its_newline_and_a_refused_one_is_named_in_status() {
    let (stage, issuer) = (Stage::take().await, Issuer::start(person("nell")).await);
    stage.secret("echoed", json!({"clientSecret": format!("{CLIENT_SECRET}\n")})).await;
    stage.configure(&openid_provider("secretive", &issuer.url).replace("client-secret", "echoed"), json!({})).await;
    stage.blames("secretive", "Secret openshift-config/echoed, key clientSecret: it ends in a newline").await;
    assert_eq!(stage.log_in_by_browser("secretive").await.user, "nell");

    issuer.service().client_secret = "changed";
    stage.browse("secretive").await.expect(503);
    stage.blames("secretive", r#""invalid_client"; check clientID and clientSecret"#).await;
    issuer.service().client_secret = CLIENT_SECRET;
    stage.log_in_by_browser("secretive").await;
    eventually("the fault is over", async || !stage.degraded().await.contains("invalid_client")).await;
    stage.leaks_no_secret();
}
