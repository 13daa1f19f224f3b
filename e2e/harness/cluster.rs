//! A cluster from `portcullis up`, known only through what `up` publishes.

use super::{Outcome, Shell, lasting_port, run};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

pub const PORTCULLIS: &str = env!("CARGO_BIN_EXE_portcullis");
/// Every account's password. It is distinctive, so that logs can be searched for it.
pub const PASSWORD: &str = "correct-horse-7Q";
/// Includes the first installation of the control plane's programs.
const START_DEADLINE: Duration = Duration::from_secs(900);

/// Accounts in the shared cluster are `user0` to `user99`, plus these.
const NAMED_ACCOUNTS: [&str; 4] = ["alice", "Zoë Å", "a/b", "<b>&\"x"];

pub struct Cluster {
    pub dir: PathBuf,
    up: Child,
    /// `cluster.json` as it was at the start.
    pub info: Value,
}

pub fn htpasswd_line(options: &str, name: &str) -> String {
    run(Command::new("htpasswd").args(options.split(' ')).args(["-nb", name, PASSWORD]), "").ok() + "\n"
}

/// Lines with random SHA-crypt hashes, which compress worst. 9,150 of them nearly fill a Secret.
pub fn incompressible_accounts(count: usize) -> String {
    let noise = |n: usize| portcullis_pki::token::sha256_base64url(&n.to_le_bytes()).replace(['-', '_'], ".");
    (0..count).map(|n| format!("u{n}:$6${:.16}${}{}\n", noise(3 * n), noise(3 * n + 1), noise(3 * n + 2))).collect()
}

/// An empty folder that outlives the test, so that a failure's logs can be read.
pub fn scratch(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&path).ok();
    fs::create_dir_all(&path).unwrap();
    path
}

/// Two API servers and two replicas. Its thread never ends, so the cluster lasts exactly as long as this process.
pub fn shared() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
        let (started, cluster) = mpsc::channel();
        std::thread::spawn(move || {
            // A second process would otherwise empty this cluster's folder.
            let turn = super::machine::lock_file("shared");
            turn.lock().unwrap();
            started.send(Cluster::with_accounts("shared", &["--apiservers=2", "--replicas=2"])).unwrap();
            loop {
                std::thread::park();
            }
        });
        cluster.recv().expect("the shared cluster did not start")
    });
    &SHARED
}

/// A folder with etcd, kube-apiserver, `oc` and kubectl, which are fetched as `up` fetches them.
pub async fn programs(scratch_name: &str) -> String {
    let folder = scratch(scratch_name);
    portcullis_local::provide_tools(&folder).await.unwrap();
    folder.display().to_string()
}

/// A folder for a new cluster, with its ports chosen. `up` would choose at random, and could take a port that belongs to
/// another test's process which is down.
pub fn cluster_folder(name: &str) -> PathBuf {
    let mut listeners = Vec::from(["etcd", "etcd/peer", "apiservers", "issuer", "api", "gateway"].map(str::to_owned));
    for copy in 0..3 {
        listeners.push(format!("apiserver-{copy}"));
        listeners.extend(["issuer", "api", "gateway"].map(|kind| format!("server-{copy}/{kind}")));
    }
    let ports: Value = listeners.into_iter().map(|listener| (listener, lasting_port())).collect();
    let layout = json!({"format": 1, "apiservers": 1, "replicas": 1, "ports": ports});
    let dir = scratch(name);
    fs::write(dir.join("layout.json"), layout.to_string()).unwrap();
    dir
}

impl Cluster {
    pub fn with_accounts(name: &str, flags: &[&str]) -> Self {
        let dir = cluster_folder(name);
        let bcrypt = htpasswd_line("-B -C 4", "NAME");
        let names = (0..100).map(|number| format!("user{number}")).chain(NAMED_ACCOUNTS.map(str::to_owned));
        fs::write(dir.join("accounts"), names.map(|name| bcrypt.replacen("NAME", &name, 1)).collect::<String>())
            .unwrap();
        Self::start(&dir, &[&[format!("--htpasswd={}", dir.join("accounts").display()).as_str()], flags].concat())
    }

    pub fn start(dir: &Path, flags: &[&str]) -> Self {
        // Through `local exec`, it dies with this thread even if the test process is killed.
        let mut command = Command::new(PORTCULLIS);
        Self::launch(command.args(["local", "exec", "--", PORTCULLIS, "up", "--dir"]).arg(dir).args(flags), dir)
    }

