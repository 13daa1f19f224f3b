//! The console, and its ClusterOperator.

use crate::harness::*;
use crate::kubectl_login::login_line;
use crate::kubectl_login::terminal::with_portcullis;
use serde_json::json;
use std::fs;

const CONSOLE_OPERATOR: &str = "/apis/config.openshift.io/v1/clusteroperators/console";

async fn open(browser: &Browser, cluster: &Cluster, user: &str) {
    browser.client.goto(cluster.text("console")).await.unwrap();
    browser.log_in(user, PASSWORD).await;
    assert_eq!(browser.text("#user").await, user);
}

#[tokio::test]
async fn every_page_works_on_a_desktop_and_on_a_phone() {
    let cluster = shared();
    cluster.make_admin("user83").await;
    let group = json!({"metadata": {"name": "platform"}, "users": ["user83"]});
    cluster.post(&format!("{USER_API}/groups"), &group).await.expect(201);
    let login = format!("{} -u user83", login_line(cluster));
    with_portcullis(cluster.shell()).pipe(PASSWORD, &login).ok();
    cluster.catch_up().await;
    for is_phone in [false, true] {
        let browser = if is_phone { Browser::phone().await } else { Browser::desktop().await };
        open(&browser, cluster, "user83").await;
        assert!(browser.text("#groups").await.contains("platform"));
        assert!(browser.text("#sessions").await.contains("kubectl"));
        // An issuer that is known only by its address cannot have passkeys.
        browser.shows("#no-passkeys", "has an IP address").await;
        assert!(!browser.has("#add-passkey").await && browser.has("#add-totp").await);
        browser.inspect("console").await;
        for (page, content, text) in
            [("users", "#users", "<b>&\"x"), ("providers", "#providers", "HTPasswd"), ("health", "#graph", "healthy")]
        {
            browser.click(&format!("nav a[href='/console/{page}']")).await;
            assert!(browser.text(content).await.contains(text), "{page}");
            browser.inspect(&format!("console-{page}")).await;
        }
        // The page of health reloads itself, which could take the button from under a click.
        browser.client.goto(cluster.text("console")).await.unwrap();
        browser.click("#logout").await;
        browser.arrival_at(&format!("{}/logout", cluster.text("console"))).await;
        browser.inspect("console-logged-out").await;
    }
    let consoles = format!("{OAUTH_API}/oauthaccesstokens?fieldSelector=userName=user83,clientName=console");
    eventually("logging out revokes", async || cluster.names(&consoles).await.is_empty()).await;
}

#[tokio::test]
async fn it_acts_with_the_visitors_rights_and_only_on_its_own_forms() {
    let (cluster, mut jar) = (shared(), shared().jar());
    let home = jar.log_in("/console", "user68").await;
    assert!(home.header("content-security-policy").starts_with("default-src 'none'"));
    assert!(!home.text.contains("/console/users"));
    for page in ["users", "user?name=alice", "invite", "groups", "review", "audit", "providers", "settings", "health"] {
        jar.get(&format!("/console/{page}")).await.expect(403);
    }

    let (csrf, own, anothers) = (home.field("csrf"), cluster.token("user68").await, cluster.token("user69").await);
    for path in ["revoke", "kubeconfig", "logout"] {
        jar.post(&format!("/console/{path}"), &[("csrf", &"x".repeat(43)), ("name", &object_name(&own))])
            .await
            .expect(400);
    }
    jar.post("/console/revoke", &[("csrf", &csrf), ("name", "../users/user69")]).await.expect(400);
    jar.post("/console/revoke", &[("csrf", &csrf), ("name", &object_name(&anothers))]).await;
    cluster.catch_up().await;
    assert_eq!([cluster.gateway_status(&own).await, cluster.gateway_status(&anothers).await], [200, 200]);

    let shell = cluster.shell();
    fs::write(shell.kubeconfig(), jar.post("/console/kubeconfig", &[("csrf", &csrf)]).await.text).unwrap();
    let stolen = jar.cookies.clone();
    jar.post("/console/logout", &[("csrf", &csrf)]).await.expect(200);
    assert_eq!(shell.run("oc whoami && oc whoami --show-console").ok(), format!("user68\n{}", cluster.text("console")));
    cluster.catch_up().await;
    jar.cookies = stolen;
    assert!(jar.get("/console").await.text.contains("inputPassword"));
    jar.post("/console/kubeconfig", &[("csrf", &csrf)]).await.expect(403);
}

