//! Commands and flags. These are public: add to them, and never change or remove one.

use crate::{hosted, session, transfer, user};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use jiff::SignedDuration;
use portcullis_api::installation::{Endpoint, MAX_REPLICAS};
use portcullis_api::well_known::{SERVER_NAMESPACE, VERSION};
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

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
    /// Manage the users of an HTPasswd provider
    User(user::UserOptions),
    /// Log in to a cluster, and set kubectl up to use the session
    Login(session::LoginOptions),
    /// Give kubectl a token, and renew it when it is due. `login` puts this in the kubeconfig
    Credential(session::PluginOptions),
    /// End a session
    Logout(session::LogoutOptions),
    /// Write a backup of users, groups, clients, tokens and login settings
    Export(transfer::ExportOptions),
    /// Restore a backup, or move in from OpenShift
    Import(transfer::ImportOptions),
    /// Hosted control planes: their login, kubeconfigs and CA rotation
    Hosted(hosted::HostedOptions),
    /// Print a script that completes these commands, as for `source <(portcullis completion bash)`
    Completion { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Folder {
    /// Where the local cluster keeps everything [default: ~/.local/state/portcullis]
    #[arg(long, value_name = "D")]
    pub dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct UpOptions {
    #[command(flatten)]
    pub folder: Folder,
    /// How many kube-apiservers to run [default: as last time, or 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=9))]
    pub apiservers: Option<u8>,
    /// How many Portcullis replicas to run [default: as last time, or 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=9))]
    pub replicas: Option<u8>,
    /// How Portcullis attaches to kube-apiserver [default: as last time, or webhook]
    #[arg(long, value_enum)]
    pub attach: Option<Attachment>,
    /// A password file to serve as provider `htpasswd`. Without one, a new cluster gets `kubeadmin`
    #[arg(long, value_name = "FILE")]
    pub htpasswd: Option<PathBuf>,
    /// Leave a process down until `local start`: etcd, apiserver-N, server-N or operator
    #[arg(long, value_name = "NAME")]
    pub without: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Attachment {
    /// kube-apiserver calls the token and scope webhooks
    Webhook,
    /// kube-apiserver knows nothing of Portcullis, and the gateway impersonates
    Impersonate,
}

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

#[derive(Args)]
pub struct ProcessOptions {
    /// etcd, apiserver-N, server-N or operator
    pub name: String,
    #[command(flatten)]
    pub folder: Folder,
}

#[derive(Args)]
pub struct ClusterOptions {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(Args)]
pub struct RoleOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// error, warn, info or debug. No level logs a secret
    #[arg(long, value_name = "LEVEL", default_value = "info", env = "PORTCULLIS_LOG")]
    pub log_level: tracing::Level,
    /// The version to report, for an image that has one of its own
    #[arg(long, value_name = "VERSION", default_value = VERSION, env = "PORTCULLIS_RELEASE", value_parser = NonEmptyStringValueParser::new())]
    pub release: String,
}

#[derive(Args)]
pub struct ServeOptions {
    #[command(flatten)]
    pub role: RoleOptions,
    /// Where the OAuth server listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443")]
    pub issuer_listen: SocketAddr,
    /// Where the aggregated API and the webhooks listen
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8444")]
    pub api_listen: SocketAddr,
    /// Where the gateway listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8445")]
    pub gateway_listen: SocketAddr,
    /// The cluster that holds the bundle, or `in-cluster` for the pod's own [default: the one that is served]
    #[arg(long, value_name = "FILE")]
    pub bundle_kubeconfig: Option<PathBuf>,
    /// The namespace that holds the bundle
    #[arg(long, value_name = "NAME", default_value = SERVER_NAMESPACE)]
    pub bundle_namespace: String,
}

#[derive(Args)]
pub struct OperatorOptions {
    #[command(flatten)]
    pub role: RoleOptions,
    /// This operator's name in the lease, unique among those running [default: random]
    #[arg(long, value_name = "NAME")]
    pub identity: Option<String>,
}

#[derive(Args)]
pub struct InstallOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// How Portcullis attaches to kube-apiserver [default: webhook]
    #[arg(long, value_enum)]
    pub attach: Option<ClusterAttachment>,
    /// The container image of the operator and the replicas [default: localhost/portcullis:VERSION]
    #[arg(long)]
    pub image: Option<String>,
    /// How many replicas to run [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=i64::from(MAX_REPLICAS)))]
    pub replicas: Option<u8>,
    /// How people reach the issuer and the gateway [default: load-balancer]
    #[arg(long, value_enum, value_name = "HOW", ignore_case = true)]
    pub expose: Option<Exposure>,
    /// The public URL of the OAuth server [default: the load balancer's address]
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,
    /// The public URL for `oc login` [default: the load balancer's address, at port 6443]
    #[arg(long, value_name = "URL")]
    pub gateway: Option<String>,
    /// Let the gateway forward anonymous requests and other tokens too. Whoever reaches it then reaches kube-apiserver
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub gateway_forwards_all_requests: Option<bool>,
    /// The class of the Ingress, whose controller must pass TLS through
    #[arg(long, value_name = "NAME")]
    pub ingress_class: Option<String>,
    /// A TLS Secret in openshift-config for both URLs, or '' for Portcullis's own authority [default: '']
    #[arg(long, value_name = "SECRET")]
    pub certificate: Option<String>,
    /// A kube-apiserver through which login must work. Repeatable [default: one on each control-plane Node]
    #[arg(long = "api-server", value_name = "NAME=URL", value_parser = endpoint)]
    pub api_servers: Vec<Endpoint>,
    /// A password file to serve as provider `htpasswd`. Accounts that were changed in the cluster stay as they are
    #[arg(long, value_name = "FILE")]
    pub htpasswd: Option<PathBuf>,
    /// Also keep ClusterVersion/version. Other operators take that kind for a sign of OpenShift
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub cluster_version: Option<bool>,
    /// Print the manifests of a first install, and ask no cluster
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the result. As text, manifests are YAML
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ClusterAttachment {
    /// You give kube-apiserver the flags that `install` prints
    Webhook,
    /// No kube-apiserver flag: the gateway impersonates. For EKS, GKE and AKS
    Impersonate,
    /// In place of OpenShift's own login
    Openshift,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Exposure {
    /// A Service of type LoadBalancer
    #[value(alias = "LoadBalancer")]
    LoadBalancer,
    /// A Service of type NodePort, at the ports of --issuer and --gateway
    #[value(alias = "NodePort")]
    NodePort,
    /// An Ingress with TLS passthrough, for the hosts of --issuer and --gateway
    Ingress,
}

#[derive(Args)]
pub struct UninstallOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// Also delete users, tokens, provider settings, the certificate authority and the namespaces that `install` made
    #[arg(long)]
    pub purge: bool,
    /// List what would be deleted
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

#[derive(Args)]
pub struct WaitOptions {
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// How long to wait, such as 90s or 5m; a bare number is seconds
    #[arg(long, value_name = "T", default_value = "5m", value_parser = duration)]
    pub timeout: Duration,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: Output,
}

#[derive(Args)]
pub struct DoctorOptions {
    /// A must-gather, inspection or Insights archive, a file of pasted output, or - for standard input [default: ask the cluster]
    #[arg(value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    pub output: ReportForm,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportForm {
    Text,
    Json,
    Html,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Output {
    Text,
    Json,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<SignedDuration>().or_else(|_| format!("{text}s").parse()).ok();
    parsed.and_then(|signed| signed.try_into().ok()).ok_or("expected a duration such as 90s, 5m or 1h30m")
}

fn endpoint(text: &str) -> Result<Endpoint, &'static str> {
    let (name, url) = text.split_once('=').ok_or("expected NAME=URL, such as master-0=https://10.0.0.1:6443")?;
    Ok(Endpoint { name: name.to_owned(), url: url.to_owned(), ..Endpoint::default() })
}
