//! Logging in with the real `oc`.

use crate::harness::*;
use futures::future::join_all;
use serde_json::json;

#[tokio::test]
async fn a_new_user_logs_in_is_refused_is_granted_lists_tokens_and_logs_out() {
    let cluster = shared();
    let (admin, alice) = (cluster.admin_shell(), cluster.shell());
    assert!(cluster.oc_login(&alice, &format!("-u alice -p {PASSWORD}")).ok().starts_with("Login successful"));
    assert_eq!(alice.run("oc whoami").ok(), "alice");
    alice.run("oc get configmaps -n kube-system").fails_with("Forbidden");

    admin.run("oc adm groups new readers alice && oc adm policy add-cluster-role-to-group view readers").ok();
    within(15, "the Group takes effect", async || alice.run("oc get configmaps -n kube-system").code == Some(0)).await;
    alice.run("oc get secrets -n kube-system").fails_with("Forbidden");

    let token = alice.run("oc whoami -t").ok();
    let listed = alice.run("oc get useroauthaccesstokens --no-headers").ok();
    assert!(listed.starts_with(&object_name(&token)) && listed.lines().count() == 1, "{listed}");
    assert_eq!(cluster.oc_login(&cluster.shell(), &format!("--token={token}")).code, Some(0));

    alice.run("oc logout").ok();
    for replica in 0..2 {
        let request =
            || cluster.anonymous().get(format!("{}/api", cluster.listener(replica, "gateway"))).bearer_auth(&token);
        within(1, "the token is dead at the gateway", async || request().answer().await.status == 401).await;
    }
    cluster.oc_login(&cluster.shell(), &format!("--token={token}")).fails_with("invalid or expired");
}

#[tokio::test]
async fn an_unknown_user_and_a_wrong_password_look_alike() {
    let cluster = shared();
    let refusal = async |user: &str, password: &str| {
        let request =
            cluster.authorize("client_id=openshift-challenging-client&response_type=code").header("x-csrf-token", "1");
        let mut answer = request.basic_auth(user, Some(password)).answer().await;
        answer.headers.remove("date");
        (answer.status, answer.headers, answer.text)
    };
    let wrong = refusal("user1", "wrong").await;
    assert_eq!(
        (wrong.0, wrong.1["www-authenticate"].to_str().unwrap(), &*wrong.2),
        (401, r#"Basic realm="openshift""#, "")
    );
    for (user, password) in [
        ("nobody", "wrong"),
        ("nobody", PASSWORD),
        ("USER1", PASSWORD),
        ("user1", ""),
        ("", ""),
        ("kubeadmin", "short"),
    ] {
        assert_eq!(refusal(user, password).await, wrong, "{user}");
    }
    cluster.oc_login(&cluster.shell(), "-u user1 -p wrong").fails_with("Login failed (401 Unauthorized)");
    cluster.get(&format!("{USER_API}/users/user1")).await.expect(404);
}

#[tokio::test]
async fn names_that_no_custom_resource_could_have_log_in() {
    let cluster = shared();
    for (account, user) in [("Zoë Å", "Zoë Å"), ("a/b", "b64:YS9i")] {
        let shell = cluster.shell();
        cluster.oc_login(&shell, &format!("-u '{account}' -p {PASSWORD}")).ok();
        assert_eq!(shell.run("oc whoami").ok(), user);
        assert_eq!(shell.run("oc get user '~' -o jsonpath='{.identities[0]}'").ok(), format!("htpasswd:{user}"));
    }
}

#[tokio::test]
async fn two_hundred_racing_first_logins_make_one_user() {
    let cluster = shared();
    let (client, issuers) = (cluster.anonymous(), [0, 1].map(|replica| cluster.listener(replica, "issuer")));
    let answers = join_all(issuers.iter().cycle().take(200).map(|issuer| {
        let url = format!("{issuer}/oauth/authorize?client_id=openshift-challenging-client&response_type=token");
        client.get(url).basic_auth("user2", Some(PASSWORD)).answer()
    }))
    .await;

    let user = cluster.get(&format!("{USER_API}/users/user2")).await.expect(200);
    assert_eq!(user["identities"], json!(["htpasswd:user2"]));
    assert_eq!(
        cluster.names(&format!("{USER_API}/identities?fieldSelector=user.name=user2")).await,
        ["htpasswd:user2"]
    );
    for answer in answers {
        let token = parameter(answer.location(), "access_token").unwrap();
        assert_eq!(cluster.review(0, &token).await["user"]["uid"], user["metadata"]["uid"]);
    }
}

#[tokio::test]
async fn deleting_a_user_ends_its_tokens_and_oc_shows_what_to_do_about_the_identity() {
    let cluster = shared();
    let (admin, token) = (cluster.admin_shell(), cluster.token("user3").await);
    admin.run("oc delete user user3").ok();
    cluster.catch_up().await;
    assert_eq!(cluster.gateway_status(&token).await, 401);

    let login = || cluster.oc_login(&cluster.shell(), &format!("-u user3 -p {PASSWORD}"));
    let remedy = "oc delete identity htpasswd:user3";
    login().fails_with(remedy);
    admin.run(remedy).ok();
    login().ok();
    assert_eq!(cluster.gateway_status(&token).await, 401, "a namesake revived the token");
}

#[tokio::test]
async fn a_name_collision_is_explained_and_the_advice_works() {
    let cluster = shared();
    let admin = cluster.admin_shell();
    admin.run("oc create user user4 && oc create identity other:x && oc create useridentitymapping other:x user4").ok();
    let login = || cluster.oc_login(&cluster.shell(), &format!("-u user4 -p {PASSWORD}"));
    let remedy = "oc create identity htpasswd:user4; oc create useridentitymapping htpasswd:user4 user4";
    login().fails_with("already belongs to another identity").fails_with(remedy);
    admin.run(remedy).ok();
    login().ok();
}

#[tokio::test]
async fn claim_takes_over_a_user_that_an_admin_made_in_advance() {
    let cluster = shared();
    let made = cluster.post(&format!("{USER_API}/users"), &json!({"metadata": {"name": "user5"}})).await.expect(201);
    assert_eq!(cluster.review(0, &cluster.token("user5").await).await["user"]["uid"], made["metadata"]["uid"]);
}
