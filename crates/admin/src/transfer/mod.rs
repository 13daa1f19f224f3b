//! `portcullis export` and `import`.
//!
//! Import reads every source into one `Cargo`, plans against what the cluster holds, and only then writes.

mod backup;
mod cargo;
mod dump;
mod export;
mod history;
mod import;
mod journal;
mod last_good;
mod passwords;
mod plan;
mod removals;
mod report;
mod settings;
mod settings_plan;
#[cfg(test)]
mod tests;
mod write;

pub use export::export;
pub use import::import;
pub use last_good::restore_lost;

use crate::cluster::ClusterOptions;
use portcullis_client::terminal::Output;
use portcullis_client::terminal::note;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct ExportOptions {
    /// The file to write, or - for standard output. It holds secrets
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the summary
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(clap::Args)]
pub struct ImportOptions {
    /// A backup, the output of `oc get -o json` or `-o yaml`, or - for standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["from_kubeconfig", "from_context"])]
    files: Vec<PathBuf>,
    /// Read from the OpenShift cluster in this kubeconfig
    #[arg(long, value_name = "FILE")]
    from_kubeconfig: Option<PathBuf>,
    /// Read from the OpenShift cluster in this context
    #[arg(long, value_name = "NAME")]
    from_context: Option<String>,
    /// Report what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// On a conflict, replace what the cluster has
    #[arg(long, conflicts_with = "keep_existing")]
    overwrite: bool,
    /// On a conflict, keep what the cluster has
    #[arg(long)]
    keep_existing: bool,
    /// Also bring back what was taken away in this cluster. Repeatable, or separated by commas
    #[arg(long, value_name = "WHAT", value_enum, value_delimiter = ',')]
    revive: Vec<Revive>,
    /// Leave out invalid objects, and import the rest
    #[arg(long)]
    skip_invalid: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Revive {
    /// Removed people: their Users, Identities, accounts and memberships
    Users,
    /// The source's passwords, in place of those that differ here
    Passwords,
    /// Revoked tokens and withdrawn consents
    Tokens,
}

/// Counts, and says how far it is every few seconds.
struct Progress {
    what: String,
    count: usize,
    shown: Instant,
}

impl Progress {
    fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), count: 0, shown: Instant::now() }
    }

    fn advance(&mut self) {
        self.count += 1;
        if self.shown.elapsed() >= PROGRESS_INTERVAL {
            note(format!("... {} {}", self.count, self.what));
            self.shown = Instant::now();
        }
    }
}
