//! Runs `oc`, kubectl and other programs.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use tempfile::TempDir;

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim().to_owned()
    }

    /// Asserts a failure whose output holds `text`.
    #[track_caller]
    pub fn fails_with(self, text: &str) -> Self {
        assert!(
            self.code != Some(0) && (self.stdout.contains(text) || self.stderr.contains(text)),
            "wanted {text:?} in {self:#?}"
        );
        self
    }
}

pub fn run(command: &mut Command, input: &str) -> Outcome {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child =
        child.unwrap_or_else(|error| panic!("{command:?}: {error}; `cargo xtask test` installs what tests need"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// One person's terminal, with a home folder and a kubeconfig of its own.
pub struct Shell {
    pub home: TempDir,
    bin: PathBuf,
}

impl Shell {
    pub fn new(bin: impl Into<PathBuf>) -> Self {
        Self { home: tempfile::tempdir().unwrap(), bin: bin.into() }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.home.path().join("kubeconfig")
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        let path = format!("{}:{}:/usr/bin:/bin", self.home.path().display(), self.bin.display());
        command
            .args(["-c", line])
            .env_clear()
            // Go's collector would otherwise take a quarter of each short run of `oc` or kubectl.
            .env("GOGC", "400")
            .env("PATH", path)
            .env("HOME", self.home.path())
            .env("KUBECONFIG", self.kubeconfig());
        command.current_dir(self.home.path());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.pipe("", line)
    }

    pub fn pipe(&self, input: &str, line: &str) -> Outcome {
        run(&mut self.command(line), input)
    }
}
