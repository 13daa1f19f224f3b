//! The commands of `portcullis hosted` that an admin runs once, as opposed to its operator.

mod kubeconfigs;
mod rotate_ca;

pub use kubeconfigs::{KubeconfigsOptions, issue_kubeconfigs};
pub use rotate_ca::{RotateOptions, rotate_ca};
