//! Login for two real guests, beside one that never answers.

use super::lab::{client, login_at, url, with_htpasswd};
use super::*;
use portcullis_api::hosted::{DISABLE_PKI, LOGIN_ANNOTATION};
use portcullis_api::webhook;

const AVAILABLE: &str = "PortcullisLoginAvailable";
const PROGRESSING: &str = "PortcullisLoginProgressing";
const DEGRADED: &str = "PortcullisLoginDegraded";

struct Guest {
    plane: Plane,
    pki: Pki,
    port: u16,
    /// The ports of the replica's `issuer`, `api` and `gateway` listeners.
    ports: [u16; 3],
    api_server: Option<Daemon>,
    replica: Option<Daemon>,
}

impl Guest {
    async fn start(namespace: &'static str, mut annotations: Value) -> Self {
        let (lab, plane, pki, port, ports) =
            (management(), Plane(namespace), Pki::new(), lasting_port(), [(); 3].map(|()| lasting_port()));
        annotations[LOGIN_ANNOTATION] = login_at(ports).into();
        lab.add_control_plane(
            namespace,
            &pki,
            &url(port),
            json!({"metadata": {"annotations": annotations}, "spec": with_htpasswd()}),
        )
        .await;
        lab.create(
            kinds::SECRET,
            namespace,
            "passwords",
            json!({"stringData": {"htpasswd": htpasswd_line("-B -C 4", "alice")}}),
        )
        .await;
        plane.mount().await;
        let mut guest = Self { plane, pki, port, ports, api_server: None, replica: None };
        guest.restart_api_server().await;

        // The replica has what its pod would: the Secret for the guest, and its own account's token.
        for key in ["kubeconfig", "token"] {
            lab.file(&format!("{namespace}/guest/{key}"), &plane.entry("portcullis-guest-kubeconfig", key).await);
        }
        let token = lab.shell().run(&format!("kubectl -n {namespace} create token portcullis")).ok();
        let mut own = lab::kubeconfig_for(&lab.server, &lab.authority.certificate, &lab.authority);
        own["users"][0]["user"] = json!({"token": token});
        lab.file(&format!("{namespace}/own.kubeconfig"), &own.to_string());
        let [issuer, api, gateway] = ports;
        let serve = format!(
            "PORTCULLIS serve --kubeconfig={namespace}/guest/kubeconfig --bundle-kubeconfig={namespace}/own.kubeconfig \
             --bundle-namespace={namespace} --issuer-listen=127.0.0.1:{issuer} --api-listen=127.0.0.1:{api} --gateway-listen=127.0.0.1:{gateway}"
        );
        guest.replica = Some(lab.launch(&format!("{namespace}-replica"), &serve));
        guest.converge().await;
        guest
    }

    /// The new API server gets the webhook files as they are published now.
    async fn restart_api_server(&mut self) {
        let (lab, namespace) = (management(), self.plane.0);
        let mut files = Vec::new();
        for key in [webhook::TOKEN_KUBECONFIG, webhook::SCOPE_KUBECONFIG] {
            files.push(lab.file(&format!("{namespace}/{key}"), &self.plane.entry("portcullis-webhook", key).await));
        }
        let authorization = self.plane.entry("portcullis-webhook", webhook::AUTHORIZATION_CONFIG).await;
        let authorization =
            authorization.replace(&format!("{}/{}", webhook::FOLDER, webhook::SCOPE_KUBECONFIG), &files[1]);
        lab.file(&format!("{namespace}/authorization.json"), &authorization);
        let paths = [webhook::TOKEN_KUBECONFIG, "authorization.json"].map(|file| format!("{namespace}/{file}"));
        let flags = webhook::flags(&paths[0], &paths[1]).map(|(flag, value)| format!("--{flag}={value}"));
        self.api_server = None;
        self.api_server = Some(lab.api_server(namespace, self.port, &flags.join(" ")));
        await_ready(&self.admin(), &url(self.port)).await;
    }

    fn admin(&self) -> reqwest::Client {
        client(&self.pki.root.certificate, Some(&lab::admin_of(&self.pki.signer)))
    }

    async fn converge(&self) {
        for (kind, status) in [(AVAILABLE, "True"), (DEGRADED, "False"), (PROGRESSING, "False")] {
            self.plane.comes_to(kind, status, "AsExpected").await;
        }
    }

