//! The two API groups, through kube-apiserver's aggregation.

use crate::harness::*;
use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

fn group(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "user.openshift.io/v1", "kind": "Group", "metadata": {"name": name, "labels": labels}, "users": ["a"]})
}

#[tokio::test]
async fn discovery_lists_every_resource_with_its_verbs() {
    let all = "create delete deletecollection get list patch update watch";
    let mut found = Vec::new();
    for api in [USER_API, OAUTH_API] {
        for resource in shared().get(api).await.expect(200)["resources"].as_array().unwrap() {
            let verbs: Vec<&str> =
                resource["verbs"].as_array().unwrap().iter().map(|verb| verb.as_str().unwrap()).collect();
            found.push(format!("{}: {}", resource["name"].as_str().unwrap(), verbs.join(" ").replace(all, "all")));
        }
    }
    assert_eq!(
        found.join("; "),
        "groups: all; identities: all; useridentitymappings: create delete get patch update; users: all; \
         oauthaccesstokens: all; oauthauthorizetokens: all; oauthclientauthorizations: all; oauthclients: all; \
         tokenreviews: create; useroauthaccesstokens: delete get list watch"
    );
}

#[tokio::test]
async fn kubectl_and_oc_apply_edit_patch_and_explain() {
    let shell = shared().admin_shell();
    for program in ["kubectl", "oc"] {
        let name = format!("Applied@{program}");
        let apply =
            |object: &Value, flags: &str| shell.pipe(&object.to_string(), &format!("{program} apply {flags} -f -"));
        let mut object = group(&name, json!({"a": "1", "b": "2"}));
        object["metadata"]["finalizers"] = json!(["example.com/one", "example.com/two"]);
        assert!(apply(&object, "").ok().ends_with("created"));
        assert!(apply(&object, "").ok().ends_with("unchanged"));
        let mut object = group(&name, json!({"a": "3"}));
        object["users"] = json!(["b", "c"]);
        assert!(apply(&object, "").ok().ends_with("configured"));
        object["members"] = json!(["typo"]);
        apply(&object, "--validate=strict").fails_with("members");
        assert!(apply(&object, "--validate=warn").stderr.contains(r#"unknown field "members""#));

        shell.run(&format!("KUBE_EDITOR='sed -i s/^-.b$/-\\ edited/' {program} edit group {name}")).ok();
        shell
            .run(&format!(
                r#"{program} patch group {name} --type=json -p '[{{"op":"add","path":"/users/-","value":"d"}}]'"#
            ))
            .ok();
        shell.run(&format!(r#"{program} patch group {name} -p '{{"metadata":{{"labels":{{"s":"4"}}}}}}'"#)).ok();
        let state = shell
            .run(&format!(
                "{program} get group {name} -o jsonpath='{{.users}} {{.metadata.labels}} {{.metadata.finalizers}}'"
            ))
            .ok();
        assert_eq!(state, r#"["edited","c","d"] {"a":"3","s":"4"}"#);
        assert!(shell.run(&format!("{program} delete group {name}")).ok().ends_with("deleted"));

        for (topic, text) in
            [("users.fullName", "for display"), ("oauthclients.scopeRestrictions.clusterRole", "allowEscalation")]
        {
            assert!(shell.run(&format!("{program} explain {topic}")).ok().contains(text));
            assert!(shell.run(&format!("{program} explain {topic} --output=plaintext-openapiv2")).ok().contains(text));
        }
    }
}

#[tokio::test]
async fn tables_have_openshifts_columns() {
    let cluster = shared();
    for (path, columns) in [
        (format!("{USER_API}/users"), "Name,UID,Full Name,Identities"),
        (format!("{USER_API}/identities"), "Name,IDP Name,IDP User Name,User Name,User UID"),
        (format!("{USER_API}/groups"), "Name,Users"),
        (format!("{OAUTH_API}/oauthclients"), "Name,Secret,WWW-Challenge,Token-Max-Age,Redirect URIs"),
        (format!("{OAUTH_API}/oauthauthorizetokens"), "Name,User Name,Client Name,Created,Expires,Redirect URI,Scopes"),
        (format!("{OAUTH_API}/useroauthaccesstokens"), "Name,Client Name,Created,Expires,Redirect URI,Scopes"),
        (format!("{OAUTH_API}/oauthclientauthorizations"), "Name,User Name,Client Name,Scopes"),
    ] {
        let table = cluster
            .admin(Method::GET, &path)
            .header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
            .answer()
            .await
            .expect(200);
        let names: Vec<&str> = table["columnDefinitions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|column| column["name"].as_str().unwrap())
            .collect();
        assert_eq!(names.join(","), columns);
    }
    let accept =
        |value: &str| cluster.admin(Method::GET, &format!("{OAUTH_API}/oauthclients")).header("accept", value).answer();
    let partial =
        accept("application/vnd.kubernetes.protobuf,application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
            .await;
    assert!(
        partial.expect(200)["items"][0]["kind"] == "PartialObjectMetadata" && !partial.text.contains("grantMethod")
    );
    accept("text/html").await.expect(406);
}

#[tokio::test]
async fn lists_select_and_page_and_collections_delete() {
    let cluster = shared();
    let groups = format!("{USER_API}/groups");
    for number in 0..7 {
        cluster
            .post(&groups, &group(&format!("paged-{number}"), json!({"paged": (number % 2).to_string()})))
            .await
            .expect(201);
    }
    cluster.catch_up().await;
    let listed =
        cluster.admin_shell().run("oc get groups -l paged --chunk-size=2 -o jsonpath='{.items[*].metadata.name}'").ok();
    assert_eq!(listed, "paged-0 paged-1 paged-2 paged-3 paged-4 paged-5 paged-6");
    let page = cluster.get(&format!("{groups}?labelSelector=paged&limit=6")).await.expect(200);
    assert_eq!(
        cluster
            .names(&format!("{groups}?labelSelector=paged&continue={}", page["metadata"]["continue"].as_str().unwrap()))
            .await,
        ["paged-6"]
    );
    assert_eq!(
        cluster.names(&format!("{groups}?labelSelector=paged=1&fieldSelector=metadata.name!=paged-3")).await,
        ["paged-1", "paged-5"]
    );
    for bad in ["limit=-1", "continue=!", "labelSelector=a+in", "fieldSelector=users=a", "resourceVersion=x"] {
        cluster.get(&format!("{groups}?{bad}")).await.expect(400);
    }

    cluster.delete(&format!("{groups}?labelSelector=paged&dryRun=All")).await.expect(200);
    cluster.delete(&format!("{groups}?labelSelector=paged=0")).await.expect(200);
    cluster.catch_up().await;
    assert_eq!(cluster.names(&format!("{groups}?labelSelector=paged")).await, ["paged-1", "paged-3", "paged-5"]);
}

#[tokio::test]
async fn a_dry_run_changes_nothing() {
    let cluster = shared();
    let admin = cluster.admin_shell();
    admin.run("oc create user dry && oc create identity idp:dry && oc create identity idp:wet && oc create useridentitymapping idp:wet dry").ok();
    let state = || admin.run("oc get user/dry identity/idp:dry identity/idp:wet -o yaml").ok();
    let before = state();
    for line in ["label user dry a=b", "delete user dry", "delete useridentitymapping idp:wet"] {
        admin.run(&format!("oc {line} --dry-run=server")).ok();
    }
    // `oc create user` and its siblings do not pass the flag on, so creation is asked for directly.
    let users = format!("{USER_API}/users?dryRun=All");
    cluster.post(&users, &json!({"metadata": {"name": "never"}})).await.expect(201);
    cluster.post(&users, &json!({"metadata": {"name": "dry"}})).await.expect(409);
    let mapping = json!({"identity": {"name": "idp:dry"}, "user": {"name": "dry"}});
    cluster.post(&format!("{USER_API}/useridentitymappings?dryRun=All"), &mapping).await.expect(201);
    cluster.delete(&format!("{USER_API}/users/dry?dryRun=Some")).await.expect(400);
    assert_eq!(state(), before);
    cluster.get(&format!("{USER_API}/users/never")).await.expect(404);
}

#[tokio::test]
async fn a_stale_write_conflicts_and_concurrent_patches_all_land() {
    let cluster = shared();
    let path = format!("{USER_API}/groups/contested");
    let first = cluster.post(&format!("{USER_API}/groups"), &group("contested", json!({}))).await.expect(201);
    assert_eq!(cluster.post(&format!("{USER_API}/groups"), &first).await.expect(409)["reason"], "AlreadyExists");
    let put = async |object: &Value| cluster.admin(Method::PUT, &path).json(object).answer().await;
    assert_eq!(put(&first).await.expect(200), first, "an update that changes nothing got a new version");

    let patches: Vec<Value> =
        (0..10).map(|number| json!({"metadata": {"labels": {format!("l{number}"): "x"}}})).collect();
    assert!(
        join_all(patches.iter().map(|patch| cluster.patch(&path, patch)))
            .await
            .iter()
            .all(|answer| answer.status == 200)
    );
    assert_eq!(cluster.get(&path).await.expect(200)["metadata"]["labels"].as_object().unwrap().len(), 10);
    assert_eq!(put(&first).await.expect(409)["reason"], "Conflict");
    put(&group("another", json!({}))).await.expect(400);
    cluster.admin(Method::DELETE, &path).json(&json!({"preconditions": {"uid": "other"}})).answer().await.expect(409);
}

#[tokio::test]
async fn a_mapping_edits_both_of_its_ends() {
    let cluster = shared();
    let admin = cluster.admin_shell();
    admin.run("oc create user first && oc create user second && oc create identity idp:mapped").ok();
    let ends = || {
        admin.run("oc get user/first user/second identity/idp:mapped -o jsonpath='{range .items[*]}{.identities}{.user.name}|{end}'").ok()
    };
    admin.run("oc create useridentitymapping idp:mapped nobody").fails_with("existing User");
    admin.run("oc create useridentitymapping idp:nobody first").fails_with("existing Identity");
    admin.run("oc create useridentitymapping idp:mapped first").ok();
    assert_eq!(ends(), r#"["idp:mapped"]||first|"#);
    admin.run("oc create useridentitymapping idp:mapped second").fails_with("already exists");

    cluster
        .patch(&format!("{USER_API}/useridentitymappings/idp:mapped"), &json!({"user": {"name": "second"}}))
        .await
        .expect(200);
    assert_eq!(ends(), r#"|["idp:mapped"]|second|"#);
    admin.run("oc delete useridentitymapping idp:mapped").ok();
    assert_eq!(ends(), "|||");
    admin.run("oc get useridentitymapping idp:mapped").fails_with("NotFound");
}

#[tokio::test]
async fn a_finalizer_keeps_a_deleted_user_listed_but_not_logged_in() {
    let cluster = shared();
    let (token, path) = (cluster.token("user40").await, format!("{USER_API}/users/user40"));
    cluster.patch(&path, &json!({"metadata": {"finalizers": ["example.com/hold"]}})).await.expect(200);
    assert!(cluster.delete(&path).await.expect(200)["metadata"]["deletionTimestamp"].is_string());
    cluster.comes_to_refuse(&token).await;
    cluster.patch(&path, &json!({"metadata": {"deletionTimestamp": null}})).await.expect(200);
    cluster.catch_up().await;
    assert_eq!(cluster.gateway_status(&token).await, 401);
    cluster.patch(&path, &json!({"metadata": {"finalizers": null}})).await.expect(200);
    cluster.get(&path).await.expect(404);
}

#[tokio::test]
async fn invalid_objects_are_refused_by_field() {
    let cluster = shared();
    let token = |client: &str| json!({"metadata": {"name": object_name("sha256~x")}, "clientName": client, "userName": "a", "userUID": "1", "scopes": ["user:full"]});
    for (path, object, field) in [
        (format!("{USER_API}/users"), json!({"metadata": {"name": "system:admin"}}), "metadata.name"),
        (format!("{USER_API}/users"), json!({}), "metadata.name"),
        (format!("{USER_API}/groups"), json!({"metadata": {"name": "system:masters"}}), "metadata.name"),
        (format!("{USER_API}/groups"), json!({"metadata": {"name": "g"}, "users": ["a/b"]}), "users[0]"),
        (format!("{OAUTH_API}/oauthclients"), json!({"metadata": {"name": "c"}}), "grantMethod"),
        (format!("{OAUTH_API}/oauthaccesstokens"), token("nobody"), "clientName"),
    ] {
        assert_eq!(cluster.post(&path, &object).await.expect(422)["details"]["causes"][0]["field"], field);
    }
    let generated = json!({"metadata": {"generateName": "made-"}, "groups": ["system:masters"]});
    let user = cluster.post(&format!("{USER_API}/users"), &generated).await.expect(201);
    assert!(
        user["metadata"]["name"].as_str().unwrap().len() == 11 && user.get("groups") == Some(&Value::Null),
        "{user}"
    );
}
