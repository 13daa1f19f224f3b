//! `portcullis hosted`.

mod options;

pub use options::HostedOptions;

use crate::roles;
use anyhow::{Result, ensure};
use options::{Action, KubeconfigsOptions, OperatorOptions, RotateOptions};
use portcullis_admin::cluster as kubeconfig;
use portcullis_admin::install::{DEFAULT_REPOSITORY, manifests};
use portcullis_client::terminal::Output;
use portcullis_client::terminal::say;
use portcullis_hosted::{self as hosted, Issuance, Issued, Progress, Rotation, Settings};
use serde_json::json;

pub async fn run(options: HostedOptions) -> Result<()> {
    match options.action {
        Action::Operator(options) => operator(options).await,
        Action::Kubeconfigs(options) => kubeconfigs(options).await,
        Action::RotateCa(options) => rotate(options).await,
    }
}

async fn operator(OperatorOptions { operator, namespace, image }: OperatorOptions) -> Result<()> {
    roles::raise_open_file_limit();
    let identity = operator.identity.map_or_else(portcullis_pki::token::random_text, Ok)?;
    let (cluster, role) = roles::prepare(operator.role).await?;
    let image = image.unwrap_or_else(|| format!("{DEFAULT_REPOSITORY}:{}", role.release));
    let settings =
        Settings { release: role.release, identity, namespace, image, guest_objects: manifests::for_guests()? };
    Ok(hosted::run(cluster, settings, crate::stop_signal()?).await?)
}

async fn kubeconfigs(
    KubeconfigsOptions { cluster, namespace, names, dry_run, output }: KubeconfigsOptions,
) -> Result<()> {
    let results =
        hosted::issue_kubeconfigs(kubeconfig::load(&cluster).await?, &Issuance { namespace, names, dry_run }).await?;
    let line = |Issued { secret, outcome, why }: &Issued| match why {
        Some(why) => format!("{secret}: {outcome}: {why}"),
        None => format!("{secret}: {outcome}{}", if dry_run { " (dry run)" } else { "" }),
    };
    match output {
        Output::Text => results.iter().map(line).for_each(say),
        Output::Json => say(format!("{:#}", json!({"dryRun": dry_run, "kubeconfigs": results}))),
    }
    ensure!(results.iter().all(|result| result.why.is_none()), "not every kubeconfig could be issued");
    Ok(())
}

async fn rotate(options: RotateOptions) -> Result<()> {
    let RotateOptions { cluster, namespace, authorities, servers, settle, timeout, confirmed, dry_run, output } =
        options;
    let rotation = Rotation { namespace, authorities, servers, settle, timeout, confirmed, dry_run };
    let tell = |progress: &Progress| match output {
        Output::Text => say(format!("{}: {} {}", progress.step.name(), progress.event, progress.subject)),
        Output::Json => say(json!(progress).to_string()),
    };
    Ok(hosted::rotate(kubeconfig::load(&cluster).await?, &rotation, &tell).await?)
}
