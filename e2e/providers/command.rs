//! `portcullis provider`, against real slapd and the OpenID stand-in.

use super::directory::{BIND_PASSWORD, Directory};
use super::issuer::Issuer;
use super::peer::CA;
use super::stage::{CLIENT_SECRET, Stage};
use crate::harness::*;
use crate::kubectl_login::terminal::with_portcullis;
use serde_json::{Value, json};
use url::Url;

const OAUTH: &str = "/apis/config.openshift.io/v1/oauths/cluster";

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn one_provider_is_added_tried_and_removed_and_the_others_stay() {
    let directory = Directory::start("command", true).await;
    directory.add_person("Tess", "tess", "mail: tess@example.com");
    let stage = Stage::take().await;
    stage.set_options(json!({})).await;
    let admin = with_portcullis(stage.admin_shell());
    admin.pipe(&CA.certificate, "cat > ca.crt").ok();
    let before = stage.get(OAUTH).await.expect(200)["spec"].take();

    a_directory_from_flags(&stage, &admin, &directory).await;
    an_openid_provider_from_a_file(&stage, &admin).await;

    stage.log_in("Our-LDAP", "tess").await;
    let removed = parsed(&admin.run("portcullis provider remove Our-LDAP -o json").ok());
    assert_eq!(json!([removed["affected"]["lockedOut"], removed["inForce"]]), json!([["tess"], true]));
    assert!(admin.run("portcullis provider remove tried").ok().contains("Nobody has logged in through it"));
    admin.run("portcullis provider remove tried").fails_with(r#"there is no provider "tried""#);
    assert_eq!(stage.get(OAUTH).await.expect(200)["spec"], before);
    let logs = stage.logs();
    assert!(["provider_added", "provider_removed", "provider_tested"].iter().all(|event| logs.contains(event)));
    stage.leaks_no_secret();
}

async fn a_directory_from_flags(stage: &Stage, admin: &Shell, directory: &Directory) {
    // Someone else's Secret has the name that the command would choose.
    stage.secret("idp-our-ldap", json!({"bindPassword": "theirs"})).await;
    let add = format!(
        "portcullis provider add Our-LDAP --type ldap --url {}/ou=people,dc=example --bind-dn cn=searcher,dc=example \
         --ca-file ca.crt",
        directory.ldaps
    );
    admin.pipe("wrong", &add.replace("ldaps:", "https:")).fails_with("the provider is invalid: ldap.url");
    assert!(admin.pipe("wrong", &add).ok().contains("Created Secret openshift-config/idp-our-ldap-2."));
    let try_as = |password: &str| admin.pipe(password, "portcullis provider test Our-LDAP -u tess -o json");
    try_as(PASSWORD).fails_with("invalid credentials").fails_with("failed at the step reachable");

    admin.pipe(BIND_PASSWORD, &add).fails_with("--replace replaces it");
    let replaced = parsed(&admin.pipe(BIND_PASSWORD, &format!("{add} --replace -o json")).ok());
    let outcome = json!([replaced["result"], replaced["inForce"], replaced["created"]]);
    assert_eq!(outcome, json!(["replaced", true, ["Secret openshift-config/idp-our-ldap-3"]]));
    assert!(admin.pipe(BIND_PASSWORD, &add).ok().contains("has these settings already"));
    assert_eq!(admin.run("oc -n openshift-config extract secret/idp-our-ldap --to=-").ok(), "theirs");

    try_as("wrong").fails_with("failed at the step password");
    let trial = parsed(&try_as(PASSWORD).ok());
    assert_eq!(json!([trial["user"], trial["steps"][8]["step"]]), json!(["tess", "second-factor"]));
    stage.get(&format!("{USER_API}/users/tess")).await.expect(404);
    let as_user =
        stage.at_gateway(reqwest::Method::POST, &format!("{USER_API}/providertests"), &stage.token("user1").await);
    as_user.json(&json!({"provider": "Our-LDAP"})).answer().await.says(403, "cannot update oauths");
}

async fn an_openid_provider_from_a_file(stage: &Stage, admin: &Shell) {
    let issuer = Issuer::start(json!({"sub": "7", "preferred_username": "<b>tom", "groups": ["tried-ops"]})).await;
    let file = format!(
        "\u{feff}- name: tried\r\n  type: OpenID\r\n  openID:\r\n    issuer: {}\r\n    clientID: cluster\r\n    \
         claims: {{preferredUsername: [preferred_username], groups: [groups]}}\r\n",
        issuer.url
    );
    admin.pipe(&format!("{CLIENT_SECRET}\r\n"), "cat > secret").ok();
    let add = "portcullis provider add -f - --secret-file secret --ca-file ca.crt";
    admin.pipe(&file.replace("clientID", "clientId"), add).fails_with(r#"there is no field "openID.clientId""#);
    let callback = format!("{}/oauth2callback/tried", stage.text("issuer"));
    assert!(admin.pipe(&file, add).ok().ends_with(&callback));
    let listed = parsed(&admin.run("portcullis provider list -o json").ok());
    assert_eq!(json!([listed["providers"][2]["callbackURL"], listed["providers"][2]["faults"]]), json!([callback, []]));

    let trial = parsed(&admin.run("portcullis provider test tried -o json").ok());
    let start = Url::parse(trial["url"].as_str().unwrap()).unwrap();
    let page = browse_from(stage, &start).await;
    for words in ["This login would work", "tom (a new User)", "tried-ops"] {
        page.says(200, words);
    }
    assert!(page.cookie("ssn").is_none() && !page.text.contains("<b>"), "{page:#?}");
    stage.get(&format!("{USER_API}/identities/tried:7")).await.expect(404);
    stage.get(&format!("{USER_API}/groups/tried-ops")).await.expect(404);
    browse_from(stage, &trial_from_console(stage, "tried").await).await.says(200, "This login would work");
    issuer.service().client_secret = "another";
    browse_from(stage, &start).await.says(200, "This login would not work");
}

async fn browse_from(stage: &Stage, start: &Url) -> Answer {
    let go_to_start = |url: &mut Url| {
        if url.as_str().contains("idp=the-trial") {
            url.clone_from(start);
        }
    };
    stage.browse_editing("the-trial", go_to_start).await
}

/// Returns the address at which the test goes on in a browser.
async fn trial_from_console(stage: &Stage, provider: &str) -> Url {
    stage.make_admin("user40").await;
    let mut jar = stage.jar();
    jar.get("/console/providers").await;
    let through_htpasswd = format!("{}&idp=htpasswd", jar.url);
    let csrf = jar.log_in(&through_htpasswd, "user40").await.field("csrf");
    let page = jar.post("/console/providers", &[("csrf", &csrf), ("intent", "test"), ("item", provider)]).await;
    let (before_link, _) = page.text.split_once("\">Go on at the provider").expect(&page.text);
    Url::parse(before_link.rsplit('"').next().unwrap()).unwrap()
}
