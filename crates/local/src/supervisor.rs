//! Starts and stops the processes, and keeps `cluster.json` up to date. A process that exits is not restarted.

use crate::folder::{CLUSTER_JSON, ClusterFolder};
use crate::processes::Process;
use anyhow::{Context, Result, bail};
use futures::future::join_all;
use portcullis_client::terminal::note;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::OpenOptions;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};

/// A process that has not stopped this long after it was asked to is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const LOG_TAIL_LINES: usize = 5;

pub struct Supervisor {
    folder: ClusterFolder,
    processes: Vec<Process>,
    /// The path of this program. Every process is started through its `local exec`.
    launcher: PathBuf,
    state: Mutex<State>,
    /// A message about the last process that exited without being asked to.
    crash: watch::Sender<Option<String>>,
}

#[derive(Default)]
struct State {
    running: BTreeMap<String, Running>,
    /// Everything in `cluster.json` except the processes. While this is `None`, the file does not exist.
    description: Option<Value>,
}

#[derive(Clone)]
struct Running {
    pid: u32,
    /// Signals go through the task that reaps the process, so none can reach a reused pid.
    signals: mpsc::UnboundedSender<Signal>,
}

impl Supervisor {
    pub fn new(folder: ClusterFolder, processes: Vec<Process>, launcher: PathBuf) -> Arc<Self> {
        Arc::new(Self { folder, processes, launcher, state: Mutex::default(), crash: watch::Sender::new(None) })
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.state().running.contains_key(name)
    }

    /// Does nothing to a process that is already running.
    pub fn start(self: &Arc<Self>, name: &str) -> Result<()> {
        let process = self.process(name)?;
        if self.is_running(name) {
            return Ok(());
        }
        let log =
            OpenOptions::new().create(true).append(true).open(self.log_path(name)).context("cannot open its log")?;
        let mut command = Command::new(&self.launcher);
        command
            .args(["local", "exec", "--"])
            .arg(&process.program)
            .args(&process.arguments)
            .current_dir(self.folder.root());
        // In a process group of its own it does not get Ctrl-C, so the processes can be stopped in order.
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).kill_on_drop(true);
        for (variable, _) in std::env::vars_os().filter(|(variable, _)| must_not_be_inherited(variable)) {
            command.env_remove(variable);
        }
        command.envs(process.environment.iter().copied());
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let (signals, received) = mpsc::unbounded_channel();
        let running = Running { pid: child.id().unwrap_or_default(), signals };
        self.update(|state| {
            state.running.insert(name.to_owned(), running);
        });
        tokio::spawn(self.clone().watch_child(name.to_owned(), child, received));
        Ok(())
    }

    /// Returns once the process has gone.
    pub async fn stop(&self, name: &str, signal: Signal) -> Result<()> {
        self.process(name)?;
        let Some(Running { signals, .. }) = self.state().running.get(name).cloned() else { return Ok(()) };
        for signal in [signal, Signal::KILL] {
            signals.send(signal).ok();
            if tokio::time::timeout(STOP_TIMEOUT, signals.closed()).await.is_ok() {
                return Ok(());
            }
        }
        bail!("{name} does not end, even when killed")
    }

    /// Stops each stage before the next, so that nothing loses what it depends on while it is finishing.
    pub async fn stop_all(&self, stages: &[Vec<String>]) {
        self.update(|state| state.description = None);
        for stage in stages {
            for result in join_all(stage.iter().map(|name| self.stop(name, Signal::TERM))).await {
                if let Err(error) = result {
                    note(error.to_string());
                }
            }
        }
    }

    /// Writes `cluster.json`, which is `description` with the list of processes added.
    pub fn publish(&self, description: Value) {
        self.update(|state| state.description = Some(description));
    }

    /// Waits until a process exits without being asked to, and returns a message with the end of its log.
    pub async fn crash(&self) -> String {
        let mut crashes = self.crash.subscribe();
        let Ok(message) = crashes.wait_for(Option::is_some).await else { return String::new() };
        message.clone().unwrap_or_default()
    }

    /// Passes signals on to a child until it exits.
    async fn watch_child(
        self: Arc<Self>,
        name: String,
        mut child: Child,
        mut signals: mpsc::UnboundedReceiver<Signal>,
    ) {
        let mut was_asked_to_stop = false;
        let result = loop {
            tokio::select! {
                result = child.wait() => break result,
                Some(signal) = signals.recv() => {
                    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                        was_asked_to_stop = true;
                        kill_process(pid, signal).ok();
                    }
                }
            }
        };
        self.update(|state| {
            state.running.remove(&name);
        });
        if !was_asked_to_stop {
            let status = result.map_or_else(|error| error.to_string(), |status| status.to_string());
            self.report_crash(&name, &status);
        }
    }

    fn report_crash(&self, name: &str, status: &str) {
        // Until the cluster is published, a crash ends `up`, which prints the longer message.
        if self.state().description.is_some() {
            note(format!("{name} exited ({status}), and stays down until `portcullis local start {name}`"));
        }
        let path = self.log_path(name);
        let log = std::fs::read_to_string(&path).unwrap_or_default();
        let tail: Vec<&str> = log.lines().skip(log.lines().count().saturating_sub(LOG_TAIL_LINES)).collect();
        self.crash.send_replace(Some(format!("{name} exited ({status}). {path} ends:\n{}", tail.join("\n"))));
    }

    /// Changes the state, and rewrites or removes `cluster.json` to match.
    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let Some(Value::Object(mut description)) = state.description.clone() else {
            self.folder.remove(CLUSTER_JSON);
            return;
        };
        let mut processes = Vec::new();
        for Process { name, url, .. } in &self.processes {
            let pid = state.running.get(name).map(|running| running.pid);
            processes.push(json!({"name": name, "pid": pid, "url": url}));
        }
        description.insert("processes".to_owned(), processes.into());
        if let Err(error) = self.folder.write_json(CLUSTER_JSON, &description) {
            note(format!("{error:#}"));
        }
    }

    fn process(&self, name: &str) -> Result<&Process> {
        let known = || self.processes.iter().map(|process| process.name.as_str()).collect::<Vec<_>>().join(", ");
        self.processes
            .iter()
            .find(|process| process.name == name)
            .with_context(|| format!("there is no process {name:?}; there are {}", known()))
    }

    fn log_path(&self, name: &str) -> String {
        self.folder.path(&format!("logs/{name}.log"))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// etcd refuses to start when a variable repeats a flag, and nothing here should go through a proxy.
fn must_not_be_inherited(variable: &OsStr) -> bool {
    let name = variable.to_string_lossy().to_ascii_uppercase();
    name.starts_with("ETCD_") || name.ends_with("_PROXY")
}

/// Replaces this process with `program`, set to die with its parent, so that even a killed `up` leaves nothing behind.
pub fn exec_tied_to_parent(program: &OsStr, arguments: &[OsString]) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let error = std::process::Command::new(program).args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", program.display()))
}
