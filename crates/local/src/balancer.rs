//! TCP load balancers, which take the place of a real cluster's Services. They keep the published addresses working
//! while any one API server or replica is down.

use crate::layout::{API, APISERVERS, LISTENERS, Layout, listener};
use anyhow::{Context, Result};
use portcullis_pki::Trust;
use portcullis_pki::outbound;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
const BACKLOG: u32 = 4096;

#[derive(Clone)]
struct Backend {
    address: SocketAddr,
    is_ready: Arc<AtomicBool>,
}

pub fn start_for_apiservers(layout: &Layout, trust: &str, tasks: &mut JoinSet<()>) -> Result<()> {
    let apiservers = layout.apiservers();
    let readiness = start_readiness_checks(layout, &apiservers, trust, tasks)?;
    listen(layout, APISERVERS, &apiservers, &readiness, tasks)
}

pub fn start_for_replicas(layout: &Layout, trust: &str, tasks: &mut JoinSet<()>) -> Result<()> {
    let listeners = |kind| layout.replicas().iter().map(|replica| listener(replica, kind)).collect::<Vec<_>>();
    let readiness = start_readiness_checks(layout, &listeners(API), trust, tasks)?;
    for kind in LISTENERS {
        listen(layout, kind, &listeners(kind), &readiness, tasks)?;
    }
    Ok(())
}

/// Returns a flag for each backend that says whether it is ready. A lone backend is not checked, because it gets every
/// connection anyway.
fn start_readiness_checks(
    layout: &Layout,
    names: &[String],
    trust: &str,
    tasks: &mut JoinSet<()>,
) -> Result<Vec<Arc<AtomicBool>>> {
    let client = outbound::direct(&Trust::from_pem(trust)?, None, TIMEOUT)?;
    let mut readiness = Vec::new();
    for name in names {
        let is_ready = Arc::new(AtomicBool::new(false));
        if names.len() > 1 {
            tasks.spawn(check_readiness(client.clone(), format!("{}/readyz", layout.url(name)), is_ready.clone()));
        }
        readiness.push(is_ready);
    }
    Ok(readiness)
}

fn listen(
    layout: &Layout,
    balancer: &str,
    names: &[String],
    readiness: &[Arc<AtomicBool>],
    tasks: &mut JoinSet<()>,
) -> Result<()> {
    let mut backends = Vec::new();
    for (name, is_ready) in names.iter().zip(readiness) {
        backends.push(Backend { address: layout.address(name), is_ready: is_ready.clone() });
    }
    let address = layout.address(balancer);
    let socket = bind(address).with_context(|| format!("cannot listen on {address}"))?;
    tasks.spawn(accept(socket, backends));
    Ok(())
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn check_readiness(client: reqwest::Client, url: String, is_ready: Arc<AtomicBool>) {
    loop {
        let response = client.get(&url).send().await;
        is_ready.store(response.is_ok_and(|response| response.status().is_success()), Ordering::Relaxed);
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

async fn accept(listener: TcpListener, mut backends: Vec<Backend>) {
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(CHECK_INTERVAL).await;
            continue;
        };
        // Ready backends take turns. The others are a last resort, since a check can be out of date.
        backends.rotate_left(1);
        let mut order = backends.clone();
        order.sort_by_cached_key(|backend| !backend.is_ready.load(Ordering::Relaxed));
        tokio::spawn(relay(client, order));
    }
}

/// Connects the client to the first backend in `order` that accepts.
async fn relay(mut client: TcpStream, order: Vec<Backend>) -> std::io::Result<()> {
    for backend in order {
        let socket = TcpSocket::new_v4()?;
        // The connection keeps the client's loopback address, because replicas count wrong passwords by address.
        let source = client.peer_addr()?.ip();
        if source != backend.address.ip() {
            socket.bind((source, 0).into())?;
        }
        if let Ok(Ok(mut server)) = tokio::time::timeout(TIMEOUT, socket.connect(backend.address)).await {
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            return tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
        backend.is_ready.store(false, Ordering::Relaxed);
    }
    Ok(())
}
