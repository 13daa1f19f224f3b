//! Second factors, suspensions, grants and the history, through a new sealing key and into another cluster.

use super::import;
use crate::harness::*;
use crate::people_commands::authenticator::totp_code;
use portcullis_api::account::{PASSWORD_PATH, TOTP_CONFIRM_PATH, TOTP_PATH};
use serde_json::{Value, json};
use std::process::{Command, Stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

/// A person's authenticator app. A code works once, so each test of a factor takes another person.
struct App {
    user: &'static str,
    secret: String,
}

impl App {
    async fn enrol(cluster: &Cluster, user: &'static str) -> Self {
        let token = cluster.token(user).await;
        let post = |path| cluster.anonymous().post(format!("{}{path}", cluster.text("issuer"))).bearer_auth(&token);
        let offer = post(TOTP_PATH).answer().await.expect(200);
        let app = Self { user, secret: offer["secret"].as_str().unwrap().to_owned() };
        let form = [("state", offer["state"].as_str().unwrap()), ("code", &totp_code(&app.secret, 0))];
        post(TOTP_CONFIRM_PATH).form(&form).answer().await.expect(200);
        app
    }

    /// The enrolment may have spent the present code, so this gives the next one.
    async fn is_needed_and_works(&self, cluster: &Cluster) {
        assert_eq!(cluster.attempt_at(0, self.user, PASSWORD).await.status, 401);
        let login = cluster.attempt_at(0, self.user, &format!("{PASSWORD}{}", totp_code(&self.secret, 30))).await;
        assert_eq!(login.status, 302, "{login:#?}");
    }
}

async fn replace_sealing_key(cluster: &Cluster) {
    cluster.delete(SEALING_KEY).await.expect(200);
    eventually("there is a new key", async || cluster.get(SEALING_KEY).await.status == 200).await;
    cluster.converge();
}

/// Answers one request, and returns its JSON body.
async fn next_message(channel: &TcpListener) -> Value {
    let (mut stream, _) = channel.accept().await.unwrap();
    let mut request = Vec::new();
    while !request.ends_with(b"\"}") {
        assert_ne!(stream.read_buf(&mut request).await.unwrap(), 0);
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await.unwrap();
    serde_json::from_str(String::from_utf8(request).unwrap().split_once("\r\n\r\n").unwrap().1).unwrap()
}

pub struct People {
    unused_app: App,
    token_with_grant: String,
}

impl People {
    pub async fn set_up(cluster: &Cluster) -> Self {
        let channel = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hooks/s3cret\r\n", channel.local_addr().unwrap());
        let secret = json!({"metadata": {"name": "chat"}, "stringData": {"url": url}});
        cluster.post("/api/v1/namespaces/openshift-config/secrets", &secret).await.expect(201);
        let rules = json!({"mfa": {"groups": ["admins"]}, "access": {"webhook": {"name": "chat"}}, "audit": {"requests": true}});
        cluster.patch(INSTALLATION, &json!({"spec": rules})).await.expect(200);

        let admins = json!({"metadata": {"name": "admins"}, "users": ["user10"]});
        cluster.post(&format!("{USER_API}/groups"), &admins).await.expect(201);

        let (app, unused_app) = (App::enrol(cluster, "user5").await, App::enrol(cluster, "user6").await);
        replace_sealing_key(cluster).await;
        app.is_needed_and_works(cluster).await;

        let token_with_grant = cluster.token("user7").await;
        let grant = json!({"user": "user7", "group": "team", "seconds": 3600, "reason": "<!channel>"});
        assert!(cluster.post(&format!("{USER_API}/accessgrants"), &grant).await.status < 300);
        let message =
            tokio::time::timeout(std::time::Duration::from_secs(PATIENCE), next_message(&channel)).await.unwrap();
        let text = message["text"].as_str().unwrap();
        assert!(text.contains("has granted `user7` the group `team`") && !text.contains('<'), "{text}");

        cluster.token("user8").await;
        cluster.post(&format!("{USER_API}/people/user8/disable"), &json!({})).await.expect(200);
        let is_stored = async || cluster.get(super::RECORDS).await.text.contains("user_disabled");
        eventually("the history is stored", is_stored).await;
        assert!(!cluster.logs().contains("hooks/s3cret"));
        Self { unused_app, token_with_grant }
    }

    pub async fn have_arrived_in(&self, cluster: &Cluster) {
        // Had the password file come first, the Group's member could have logged in without a factor.
        let revision = async |path: &str| -> u64 {
            cluster.get(path).await.expect(200)["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
        };
        let password_file = "/api/v1/namespaces/openshift-config/secrets/htpasswd";
        assert!(revision(&format!("{USER_API}/groups/admins")).await < revision(password_file).await);
        assert_ne!(cluster.attempt("user10", "").await.status, 302);

        self.unused_app.is_needed_and_works(cluster).await;
        let groups = cluster.review(0, &self.token_with_grant).await["user"]["groups"].take();
        assert!(groups.as_array().unwrap().contains(&json!("team")), "{groups}");
        assert_ne!(cluster.attempt("user8", "").await.status, 302);
        let history = cluster.get(&format!("{USER_API}/auditevents?user=user8&search=disabled")).await.expect(200);
        assert_eq!(history["events"][0]["event"], "user_disabled");
    }
}

/// Both clusters have `user7`. The `target` has never had the key that seals the new secret.
pub async fn a_factor_is_resealed_for_a_cluster_that_keeps_its_key(source: &Cluster, target: &Cluster) {
    replace_sealing_key(source).await;
    let app = App::enrol(source, "user7").await;
    let backup = source.dir.join("later");
    source.portcullis(&format!("export {}", backup.display())).ok();
    let key = target.get(SEALING_KEY).await.expect(200);
    import(target, &backup, "--keep-existing").ok();
    assert_eq!(target.get(SEALING_KEY).await.expect(200), key);
    // Changes reach a replica in order, so one that knows this token has seen the import.
    assert_eq!(target.review(0, &target.token("user99").await).await["authenticated"], true);
    app.is_needed_and_works(target).await;
}

/// No built-in server runs here, so `uninstall` is stopped once it has written the password file. That ends the cluster.
pub async fn going_back_to_openshift_lets_nobody_back_in_silently(cluster: &Cluster) {
    let change = cluster.anonymous().post(format!("{}{PASSWORD_PATH}", cluster.text("issuer")));
    let change = change.bearer_auth(cluster.token("user9").await).form(&[("password", "a-password-of-my-own")]);
    change.answer().await.expect(200);
    let admin = cluster.admin_shell();
    for line in [
        "create namespace openshift-oauth-apiserver",
        "-n openshift-oauth-apiserver create deployment apiserver --image=built-in",
        "-n openshift-authentication create configmap portcullis-takeover --from-literal=holder=portcullis",
    ] {
        admin.run(&format!("oc {line}")).ok();
    }
    let running = json!({"status": {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}});
    let status = "/apis/apps/v1/namespaces/openshift-oauth-apiserver/deployments/apiserver/status";
    cluster.patch(status, &running).await.expect(200);

    cluster.portcullis("uninstall").fails_with(r#"disabled here: ["user8"]"#);
    let notes = cluster.portcullis("uninstall --dry-run").stderr;
    for loss in [r#""user8" is disabled"#, "people who have one: 3", "for access end (1)", "password files (1)"] {
        assert!(notes.contains(loss), "{notes}");
    }
    let mut uninstall = Command::new(PORTCULLIS);
    uninstall.args(["uninstall", "--admit-disabled", "--kubeconfig", cluster.text("adminKubeconfig")]);
    let mut uninstall = uninstall.stderr(Stdio::null()).spawn().unwrap();
    let check =
        "oc -n openshift-config extract secret/htpasswd --confirm && htpasswd -vb htpasswd user9 a-password-of-my-own";
    eventually("the chosen password is in the file", async || admin.run(check).code == Some(0)).await;
    uninstall.kill().unwrap();
    uninstall.wait().unwrap();
}
