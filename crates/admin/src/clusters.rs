//! `portcullis cluster`: links a hub and its members.

use crate::cluster::{self, ClusterOptions};
use crate::people_api;
use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use portcullis_api::clusters::{
    CLUSTERS, ClusterInvitation, ClusterList, ClusterRemoved, HUB_USER_PREFIX, HubStatus, JoinOptions, LinkState,
    MemberState,
};
use portcullis_api::duration::parse_seconds;
use portcullis_client::files::read_limited;
use portcullis_client::table::Table;
use portcullis_client::terminal::{Output, note, plain};
use portcullis_client::wording::local_time;
use portcullis_pki::certificate::to_pem;
use serde_json::json;

const MAX_INVITATION_BYTES: usize = 32 * 1024;

#[derive(Args)]
#[command(mut_args(|argument| argument.global(true)))]
pub struct ClustersOptions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// At the hub: print an invitation with which one cluster joins under this name
    Invite { name: String },
    /// At the new member: let the hub's people log in to this cluster
    Join {
        /// What `cluster invite` printed, or - to read it from standard input
        invitation: String,
        /// For how long the hub's people go on here while the hub cannot be reached, from 10s to 1h
        #[arg(long, value_name = "T", default_value = "5m", value_parser = parse_seconds)]
        offline_for: i64,
    },
    /// Show a hub's members, or a member's hub, and the state of each link
    List,
    /// End a link, at the hub or at the member
    Remove {
        /// The member [default, at a member: that cluster itself]
        name: Option<String>,
    },
}

pub async fn run(options: ClustersOptions) -> Result<()> {
    let client = &cluster::connect(&options.cluster).await?;
    match &options.action {
        Action::Invite { name } => invite(client, name, options.output).await,
        Action::Join { invitation, offline_for } => join(client, &options, invitation, *offline_for).await,
        Action::List => {
            let list: ClusterList = people_api::get(client, &[CLUSTERS], &[]).await?;
            options.output.print(&list, describe(&list)?)
        }
        Action::Remove { name } => remove(client, name.as_deref(), options.output).await,
    }
}

async fn invite(client: &kube::Client, name: &str, output: Output) -> Result<()> {
    let invited: ClusterInvitation = people_api::post(client, &[CLUSTERS, name, "invite"], &json!({})).await?;
    let text = format!(
        "Run this with the kubeconfig of the cluster that is to be {name}. It works once, until {}. Keep it secret: \
         whoever has it can join a cluster of their own.\n\nportcullis cluster join {}",
        local_time(invited.expires_at),
        plain(&invited.invitation)
    );
    output.print(&invited, text)
}

async fn join(client: &kube::Client, options: &ClustersOptions, invitation: &str, offline_seconds: i64) -> Result<()> {
    let invitation = match invitation {
        "-" => {
            let bytes = read_limited(std::io::stdin(), MAX_INVITATION_BYTES)?;
            String::from_utf8_lossy(&bytes.context("that is too long for an invitation")?).into_owned()
        }
        given => given.to_owned(),
    };
    let authorities = cluster::load(&options.cluster).await?.root_cert.unwrap_or_default();
    let authorities: Vec<_> = authorities.into_iter().map(Into::into).collect();
    let joining =
        JoinOptions { invitation: invitation.into(), offline_seconds, api_server_authority: to_pem(&authorities) };
    let hub: HubStatus = people_api::post(client, &[CLUSTERS], &joining).await?;
    ensure!(hub.state == LinkState::Connected, "this cluster has joined, but {}", plain(&hub.meaning()));
    let text = format!(
        "This cluster is now the member {} of the hub {}. \
         People get its context at their next `portcullis login` there.\n\
         They have only the roles that you bind here: \
         to one of the hub's groups, or to a user as {HUB_USER_PREFIX}NAME.\n\
         A Group that this cluster has itself stays its own: the hub's group of that name does not count here.",
        plain(&hub.name),
        plain(&hub.url)
    );
    options.output.print(&hub, text)
}

fn describe(list: &ClusterList) -> Result<String> {
    if let Some(hub) = &list.hub {
        let mut table = Table::new(&["NAME", "STATE", "HUB"]);
        table.row(&[&hub.name, &hub.state.to_string(), &hub.url]);
        return Ok(format!("{}\n\nThis cluster is a member; {}.", table.render()?, plain(&hub.meaning())));
    }
    if list.members.is_empty() {
        return Ok(
            "This cluster has no members and no hub. `portcullis cluster invite NAME` makes it a hub.".to_owned()
        );
    }
    let mut table = Table::new(&["NAME", "STATE", "SERVER", "VERSION"]);
    for member in &list.members {
        table.row(&[&member.name, &member.state.to_string(), &member.server, &member.version]);
    }
    let mut text = table.render()?;
    if list.members.iter().any(|member| member.state == MemberState::Disconnected) {
        text.push_str("\n\nAt a member that is disconnected, `portcullis doctor` says why.");
    }
    Ok(text)
}

async fn remove(client: &kube::Client, name: Option<&str>, output: Output) -> Result<()> {
    let name = match name {
        Some(name) => name.to_owned(),
        None => match people_api::get::<ClusterList>(client, &[CLUSTERS], &[]).await?.hub {
            Some(hub) => hub.name,
            None => bail!("this cluster is no member, so name the member to remove; see `portcullis cluster list`"),
        },
    };
    let removed: ClusterRemoved = people_api::post(client, &[CLUSTERS, &name, "remove"], &json!({})).await?;
    let name = plain(&name);
    if !removed.fault.is_empty() {
        let fault = plain(&removed.fault);
        note(format!("warning: the hub could not be told ({fault}); there, run: portcullis cluster remove {name}"));
    }
    let text = match removed.hub.as_str() {
        "" => format!("Removed {name}. This hub's people can no longer use it."),
        hub => format!("This cluster has left the hub {}. The hub's people can no longer use it.", plain(hub)),
    };
    output.print(&removed, text)
}
