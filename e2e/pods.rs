//! Logs, exec and port-forward through the gateway, to a pod on a real kubelet.

use crate::harness::*;
use serde_json::json;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

struct Node {
    name: String,
}

impl Node {
    fn start(cluster: &Cluster) -> Self {
        let kubelet =
            Path::new(cluster.text("binDir")).join("kube-apiserver").canonicalize().unwrap().with_file_name("kubelet");
        assert!(kubelet.exists(), "{} is missing; conda-forge's kubernetes-server brings it", kubelet.display());
        let (folder, node) = (scratch("node"), Self { name: format!("portcullis-test-{}", std::process::id()) });
        fs::copy(cluster.text("adminKubeconfig"), folder.join("kubeconfig")).unwrap();
        let port = free_port();
        let script = in_repository("e2e/node/start.sh").canonicalize().unwrap();
        run(Command::new("sh").arg(script).arg(&node.name).arg(kubelet).arg(port.to_string()).current_dir(folder), "")
            .ok();
        node
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", run(Command::new("docker").args(["logs", "--tail=30", &self.name]), "").stderr);
        }
        run(Command::new("docker").args(["rm", "--force", &self.name]), "");
        run(Command::new("docker").args(["rmi", &self.name]), "");
    }
}

/// A command that runs until it is cut off.
struct Session<'a> {
    shell: &'a Shell,
    name: String,
    child: Child,
}

impl<'a> Session<'a> {
    fn start(shell: &'a Shell, name: &str, line: &str) -> Self {
        let child = shell.command(&format!("exec env {line} > {name} 2>&1")).stdin(Stdio::piped()).spawn().unwrap();
        Self { shell, name: name.to_owned(), child }
    }

    async fn prints(&self, text: &str) -> String {
        let output = || fs::read_to_string(self.shell.home.path().join(&self.name)).unwrap_or_default();
        eventually(&format!("{} prints {text}", self.name), async || output().contains(text)).await;
        output()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[tokio::test]
async fn logs_exec_and_port_forward_work_over_websocket_and_spdy_until_logout() {
    let cluster = shared();
    let node = Node::start(cluster);
    let container = json!({"name": "main", "image": format!("portcullis.test/pod:{}", node.name), "imagePullPolicy": "Never",
        "command": ["/bin/sh", "-c", "echo started; exec sleep 600"]});
    let spec = json!({"nodeName": "localhost", "hostNetwork": true, "dnsPolicy": "Default", "enableServiceLinks": false, "containers": [container]});
    let pods = "/api/v1/namespaces/default/pods";
    cluster.post(pods, &json!({"metadata": {"name": "real"}, "spec": spec})).await.expect(201);
    let is_running = async || cluster.get(&format!("{pods}/real")).await.expect(200)["status"]["phase"] == "Running";
    within(START_PATIENCE, "the pod runs", is_running).await;
    eventually("the node registers", async || cluster.get("/api/v1/nodes/localhost").await.status == 200).await;

    cluster.make_admin("user63").await;
    let shell = cluster.shell();
    cluster.oc_login(&shell, &format!("-u user63 -p {PASSWORD}")).ok();
    let mut sessions = vec![Session::start(&shell, "logs", "oc logs --follow real")];
    sessions[0].prints("started").await;
    for (protocol, method) in [("websocket", "GET"), ("spdy", "POST")] {
        let choice = ["REMOTE_COMMAND", "PORT_FORWARD"]
            .map(|use_| format!("KUBECTL_{use_}_WEBSOCKETS={}", protocol == "websocket"))
            .join(" ");
        let mut exec =
            Session::start(&shell, &format!("exec-{protocol}"), &format!("{choice} oc -v=6 exec -i real -- cat"));
        exec.child.stdin.as_mut().unwrap().write_all(b"there and back\n").unwrap();
        let output = exec.prints("there and back").await;
        assert!(
            output.lines().any(|line| line.contains("/exec?") && line.contains(method) && line.contains("101")),
            "{output}"
        );

        // The pod shares this machine's network, so the issuer's port is one that it can reach.
        let target = cluster.text("issuer").rsplit(':').next().unwrap();
        let forward = Session::start(
            &shell,
            &format!("forward-{protocol}"),
            &format!("{choice} oc port-forward --address=127.0.0.1 real :{target}"),
        );
        let address = forward
            .prints(" -> ")
            .await
            .split_once("Forwarding from ")
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap()
            .to_owned();
        cluster.anonymous().get(format!("https://{address}/livez")).answer().await.expect(200);
        sessions.extend([exec, forward]);
    }

    assert!(sessions.iter_mut().all(|session| session.child.try_wait().unwrap().is_none()));
    shell.run("oc logout").ok();
    for session in &mut sessions {
        within(5, &format!("{} ends", session.name), async || session.child.try_wait().unwrap().is_some()).await;
    }
}
