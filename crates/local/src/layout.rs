//! Which processes the cluster has and where they listen. Saved, so that addresses last from one run to the next.

use super::folder::Folder;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::{Duration, Instant};

const FILE: &str = "layout.json";
const FORMAT: u32 = 1;
/// Below the range from which Linux gives ports to outgoing connections, so none is taken while its owner is down.
const FIRST_PORT: u16 = 15_000;
const PORT_COUNT: u16 = 17_000;
const RELEASE_PATIENCE: Duration = Duration::from_secs(5);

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

pub fn listener(replica: &str, kind: &str) -> String {
    format!("{replica}/{kind}")
}

impl Layout {
    /// The saved layout, with these counts if they are given.
    pub fn load(folder: &Folder, apiservers: Option<u8>, replicas: Option<u8>) -> Result<Self> {
        let mut layout = match folder.read(FILE)? {
            Some(saved) => serde_json::from_str(&saved).with_context(|| format!("{} is damaged", folder.path(FILE)))?,
            None => Self { format: FORMAT, apiservers: 1, replicas: 1, impersonates: false, ports: BTreeMap::new() },
        };
        ensure!(layout.format == FORMAT, "{} was written by a later release", folder.path(FILE));
        layout.apiservers = apiservers.unwrap_or(layout.apiservers);
        layout.replicas = replicas.unwrap_or(layout.replicas);
        Ok(layout)
    }

    /// Gives each listener a free port if it has none, checks the others, and saves the result.
    pub fn reserve_ports(&mut self, folder: &Folder) -> Result<()> {
        let fixed = [ETCD, ETCD_PEER, APISERVERS].into_iter().chain(LISTENERS).map(str::to_owned);
        let of_replicas =
            self.replicas().into_iter().flat_map(|replica| LISTENERS.map(|kind| listener(&replica, kind)));
        let is_free = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
        for name in fixed.chain(self.apiservers()).chain(of_replicas) {
            if let Some(&port) = self.ports.get(&name) {
                // After an `up` was killed, its children take a moment to let go.
                let started = Instant::now();
                while !is_free(port) && started.elapsed() < RELEASE_PATIENCE {
                    std::thread::sleep(RELEASE_PATIENCE / 50);
                }
                ensure!(is_free(port), "port {port}, this cluster's address for {name}, is in use by another program");
                continue;
            }
            let random = RandomState::new();
            let mut candidates =
                (0..PORT_COUNT).map(|n| FIRST_PORT + (random.hash_one(n) % u64::from(PORT_COUNT)) as u16);
            let port = candidates.find(|port| !self.ports.values().any(|taken| taken == port) && is_free(*port));
            self.ports.insert(name, port.context("no free port on 127.0.0.1")?);
        }
        folder.write_json(FILE, self)
    }

    pub fn apiservers(&self) -> Vec<String> {
        (0..self.apiservers).map(|number| format!("apiserver-{number}")).collect()
    }

    pub fn replicas(&self) -> Vec<String> {
        (0..self.replicas).map(|number| format!("server-{number}")).collect()
    }

    /// In the order in which they start.
    pub fn processes(&self) -> Vec<String> {
        [vec![ETCD.to_owned()], self.apiservers(), self.replicas(), vec![OPERATOR.to_owned()]].concat()
    }

    pub fn address(&self, name: &str) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.ports.get(name).copied().unwrap_or_default()).into()
    }

    pub fn url(&self, name: &str) -> String {
        format!("https://{}", self.address(name))
    }
}
