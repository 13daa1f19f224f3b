//! Export and import.

mod people;

use crate::harness::*;
use jiff::SignedDuration;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

const SECRET: &str = "client-s3cret";
const OAUTH: &str = "/apis/config.openshift.io/v1/oauths/cluster";

fn import(cluster: &Cluster, file: &Path, flags: &str) -> Outcome {
    cluster.portcullis(format!("import {} {flags}", file.display()).trim())
}

fn report(outcome: Outcome) -> Value {
    serde_json::from_str(&outcome.ok()).unwrap()
}

/// Everything that a backup must bring back. The default clients are each cluster's own.
async fn contents(cluster: &Cluster) -> Vec<Value> {
    let records = cluster.get(RECORDS).await.expect(200);
    // Each cluster adds to its own history.
    let stored = records["items"].as_array().unwrap().iter().filter(|record| record["holds"] != "History");
    let stored = stored.map(|record| record["data"].clone());
    let is_default_client = |data: &str| data.contains("grantMethod") && !data.contains(r#""name":"app""#);
    let mut all: Vec<Value> = stored.filter(|data| !is_default_client(data.as_str().unwrap())).collect();
    for (path, part) in [
        (OAUTH, "/spec"),
        (INSTALLATION, "/spec/providers"),
        (INSTALLATION, "/spec/mfa"),
        (INSTALLATION, "/spec/access"),
        (INSTALLATION, "/spec/audit"),
        (SEALING_KEY, "/data"),
        ("/api/v1/namespaces/openshift-config/secrets/chat", "/data"),
        ("/api/v1/namespaces/openshift-config/secrets/htpasswd", "/data"),
    ] {
        all.push(cluster.get(path).await.expect(200).pointer(part).cloned().unwrap_or_default());
    }
    all
}

#[tokio::test]
async fn a_backup_restores_into_an_empty_cluster_and_openshifts_objects_move_in() {
    let (old, new) =
        (Cluster::with_accounts("transfer-old", &[]), Cluster::start(&cluster_folder("transfer-new"), &[]));
    let admin = old.admin_shell();
    let tokens = [("alice", old.token("alice").await), ("Zoë Å", old.token("Zoë Å").await)];
    let revoked = old.token("alice").await;
    admin.run(&format!("oc delete oauthaccesstoken {} && oc adm groups new team alice", object_name(&revoked))).ok();
    let client = json!({"metadata": {"name": "app"}, "grantMethod": "auto", "secret": SECRET, "redirectURIs": ["https://app.example/cb"], "respondWithChallenges": true});
    old.post(&format!("{OAUTH_API}/oauthclients"), &client).await.expect(201);
    old.patch(INSTALLATION, &json!({"spec": {"providers": {"byName": {"htpasswd": {"letterCase": "Preserve"}}}}}))
        .await
        .expect(200);

    let backup = old.dir.join("backup");
    fs::write(&backup, "someone's notes").unwrap();
    old.portcullis(&format!("export {}", backup.display())).fails_with("it exists and is not a backup");
    // An earlier backup, which anyone could read.
    fs::write(&backup, old.portcullis("export -").ok()).unwrap();
    assert_eq!(report(old.portcullis(&format!("export {} -o json", backup.display())))["counts"]["Group"], 1);
    assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);

    bad_files_and_dry_runs_write_nothing(&old, &new, &backup).await;

    let people = people::People::set_up(&old).await;
    let refresh_token = session(&old).await;
    new.portcullis(&format!("import --from-kubeconfig {}", old.text("adminKubeconfig"))).fails_with("only a backup");
    old.portcullis(&format!("export {}", backup.display())).ok();

    let restored = import(&new, &backup, "").ok();
    assert!(restored.contains("the backup's sealing key takes over") && !restored.contains("s3cret"), "{restored}");
    assert_eq!(contents(&new).await, contents(&old).await);
    new.converge();
    for (user, token) in &tokens {
        assert_eq!(new.review(0, token).await["user"], old.review(0, token).await["user"]);
        assert_eq!(new.review(0, token).await["user"]["username"], *user);
    }
    assert_eq!(new.gateway_status(&revoked).await, 401);
    assert_eq!(new.gateway_status(&new.token("alice").await).await, 200);
    people.have_arrived_in(&new).await;
    let again = report(import(&new, &backup, "-o json"));
    let by_kind = again["counts"].as_object().unwrap();
    let is_unchanged = |counts: &Value| counts.as_object().unwrap().keys().eq(["unchanged"]);
    assert!(!by_kind.is_empty() && by_kind.values().all(is_unchanged), "{again}");

    let renewal = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
    let request = new.anonymous().post(format!("{}/oauth/token", new.text("issuer"))).basic_auth("app", Some(SECRET));
    let renewed = request.form(&renewal).answer().await.expect(200);
    assert_eq!(new.gateway_status(renewed["access_token"].as_str().unwrap()).await, 200);

    conflicts_are_named_and_need_a_flag(&new, &backup);
    // The backup is the past of one cluster, and was imported into the other.
    for cluster in [&old, &new] {
        what_was_ended_comes_back_only_with_a_flag(cluster, &backup, &tokens).await;
    }
    people::a_factor_is_resealed_for_a_cluster_that_keeps_its_key(&new, &old).await;
    a_killed_import_from_openshift_resumes_and_its_token_works(&new).await;
    people::going_back_to_openshift_lets_nobody_back_in_silently(&new).await;
}

