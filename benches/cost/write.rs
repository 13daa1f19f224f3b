//! The unit of cost: one create of a custom resource that is as large as a token's record, and that nobody watches.

use crate::harness::*;
use crate::load::{Pace, Processes, Run, sustain};
use serde_json::{Value, json};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const GROUP: &str = "bench.portcullis.dev";
const TOKEN_BYTES: usize = 640;

pub struct Writer {
    client: reqwest::Client,
    url: String,
}

impl Writer {
    /// Installs a copy of the records' CRD.
    pub async fn install(cluster: &Cluster) -> Self {
        let mut crd = cluster.get(&format!("{CRDS}/records.store.portcullis.dev")).await.expect(200);
        crd["metadata"] = json!({"name": format!("records.{GROUP}")});
        crd["spec"]["group"] = GROUP.into();
        cluster.post(CRDS, &crd).await.expect(201);
        let path = format!("/apis/{GROUP}/v1/records");
        eventually("the kind is served", async || cluster.get(&path).await.status == 200).await;
        // kube-apiserver delays each create for a CRD that is under five seconds old.
        tokio::time::sleep(std::time::Duration::from_secs(6)).await;
        let (client, server) = cluster.client_in("adminKubeconfig");
        Self { client, url: format!("{server}{path}") }
    }

    fn record(name: &str, tokens: usize) -> Value {
        json!({
            "apiVersion": format!("{GROUP}/v1"), "kind": "Record", "metadata": {"name": name},
            "format": 1, "holds": "OAuthAccessToken", "data": "x".repeat(tokens * TOKEN_BYTES),
        })
    }

    pub async fn create(&self, name: &str, tokens: usize) -> Value {
        self.client.post(&self.url).json(&Self::record(name, tokens)).answer().await.expect(201)
    }

    pub async fn writes(&self, processes: &Processes) -> Run {
        let create = async |_| {
            let name = portcullis_pki::token::sha256_hex(portcullis_pki::token::new_token().unwrap().as_bytes());
            self.create(&name, 1).await;
        };
        sustain(processes, Pace::Saturated, create).await
    }

    /// Replaces one record for each worker again and again, as logins would if a person's `tokens` shared a record.
    pub async fn rewrites(&self, processes: &Processes, tokens: usize) -> Run {
        let mut records = Vec::new();
        for worker in 0..crate::load::WORKERS {
            records.push(self.create(&format!("rewritten-{tokens}-{worker}"), tokens).await);
        }
        let idle = std::cell::RefCell::new(records);
        let rewrite = async |number: usize| {
            let mut record = idle.borrow_mut().pop().unwrap();
            record["clientUID"] = format!("{number}-{}", record["metadata"]["resourceVersion"]).into();
            let url = format!("{}/{}", self.url, record["metadata"]["name"].as_str().unwrap());
            let stored = self.client.put(url).json(&record).answer().await.expect(200);
            idle.borrow_mut().push(stored);
        };
        sustain(processes, Pace::Saturated, rewrite).await
    }
}
