//! What its members cost a hub of one replica. Run it with `cargo xtask bench --bench hub`; it exits 1 if a target is
//! missed.
//!
//! The members are simulated: each makes the calls of a member with two replicas, over connections of its own.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "as in tests")]

#[path = "../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod targets;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use harness::*;
use portcullis_api::link::{JOIN_PATH, MAX_WAIT_SECONDS, POLL_PATH, REDEEM_PATH};
use portcullis_api::token_exchange::{ACCESS_TOKEN, GRANT_TYPE};
use portcullis_pki::token::{new_token, sha256_base64url};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

const MEMBERS: usize = 500;
const REPLICAS_OF_A_MEMBER: usize = 2;
/// Each of these people uses every member.
const PEOPLE: usize = 20;
const BOUND_GROUPS: usize = 50;
const REST: Duration = Duration::from_secs(60);
const LOGOUTS: usize = 5;

#[derive(Clone)]
struct Member {
    issuer: String,
    bearer: String,
    handles: Vec<Value>,
}

struct AtRest {
    memory_mib: f64,
    cpu_ms_per_second: f64,
    writes: f64,
}

#[tokio::main]
async fn main() -> ExitCode {
    machine::allow_many_sockets();
    let hub = Cluster::with_accounts("bench-hub", &[]);
    let line = htpasswd_line("-s", "NAME");
    let accounts = (0..PEOPLE).map(|number| line.replacen("NAME", &format!("user{number}"), 1));
    hub.set_htpasswd("htpasswd", accounts.collect::<String>());
    hub.converge();
    let mut tokens = Vec::new();
    for number in 0..PEOPLE {
        tokens.push(hub.token(&format!("user{number}")).await);
    }

    let (sender, mut endings) = unbounded_channel();
    let mut polls = JoinSet::new();
    let (mut joined, mut costs) = (0, Vec::new());
    for count in [0, MEMBERS / 4, MEMBERS] {
        for number in joined..count {
            let member = Member::join(&hub, &format!("member-{number}"), &tokens).await;
            for _ in 0..REPLICAS_OF_A_MEMBER {
                polls.spawn(member.clone().follow(hub.anonymous(), sender.clone()));
            }
        }
        joined = count;
        let cost = at_rest(&hub).await;
        let AtRest { memory_mib, cpu_ms_per_second, writes } = cost;
        println!("{count} members: {memory_mib:.0} MiB, {cpu_ms_per_second:.1} ms of CPU a second, {writes} writes");
        costs.push(cost);
    }
    let listed = hub.portcullis("cluster list -o json").ok();
    assert_eq!(listed.matches("\"connected\"").count(), MEMBERS);

    let mut slowest = Duration::ZERO;
    for token in &tokens[..LOGOUTS] {
        slowest = slowest.max(logout_reaches_all(&hub, token, &mut endings).await);
    }
    polls.shutdown().await;
    let growth = |of: fn(&AtRest) -> f64| (of(&costs[2]) - of(&costs[0])) / (of(&costs[1]) - of(&costs[0]));
    targets::judge(&[
        ("The replica's peak memory, MiB", hub.memory_mib("server-0", "VmHWM"), 150.0),
        ("Memory for four times the members, as a factor", growth(|cost| cost.memory_mib), 5.0),
        ("CPU at rest for four times the members, as a factor", growth(|cost| cost.cpu_ms_per_second), 5.0),
        ("Writes in a minute at rest", costs[2].writes, 1.0),
        ("Until the last member has heard of a logout, s", slowest.as_secs_f64(), 2.0),
    ])
}

async fn at_rest(hub: &Cluster) -> AtRest {
    // The operator publishes the new members' states first.
    tokio::time::sleep(Duration::from_secs(20)).await;
    let pid = hub.process("server-0")["pid"].as_u64().unwrap();
    let (cpu_before, writes_before) = (machine::cpu_ms(pid), hub.writes().await);
    tokio::time::sleep(REST).await;
    AtRest {
        memory_mib: hub.memory_mib("server-0", "VmRSS"),
        cpu_ms_per_second: (machine::cpu_ms(pid) - cpu_before) / REST.as_secs_f64(),
        writes: (hub.writes().await - writes_before) as f64,
    }
}

