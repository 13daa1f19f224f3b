//! The shipped image, manifests and access rules, on a whole single-node cluster in Docker, which has the rules of
//! several platforms.

mod helm;
mod platform_rules;
mod traefik;

use crate::harness::*;
use crate::kubectl_login::terminal::with_portcullis;
use crate::node::Node;

const OPERATOR_NAMESPACE: &str = "-n openshift-authentication-operator";

/// The indented blocks of what `install` prints, which are its commands and flags.
pub fn blocks(printed: &str) -> Vec<Vec<&str>> {
    let indented = printed.split("\n\n").filter(|block| block.starts_with("  "));
    indented.map(|block| block.lines().map(str::trim).collect()).collect()
}

pub fn purge(admin: &Shell) {
    let namespaces =
        "openshift-config openshift-config-managed openshift-authentication openshift-authentication-operator";
    admin
        .run(&format!("portcullis uninstall --purge && kubectl wait --for=delete --timeout=3m namespace {namespaces}"))
        .ok();
    assert_eq!(admin.run("kubectl get crds -o name | grep -v traefik").stdout, "");
}

#[tokio::test]
#[ignore = "takes minutes; `cargo xtask test-pods` and `test-all` run it"]
async fn install_log_in_upgrade_and_uninstall_on_real_pods() {
    let (mut node, address) = Node::start("installed", &[]).await;
    for version in ["1.0.0", "2.0.0"] {
        node.add_image(version, &[&format!("PORTCULLIS_RELEASE={version}")]);
    }
    let (admin, gateway) = (node.admin(), format!("https://{address}:30444"));
    platform_rules::a_refusal_changes_nothing(&node).await;
    platform_rules::impose(&node).await;
    admin.pipe(&htpasswd_line("-B -C 4", "alice"), "cat > accounts").ok();
    let exposure = format!("--expose=node-port --issuer=https://{address}:30443 --gateway={gateway}");
    let printed =
        admin.run(&format!("portcullis install --image={} --htpasswd=accounts {exposure}", node.image("1.0.0"))).ok();
    admin.run(&format!("kubectl {OPERATOR_NAMESPACE} wait --for=create --timeout=2m secret/portcullis-ca")).ok();
    admin.run(&format!("kubectl {OPERATOR_NAMESPACE} delete pods --all --grace-period=1 --wait=false")).ok();
    let says = |cause: &str| admin.run("portcullis wait --timeout=1s").stderr.contains(cause);
    within(3 * PATIENCE, "only the flags are missing", async || {
        says("waiting for control-plane to accept a canary token")
    })
    .await;

    // Exactly what `install` told the admin to do.
    let blocks = blocks(&printed);
    node.sh(&blocks[0].join("\n")).ok();
    node.act("restart-apiserver", &blocks[1]);
    admin.run(&blocks[2][..2].join(" && ")).ok();
    let operator =
        |field: &str| admin.run(&format!("kubectl get portcullis cluster -o jsonpath='{{.status.{field}}}'")).ok();
    let available = operator("conditions[0]");
    assert_eq!(operator("version"), "1.0.0");
    assert_eq!(admin.run("kubectl api-versions | grep openshift").ok(), "oauth.openshift.io/v1\nuser.openshift.io/v1");
    admin.run("portcullis doctor").ok();
    platform_rules::the_talos_patch_has_the_same_files_and_flags(&admin, &blocks[1]);

    let login = format!(
        "oc login {gateway} --certificate-authority={}/ca.crt -u alice -p {PASSWORD}",
        admin.home.path().display()
    );
    let alice = Shell::new(&node.bin);
    alice.run(&login).ok();
    alice.run("kubectl get pods -n work").fails_with("Forbidden");
    let anonymous = admin.run(&format!("curl --silent --cacert ca.crt {gateway}/api")).ok();
    assert!(anonymous.contains("this gateway forwards only"), "{anonymous}");
    let pod = format!("kubectl -n work run real --image=portcullis.test/pod:{} --restart=Never", node.name);
    admin
        .run(
            "kubectl create namespace work && kubectl -n work create rolebinding alice --clusterrole=edit --user=alice",
        )
        .ok();
    eventually("alice may start a pod", async || alice.run(&pod).code == Some(0)).await;
    alice.run("kubectl -n work wait --for=condition=Ready --timeout=2m pod/real").ok();
    assert_eq!(alice.pipe("there and back", "kubectl -n work exec -i real -- cat").ok(), "there and back");

    let earlier_outages = outages(&admin).len();
    // On a busy machine one round of `oc` takes seconds, so a single loop would miss most of the upgrade.
    let login_loops: Vec<_> = (0..3).map(|_| LoginLoop::start(Shell::new(&node.bin), login.clone())).collect();
    admin.run(&format!("portcullis install --image={} && portcullis wait", node.image("2.0.0"))).ok();
    let count: usize = login_loops.into_iter().map(LoginLoop::finish).sum();
    eprintln!("{count} logins during the upgrade, and none failed");
    assert!(count >= 10);
    assert_eq!(operator("version"), "2.0.0");
    if operator("conditions[0]") != available {
        only_a_slow_api_server_made_login_unavailable(&admin, earlier_outages);
    }
    let images = admin
        .run("kubectl get pods -n openshift-authentication --field-selector=status.phase=Running -o jsonpath='{.items[*].spec.containers[*].image}'")
        .ok();
    assert_eq!(images, format!("{0} {0}", node.image("2.0.0")));
    let events = admin.run("kubectl get events -A").ok();
    // The kubelet gives its own cache one second, which a busy machine can miss. No object is missing then.
    let is_fault = |line: &&str| {
        ["FailedMount", "BackOff", "Degraded is True"].iter().any(|word| line.contains(word))
            && !line.contains("failed to sync configmap cache")
    };
    assert_eq!(events.lines().find(is_fault), None);

    admin.run("portcullis uninstall && kubectl delete namespace work --timeout=2m && kubectl api-resources").ok();
    let ours = "kubectl get pods,services,deployments,pdb,apiservices,flowschemas,clusterroles,rolebindings -A -o name | grep portcullis | grep -v portcullis.dev";
    eventually("nothing of ours runs", async || admin.run(ours).stdout.is_empty()).await;

    // Users, their tokens and the authority have stayed. This time kube-proxy serves a load balancer's address.
    let printed = admin
        .run(&format!("portcullis install --platform=rke2 --image={} --gateway={gateway}", node.image("2.0.0")))
        .ok();
    within(2 * PATIENCE, "an address is awaited", async || says("waiting for a load balancer")).await;
    let status = serde_json::json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}});
    admin
        .run(&format!(
            "kubectl -n openshift-authentication patch service portcullis --subresource=status -p '{status}'"
        ))
        .ok();
    platform_rules::follow_the_steps_as_rke2_would(&node, &printed);
    admin.run("portcullis wait").ok();
    assert_eq!(alice.run("oc whoami").ok(), "alice");
    alice.run(&login).ok();
    purge(&admin);
    with_no_flags_four_commands_let_a_colleague_in(&node, &exposure).await;
    purge(&admin);
    helm::install_upgrade_and_uninstall_behind_traefik(&node, &address).await;
}

