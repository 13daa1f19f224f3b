//! `portcullis access`. The replicas hold the rules, and check the caller's rights. The modules here ask, and print.

mod command;
mod grants;
mod list;
mod review;

pub use command::{AccessOptions, run};
