//! A real management API server, and what HyperShift would put on it. No controller runs there but ours.

use crate::harness::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_api::hosted::{API_SERVER_ANNOTATION, HOSTED_NAMESPACE, HOSTED_OPERATOR};
use portcullis_api::kinds::{self, ApiKind};
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use portcullis_pki::{Trust, kubeconfig, outbound};
use reqwest::{Client, Method};
use serde_json::{Value, json};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

pub const AUDIENCE: &str = "https://issuer.test";
pub const HCP: ApiKind = kinds::HOSTED_CONTROL_PLANE;

pub fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

pub fn issue(authority: &KeyedCertificate, subject: Subject<'_>) -> KeyedCertificate {
    Authority::load(authority).unwrap().issue(subject, now()).unwrap()
}

pub fn for_loopback(authority: &KeyedCertificate) -> KeyedCertificate {
    issue(authority, Subject::Server(&["127.0.0.1".to_owned()].into()))
}

pub fn admin_of(authority: &KeyedCertificate) -> KeyedCertificate {
    issue(authority, Subject::Client { user: "system:admin", group: Some("system:masters") })
}

pub fn kubeconfig_for(server: &str, trust: &str, client: &KeyedCertificate) -> Value {
    kubeconfig::with_certificate("admin", &kubeconfig::Server { url: server, name: None, ca: trust }, client)
}

pub fn client(trust: &str, identity: Option<&KeyedCertificate>) -> Client {
    outbound::direct(&Trust::from_pem(trust).unwrap(), identity, Duration::from_secs(PATIENCE)).unwrap()
}