async fn logout_reaches_all(hub: &Cluster, token: &str, endings: &mut UnboundedReceiver<()>) -> Duration {
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(endings.is_empty(), "a session ended without a logout");
    let started = Instant::now();
    hub.delete(&format!("{OAUTH_API}/oauthaccesstokens/{}", object_name(token))).await.expect(200);
    for _ in 0..MEMBERS * REPLICAS_OF_A_MEMBER {
        tokio::time::timeout(Duration::from_secs(PATIENCE), endings.recv()).await.unwrap().unwrap();
    }
    started.elapsed()
}

/// Sends the request again for as long as the hub's rate limits refuse it.
async fn patiently(request: impl Fn() -> RequestBuilder) -> Value {
    loop {
        let answer = request().answer().await;
        if answer.status != 429 {
            return answer.expect(200);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

impl Member {
    /// Joins the hub, and redeems a ticket for each of `tokens`.
    async fn join(hub: &Cluster, name: &str, tokens: &[String]) -> Self {
        let invited: Value =
            serde_json::from_str(&hub.portcullis(&format!("cluster invite {name} -o json")).ok()).unwrap();
        let encoded = invited["invitation"].as_str().unwrap().split_once('.').unwrap().1;
        let invitation: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).unwrap()).unwrap();
        let (client, issuer, credential) = (hub.anonymous(), hub.text("issuer"), new_token().unwrap());
        let join = json!({
            "credentialHash": sha256_base64url(credential.as_bytes()),
            "server": format!("https://{name}.invalid:6443"),
            "issuer": format!("https://{name}.invalid"),
            "report": report(hub),
        });
        let secret = format!("{name}.{}", invitation["secret"].as_str().unwrap());
        patiently(|| client.post(format!("{issuer}{JOIN_PATH}")).bearer_auth(&secret).json(&join)).await;

        let mut member = Self { issuer: issuer.to_owned(), bearer: format!("{name}.{credential}"), handles: vec![] };
        for token in tokens {
            let form = [
                ("grant_type", GRANT_TYPE),
                ("client_id", "portcullis-cli"),
                ("subject_token_type", ACCESS_TOKEN),
                ("subject_token", token),
                ("audience", name),
            ];
            let ticket = patiently(|| client.post(format!("{issuer}/oauth/token")).form(&form)).await;
            let redeem = json!({"ticket": ticket["access_token"]});
            member.handles.push(patiently(|| member.call(&client, REDEEM_PATH, &redeem)).await["handle"].take());
        }
        member
    }

    fn call(&self, client: &Client, path: &str, body: &Value) -> RequestBuilder {
        client.post(format!("{}{path}", self.issuer)).bearer_auth(&self.bearer).json(body)
    }

    /// Polls for ever, and sends to `endings` for each session that ends.
    async fn follow(self, client: Client, endings: UnboundedSender<()>) {
        let (mut known, mut ended) = (json!(""), 0);
        loop {
            let poll = json!({"handles": self.handles, "known": known, "waitSeconds": MAX_WAIT_SECONDS});
            let mut answer = self.call(&client, POLL_PATH, &poll).answer().await.expect(200);
            known = answer["digest"].take();
            if let Some(sessions) = answer["news"]["sessions"].as_array() {
                let ended_now = sessions.iter().filter(|session| session.is_null()).count();
                (ended..ended_now).for_each(|_| endings.send(()).unwrap());
                ended = ended_now;
            }
        }
    }
}

fn report(hub: &Cluster) -> Value {
    let authority = std::fs::read_to_string(hub.text("ca")).unwrap();
    let bound = |number: usize| {
        let group = format!("team-{number}");
        let binding = json!({"role": "edit", "namespace": group, "binding": "developers", "group": group});
        (group, json!([binding]))
    };
    let by_group: Value = (0..BOUND_GROUPS).map(bound).collect();
    json!({"version": "simulated", "serverAuthority": authority, "issuerAuthority": authority, "byGroup": by_group})
}
