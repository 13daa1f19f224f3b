//! Far more logins than the cluster can store.

use crate::harness::*;
use crate::stack::Stack;
use futures::future::join_all;
use std::time::{Duration, Instant};

const CROWD: usize = 2000;
const LENGTH: Duration = Duration::from_secs(20);

pub async fn measure(cluster: &Cluster) {
    let stack = Stack::ours(cluster);
    let (tokens, started) = (stack.first_logins().await, Instant::now());
    let person = async |number| {
        let mut attempts = Vec::new();
        while started.elapsed() < LENGTH {
            let began = Instant::now();
            let is_served = stack.try_to_log_in(number).await.is_some();
            attempts.push((is_served, began.elapsed()));
            // After a refusal, `Retry-After` asks for a pause of one second.
            tokio::time::sleep(Duration::from_secs(if is_served { 0 } else { 1 })).await;
        }
        attempts
    };
    let bystander = async {
        let mut times = Vec::new();
        let (webhook, url) = cluster.client_in("webhookKubeconfig");
        while started.elapsed() < LENGTH {
            let began = Instant::now();
            let answer = webhook.post(&url).json(&serde_json::json!({"spec": {"token": tokens[0]}})).answer().await;
            assert_eq!(answer.expect(201)["status"]["authenticated"], true);
            times.push(began.elapsed());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        times
    };
    let (attempts, reviews) = tokio::join!(join_all((0..CROWD).map(person)), bystander);
    let logins = |wanted| attempts.iter().flatten().filter(|attempt| attempt.0 == wanted).map(|it| it.1).collect();
    for (what, mut times) in [("logins served", logins(true)), ("logins shed", logins(false)), ("reviews", reviews)] {
        times.sort();
        let at = |place: usize| times.get(place).copied().unwrap_or_default();
        println!(
            "{CROWD} at once: {} {what}, median {:.1?}, worst {:.1?}",
            times.len(),
            at(times.len() / 2),
            at(times.len().saturating_sub(1))
        );
    }
    println!("The replica's peak: {:.0} MiB, in {:.0?}", cluster.memory_mib("server-0", "VmHWM"), started.elapsed());
}
