//! A cluster whose API server has no flag of ours. Tests that need to spoil a cluster take their turn on it too.

use crate::gateway::{access_reviews, forwarding, projects, rbac};
use crate::harness::*;
use crate::{console, openid, removal};
use portcullis_api::well_known::CANARY_USER;
use reqwest::Method;
use serde_json::{Value, json};

const WHOAMI: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
const GATEWAY: &str = "system:serviceaccount:openshift-authentication:portcullis-gateway";

#[tokio::test]
async fn login_works_with_no_api_server_flag() {
    let cluster = Cluster::with_accounts("impersonation", &["--attach=impersonate", "--replicas=2"]);
    for argument in cluster.command_of("apiserver-0") {
        let flag = argument.split('=').next().unwrap();
        assert!(!flag.contains("webhook") && !flag.contains("authorization-config"), "{argument}");
    }
    assert!(cluster.info["webhookKubeconfig"].is_null());
    cluster.admin_shell().run("oc create clusterrolebinding root --clusterrole=cluster-admin --user=user0").ok();

    a_request_is_its_callers_and_nobody_elses(&cluster).await;
    the_gateways_account_can_only_impersonate(&cluster);
    a_callers_own_as_needs_the_right(&cluster).await;
    constrained_rights_count_only_where_kubernetes_has_them(&cluster).await;
    scopes_are_enforced(&cluster).await;
    projects::a_person_sees_only_their_projects(&cluster).await;
    projects::only_oc_discovers_projects(&cluster).await;
    projects::a_project_is_made_and_deleted_with_the_callers_rights(&cluster).await;
    access_reviews::a_review_needs_the_rights_of_its_kubernetes_twin(&cluster).await;
    access_reviews::who_can_tells_only_what_the_caller_could_find_out(&cluster).await;
    forwarding::by_default_it_forwards_only_our_tokens_and_every_login_works(&cluster).await;
    no_account_yields_a_system_user(&cluster).await;
    removal::it_ends_their_tokens_sessions_codes_and_watches_for_good(&cluster).await;
    console::a_colleague_gets_in_and_a_revoked_session_ends_their_watch(&cluster).await;
    console::it_outlasts_an_outage_says_why_and_recovers(&cluster).await;
    projects::long_lists_are_read_to_their_end(&cluster).await;
    projects::a_cluster_that_has_projects_answers_for_itself(&cluster).await;
    it_needs_no_right_to_impersonate_all_authenticated_users(&cluster).await;
    without_the_right_to_impersonate_nothing_gets_through(&cluster).await;
    openid::kube_apiserver_accepts_id_tokens_across_a_key_rotation(&cluster).await;
}

async fn whoami(cluster: &Cluster, token: &str, headers: &[(&str, &str)]) -> Answer {
    let request = cluster.at_gateway(Method::POST, WHOAMI, token).json(&json!({}));
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).answer().await
}

#[track_caller]
fn user_in(answer: &Answer) -> Value {
    answer.expect(201)["status"]["userInfo"].take()
}

