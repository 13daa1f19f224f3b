//! What an admin does to etcd, through its JSON interface.

use crate::harness::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::{Trust, outbound};
use serde_json::{Value, json};
use std::time::Duration;

pub const QUOTA_BYTES: usize = 24 << 20;
const BALLAST_BYTES: usize = 1 << 20;

pub struct Etcd {
    client: reqwest::Client,
    pub members: Vec<String>,
}

impl Etcd {
    pub fn new(cluster: &Cluster, members: Vec<String>) -> Self {
        let (certificate, key) = (cluster.read("pki/etcd-client.crt"), cluster.read("pki/etcd-client.key"));
        let trust = Trust::from_pem(&cluster.read("pki/etcd-ca.crt")).unwrap();
        let client = outbound::direct(&trust, Some(&KeyedCertificate { certificate, key }), Duration::from_secs(10));
        Self { client: client.unwrap(), members }
    }

    async fn call(&self, member: usize, path: &str, body: &Value) -> Option<Answer> {
        self.client.post(format!("{}/v3/{path}", self.members[member])).json(body).try_answer().await
    }

    pub async fn insist(&self, member: usize, path: &str, body: Value) -> Value {
        let mut last = None;
        eventually(&format!("etcd-{member} does {path}"), async || {
            last = self.call(member, path, &body).await.filter(|answer| answer.status == 200);
            last.is_some()
        })
        .await;
        last.unwrap().expect(200)
    }

    pub async fn compact(&self) {
        eventually("etcd compacts", async || {
            let revision = self.insist(0, "kv/range", json!({"key": "eA=="})).await["header"]["revision"].take();
            let answer = self.call(0, "kv/compaction", &json!({"revision": revision, "physical": true})).await;
            answer.is_some_and(|answer| answer.status == 200 || answer.text.contains("has been compacted"))
        })
        .await;
    }

    pub async fn fill(&self) {
        let ballast = json!({"key": STANDARD.encode("ballast"), "value": STANDARD.encode(vec![0; BALLAST_BYTES])});
        // On a busy machine one write takes seconds, so each has its own deadline.
        for _ in 0..2 * QUOTA_BYTES / BALLAST_BYTES {
            let mut is_full = false;
            eventually("etcd takes a write, or is full", async || {
                let Some(answer) = self.call(0, "kv/put", &ballast).await else { return false };
                is_full = answer.text.contains("database space exceeded");
                is_full || answer.status == 200
            })
            .await;
            if is_full {
                return;
            }
        }
        panic!("etcd took twice its quota");
    }

    pub async fn make_room(&self) {
        self.insist(0, "kv/deleterange", json!({"key": STANDARD.encode("ballast")})).await;
        // A member compacts a little after the first does, so it may take a second round to shrink.
        within(START_PATIENCE, "etcd has room", async || {
            self.compact().await;
            let mut has_room = true;
            for member in 0..self.members.len() {
                self.insist(member, "maintenance/defragment", json!({})).await;
                let status = self.insist(member, "maintenance/status", json!({})).await;
                has_room &= status["dbSize"].as_str().unwrap().parse::<usize>().unwrap() < QUOTA_BYTES * 3 / 4;
            }
            has_room
        })
        .await;
        let raised = self.insist(0, "maintenance/alarm", json!({"action": "GET"})).await;
        for alarm in raised["alarms"].as_array().into_iter().flatten() {
            let order = json!({"action": "DEACTIVATE", "memberID": alarm["memberID"], "alarm": "NOSPACE"});
            self.insist(0, "maintenance/alarm", order).await;
        }
    }
}
