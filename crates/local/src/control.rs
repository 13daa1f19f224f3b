//! How `portcullis local` reaches the running `up`: one JSON request and one answer, over a socket in the folder.

use crate::folder::{CONTROL_SOCKET, ClusterFolder, FolderOptions};
use crate::supervisor::Supervisor;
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
const READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct ProcessOptions {
    /// etcd, apiserver-N, server-N or operator
    pub name: String,
    #[command(flatten)]
    pub folder: FolderOptions,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Operation {
    Start,
    Stop,
    Kill,
}

impl Operation {
    fn past_tense(self) -> &'static str {
        match self {
            Self::Start => "started",
            Self::Stop => "stopped",
            Self::Kill => "killed",
        }
    }
}

pub async fn send(operation: Operation, ProcessOptions { name, folder }: ProcessOptions) -> Result<()> {
    let folder = ClusterFolder::choose(folder.dir)?;
    let connect = async {
        std::env::set_current_dir(&folder)?;
        UnixStream::connect(CONTROL_SOCKET).await
    };
    let mut stream = connect.await.map_err(|_| anyhow!("`portcullis up` is not running in {}", folder.display()))?;
    write(&mut stream, &(operation, &name)).await?;
    let response: Result<(), String> = read(&mut stream).await.context("`portcullis up` did not answer")?;
    response.map_err(|error| anyhow!(error))?;
    say(format!("{name} {}", operation.past_tense()));
    Ok(())
}

/// This changes the working directory to the folder, because the socket's path is relative.
pub fn listen(folder: &ClusterFolder) -> Result<UnixListener> {
    std::env::set_current_dir(folder.root())?;
    folder.remove(CONTROL_SOCKET);
    UnixListener::bind(CONTROL_SOCKET).with_context(|| format!("cannot listen on {}", folder.path(CONTROL_SOCKET)))
}

pub async fn serve(listener: UnixListener, supervisor: Arc<Supervisor>) {
    let mut requests = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        // This frees the tasks that have finished.
        while requests.try_join_next().is_some() {}
        requests.spawn(handle_request(stream, supervisor.clone()));
    }
}

async fn handle_request(mut stream: UnixStream, supervisor: Arc<Supervisor>) -> Result<()> {
    let (operation, name): (Operation, String) = read(&mut stream).await?;
    let result = match operation {
        Operation::Start => supervisor.start(&name),
        Operation::Stop => supervisor.stop(&name, Signal::TERM).await,
        Operation::Kill => supervisor.stop(&name, Signal::KILL).await,
    };
    if result.is_ok() {
        note(format!("{name} {}", operation.past_tense()));
    }
    write(&mut stream, &result.map_err(|error| format!("{error:#}"))).await
}

async fn write(stream: &mut UnixStream, message: &impl Serialize) -> Result<()> {
    stream.write_all(&serde_json::to_vec(message)?).await?;
    Ok(stream.shutdown().await?)
}

async fn read<T: DeserializeOwned>(stream: &mut UnixStream) -> Result<T> {
    let mut message = Vec::new();
    tokio::time::timeout(READ_TIMEOUT, stream.take(MAX_MESSAGE_BYTES).read_to_end(&mut message)).await??;
    Ok(serde_json::from_slice(&message)?)
}
