//! A stand-in for OpenShift around real API servers. HAProxy is the router, kube-proxy, and the patch with which an API
//! server serves the well-known document. The test itself plays the ingress, service CA and kube-apiserver operators.

use crate::harness::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use portcullis_api::kinds;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const HOST: &str = "oauth-openshift.apps.test";
pub const CUSTOM_HOST: &str = "login.corp.test";
pub const CONSOLE_HOST: &str = "console.apps.test";
pub const ROUTE: &str = "/apis/route.openshift.io/v1/namespaces/openshift-authentication/routes/oauth-openshift";
pub const MANAGED: &str = "/api/v1/namespaces/openshift-config-managed";

pub fn issue(authority: &KeyedCertificate, hosts: &[&str], now: Timestamp) -> KeyedCertificate {
    let hosts = hosts.iter().map(|&host| host.to_owned()).collect();
    Authority::load(authority).unwrap().issue(Subject::Server(&hosts), now).unwrap()
}

pub struct Rig {
    pub cluster: Cluster,
    pub admin: Shell,
    pub service_ca: KeyedCertificate,
    proxies: BTreeMap<String, Daemon>,
}

impl Rig {
    pub async fn new(name: &str, api_servers: usize) -> Self {
        let flags = [&format!("--apiservers={api_servers}"), "--replicas=2", "--without=operator"];
        let cluster = Cluster::with_accounts(name, &flags);
        let service_ca = Authority::generate("service-ca", now()).unwrap();
        let rig = Self { admin: cluster.admin_shell(), cluster, service_ca, proxies: BTreeMap::new() };
        let replicas = rig.cluster.get(INSTALLATION).await.expect(200)["spec"]["replicas"].take();
        rig.admin.run("oc delete clusterrolebinding portcullis:cluster-version portcullis:console").ok();
        // Otherwise `install --htpasswd` would take the provider that is removed below for one that an admin retired.
        rig.admin.run("oc -n openshift-config delete secret portcullis-htpasswd-history").ok();
        rig.define_kinds();
        rig.admin.run("oc delete portcullis cluster && oc -n openshift-authentication-operator create configmap kube-root-ca.crt").ok();
        rig.apply(kinds::PORTCULLIS, "", "cluster", json!({"spec": {"replicas": replicas}}));
        rig.apply(kinds::OAUTH, "", "cluster", json!({"spec": {}}));
        rig.apply(kinds::INGRESS_CONFIG, "", "cluster", json!({"spec": {"domain": "apps.test"}}));
        let nodes = Vec::from_iter((0..api_servers).map(|number| json!({"nodeName": format!("master-{number}")})));
        for (kind, status) in [
            (kinds::INFRASTRUCTURE, json!({"apiServerURL": "https://api.test:6443"})),
            (kinds::CONSOLE_CONFIG, json!({"consoleURL": format!("https://{CONSOLE_HOST}")})),
            (kinds::KUBE_API_SERVER, json!({"nodeStatuses": nodes})),
        ] {
            rig.apply(kind, "", "cluster", json!({"spec": {}}));
            rig.set_status(&format!("{}/cluster", kind.path("")), status).await;
        }
        for number in 0..api_servers {
            let status = json!({"addresses": [{"type": "InternalIP", "address": format!("10.0.0.{}", number + 1)}]});
            rig.cluster
                .post("/api/v1/nodes", &json!({"metadata": {"name": format!("master-{number}")}, "status": status}))
                .await
                .expect(201);
        }
        rig
    }

    /// OpenShift's own schemas replace ours. They are not part of this repository.
    fn define_kinds(&self) {
        self.admin.run("oc get crds -o name | grep openshift.io | xargs oc delete").ok();
        let beside = in_repository("../shared/openshift-crds");
        let folder = std::env::var_os("PORTCULLIS_OPENSHIFT_CRDS").map_or(beside, Into::into);
        assert!(folder.is_dir(), "OpenShift's CRDs are not in {}", folder.display());
        use kinds::*;
        for kind in [
            OAUTH,
            AUTHENTICATION,
            OPERATOR,
            CLUSTER_OPERATOR,
            INGRESS_CONFIG,
            INFRASTRUCTURE,
            PROXY,
            API_SERVER_CONFIG,
            CONSOLE_CONFIG,
            KUBE_API_SERVER,
            ROUTE,
        ] {
            self.admin.run(&format!("oc create -f '{}/{}.yaml'", folder.display(), kind.resource())).ok();
        }
        self.admin.run("oc wait --for=condition=Established crds --all").ok();
    }

