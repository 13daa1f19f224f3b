//! What one change of membership costs in a small Group and in a very large one.

use crate::harness::machine::cpu_ms;
use crate::harness::*;
use crate::stack::Stack;
use portcullis_api::user::Group;
use portcullis_clock::Clock;
use portcullis_store::{ClusterBackend, Store};
use serde_json::json;
use std::sync::Arc;

const NEWCOMERS: usize = 500;

fn member(number: usize) -> String {
    format!("firstname.lastname{number:06}@corp.example.com")
}

/// This process edits the Group as a login's replica does. The cluster's replica follows, as every other would.
pub async fn measure(cluster: &Cluster) {
    let kubeconfig = kube::config::Kubeconfig::read_from(cluster.text("adminKubeconfig")).unwrap();
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    let store = Store::new(Arc::new(ClusterBackend::new(portcullis_store::connect(config).unwrap())), Clock::system());
    store.records().allow_split_groups(true);
    let mut pids: Vec<u64> = Stack::ours(cluster).processes.into_values().collect();
    pids.push(std::process::id().into());
    let total_cpu_ms = || pids.iter().map(|&pid| cpu_ms(pid)).sum::<f64>();
    let measuring = async {
        for size in [10, 1000, 20_000, 100_000] {
            let name = format!("of-{size}");
            let members: Vec<String> = (0..size).map(member).collect();
            let group = json!({"metadata": {"name": name}, "users": members});
            cluster.post(&format!("{USER_API}/groups"), &group).await.expect(201);
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            let before = total_cpu_ms();
            for number in size..size + NEWCOMERS {
                let mut group = Arc::unwrap_or_clone(store.fetch::<Group>(&name).await.unwrap().unwrap());
                group.users.add(&member(number));
                assert!(store.wait_for_write(&store.update(group).await.unwrap()).await);
            }
            let each = (total_cpu_ms() - before) / NEWCOMERS as f64;
            let memory = cluster.memory_mib("server-0", "VmRSS");
            println!("A newcomer to {size} members: {each:.1} ms of CPU. The replica has {memory:.0} MiB");
        }
    };
    tokio::select! {
        () = store.run() => {}
        () = measuring => {}
    }
}
