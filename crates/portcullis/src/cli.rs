//! The commands. They are public, so add to them, and never change or remove one. Each one's flags are beside its code.

use crate::daemons::{HostedOperatorOptions, LocalAction, OperatorOptions, ServeOptions, UpOptions};
use clap::{Parser, Subcommand};
use portcullis_admin::access::AccessOptions;
use portcullis_admin::audit::AuditOptions;
use portcullis_admin::clusters::ClustersOptions;
use portcullis_admin::doctor::DoctorOptions;
use portcullis_admin::group::GroupOptions;
use portcullis_admin::hosted::{KubeconfigsOptions, RotateOptions};
use portcullis_admin::install::{InstallOptions, UninstallOptions};
use portcullis_admin::provider::ProviderOptions;
use portcullis_admin::transfer::{ExportOptions, ImportOptions};
use portcullis_admin::user::UserOptions;
use portcullis_admin::wait::WaitOptions;
use portcullis_client::TokenOptions;
use portcullis_client::{AccountOptions, CredentialOptions, LoginOptions, LogoutOptions, MfaOptions, PasswdOptions};

/// Cluster login for Kubernetes and OpenShift.
#[derive(Parser)]
#[command(name = "portcullis", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a real local control plane with Portcullis on it, in the foreground
    Up(UpOptions),
    /// Act on one process of a running local cluster, to rehearse a fault
    #[command(subcommand)]
    Local(LocalAction),
    /// Run one replica: the OAuth server, the API and the gateway
    Serve(ServeOptions),
    /// Run the operator, which turns configuration into bundles and reports status
    Operator(OperatorOptions),
    /// Install or upgrade Portcullis on a cluster. Flags that are left out keep their last values
    Install(InstallOptions),
    /// Remove Portcullis from a cluster, and keep its users and login settings
    Uninstall(UninstallOptions),
    /// Block until login has converged; on a time-out, exit 1 with the root cause
    Wait(WaitOptions),
    /// Say why login is down. Exit 0 if healthy, 1 if unhealthy, 3 if unknown, 2 if the input cannot be read
    Doctor(DoctorOptions),
    /// Add, invite, list, disable and remove people
    User(UserOptions),
    /// Manage Groups and their members
    Group(GroupOptions),
    /// Grant, request and approve membership of a group for a time, and review who can do what
    Access(AccessOptions),
    /// Show who changed accounts and access, and who logged in
    Audit(AuditOptions),
    /// Add, list, remove and test identity providers
    Provider(ProviderOptions),
    /// Link clusters, so that one login at a hub works at all its members
    Cluster(ClustersOptions),
    /// Log in to a cluster, and set kubectl up to use the session
    Login(LoginOptions),
    /// Give kubectl a token, and renew it when it is due. `login` puts this in the kubeconfig
    Credential(CredentialOptions),
    /// End a session
    Logout(LogoutOptions),
    /// Show who you are logged in as, with your groups and your session's end
    Whoami(AccountOptions),
    /// Print a narrower token for a script or an agent, which ends with your session
    Token(TokenOptions),
    /// Change your own password
    Passwd(PasswdOptions),
    /// Manage your own second factors
    Mfa(MfaOptions),
    /// Write a backup of users, groups, clients, tokens and login settings
    Export(ExportOptions),
    /// Restore a backup, or move in from OpenShift
    Import(ImportOptions),
    /// Hosted control planes: their login, kubeconfigs and CA rotation
    #[command(subcommand)]
    Hosted(HostedCommand),
    /// Print a script that completes these commands, as for `source <(portcullis completion bash)`
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum HostedCommand {
    /// On a management cluster, keep kubeconfigs and login for each HostedControlPlane labelled portcullis.dev/managed=true
    Operator(HostedOperatorOptions),
    /// Issue the DNS and Ingress operators' kubeconfigs once
    Kubeconfigs(KubeconfigsOptions),
    /// Rotate certificate authorities without an outage. Run it again to resume
    RotateCa(RotateOptions),
}
