//! What OpenShift's own console and its operator ask of us, in their order.

use super::rig::{MANAGED, Rig};
use crate::harness::*;
use portcullis_pki::{Trust, outbound};
use serde_json::json;
use std::time::Duration;

const CALLBACK: &str = "https://console.apps.test/auth/callback";

pub async fn it_is_left_alone_and_gets_what_it_needs(rig: &Rig) {
    let (cluster, client) = (&rig.cluster, format!("{OAUTH_API}/oauthclients/console"));
    let theirs = [
        &*client,
        "/apis/config.openshift.io/v1/clusteroperators/console",
        &format!("{MANAGED}/configmaps/console-public"),
    ];
    for path in theirs {
        cluster.get(path).await.expect(404);
    }
    let mut watch = cluster
        .admin(reqwest::Method::GET, &format!("{OAUTH_API}/oauthclients?watch=1&fieldSelector=metadata.name=console"))
        .lines()
        .await;
    let fields = json!({"metadata": {"name": "console"}, "grantMethod": "auto", "secret": "their-secret", "redirectURIs": [CALLBACK]});
    cluster.post(&format!("{OAUTH_API}/oauthclients"), &fields).await.expect(201);
    let created = watch.event().await["object"].take();
    let published = format!("{MANAGED}/configmaps/oauth-serving-cert");
    let bundle = cluster.get(&published).await.expect(200);

    let pem =
        format!("{}{}", bundle["data"]["ca-bundle.crt"].as_str().unwrap(), rig.authority("cluster-ca").certificate);
    let console = outbound::direct(&Trust::from_pem(&pem).unwrap(), None, Duration::from_secs(PATIENCE)).unwrap();
    let api = "https://api.test:6443";
    let document = console.get(format!("{api}/.well-known/oauth-authorization-server")).answer().await.expect(200);
    let [issuer, authorize, exchange] =
        ["issuer", "authorization_endpoint", "token_endpoint"].map(|field| document[field].as_str().unwrap());
    // Any status will do here, as long as the console trusts the certificate.
    console.head(issuer).answer().await;

    let mut browser = Jar::new(console.clone(), issuer);
    let begin =
        format!("{authorize}?client_id=console&redirect_uri={CALLBACK}&response_type=code&scope=user%3Afull&state=s1");
    let reply = browser.log_in(&begin, "alice").await;
    assert_eq!(parameter(reply.location(), "state").unwrap(), "s1");
    let form = [
        ("grant_type", "authorization_code"),
        ("code", &parameter(reply.location(), "code").unwrap()),
        ("redirect_uri", CALLBACK),
    ];
    let tokens =
        console.post(exchange).basic_auth("console", Some("their-secret")).form(&form).answer().await.expect(200);
    let token = access_token(&tokens);
    let review = cluster.post("/apis/authentication.k8s.io/v1/tokenreviews", &json!({"spec": {"token": token}})).await;
    assert_eq!(review.expect(201)["status"]["user"]["username"], "alice");
    assert!(browser.log_in(&format!("{exchange}/request"), "alice").await.text.contains("Display Token"));

    let own = format!("{api}{OAUTH_API}/oauthaccesstokens/{}", object_name(token));
    console.delete(own).bearer_auth(token).answer().await.expect(200);
    let logout = console.post(format!("{issuer}/logout")).header("origin", "https://console.apps.test");
    let logout = logout.form(&[("then", "https://console.apps.test/")]).answer().await;
    assert_eq!([&logout.cookie("ssn").unwrap(), logout.location()], ["ssn=", "https://console.apps.test/"]);

    // Any write to either would restart the console's pods.
    for (path, before) in [(&client, created), (&published, bundle)] {
        assert_eq!(
            cluster.get(path).await.expect(200)["metadata"]["resourceVersion"],
            before["metadata"]["resourceVersion"]
        );
    }
}
