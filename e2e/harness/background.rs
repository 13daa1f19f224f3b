//! What runs beside a test.

use super::{PORTCULLIS, Shell};
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

/// A process that ends when this is dropped, or with the thread that started it.
pub struct Daemon {
    pub child: Child,
    log: PathBuf,
}

impl Daemon {
    /// Runs in `dir`, and logs to `dir/NAME.log`.
    pub fn start(dir: &Path, name: &str, command: &[impl AsRef<OsStr>]) -> Self {
        let log = dir.join(format!("{name}.log"));
        let file = File::create(&log).unwrap();
        let mut launcher = Command::new(PORTCULLIS);
        launcher.args(["local", "exec", "--"]).args(command).current_dir(dir).stdin(Stdio::null());
        Self { child: launcher.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Someone who logs in, uses the token and logs out, over and over.
pub struct LoginLoop {
    is_wanted: Arc<AtomicBool>,
    thread: Option<JoinHandle<usize>>,
}

impl LoginLoop {
    pub fn start(shell: Shell, login: String) -> Self {
        let is_wanted = Arc::new(AtomicBool::new(true));
        let goes_on = is_wanted.clone();
        let thread = std::thread::spawn(move || {
            let rounds = std::iter::repeat_with(|| shell.run(&format!("{login} && oc whoami && oc logout")).ok());
            rounds.take_while(|_| goes_on.load(Ordering::Relaxed)).count() + 1
        });
        Self { is_wanted, thread: Some(thread) }
    }

    /// Asserts that none failed, and returns how many there were.
    pub fn finish(mut self) -> usize {
        self.is_wanted.store(false, Ordering::Relaxed);
        self.thread.take().unwrap().join().expect("a login failed")
    }
}

impl Drop for LoginLoop {
    fn drop(&mut self) {
        self.is_wanted.store(false, Ordering::Relaxed);
    }
}
