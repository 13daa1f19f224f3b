//! Projects at the gateway. The tests of `impersonation` run all of this again under that attachment.

use super::rbac::{RBAC_API, add_namespace, add_role, bind};
use crate::harness::*;
use futures::StreamExt;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

pub const PROJECTS: &str = "/apis/project.openshift.io/v1/projects";
const REQUESTS: &str = "/apis/project.openshift.io/v1/projectrequests";
const OC: &str = "oc/4.20.0 (linux/amd64)";

#[tokio::test]
async fn under_the_webhook_a_person_sees_only_their_projects() {
    a_person_sees_only_their_projects(shared()).await;
}

#[tokio::test]
async fn under_the_webhook_only_oc_discovers_projects() {
    only_oc_discovers_projects(shared()).await;
}

#[tokio::test]
async fn under_the_webhook_a_project_is_made_and_deleted_with_the_callers_rights() {
    a_project_is_made_and_deleted_with_the_callers_rights(shared()).await;
}

#[tokio::test]
async fn huge_bindings_in_one_namespace_hide_no_project_and_show_none() {
    let (cluster, member, stranger) = (shared(), "user92", "user93");
    add_namespace(cluster, "p-huge").await;
    // Together these are larger than a page that a replica reads, and the member's binding is listed after them.
    let bindings = format!("{RBAC_API}/namespaces/p-huge/rolebindings");
    let subjects = Vec::from_iter((0..100).map(|number| json!({"kind": "User", "name": format!("{number:09999}")})));
    for number in 0..9 {
        let role = json!({"kind": "ClusterRole", "name": "view"});
        let binding = json!({"metadata": {"name": format!("0-{number}")}, "roleRef": role, "subjects": subjects});
        cluster.post(&bindings, &binding).await.expect(201);
    }
    bind(cluster, "p-huge", "ClusterRole/admin", &format!("User/{member}")).await;

    let token = cluster.token(member).await;
    assert_eq!(listed(cluster.at_gateway(Method::GET, PROJECTS, &token)).await, "p-huge");
    assert_eq!(listed(cluster.at_gateway(Method::GET, PROJECTS, &cluster.token(stranger).await)).await, "");
    for number in 3..9 {
        cluster.delete(&format!("{bindings}/0-{number}")).await.expect(200);
    }
    let who_can = "/apis/authorization.openshift.io/v1/namespaces/p-huge/localresourceaccessreviews";
    let request = cluster.at_gateway(Method::POST, who_can, &token).json(&json!({"verb": "get", "resource": "pods"}));
    assert!(request.answer().await.expect(413)["message"].to_string().contains("more than 2 MiB"));
    cluster.delete(&bindings).await.expect(200);
}

