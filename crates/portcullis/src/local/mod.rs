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
mod up;

pub use up::up;

use crate::cli::LocalAction;
use anyhow::Result;
use control::Order;

pub async fn act(action: LocalAction) -> Result<()> {
    match action {
        LocalAction::Start(process) => control::send(Order::Start, process).await,
        LocalAction::Stop(process) => control::send(Order::Stop, process).await,
        LocalAction::Kill(process) => control::send(Order::Kill, process).await,
        LocalAction::Exec { program, arguments } => supervisor::become_dependent(&program, &arguments),
    }
}
