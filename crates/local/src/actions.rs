//! `portcullis local`.

use crate::control::{self, Operation, ProcessOptions};
use crate::supervisor;
use anyhow::Result;
use clap::Subcommand;
use std::ffi::OsString;

#[derive(Subcommand)]
pub enum LocalAction {
    /// Start a process that is down
    Start(ProcessOptions),
    /// Stop a process gracefully
    Stop(ProcessOptions),
    /// Stop a process with SIGKILL
    Kill(ProcessOptions),
    /// Become a program that dies with its parent. Internal to `up`
    #[command(hide = true)]
    Exec {
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

pub async fn act(action: LocalAction) -> Result<()> {
    match action {
        LocalAction::Start(process) => control::send(Operation::Start, process).await,
        LocalAction::Stop(process) => control::send(Operation::Stop, process).await,
        LocalAction::Kill(process) => control::send(Operation::Kill, process).await,
        LocalAction::Exec { program, arguments } => supervisor::exec_tied_to_parent(&program, &arguments),
    }
}