pub fn decoded(value: &Value) -> String {
    String::from_utf8(STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
}

/// A control plane's two authorities.
#[derive(Clone)]
pub struct Pki {
    pub root: KeyedCertificate,
    pub signer: KeyedCertificate,
}

impl Pki {
    /// In HyperShift's form: RSA, with keys in PKCS #1.
    pub fn new() -> Self {
        let [root, signer] = ["root-ca", "kube-csr-signer"].map(|name| {
            let shell = Shell::new("/usr/bin");
            let key = shell.run("openssl genrsa -traditional 2048 | tee key").ok() + "\n";
            let request = format!("openssl req -x509 -key key -days 3650 -subj /OU=openshift/CN={name}");
            KeyedCertificate { certificate: shell.run(&request).ok() + "\n", key }
        });
        Self { root, signer }
    }
}

pub struct Lab {
    pub dir: PathBuf,
    pub bin: PathBuf,
    pub server: String,
    pub authority: KeyedCertificate,
    admin: Client,
    etcd: String,
    daemons: Vec<Daemon>,
}

impl Lab {
    /// The API server at `server`, which must trust `authority` and have its certificate from it.
    pub fn of(dir: PathBuf, bin: PathBuf, server: String, authority: KeyedCertificate) -> Self {
        let identity = admin_of(&authority);
        let admin = client(&authority.certificate, Some(&identity));
        let lab = Self { dir, bin, server, authority, admin, etcd: String::new(), daemons: vec![] };
        lab.file("admin.kubeconfig", &kubeconfig_for(&lab.server, &lab.authority.certificate, &identity).to_string());
        lab
    }

    pub async fn start(name: &str, bin: &str) -> Self {
        let (dir, port) = (scratch(name), lasting_port());
        let [etcd, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", lasting_port()));
        let authority = Authority::generate("management", now()).unwrap();
        let mut lab = Self { etcd, ..Self::of(dir, bin.into(), url(port), authority) };
        let command = format!(
            "env ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=1s BIN/etcd --data-dir=etcd --listen-client-urls={0} \
             --advertise-client-urls={0} --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}",
            lab.etcd
        );
        lab.daemons.push(lab.launch("etcd", &command));
        let (serving, proxy) = (for_loopback(&lab.authority), Authority::generate("front-proxy", now()).unwrap());
        let proxy_client = issue(&proxy, Subject::Client { user: "front-proxy", group: None });
        let writes =
            json!({"level": "Metadata", "users": [operator_user()], "verbs": ["create", "update", "patch", "delete"]});
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [writes]});
        for (file, text) in [
            ("management/tls.crt", &serving.certificate),
            ("management/tls.key", &serving.key),
            ("management/ca.crt", &lab.authority.certificate),
            ("proxy/ca.crt", &proxy.certificate),
            ("proxy/tls.crt", &proxy_client.certificate),
            ("proxy/tls.key", &proxy_client.key),
            ("audit.json", &policy.to_string()),
        ] {
            lab.file(file, text);
        }
        lab.daemons.push(lab.api_server(
            "management",
            port,
            "--audit-policy-file=audit.json --audit-log-path=audit.log",
        ));
        await_ready(&lab.admin, &lab.server).await;
        lab.define_control_planes().await;
        let manifests = in_repository("deploy/hosted.yaml");
        lab.shell().run(&format!("kubectl apply --warnings-as-errors -f '{}'", manifests.display())).ok();
        lab
    }

    /// `BIN` stands for the folder of the control plane's programs.
    pub fn launch(&self, name: &str, line: &str) -> Daemon {
        let word = |word: &str| word.replace("BIN", self.bin.to_str().unwrap()).replace("PORTCULLIS", PORTCULLIS);
        Daemon::start(&self.dir, name, &line.split_whitespace().map(word).collect::<Vec<_>>())
    }

    /// The folder `name` must hold `tls.crt`, `tls.key` and the clients' `ca.crt`.
    pub fn api_server(&self, name: &str, port: u16, more: &str) -> Daemon {
        let accounts = Authority::generate("accounts", now()).unwrap();
        if !self.dir.join(name).join("accounts.key").exists() {
            self.file(&format!("{name}/accounts.key"), &accounts.key);
            self.file(&format!("{name}/accounts.crt"), &accounts.certificate);
        }
        let authorization = if more.contains("--authorization-config") { "" } else { "--authorization-mode=RBAC" };
        let line = format!(
            "BIN/kube-apiserver --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --service-cluster-ip-range=127.1.0.0/16 --etcd-servers={} --etcd-prefix=/{name} \
             --tls-cert-file={name}/tls.crt --tls-private-key-file={name}/tls.key --client-ca-file={name}/ca.crt \
             --service-account-issuer={AUDIENCE} --service-account-key-file={name}/accounts.crt \
             --service-account-signing-key-file={name}/accounts.key --requestheader-client-ca-file=proxy/ca.crt \
             --requestheader-allowed-names=front-proxy --requestheader-username-headers=X-Remote-User \
             --requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra- \
             --proxy-client-cert-file=proxy/tls.crt --proxy-client-key-file=proxy/tls.key --watch-cache-sizes={} \
             {authorization} {more}",
            self.etcd,
            portcullis_local::watch_cache_sizes(),
        );
        self.launch(name, &line)
    }

    /// HyperShift's own schema is not part of this repository.
    pub async fn define_control_planes(&self) {
        let beside = in_repository("../shared/openshift-crds");
        let folder = std::env::var_os("PORTCULLIS_OPENSHIFT_CRDS").map_or(beside, Into::into);
        if folder.is_dir() {
            self.shell().run(&format!("kubectl create -f '{}/{}.yaml'", folder.display(), HCP.resource())).ok();
        } else {
            let warning = "warning: HyperShift's CRD was not found, so a schema that accepts anything stands in; set PORTCULLIS_OPENSHIFT_CRDS\n";
            std::io::stderr().write_all(warning.as_bytes()).unwrap();
            let open = |properties: Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
            let mut condition = open(json!({"type": {"type": "string"}}));
            condition["required"] = json!(["type"]);
            let conditions = json!({"type": "array", "items": condition, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]});
            let schema = json!({"openAPIV3Schema": open(json!({"status": open(json!({"conditions": conditions}))}))});
            let version = json!({"name": "v1beta1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
            let spec = json!({"group": HCP.group, "scope": "Namespaced", "names": {"kind": HCP.kind, "plural": HCP.plural}, "versions": [version]});
            self.create(kinds::CRD, "", &HCP.resource(), json!({"spec": spec})).await;
        }
        eventually("the kind is served", async || self.ask(Method::GET, &HCP.path(""), None).await.status == 200).await;
    }

    /// Starts the hosted operator, with the rights that deploy/hosted.yaml gives it.
    pub fn operator(&self) -> Daemon {
        let identity = issue(&self.authority, Subject::Client { user: &operator_user(), group: None });
        self.file(
            "operator.kubeconfig",
            &kubeconfig_for(&self.server, &self.authority.certificate, &identity).to_string(),
        );
        self.launch("operator", "PORTCULLIS hosted operator --kubeconfig=operator.kubeconfig --identity=only --image=example.test/portcullis:1")
    }

    /// Replaces a file in one step, as the kubelet does, unless it has this text already. Returns its path.
    pub fn file(&self, name: &str, text: &str) -> String {
        let (path, draft) = (self.dir.join(name), self.dir.join(format!("{name}.new")));
        if !std::fs::read_to_string(&path).is_ok_and(|held| held == text) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&draft, text).unwrap();
            std::fs::rename(draft, &path).unwrap();
        }
        path.display().to_string()
    }

    pub fn shell(&self) -> Shell {
        let shell = Shell::new(&self.bin);
        std::fs::copy(self.dir.join("admin.kubeconfig"), shell.kubeconfig()).unwrap();
        shell
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PORTCULLIS);
        command.args(line.split_whitespace()).env("KUBECONFIG", self.dir.join("admin.kubeconfig"));
        command
    }

    pub fn portcullis(&self, line: &str) -> Outcome {
        run(&mut self.command(line), "")
    }

    pub async fn ask(&self, method: Method, path: &str, body: Option<&Value>) -> Answer {
        let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        // Tests have a runtime each, and a pooled connection would end with the one that opened it.
        let request = self.admin.request(method, format!("{}{path}", self.server)).header("connection", "close");
        request.header("content-type", media).body(body.map(Value::to_string).unwrap_or_default()).answer().await
    }

    pub async fn create(&self, kind: ApiKind, namespace: &str, name: &str, mut object: Value) -> Value {
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": {"name": name}}),
        );
        self.ask(Method::POST, &kind.path(namespace), Some(&object)).await.expect(201)
    }

    /// A namespace as HyperShift fills it, with a HostedControlPlane `guest` whose API server is at `server`.
    pub async fn add_control_plane(&self, namespace: &str, pki: &Pki, server: &str, fields: Value) -> Value {
        self.create(kinds::NAMESPACE, "", namespace, json!({})).await;
        let role =
            json!({"apiGroup": kinds::ROLE.group, "kind": "ClusterRole", "name": "portcullis:hosted-control-plane"});
        let account = json!({"kind": "ServiceAccount", "name": HOSTED_OPERATOR, "namespace": HOSTED_NAMESPACE});
        self.create(kinds::ROLE_BINDING, namespace, HOSTED_OPERATOR, json!({"roleRef": role, "subjects": [account]}))
            .await;
        let (Pki { root, signer }, serving) = (pki, for_loopback(&pki.root));
        let admin = kubeconfig_for(server, &root.certificate, &admin_of(signer));
        for (name, data) in [
            ("root-ca", json!({"ca.crt": root.certificate, "ca.key": root.key})),
            ("cluster-signer-ca", json!({"ca.crt": signer.certificate, "ca.key": signer.key})),
            ("kas-server-crt", json!({"tls.crt": serving.certificate, "tls.key": serving.key})),
            ("service-network-admin-kubeconfig", json!({"kubeconfig": serde_saphyr::to_string(&admin).unwrap()})),
        ] {
            self.create(kinds::SECRET, namespace, name, json!({"stringData": data})).await;
        }
        for (name, bundle) in [
            ("root-ca", root.certificate.clone()),
            ("client-ca", format!("{}{}", root.certificate, signer.certificate)),
        ] {
            self.create(kinds::CONFIG_MAP, namespace, name, json!({"data": {"ca.crt": bundle}})).await;
        }
        let service = |name| json!({"service": name, "servicePublishingStrategy": {"type": "LoadBalancer"}});
        let mut object = json!({
            "metadata": {"labels": {"portcullis.dev/managed": "true"}, "annotations": {API_SERVER_ANNOTATION: server}},
            "spec": {
                "dns": {"baseDomain": "example.test"},
                "etcd": {"managementType": "Managed", "managed": {"storage": {"type": "PersistentVolume"}}},
                "infraID": namespace,
                "issuerURL": AUDIENCE,
                "platform": {"type": "None"},
                "pullSecret": {"name": "pull-secret"},
                "releaseImage": "example.test/release:1",
                "services": (["APIServer", "OAuthServer", "Konnectivity", "Ignition"].map(service)),
                "sshKey": {},
            },
        });
        json_patch::merge(&mut object, &fields);
        self.create(HCP, namespace, "guest", object).await
    }
}

fn operator_user() -> String {
    format!("system:serviceaccount:{HOSTED_NAMESPACE}:{HOSTED_OPERATOR}")
}

/// The annotation for one replica that the test runs, with its `issuer`, `api` and `gateway` listeners at these ports.
pub fn login_at([issuer, api, gateway]: [u16; 3]) -> String {
    let replicas = [json!({"name": "server-0", "url": url(api)})];
    json!({"issuer": url(issuer), "gateway": url(gateway), "apiServicePort": api, "replicas": replicas}).to_string()
}

pub fn with_htpasswd() -> Value {
    let provider = json!({"name": "staff", "type": "HTPasswd", "mappingMethod": "claim", "htpasswd": {"fileData": {"name": "passwords"}}});
    json!({"configuration": {"oauth": {"identityProviders": [provider]}}})
}