    pub fn apply(&self, kind: kinds::ApiKind, namespace: &str, name: &str, mut object: Value) {
        let identity = json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": {"name": name, "namespace": namespace}});
        json_patch::merge(&mut object, &identity);
        // Discovery trails a new CRD, and each API server has its own.
        let apply = "for attempt in 1 2 3 4 5; do oc apply --server-side --force-conflicts -f object.json && exit; sleep 1; done; exit 1";
        self.admin.pipe(&object.to_string(), &format!("cat > object.json; {apply}")).ok();
    }

    pub async fn set_status(&self, path: &str, status: Value) {
        eventually(path, async || self.cluster.get(path).await.status == 200).await;
        self.cluster.patch(&format!("{path}/status"), &json!({"status": status})).await.expect(200);
    }

    pub fn set_secret(&self, namespace: &str, name: &str, entries: &[(&str, &str)]) {
        let data: Value = entries.iter().map(|&(key, value)| (key, STANDARD.encode(value))).collect();
        self.apply(kinds::SECRET, namespace, name, json!({"data": data}));
    }

    /// Writes a file beside the cluster's, and returns its path.
    pub fn file(&self, name: &str, text: &str) -> String {
        std::fs::write(self.cluster.dir.join(name), text).unwrap();
        self.cluster.dir.join(name).display().to_string()
    }

    pub fn authority(&self, name: &str) -> KeyedCertificate {
        let [certificate, key] = ["crt", "key"].map(|end| self.cluster.read(&format!("pki/{name}.{end}")));
        KeyedCertificate { certificate, key }
    }

    /// Starts HAProxy with one listener at `address`, in place of any that was there.
    pub async fn listen(&mut self, address: &str, rest: &str) {
        self.proxies.remove(address);
        let timeouts = "timeout connect 2s\n timeout client 60s\n timeout server 60s\n retries 2\n option redispatch";
        let config = self.file(
            &format!("{address}.cfg"),
            &format!("global\n maxconn 200\n nbthread 1\ndefaults\n {timeouts}\nlisten main\n bind {address} {rest}\n"),
        );
        let proxy = Daemon::start(&self.cluster.dir, address, &["haproxy", "-db", "-f", &config]);
        eventually(address, async || {
            assert!(!proxy.log().contains("ALERT"), "{}", proxy.log());
            tokio::net::TcpStream::connect(address).await.is_ok()
        })
        .await;
        self.proxies.insert(address.to_owned(), proxy);
    }

    pub fn replicas(&self, listener: &str) -> String {
        let server = |number| {
            format!(" server s{number} {}\n", self.cluster.listener(number, listener).trim_start_matches("https://"))
        };
        [0, 1].map(server).concat()
    }

    /// Passes TLS for `host` through, chosen by SNI alone, and closes every other connection.
    pub async fn route(&mut self, host: &str) {
        let rules = format!("tcp-request inspect-delay 1s\n tcp-request content accept if {{ req.ssl_sni -i {host} }}");
        let refusal = "tcp-request content reject if { req.ssl_hello_type 1 }";
        self.listen("10.0.0.9:443", &format!("\n mode tcp\n {rules}\n {refusal}\n{}", self.replicas("issuer"))).await;
    }

    pub async fn admit(&self, host: &str) {
        let admitted = json!({"type": "Admitted", "status": "True"});
        self.set_status(ROUTE, json!({"ingress": [{"host": host, "routerName": "default", "conditions": [admitted]}]}))
            .await;
    }

    pub fn publish_router_certificate(&self, pem: &str, trust: &str) {
        self.apply(
            kinds::CONFIG_MAP,
            "openshift-config-managed",
            "default-ingress-cert",
            json!({"data": {"ca-bundle.crt": trust}}),
        );
        self.set_secret("openshift-config-managed", "router-certs", &[("apps.test", pem)]);
    }

    pub fn set_endpoint(&self, namespace: &str, service: &str, port_name: &str, address: &str) {
        let address: std::net::SocketAddr = address.parse().unwrap();
        let slice = json!({"metadata": {"labels": {"kubernetes.io/service-name": service}}, "addressType": "IPv4",
            "ports": [{"name": port_name, "port": address.port()}], "endpoints": [{"addresses": [address.ip()]}]});
        self.apply(kinds::ENDPOINT_SLICE, namespace, service, slice);
    }

