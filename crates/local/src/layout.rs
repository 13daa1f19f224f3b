//! Which processes the cluster has and where they listen. This is saved, so that addresses stay the same
//! from one run to the next.

use crate::folder::ClusterFolder;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::{Duration, Instant};

const FILE: &str = "layout.json";
const FORMAT: u32 = 1;
/// Our ports are below those that Linux gives to outgoing connections, so that none is taken while its owner is down.
const FIRST_PORT: u16 = 15_000;
const PORT_COUNT: u16 = 17_000;
const PORT_RELEASE_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub const ETCD: &str = "etcd";
pub const ETCD_PEER: &str = "etcd/peer";
pub const OPERATOR: &str = "operator";
/// The balancer in front of the API servers.
pub const APISERVERS: &str = "apiservers";
/// Each replica has these three listeners, and a balancer of the same name stands in front of each kind.
pub const ISSUER: &str = "issuer";
pub const API: &str = "api";
pub const GATEWAY: &str = "gateway";
pub const LISTENERS: [&str; 3] = [ISSUER, API, GATEWAY];

#[derive(Serialize, Deserialize)]
pub struct Layout {
    format: u32,
    apiservers: u8,
    replicas: u8,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub impersonates: bool,
    ports: BTreeMap<String, u16>,
}

/// Returns the name of one of a replica's listeners, such as `server-0/api`.
pub fn listener(replica: &str, kind: &str) -> String {
    format!("{replica}/{kind}")
}

impl Layout {
    /// Reads the saved layout, and changes the numbers of API servers and replicas if they are given.
    pub fn load(folder: &ClusterFolder, apiservers: Option<u8>, replicas: Option<u8>) -> Result<Self> {
        let mut layout = match folder.read(FILE)? {
            Some(saved) => serde_json::from_str(&saved).with_context(|| format!("{} is damaged", folder.path(FILE)))?,
            None => Self { format: FORMAT, apiservers: 1, replicas: 1, impersonates: false, ports: BTreeMap::new() },
        };
        ensure!(layout.format == FORMAT, "{} was written by a later release", folder.path(FILE));
        layout.apiservers = apiservers.unwrap_or(layout.apiservers);
        layout.replicas = replicas.unwrap_or(layout.replicas);
        Ok(layout)
    }

    /// Gives each listener a free port if it has none, checks that the other ports are free, and saves the result.
    pub fn reserve_ports(&mut self, folder: &ClusterFolder) -> Result<()> {
        for name in self.listeners() {
            if let Some(&port) = self.ports.get(&name) {
                ensure!(
                    becomes_free(port),
                    "port {port}, this cluster's address for {name}, is in use by another program"
                );
            } else {
                let port = self.random_free_port().context("no free port on 127.0.0.1")?;
                self.ports.insert(name, port);
            }
        }
        folder.write_json(FILE, self)
    }

    fn listeners(&self) -> Vec<String> {
        let mut names = Vec::from([ETCD, ETCD_PEER, APISERVERS].map(str::to_owned));
        names.extend(LISTENERS.map(str::to_owned));
        names.extend(self.apiservers());
        for replica in self.replicas() {
            names.extend(LISTENERS.map(|kind| listener(&replica, kind)));
        }
        names
    }

    /// The choice is random, so that clusters which start at the same time are unlikely to pick the same port.
    fn random_free_port(&self) -> Option<u16> {
        let mut candidates = (0..PORT_COUNT).map(|_| FIRST_PORT + fastrand::u16(..PORT_COUNT));
        candidates.find(|port| !self.ports.values().any(|taken| taken == port) && is_free(*port))
    }

    pub fn apiservers(&self) -> Vec<String> {
        (0..self.apiservers).map(|number| format!("apiserver-{number}")).collect()
    }

    pub fn replicas(&self) -> Vec<String> {
        (0..self.replicas).map(|number| format!("server-{number}")).collect()
    }

    /// Returns the names of all processes, in the order in which they start.
    pub fn processes(&self) -> Vec<String> {
        [vec![ETCD.to_owned()], self.apiservers(), self.portcullis_processes()].concat()
    }

    /// Returns the names of the replicas and of the operator.
    pub fn portcullis_processes(&self) -> Vec<String> {
        [self.replicas(), vec![OPERATOR.to_owned()]].concat()
    }

    pub fn address(&self, name: &str) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.ports.get(name).copied().unwrap_or_default()).into()
    }

    pub fn url(&self, name: &str) -> String {
        format!("https://{}", self.address(name))
    }
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// After an `up` was killed, its children take a moment to close their ports.
fn becomes_free(port: u16) -> bool {
    let started = Instant::now();
    while !is_free(port) {
        if started.elapsed() >= PORT_RELEASE_TIMEOUT {
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}
