//! Rotating a guest's authorities under clients that must never fail.

use super::lab::{client, url};
use super::*;
use crate::kubectl_login::login_line;
use crate::kubectl_login::terminal::with_portcullis;
use portcullis_api::hosted::DISABLE_PKI;
use portcullis_pki::certificate::{KeyedCertificate, from_pem};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const RECORD: &str = "portcullis-rotation";

/// Returns the authorities that the kubeconfig in `secret` trusts, and its client certificate.
async fn load(plane: Plane, secret: &str) -> (String, KeyedCertificate) {
    let config: Value = serde_saphyr::from_str(&plane.entry(secret, "kubeconfig").await).unwrap();
    let [certificate, key] =
        ["certificate", "key"].map(|it| decoded(&config["users"][0]["user"][format!("client-{it}-data")]));
    (decoded(&config["clusters"][0]["cluster"]["certificate-authority-data"]), KeyedCertificate { certificate, key })
}

/// Each call opens a new connection, so that both certificates are checked again.
async fn status(server: &str, trust: &str, identity: &KeyedCertificate) -> Result<u16, String> {
    let answer = client(trust, Some(identity)).get(format!("{server}/api")).send().await;
    answer.map(|answer| answer.status().as_u16()).map_err(|error| portcullis_pki::explain(&error))
}

async fn assert_replaced(plane: Plane, server: &str, (old_trust, old_client): &(String, KeyedCertificate)) {
    let (trust, identity) = load(plane, DNS).await;
    assert_eq!(from_pem(&trust).unwrap().len(), 1);
    assert_eq!(status(server, &trust, old_client).await, Ok(401));
    assert!(status(server, old_trust, &identity).await.unwrap_err().contains("UnknownIssuer"));
    let file = management().file("rotated/dns.kubeconfig", &plane.entry(DNS, "kubeconfig").await);
    let whoami = management().shell().run(&format!("kubectl --kubeconfig='{file}' auth whoami")).ok();
    assert!(whoami.contains("[system:serviceaccounts system:serviceaccounts:openshift-dns-operator "), "{whoami}");
    let key = plane.entry("root-ca", "ca.key").await;
    assert!(key.starts_with("-----BEGIN RSA PRIVATE KEY-----") && !plane.has(kinds::SECRET, RECORD).await);
    management().shell().pipe(&key, "openssl rsa -check -noout").ok();
}

/// Kills each run as soon as it has changed something, until one finishes. Returns where they were killed.
fn rotate_despite_kills(plane: Plane) -> Vec<String> {
    let mut kills = Vec::new();
    while kills.len() < 100 {
        // A run that confirms a step begins no rotation.
        let confirmations = if kills.is_empty() { "" } else { " --confirm trust --confirm reissue" };
        let mut command =
            management().command(&format!("hosted rotate-ca -n {} --settle 3 --timeout 120{confirmations}", plane.0));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let line = lines.find(|line| !line.contains("resumed") && !line.contains("waiting for")).expect("it failed");
        child.kill().unwrap();
        child.wait().unwrap();
        if line.contains("finished") {
            return kills;
        }
        kills.push(line);
    }
    panic!("it never finished: {kills:#?}");
}

/// The kubelet, and a client of each kubeconfig that loads it anew for every request.
#[derive(Default)]
struct Activity {
    is_mounting: AtomicBool,
    is_over: AtomicBool,
    requests: AtomicUsize,
}