    /// Does for the `api` Service what its annotations ask of the service CA, and what kube-proxy would.
    pub async fn serve_service(&mut self) {
        let (path, namespace) = ("/api/v1/namespaces/openshift-authentication", "openshift-authentication");
        let (service, map) =
            (format!("{path}/services/portcullis-api"), format!("{path}/configmaps/portcullis-service-ca"));
        eventually("the CA is asked for", async || self.cluster.get(&map).await.text.contains("inject-cabundle")).await;
        let is_annotated = async || self.cluster.get(&service).await.text.contains("serving-cert-secret-name");
        eventually("a certificate is asked for", is_annotated).await;
        let (service, signer) = (self.cluster.get(&service).await.expect(200), &self.service_ca);
        let pair = issue(signer, &["portcullis-api.openshift-authentication.svc"], now());
        self.cluster.patch(&map, &json!({"data": {"service-ca.crt": signer.certificate}})).await.expect(200);
        let secret =
            service["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"].as_str().unwrap();
        self.set_secret(namespace, secret, &[("tls.crt", &pair.certificate), ("tls.key", &pair.key)]);
        self.set_endpoint(namespace, "portcullis-api", "api", "10.0.0.20:8444");
        let address =
            format!("{}:{}", service["spec"]["clusterIP"].as_str().unwrap(), service["spec"]["ports"][0]["port"]);
        self.listen(&address, &format!("\n mode tcp\n{}", self.replicas("api"))).await;
    }

    /// Puts API server `number` on its node's address, under a certificate that lacks that address, as OpenShift's do.
    pub async fn serve_document(&mut self, number: usize, document: Option<&str>) {
        let pair = issue(&self.authority("cluster-ca"), &["kubernetes.default.svc", "api.test"], now());
        let certificate = self.file(&format!("master-{number}.pem"), &format!("{}{}", pair.certificate, pair.key));
        let answer = document.map_or("status 404".to_owned(), |document| {
            format!(
                "status 200 content-type application/json file {}",
                self.file(&format!("master-{number}.json"), document)
            )
        });
        let server = self.cluster.url_of(&format!("apiserver-{number}")).replace("https://", "");
        let rest = format!(
            "ssl crt {certificate}\n mode http\n http-request return {answer} if {{ path /.well-known/oauth-authorization-server }}\n \
             server real {server} ssl ca-file pki/cluster-ca.crt"
        );
        self.listen(&format!("10.0.0.{}:6443", number + 1), &rest).await;
    }

    /// Waits until `field` of `Authentication/cluster` names an object in `collection`, and returns its entry `key`.
    async fn handed_over(&self, field: &str, collection: &str, key: &str) -> String {
        let name = async || {
            self.cluster
                .get(AUTHENTICATION)
                .await
                .expect(200)
                .pointer(field)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        };
        eventually(field, async || !name().await.is_empty()).await;
        self.cluster.get(&format!("{collection}/{}", name().await)).await.expect(200)["data"][key]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn document(&self) -> String {
        self.handed_over("/status/integratedOAuthMetadata/name", &format!("{MANAGED}/configmaps"), "oauthMetadata")
            .await
    }

    pub async fn webhook(&self) -> String {
        let field = "/spec/webhookTokenAuthenticator/kubeConfig/name";
        let encoded = self.handed_over(field, "/api/v1/namespaces/openshift-config/secrets", "kubeConfig").await;
        String::from_utf8(STANDARD.decode(encoded).unwrap()).unwrap()
    }

    /// Our scope webhook stands in for OpenShift's own scope authorizer.
    pub async fn restart_api_server(&self, number: usize, webhook: &str) {
        self.file("pki/token-webhook.kubeconfig", webhook);
        self.file(
            "pki/scope-webhook.kubeconfig",
            &webhook.replace("/apis/oauth.openshift.io/v1/tokenreviews", "/webhooks/scopes"),
        );
        let name = format!("apiserver-{number}");
        self.cluster.local("kill", &name).ok();
        self.cluster.local("start", &name).ok();
        await_ready(&self.cluster.anonymous(), &self.cluster.url_of(&name)).await;
    }

    /// Logs in as someone who trusts only the cluster's authority and what `oauth-serving-cert` holds.
    pub async fn log_in(&self) {
        let published = self.cluster.get(&format!("{MANAGED}/configmaps/oauth-serving-cert")).await.expect(200);
        let published = published["data"]["ca-bundle.crt"].as_str().unwrap();
        assert!(!published.contains("PRIVATE"));
        let ca = self.file("login-ca.crt", &format!("{}{published}", self.authority("cluster-ca").certificate));
        let login =
            format!("oc login https://api.test:6443 --certificate-authority={ca} -u alice -p {PASSWORD} >/dev/null");
        assert_eq!(
            self.cluster.shell().run(&format!("{login} && oc get user '~' -o name")).ok(),
            "user.user.openshift.io/alice"
        );
    }
}
