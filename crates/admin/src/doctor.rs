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

const UNREADABLE: u8 = 2;
const SPINNER_INTERVAL: Duration = Duration::from_millis(200);
/// For a log file or CI, where nothing can be redrawn.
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
    pub output: ReportForm,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportForm {
    Text,
    Json,
    Html,
}

pub async fn run(options: DoctorOptions) -> ExitCode {
    ExitCode::from(match diagnose(options).await {
        Ok(Verdict::Healthy) => 0,
        Ok(Verdict::Unhealthy) => 1,
        Ok(Verdict::Unknown) => 3,
        Err(error) => {
            note(format!("error: {}", explain(error.as_ref())));
            UNREADABLE
        }
    })
}

async fn diagnose(options: DoctorOptions) -> Result<Verdict> {
    let (mut evidence, spinner) = (Evidence::default(), ProgressBar::new_spinner());
    spinner.enable_steady_tick(SPINNER_INTERVAL);
    let outcome = if options.paths.is_empty() {
        spinner.set_message("Asking the cluster");
        let config = crate::cluster::load(&options.cluster).await?;
        portcullis_doctor::read_cluster(config, &Clock::system(), &mut evidence)
            .await
            .context("cannot use the kubeconfig")
    } else {
        read_files(&options.paths, &mut evidence, &spinner)
    };
    spinner.finish_and_clear();
    outcome?;
    let report = evidence.diagnose();
    say(match options.output {
        ReportForm::Text => report.to_text(),
        ReportForm::Json => serde_json::to_string_pretty(&report)?,
        ReportForm::Html => report.to_html()?,
    });
    Ok(report.verdict)
}

/// An input that is of no use is a warning, unless all are.
fn read_files(paths: &[PathBuf], evidence: &mut Evidence, spinner: &ProgressBar) -> Result<()> {
    let (total, shown) = (Cell::new(0), Cell::new(Instant::now()));
    let progress = |bytes: u64| {
        total.set(total.get() + bytes);
        if shown.get().elapsed() > if spinner.is_hidden() { LINE_INTERVAL } else { SPINNER_INTERVAL } {
            shown.set(Instant::now());
            let message = format!("Read {}", HumanBytes(total.get()));
            if spinner.is_hidden() { note(message) } else { spinner.set_message(message) }
        }
    };
    let is_stdin = |path: &Path| path == "-";
    for path in paths.iter().filter(|path| !is_stdin(path)) {
        path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut faults = Vec::new();
    for path in paths {
        let (name, outcome) = if is_stdin(path) {
            (
                "standard input".to_owned(),
                portcullis_doctor::read_stream("stdin", std::io::stdin(), evidence, &progress),
            )
        } else {
            (path.display().to_string(), portcullis_doctor::read_path(path, evidence, &progress))
        };
        faults.extend(outcome.err().map(|error| format!("cannot read {name}: {error}")));
    }
    ensure!(faults.len() < paths.len(), faults.join("; "));
    faults.iter().for_each(|fault| evidence.note(fault));
    Ok(())
}
