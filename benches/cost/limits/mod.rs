//! The listeners' limits that need real time or thousands of sockets. Each is tried just under and just over.

mod connections;
mod listener;
mod refused_body;
mod slow_reader;
mod slow_sender;

use crate::harness::Cluster;
use futures::future::join_all;
use listener::Listener;

pub async fn measure(cluster: &Cluster) {
    cluster.make_admin("user0").await;
    let token = cluster.token("user0").await;
    let listeners = Listener::all(cluster, &token);
    println!("The replica at the start: {:.0} MiB", cluster.memory_mib("server-0", "VmRSS"));
    // These take turns, because together they could pass the limit on open files.
    for listener in &listeners {
        connections::check(listener).await;
    }
    println!("The replica's peak with silent connections: {:.0} MiB", cluster.memory_mib("server-0", "VmHWM"));
    tokio::join!(
        join_all(listeners.iter().map(slow_sender::check)),
        join_all(listeners.iter().map(refused_body::check))
    );
    // Filling the sockets keeps the machine busy, which would upset the cases that have only a second to spare.
    slow_reader::add_large_user(cluster).await;
    join_all(listeners.iter().map(slow_reader::check)).await;
    println!("The replica's peak: {:.0} MiB", cluster.memory_mib("server-0", "VmHWM"));
}
