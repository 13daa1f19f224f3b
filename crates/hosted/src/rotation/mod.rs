//! Rotates certificate authorities without an outage. It has three steps: trust both the old and the new authority,
//! reissue every certificate, and drop the old authority. Each step is confirmed at the servers before the next begins.
//!
//! `run` drives the steps, and keeps its place in a `record`. Again and again it reads an `inventory` of the namespace,
//! and has `plan` work out what is left to write. So a run that resumes after a kill needs no code of its own.

mod inventory;
mod plan;
mod record;
mod rewrite;
mod run;
mod verify;

pub use record::{Ca, Step};
pub use run::{Progress, RotationOptions, rotate};
