//! The local cluster: real etcd and kube-apiservers with Portcullis on them, all on loopback and under one folder.

mod accounts;
mod aggregation;
mod balancer;
mod bootstrap;
mod control;
mod credentials;
mod folder;
mod layout;
mod processes;
mod supervisor;
mod tools;
mod up;

pub use up::{UpOptions, up};

use anyhow::Result;
use clap::Subcommand;
use control::{Order, ProcessOptions};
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
        LocalAction::Start(process) => control::send(Order::Start, process).await,
        LocalAction::Stop(process) => control::send(Order::Stop, process).await,
        LocalAction::Kill(process) => control::send(Order::Kill, process).await,
        LocalAction::Exec { program, arguments } => supervisor::become_dependent(&program, &arguments),
    }
}
