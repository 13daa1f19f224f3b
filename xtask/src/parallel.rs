//! Runs test processes side by side, as far as the machine has CPU to spare.
//!
//! End-to-end tests often wait, so it takes several processes to keep two cores busy. But a cluster uses CPU even while
//! it is idle, so each process beyond that number makes the whole run slower. The number depends on the machine's speed.

use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::process::Command;
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

/// This many jobs run however busy the machine is.
const MIN_JOBS: usize = 2;
const MAX_JOBS: usize = 4;
/// A further job starts once this many cores have been idle, on average, for `IDLE_PERIOD`.
const IDLE_CORES: f64 = 0.4;
const IDLE_PERIOD: Duration = Duration::from_secs(4);

/// The summary at the end repeats this many lines of each failed test's message.
const SUMMARY_LINES: usize = 12;

/// Every job is run, even after one has failed. Put the one that needs the most CPU first.
pub fn run_in_parallel(jobs: Vec<(&str, Command)>) -> Result<()> {
    std::thread::scope(|scope| {
        let mut started = Vec::new();
        for (name, command) in jobs {
            wait_for_room(&started)?;
            started.push(scope.spawn(move || run_and_print(name, command)));
        }
        let mut failures = Vec::new();
        for job in started {
            if let Err(error) = job.join().ok().context("a job's thread panicked")? {
                failures.push(format!("{error:#}"));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    })
}

fn wait_for_room(started: &[ScopedJoinHandle<'_, Result<()>>]) -> Result<()> {
    while running_jobs(started) >= MIN_JOBS {
        let before = idle_seconds()?;
        std::thread::sleep(IDLE_PERIOD);
        let idle_cores = (idle_seconds()? - before) / IDLE_PERIOD.as_secs_f64();
        if idle_cores >= IDLE_CORES && running_jobs(started) < MAX_JOBS {
            break;
        }
    }
    Ok(())
}

/// The first job needs much CPU, so it counts as two.
fn running_jobs(started: &[ScopedJoinHandle<'_, Result<()>>]) -> usize {
    let unfinished = started.iter().filter(|job| !job.is_finished()).count();
    let is_first_running = started.first().is_some_and(|first| !first.is_finished());
    if is_first_running { unfinished + 1 } else { unfinished }
}

/// The time for which the cores have been idle since the machine started, added up.
fn idle_seconds() -> Result<f64> {
    let uptime = std::fs::read_to_string("/proc/uptime").context("cannot read /proc/uptime")?;
    Ok(uptime.split_whitespace().nth(1).context("/proc/uptime has no idle time")?.parse()?)
}

/// The output is printed in one piece, so that it is not mixed with another job's.
fn run_and_print(name: &str, mut command: Command) -> Result<()> {
    let started = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let heading = format!("==> {name} ({} s)\n", started.elapsed().as_secs());
    let printed = [output.stderr, output.stdout].concat();
    std::io::stdout().write_all(&[heading.as_bytes(), &printed].concat())?;
    ensure!(output.status.success(), "a test failed in {name}{}", panic_messages(&String::from_utf8_lossy(&printed)));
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
    let failure = run_in_parallel(jobs.map(|(name, program)| (name, Command::new(program))).into()).unwrap_err();
    assert_eq!(failure.to_string(), "a test failed in first\na test failed in third");
}
