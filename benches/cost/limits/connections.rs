//! How many connections one address can hold at a listener.

use super::listener::{Kind, Listener};
use crate::harness::eventually;
use crate::harness::sockets::{address_of, connect_from};
use rustix::process::{Resource, getrlimit};
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::{Duration, Instant};
use tokio::net::TcpSocket;

/// The operator, kube-apiserver and the balancer together hold fewer connections than this.
const MARGIN: usize = 32;
/// The replica and this process need fewer files than this for everything else.
const OTHER_FILES: usize = 500;
/// This is well under a listener's backlog.
const BATCH: usize = 1000;
/// The kernel's search for a free port is slow once half of its range is taken, so the ports are counted up from here.
const FIRST_PORT: u16 = 15_000;
/// The replica closes a silent connection after this long.
const SILENCE: Duration = Duration::from_secs(10);

pub async fn check(listener: &Listener<'_>) {
    let kind = listener.kind;
    // A closed connection keeps its port for a minute, so each listener is filled from another address.
    let (limit, source) = match kind {
        Kind::Issuer => (4096, "127.0.6.1"),
        Kind::Api => (4096, "127.0.6.2"),
        Kind::Gateway => (16_384, "127.0.6.3"),
    };
    let files = (limit + OTHER_FILES) as u64;
    assert!(getrlimit(Resource::Nofile).current.is_none_or(|most| most >= files), "raise `ulimit -Hn` to {files}");

    let started = Instant::now();
    let mut held = open_silent(listener, source, limit - MARGIN).await;
    let mut is_full = false;
    for _ in 0..2 * MARGIN {
        let Some(served) = listener.try_request(connect_from(source, &listener.url).await).await else {
            is_full = true;
            break;
        };
        held.push(served.into_std().unwrap());
    }
    // One may have lost its place to another address meanwhile.
    held.retain(is_open);
    let (count, took) = (held.len(), started.elapsed());
    assert!(took < SILENCE, "{kind:?}: filling took {took:.1?}, so the first connections had timed out");
    assert!(is_full, "{kind:?}: no connection was closed, with {count} open");
    assert!(count > limit - MARGIN && count <= limit, "{kind:?}: one address held {count} of {limit} connections");
    println!("{kind:?}: connection {count} of {limit} from one address is served, after {took:.1?}");
    println!("{kind:?}: connection {} of {limit} from one address is closed", count + 1);

    // The replica must have closed its ends before the next listener is filled, or it could run out of files.
    for stream in &held {
        stream.shutdown(Shutdown::Write).ok();
    }
    eventually("the replica closes the connections", async || !held.iter().any(is_open)).await;
}

async fn open_silent(listener: &Listener<'_>, source: &str, count: usize) -> Vec<TcpStream> {
    let mut ports = FIRST_PORT..=u16::MAX;
    let mut streams = Vec::new();
    while streams.len() < count {
        let socket = TcpSocket::new_v4().unwrap();
        let bound = ports.find(|&port| socket.bind(SocketAddr::new(source.parse().unwrap(), port)).is_ok());
        assert!(bound.is_some(), "{source} has no free port");
        streams.push(socket.connect(address_of(&listener.url)).await.unwrap().into_std().unwrap());
        // An answer shows that the backlog has emptied. If it overflowed, a connection would wait for a second.
        if streams.len().is_multiple_of(BATCH) {
            let served = listener.try_request(connect_from(source, &listener.url).await).await;
            assert!(served.is_some(), "{:?}: a connection was closed with {} open", listener.kind, streams.len());
        }
    }
    streams
}

/// The stream does not block, so this reads what has arrived and then sees whether more could come.
fn is_open(mut stream: &TcpStream) -> bool {
    io::copy(&mut stream, &mut io::sink()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
