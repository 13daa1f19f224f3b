//! What a login, a review and the gateway cost, beside a running Go stack if `PORTCULLIS_PEER` describes one.
//! docs/performance.md has the method and the figures.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "as in tests")]

mod chart;
mod gateway;
mod groups;
mod growth;
#[path = "../../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod limits;
mod load;
mod overload;
mod packing;
mod stack;
mod write;

use harness::*;
use load::{Pace, median};
use stack::{Stack, USERS};
use write::Writer;

const ROUNDS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    machine::allow_many_sockets();
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    if wants("peer") {
        compare(&start(1)).await;
    }
    if wants("gateway") {
        gateway::measure(&start(1)).await;
        gateway::revocation(&start(gateway::REPLICAS)).await;
    }
    if wants("overload") {
        overload::measure(&start(1)).await;
    }
    if wants("limits") {
        limits::measure(&start(1)).await;
    }
    if wants("groups") {
        groups::measure(&start(1)).await;
    }
    if wants("packing") {
        for tokens_per_record in packing::TOKENS_PER_RECORD {
            packing::measure(&start(1), tokens_per_record).await;
        }
    }
    if wants("growth") {
        growth::measure(&start(1)).await;
    }
}

fn start(replicas: usize) -> Cluster {
    let (dir, line) = (scratch("bench-cost"), htpasswd_line("-s", "NAME"));
    let accounts: String = (0..USERS).map(|number| line.replacen("NAME", &format!("user{number}"), 1)).collect();
    std::fs::write(dir.join("accounts"), accounts).unwrap();
    Cluster::start(
        &dir,
        &[&format!("--htpasswd={}", dir.join("accounts").display()), &format!("--replicas={replicas}")],
    )
}

/// The stacks take turns, since a machine's speed drifts.
async fn compare(cluster: &Cluster) {
    let mut stacks = Vec::new();
    for stack in [Stack::ours(cluster)].into_iter().chain(Stack::peer()) {
        stacks.push((stack.first_logins().await, stack, Vec::new(), Vec::new()));
    }
    let writer = Writer::install(cluster).await;
    let mut empty = Vec::new();
    for round in 1..=ROUNDS {
        let write = writer.writes(&stacks[0].1.processes).await;
        println!("Round {round}: a write: {write}");
        for (tokens, stack, logins, reviews) in &mut stacks {
            let login = stack.logins().await;
            let review = stack.reviews(tokens, Pace::Saturated).await;
            let slow_review = stack.reviews(tokens, Pace::Slow).await;
            for (what, run) in [("login", &login), ("review", &review), ("slow review", &slow_review)] {
                println!("Round {round}: {}: {what}: {:.3} writes, {run}", stack.name, run.total() / write.total());
            }
            logins.push(login);
            reviews.push(review);
        }
        empty.push(stacks[0].1.empty_requests(cluster).await);
    }
    let mut panels = [("CPU for a login", Vec::new()), ("CPU for a token review", Vec::new())];
    for (_, stack, logins, reviews) in stacks {
        for ((title, bars), run) in panels.iter_mut().zip([median(logins), median(reviews)]) {
            println!("{}: {title}: {run}", stack.name);
            bars.push((stack.name, run));
        }
    }
    std::fs::write(cluster.dir.join("performance.svg"), chart::svg(&panels)).unwrap();
    println!("Portcullis: /livez {}", median(empty));
}
