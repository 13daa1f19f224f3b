//! The `portcullis` command: parses the command line and wires the other crates together.

mod cli;
#[cfg_attr(not(target_os = "linux"), path = "linux_only.rs")]
mod daemons;
#[cfg(target_os = "linux")]
mod process;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use cli::{Cli, Command, HostedCommand};
use portcullis_admin::{access, audit, clusters, doctor, group, hosted, install, provider, transfer, user, wait};
use portcullis_client::terminal::note;
use portcullis_clock::Clock;
use std::io::Write;
use std::process::ExitCode;
use tokio::runtime::Builder;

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
    // `up` must start its children from the main thread, because they are set to die with the thread that started them.
    let mut builder = match command {
        Command::Serve(_) => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(dispatch(command, &Clock::system()));
    runtime.shutdown_background();
    result
}

async fn dispatch(command: Command, clock: &Clock) -> Result<ExitCode> {
    match command {
        Command::Up(options) => daemons::up(options, clock).await?,
        Command::Local(action) => daemons::act(action).await?,
        Command::Serve(options) => daemons::serve(options, clock).await?,
        Command::Operator(options) => daemons::operator(options).await?,
        Command::Install(options) => install::install(options).await?,
        Command::Uninstall(options) => install::uninstall(options).await?,
        Command::Wait(options) => wait::run(options, clock).await?,
        Command::Doctor(options) => return Ok(doctor::run(options, clock).await),
        Command::User(options) => user::run(options, clock).await?,
        Command::Group(options) => group::run(options).await?,
        Command::Access(options) => access::run(options, clock).await?,
        Command::Audit(options) => audit::run(options, clock).await?,
        Command::Provider(options) => provider::run(options, clock).await?,
        Command::Cluster(options) => clusters::run(options).await?,
        Command::Login(options) => portcullis_client::login(options, clock).await?,
        Command::Credential(options) => portcullis_client::credential(options, clock).await?,
        Command::Logout(options) => portcullis_client::logout(options).await?,
        Command::Whoami(options) => portcullis_client::whoami(options, clock).await?,
        Command::Token(options) => portcullis_client::token(options, clock).await?,
        Command::Passwd(options) => portcullis_client::passwd(options, clock).await?,
        Command::Mfa(options) => portcullis_client::mfa(options, clock).await?,
        Command::Export(options) => transfer::export(options, clock).await?,
        Command::Import(options) => transfer::import(options, clock).await?,
        Command::Hosted(HostedCommand::Operator(options)) => daemons::hosted_operator(options, clock).await?,
        Command::Hosted(HostedCommand::Kubeconfigs(options)) => hosted::issue_kubeconfigs(options, clock).await?,
        Command::Hosted(HostedCommand::RotateCa(options)) => hosted::rotate_ca(options, clock).await?,
        Command::Completion { shell } => print_completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "portcullis", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