/// The names in a list of projects, with spaces between them.
async fn listed(request: RequestBuilder) -> String {
    let list = request.answer().await.expect(200);
    let names = list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

pub async fn a_person_sees_only_their_projects(cluster: &Cluster) {
    let (member, stranger, admin) = ("user97", "user48", "user49");
    let binding = furnish(cluster, member).await;
    bind(cluster, "", "ClusterRole/cluster-admin", &format!("User/{admin}")).await;
    let theirs = "p-by-group p-by-name p-by-role p-web";

    let shell = cluster.shell();
    let greeting = cluster.oc_login(&shell, &format!("-u {stranger} -p {PASSWORD}")).ok();
    assert!(greeting.contains("You don't have any projects. Contact your system administrator"), "{greeting}");
    let greeting = cluster.oc_login(&shell, &format!("-u {member} -p {PASSWORD}")).ok();
    assert!(greeting.contains("\n  * p-by-group\n    p-by-name\n    p-by-role\n    p-web\n\n"), "{greeting}");
    assert_eq!(shell.run("oc projects -q | xargs").ok(), theirs);
    let table = shell.run("oc get projects -l team=web | tr -s ' '").ok();
    assert_eq!(table, "NAME DISPLAY NAME STATUS\np-web The shop Active");
    assert!(shell.run("oc project p-web").ok().starts_with(r#"Now using project "p-web""#));
    shell.run("oc project p-hidden").fails_with(r#"You are not a member of project "p-hidden""#);

    let token = cluster.token(member).await;
    let get = |rest: &str, token: &str| cluster.at_gateway(Method::GET, &format!("{PROJECTS}{rest}"), token);
    assert_eq!(get("/p-web", &token).answer().await.expect(200)["kind"], "Project");
    // A project that is hidden looks like one that does not exist.
    for refused in ["/p-hidden", "/p-pods-only", "/p-absent", "?watch=1"] {
        get(refused, &token).answer().await.expect(403);
    }
    assert_eq!(listed(get("?fieldSelector=metadata.name=p-hidden", &token)).await, "");
    assert!(
        get("?labelSelector=a%20b", &token).answer().await.expect(400)["message"].to_string().contains("found 'b'")
    );
    get("", "sha256~made-up").answer().await.expect(401);
    cluster.anonymous().get(format!("{}{PROJECTS}", cluster.text("server"))).answer().await.expect(403);

    for (user, scopes, expected) in [
        (member, "user:list-projects", theirs),
        (member, "user:list-scoped-projects", ""),
        (member, "user:list-scoped-projects+role:view:p-web+role:view:p-hidden", "p-web"),
        (admin, "user:list-scoped-projects+role:view:p-hidden", "p-hidden"),
    ] {
        let scoped = cluster.token_with(user, &format!("&scope={scopes}")).await;
        assert_eq!(listed(get("", &scoped)).await, expected, "{user} {scopes}");
    }
    for scopes in ["user:full", "user:list-projects"] {
        let token = cluster.token_with(admin, &format!("&scope={scopes}")).await;
        assert_eq!(listed(get("?labelSelector=team=web", &token)).await, "p-hidden p-web", "{scopes}");
    }
    let too_narrow = cluster.token_with(admin, "&scope=user:info").await;
    for rest in ["", "/p-web", "?watch=1"] {
        assert!(
            get(rest, &too_narrow).answer().await.expect(403)["message"].to_string().contains("scopes do not cover")
        );
    }
    assert!(cluster.audit_of(admin).iter().any(|line| line["action"] == "list projects.project.openshift.io"));

    let as_member = |token: &str| get("", token).header("impersonate-user", member);
    assert_eq!(listed(as_member(&cluster.token(admin).await)).await, "p-by-name p-by-role p-web");
    as_member(&cluster.token(stranger).await).answer().await.expect(403);
    as_member(&cluster.token_with(admin, "&scope=user:list-projects").await).answer().await.expect(403);

    cluster.delete(&binding).await.expect(200);
    assert_eq!(listed(get("", &token)).await, "p-by-group p-by-name p-by-role");
}

/// Lets `member` get four namespaces, each in another way. Returns the path of the binding in `p-web`.
async fn furnish(cluster: &Cluster, member: &str) -> String {
    for name in ["p-web", "p-hidden"] {
        let annotations = json!({"openshift.io/display-name": "The shop"});
        let metadata = json!({"name": name, "labels": {"team": "web"}, "annotations": annotations});
        cluster.post("/api/v1/namespaces", &json!({"metadata": metadata})).await.expect(201);
    }
    for name in ["p-by-group", "p-by-name", "p-by-role", "p-pods-only"] {
        add_namespace(cluster, name).await;
    }
    let group = json!({"metadata": {"name": "p-team"}, "users": [member]});
    cluster.post(&format!("{USER_API}/groups"), &group).await.expect(201);
    cluster.catch_up().await;

    let user = format!("User/{member}");
    let get = |resource: &str, names: &[&str]| json!([{"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": ["get"]}]);
    add_role(cluster, "", "p-named", get("namespaces", &["p-by-name", "p-absent-too", "a,b=../c"])).await;
    add_role(cluster, "p-by-role", "reader", get("namespaces", &[])).await;
    add_role(cluster, "p-pods-only", "reader", get("pods", &[])).await;
    bind(cluster, "", "ClusterRole/p-named", &user).await;
    bind(cluster, "p-by-role", "Role/reader", &user).await;
    bind(cluster, "p-pods-only", "Role/reader", &user).await;
    bind(cluster, "p-by-group", "ClusterRole/edit", "Group/p-team").await;
    bind(cluster, "p-web", "ClusterRole/view", &user).await
}

pub async fn only_oc_discovers_projects(cluster: &Cluster) {
    let token = cluster.token("user48").await;
    let account = "/api/v1/namespaces/default/serviceaccounts";
    cluster.post(account, &json!({"metadata": {"name": "discoverer"}})).await.expect(201);
    let foreign = cluster.post(&format!("{account}/discoverer/token"), &json!({"spec": {}})).await.expect(201);
    let foreign = foreign["status"]["token"].as_str().unwrap();

    let aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    for (path, accept) in [
        ("/apis", "application/json"),
        ("/apis", aggregated),
        ("/apis/project.openshift.io", "application/json"),
        ("/apis/project.openshift.io/v1", "application/json"),
    ] {
        let shows_projects = async |request: RequestBuilder, user_agent: &str| {
            let answer = request.header("accept", accept).header("user-agent", user_agent).answer().await;
            answer.status == 200 && answer.text.contains("project.openshift.io")
        };
        assert!(shows_projects(cluster.at_gateway(Method::GET, path, &token), OC).await, "{path}");
        assert!(!shows_projects(cluster.at_gateway(Method::GET, path, &token), "Helm/3.19").await, "{path}");
        assert!(!shows_projects(cluster.at_gateway(Method::GET, path, foreign), OC).await, "{path}");
        assert!(!shows_projects(cluster.admin(Method::GET, path), OC).await, "{path}");
    }

    // The two programs share their caches.
    let shell = cluster.shell();
    cluster.oc_login(&shell, &format!("--token={token}")).ok();
    let groups = |program: &str| shell.run(&format!("{program} api-versions")).ok();
    let before = groups("kubectl");
    assert!(before.contains("apps/v1") && !before.contains("project.openshift.io"), "{before}");
    shell.run("oc get projects").ok();
    assert!(!groups("kubectl").contains("project.openshift.io"));
}

pub async fn a_project_is_made_and_deleted_with_the_callers_rights(cluster: &Cluster) {
    let (admin, creator, stranger) = ("user22", "user23", "user48");
    bind(cluster, "", "ClusterRole/cluster-admin", &format!("User/{admin}")).await;
    add_role(cluster, "", "n-creator", json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["create"]}]))
        .await;
    bind(cluster, "", "ClusterRole/n-creator", &format!("User/{creator}")).await;
    let shell = cluster.shell();
    let log_in = |user: &str| cluster.oc_login(&shell, &format!("-u {user} -p {PASSWORD}")).ok();

    log_in(stranger);
    shell.run("oc new-project n-refused").fails_with("cannot create namespaces");
    assert!(log_in(creator).contains("oc new-project <projectname>"));
    let made = shell.run("oc new-project n-bare");
    assert!(made.stderr.contains("you may not make yourself its admin"), "{made:#?}");
    made.ok();
    assert!(cluster.names(&format!("{RBAC_API}/namespaces/n-bare/rolebindings")).await.is_empty());

    log_in(admin);
    let made = shell.run("oc new-project n-shop --display-name='New shop' --description=Sells").ok();
    assert!(made.starts_with(r#"Now using project "n-shop""#), "{made}");
    let annotations = cluster.get("/api/v1/namespaces/n-shop").await.expect(200)["metadata"]["annotations"].take();
    let expected = json!({
        "openshift.io/display-name": "New shop", "openshift.io/description": "Sells", "openshift.io/requester": admin,
    });
    assert_eq!(annotations, expected);
    let binding = cluster.get(&format!("{RBAC_API}/namespaces/n-shop/rolebindings/admin")).await.expect(200);
    assert_eq!([&binding["roleRef"]["name"], &binding["subjects"][0]["name"]], ["admin", admin]);

    let (token, creators, strangers) =
        (cluster.token(admin).await, cluster.token(creator).await, cluster.token(stranger).await);
    let scoped = cluster.token_with(admin, "&scope=user:list-projects").await;
    let named = |name: &str| json!({"metadata": {"name": name}});
    for (token, request, status) in [
        (&strangers, named("n-refused"), 403),
        (&scoped, named("n-refused"), 403),
        (&token, named("kube-refused"), 403),
        (&token, named("openshift"), 403),
        (&token, named("n-bare"), 409),
        (&token, named("../n-refused"), 422),
        (&token, named("n.refused"), 422),
        (&token, json!({"metadata": {"name": "n-refused"}, "displayName": "\u{1b}[2J"}), 422),
        (&token, json!({"metadata": {"name": "n-refused"}, "description": "a".repeat(70_000)}), 413),
        (&token, json!({"metadata": 1}), 400),
    ] {
        cluster.at_gateway(Method::POST, REQUESTS, token).json(&request).answer().await.expect(status);
    }
    let post = |path: &str| cluster.at_gateway(Method::POST, path, &token).json(&named("n-refused")).answer();
    post(&format!("{REQUESTS}?dryRun=All")).await.expect(201);
    post(PROJECTS).await.expect(405);
    cluster.get("/api/v1/namespaces/n-refused").await.expect(404);
    // Asking for a name that is taken does not make anyone its admin.
    assert!(cluster.names(&format!("{RBAC_API}/namespaces/n-bare/rolebindings")).await.is_empty());

    let delete = |token: &str| cluster.at_gateway(Method::DELETE, &format!("{PROJECTS}/n-shop"), token);
    for refused in [&creators, &scoped] {
        delete(refused).answer().await.expect(403);
    }
    delete(&token).json(&json!({"dryRun": ["All"]})).answer().await.expect(200);
    let watch = format!("{PROJECTS}?watch=1&fieldSelector=metadata.name=n-shop");
    let mut events = cluster.at_gateway(Method::GET, &watch, &token).lines().await;
    let summary = |event: Value| json!([event["type"], event["object"]["kind"], event["object"]["status"]["phase"]]);
    assert_eq!(summary(events.event().await), json!(["ADDED", "Project", "Active"]));
    shell.run("oc delete project n-shop --wait=false").ok();
    assert_eq!(summary(events.event().await), json!(["MODIFIED", "Project", "Terminating"]));
    cluster.delete(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(&token))).await.expect(200);
    while events.next().await.is_some() {}
}

/// The person's bindings come after a whole page of others, and are too many for their namespaces to be read by name.
pub async fn long_lists_are_read_to_their_end(cluster: &Cluster) {
    let (client, server) = cluster.client_in("adminKubeconfig");
    let add_binding = async |namespace: &str, name: String, user: &str| {
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
        let binding =
            json!({"metadata": {"name": name}, "roleRef": role, "subjects": [{"kind": "User", "name": user}]});
        let url = format!("{server}{RBAC_API}/namespaces/{namespace}/rolebindings");
        client.post(url).json(&binding).answer().await.expect(201);
    };
    add_namespace(cluster, "a-crowded").await;
    let crowd = futures::stream::iter(0..500);
    crowd.for_each_concurrent(8, |number| add_binding("a-crowded", format!("b{number}"), "someone")).await;
    let theirs: Vec<String> = (10..31).map(|number| format!("z-{number}")).collect();
    for name in &theirs {
        add_namespace(cluster, name).await;
        add_binding(name, "theirs".to_owned(), "user29").await;
    }
    let token = cluster.token("user29").await;
    let list = async || listed(cluster.at_gateway(Method::GET, PROJECTS, &token)).await;
    eventually("all are listed, and no other", async || list().await == theirs.join(" ")).await;
}

pub async fn a_cluster_that_has_projects_answers_for_itself(cluster: &Cluster) {
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"plural": "projects", "kind": "Project"});
    let spec = json!({"group": "project.openshift.io", "scope": "Cluster", "names": names, "versions": [version]});
    let definition = json!({"metadata": {"name": "projects.project.openshift.io"}, "spec": spec});
    cluster.post(definitions, &definition).await.expect(201);

    let token = cluster.token("user48").await;
    let list = async || cluster.at_gateway(Method::GET, PROJECTS, &token).answer().await;
    eventually("the cluster's own rules apply", async || list().await.status == 403).await;
    let groups = cluster.at_gateway(Method::GET, "/apis", &token).header("user-agent", OC).answer().await;
    groups.expect(200);
    assert!(groups.text.matches(r#""name":"project.openshift.io""#).count() <= 1, "{groups:#?}");
}
