//! What storing a person's tokens in one record would save, and what it would cost.

use crate::harness::*;
use crate::load::each;
use crate::stack::Stack;
use crate::write::Writer;
use std::time::Duration;

const TOKENS: usize = 50_000;
pub const TOKENS_PER_RECORD: [usize; 2] = [1, 10];

/// Each layout needs a new cluster, because kube-apiserver gives memory back slowly.
pub async fn measure(cluster: &Cluster, tokens_per_record: usize) {
    let writer = Writer::install(cluster).await;
    let empty = cluster.memory_mib("apiserver-0", "VmRSS");
    let create = async |number| drop(writer.create(&format!("record-{number}"), tokens_per_record).await);
    each(|number| number < TOKENS / tokens_per_record, create).await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let kib = (cluster.memory_mib("apiserver-0", "VmRSS") - empty) * 1024.0 / TOKENS as f64;
    println!("{tokens_per_record} in a record: kube-apiserver needs {kib:.1} KiB for each token");
    if tokens_per_record > 1 {
        let processes = Stack::ours(cluster).processes;
        println!("A create: {}", writer.writes(&processes).await);
        for tokens in [10, 100, 1000] {
            println!("A rewrite of {tokens} tokens: {}", writer.rewrites(&processes, tokens).await);
        }
    }
}