/// The message of each event that says that login became unavailable, oldest first.
fn outages(admin: &Shell) -> Vec<String> {
    let columns = "--sort-by=.metadata.creationTimestamp -o custom-columns=:.message";
    let events = admin.run(&format!("kubectl {OPERATOR_NAMESPACE} get events {columns}")).ok();
    events.lines().filter(|line| line.starts_with("Available is False")).map(str::to_owned).collect()
}

/// While pods start on a busy machine, kube-apiserver can miss the operator's deadline. Status is right to say so.
fn only_a_slow_api_server_made_login_unavailable(admin: &Shell, earlier_outages: usize) {
    let outages = outages(admin).split_off(earlier_outages);
    let is_slowness = |outage: &String| outage.contains("(APIServerDown)");
    assert!(!outages.is_empty() && outages.iter().all(is_slowness), "{outages:#?}");
}

async fn with_no_flags_four_commands_let_a_colleague_in(node: &Node, exposure: &str) {
    node.act("restart-apiserver", &[]);
    let (admin, colleague) = (node.admin(), with_portcullis(Shell::new(&node.bin)));

    admin.run(&format!("portcullis install --attach=impersonate --image={} {exposure}", node.image("2.0.0"))).ok();
    let added = admin.pipe(PASSWORD, "portcullis user add colleague --role edit").ok();
    colleague.pipe(PASSWORD, added.lines().last().unwrap()).ok();
    colleague.run("kubectl get pods").ok();

    colleague.run(&format!("kubectl run real --image=portcullis.test/pod:{} --restart=Never", node.name)).ok();
    colleague.run("kubectl wait --for=condition=Ready --timeout=2m pod/real").ok();
    for websockets in [true, false] {
        let exec = format!("KUBECTL_REMOTE_COMMAND_WEBSOCKETS={websockets} kubectl exec -i real -- cat");
        assert_eq!(colleague.pipe("there and back", &exec).ok(), "there and back");
    }
    colleague.run("kubectl get pods --as=system:admin").fails_with("cannot impersonate");

    let forward =
        "exec kubectl -n openshift-authentication port-forward --address=127.0.0.1 deploy/portcullis :8443 > forwarded";
    let mut tunnel = colleague.command(forward).spawn().unwrap();
    let printed = || std::fs::read_to_string(colleague.home.path().join("forwarded")).unwrap_or_default();
    eventually("the tunnel opens", async || printed().contains(" -> ")).await;
    let address = printed().split_whitespace().nth(2).unwrap().to_owned();
    assert_eq!(colleague.run(&format!("curl --silent --insecure https://{address}/livez")).ok(), "ok");
    colleague.run("portcullis logout").ok();
    within(5, "the tunnel closes", async || tunnel.try_wait().unwrap().is_some()).await;
    tunnel.wait().unwrap();
}
