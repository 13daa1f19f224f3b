//! What people go on doing throughout an upgrade. Nothing of it may fail.

use crate::harness::*;
use portcullis_pki::{Trust, outbound};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const CLIENT: &str = "openshift-challenging-client";
const PAUSE: Duration = Duration::from_millis(250);

pub struct Traffic {
    issuer: String,
    gateway: String,
    trust: Trust,
    refreshes: AtomicUsize,
    watches: AtomicUsize,
    created: Mutex<BTreeSet<String>>,
    watched: Mutex<BTreeSet<String>>,
}

impl Traffic {
    pub fn new(issuer: &str, gateway: &str, authority: &str) -> Self {
        let (refreshes, watches, created, watched) = Default::default();
        let trust = Trust::from_pem(authority).unwrap();
        Self { issuer: issuer.to_owned(), gateway: gateway.to_owned(), trust, refreshes, watches, created, watched }
    }

    /// Each request has a connection of its own, so that old and new replicas take turns.
    fn client(&self) -> Client {
        outbound::direct(&self.trust, None, Duration::from_secs(3600)).unwrap()
    }

    async fn ask_for_tokens(&self, form: &[(&str, &str)]) -> Value {
        let request = self.client().post(format!("{}/oauth/token", self.issuer)).basic_auth(CLIENT, Some(""));
        request.form(form).answer().await.expect(200)
    }

    async fn log_in(&self) -> Value {
        let query = format!("client_id={CLIENT}&response_type=code&scope=user:full+offline_access");
        let request = self.client().get(format!("{}/oauth/authorize?{query}", self.issuer));
        let answer = request.basic_auth("alice", Some(PASSWORD)).header("x-csrf-token", "1").answer().await;
        let code = parameter(answer.location(), "code").unwrap();
        self.ask_for_tokens(&[("grant_type", "authorization_code"), ("code", &code)]).await
    }

    /// Never returns. `token` is an admin's.
    pub async fn run(&self, token: &str) {
        tokio::join!(self.keep_refreshing(), self.keep_creating_groups(token), self.keep_watching_groups(token));
    }

    async fn keep_refreshing(&self) {
        let mut tokens = self.log_in().await;
        loop {
            let form = [("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())];
            tokens = self.ask_for_tokens(&form).await;
            self.refreshes.fetch_add(1, Ordering::Relaxed);
            tokio::time::sleep(PAUSE).await;
            let request = self.client().get(format!("{}/api", self.gateway));
            request.bearer_auth(access_token(&tokens)).answer().await.expect(200);
        }
    }

    fn groups(&self, method: reqwest::Method, query: &str, token: &str) -> RequestBuilder {
        self.client().request(method, format!("{}{USER_API}/groups?{query}", self.gateway)).bearer_auth(token)
    }

    async fn keep_creating_groups(&self, token: &str) {
        for number in 0.. {
            let name = format!("during-{number}");
            let group = json!({"metadata": {"name": name, "labels": {"during": "upgrade"}}, "users": ["bob"]});
            self.groups(reqwest::Method::POST, "", token).json(&group).answer().await.expect(201);
            self.created.lock().unwrap().insert(name);
            tokio::time::sleep(4 * PAUSE).await;
        }
    }

    /// As a controller does, this resumes a watch that ends, and starts afresh if its version has expired.
    async fn keep_watching_groups(&self, token: &str) {
        let mut version = String::new();
        loop {
            let query = format!("watch=1&labelSelector=during&resourceVersion={version}");
            let mut events = self.groups(reqwest::Method::GET, &query, token).lines().await;
            self.watches.fetch_add(1, Ordering::Relaxed);
            while let Some(line) = events.next().await {
                let event: Value = line.parse().unwrap();
                let metadata = &event["object"]["metadata"];
                if event["type"] == "ERROR" {
                    version.clear();
                    break;
                }
                assert_eq!(event["type"], "ADDED", "{event}");
                version = metadata["resourceVersion"].as_str().unwrap().to_owned();
                self.watched.lock().unwrap().insert(metadata["name"].as_str().unwrap().to_owned());
            }
        }
    }

    /// Returns a summary.
    pub async fn assert_nothing_was_missed(&self, admin: &Shell) -> String {
        let created = self.created.lock().unwrap().clone();
        eventually("the watch has every Group", async || created.is_subset(&self.watched.lock().unwrap())).await;
        let listed = admin.run("kubectl get groups -l during -o jsonpath='{.items[*].metadata.name}'").ok();
        assert!(created.is_subset(&listed.split(' ').map(str::to_owned).collect()));
        let [refreshes, watches] = [&self.refreshes, &self.watches].map(|count| count.load(Ordering::Relaxed));
        assert!(refreshes >= 10 && watches >= 2 && created.len() >= 10);
        format!("{refreshes} refreshes, and {} new Groups seen by {watches} watches in turn", created.len())
    }
}