    /// Returns once `up` has printed its summary.
    pub fn launch(command: &mut Command, dir: &Path) -> Self {
        let file = |name| File::create(dir.join(name)).unwrap();
        let up = command
            .env("PORTCULLIS_LOG", "debug")
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .spawn();
        let mut cluster = Self { dir: dir.to_owned(), up: up.unwrap(), info: Value::Null };
        let started = Instant::now();
        while !cluster.read("stdout").contains("Ctrl-C") {
            let is_hopeless = cluster.up.try_wait().unwrap().is_some() || started.elapsed() > START_DEADLINE;
            assert!(!is_hopeless, "up did not start:\n{}", cluster.read("stderr"));
            std::thread::sleep(Duration::from_millis(100));
        }
        cluster.info = cluster.describe();
        cluster
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        if self.up.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.up), signal).unwrap();
        }
        self.up.wait().unwrap()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap()
    }

    /// `cluster.json` as it is now.
    pub fn describe(&self) -> Value {
        serde_json::from_str(&self.read("cluster.json")).unwrap()
    }

    pub fn text(&self, field: &str) -> &str {
        self.info[field].as_str().unwrap()
    }

    pub fn process(&self, name: &str) -> Value {
        self.describe()["processes"].as_array().unwrap().iter().find(|process| process["name"] == name).unwrap().clone()
    }

    pub fn url_of(&self, process: &str) -> String {
        self.process(process)["url"].as_str().unwrap().to_owned()
    }

    /// One replica's own `issuer` or `gateway` listener, behind the balancer.
    pub fn listener(&self, replica: usize, kind: &str) -> String {
        let layout: Value = serde_json::from_str(&self.read("layout.json")).unwrap();
        format!("https://127.0.0.1:{}", layout["ports"][format!("server-{replica}/{kind}")])
    }

    pub fn signal(&self, process: &str, signal: Signal) {
        let pid = self.process(process)["pid"].as_i64().unwrap();
        kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
    }

    pub fn local(&self, action: &str, process: &str) -> Outcome {
        run(Command::new(PORTCULLIS).args(["local", action, process, "--dir"]).arg(&self.dir), "")
    }

    /// A running process's program and arguments.
    pub fn command_of(&self, process: &str) -> Vec<String> {
        let command = fs::read_to_string(format!("/proc/{}/cmdline", self.process(process)["pid"])).unwrap();
        command.split_terminator('\0').map(str::to_owned).collect()
    }

    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn memory_mib(&self, process: &str, field: &str) -> f64 {
        super::machine::memory_mib(self.process(process)["pid"].as_u64().unwrap(), field)
    }

    /// Runs one of our commands as the admin.
    pub fn portcullis(&self, line: &str) -> Outcome {
        run(Command::new(PORTCULLIS).args(line.split(' ')).env("KUBECONFIG", self.text("adminKubeconfig")), "")
    }

    pub fn wait(&self, timeout: &str) -> Outcome {
        self.portcullis(&format!("wait --timeout {timeout}"))
    }

    pub fn converge(&self) {
        self.wait("2m").ok();
    }

    /// Asserts that `wait` comes to time out, naming `cause`.
    pub async fn stalls_on(&self, cause: &str) {
        let names_it = |outcome: Outcome| {
            outcome.code == Some(1) && outcome.stderr.lines().last().is_some_and(|line| line.contains(cause))
        };
        super::eventually(cause, async || names_it(self.wait("1s"))).await;
    }

    pub fn shell(&self) -> Shell {
        Shell::new(self.text("binDir"))
    }

    pub fn admin_shell(&self) -> Shell {
        let shell = self.shell();
        fs::copy(self.text("adminKubeconfig"), shell.kubeconfig()).unwrap();
        shell
    }

    pub fn login_line(&self, arguments: &str) -> String {
        format!("oc login {} --certificate-authority='{}' {arguments}", self.text("server"), self.text("ca"))
    }

    pub fn oc_login(&self, shell: &Shell, arguments: &str) -> Outcome {
        shell.run(&self.login_line(arguments))
    }

    pub fn set_htpasswd(&self, secret: &str, file: impl AsRef<[u8]>) {
        let metadata = json!({"name": secret, "namespace": "openshift-config"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"htpasswd": STANDARD.encode(file)}});
        self.admin_shell().pipe(&secret.to_string(), "oc apply --server-side --force-conflicts -f -").ok();
    }

    /// Everything that Portcullis's own processes have logged, at the most talkative level.
    pub fn logs(&self) -> String {
        let names = self.info["processes"].as_array().unwrap().iter().map(|process| process["name"].as_str().unwrap());
        let ours = names.filter(|name| name.starts_with("server-") || *name == "operator");
        ours.map(|name| self.read(&format!("logs/{name}.log"))).chain([self.read("stderr")]).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.end(Signal::KILL);
    }
}
