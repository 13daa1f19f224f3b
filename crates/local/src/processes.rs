//! The command line of each process.

use crate::credentials::{
    FRONT_PROXY_USER, OPERATOR_KUBECONFIG, SCOPE_WEBHOOK_KUBECONFIG, SERVER_KUBECONFIG, TOKEN_WEBHOOK_KUBECONFIG,
};
use crate::folder::{BIN, ClusterFolder};
use crate::layout::{API, ETCD, ETCD_PEER, LISTENERS, Layout, OPERATOR, listener};
use crate::tools::Tool;
use crate::watch_cache::watch_cache_sizes;
use anyhow::Result;
use portcullis_api::webhook::{self, AUTHORIZATION_CONFIG};
use portcullis_api::well_known::DEFAULT_AUDIENCE;
use std::path::{Path, PathBuf};

/// kube-apiserver cannot ask an etcd older than 3.4.31 how far a watch has got, and then fails any watch that starts at
/// the present. This setting makes etcd report that unasked. It is a variable and not a flag because later releases drop
/// it, and etcd ignores an unknown variable but not an unknown flag.
const ETCD_ENVIRONMENT: [(&str, &str); 1] = [("ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL", "1s")];

pub struct Process {
    pub name: String,
    pub url: Option<String>,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: &'static [(&'static str, &'static str)],
}

/// Returns the processes in the order in which they start, and writes the authorization config that kube-apiserver reads.
pub fn describe(folder: &ClusterFolder, layout: &Layout, portcullis: &Path) -> Result<Vec<Process>> {
    folder.write_json(AUTHORIZATION_CONFIG, &webhook::authorization(&folder.path(SCOPE_WEBHOOK_KUBECONFIG)))?;
    let tool = |tool: Tool| folder.root().join(BIN).join(tool.program());

    let mut processes = vec![Process {
        name: ETCD.to_owned(),
        url: Some(layout.url(ETCD)),
        program: tool(Tool::Etcd),
        arguments: etcd_flags(layout),
        environment: &ETCD_ENVIRONMENT,
    }];
    for name in layout.apiservers() {
        let arguments = apiserver_flags(folder, layout, &name);
        processes.push(Process {
            url: Some(layout.url(&name)),
            name,
            program: tool(Tool::KubeApiserver),
            arguments,
            environment: &[],
        });
    }
    for name in layout.replicas() {
        let mut arguments = vec!["serve".to_owned(), format!("--kubeconfig={}", folder.path(SERVER_KUBECONFIG))];
        arguments.extend(LISTENERS.map(|kind| format!("--{kind}-listen={}", layout.address(&listener(&name, kind)))));
        processes.push(Process {
            url: Some(layout.url(&listener(&name, API))),
            name,
            program: portcullis.to_owned(),
            arguments,
            environment: &[],
        });
    }
    let arguments = vec![
        OPERATOR.to_owned(),
        format!("--kubeconfig={}", folder.path(OPERATOR_KUBECONFIG)),
        format!("--identity={OPERATOR}"),
    ];
    processes.push(Process {
        name: OPERATOR.to_owned(),
        url: None,
        program: portcullis.to_owned(),
        arguments,
        environment: &[],
    });
    Ok(processes)
}

fn flags<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    pairs.into_iter().map(|(flag, value)| format!("--{flag}={value}")).collect()
}

/// Paths are relative to the folder, where every process runs.
fn etcd_flags(layout: &Layout) -> Vec<String> {
    let client = layout.url(ETCD);
    let peer = layout.url(ETCD_PEER);
    flags([
        ("name", ETCD),
        ("data-dir", "etcd"),
        ("logger", "zap"),
        ("listen-client-urls", &client),
        ("advertise-client-urls", &client),
        ("listen-peer-urls", &peer),
        ("initial-advertise-peer-urls", &peer),
        ("initial-cluster", &format!("{ETCD}={peer}")),
        ("cert-file", "pki/etcd.crt"),
        ("key-file", "pki/etcd.key"),
        ("client-cert-auth", "true"),
        ("trusted-ca-file", "pki/etcd-ca.crt"),
        ("peer-cert-file", "pki/etcd.crt"),
        ("peer-key-file", "pki/etcd.key"),
        ("peer-client-cert-auth", "true"),
        ("peer-trusted-ca-file", "pki/etcd-ca.crt"),
    ])
}

fn apiserver_flags(folder: &ClusterFolder, layout: &Layout, name: &str) -> Vec<String> {
    let token_webhook = folder.path(TOKEN_WEBHOOK_KUBECONFIG);
    let authorization = folder.path(AUTHORIZATION_CONFIG);
    let attachment = if layout.impersonates {
        vec![("authorization-mode", "Node,RBAC")]
    } else {
        webhook::flags(&token_webhook, &authorization).into()
    };
    flags(
        [
            ("bind-address", "127.0.0.1"),
            ("advertise-address", "127.0.0.1"),
            ("secure-port", &layout.address(name).port().to_string()),
            // Endpoints may not hold a loopback address.
            ("endpoint-reconciler-type", "none"),
            // An API server's Lease is named after its host, so the API servers here would fight over one.
            ("feature-gates", "APIServerIdentity=false"),
            // No controller manager makes the `default` account that this plugin would demand for each pod.
            ("disable-admission-plugins", "ServiceAccount"),
            ("service-cluster-ip-range", "127.1.0.0/16"),
            ("shutdown-watch-termination-grace-period", "1s"),
            ("profiling", "false"),
            ("watch-cache-sizes", &watch_cache_sizes()),
            ("etcd-servers", &layout.url(ETCD)),
            ("etcd-cafile", "pki/etcd-ca.crt"),
            ("etcd-certfile", "pki/etcd-client.crt"),
            ("etcd-keyfile", "pki/etcd-client.key"),
            ("tls-cert-file", "pki/apiserver.crt"),
            ("tls-private-key-file", "pki/apiserver.key"),
            ("client-ca-file", "pki/cluster-ca.crt"),
            ("service-account-issuer", DEFAULT_AUDIENCE),
            ("service-account-key-file", "pki/service-accounts.crt"),
            ("service-account-signing-key-file", "pki/service-accounts.key"),
            ("requestheader-client-ca-file", "pki/front-proxy-ca.crt"),
            ("requestheader-allowed-names", FRONT_PROXY_USER),
            ("requestheader-username-headers", "X-Remote-User"),
            ("requestheader-group-headers", "X-Remote-Group"),
            ("requestheader-extra-headers-prefix", "X-Remote-Extra-"),
            ("proxy-client-cert-file", "pki/front-proxy.crt"),
            ("proxy-client-key-file", "pki/front-proxy.key"),
        ]
        .into_iter()
        .chain(attachment),
    )
}
