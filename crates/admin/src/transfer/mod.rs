//! `portcullis export` and `portcullis import`, and the `takeover` from OpenShift's built-in server.
//!
//! Two sorts of thing are transferred. Records are Users with their state, Identities, Groups, grants, clients, consents,
//! tokens and the history. Settings are `OAuth/cluster`, parts of `Portcullis/cluster`, the Secrets and ConfigMaps that
//! those name, and the sealing key.
//!
//! An import reads all its input into one `Source`, plans against what the cluster holds, and only then writes. In its
//! code and its messages, "here" means the cluster that is imported into. What it may restore is decided without I/O,
//! in `history`, `passwords` and `record_plan`. Who must not come back is decided by the identity core.

mod backup;
mod export;
mod gather;
mod history;
mod import;
mod journal_secret;
mod last_good;
mod passwords;
mod progress;
mod read;
mod record_plan;
mod removals;
mod report;
mod sealing;
mod settings;
mod settings_plan;
mod source;
#[cfg(test)]
mod state_tests;
mod takeover;
#[cfg(test)]
mod tests;
mod write;

pub use export::{ExportOptions, export};
pub use import::{ImportOptions, import};
pub(crate) use last_good::restore_lost;
pub(crate) use takeover::HandBack;
pub use takeover::Takeover;
