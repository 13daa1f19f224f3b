//! Three of everything. `up` installs Portcullis and keeps its balancers and operator; the rest is then run from here.
//!
//! A replica that is isolated loses the API servers, and an API server loses etcd. Their clients still reach them,
//! which is the case that tempts them to answer from stale data.

use super::etcd::{Etcd, QUOTA_BYTES};
use super::network::Network;
use crate::harness::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const COPIES: usize = 3;

pub struct Rig<'a> {
    cluster: &'a Cluster,
    pub network: Network,
    pub etcd: Etcd,
    commands: BTreeMap<String, Vec<String>>,
    running: BTreeMap<String, Daemon>,
    starts: usize,
}

pub fn cluster() -> Cluster {
    let later = ["apiserver-1", "apiserver-2", "server-1", "server-2"].map(|name| format!("--without={name}"));
    let flags: Vec<&str> = later.iter().map(String::as_str).chain(["--apiservers=3", "--replicas=3"]).collect();
    Cluster::with_accounts("chaos", &flags)
}

fn with_flags(command: &[String], flags: &[(&str, &str)]) -> Vec<String> {
    let kept = command.iter().filter(|word| !flags.iter().any(|(flag, _)| word.starts_with(&format!("--{flag}="))));
    kept.cloned().chain(flags.iter().map(|(flag, value)| format!("--{flag}={value}"))).collect()
}

fn address(url: &str) -> &str {
    url.trim_start_matches("https://")
}

impl<'a> Rig<'a> {
    pub async fn take_over(cluster: &'a Cluster) -> Self {
        let names = ["server-0", "apiserver-0", "etcd"];
        let [replica, api_server, etcd] = names.map(|name| cluster.command_of(name));
        names.iter().for_each(|name| drop(cluster.local("kill", name).ok()));
        let members = (0..COPIES).map(|_| format!("https://127.0.0.1:{}", lasting_port())).collect();
        let (network, commands, running) = Default::default();
        let mut rig = Self { cluster, network, etcd: Etcd::new(cluster, members), commands, running, starts: 0 };
        rig.grow_etcd(&etcd).await;
        rig.add_api_servers(&api_server).await;
        rig.add_replicas(&replica).await;
        rig.await_api_servers().await;
        rig
    }

    async fn grow_etcd(&mut self, original: &[String]) {
        let mut peers = Vec::new();
        for number in 0..COPIES {
            let (name, client) = (format!("etcd-{number}"), self.etcd.members[number].clone());
            let peer = format!("http://127.0.0.1:{}", lasting_port());
            let relayed = self.network.relay(&peer, &[&name]).await;
            peers.push(format!("{name}={relayed}"));
            if number > 0 {
                let added = self.etcd.insist(0, "cluster/member/add", json!({"peerURLs": [relayed]})).await;
                self.network.note_member(&name, &added["member"]["ID"]);
            }
            let flags = [
                ("name", name.as_str()),
                ("data-dir", if number == 0 { "etcd" } else { &name }),
                ("listen-client-urls", &client),
                ("advertise-client-urls", &client),
                ("listen-peer-urls", &peer),
                ("initial-advertise-peer-urls", &relayed),
                ("initial-cluster", &peers.join(",")),
                ("initial-cluster-state", "existing"),
                ("strict-reconfig-check", "false"),
                ("quota-backend-bytes", &QUOTA_BYTES.to_string()),
            ];
            // As `up` does, for an etcd that cannot be asked how far a watch has got.
            let progress = ["env", "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=1s"].map(str::to_owned);
            self.add(&name, [progress.into(), with_flags(original, &flags)].concat());
            let header = self.etcd.insist(number, "kv/range", json!({"key": "eA=="})).await["header"].take();
            if number == 0 {
                self.network.note_member(&name, &header["member_id"]);
                let moved = json!({"ID": header["member_id"], "peerURLs": [relayed]});
                self.etcd.insist(0, "cluster/member/update", moved).await;
            }
        }
    }

    async fn add_api_servers(&mut self, original: &[String]) {
        for (number, url) in self.cluster.api_servers().iter().enumerate() {
            let (name, mut members) = (format!("apiserver-{number}"), Vec::new());
            for (member, url) in self.etcd.members.iter().enumerate() {
                members.push(self.network.relay(url, &[&name, &format!("etcd-{member}")]).await);
            }
            let flags = [("secure-port", url.rsplit_once(':').unwrap().1), ("etcd-servers", &members.join(","))];
            self.add(&name, with_flags(original, &flags));
        }
    }

    async fn add_replicas(&mut self, original: &[String]) {
        let cluster = self.cluster;
        for number in 0..COPIES {
            let (name, file) = (format!("server-{number}"), format!("pki/server-{number}.kubeconfig"));
            let mut kubeconfig: Value = cluster.read("pki/server.kubeconfig").parse().unwrap();
            let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
            *server = self.network.relay(server.as_str().unwrap(), &[&name]).await.into();
            std::fs::write(cluster.dir.join(&file), kubeconfig.to_string()).unwrap();
            let [issuer, api, gateway] = ["issuer", "api", "gateway"].map(|kind| cluster.listener(number, kind));
            let flags = [
                ("kubeconfig", file.as_str()),
                ("issuer-listen", address(&issuer)),
                ("api-listen", address(&api)),
                ("gateway-listen", address(&gateway)),
            ];
            self.add(&name, with_flags(original, &flags));
        }
    }

    fn add(&mut self, name: &str, command: Vec<String>) {
        self.commands.insert(name.to_owned(), command);
        self.start(name);
    }

    pub fn start(&mut self, name: &str) {
        self.starts += 1;
        let daemon = Daemon::start(&self.cluster.dir, &format!("logs/{name}.{}", self.starts), &self.commands[name]);
        self.running.insert(name.to_owned(), daemon);
    }

    pub fn kill(&mut self, name: &str) {
        self.running.remove(name).unwrap();
    }

    pub fn daemon(&self, name: &str) -> &Daemon {
        &self.running[name]
    }

    /// kube-apiserver gives up if etcd is away or slow while it starts, and counts on being run again. Nothing else
    /// may exit.
    pub fn restart_exited_api_servers(&mut self) {
        let all = self.running.iter_mut();
        let exited: Vec<String> =
            all.filter_map(|(name, daemon)| daemon.child.try_wait().unwrap().map(|_| name.clone())).collect();
        for name in exited {
            assert!(name.starts_with("apiserver"), "{name} exited:\n{}", self.daemon(&name).log());
            self.start(&name);
        }
    }

    pub async fn await_api_servers(&mut self) {
        let admin = self.cluster.client_in("adminKubeconfig").0;
        for server in self.cluster.api_servers() {
            within(START_PATIENCE, &format!("{server} is ready"), async || {
                self.restart_exited_api_servers();
                is_ready(&admin, &server).await
            })
            .await;
        }
    }
}