#[tokio::test]
async fn a_login_that_began_in_another_browser_cannot_be_planted() {
    let cluster = shared();
    let begun = cluster.anonymous().get(cluster.text("console")).header("accept", "text/html").answer().await;
    let callback = cluster.authorize_as("user82", begun.location().split_once('?').unwrap().1).await;
    let mut victim = cluster.jar();
    victim.get(callback.location()).await.expect(400);
    victim.get("/console").await;
    victim.get(callback.location()).await.expect(400);
    assert!(!victim.cookies.contains_key("console"));
    let own = cluster.anonymous().get(callback.location()).header("cookie", begun.cookie("csrf").unwrap());
    assert!(own.answer().await.cookie("console").is_some());
}

/// The README's steps, after the one that starts the cluster.
pub async fn a_colleague_gets_in_and_a_revoked_session_ends_their_watch(cluster: &Cluster) {
    let (admin, colleague) = (with_portcullis(cluster.admin_shell()), with_portcullis(cluster.shell()));
    let added = admin.pipe(PASSWORD, "portcullis user add colleague --role view").ok();
    colleague.pipe(PASSWORD, added.lines().last().unwrap()).ok();
    colleague.run("kubectl get pods").ok();
    let mut kubectl = colleague.command("exec kubectl get pods -w > seen 2>&1").spawn().unwrap();
    admin.run("kubectl run watched --image=none").ok();
    let seen = || fs::read_to_string(colleague.home.path().join("seen")).unwrap_or_default();
    eventually("it watches", async || seen().contains("watched")).await;

    let browser = Browser::desktop().await;
    open(&browser, cluster, "colleague").await;
    assert!(kubectl.try_wait().unwrap().is_none());
    browser.click("[aria-label^='Revoke the kubectl session']").await;
    within(5, "kubectl exits", async || kubectl.try_wait().unwrap().is_some()).await;
    kubectl.wait().unwrap();
    colleague.run("kubectl get pods").fails_with("the session of colleague has ended; log in again");
    colleague.pipe(PASSWORD, &format!("{} -u colleague", browser.text("#command").await)).ok();
    colleague.run("kubectl get pods").ok();
}

pub async fn it_outlasts_an_outage_says_why_and_recovers(cluster: &Cluster) {
    let (oauth, browser, mut admin) =
        ("/apis/config.openshift.io/v1/oauths/cluster", Browser::phone().await, cluster.jar());
    admin.log_in("/console", "user0").await.expect(200);
    let conditions = async || cluster.get(CONSOLE_OPERATOR).await.expect(200)["status"]["conditions"].take();
    let spec = cluster.get(oauth).await.expect(200)["spec"].take();
    cluster.patch(oauth, &json!({"spec": {"identityProviders": []}})).await.expect(200);

    eventually("the console is blocked", async || conditions().await[0]["reason"] == "BlockedByAuthentication").await;
    let blocked = conditions().await;
    assert!(blocked[0]["message"].as_str().unwrap().contains("identity provider"), "{blocked:#}");
    assert_eq!([&blocked[0]["status"], &blocked[2]["status"]], ["False", "False"], "Available and Degraded");
    browser.client.goto(cluster.text("console")).await.unwrap();
    assert_eq!(browser.text("h1").await, "Login is down");
    browser.inspect("console-down").await;
    // The admin's token came from the provider that has gone.
    let health = admin.get("/console/health").await.text;
    assert!(health.contains("<h1>Login is down</h1>"), "{health}");

    cluster.patch(oauth, &json!({"spec": spec})).await.expect(200);
    browser.log_in("user0", PASSWORD).await;
    assert_eq!(browser.text("#user").await, "user0");
    eventually("the console is available", async || conditions().await[0]["status"] == "True").await;

    // Its client comes back too.
    cluster.delete(&format!("{OAUTH_API}/oauthclients/console")).await.expect(200);
    eventually("the console leads to a login", async || admin.get("/console").await.text.contains("inputPassword"))
        .await;
    cluster.catch_up().await;
    assert!(admin.log_in("/console", "user0").await.text.contains("Sessions"));
}
