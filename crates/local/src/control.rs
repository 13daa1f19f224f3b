//! How `portcullis local` reaches the running `up`: one JSON request and one answer, over a socket in the folder.

use super::folder::{CONTROL_SOCKET, Folder, FolderOptions};
use super::supervisor::Supervisor;
use anyhow::{Context, Result, anyhow};
use clap::Args;
use portcullis_client::terminal::{note, say};
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

const MAX_MESSAGE_BYTES: u64 = 64 * 1024;
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct ProcessOptions {
    /// etcd, apiserver-N, server-N or operator
    pub name: String,
    #[command(flatten)]
    pub folder: FolderOptions,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    Start,
    Stop,
    Kill,
}

impl Order {
    fn result(self) -> &'static str {
        match self {
            Self::Start => "started",
            Self::Stop => "stopped",
            Self::Kill => "killed",
        }
    }
}

pub async fn send(order: Order, ProcessOptions { name, folder }: ProcessOptions) -> Result<()> {
    let folder = Folder::choose(folder.dir)?;
    let connect = async { std::env::set_current_dir(&folder).map(|()| UnixStream::connect(CONTROL_SOCKET))?.await };
    let mut stream = connect.await.map_err(|_| anyhow!("`portcullis up` is not running in {}", folder.display()))?;
    write(&mut stream, &(order, &name)).await?;
    read::<Result<(), String>>(&mut stream)
        .await
        .context("`portcullis up` did not answer")?
        .map_err(|error| anyhow!(error))?;
    say(format!("{name} {}", order.result()));
    Ok(())
}

/// Changes the working directory to the folder.
pub fn listen(folder: &Folder) -> Result<UnixListener> {
    std::env::set_current_dir(folder.root())?;
    folder.remove(CONTROL_SOCKET);
    UnixListener::bind(CONTROL_SOCKET).with_context(|| format!("cannot listen on {}", folder.path(CONTROL_SOCKET)))
}

pub async fn serve(listener: UnixListener, supervisor: Arc<Supervisor>) {
    let mut conversations = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while conversations.try_join_next().is_some() {}
        conversations.spawn(obey(stream, supervisor.clone()));
    }
}

async fn obey(mut stream: UnixStream, supervisor: Arc<Supervisor>) -> Result<()> {
    let (order, name): (Order, String) = read(&mut stream).await?;
    let outcome = match order {
        Order::Start => supervisor.start(&name),
        Order::Stop => supervisor.stop(&name, Signal::TERM).await,
        Order::Kill => supervisor.stop(&name, Signal::KILL).await,
    };
    if outcome.is_ok() {
        note(format!("{name} {}", order.result()));
    }
    write(&mut stream, &outcome.map_err(|error| format!("{error:#}"))).await
}

async fn write(stream: &mut UnixStream, message: &impl Serialize) -> Result<()> {
    stream.write_all(&serde_json::to_vec(message)?).await?;
    Ok(stream.shutdown().await?)
}

async fn read<T: DeserializeOwned>(stream: &mut UnixStream) -> Result<T> {
    let mut message = Vec::new();
    tokio::time::timeout(DEADLINE, stream.take(MAX_MESSAGE_BYTES).read_to_end(&mut message)).await??;
    Ok(serde_json::from_slice(&message)?)
}