/// The refresh token of a new session.
async fn session(cluster: &Cluster) -> String {
    let granted = cluster.authorize_as("alice", "client_id=app&response_type=code&scope=offline_access").await;
    let code = parameter(granted.location(), "code").unwrap();
    let issued = cluster.exchange(&[("code", &code)]).basic_auth("app", Some(SECRET)).answer().await.expect(200);
    issued["refresh_token"].as_str().unwrap().to_owned()
}

async fn bad_files_and_dry_runs_write_nothing(old: &Cluster, new: &Cluster, backup: &Path) {
    let before = (new.get(OAUTH).await.text, new.get(SEALING_KEY).await.text, new.names(RECORDS).await);
    let (whole, cut) = (fs::read_to_string(backup).unwrap(), old.dir.join("cut"));
    fs::write(&cut, whole.trim_end().rsplit_once('\n').unwrap().0).unwrap();
    import(new, backup, &cut.display().to_string()).fails_with("truncated");
    import(new, Path::new(old.text("adminKubeconfig")), "").fails_with("holds no users");

    // A dump would hold this Secret and a live read would not, so their reports would differ.
    old.admin_shell().run("oc -n openshift-config delete secret portcullis-htpasswd-history").ok();
    let kinds = "users,identities,groups,oauthclients,oauthclientauthorizations,oauthaccesstokens,oauths,secret";
    let dump = |form| old.admin_shell().run(&format!("oc -n openshift-config get {kinds} -o {form}")).ok();
    let from_input =
        |dump: String| report(new.admin_shell().pipe(&dump, &format!("{PORTCULLIS} import - --dry-run -o json")));
    let live =
        report(new.portcullis(&format!("import --from-kubeconfig {} --dry-run -o json", old.text("adminKubeconfig"))));
    assert_eq!(live["counts"]["OAuthClient"], json!({"created": 1, "unchanged": 5}));
    assert_eq!(live["counts"]["Secret"], json!({"created": 1}));
    assert_eq!(
        live["counts"]["OAuthAccessToken"],
        report(import(new, backup, "--dry-run -o json"))["counts"]["OAuthAccessToken"]
    );
    assert_eq!([from_input(dump("json")), from_input(dump("yaml"))], [live.clone(), live]);
    assert_eq!((new.get(OAUTH).await.text, new.get(SEALING_KEY).await.text, new.names(RECORDS).await), before);
}

