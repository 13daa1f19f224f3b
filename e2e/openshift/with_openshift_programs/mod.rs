//! A takeover from OpenShift's own servers and back, on its own kube-apiserver and router, with its console signed in.
//! docs/openshift.md says what the folder of programs must hold.

mod built_in;
mod console;
mod platform;
mod scene;

use super::network::has_own_network;
use super::rig::{CONSOLE_HOST, HOST};
use crate::harness::*;
use built_in::{BuiltIn, KUBEADMIN_PASSWORD};
use console::ConsoleSession;
use platform::{API, NAMESPACE, Platform};
use portcullis_api::kinds;
use reqwest::Method;
use rustix::process::Signal;
use scene::{Expected, Scene};
use serde_json::{Value, json};

const FREEZE: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/portcullis-takeover";
const USERS_API_SERVICE: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1.user.openshift.io";
const INSTALL: &str = "install --attach=openshift --image=registry.test/portcullis:1";

#[tokio::test]
#[ignore = "needs OpenShift's programs in $PORTCULLIS_OPENSHIFT_PROGRAMS, and its CRDs"]
async fn nobody_is_logged_out_and_nothing_is_revived_by_a_takeover_or_by_going_back() {
    let test = "openshift::with_openshift_programs::nobody_is_logged_out_and_nothing_is_revived_by_a_takeover_or_by_going_back";
    platform::program("kube-apiserver");
    if !has_own_network("openshift-real", test).await {
        return;
    }
    let mut platform = Platform::new("openshift-real").await;
    let built_in = BuiltIn::start(&mut platform).await;
    platform.start_console().await;
    let mut scene = Scene { platform, built_in, expected: Expected::default() };
    let replicas = scene.cluster().get(INSTALLATION).await.expect(200)["spec"]["replicas"].take();

    scene.fill_the_built_in_servers().await;
    let console = ConsoleSession::sign_in(&scene.platform, "people", "user9", PASSWORD).await;
    let old_version = scene.cluster().get(&format!("{USER_API}/groups")).await.expect(200)["metadata"].take();
    scene.an_object_that_portcullis_cannot_hold_stops_the_takeover().await;
    scene.an_interrupted_takeover_leaves_login_with_the_built_in_server().await;
    scene.take_over_while_people_come_and_go().await;
    scene.finish_takeover().await;
    assert_eq!(console.user().await.unwrap(), "user9");
    let watch =
        format!("{USER_API}/groups?watch=1&resourceVersion={}", old_version["resourceVersion"].as_str().unwrap());
    assert_eq!(scene.cluster().admin(Method::GET, &watch).lines().await.event().await["object"]["code"], 410);

    scene.openshifts_own_parts_work_with_portcullis().await;
    scene.change_everything_under_portcullis().await;
    scene.go_back().await;
    assert_eq!(console.user().await.unwrap(), "user9");
    scene.take_over_again(&replicas).await;
    assert_eq!(console.user().await.unwrap(), "user9");
}

