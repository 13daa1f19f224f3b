//! Breaks each rule once, by putting old records back behind the replicas' backs. The checker must notice every time.

use super::Access;
use super::history::{Kind, violations};
use super::life::{Life, Secret, recovery_codes_in, token_in};
use crate::chaos::history::STALENESS_BOUND;
use crate::chaos::rig::OFFLINE_SECONDS;
use crate::harness::*;
use fastrand::Rng;
use reqwest::Method;
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;

/// What one cluster has stored about one person.
struct Snapshot<'a> {
    cluster: &'a Cluster,
    records: Vec<Value>,
}

impl<'a> Snapshot<'a> {
    async fn take(cluster: &'a Cluster, user: &str) -> Self {
        let mut records: Vec<Value> =
            serde_json::from_value(cluster.get(RECORDS).await.expect(200)["items"].take()).unwrap();
        records.retain(|record| {
            record["holds"] != "History" && record["data"].as_str().unwrap().contains(&format!("{user}\""))
        });
        // A token is deleted again unless its person's state and its parent are back already.
        records.sort_by_key(|record| {
            (record["holds"] != "UserState", record["data"].as_str().unwrap().contains("parentUID"))
        });
        Self { cluster, records }
    }

    async fn restore(&self) {
        for mut record in self.records.clone() {
            let path = format!("{RECORDS}/{}", record["metadata"]["name"].as_str().unwrap());
            let stored = self.cluster.get(&path).await;
            record["metadata"] = serde_json::json!({"name": record["metadata"]["name"]});
            if stored.status == 404 {
                self.cluster.post(RECORDS, &record).await;
            } else {
                record["metadata"] = stored.expect(200)["metadata"].take();
                self.cluster.admin(Method::PUT, &path).json(&record).answer().await;
            }
        }
    }
}

/// Returns the answer to the second use.
async fn spend_twice(hub: &Cluster, life: &Life<'_>, secret: &Secret) -> Answer {
    let unspent = Snapshot::take(hub, &life.user).await;
    let mut answers = Vec::new();
    eventually("the secret works twice", async || {
        unspent.restore().await;
        answers.extend(life.spend(secret).await);
        answers.len() == 2
    })
    .await;
    answers.pop().unwrap()
}

/// `access` must be new, and the clusters healthy.
pub async fn break_each_rule(access: &Access<'_>) {
    let clusters = access.requests.clusters;
    let mut life = Life::new(access, Rng::with_seed(0));
    let (invitation, mut app) = life.open_invitation().await.unwrap();
    let recovery_codes = recovery_codes_in(&spend_twice(&clusters.hub, &life, &invitation).await);
    spend_twice(&clusters.hub, &life, &life.login_with(Kind::TotpCode, &app.next_code())).await;
    let login = spend_twice(&clusters.hub, &life, &life.login_with(Kind::RecoveryCode, &recovery_codes[0])).await;

    let token = token_in(&login);
    let (grant, grant_id) = life.get_grant(3600).await.unwrap();
    let dependants = life.use_everywhere(&token, grant).await.unwrap();
    let mut snapshots = Vec::new();
    for cluster in [&clusters.hub].into_iter().chain(&clusters.members) {
        snapshots.push(Snapshot::take(cluster, &life.user).await);
    }
    life.end_grant(grant, &grant_id).await.unwrap();
    life.suspend(&token, &recovery_codes[1], &dependants).await.unwrap();
    tokio::time::sleep(Duration::from_secs_f64(STALENESS_BOUND + f64::from(OFFLINE_SECONDS))).await;

    let broken_rules = async || {
        let repeated = access.repeated.borrow().clone();
        for (subject, attempt) in &repeated {
            access.attempt(*subject, attempt, 0).await;
        }
        violations(&access.history.borrow()).into_iter().map(|violation| violation.rule).collect::<BTreeSet<_>>()
    };
    let mut expected = BTreeSet::from([
        "an invitation was spent twice",
        "a TOTP code was spent twice",
        "a recovery code was spent twice",
    ]);
    assert_eq!(broken_rules().await, expected);
    expected.extend([
        "a grant outlived its end",
        "a child outlived its parent",
        "a member's token outlived its session",
        "a suspension was lost",
    ]);
    eventually("the checker names every broken rule", async || {
        for snapshot in &snapshots {
            snapshot.restore().await;
        }
        broken_rules().await == expected
    })
    .await;
}
