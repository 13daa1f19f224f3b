//! Settings of the whole process: signals, limits and logging.

use anyhow::Result;
use portcullis_api::process_settings::Verbosity;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::{Targets, dynamic_filter_fn};
use tracing_subscriber::prelude::*;

/// Returns a token that SIGINT or SIGTERM cancels.
pub fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// The usual soft limit of 1024 open files is far below the number of connections that the listeners accept.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}

/// Logs to standard error at `level`, or at every level while the cluster's settings raise `verbosity`.
pub fn start_logging(level: Level, verbosity: Verbosity) -> Result<()> {
    // Only our own events are ever logged, because libraries log headers and bodies.
    let our_crates = Targets::new().with_target("portcullis", Level::TRACE);
    let level_filter = dynamic_filter_fn(move |event, _| *event.level() <= level || verbosity.is_raised());
    let writer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    Ok(tracing_subscriber::registry().with(writer.with_filter(level_filter)).with(our_crates).try_init()?)
}