    /// Prints the token.
    fn log_in(&self, trust: &str, user: &str) -> Outcome {
        let (lab, gateway) = (management(), url(self.ports[2]));
        let ca = lab.file(&format!("{}/login.crt", self.plane.0), trust);
        let login = format!("oc login {gateway} --certificate-authority='{ca}' -u {user} -p {PASSWORD} >&2");
        Shell::new(&lab.bin).run(&format!("{login} && test $(oc whoami) = {user} && oc whoami -t"))
    }

    async fn authority(&self) -> String {
        self.plane.entry("portcullis-ca", "tls.crt").await
    }

    /// Returns what the API server itself and the gateway answer to this token.
    async fn statuses(&self, token: &str) -> [u16; 2] {
        let client = client(&(self.authority().await + &self.pki.root.certificate), None);
        let ask = async |port| client.get(format!("{}/api", url(port))).bearer_auth(token).answer().await.status;
        [ask(self.port).await, ask(self.ports[2]).await]
    }
}

#[tokio::test]
async fn each_guest_has_a_login_of_its_own() {
    let annotations = json!({LOGIN_ANNOTATION: login_at([silent_port(); 3])});
    let hung = Plane::without_guest("hung", &Pki::new(), json!({"metadata": {"annotations": annotations}})).await;
    let (mut red, mut blue) =
        tokio::join!(Guest::start("red", json!({})), Guest::start("blue", json!({DISABLE_PKI: "true"})));
    assert!(hung.comes_to(AVAILABLE, "False", "APIServerDown").await.contains("no answer in time"));
    hung.comes_to(KUBECONFIGS, "True", "AsExpected").await;

    // The same name and password in both.
    let (trust, written) = (red.authority().await, blue.plane.operators_writes().len());
    let (red_token, blue_token) =
        (red.log_in(&trust, "alice").ok(), blue.log_in(&blue.authority().await, "alice").ok());
    assert_eq!([red.statuses(&red_token).await, blue.statuses(&blue_token).await], [[200; 2]; 2]);
    assert_eq!([red.statuses(&blue_token).await, blue.statuses(&red_token).await], [[401; 2]; 2]);
    let console = red.admin().get(format!("{}{OAUTH_API}/oauthclients/console", url(red.port)));
    console.answer().await.expect(404);
    for secret in ["secret root-ca -n red", "secret portcullis-ca -n red", "secrets -n blue"] {
        management()
            .shell()
            .run(&format!("kubectl --as=system:serviceaccount:red:portcullis get {secret}"))
            .fails_with("forbidden");
    }

    // A typo in the annotation does not hold up a change of accounts.
    red.plane.annotate(LOGIN_ANNOTATION, Some(r#"{"isuer": ""}"#)).await;
    assert!(red.plane.comes_to(DEGRADED, "True", "InstallationInvalid").await.contains("no field \"isuer\""));
    let accounts = red.plane.entry("passwords", "htpasswd").await + &htpasswd_line("-B -C 4", "bob");
    let in_force = async || red.plane.get(kinds::CONFIG_MAP, "portcullis-bundle").await["data"].take();
    let before = in_force().await;
    red.plane.patch(kinds::SECRET, "passwords", json!({"stringData": {"htpasswd": accounts}})).await;
    eventually("it is published", async || in_force().await != before).await;
    red.plane.annotate(LOGIN_ANNOTATION, Some(&login_at(red.ports))).await;
    red.converge().await;
    red.log_in(&trust, "bob").ok();

    rotate_our_authority(&mut red, &red_token).await;
    assert_eq!(blue.plane.operators_writes().len(), written, "a guest at rest was written to");
    assert_eq!(blue.plane.operators_writes_to_pki(), 0);

    // A replica reads the guest's root only when it starts, and this one is not ours to restart.
    within(3 * PATIENCE, "a rotation of the root stops for it", async || {
        blue.plane.mount().await;
        blue.plane.rotate("--ca root --settle 0 --timeout 1").stderr.contains("restart the replicas that you run")
    })
    .await;

    blue.replica = None;
    hand_over_to_pods(blue.plane).await;
    red.plane.patch(HCP, "guest", json!({"spec": {"configuration": {"authentication": {"type": "None"}}}})).await;
    red.plane.comes_to(AVAILABLE, "True", "StoodDown").await;
    red.plane.comes_to(PROGRESSING, "False", "AsExpected").await;
    eventually("no token works", async || red.statuses(&red_token).await[0] == 401).await;
    red.plane.rotate("--ca portcullis").fails_with("login has stood down");
    let roots = format!("{}{}", red.plane.entry("root-ca", "ca.crt").await, Pki::new().root.certificate);
    let mut admin: Value =
        serde_saphyr::from_str(&red.plane.entry("service-network-admin-kubeconfig", "kubeconfig").await).unwrap();
    let encoded = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, roots);
    admin["clusters"][0]["cluster"]["certificate-authority-data"] = encoded.into();
    let before = red.plane.entry("portcullis-guest-kubeconfig", "kubeconfig").await;
    red.plane
        .patch(
            kinds::SECRET,
            "service-network-admin-kubeconfig",
            json!({"stringData": {"kubeconfig": admin.to_string()}}),
        )
        .await;
    eventually("a new root still reaches the replicas' Secret", async || {
        red.plane.entry("portcullis-guest-kubeconfig", "kubeconfig").await != before
    })
    .await;
}

#[tokio::test]
async fn a_tenants_providers_are_rationed() {
    let provider = |number| json!({"name": format!("p{number}"), "type": "HTPasswd", "htpasswd": {"fileData": {"name": "accounts"}}});
    let plane = Plane::without_guest("greedy", &Pki::new(), json!({})).await;
    management().create(kinds::SECRET, plane.0, "accounts", json!({})).await;
    for (accounts, first_left_out) in [(1, "p32"), (7000, "p2")] {
        plane
            .patch(kinds::SECRET, "accounts", json!({"stringData": {"htpasswd": incompressible_accounts(accounts)}}))
            .await;
        let oauth = json!({"identityProviders": (0..2000).map(provider).collect::<Value>()});
        plane.patch(HCP, "guest", json!({"spec": {"configuration": {"oauth": oauth}}})).await;
        let cause = format!("\"{first_left_out}\" and those after it are left out");
        let says = async || {
            plane.condition("PortcullisLoginDegraded").await["message"].as_str().is_some_and(|it| it.contains(&cause))
        };
        eventually(&cause, says).await;
    }
    // The other tests share this operator, which would go on planning for all those accounts.
    plane.patch(HCP, "guest", json!({"spec": {"configuration": {"oauth": null}}})).await;
}

async fn rotate_our_authority(guest: &mut Guest, token: &str) {
    let (plane, old, flags) = (guest.plane, guest.authority().await, "--ca portcullis --settle 0 --timeout 120");
    plane.rotate(flags).fails_with("--confirm trust");
    guest.restart_api_server().await;
    guest.log_in(&old, "alice").ok();
    plane.rotate(&format!("{flags} --confirm trust")).fails_with("--confirm reissue");
    assert_eq!(guest.statuses(token).await, [200; 2]);
    guest.restart_api_server().await;
    plane.rotate(&format!("{flags} --confirm reissue")).ok();
    assert_eq!(guest.statuses(token).await, [200; 2]);
    guest.log_in(&guest.authority().await, "alice").ok();
    assert!(client(&old, None).get(url(guest.ports[0])).send().await.is_err());
}

/// No kubelet runs here, so this shows only that the API server takes what is asked for.
async fn hand_over_to_pods(plane: Plane) {
    let lab = management();
    lab.create(kinds::CONFIG_MAP, plane.0, "kube-root-ca.crt", json!({})).await;
    plane.annotate(LOGIN_ANNOTATION, None).await;
    eventually("there is a Deployment", async || plane.has(kinds::DEPLOYMENT, "portcullis").await).await;
    let spec = plane.get(kinds::DEPLOYMENT, "portcullis").await["spec"].take();
    let pod = &spec["template"]["spec"];
    assert_eq!((&spec["replicas"], &pod["containers"][0]["image"]), (&json!(2), &json!("example.test/portcullis:1")));
    assert!(pod["containers"][0]["args"].as_array().unwrap().contains(&json!("--bundle-namespace=blue")));
    assert_eq!(
        (&pod["volumes"][0]["secret"]["secretName"], &pod["tolerations"]),
        (&json!("portcullis-guest-kubeconfig"), &Value::Null)
    );
    assert_eq!(plane.get(kinds::SERVICE, "portcullis").await["spec"]["type"], "LoadBalancer");
    assert!(plane.comes_to(AVAILABLE, "False", "NewGeneration").await.contains("Deployment blue/portcullis"));
}
