//! Closed-loop load, and what it costs each process.

use crate::harness::machine::cpu_ms;
use futures::future::join_all;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

pub const WORKERS: usize = 16;
const SLOW_WORKERS: usize = 8;
const SLOW_PAUSE: Duration = Duration::from_millis(1);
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

/// Returns the run whose CPU time is the median.
pub fn median(mut runs: Vec<Run>) -> Run {
    runs.sort_by(|one, other| one.total().total_cmp(&other.total()));
    runs.swap_remove(runs.len() / 2)
}

/// Does `work(0)`, `work(1)` and so on, for as long as `goes_on`. Returns how many.
pub async fn each(goes_on: impl Fn(usize) -> bool, work: impl AsyncFn(usize)) -> usize {
    each_with(WORKERS, goes_on, work).await
}

async fn each_with(workers: usize, goes_on: impl Fn(usize) -> bool, work: impl AsyncFn(usize)) -> usize {
    let next = Cell::new(0);
    let worker = async |_| {
        while goes_on(next.get()) {
            work(next.replace(next.get() + 1)).await;
        }
    };
    join_all((0..workers).map(worker)).await;
    next.get()
}

#[derive(Clone, Copy)]
pub enum Pace {
    Saturated,
    /// Each request finds the server idle, and so pays for waking it.
    Slow,
}

/// Background work is counted too.
pub async fn sustain(processes: &Processes, pace: Pace, work: impl AsyncFn(usize)) -> Run {
    each(|number| number < 2 * WORKERS, &work).await;
    let before: Vec<_> = processes.values().map(|&pid| cpu_ms(pid)).collect();
    let started = Instant::now();
    let goes_on = |_| started.elapsed() < LENGTH;
    let count = match pace {
        Pace::Saturated => each(goes_on, &work).await,
        Pace::Slow => {
            let work_and_pause = async |number| {
                work(number).await;
                tokio::time::sleep(SLOW_PAUSE).await;
            };
            each_with(SLOW_WORKERS, goes_on, work_and_pause).await
        }
    } as f64;
    let spent =
        processes.iter().zip(before).map(|((name, &pid), before)| (name.clone(), (cpu_ms(pid) - before) / count));
    Run { per_second: count / started.elapsed().as_secs_f64(), cpu_ms: spent.collect() }
}
