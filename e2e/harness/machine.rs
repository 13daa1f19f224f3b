//! Files, ports and processes of the machine that the tests run on.

use rustix::process::{Resource, Rlimit, getrlimit, getuid, setrlimit};
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A file that every test process on this machine opens under this name. It is not locked yet.
pub fn lock_file(name: &str) -> File {
    File::create(std::env::temp_dir().join(format!("portcullis-tests-{}-{name}.lock", getuid().as_raw()))).unwrap()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// For a server that leaves it unbound for long, as while it restarts: below the ports of `up` and of outgoing connections.
pub fn lasting_port() -> u16 {
    const BLOCK_SIZE: u16 = 400;
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    // Tests run in several processes at once, so each takes a block of ports for itself.
    static BLOCK: LazyLock<(u16, File)> = LazyLock::new(|| {
        let mut blocks = (0..12).map(|number| (number, lock_file(&format!("ports-{number}"))));
        blocks.find(|(_, file)| file.try_lock().is_ok()).unwrap()
    });
    let first = 10_000 + BLOCK.0 * BLOCK_SIZE;
    let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed) % BLOCK_SIZE);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub fn allow_many_sockets() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

/// `field` is `VmRSS` for the present, or `VmHWM` for the peak.
#[allow(dead_code, reason = "the benchmarks use it")]
pub fn memory_mib(pid: u64, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

#[allow(dead_code, reason = "the benchmarks use it")]
pub fn cpu_ms(pid: u64) -> f64 {
    // Linux reports CPU time in hundredths of a second.
    const MS_PER_TICK: f64 = 10.0;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    MS_PER_TICK * user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
}
