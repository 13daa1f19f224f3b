//! A command on a real pseudo-terminal, from util-linux's `script`.

use crate::harness::{Backoff, PATIENCE, PORTCULLIS, Shell, eventually};
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Stdio};

pub fn with_portcullis(shell: Shell) -> Shell {
    std::os::unix::fs::symlink(PORTCULLIS, shell.home.path().join("portcullis")).unwrap();
    shell
}

pub struct Terminal {
    script: Child,
    home: PathBuf,
}

impl Terminal {
    pub fn start(shell: &Shell, line: &str) -> Self {
        let home = shell.home.path().to_owned();
        let mut command = shell.command(r#"exec script --quiet --return --command "tty > tty; $LINE" /dev/null"#);
        command.env("LINE", line).stdin(Stdio::piped()).stdout(File::create(home.join("screen")).unwrap());
        Self { script: command.spawn().unwrap(), home }
    }

    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home.join("screen")).unwrap()).replace('\r', "")
    }

    /// The word that follows `text`, once that has been shown.
    pub async fn shows(&self, text: &str) -> String {
        let mut backoff = Backoff::for_seconds(PATIENCE);
        loop {
            let screen = self.screen();
            if let Some((_, rest)) = screen.split_once(text) {
                return rest.split_whitespace().next().unwrap_or_default().to_owned();
            }
            assert!(backoff.pause().await, "wanted {text:?} in:\n{screen}");
        }
    }

    pub async fn answer(&mut self, prompt: &str, text: &str) {
        self.shows(prompt).await;
        writeln!(self.script.stdin.as_ref().unwrap(), "{text}").unwrap();
    }

    /// Echo goes off an instant after the prompt is shown, sooner than a person could type.
    pub async fn answer_in_secret(&mut self, prompt: &str, text: &str) {
        self.shows(prompt).await;
        let device = fs::read_to_string(self.home.join("tty")).unwrap();
        let settings = || std::process::Command::new("stty").args(["-F", device.trim()]).output().unwrap().stdout;
        eventually("echo is off", async || String::from_utf8_lossy(&settings()).contains("-echo")).await;
        self.answer(prompt, text).await;
    }

    /// Asserts the exit code, and returns all that was shown.
    pub async fn finish(mut self, code: i32) -> String {
        let mut backoff = Backoff::for_seconds(PATIENCE);
        while self.script.try_wait().unwrap().is_none() {
            assert!(backoff.pause().await, "it does not end:\n{}", self.screen());
        }
        assert_eq!(self.script.wait().unwrap().code(), Some(code), "{}", self.screen());
        self.screen()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.script.kill().ok();
        self.script.wait().ok();
    }
}
