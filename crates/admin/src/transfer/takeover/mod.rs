//! Moves users, groups, clients and tokens from OpenShift's built-in server at `install`, and back at `uninstall`.
//!
//! At any moment the data of only one side counts, and the `marker` says whose. The other side's is a copy, which is
//! made equal to it before the marker changes. The side that is copied is read-only by then, so no change is missed.
//! Every step may be repeated, and so an interrupted command goes on when it is run again.
//!
//! What to write is decided without I/O, in `copy_plan` and `hand_back_plan`.

mod built_in;
mod copy;
mod copy_plan;
mod freeze;
mod hand_back;
mod hand_back_plan;
mod kubeadmin;
mod losses;
mod marker;
#[cfg(test)]
mod tests;

pub use copy::Takeover;
pub(crate) use hand_back::HandBack;
pub(super) use marker::is_handed_back;

const CONCURRENT_WRITES: usize = 8;
