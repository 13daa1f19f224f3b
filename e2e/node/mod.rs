//! A whole single-node cluster in Docker, with a real kubelet.

use crate::harness::*;
use crate::kubectl_login::terminal::with_portcullis;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;

pub struct Node {
    pub name: String,
    pub dir: PathBuf,
    pub bin: PathBuf,
    images: Vec<String>,
}

fn script(path: &str) -> Command {
    let mut command = Command::new("sh");
    command.arg(in_repository(path));
    command
}

/// Runs a shell command as root on the node that has this name.
pub fn run_on(node: &str, line: &str, input: &str) -> Outcome {
    run(Command::new("docker").args(["exec", "--interactive", node, "sh", "-ec", line]), input)
}

impl Node {
    /// Returns it with its address. `environment` is given to `cluster.sh`.
    pub async fn start(label: &str, environment: &[(&str, &str)]) -> (Self, String) {
        let bin = PathBuf::from(programs(&format!("{label}-programs")).await);
        let name = format!("portcullis-{label}-{}", std::process::id());
        let node = Self { name, dir: scratch(label), bin, images: Vec::new() };
        let programs = node.bin.join("kube-apiserver").canonicalize().unwrap().with_file_name("");
        let mut start = node.command("start");
        start.arg(programs).arg(node.bin.join("kubectl")).envs(environment.iter().copied());
        let address = run(&mut start, "").ok();
        (node, address)
    }

    /// Builds an image of Portcullis with these `NAME=VALUE` variables, and loads it onto the node.
    pub fn add_image(&mut self, version: &str, variables: &[&str]) {
        self.add_image_of(PORTCULLIS, version, variables);
    }

    pub fn add_image_of(&mut self, binary: &str, version: &str, variables: &[&str]) {
        let image = self.image(version);
        self.images.push(image.clone());
        run(script("deploy/image.sh").args([binary, &image]).args(variables), "").ok();
        self.act("load", &[&image]);
    }

    fn command(&self, action: &str) -> Command {
        let mut command = script("e2e/node/cluster.sh");
        command.args([action, &self.name]).current_dir(&self.dir);
        command
    }

    pub fn act(&self, action: &str, arguments: &[&str]) -> String {
        run(self.command(action).args(arguments), "").ok()
    }

    /// The address at which the node and its pods reach this machine.
    pub fn machine_address(&self) -> IpAddr {
        let format = "--format={{.NetworkSettings.Networks.bridge.Gateway}}";
        run(Command::new("docker").args(["inspect", format, &self.name]), "").ok().parse().unwrap()
    }

    /// Runs a script as root on the node.
    pub fn sh(&self, script: &str) -> Outcome {
        run_on(&self.name, script, "")
    }

    /// Copies a program from the `PATH`, or from this path, to `/opt/bin` on the node.
    pub fn add_program(&self, program: &str) {
        let copy = r#"docker cp --quiet --follow-link "$(command -v "$0")" "$1:/opt/bin/""#;
        run(Command::new("sh").args(["-c", copy, program, &self.name]), "").ok();
    }

    pub fn image(&self, version: &str) -> String {
        format!("portcullis.test/{}:{version}", self.name)
    }

    pub fn admin(&self) -> Shell {
        let shell = with_portcullis(Shell::new(&self.bin));
        std::fs::copy(self.dir.join("kubeconfig"), shell.kubeconfig()).unwrap();
        shell
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let state = "set +e; kubectl get pods -A -o wide; \
                         kubectl get events -A --field-selector=type=Warning,reason!=MissingClusterDNS; \
                         kubectl get portcullis; kubectl get hostedcontrolplanes -A -o jsonpath='{..status}'; \
                         tail --lines 40 /var/log/containers/*.log | cut -c -400";
            eprintln!("{}", self.sh(state).stdout);
        }
        run(&mut self.command("stop"), "");
        run(Command::new("docker").arg("rmi").args(&self.images), "");
    }
}
