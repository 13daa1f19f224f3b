//! A hub with three of everything, and two members with one replica each. `up` installs Portcullis and keeps its balancers
//! and operators. The hub's other processes, and the members' replicas, are then run from here.
//!
//! A replica of the hub that is isolated loses the API servers, an API server loses etcd, and a member loses the hub.
//! Their clients still reach them, which is the case that tempts them to answer from stale data.

use super::etcd::{Etcd, QUOTA_BYTES};
use super::network::Network;
use crate::clusters::ci_services::CiService;
use crate::clusters::workloads::{rule, set_rules};
use crate::harness::*;
use crate::providers::peer::CA;
use crate::providers::stand_in::StandIn;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub const COPIES: usize = 3;
pub const MEMBERS: [&str; 2] = ["east", "west"];
/// How long a member goes on without its hub.
pub const OFFLINE_SECONDS: u8 = 10;
/// Enough for `life`'s people in a run of 5,000 faults.
const PEOPLE: usize = 10_000;

pub struct Rig<'a> {
    cluster: &'a Cluster,
    pub network: Network,
    pub etcd: Etcd,
    /// Each process's folder and command.
    commands: BTreeMap<String, (PathBuf, Vec<String>)>,
    running: BTreeMap<String, Daemon>,
    starts: usize,
}

pub struct Clusters {
    pub hub: Cluster,
    pub members: [Cluster; 2],
    ci_service: StandIn<CiService>,
}

impl Clusters {
    pub async fn start() -> Self {
        let (dir, line) = (cluster_folder("chaos"), htpasswd_line("-B -C 4", "NAME"));
        let names =
            (0..100).map(|number| format!("user{number}")).chain((0..PEOPLE).map(|number| format!("person{number}")));
        std::fs::write(dir.join("accounts"), names.map(|name| line.replacen("NAME", &name, 1)).collect::<String>())
            .unwrap();
        let accounts = format!("--htpasswd={}", dir.join("accounts").display());
        let later = ["apiserver-1", "apiserver-2", "server-1", "server-2"].map(|name| format!("--without={name}"));
        let flags: Vec<&str> =
            later.iter().map(String::as_str).chain(["--apiservers=3", "--replicas=3", &accounts]).collect();
        let hub = Cluster::start(&dir, &flags);
        let ci_service = StandIn::start(CiService::new()).await;
        set_rules(&hub, &CA.certificate, json!([rule(&ci_service.url, json!({"project_id": "507"}))])).await;
        Self { hub, members: MEMBERS.map(|name| Cluster::with_accounts(&format!("chaos-{name}"), &[])), ci_service }
    }

    pub fn id_token(&self) -> String {
        self.ci_service.service().gitlab_token(&self.ci_service.url, self.hub.text("issuer"))
    }
}

fn with_flags(command: &[String], flags: &[(&str, &str)]) -> Vec<String> {
    let kept = command.iter().filter(|word| !flags.iter().any(|(flag, _)| word.starts_with(&format!("--{flag}="))));
    kept.cloned().chain(flags.iter().map(|(flag, value)| format!("--{flag}={value}"))).collect()
}

fn address(url: &str) -> &str {
    url.trim_start_matches("https://")
}