impl Activity {
    async fn run(&self, plane: Plane, server: &str) {
        while !self.is_over.load(Relaxed) {
            if self.is_mounting.load(Relaxed) {
                plane.mount().await;
            }
            for secret in [DNS, INGRESS, "service-network-admin-kubeconfig"] {
                let (trust, identity) = load(plane, secret).await;
                assert_eq!(status(server, &trust, &identity).await, Ok(200), "{secret}");
                self.requests.fetch_add(1, Relaxed);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

#[tokio::test]
async fn no_request_fails_while_the_authorities_rotate_whoever_owns_them() {
    let (lab, plane, pki, port) = (management(), Plane("rotated"), Pki::new(), lasting_port());
    let (server, admin) = (url(port), client(&pki.root.certificate, Some(&lab::admin_of(&pki.signer))));
    lab.add_control_plane(plane.0, &pki, &server, json!({})).await;
    plane.mount().await;
    let _guest = lab.api_server(plane.0, port, "");
    await_ready(&admin, &server).await;
    plane.entry("portcullis-guest-kubeconfig", "token").await;
    admin
        .post(format!("{server}/api/v1/nodes"))
        .json(&json!({"metadata": {"name": "worker"}}))
        .answer()
        .await
        .expect(201);

    let activity = Arc::new(Activity::default());
    let (shared, address) = (activity.clone(), server.clone());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let clients = std::thread::spawn(move || runtime.block_on(shared.run(plane, &address)));

    let first = load(plane, DNS).await;
    let rehearsal = plane.rotate("--dry-run").ok();
    assert!(rehearsal.contains("reissue: would write Secret kas-server-crt"), "{rehearsal}");
    assert!(
        rehearsal.contains(&format!("drop: would wait for Portcullis's operator to update Secret {DNS}")),
        "{rehearsal}"
    );
    assert!(!plane.has(kinds::SECRET, RECORD).await && plane.entry("root-ca", "ca.crt").await == pki.root.certificate);

    // Each thing that holds a step back does so in turn.
    let stalls = async |flags: &str, why: &str| {
        within(3 * PATIENCE, why, async || {
            let outcome = plane.rotate(&format!("--settle 3 --timeout 0 {flags}"));
            print!("{}", outcome.stderr);
            outcome.stderr.contains(why)
        })
        .await;
    };
    let pods = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "example.test/a"}]}});
    lab.create(
        kinds::DEPLOYMENT,
        plane.0,
        "dns",
        json!({"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": pods}}),
    )
    .await;
    stalls("", "Deployment dns to roll out").await;
    plane.delete(kinds::DEPLOYMENT, "dns").await;
    stalls("", "to accept clients of the new root-ca").await;
    plane.rotate("--ca signer").fails_with("is under way");
    plane.mount().await;
    stalls("", "1 of the guest's nodes are older").await;
    stalls("--confirm trust", "the old one is still in use").await;
    assert_eq!(status(&server, &first.0, &first.1).await, Ok(200));
    activity.is_mounting.store(true, Relaxed);
    stalls("", "--confirm reissue").await;
    let progress = plane.rotate("--settle 3 --confirm reissue -o json").ok();
    assert!(progress.lines().last().unwrap().contains(r#""event":"finished""#), "{progress}");
    assert_replaced(plane, &server, &first).await;
    plane.comes_to(KUBECONFIGS, "True", "AsExpected").await;

    plane.annotate(DISABLE_PKI, Some("false")).await;
    plane.comes_to(KUBECONFIGS, "True", "ProviderOwned").await;
    let (second, writes, made) =
        (load(plane, DNS).await, plane.operators_writes_to_pki(), activity.requests.load(Relaxed));
    let kills = rotate_despite_kills(plane).join("\n");
    for place in
        ["trust: began", "trust: wrote", "trust: confirmed", "reissue: wrote", "reissue: confirmed", "drop: wrote"]
    {
        assert!(kills.contains(place), "{place}: {kills}");
    }
    assert_replaced(plane, &server, &second).await;
    plane.comes_to(KUBECONFIGS, "True", "ProviderOwned").await;
    assert!(writes > 2 && plane.operators_writes_to_pki() == writes);
    activity.is_over.store(true, Relaxed);
    clients.join().expect("a request failed");
    assert!(made > 9 && activity.requests.load(Relaxed) > made + 9);
}

#[tokio::test]
async fn a_rotation_that_could_not_end_well_is_refused_before_it_starts() {
    let (lab, pki) = (management(), Pki::new());
    let plane = Plane::without_guest("unrotatable", &pki, json!({"metadata": {"labels": null}})).await;
    let recoded = lab.shell().pipe(&pki.root.key, "openssl pkcs8 -topk8 -nocrypt").ok();
    let template = json!({"oauth": {"templates": {"login": {"name": "other"}}}});
    plane.patch(HCP, "guest", json!({"spec": {"configuration": template}})).await;
    for (secret, why) in [
        (json!({"immutable": true, "stringData": {"ca.crt": pki.root.certificate}}), "Secret other is immutable"),
        (json!({"stringData": {"key": pki.signer.key}}), "has a copy of the key of Secret cluster-signer-ca"),
        (
            json!({"stringData": {"both": format!("{}{recoded}", pki.root.certificate)}}),
            "has a copy of the key of Secret root-ca",
        ),
        (
            json!({"stringData": {"login.html": format!("<!--\n{}-->", lab::admin_of(&pki.signer).certificate)}}),
            "never reissued",
        ),
    ] {
        lab.create(kinds::SECRET, plane.0, "other", secret).await;
        plane.rotate("--settle 0").fails_with(why);
        plane.delete(kinds::SECRET, "other").await;
    }
    let empty = json!({"format": 1, "step": "drop", "successions": []}).to_string();
    lab.create(kinds::SECRET, plane.0, RECORD, json!({"stringData": {"rotation.json": empty}})).await;
    plane.rotate("--settle 0").fails_with("is damaged, not ours");
    plane.delete(kinds::SECRET, RECORD).await;
    plane.rotate("--ca root --ca portcullis").fails_with("apart from");
    plane.rotate("--ca portcullis").fails_with("there is no Secret unrotatable/portcullis-ca");
    assert!(!plane.has(kinds::SECRET, RECORD).await);

    let (shell, root) =
        (lab.shell(), lab.file("unrotatable/root.pem", &format!("{}{}", pki.root.certificate, pki.root.key)));
    let request =
        format!("openssl req -x509 -newkey ed25519 -nodes -keyout key -subj /CN=middle -CA '{root}' -CAkey '{root}'");
    let signer = |certificate: &str, key: &str| json!({"stringData": {"ca.crt": certificate, "ca.key": key}});
    let middle = shell.run(&request).ok();
    plane.patch(kinds::SECRET, "cluster-signer-ca", signer(&middle, &shell.run("cat key").ok())).await;
    plane.rotate("--settle 0").fails_with("holds an intermediate authority");
    plane.patch(kinds::SECRET, "cluster-signer-ca", signer(&pki.signer.certificate, &pki.signer.key)).await;
    lab.create(kinds::SECRET, plane.0, "middle", json!({"stringData": {"ca.crt": middle}})).await;
    assert!(plane.rotate("--dry-run").ok().contains("drop: would wait for Secret middle to give up an intermediate"));
    plane.rotate("--timeout 0").fails_with("timed out in step trust");
    let only_the_old = json!({"data": {"ca.crt": pki.root.certificate}});
    lab.create(kinds::CONFIG_MAP, plane.0, "stubborn", only_the_old.clone()).await;
    let mut command = lab.command(&format!("hosted rotate-ca -n {} --timeout {PATIENCE}", plane.0));
    let rotation = std::thread::spawn(move || run(&mut command, ""));
    within(2 * PATIENCE, "it gives up", async || {
        plane.patch(kinds::CONFIG_MAP, "stubborn", only_the_old.clone()).await;
        rotation.is_finished()
    })
    .await;
    rotation.join().unwrap().fails_with("someone keeps undoing the change to ConfigMap stubborn");
    let other = Pki::new().root;
    plane
        .patch(kinds::SECRET, "root-ca", json!({"stringData": {"ca.crt": other.certificate, "ca.key": other.key}}))
        .await;
    plane.rotate("--timeout 0").fails_with("Secret root-ca was replaced during this rotation");
}

#[tokio::test]
async fn a_clusters_own_authority_rotates_once_and_kubeconfigs_follow() {
    let mut cluster = Cluster::with_accounts("own-authority", &["--attach=impersonate"]);
    let (token, old) = (cluster.token("alice").await, cluster.read("pki/portcullis-ca.crt"));
    let log_in = |user: &str| {
        let shell = with_portcullis(cluster.shell());
        shell.pipe(PASSWORD, &format!("{} -u {user}", login_line(&cluster))).ok();
        shell
    };
    let finish = "hosted rotate-ca --ca portcullis --settle 0 --timeout 120 --confirm trust --confirm reissue";
    cluster.portcullis("hosted rotate-ca").fails_with("--ca portcullis");
    cluster.portcullis(finish).fails_with("no rotation is under way");
    let (used_meanwhile, left_alone) = (log_in("user1"), log_in("user2"));

    cluster.portcullis("hosted rotate-ca --ca portcullis --settle 0 --timeout 120").fails_with("--confirm trust");
    let written_meanwhile = log_in("user3");
    let before = std::fs::read(used_meanwhile.kubeconfig()).unwrap();
    used_meanwhile.run("kubectl auth whoami").ok();
    eventually("the kubeconfig follows", async || std::fs::read(used_meanwhile.kubeconfig()).unwrap() != before).await;
    cluster.portcullis(finish).ok();

    let path = "/api/v1/namespaces/openshift-authentication-operator/secrets/portcullis-ca";
    let new = decoded(&cluster.get(path).await.expect(200)["data"]["tls.crt"]);
    let gateway = format!("{}/api", cluster.text("server"));
    let ask = |trust: &str| client(trust, None).get(&gateway).bearer_auth(&token).send();
    assert_eq!(ask(&new).await.unwrap().status(), 200);
    assert!(ask(&old).await.is_err());
    left_alone.run("kubectl auth whoami").fails_with("certificate signed by unknown authority");
    for shell in [&used_meanwhile, &written_meanwhile] {
        // Logging out shows that the session trusts the issuer too.
        shell.run("kubectl auth whoami && portcullis logout").ok();
    }
    assert!(cluster.portcullis(finish).ok().contains("in an earlier run; nothing was changed"));

    assert!(cluster.end(rustix::process::Signal::TERM).success());
    let cluster = Cluster::start(&cluster.dir, &[]);
    assert_eq!(decoded(&cluster.get(path).await.expect(200)["data"]["tls.crt"]), new);
    assert_eq!(cluster.gateway_status(&token).await, 200);
}
