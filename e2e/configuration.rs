//! Changes to `OAuth/cluster` and its Secrets, on a running cluster.

use crate::harness::*;
use serde_json::{Value, json};

const OAUTH: &str = "/apis/config.openshift.io/v1/oauths/cluster";

fn provider(name: &str, method: &str) -> Value {
    json!({"name": name, "mappingMethod": method, "type": "HTPasswd", "htpasswd": {"fileData": {"name": "htpasswd"}}})
}

async fn user_via(cluster: &Cluster, account: &str, provider: &str) -> Value {
    cluster.review(0, &cluster.token_with(account, &format!("&idp={provider}")).await).await["user"]["username"].take()
}

#[tokio::test]
async fn changes_go_live_without_a_restart_and_faults_are_named() {
    let cluster = Cluster::with_accounts("configuration", &[]);
    a_messy_file_works_and_its_bad_lines_are_numbered(&cluster).await;
    mapping_methods_decide_the_user(&cluster).await;
    a_broken_provider_is_named_and_spares_the_others(&cluster).await;
    default_clients_and_certificates_are_restored(&cluster).await;
    assert_eq!(cluster.describe(), cluster.info, "a process was restarted");
}

async fn a_messy_file_works_and_its_bad_lines_are_numbered(cluster: &Cluster) {
    let formats = [("bcrypt", "-B"), ("apr1", "-m"), ("sha1", "-s"), ("sha256", "-2"), ("sha512", "-5")];
    let good: String = formats.iter().map(|(name, option)| htpasswd_line(option, name)).collect();
    let file = format!("\u{feff}{good}#{}plain:leaked-password\n", htpasswd_line("-B", "user0")).replace('\n', "\r\n");
    cluster.set_htpasswd("htpasswd", file);
    let waited = cluster.wait("2m");
    assert!(waited.code == Some(0) && waited.stderr.contains("line 7 is skipped"), "{waited:#?}");
    for (name, _) in formats {
        cluster.token(name).await;
    }
    for name in ["user0", "#user0", "plain"] {
        cluster.attempt(name, "").await.expect(401);
    }
    let degraded = cluster.condition("Degraded").await;
    assert!(
        degraded["status"] == "True"
            && degraded["message"].as_str().unwrap().contains("Secret openshift-config/htpasswd, key htpasswd: line 7")
    );
    assert!(!format!("{degraded}{}", cluster.logs()).contains("leaked-password"));
    cluster.set_htpasswd("htpasswd", good);
}

async fn mapping_methods_decide_the_user(cluster: &Cluster) {
    let providers = ["claim", "lookup", "add", "generate"].map(|method| provider(method, method));
    cluster
        .patch(
            OAUTH,
            &json!({"spec": {"identityProviders": providers, "tokenConfig": {"accessTokenMaxAgeSeconds": 900}}}),
        )
        .await
        .expect(200);
    cluster.converge();
    assert!(cluster.attempt("sha1", "&idp=claim").await.text.contains("already belongs to another identity"));
    assert_eq!(user_via(cluster, "sha1", "add").await, "sha1");
    assert_eq!(user_via(cluster, "sha1", "generate").await, "sha12");
    assert!(cluster.attempt("sha1", "&idp=lookup").await.text.contains("oc create identity lookup:sha1"));
    cluster.admin_shell().run("oc create identity lookup:sha1").ok();
    assert!(
        cluster.attempt("sha1", "&idp=lookup").await.text.contains("oc create useridentitymapping lookup:sha1 USER")
    );
    cluster.admin_shell().run("oc create useridentitymapping lookup:sha1 apr1").ok();
    assert_eq!(user_via(cluster, "sha1", "lookup").await, "apr1");
    assert_eq!(parameter(cluster.attempt("sha1", "&idp=add").await.location(), "expires_in").unwrap(), "900");
}

async fn a_broken_provider_is_named_and_spares_the_others(cluster: &Cluster) {
    let ldap = json!({"name": "corp", "type": "LDAP", "ldap": {"url": "ldap://127.0.0.1/dc=example"}});
    let mut dangling = provider("generate", "generate");
    dangling["htpasswd"]["fileData"]["name"] = json!("missing");
    let stored = cluster
        .patch(OAUTH, &json!({"spec": {"identityProviders": [dangling, ldap, provider("add", "add")]}}))
        .await
        .expect(200);
    assert_eq!(stored["spec"]["identityProviders"][1], ldap, "another provider's settings were dropped");
    eventually("it is reported", async || cluster.condition("Degraded").await["status"] == "True").await;
    cluster.stalls_on("Secret openshift-config/missing does not exist").await;
    cluster.doctor_finds("identity-provider-config").await;
    assert!(
        cluster.condition("Degraded").await["message"]
            .as_str()
            .unwrap()
            .contains(r#""corp": ldap.attributes.id must name an attribute"#)
    );
    eventually("the removed provider goes", async || cluster.attempt("sha1", "&idp=claim").await.status == 400).await;
    assert_eq!(
        [user_via(cluster, "sha1", "generate").await, user_via(cluster, "sha1", "add").await],
        ["sha12", "sha1"]
    );
    assert_eq!(cluster.condition("Available").await["status"], "True");

    cluster.patch(OAUTH, &json!({"spec": {"identityProviders": [provider("add", "add")]}})).await.expect(200);
    cluster.converge();
    assert_eq!(cluster.condition("Degraded").await["message"], "All is well");
}

async fn default_clients_and_certificates_are_restored(cluster: &Cluster) {
    let client = format!("{OAUTH_API}/oauthclients/openshift-challenging-client");
    cluster
        .patch(
            &client,
            &json!({"redirectURIs": ["https://evil.example"], "secret": "x", "accessTokenMaxAgeSeconds": 77}),
        )
        .await
        .expect(200);
    let admin = cluster.admin_shell();
    let certificate = "secret portcullis-serving-certificate -n openshift-authentication-operator";
    let served = || {
        admin
            .run(&format!(
                "openssl s_client -connect {} </dev/null | openssl x509",
                cluster.text("issuer").trim_start_matches("https://")
            ))
            .ok()
    };
    let before = served();
    admin
        .run(&format!(
            "oc delete oauthclient openshift-browser-client --wait=false && oc delete {certificate} --wait=false"
        ))
        .ok();
    eventually("a new certificate is served", async || served() != before).await;
    cluster.converge();

    let restored = cluster.get(&client).await.expect(200);
    assert_eq!(restored["redirectURIs"], json!([format!("{}/oauth/token/implicit", cluster.text("issuer"))]));
    assert_eq!((&restored["secret"], &restored["accessTokenMaxAgeSeconds"]), (&Value::Null, &json!(77)));
    assert_eq!(
        cluster.get(&format!("{OAUTH_API}/oauthclients/openshift-browser-client")).await.expect(200)["secret"]
            .as_str()
            .unwrap()
            .len(),
        43
    );
    assert_eq!(
        cluster.names("/api/v1/namespaces/openshift-authentication/secrets").await.len(),
        1,
        "old bundles remain"
    );
    cluster.oc_login(&cluster.shell(), &format!("-u sha1 -p {PASSWORD}")).ok();
}