impl<'a> Rig<'a> {
    pub async fn take_over(Clusters { hub: cluster, members: linked, .. }: &'a Clusters) -> Self {
        let names = ["server-0", "apiserver-0", "etcd"];
        let [replica, api_server, etcd] = names.map(|name| cluster.command_of(name));
        names.iter().for_each(|name| drop(cluster.local("kill", name).ok()));
        let members = (0..COPIES).map(|_| format!("https://127.0.0.1:{}", lasting_port())).collect();
        let (network, commands, running) = Default::default();
        let mut rig = Self { cluster, network, etcd: Etcd::new(cluster, members), commands, running, starts: 0 };
        rig.grow_etcd(&etcd).await;
        rig.add_api_servers(&api_server).await;
        rig.add_replicas(&replica).await;
        cluster.converge();
        for (name, member) in MEMBERS.into_iter().zip(linked) {
            rig.add_member(name, member).await;
        }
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
            // One that starts too slowly exits, so three that started together on a busy machine might never be ready.
            self.await_api_server(number).await;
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
            self.add(&name, self.with_own_clock(&name, with_flags(original, &flags)));
        }
    }

    /// The link is then edited to lead through a relay.
    async fn add_member(&mut self, name: &str, member: &Cluster) {
        let invited: Value = self.cluster.portcullis(&format!("cluster invite {name} -o json")).ok().parse().unwrap();
        let invitation = invited["invitation"].as_str().unwrap();
        member.portcullis(&format!("cluster join {invitation} --offline-for {OFFLINE_SECONDS}s")).ok();
        let command = member.command_of("server-0");
        member.local("kill", "server-0").ok();

        let records = member.get(RECORDS).await.expect(200);
        let link = records["items"].as_array().unwrap().iter().find(|record| record["holds"] == "HubLink").unwrap();
        let hub = self.cluster.text("issuer");
        let data = link["data"].as_str().unwrap().replace(hub, &self.network.relay(hub, &[name]).await);
        let path = format!("{RECORDS}/{}", link["metadata"]["name"].as_str().unwrap());
        member.patch(&path, &json!({"data": data})).await.expect(200);
        self.commands.insert(name.to_owned(), (member.dir.clone(), self.with_own_clock(name, command)));
        self.start(name);
    }

    /// libfaketime adds the offset in a file to the time of day, and leaves the monotonic clock alone.
    fn with_own_clock(&self, name: &str, command: Vec<String>) -> Vec<String> {
        self.set_clock_offset(name, 0);
        let files = run(Command::new("dpkg").args(["--listfiles", "libfaketime"]), "").ok();
        let library = files.lines().find(|file| file.ends_with("/libfaketimeMT.so.1")).unwrap();
        let environment = [
            "env".to_owned(),
            format!("LD_PRELOAD={library}"),
            format!("FAKETIME_TIMESTAMP_FILE={}", self.cluster.dir.join(format!("{name}.clock")).display()),
            "FAKETIME_NO_CACHE=1".to_owned(),
            "FAKETIME_DONT_FAKE_MONOTONIC=1".to_owned(),
        ];
        [environment.into(), command].concat()
    }

    pub fn set_clock_offset(&self, name: &str, seconds: i8) {
        let [new, file] = ["new-clock", "clock"].map(|suffix| self.cluster.dir.join(format!("{name}.{suffix}")));
        std::fs::write(&new, format!("{seconds:+}\n")).unwrap();
        std::fs::rename(new, file).unwrap();
    }

    fn add(&mut self, name: &str, command: Vec<String>) {
        self.commands.insert(name.to_owned(), (self.cluster.dir.clone(), command));
        self.start(name);
    }

    pub fn start(&mut self, name: &str) {
        self.starts += 1;
        let (dir, command) = &self.commands[name];
        let daemon = Daemon::start(dir, &format!("logs/{name}.{}", self.starts), command);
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
        for number in 0..COPIES {
            self.await_api_server(number).await;
        }
    }

    async fn await_api_server(&mut self, number: usize) {
        let admin = self.cluster.client_in("adminKubeconfig").0;
        let name = format!("apiserver-{number}");
        let url = self.cluster.url_of(&name);
        let started = Instant::now();
        while !is_ready(&admin, &url).await {
            if started.elapsed().as_secs() > START_PATIENCE {
                let log = self.daemon(&name).log();
                let last_lines: Vec<&str> = log.lines().rev().take(10).collect();
                panic!("{name} is not ready, after {} starts in all. Its newest lines: {last_lines:#?}", self.starts);
            }
            self.restart_exited_api_servers();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
