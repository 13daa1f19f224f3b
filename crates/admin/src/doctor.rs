//! `portcullis doctor`.

use crate::cluster::ClusterOptions;
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use indicatif::{HumanBytes, ProgressBar};
use portcullis_client::terminal::{note, say};
use portcullis_clock::Clock;
use portcullis_doctor::{Evidence, Verdict};
use portcullis_pki::explain;
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const EXIT_HEALTHY: u8 = 0;
const EXIT_UNHEALTHY: u8 = 1;
const EXIT_UNREADABLE: u8 = 2;
const EXIT_UNKNOWN: u8 = 3;
const SPINNER_INTERVAL: Duration = Duration::from_millis(200);
/// In a log file or in CI nothing can be redrawn, so progress is printed as whole lines, and less often.
const LINE_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct DoctorOptions {
    /// A must-gather, inspection or Insights archive, a file of pasted output, or - for standard input [default: ask the cluster]
    #[arg(value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: ReportFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Html,
}

pub async fn run(options: DoctorOptions, clock: &Clock) -> ExitCode {
    ExitCode::from(match diagnose(options, clock).await {
        Ok(Verdict::Healthy) => EXIT_HEALTHY,
        Ok(Verdict::Unhealthy) => EXIT_UNHEALTHY,
        Ok(Verdict::Unknown) => EXIT_UNKNOWN,
        Err(error) => {
            note(format!("error: {}", explain(error.as_ref())));
            EXIT_UNREADABLE
        }
    })
}

async fn diagnose(options: DoctorOptions, clock: &Clock) -> Result<Verdict> {
    let mut evidence = Evidence::default();
    let spinner = ProgressBar::new_spinner();
    spinner.enable_steady_tick(SPINNER_INTERVAL);
    let outcome = if options.paths.is_empty() {
        spinner.set_message("Asking the cluster");
        let config = crate::cluster::load(&options.cluster).await?;
        portcullis_doctor::read_cluster(config, clock, &mut evidence).await.context("cannot use the kubeconfig")
    } else {
        read_files(&options.paths, &mut evidence, &spinner)
    };
    spinner.finish_and_clear();
    outcome?;
    let report = evidence.diagnose();
    say(match options.output {
        ReportFormat::Text => report.to_text(),
        ReportFormat::Json => serde_json::to_string_pretty(&report)?,
        ReportFormat::Html => report.to_html()?,
    });
    Ok(report.verdict)
}

/// An input that cannot be read is only noted in the report, unless no input can be read.
fn read_files(paths: &[PathBuf], evidence: &mut Evidence, spinner: &ProgressBar) -> Result<()> {
    let total = Cell::new(0);
    let last_shown = Cell::new(Instant::now());
    let interval = if spinner.is_hidden() { LINE_INTERVAL } else { SPINNER_INTERVAL };
    let progress = |bytes: u64| {
        total.set(total.get() + bytes);
        if last_shown.get().elapsed() > interval {
            last_shown.set(Instant::now());
            let message = format!("Read {}", HumanBytes(total.get()));
            if spinner.is_hidden() { note(message) } else { spinner.set_message(message) }
        }
    };
    let is_stdin = |path: &Path| path == "-";
    for path in paths.iter().filter(|path| !is_stdin(path)) {
        path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut errors = Vec::new();
    for path in paths {
        if is_stdin(path) {
            if let Err(error) = portcullis_doctor::read_stream("stdin", std::io::stdin(), evidence, &progress) {
                errors.push(format!("cannot read standard input: {error}"));
            }
        } else if let Err(error) = portcullis_doctor::read_path(path, evidence, &progress) {
            errors.push(format!("cannot read {}: {error}", path.display()));
        }
    }
    ensure!(errors.len() < paths.len(), errors.join("; "));
    for error in &errors {
        evidence.note(error);
    }
    Ok(())
}
