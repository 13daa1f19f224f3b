//! From 10,000 tokens to 100,000, of 10,000 users.

use crate::harness::*;
use crate::load::{Pace, each, median};
use crate::stack::{Stack, USERS};
use portcullis_pki::token::sha256_hex;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const ALL_USERS: usize = 10_000;

/// Writes copies of real records straight into the cluster, which is quicker than logging in.
struct Copier<'a> {
    cluster: &'a Cluster,
    client: (reqwest::Client, String),
}

impl Copier<'_> {
    async fn original(&self, kind: &str, name: &str) -> Value {
        self.cluster.get(&format!("{RECORDS}/{kind}-{}", sha256_hex(name.as_bytes()))).await.expect(200)
    }

    async fn copy(&self, original: &Value, name: &str, fields: Value) {
        let (mut record, mut data): (_, Value) =
            (original.clone(), original["data"].as_str().unwrap().parse().unwrap());
        json_patch::merge(&mut data, &fields);
        data["metadata"]["name"] = name.into();
        let kind = record["holds"].as_str().unwrap().to_lowercase();
        record["metadata"] = json!({"name": format!("{kind}-{}", sha256_hex(name.as_bytes()))});
        record["data"] = data.to_string().into();
        self.client.0.post(format!("{}{RECORDS}", self.client.1)).json(&record).answer().await.expect(201);
    }
}

pub async fn measure(cluster: &Cluster) {
    report_memory(cluster, "Empty").await;
    let (tokens, copier) =
        (Stack::ours(cluster).first_logins().await, Copier { cluster, client: cluster.client_in("adminKubeconfig") });
    let (user, identity) =
        (copier.original("user", "user0").await, copier.original("identity", "htpasswd:user0").await);
    let token = copier.original("oauthaccesstoken", &object_name(&tokens[0])).await;
    let person = |number: usize| (format!("copy{number}"), format!("ldap:copy{number}"));
    let add_user = async |number| {
        let (name, account) = person(number);
        copier.copy(&user, &name, json!({"identities": [account]})).await;
        copier
            .copy(
                &identity,
                &account,
                json!({"providerName": "ldap", "providerUserName": name, "user": {"name": name}}),
            )
            .await;
    };
    each(|number| number < ALL_USERS - USERS, add_user).await;

    for size in [10_000, 100_000] {
        let held = cluster.names(&format!("{OAUTH_API}/oauthaccesstokens")).await.len();
        let add_token = async |number: usize| {
            let (name, account) = person(number % (ALL_USERS - USERS));
            copier
                .copy(
                    &token,
                    &object_name(&format!("sha256~{size}-{number}")),
                    json!({"userName": name, "identity": account}),
                )
                .await;
        };
        each(|number| held + number < size, add_token).await;

        cluster.local("kill", "server-0").ok();
        let (started, client) = (Instant::now(), cluster.anonymous());
        cluster.local("start", "server-0").ok();
        let url = cluster.url_of("server-0");
        within(300, "it is ready", async || is_ready(&client, &url).await).await;
        println!("{size} tokens: a replica is ready in {:.1?}", started.elapsed());
        report_memory(cluster, &format!("{size} tokens")).await;

        let (stack, mut logins, mut reviews) = (Stack::ours(cluster), Vec::new(), Vec::new());
        // An empty request does not depend on the size, so it shows how the machine's speed has drifted meanwhile.
        let mut empty = Vec::new();
        for _ in 0..crate::ROUNDS {
            empty.push(stack.empty_requests(cluster).await);
            reviews.push(stack.reviews(&tokens, Pace::Saturated).await);
            logins.push(stack.logins().await);
        }
        println!("{size} tokens: login  {}\n{size} tokens: review {}", median(logins), median(reviews));
        println!("{size} tokens: /livez {}", median(empty));
    }
}

async fn report_memory(cluster: &Cluster, when: &str) {
    tokio::time::sleep(Duration::from_secs(30)).await;
    let parts =
        ["server-0", "apiserver-0", "etcd"].map(|name| format!("{name} {:.0}", cluster.memory_mib(name, "VmRSS")));
    let database = std::fs::metadata(cluster.dir.join("etcd/member/snap/db")).unwrap().len() >> 20;
    println!("{when}: MiB of memory: {}; etcd's file {database}", parts.join(", "));
}
