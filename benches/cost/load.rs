//! Closed-loop load, and what it costs each process.

use crate::harness::machine::cpu_ms;
use futures::future::join_all;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

pub const WORKERS: usize = 16;
const LENGTH: Duration = Duration::from_secs(6);

pub type Processes = BTreeMap<String, u64>;

pub struct Run {
    per_second: f64,
    pub cpu_ms: BTreeMap<String, f64>,
}

impl Run {
    pub fn total(&self) -> f64 {
        self.cpu_ms.values().sum()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.cpu_ms.iter().map(|(name, ms)| format!("{name} {ms:.3}")).collect();
        write!(formatter, "{:.0} a second, {:.3} ms of CPU ({})", self.per_second, self.total(), parts.join(", "))
    }
}

/// By CPU.
pub fn median(mut runs: Vec<Run>) -> Run {
    runs.sort_by(|one, other| one.total().total_cmp(&other.total()));
    runs.swap_remove(runs.len() / 2)
}

/// Does `work(0)`, `work(1)` and so on, for as long as `goes_on`. Returns how many.
pub async fn each(goes_on: impl Fn(usize) -> bool, work: impl AsyncFn(usize)) -> usize {
    let next = Cell::new(0);
    let worker = async |_| {
        while goes_on(next.get()) {
            work(next.replace(next.get() + 1)).await;
        }
    };
    join_all((0..WORKERS).map(worker)).await;
    next.get()
}

/// Background work is counted too.
pub async fn sustain(processes: &Processes, work: impl AsyncFn(usize)) -> Run {
    each(|number| number < 2 * WORKERS, &work).await;
    let (before, started): (Vec<_>, _) = (processes.values().map(|&pid| cpu_ms(pid)).collect(), Instant::now());
    let count = each(|_| started.elapsed() < LENGTH, &work).await as f64;
    let spent =
        processes.iter().zip(before).map(|((name, &pid), before)| (name.clone(), (cpu_ms(pid) - before) / count));
    Run { per_second: count / started.elapsed().as_secs_f64(), cpu_ms: spent.collect() }
}
