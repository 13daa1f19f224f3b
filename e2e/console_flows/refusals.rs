//! No form works without its right, or from another site.

use super::{ADMIN, Site};
use crate::gateway::rbac::add_role;
use crate::harness::*;
use serde_json::json;

type Fields = &'static [(&'static str, &'static str)];

const GUESTS: &str = "{name: guests, type: HTPasswd, htpasswd: {fileData: {name: guests}}}";
const ADMINS_FORMS: [(&str, &str, Fields); 18] = [
    ("user?name=user31", "disable", &[]),
    ("user?name=user31", "enable", &[]),
    ("user?name=user31", "revoke", &[]),
    ("user?name=user31", "reset-mfa", &[]),
    ("user?name=user31", "reset-password", &[]),
    ("user?name=user31", "enrol", &[]),
    ("user?name=user30", "add-to-group", &[("group", "guarded")]),
    ("user?name=user31", "remove-from-group", &[("item", "guarded")]),
    ("invite", "invite", &[("user", "uninvited"), ("provider", "htpasswd")]),
    ("groups", "create", &[("group", "unwanted")]),
    ("group?name=guarded", "add-member", &[("user", "user30")]),
    ("group?name=guarded", "remove-member", &[("item", "user31")]),
    ("group?name=guarded", "delete", &[]),
    ("access", "grant", &[("user", "user31"), ("group", "guarded"), ("for", "1h"), ("reason", "none")]),
    ("settings", "requests", &[("requests", "on")]),
    ("settings", "policy", &[("group", "guarded"), ("requesters", "a"), ("approvers", "b"), ("longest", "1h")]),
    ("providers", "add", &[("provider", GUESTS)]),
    ("providers", "test", &[("item", "htpasswd")]),
];

async fn post(jar: &mut Jar, csrf: &str, page: &str, intent: &str, fields: &[(&str, &str)]) -> Answer {
    jar.post(&format!("/console/{page}"), &[&[("csrf", csrf), ("intent", intent)], fields].concat()).await
}

async fn bind(site: &Site, user: &str, role: &str) {
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
    let binding =
        json!({"metadata": {"generateName": "test-"}, "roleRef": role, "subjects": [{"kind": "User", "name": user}]});
    site.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding).await.expect(201);
}

#[tokio::test]
async fn a_form_needs_its_right_and_its_csrf_token() {
    let site = Site::take().await;
    site.add_group("guarded", &["user31"]).await;
    let reads = json!([{"apiGroups": ["portcullis.dev", "config.openshift.io"], "resources": ["*"], "verbs": ["get"]}]);
    add_role(&site, "", "settings-reader", reads).await;
    for role in ["portcullis:auditor", "settings-reader"] {
        bind(&site, "user30", role).await;
    }
    let token = parameter(site.attempt_at(0, "user31", PASSWORD).await.location(), "access_token").unwrap();
    let ((mut auditor, csrf), (mut admin, _)) = (site.visitor("user30").await, site.visitor(ADMIN).await);
    let settings = site.get(INSTALLATION).await.expect(200)["spec"].take();

    // The form for the request log comes last. Without its version, it would be refused as stale.
    let settings_page = admin.get("/console/settings").await.text;
    let (_, after_version) = settings_page.rsplit_once(r#"name="version" value=""#).unwrap();
    let (version, _) = after_version.split_once('"').unwrap();

    for (page, intent, fields) in ADMINS_FORMS {
        let fields = &[fields, &[("version", version)]].concat();
        let shown = auditor.get(&format!("/console/{page}")).await;
        shown.expect(if page == "invite" { 403 } else { 200 });
        assert!(!shown.text.contains(&format!(r#"name="intent" value="{intent}""#)), "{page} offers {intent}");
        let refused = post(&mut auditor, &csrf, page, intent, fields).await;
        assert!(refused.status == 403 && refused.text.contains("Not done"), "{page} {intent}: {refused:?}");
        // The token is that of another browser.
        let forged = post(&mut admin, &csrf, page, intent, fields).await;
        assert!(forged.status == 400 && forged.text.contains("another site"), "{page} {intent}: {forged:?}");
    }
    for intent in ["offer-totp", "offer-passkey", "recovery-codes", "password"] {
        let fields = [("intent", intent), ("password", "forged-password"), ("again", "forged-password")];
        assert!(admin.post("/console", &fields).await.text.contains("another site"), "{intent}");
    }
    assert_eq!(site.gateway_status(&token).await, 200);
    assert_eq!(site.get(&format!("{USER_API}/groups/guarded")).await.expect(200)["users"], json!(["user31"]));
    assert_eq!(site.get(INSTALLATION).await.expect(200)["spec"], settings);
    site.get(&format!("{USER_API}/users/uninvited")).await.expect(404);
}

#[tokio::test]
async fn someone_who_may_edit_one_group_can_grant_only_that() {
    let site = Site::take().await;
    let rule = json!({"apiGroups": ["user.openshift.io"], "resources": ["groups"], "resourceNames": ["team"], "verbs": ["update"]});
    add_role(&site, "", "team-lead", json!([rule])).await;
    bind(&site, "user32", "team-lead").await;
    let (mut lead, csrf) = site.visitor("user32").await;
    assert!(lead.get("/console/access").await.text.contains("Grant access"));
    for (group, status) in [("other", 403), ("team", 200)] {
        let fields = [("user", "user33"), ("group", group), ("for", "1m"), ("reason", "a test")];
        post(&mut lead, &csrf, "access", "grant", &fields).await.expect(status);
    }
}

#[tokio::test]
async fn an_invitation_takes_no_name_that_has_an_owner_or_rights() {
    let site = Site::take().await;
    let (mut admin, csrf) = site.visitor(ADMIN).await;
    site.post(&format!("{USER_API}/users"), &json!({"metadata": {"name": "left"}, "identities": ["htpasswd:left"]}))
        .await
        .expect(201);
    bind(&site, "left", "view").await;
    let accounts =
        async || site.get("/api/v1/namespaces/openshift-config/secrets/htpasswd").await.expect(200)["data"].take();
    let before = accounts().await;
    let cases: [(Fields, &str); 6] = [
        (&[("user", "alice")], "there is an account alice already"),
        (&[("user", "left")], "last holder"),
        (&[("user", "a:b")], "must not contain"),
        (&[("user", "hopeful"), ("groups", "system:masters")], "must not contain"),
        (&[("user", "hopeful"), ("namespace", "default")], "a namespace needs a role"),
        (&[("user", "hopeful"), ("role", "view"), ("namespace", "nowhere")], "not found"),
    ];
    for (fields, cause) in cases {
        let refused =
            post(&mut admin, &csrf, "invite", "invite", &[fields, &[("provider", "htpasswd")]].concat()).await;
        assert!(refused.status == 400 && refused.text.contains(cause), "{cause}: {refused:?}");
    }
    assert_eq!(accounts().await, before);
}
