//! Doctor's speed and size on a made-up must-gather of 1 GB, and on one ten times as large. Run it with
//! `cargo xtask bench`; it exits 1 if a target is missed. It needs 3 GB of disk, and GNU time and gzip.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, reason = "as in tests")]

mod targets;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

const PORTCULLIS: &str = env!("CARGO_BIN_EXE_portcullis");
const RUNS: usize = 3;
/// A quarter of the logs are in namespaces that doctor must read.
const NAMESPACES: [&str; 5] = ["authentication", "authentication-operator", "etcd", "ingress", "console"];
const OTHER_NAMESPACES: usize = 15;
const PODS: usize = 6;
const LOG_BYTES: usize = 8_000_000;

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("doctor-bench");
    fs::remove_dir_all(&root).ok();
    let (small, large) = (root.join("small"), root.join("large"));
    let files = write_dump(&small);
    // Links make it ten times as large without ten times the disk.
    for (copy, file) in (0..10).flat_map(|copy| files.iter().map(move |file| (copy, file))) {
        let target = large.join(format!("image-{copy}")).join(file.strip_prefix(&small).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::hard_link(file, target).unwrap();
    }
    let archive = root.join("small.tar.gz");
    assert!(
        Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&root).arg("small").status().unwrap().success()
    );
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    println!(
        "{:.2} GB in {} files; {} MB as tar.gz",
        bytes as f64 / 1e9,
        files.len(),
        archive.metadata().unwrap().len() / 1_000_000
    );

    let (gunzip, _) = measure("gzip", "-dc", &archive, 0);
    let [folder, packed, tenfold] = [&small, &archive, &large].map(|input| measure(PORTCULLIS, "doctor", input, 1));
    let rows = [
        ("As a folder, s", folder.0, 3.0),
        ("As a folder, MiB", folder.1, 100.0),
        ("As tar.gz, s", packed.0, 1.5 * gunzip),
        ("As tar.gz, MiB", packed.1, 100.0),
        ("Ten times the folder, s", tenfold.0, 10.0 * folder.0),
        ("Ten times the folder, MiB", tenfold.1, 1.1 * folder.1),
    ];
    println!("gzip -dc takes {gunzip:.2} s");
    fs::remove_dir_all(&root).unwrap();
    targets::judge(&rows)
}

/// The median of seconds, and the peak of resident MiB.
fn measure(program: &str, verb: &str, input: &Path, code: i32) -> (f64, f64) {
    let mut runs = [(0.0, 0.0); RUNS].map(|_| {
        let output = Command::new("time")
            .args(["-f", "%e %M", program, verb])
            .arg(input)
            .stdout(Stdio::null())
            .output()
            .unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{errors}");
        let (seconds, kib) = errors.lines().last().unwrap().split_once(' ').unwrap();
        (seconds.parse::<f64>().unwrap(), kib.parse::<f64>().unwrap() / 1024.0)
    });
    runs.sort_by(|one, other| one.0.total_cmp(&other.0));
    (runs[RUNS / 2].0, runs.iter().map(|run| run.1).fold(0.0, f64::max))
}

fn write_dump(root: &Path) -> Vec<PathBuf> {
    let (mut random, mut files) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut write = |path: String, text: &str| {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        files.push(path);
    };
    let operator = "kind: ClusterOperator\nmetadata:\n  name: authentication\nstatus:\n  conditions:\n  - message: need at least 3 kube-apiservers, got 2\n    \
                    status: \"False\"\n    type: Available\n  - status: \"True\"\n    type: Degraded\n";
    write("cluster-scoped-resources/config.openshift.io/clusteroperators/authentication.yaml".to_owned(), operator);
    let others = (0..OTHER_NAMESPACES).map(|number| format!("other-{number}"));
    for namespace in NAMESPACES.map(str::to_owned).into_iter().chain(others) {
        write(format!("namespaces/openshift-{namespace}/core/events.yaml"), &events(&namespace, &mut random));
        for pod in 0..PODS {
            write(format!("namespaces/openshift-{namespace}/pods/p{pod}/c/c/logs/current.log"), &log(&mut random));
        }
    }
    files
}

/// One line in twenty is a network error, which doctor must look at closely.
fn log(random: &mut fastrand::Rng) -> String {
    let mut text = String::new();
    while text.len() < LOG_BYTES {
        let second = text.len() * 3600 / LOG_BYTES;
        let time = format!("10:{:02}:{:02}.{:06}", second / 60, second % 60, random.u32(..1_000_000));
        let message = match random.u8(..20) {
            0 => format!(
                "Get \"https://172.30.0.1:443/api/v1/namespaces?rv={}\": dial tcp 172.30.0.1:443: connect: connection refused",
                random.u32(..)
            ),
            _ => format!(
                "\"HTTP\" verb=\"GET\" URI=\"/apis/apps/v1/deployments\" latency=\"{}ms\" audit-ID=\"{:x}\" resp=200",
                random.u8(..),
                random.u64(..)
            ),
        };
        writeln!(text, "2031-05-06T{time}Z I0506 {time}       1 server.go:{}] {message}", random.u8(..)).unwrap();
    }
    text
}

fn events(namespace: &str, random: &mut fastrand::Rng) -> String {
    let event = |number: usize| {
        format!(
            "- apiVersion: v1\n  count: 1\n  involvedObject:\n    kind: Pod\n    name: p{number}\n  kind: Event\n  lastTimestamp: \"2031-05-06T10:00:00Z\"\n  \
             message: Container image \"registry.example/release@sha256:{:032x}\"\n    already present on machine\n  metadata:\n    managedFields:\n{}    \
             name: e{number}\n    namespace: openshift-{namespace}\n  reason: Pulled\n  type: Normal\n",
            random.u128(..),
            "    - fieldsV1:\n        f:count: {}\n        f:message: {}\n      manager: kubelet\n".repeat(8),
        )
    };
    format!("apiVersion: v1\nitems:\n{}kind: EventList\n", (0..2200).map(event).collect::<String>())
}
