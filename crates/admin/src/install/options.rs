//! The flags of `portcullis install`.

use crate::cluster::ClusterOptions;
use clap::{Args, ValueEnum, value_parser};
use portcullis_api::installation::{Endpoint, MAX_REPLICAS};
use portcullis_client::terminal::Output;
use std::path::PathBuf;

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

fn endpoint(text: &str) -> Result<Endpoint, &'static str> {
    let (name, url) = text.split_once('=').ok_or("expected NAME=URL, such as master-0=https://10.0.0.1:6443")?;
    Ok(Endpoint { name: name.to_owned(), url: url.to_owned(), ..Endpoint::default() })
}