async fn a_request_is_its_callers_and_nobody_elses(cluster: &Cluster) {
    cluster
        .post(&format!("{USER_API}/groups"), &json!({"metadata": {"name": "team"}, "users": ["Zoë Å"]}))
        .await
        .expect(201);
    cluster.catch_up().await;
    let token = cluster.token("Zoë Å").await;
    let user = user_in(
        &whoami(cluster, &token, &[("x-remote-user", "user0"), ("connection", "impersonate-user, impersonate-group")])
            .await,
    );
    assert_eq!(
        json!([user["username"], user["groups"]]),
        json!(["Zoë Å", ["team", "system:authenticated:oauth", "system:authenticated"]])
    );
    let shell = cluster.shell();
    cluster.oc_login(&shell, &format!("-u user1 -p {PASSWORD}")).ok();
    assert_eq!(shell.run("oc whoami && oc get useroauthaccesstokens -o name | wc -l").ok(), "user1\n1");
    shell.run("oc get secrets").fails_with(r#"User "user1" cannot list"#);
    shell.run("oc logout").ok();

    let secrets = |server: &str| cluster.anonymous().get(format!("{server}/api/v1/secrets"));
    secrets(&cluster.url_of("apiserver-0")).bearer_auth(cluster.token("user0").await).answer().await.expect(401);
    for foreign in ["sha256~made-up", "not-ours"] {
        secrets(cluster.text("server"))
            .bearer_auth(foreign)
            .header("impersonate-user", "user0")
            .answer()
            .await
            .expect(401);
    }
    for request in
        [secrets(cluster.text("server")), secrets(cluster.text("server")).header("impersonate-user", "user0")]
    {
        assert!(request.answer().await.expect(403)["message"].as_str().unwrap().contains("system:anonymous"));
    }
}

fn the_gateways_account_can_only_impersonate(cluster: &Cluster) {
    let rights = |user: &str| {
        cluster
            .admin_shell()
            .run(&format!("oc auth can-i --list -n openshift-authentication --as={user} | tr -s ' '"))
            .ok()
    };
    let (its, anyones) = (rights(GATEWAY), rights("system:serviceaccount:openshift-authentication:nobody"));
    let more: Vec<_> = its.lines().filter(|line| !anyones.lines().any(|common| common == *line)).collect();
    assert!(!more.is_empty() && more.iter().all(|line| line.ends_with("[impersonate]")), "{more:#?}");
}

async fn a_callers_own_as_needs_the_right(cluster: &Cluster) {
    let (token, as_user3) = (cluster.token("user2").await, ("impersonate-user", "user3"));
    whoami(cluster, &token, &[as_user3]).await.expect(403);
    let rule = json!({"apiGroups": [""], "resources": ["users"], "resourceNames": ["user3"], "verbs": ["impersonate"]});
    rbac::add_role(cluster, "", "as-user3", json!([rule])).await;
    cluster.admin_shell().run("oc create clusterrolebinding as-user3 --clusterrole=as-user3 --user=user2").ok();
    eventually("the right works", async || whoami(cluster, &token, &[as_user3]).await.status == 201).await;
    let user = user_in(&whoami(cluster, &token, &[as_user3]).await);
    assert_eq!(json!([user["username"], user["extra"]]), json!(["user3", {"portcullis.dev/real-user": ["user2"]}]));

    for more in [("impersonate-group", "system:masters"), ("impersonate-uid", "1"), ("impersonate-extra-a", "b")] {
        whoami(cluster, &token, &[as_user3, more]).await.expect(403);
    }
    for other in ["user0", GATEWAY] {
        whoami(cluster, &token, &[("impersonate-user", other)]).await.expect(403);
    }
    whoami(cluster, &token, &[as_user3, ("impersonate-user", "user0")]).await.expect(400);
    whoami(cluster, &token, &[("impersonate-group", "system:masters")]).await.expect(400);
    let decisions: Vec<_> =
        cluster.audit_of("user2").into_iter().filter(|line| line["event"] == "impersonation").collect();
    assert!(decisions.iter().any(|line| line["decision"] == "allow" && line["impersonatedUser"] == "user3"));
    assert!(decisions.iter().any(|line| line["decision"] == "deny" && line["impersonatedUser"] == "user0"));
}

/// The tests' kube-apiserver is usually older than these verbs. `impersonation_rights` has the tests of their rules.
async fn constrained_rights_count_only_where_kubernetes_has_them(cluster: &Cluster) {
    let minor =
        cluster.get("/version").await.expect(200)["minor"].as_str().unwrap().trim_end_matches('+').parse::<u32>();
    let rules = json!([
        {"apiGroups": ["authentication.k8s.io"], "resources": ["users"], "resourceNames": ["user0"], "verbs": ["impersonate:user-info"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["impersonate-on:user-info:list"]},
    ]);
    rbac::add_role(cluster, "", "constrained", rules).await;
    rbac::bind(cluster, "", "ClusterRole/constrained", "User/user4").await;
    let token = cluster.token("user4").await;
    for (user, path, status) in [
        ("user0", "/api/v1/configmaps", if minor.unwrap() >= 36 { 200 } else { 403 }),
        ("user0", "/api/v1/configmaps?watch=1", 403),
        ("user0", "/api/v1/secrets", 403),
        ("user0", projects::PROJECTS, 403),
        ("system:kube-controller-manager", "/api/v1/configmaps", 403),
    ] {
        let request = cluster.at_gateway(Method::GET, path, &token).header("impersonate-user", user);
        request.answer().await.expect(status);
    }
}

/// GKE Autopilot lets nobody impersonate Kubernetes' own groups.
async fn it_needs_no_right_to_impersonate_all_authenticated_users(cluster: &Cluster) {
    let (token, role) =
        (cluster.token("user5").await, "/apis/rbac.authorization.k8s.io/v1/clusterroles/portcullis:gateway");
    let rules = cluster.get(role).await.expect(200)["rules"].take();
    let narrowed = json!([
        {"apiGroups": [""], "resources": ["users"], "verbs": ["impersonate"]},
        {"apiGroups": [""], "resources": ["groups"], "resourceNames": ["system:authenticated:oauth"], "verbs": ["impersonate"]},
        {"apiGroups": ["authentication.k8s.io"], "resources": ["*"], "verbs": ["impersonate"]},
    ]);
    let in_another_group = cluster.token("Zoë Å").await;
    cluster.patch(role, &json!({"rules": narrowed})).await.expect(200);
    eventually("the rule holds", async || whoami(cluster, &in_another_group, &[]).await.status == 403).await;
    let user = user_in(&whoami(cluster, &token, &[]).await);
    assert_eq!(user["groups"], json!(["system:authenticated:oauth", "system:authenticated"]));
    cluster.patch(role, &json!({"rules": rules})).await.expect(200);
}

async fn scopes_are_enforced(cluster: &Cluster) {
    let maps = "/api/v1/namespaces/default/configmaps";
    for (scope, method, path, status) in [
        ("user:full", Method::GET, "/api/v1/secrets", 200),
        ("user:info", Method::GET, "/apis/user.openshift.io/v1/users/~", 200),
        ("user:info", Method::GET, "/api/v1/secrets", 403),
        ("user:info", Method::GET, "/metrics", 403),
        ("role:view:default", Method::GET, maps, 200),
        ("role:view:default", Method::DELETE, maps, 403),
        ("role:view:default", Method::GET, "/api/v1/configmaps", 403),
        ("role:view:default", Method::GET, "/api/v1/namespaces/default/%73ecrets", 403),
        ("role:view:default", Method::GET, "/api/v1/namespaces/default/configmaps%2F..%2Fsecrets", 403),
        ("role:view:default", Method::GET, "/api/v1/namespaces/default/pods/a/exec", 403),
        ("openid", Method::GET, "/api", 401),
    ] {
        let token = cluster.token_with("user0", &format!("&scope={scope}")).await;
        assert_eq!(cluster.at_gateway(method, path, &token).answer().await.status, status, "{scope} {path}");
    }
    let scoped = cluster.token_with("user0", "&scope=user:info").await;
    whoami(cluster, &scoped, &[("impersonate-user", "user0")]).await.expect(403);

    let refusals: Vec<_> = cluster.audit_of("user0").into_iter().filter(|line| line["event"] == "scope").collect();
    assert_eq!(
        refusals.iter().map(|line| line["action"].as_str().unwrap()).collect::<Vec<_>>(),
        [
            "list secrets",
            "get /metrics",
            "deletecollection configmaps in default",
            "list configmaps",
            "list secrets in default",
            "get /api/v1/namespaces/default/configmaps%2F..%2Fsecrets",
            "get pods/a/exec in default",
        ]
    );
    assert_eq!(
        json!(["decision", "reason", "scopes", "source"].map(|field| &refusals[0][field])),
        json!(["deny", "insufficient_scope", ["user:info"], "127.0.0.1"])
    );
    assert_eq!(cluster.audit_of(CANARY_USER), Vec::<Value>::new());
}

async fn no_account_yields_a_system_user(cluster: &Cluster) {
    for (resource, name) in [("users", "system:admin"), ("groups", "system:masters")] {
        cluster
            .post(&format!("{USER_API}/{resource}"), &json!({"metadata": {"name": name}, "users": []}))
            .await
            .expect(422);
    }
    let token = json!({"metadata": {"name": object_name("sha256~planted")}, "clientName": "openshift-challenging-client",
        "userName": "system:admin", "userUID": "1", "scopes": ["user:full"], "redirectURI": "https://app.example"});
    cluster.post(&format!("{OAUTH_API}/oauthaccesstokens"), &token).await;
    assert_eq!(cluster.gateway_status("sha256~planted").await, 401);
}

async fn without_the_right_to_impersonate_nothing_gets_through(cluster: &Cluster) {
    let (token, binding) =
        (cluster.token("user0").await, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/portcullis:gateway");
    let subjects = cluster.get(binding).await.expect(200)["subjects"].take();
    cluster.patch(binding, &json!({"subjects": []})).await.expect(200);
    eventually("requests fail", async || whoami(cluster, &token, &[]).await.status == 403).await;
    eventually("status says so", async || cluster.statuses().await[0] == "False").await;
    cluster.patch(binding, &json!({"subjects": subjects})).await.expect(200);
    cluster.converge();
}
