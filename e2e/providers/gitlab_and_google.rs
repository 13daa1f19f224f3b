//! GitLab and Google, against a stand-in that gives the claims and scopes which they document.

use super::issuer::{AUTHORIZE, Issuer};
use super::stage::Stage;
use crate::harness::*;
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn gitlab_names_the_identity_by_number_and_the_user_by_nickname() {
    let (stage, gitlab) = (Stage::take().await, Issuer::start(json!({"sub": "77"})).await);
    {
        let mut gitlab = gitlab.service();
        gitlab.document = json!({"scopes_supported": ["api", "read_user", "openid", "profile", "email"]});
        gitlab.userinfo = json!({"nickname": "lab", "name": "Lab Test", "email": "lab@example.com", "groups": ["a/b"]});
        (gitlab.takes_passwords, gitlab.always_refreshes) = (true, true);
    }
    let provider = format!(
        "
  - name: gitlab
    type: GitLab
    gitlab: {{url: '{}/', clientID: cluster, clientSecret: {{name: client-secret}}, ca: {{name: provider-ca}}}}",
        gitlab.url
    );
    stage.configure(&provider, json!({})).await;
    let session = stage.renewed(&stage.log_in_by_browser("gitlab").await).await;
    assert_eq!((gitlab.last(AUTHORIZE).get("scope"), session.groups.len()), ("openid", 0));
    let details = json!({"name": "Lab Test", "email": "lab@example.com", "preferred_username": "lab"});
    assert_eq!(stage.identity("gitlab:77").await, (json!("lab"), details));
    eventually("the grant is found", async || stage.password("gitlab", "lab", PASSWORD).await.status == 302).await;
    assert_eq!(stage.log_in("gitlab", "lab").await.user, "lab");
    gitlab.service().claims = json!({"sub": "9f86d081884c7d65"});
    stage.fails_because("GitLab must be version 11.1", stage.browse("gitlab")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn google_admits_only_the_hosted_domain() {
    let claims = json!({"sub": "1080", "email": "gus@example.com", "hd": "example.com"});
    let (stage, google) = (Stage::take().await, Issuer::start(claims).await);
    google.service().document = json!({"scopes_supported": ["openid", "email", "profile"]});
    google.service().takes_passwords = true;
    // Google has no `ca`.
    let address = json!({"googleURL": google.url});
    let options =
        json!({"byName": {"google": address, "any-google": address}, "proxy": {"trustedCA": {"name": "provider-ca"}}});
    let provider = "
  - name: google
    type: Google
    google: {clientID: cluster, clientSecret: {name: client-secret}, hostedDomain: example.com}
  - name: any-google
    type: Google
    google: {clientID: cluster, clientSecret: {name: client-secret}}";
    stage.configure_with(provider, options).await;
    stage.blames("any-google", "it would admit every Google account").await;
    assert!(stage.browse("any-google").await.status >= 400 && google.requests(AUTHORIZE).is_empty());

    let session = stage.log_in_by_browser("google").await;
    let asked = google.last(AUTHORIZE);
    assert_eq!(
        ["scope", "hd", "access_type"].map(|it| asked.get(it)),
        ["email openid profile", "example.com", "offline"]
    );
    assert_eq!(stage.identity("google:1080").await.0, "gus@example.com");
    stage.password("google", "gus@example.com", PASSWORD).await.says(401, "No identity provider takes a password");
    google.service().claims["iss"] = json!(google.url.trim_start_matches("https://"));
    let session = stage.renewed(&session).await;

    google.service().claims["hd"] = json!("example.com.other.example");
    stage.ends_at_refresh(&session).await;
    stage.browse("google").await.says(403, "only Google accounts of example.com");
    // Anybody can have a personal account under an address of the domain.
    google.service().claims["hd"] = json!(null);
    google.service().userinfo = json!({"hd": "example.com"});
    stage.browse("google").await.says(403, "only Google accounts of example.com");
}
