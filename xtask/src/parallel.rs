//! Runs test processes side by side, as far as the machine has CPU to spare.
//!
//! End-to-end tests often wait, so it takes several processes to keep two cores busy. But a cluster uses CPU even while
//! it is idle, so each process beyond that number makes the whole run slower. The number depends on the machine's speed.

use anyhow::{Context, Result, bail, ensure};
use std::process::Command;
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

/// Jobs of this total weight run however busy the machine is.
const MIN_WEIGHT: u8 = 2;
const MAX_WEIGHT: u8 = 4;
/// A further job starts once this many cores have been spare, on average, for `SAMPLE_PERIOD`.
const SPARE_CORES: f64 = 0.4;
const SAMPLE_PERIOD: Duration = Duration::from_secs(2);

/// The summary at the end repeats this many lines of each failed test's message.
const SUMMARY_LINES: usize = 12;

pub struct Job {
    pub name: &'static str,
    pub command: Command,
    pub weight: Weight,
}

/// How much of the CPU a job needs when it is busiest.
#[derive(Clone, Copy)]
pub enum Weight {
    /// It runs under `nice`, and so takes only what the others leave.
    Background = 0,
    Light = 1,
    /// It runs a Kubernetes node, or injects faults into three clusters.
    Heavy = 2,
}

struct Started<'scope> {
    weight: Weight,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

/// Every job is run, even after one has failed. They start in order.
pub fn run_in_parallel(jobs: Vec<Job>) -> Result<()> {
    std::thread::scope(|scope| {
        let mut started = Vec::new();
        for job in jobs {
            wait_for_room(&started, job.weight)?;
            started.push(Started { weight: job.weight, thread: scope.spawn(move || run_and_print(job)) });
        }
        let mut failures = Vec::new();
        for job in started {
            if let Err(error) = job.thread.join().ok().context("a job's thread panicked")? {
                failures.push(format!("{error:#}"));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    })
}

fn wait_for_room(started: &[Started<'_>], next: Weight) -> Result<()> {
    let running_weight =
        || -> u8 { started.iter().filter(|job| !job.thread.is_finished()).map(|job| job.weight as u8).sum() };
    while running_weight() >= MIN_WEIGHT {
        let before = spare_seconds()?;
        std::thread::sleep(SAMPLE_PERIOD);
        let spare_cores = (spare_seconds()? - before) / SAMPLE_PERIOD.as_secs_f64();
        if spare_cores >= SPARE_CORES && running_weight() + next as u8 <= MAX_WEIGHT {
            break;
        }
    }
    Ok(())
}

/// The time that the cores have spent idle or in the background since the machine started, added up.
fn spare_seconds() -> Result<f64> {
    // Linux reports CPU time in hundredths of a second.
    const TICKS_PER_SECOND: f64 = 100.0;
    let statistics = std::fs::read_to_string("/proc/stat").context("cannot read /proc/stat")?;
    let fields: Vec<&str> = statistics.split_whitespace().collect();
    let ["cpu", _user, nice, _system, idle, ..] = fields.as_slice() else { bail!("/proc/stat has no idle time") };
    Ok((nice.parse::<f64>()? + idle.parse::<f64>()?) / TICKS_PER_SECOND)
}

/// The output is printed in one piece, so that it is not mixed with another job's.
fn run_and_print(Job { name, mut command, .. }: Job) -> Result<()> {
    let started = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let printed = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    print!("==> {name} ({} s)\n{printed}", started.elapsed().as_secs());
    ensure!(output.status.success(), "the job \"{name}\" failed{}", panic_messages(&printed));
    Ok(())
}

/// A viewer of CI's logs may keep only their end, so the cause of a failure is repeated there.
fn panic_messages(printed: &str) -> String {
    let mut messages = String::new();
    for message in printed.split("\nthread '").skip(1) {
        let lines = message.lines().take_while(|line| *line != "stack backtrace:").take(SUMMARY_LINES);
        messages.push_str(&format!("\nthread '{}", lines.collect::<Vec<_>>().join("\n")));
    }
    messages
}

#[test]
fn the_summary_has_each_panics_message_and_no_backtrace() {
    let printed = "running 2 tests\n\nthread 'a' panicked at a.rs:1:1:\nfirst cause\nstack backtrace:\n   0: frame\n\
                   \nthread 'b' panicked at b.rs:2:2:\nsecond cause\n";
    let summary = "\nthread 'a' panicked at a.rs:1:1:\nfirst cause\nthread 'b' panicked at b.rs:2:2:\nsecond cause";
    assert_eq!(panic_messages(printed), summary);
}

#[test]
fn every_job_runs_and_each_failure_is_named() {
    let jobs = [("first", "false"), ("second", "true"), ("third", "false")];
    let jobs = jobs.map(|(name, program)| Job { name, command: Command::new(program), weight: Weight::Light });
    let failure = run_in_parallel(jobs.into()).unwrap_err();
    assert_eq!(failure.to_string(), "the job \"first\" failed\nthe job \"third\" failed");
}
