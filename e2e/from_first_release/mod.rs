//! An upgrade of real pods from release 0.1.0, and each way back that the changelog describes.

mod traffic;

use crate::harness::*;
use crate::installed::{blocks, purge};
use crate::node::Node;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use traffic::Traffic;

const REPLICAS: &str = "kubectl -n openshift-authentication";
const STAFF: usize = 20_000;
/// An old replica that could become ready, or an old operator that could start one, would have done so by then.
const TIME_TO_GO_WRONG: Duration = Duration::from_secs(15);

struct Site {
    node: Node,
    /// It has the new release as `portcullis`, and the first as `old-portcullis`.
    admin: Shell,
    issuer: String,
    gateway: String,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs a build of release 0.1.0; `cargo xtask test-upgrade` makes one, and runs this"]
async fn nobody_is_logged_out_and_no_old_replica_ignores_a_suspension() {
    let old_binary = std::env::var("PORTCULLIS_FIRST_RELEASE").unwrap();
    let (mut node, address) = Node::start("upgrade", &[]).await;
    node.add_image_of(&old_binary, "old", &[]);
    node.add_image("new", &[]);
    let admin = node.admin();
    std::os::unix::fs::symlink(&old_binary, admin.home.path().join("old-portcullis")).unwrap();
    let site =
        Site { node, admin, issuer: format!("https://{address}:30443"), gateway: format!("https://{address}:30444") };
    let admin = &site.admin;

    site.install_first_release().await;
    let [with_oc, with_session] = site.add_people(&old_binary);
    admin.run("old-portcullis export before.jsonl").ok();
    let stored = site.stored_objects();

    let traffic = Arc::new(Traffic::new(&site.issuer, &site.gateway, &admin.run("cat ca.crt").ok()));
    let token = with_oc.run("oc whoami -t").ok();
    let running = tokio::spawn({
        let traffic = traffic.clone();
        async move { traffic.run(&token).await }
    });
    let login_loops: Vec<_> =
        (0..2).map(|_| LoginLoop::start(Shell::new(&site.node.bin), site.oc_login("bob"))).collect();
    site.upgrade_half_way().await;
    site.go_back_half_way().await;
    admin.run(&format!("portcullis install --image={} && portcullis wait --timeout=5m", site.node.image("new"))).ok();
    site.new_features_work();
    site.an_old_replica_cannot_start_again().await;
    site.the_old_install_is_refused();
    site.the_old_operator_changes_no_replica().await;

    let logins: usize = login_loops.into_iter().map(LoginLoop::finish).sum();
    eprintln!("{logins} logins, {}, and none failed", traffic.assert_nothing_was_missed(admin).await);
    assert!(logins >= 10 && !running.is_finished());
    running.abort();
    let now_stored = site.stored_objects();
    assert_eq!(stored.iter().find(|object| !now_stored.contains(object)), None);
    assert_eq!(with_oc.run("oc whoami").ok(), "alice");
    with_session.run(r#"sed -i 's/"renewAt":"2/"renewAt":"1/' .cache/portcullis/sessions/*.json"#).ok();
    assert_eq!(with_session.run("kubectl auth whoami -o jsonpath={.status.userInfo.username}").ok(), "bob");

    site.the_old_release_serves_no_users_that_an_uninstall_has_kept().await;
    purge(admin);
    site.install_first_release().await;
    admin.run("old-portcullis import before.jsonl --overwrite && old-portcullis wait").ok();
    let restored = site.stored_objects();
    assert_eq!(stored.iter().find(|object| !restored.contains(object)), None);
    Shell::new(&site.node.bin).run(&site.oc_login("carol")).ok();
}

impl Site {
    fn oc_login(&self, user: &str) -> String {
        let authority = self.admin.home.path().join("ca.crt");
        format!("oc login {} --certificate-authority={} -u {user} -p {PASSWORD}", self.gateway, authority.display())
    }

    /// Returns what it prints.
    fn run_old_install(&self, flags: &str) -> String {
        let Self { node, admin, issuer, gateway } = self;
        let exposure = format!("--expose=node-port --issuer={issuer} --gateway={gateway}");
        admin.run(&format!("old-portcullis install --image={} {exposure} {flags}", node.image("old"))).ok()
    }

    async fn install_first_release(&self) {
        let Self { node, admin, .. } = self;
        admin.pipe(&["alice", "bob"].map(|name| htpasswd_line("-B -C 4", name)).concat(), "cat > accounts").ok();
        let printed = self.run_old_install("--htpasswd=accounts");
        let blocks = blocks(&printed);
        within(3 * PATIENCE, "the webhook's files are published", async || {
            node.sh(&blocks[0].join("\n")).code == Some(0)
        })
        .await;
        node.act("restart-apiserver", &blocks[1]);
        admin.run(&blocks[2][..2].join(" && ")).ok();
    }

    /// Returns the terminals of alice, who has used `oc login`, and of bob, who has used the first release's `login`.
    fn add_people(&self, old_binary: &str) -> [Shell; 2] {
        let admin = &self.admin;
        admin.pipe(PASSWORD, "old-portcullis user add carol").ok();
        admin.run("kubectl create clusterrolebinding staff --clusterrole=cluster-admin --group=staff").ok();
        let mut members: Vec<String> =
            (1..STAFF).map(|number| format!("firstname.lastname{number:05}@corp.example.com")).collect();
        members.insert(0, "alice".to_owned());
        let staff = json!({"apiVersion": "user.openshift.io/v1", "kind": "Group", "metadata": {"name": "staff"}, "users": members});
        admin.pipe(&staff.to_string(), "kubectl create -f -").ok();

        let [alice, bob] = [(); 2].map(|()| Shell::new(&self.node.bin));
        alice.run(&self.oc_login("alice")).ok();
        let program = bob.home.path().join("portcullis");
        std::fs::copy(old_binary, &program).unwrap();
        let authority = admin.home.path().join("ca.crt");
        bob.pipe(
            PASSWORD,
            &format!("portcullis login {} --certificate-authority={} -u bob", self.gateway, authority.display()),
        )
        .ok();
        Shell::new(&self.node.bin).run(&self.oc_login("carol")).ok();
        [alice, bob]
    }

    /// The kind, name and UID of every object, and the first members of each Group.
    fn stored_objects(&self) -> Vec<String> {
        let list: Value =
            self.admin.run("kubectl get users,identities,groups,oauthaccesstokens -o json").ok().parse().unwrap();
        let describe = |item: &Value| {
            let members = json!(item["users"].as_array().map(|members| &members[..members.len().min(STAFF)]));
            let digest = portcullis_pki::token::sha256_hex(members.to_string().as_bytes());
            format!("{} {} {} {digest}", item["kind"], item["metadata"]["name"], item["metadata"]["uid"])
        };
        // Carol's token ends with her suspension.
        let is_carols_token = |item: &&Value| item["userName"] == "carol";
        list["items"].as_array().unwrap().iter().filter(|item| !is_carols_token(item)).map(describe).collect()
    }

    fn pods_of(&self, version: &str) -> Vec<Value> {
        let list: Value = self.admin.run(&format!("{REPLICAS} get pods -o json")).ok().parse().unwrap();
        let pods = list["items"].as_array().unwrap().iter();
        pods.filter(|pod| pod["spec"]["containers"][0]["image"] == self.node.image(version)).cloned().collect()
    }

    fn ready_pods_of(&self, version: &str) -> usize {
        self.pods_of(version).iter().filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true).count()
    }

    fn part_count(&self) -> usize {
        self.admin.run("kubectl get records --no-headers").ok().matches("GroupPart").count()
    }

    /// Pauses the rollout while both releases serve.
    async fn upgrade_half_way(&self) {
        let admin = &self.admin;
        admin.run(&format!("portcullis install --image={}", self.node.image("new"))).ok();
        within(3 * PATIENCE, "the rollout begins", async || !self.pods_of("new").is_empty()).await;
        admin.run(&format!("{REPLICAS} rollout pause deployment/portcullis")).ok();
        within(3 * PATIENCE, "a new replica serves", async || self.ready_pods_of("new") > 0).await;
        assert!(self.ready_pods_of("old") > 0);
        let says = |cause: &str| admin.run("portcullis wait --timeout=1s").stderr.contains(cause);
        eventually("status names an old replica", async || says("it runs an earlier release")).await;

        // kube-apiserver keeps to one replica, so these go straight to the new one.
        let pod = self.pods_of("new").remove(0);
        let api = format!("https://{}:8444", pod["status"]["podIP"].as_str().unwrap());
        let token =
            Shell::new(&self.node.bin).run(&format!("{} > /dev/null && oc whoami -t", self.oc_login("alice"))).ok();
        let ask = |verb: &str, path: &str, body: &str| {
            let flags = format!("--server={api} --insecure-skip-tls-verify --token={token} --kubeconfig=/dev/null");
            self.node.sh(&format!("echo '{body}' | kubectl {flags} {verb} --raw {USER_API}/{path} -f -"))
        };
        ask("create", "people/carol/disable", "{}").fails_with("held back");
        ask("create", "people/carol/invite", "{}").fails_with("held back");
        admin.pipe("", "portcullis user add dave --invite").fails_with("held back");
        let members: Vec<String> = (0..2000).map(|number| format!("person{number}")).collect();
        ask("create", "groups", &json!({"metadata": {"name": "large"}, "users": members}).to_string()).ok();
        assert_eq!(self.part_count(), 0);
    }

    async fn go_back_half_way(&self) {
        let admin = &self.admin;
        admin.run("kubectl delete validatingadmissionpolicybinding portcullis-no-downgrade").ok();
        let install = format!("old-portcullis install --image={}", self.node.image("old"));
        eventually("the old install is let through", async || admin.run(&install).code == Some(0)).await;
        let image = format!("jsonpath='{{.spec.template.spec.containers[0].image}}'={}", self.node.image("old"));
        admin.run(&format!("{REPLICAS} wait --for={image} --timeout=3m deployment/portcullis")).ok();
        admin.run(&format!("{REPLICAS} rollout resume deployment/portcullis && old-portcullis wait --timeout=5m")).ok();
        assert_eq!((self.ready_pods_of("old"), self.ready_pods_of("new")), (2, 0));
        assert_eq!(admin.run("kubectl get group large -o jsonpath='{.users[1999]}'").ok(), "person1999");
    }

    fn new_features_work(&self) {
        assert_eq!(self.ready_pods_of("old"), 0);
        self.admin.run("portcullis user disable carol").ok();
        self.admin.run("portcullis group add staff bob").ok();
        assert!(self.part_count() > 20);
    }

    async fn an_old_replica_cannot_start_again(&self) {
        self.set_replicas_image("old");
        let is_running = |pod: &Value| pod["status"]["phase"] == "Running";
        within(3 * PATIENCE, "an old replica runs", async || self.pods_of("old").iter().any(is_running)).await;
        tokio::time::sleep(TIME_TO_GO_WRONG).await;
        assert_eq!(self.ready_pods_of("old"), 0);
        Shell::new(&self.node.bin).run(&self.oc_login("carol")).fails_with("disabled");
        self.set_replicas_image("new");
        self.admin.run("portcullis wait --timeout=5m").ok();
    }

    fn the_old_install_is_refused(&self) {
        let admin = &self.admin;
        admin
            .run(r#"kubectl patch portcullis cluster --type=merge -p '{"spec": {"mfa": {"groups": ["oncall"]}}}'"#)
            .ok();
        admin.run(&format!("old-portcullis install --image={}", self.node.image("old"))).fails_with("earlier release");
        admin.run("portcullis wait").ok();
    }

    /// This is the operator that `helm rollback` would start.
    async fn the_old_operator_changes_no_replica(&self) {
        let admin = &self.admin;
        let operator = "kubectl -n openshift-authentication-operator";
        let image = self.node.image("old");
        admin.run(&format!("{operator} set image deployment/portcullis-operator '*={image}'")).ok();
        admin.run(&format!("{operator} rollout status --timeout=5m deployment/portcullis-operator")).ok();
        self.the_old_operator_is_refused().await;
        self.set_replicas_image("old");
        tokio::time::sleep(TIME_TO_GO_WRONG).await;
        assert_eq!((self.pods_of("old").len(), self.ready_pods_of("new")), (0, 2));
        Shell::new(&self.node.bin).run(&self.oc_login("carol")).fails_with("disabled");

        admin
            .run(&format!("portcullis install --image={} && portcullis wait --timeout=5m", self.node.image("new")))
            .ok();
        assert_eq!(admin.run("kubectl get portcullis cluster -o jsonpath='{.spec.mfa.groups[0]}'").ok(), "oncall");
    }

    async fn the_old_release_serves_no_users_that_an_uninstall_has_kept(&self) {
        self.admin.run("old-portcullis uninstall").ok();
        eventually("the replicas have gone", async || self.pods_of("new").is_empty()).await;
        self.run_old_install("");
        self.the_old_operator_is_refused().await;
        assert_eq!(self.pods_of("old").len(), 0);
    }

    async fn the_old_operator_is_refused(&self) {
        let status = || self.admin.run("kubectl get clusteroperator authentication -o json").stdout;
        within(3 * PATIENCE, "the old operator is refused", async || status().contains("duplicate of key")).await;
    }

    fn set_replicas_image(&self, version: &str) {
        let patch = json!({"spec": {"deployment": {"image": self.node.image(version)}}});
        self.admin.run(&format!("kubectl patch portcullis cluster --type=merge -p '{patch}'")).ok();
    }
}
