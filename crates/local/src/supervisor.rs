//! Starts and stops the processes, and keeps `cluster.json` true. Nothing is restarted unasked.

use super::folder::{CLUSTER_JSON, Folder};
use super::processes::Process;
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

/// After this, a process that was asked to stop is killed.
const STOP_DEADLINE: Duration = Duration::from_secs(5);
const LOG_TAIL_LINES: usize = 5;

pub struct Supervisor {
    folder: Folder,
    processes: Vec<Process>,
    /// This program, through whose `local exec` each process is started.
    launcher: PathBuf,
    state: Mutex<State>,
    /// The latest process to exit unasked, and why.
    crash: watch::Sender<Option<String>>,
}

#[derive(Default)]
struct State {
    running: BTreeMap<String, Running>,
    /// The rest of `cluster.json`, while that file should exist.
    description: Option<Value>,
}

#[derive(Clone)]
struct Running {
    pid: u32,
    /// Signals go through the task that reaps the process, so none can reach a reused pid.
    signals: mpsc::UnboundedSender<Signal>,
}

impl Supervisor {
    pub fn new(folder: Folder, processes: Vec<Process>, launcher: PathBuf) -> Arc<Self> {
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
        // In a group of its own, it does not hear Ctrl-C, and can be stopped in order.
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).kill_on_drop(true);
        for (variable, _) in std::env::vars_os().filter(|(variable, _)| interferes(variable)) {
            command.env_remove(variable);
        }
        command.envs(process.environment.iter().copied());
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let (signals, received) = mpsc::unbounded_channel();
        self.change(|state| {
            drop(state.running.insert(name.to_owned(), Running { pid: child.id().unwrap_or_default(), signals }))
        });
        tokio::spawn(self.clone().attend(name.to_owned(), child, received));
        Ok(())
    }

    /// Returns once the process has gone.
    pub async fn stop(&self, name: &str, signal: Signal) -> Result<()> {
        self.process(name)?;
        let Some(Running { signals, .. }) = self.state().running.get(name).cloned() else { return Ok(()) };
        for signal in [signal, Signal::KILL] {
            signals.send(signal).ok();
            if tokio::time::timeout(STOP_DEADLINE, signals.closed()).await.is_ok() {
                return Ok(());
            }
        }
        bail!("{name} does not end, even when killed")
    }

    /// Stops each stage before the next, so that nothing loses what it depends on while it is finishing.
    pub async fn stop_all(&self, stages: &[Vec<String>]) {
        self.change(|state| state.description = None);
        for stage in stages {
            let outcomes = join_all(stage.iter().map(|name| self.stop(name, Signal::TERM))).await;
            outcomes.into_iter().filter_map(Result::err).for_each(|error| note(error.to_string()));
        }
    }

    pub fn publish(&self, description: Value) {
        self.change(|state| state.description = Some(description));
    }

    /// Completes when a process exits unasked, with what it last logged.
    pub async fn crash(&self) -> String {
        self.crash.subscribe().wait_for(Option::is_some).await.ok().and_then(|crash| crash.clone()).unwrap_or_default()
    }

    async fn attend(self: Arc<Self>, name: String, mut child: Child, mut signals: mpsc::UnboundedReceiver<Signal>) {
        let mut was_asked = false;
        let status = loop {
            tokio::select! {
                status = child.wait() => break status.map_or_else(|error| error.to_string(), |status| status.to_string()),
                Some(signal) = signals.recv() => if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                    was_asked = true;
                    kill_process(pid, signal).ok();
                },
            }
        };
        self.change(|state| drop(state.running.remove(&name)));
        if !was_asked {
            let log = std::fs::read_to_string(self.log_path(&name)).unwrap_or_default();
            let tail: Vec<&str> = log.lines().skip(log.lines().count().saturating_sub(LOG_TAIL_LINES)).collect();
            // During start-up, the crash ends `up` instead.
            if self.state().description.is_some() {
                note(format!("{name} exited ({status}), and stays down until `portcullis local start {name}`"));
            }
            self.crash.send_replace(Some(format!(
                "{name} exited ({status}). {} ends:\n{}",
                self.log_path(&name),
                tail.join("\n")
            )));
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let Some(Value::Object(mut description)) = state.description.clone() else {
            return self.folder.remove(CLUSTER_JSON);
        };
        let entry = |process: &Process| json!({"name": process.name, "pid": state.running.get(&process.name).map(|running| running.pid), "url": process.url});
        description.insert("processes".to_owned(), self.processes.iter().map(entry).collect());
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
fn interferes(variable: &OsStr) -> bool {
    let name = variable.to_string_lossy().to_ascii_uppercase();
    name.starts_with("ETCD_") || name.ends_with("_PROXY")
}

/// Replaces this process with `program`, set to die with its parent, so that even a killed `up` leaves nothing behind.
pub fn become_dependent(program: &OsStr, arguments: &[OsString]) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Err(std::process::Command::new(program).args(arguments).exec())
        .with_context(|| format!("cannot run {}", program.display()))
}
