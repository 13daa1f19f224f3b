//! The settings that the command line passes to both long-running processes, the replica and the operator.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Debug)]
pub struct ProcessSettings {
    /// The version that the process reports.
    pub release: String,
    pub verbosity: Verbosity,
}

/// Whether the cluster's configuration asks for more than the log level that the process started with.
#[derive(Clone, Debug, Default)]
pub struct Verbosity(Arc<AtomicBool>);

impl Verbosity {
    pub fn set_raised(&self, is_raised: bool) {
        self.0.store(is_raised, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
