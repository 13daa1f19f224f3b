//! Hosted control planes. All tests share one management cluster and its operator, with a namespace for each guest.
//! The tests play HyperShift and the kubelet. Only `installed` has a cluster of its own, with real pods.

mod installed;
mod kubeconfigs;
mod lab;
mod login;
mod rotation;

use crate::harness::*;
use lab::{HCP, Lab, Pki, decoded};
use portcullis_api::kinds::{self, ApiKind};
use reqwest::Method;
use serde_json::{Value, json};
use std::net::TcpListener;
use std::sync::{LazyLock, mpsc};

const DNS: &str = "dns-operator-service-account-kubeconfig";
const INGRESS: &str = "ingress-operator-service-account-kubeconfig";
const KUBECONFIGS: &str = "PortcullisKubeconfigsValid";

/// Its thread never ends, so it lasts exactly as long as this process.
fn management() -> &'static Lab {
    static LAB: LazyLock<&'static Lab> = LazyLock::new(|| {
        let (started, lab) = mpsc::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let bin = runtime.block_on(programs("hosted-programs"));
            let lab: &Lab = Box::leak(Box::new(runtime.block_on(Lab::start("hosted", &bin))));
            let _operator = lab.operator();
            started.send(lab).unwrap();
            runtime.block_on(std::future::pending::<()>());
        });
        lab.recv().expect("the management cluster did not start")
    });
    &LAB
}

/// The port of a server that takes connections and never answers.
fn silent_port() -> u16 {
    static SILENT: LazyLock<TcpListener> = LazyLock::new(|| TcpListener::bind("127.0.0.1:0").unwrap());
    SILENT.local_addr().unwrap().port()
}

/// One control plane's namespace.
#[derive(Clone, Copy)]
struct Plane(&'static str);

impl Plane {
    /// Adds a control plane whose guest never answers.
    async fn without_guest(namespace: &'static str, pki: &Pki, fields: Value) -> Self {
        management().add_control_plane(namespace, pki, &lab::url(silent_port()), fields).await;
        Self(namespace)
    }

    async fn ask(self, method: Method, kind: ApiKind, name: &str, body: Option<&Value>) -> Answer {
        management().ask(method, &format!("{}/{name}", kind.path(self.0)), body).await
    }

    async fn get(self, kind: ApiKind, name: &str) -> Value {
        self.ask(Method::GET, kind, name, None).await.expect(200)
    }

    async fn has(self, kind: ApiKind, name: &str) -> bool {
        self.ask(Method::GET, kind, name, None).await.status == 200
    }

    async fn patch(self, kind: ApiKind, name: &str, patch: Value) {
        self.ask(Method::PATCH, kind, name, Some(&patch)).await.expect(200);
    }

    async fn delete(self, kind: ApiKind, name: &str) {
        self.ask(Method::DELETE, kind, name, None).await.expect(200);
    }

    async fn annotate(self, name: &str, value: Option<&str>) {
        self.patch(HCP, "guest", json!({"metadata": {"annotations": {name: value}}})).await;
    }

    /// Waits until the Secret exists, and returns one of its entries.
    async fn entry(self, secret: &str, key: &str) -> String {
        eventually(secret, async || self.has(kinds::SECRET, secret).await).await;
        decoded(&self.get(kinds::SECRET, secret).await["data"][key])
    }

    async fn condition(self, kind: &str) -> Value {
        let conditions = self.get(HCP, "guest").await["status"]["conditions"].take();
        conditions.as_array().into_iter().flatten().find(|it| it["type"] == kind).cloned().unwrap_or_default()
    }

    /// Waits until the condition has this status and reason, and returns its message.
    async fn comes_to(self, kind: &str, status: &str, reason: &str) -> String {
        let mut found = Value::Null;
        within(2 * PATIENCE, &format!("{}: {kind} is {status} ({reason}); see operator.log", self.0), async || {
            found = self.condition(kind).await;
            found["status"] == status && found["reason"] == reason
        })
        .await;
        found["message"].as_str().unwrap().to_owned()
    }

    /// Every write that the operator has tried here, by the API server's audit log.
    fn operators_writes(self) -> Vec<String> {
        let log = std::fs::read_to_string(management().dir.join("audit.log")).unwrap();
        let objects =
            log.lines().filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["objectRef"].take()));
        objects
            .filter(|it| it["namespace"] == self.0)
            .map(|it| it["name"].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    fn operators_writes_to_pki(self) -> usize {
        self.operators_writes().iter().filter(|name| *name != "guest" && !name.starts_with("portcullis")).count()
    }

    /// Puts the API server's certificates where it reads them.
    async fn mount(self) {
        let serving = self.get(kinds::SECRET, "kas-server-crt").await;
        for key in ["tls.key", "tls.crt"] {
            management().file(&format!("{}/{key}", self.0), &decoded(&serving["data"][key]));
        }
        let clients = self.get(kinds::CONFIG_MAP, "client-ca").await;
        management().file(&format!("{}/ca.crt", self.0), clients["data"]["ca.crt"].as_str().unwrap());
    }

    fn rotate(self, flags: &str) -> Outcome {
        management().portcullis(&format!("hosted rotate-ca -n {} {flags}", self.0))
    }
}