fn conflicts_are_named_and_need_a_flag(cluster: &Cluster, backup: &Path) {
    let admin = cluster.admin_shell();
    admin.run("oc adm groups add-users team eve && oc delete oauthclient app").ok();
    admin
        .run(r#"oc patch oauth cluster --type=merge -p '{"spec": {"tokenConfig": {"accessTokenMaxAgeSeconds": 600}}}'"#)
        .ok();
    let state = || {
        admin.run("oc get group/team oauth/cluster oauthclient/app --ignore-not-found -o jsonpath='{.items[*].users}{..accessTokenMaxAgeSeconds}{..secret}'").ok()
    };
    import(cluster, backup, "")
        .fails_with(r#"conflict: Group "team": it differs in users"#)
        .fails_with(r#"conflict: OAuth "cluster""#)
        .fails_with("nothing was written: 2 in conflict");
    assert_eq!(state(), r#"["alice","eve"]600"#);
    import(cluster, backup, "--keep-existing").ok();
    assert_eq!(state(), r#"["alice","eve"]600client-s3cret"#);
    import(cluster, backup, "--overwrite").ok();
    assert_eq!(state(), r#"["alice"]client-s3cret"#);
}

async fn what_was_ended_comes_back_only_with_a_flag(cluster: &Cluster, backup: &Path, tokens: &[(&str, String); 2]) {
    let [(_, alices), (_, zoes)] = tokens;
    cluster.delete(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(zoes))).await.expect(200);
    cluster.portcullis("user remove alice").ok();
    cluster.admin_shell().pipe("another-password", &format!("{PORTCULLIS} user passwd user1")).ok();
    let state = async || {
        cluster.converge();
        json!({
            "tokens": [cluster.gateway_status(alices).await, cluster.gateway_status(zoes).await],
            "logins": [cluster.attempt("alice", "").await.status, cluster.attempt("user1", "").await.status],
            "team": cluster.get(&format!("{USER_API}/groups/team")).await.expect(200)["users"],
        })
    };
    let printed = import(cluster, backup, "--overwrite").ok();
    assert!(printed.contains("--revive users") && printed.contains("--revive tokens"), "{printed}");
    assert_eq!(state().await, json!({"tokens": [401, 401], "logins": [401, 401], "team": null}));

    import(cluster, backup, "--overwrite --revive users,tokens,passwords").ok();
    assert_eq!(state().await, json!({"tokens": [200, 200], "logins": [302, 302], "team": ["alice"]}));
}

/// In the shape that `oc get -o json` gives on OpenShift.
fn openshift_objects(token: &str, created: &str) -> Vec<Value> {
    let manager = json!({"manager": "oauth-server", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": {"f:scopes": {}}});
    let metadata = |name: &str| json!({"name": name, "uid": format!("uid-{name}"), "resourceVersion": "77", "creationTimestamp": created, "managedFields": [manager]});
    let user = |name: &str| json!({"apiVersion": "user.openshift.io/v1", "kind": "User", "metadata": metadata(name), "groups": null});
    let token = json!({
        "apiVersion": "oauth.openshift.io/v1", "kind": "OAuthAccessToken", "metadata": metadata(&object_name(token)),
        "authorizeToken": "sha256~spent-code", "clientName": "openshift-challenging-client", "expiresIn": 86400,
        "redirectURI": "https://oauth-openshift.apps.example.com/oauth/token/implicit", "scopes": ["user:full"],
        "userName": "moved-299", "userUID": "uid-moved-299",
    });
    let unnamed = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull-secret", "namespace": "openshift-config"}});
    let consent = |account: &str| {
        let client = format!("system:serviceaccount:default:{account}");
        json!({"apiVersion": "oauth.openshift.io/v1", "kind": "OAuthClientAuthorization", "metadata": metadata(&format!("moved-0:{client}")),
            "clientName": client, "userName": "moved-0", "userUID": "uid-moved-0", "scopes": ["user:info"]})
    };
    [token, consent("proxy"), consent("absent"), unnamed, user("system:admin")]
        .into_iter()
        .chain((0..300).map(|n| user(&format!("moved-{n}"))))
        .collect()
}

async fn a_killed_import_from_openshift_resumes_and_its_token_works(cluster: &Cluster) {
    let (token, file) = (format!("sha256~{}", "m".repeat(43)), cluster.dir.join("openshift.json"));
    let created = format!("{:.0}", now() - SignedDuration::from_hours(5));
    fs::write(
        &file,
        json!({"apiVersion": "v1", "kind": "List", "items": openshift_objects(&token, &created)}).to_string(),
    )
    .unwrap();
    let account = cluster
        .post("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": {"name": "proxy"}}))
        .await
        .expect(201);
    import(cluster, &file, "").fails_with(r#"invalid: User "system:admin": metadata.name"#);

    let mut command = Command::new(PORTCULLIS);
    command.args(["import", "--skip-invalid", "--kubeconfig", cluster.text("adminKubeconfig")]).arg(&file);
    let mut first = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("it has begun", async || cluster.get(&format!("{USER_API}/users/moved-0")).await.status == 200).await;
    first.kill().unwrap();
    first.wait().unwrap();
    // A write that was under way can land late, and stop one more run.
    eventually("it finishes", async || import(cluster, &file, "--skip-invalid").code == Some(0)).await;
    assert_eq!(
        report(import(cluster, &file, "--skip-invalid -o json"))["counts"]["User"],
        json!({"unchanged": 300, "invalid": 1})
    );

    assert_eq!(cluster.review(0, &token).await["user"]["uid"], "uid-moved-299");
    let stored = cluster.get(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(&token))).await;
    assert_eq!(stored.expect(200)["metadata"]["creationTimestamp"], created);
    assert!(!stored.text.contains("spent-code") && !stored.text.contains("managedFields"), "{}", stored.text);
    let records = cluster.get(RECORDS).await.expect(200);
    let consents =
        records["items"].as_array().unwrap().iter().filter(|record| record["holds"] == "OAuthClientAuthorization");
    assert_eq!(consents.map(|record| &record["clientUID"]).collect::<Vec<_>>(), [&account["metadata"]["uid"]]);
    cluster.get("/api/v1/namespaces/openshift-config/secrets/pull-secret").await.expect(404);
}