impl Scene {
    async fn fill_the_built_in_servers(&mut self) {
        self.add_group("ops", &["alice", "user1"]).await.expect(201);
        self.add_group("old", &["user2"]).await.expect(201);
        self.oc(r#"patch group old --type=merge -p '{"metadata": {"finalizers": ["example.test/hold"]}}'"#);
        self.add_group("unwelcome", &["user20"]).await.expect(201);
        for holder in [&["alice", "ops"][..], &["user1", "ops"], &["user2", "old"], &["user3"], &["user4"], &["Zoë Å"]]
        {
            self.log_in(holder).await;
        }
        let kubeadmin = self.platform.try_token("kubeadmin", KUBEADMIN_PASSWORD, "user:full").await.unwrap();
        self.expected.tokens.insert(kubeadmin, json!(["kube:admin", "system:cluster-admins"]));
        let client = json!({"metadata": {"name": "app"}, "grantMethod": "prompt", "secret": "the-apps-secret"});
        self.cluster().post(&format!("{OAUTH_API}/oauthclients"), &client).await.expect(201);
        self.add_consent("alice").await;
        self.check().await;
    }

    async fn an_object_that_portcullis_cannot_hold_stops_the_takeover(&self) {
        let address = format!("https://app.test/{}", "x".repeat(70_000));
        let client = json!({"metadata": {"name": "odd"}, "grantMethod": "auto", "redirectURIs": [address]});
        self.cluster().post(&format!("{OAUTH_API}/oauthclients"), &client).await.expect(201);
        let outcome = self.cluster().portcullis(INSTALL).fails_with("invalid: OAuthClient \"odd\": redirectURIs[0]");
        assert!(!outcome.stderr.contains("Writing"), "{outcome:#?}");
        self.oc("delete oauthclient odd");
    }

    async fn an_interrupted_takeover_leaves_login_with_the_built_in_server(&mut self) {
        let install = self.start(INSTALL);
        eventually("install waits", async || install.log().contains("Waiting for a replica")).await;
        self.start_portcullis().await;
        within(START_PATIENCE, "the freeze", async || self.cluster().get(FREEZE).await.status == 200).await;
        drop(install);

        eventually("no login", async || self.platform.try_token("user9", PASSWORD, "user:full").await.is_none()).await;
        let refusal = self.add_group("refused", &[]).await;
        assert!(refusal.text.contains("read-only-until-install-or-uninstall-ends"), "{refusal:?}");
        assert_eq!(self.cluster().get(USERS_API_SERVICE).await.expect(200)["spec"]["service"]["name"], "api");
        self.cluster().leads("Available", "waiting for `portcullis install` to copy").await;
        self.check().await;
    }

    /// Whatever either server has acknowledged must hold afterwards, however close to the switch it came.
    async fn take_over_while_people_come_and_go(&mut self) {
        let mut spare_tokens = Vec::new();
        let mut install = self.start(INSTALL);
        eventually("the freeze is lifted", async || self.cluster().get(FREEZE).await.status == 404).await;
        install.signal(Signal::STOP);
        eventually("writes work again", async || self.add_group("meanwhile", &[]).await.status == 201).await;
        self.log_in(&["user5"]).await;
        install.signal(Signal::CONT);
        let (mut accepted, mut refused) = (0, 0);
        for round in 0.. {
            if install.child.try_wait().unwrap().is_some() {
                break;
            }
            let status = self.add_group(&format!("made-{round}"), &[]).await.status;
            *(if status == 201 { &mut accepted } else { &mut refused }) += 1;
            if status != 201 {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                continue;
            }
            if round % 2 == 1 {
                self.delete_group(&format!("made-{}", round - 1)).await;
            }
            if let Some(token) = self.platform.try_token("user5", PASSWORD, "user:full").await {
                self.expected.tokens.insert(token.clone(), json!(["user5"]));
                spare_tokens.push(token);
            }
            if spare_tokens.len() > 1 {
                self.revoke(&spare_tokens.remove(0)).await;
            }
        }
        assert!(install.child.wait().unwrap().success(), "{}", install.log());
        assert!(accepted > 0 && refused > 0, "{accepted} accepted, {refused} refused");
    }

    async fn openshifts_own_parts_work_with_portcullis(&mut self) {
        let platform = &self.platform;
        assert_eq!(self.consenting_users().await, ["alice"]);
        self.cluster().doctor_finds("healthy").await;
        let login = format!("oc login {API} --certificate-authority={} -u alice -p {PASSWORD}", platform.ca_file);
        assert_eq!(self.cluster().shell().run(&format!("{login} >/dev/null && oc whoami")).ok(), "alice");

        let narrow = platform.try_token("kubeadmin", KUBEADMIN_PASSWORD, "user:info").await.unwrap();
        let refusal = platform.client.get(format!("{API}/api/v1/secrets")).bearer_auth(narrow).answer().await;
        assert!(
            refusal.status == 403 && refusal.text.contains("scopes [user:info] prevent this action"),
            "{refusal:?}"
        );

        let mut console = ConsoleSession::sign_in(platform, "kube:admin", "kubeadmin", KUBEADMIN_PASSWORD).await;
        assert_eq!(console.user().await.unwrap(), "kube:admin");
        assert_eq!(console.log_out().await, format!("https://{CONSOLE_HOST}/"));
        assert_eq!(console.user().await, None);
    }

    async fn change_everything_under_portcullis(&mut self) {
        self.add_group("new", &["user6"]).await.expect(201);
        self.log_in(&["user6", "new"]).await;
        self.add_consent("user6").await;
        self.oc("delete oauthclientauthorization alice:app");
        let token = self.log_in(&["user7"]).await;
        assert!(self.revoke(&token).await);

        // These three have tokens that the built-in server still holds.
        self.oc(r#"patch group old --type=merge -p '{"metadata": {"finalizers": null}}'"#);
        self.delete_group("old").await;
        let of_user2 = self.expected.tokens.iter().find(|(_, holder)| holder[0] == "user2").unwrap().0.clone();
        assert!(self.revoke(&of_user2).await);
        self.cluster().portcullis("user remove user3").ok();
        self.expect_revoked("user3");
        self.oc("delete user user4");
        self.oc("delete identity people:user4");
        self.expect_revoked("user4");
        self.log_in(&["user4"]).await;

        self.oc("adm groups remove-users ops user1");
        for holder in self.expected.tokens.values_mut().filter(|holder| holder[0] == "user1") {
            *holder = json!(["user1"]);
        }

        let shell = self.cluster().shell();
        let login = format!("{PORTCULLIS} login {API} --certificate-authority={} -u user8", self.platform.ca_file);
        shell.pipe(PASSWORD, &login).ok();
        let exec = shell.run("oc config view -o jsonpath='{.users[0].user.exec.args}'").ok();
        let arguments: Vec<String> = serde_json::from_str(&exec).unwrap();
        let credential = shell.run(&format!("{PORTCULLIS} {}", arguments.join(" "))).ok();
        let credential: Value = serde_json::from_str(&credential).unwrap();
        self.expected.tokens.insert(credential["status"]["token"].as_str().unwrap().to_owned(), json!(["user8"]));
    }

    async fn go_back(&mut self) {
        let before = self.expiries().await;
        self.oc("adm groups remove-users unwelcome user20");
        self.make_the_built_in_server_refuse("unwelcome");
        self.expected.groups.remove("unwelcome");
        let interrupted = self.start("uninstall");
        let is_built_in =
            async || self.cluster().get(USERS_API_SERVICE).await.expect(200)["spec"]["service"]["name"] == "api";
        eventually("the API groups go back", is_built_in).await;
        drop(interrupted);
        let outcome =
            self.cluster().portcullis("uninstall --purge").fails_with("refused objects that --purge would delete");
        for line in ["invalid: Group \"unwelcome\"", "\"user3\" was removed"] {
            assert!(outcome.stderr.contains(line), "{outcome:#?}");
        }
        self.cluster().portcullis("uninstall").ok();

        self.built_in.resume(&mut self.platform).await;
        self.check().await;
        for (name, expiry) in self.expiries().await {
            assert!(before.get(&name).is_none_or(|&earlier| expiry <= earlier), "{name} has gained time");
        }
        assert_eq!(self.consenting_users().await, ["user6"]);
        assert_eq!(self.oc("get oauthclient app -o jsonpath={.secret}"), "the-apps-secret");
        // Only the right UID in its Identity lets in a User that was made under Portcullis.
        self.log_in(&["user6", "new"]).await;
        assert_eq!(self.platform.try_token("user3", PASSWORD, "user:full").await, None);
        self.oc("create clusterrole self --verb=get --resource=users.user.openshift.io --resource-name='~'");
        self.oc("create clusterrolebinding self --clusterrole=self --group=system:authenticated");
    }

    /// The records of the first installation are still there, and are out of date.
    async fn take_over_again(&mut self, replicas: &Value) {
        let of_alice = self.expected.tokens.iter().find(|(_, holder)| holder[0] == "alice").unwrap().0.clone();
        assert!(self.revoke(&of_alice).await);
        // The session behind this token ended with the first installation.
        self.expect_revoked("user8");
        self.add_group("later", &[]).await.expect(201);

        self.oc(&format!("-n {NAMESPACE} delete configmap portcullis-takeover"));
        self.cluster().portcullis(INSTALL).fails_with("users or tokens from an earlier installation");
        let marker = json!({"data": {"holder": "built-in"}});
        self.platform.rig.apply(kinds::CONFIG_MAP, NAMESPACE, "portcullis-takeover", marker);

        let mut install = self.start(INSTALL);
        eventually("install waits", async || install.log().contains("Waiting for a replica")).await;
        self.start_portcullis().await;
        self.both_kinds_of_pod_are_admitted().await;
        self.cluster().patch(INSTALLATION, &json!({"spec": {"replicas": replicas}})).await.expect(200);
        within(START_PATIENCE, "install ends", async || install.child.try_wait().unwrap().is_some()).await;
        assert!(install.child.wait().unwrap().success(), "{}", install.log());
        self.finish_takeover().await;
        assert_eq!(self.platform.client.get(format!("https://{HOST}/healthz")).answer().await.status, 200);
    }

    /// No pod runs, but OpenShift's admission sees each as the controller manager would send it.
    async fn both_kinds_of_pod_are_admitted(&self) {
        for name in ["kube-root-ca.crt", "openshift-service-ca.crt"] {
            self.platform.rig.apply(kinds::CONFIG_MAP, NAMESPACE, name, json!({}));
        }
        for (namespace, name) in
            [(NAMESPACE, "portcullis"), ("openshift-authentication-operator", "portcullis-operator")]
        {
            let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
            eventually(&path, async || self.cluster().get(&path).await.status == 200).await;
            let mut pod = self.cluster().get(&path).await.expect(200)["spec"]["template"].take();
            pod["metadata"]["name"] = json!(name);
            let request =
                self.cluster().admin(Method::POST, &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"));
            let request = request.header("impersonate-user", "system:serviceaccount:kube-system:replicaset-controller");
            let admitted = request.json(&pod).answer().await.expect(201);
            assert_eq!(admitted["metadata"]["annotations"]["openshift.io/scc"], "restricted-v2", "{name}");
        }
    }
}
