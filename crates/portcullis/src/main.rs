//! The `portcullis` command: parses the command line and wires the other crates together.

mod cli;
mod hosted;
mod roles;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use cli::{Cli, Command};
use portcullis_admin::{doctor, install, transfer, user, wait};
use portcullis_client::terminal::note;
use portcullis_clock::Clock;
use std::io::Write;
use std::process::ExitCode;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(code) => code,
        Err(error) => {
            note(format!("error: {}", portcullis_pki::explain(error.as_ref())));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    // `up` must start its children from the main thread: they are set to die with the thread that started them.
    let mut builder =
        if matches!(command, Command::Serve(_)) { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = builder.enable_all().build()?;
    let clock = Clock::system();
    let outcome = runtime.block_on(async {
        match command {
            Command::Up(options) => {
                roles::raise_open_file_limit();
                portcullis_local::up(options, stop_signal()?).await
            }
            Command::Local(action) => portcullis_local::act(action).await,
            Command::Serve(options) => roles::serve(options, stop_signal()?).await,
            Command::Operator(options) => roles::operator(options, stop_signal()?).await,
            Command::Install(options) => install::install(options).await,
            Command::Uninstall(options) => install::uninstall(options).await,
            Command::Wait(options) => wait::run(options).await,
            Command::User(options) => user::run(options).await,
            Command::Login(options) => portcullis_client::login(options, &clock).await,
            Command::Credential(options) => portcullis_client::credential(options, &clock).await,
            Command::Logout(options) => portcullis_client::logout(options).await,
            Command::Export(options) => transfer::export(options).await,
            Command::Import(options) => transfer::import(options).await,
            Command::Hosted(options) => hosted::run(options).await,
            Command::Completion { shell } => print_completions(shell),
            Command::Doctor(options) => return Ok(doctor::run(options).await),
        }
        .map(|()| ExitCode::SUCCESS)
    });
    runtime.shutdown_background();
    outcome
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "portcullis", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// Cancelled by SIGINT or SIGTERM.
fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut received, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            received.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
