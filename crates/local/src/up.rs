//! `portcullis up`.

use crate::accounts;
use crate::credentials::{self, Credentials, TOKEN_WEBHOOK_KUBECONFIG};
use crate::folder::{ADMIN_KUBECONFIG, BIN, CA, CLUSTER_JSON, CONTROL_SOCKET, ClusterFolder, FolderOptions};
use crate::layout::{ETCD, GATEWAY, ISSUER, Layout, OPERATOR};
use crate::supervisor::Supervisor;
use crate::tools;
use crate::{aggregation, balancer, bootstrap, control, processes};
use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum, value_parser};
use jiff::Timestamp;
use portcullis_admin::cluster::{self, ClusterOptions};
use portcullis_admin::htpasswd::HtpasswdFile;
use portcullis_admin::{objects, wait};
use portcullis_api::names::shell_word;
use portcullis_api::well_known::{CONSOLE_PATH, KUBEADMIN};
use portcullis_client::terminal::{note, say};
use portcullis_clock::Clock;
use portcullis_health::Heartbeat;
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// The summary waits this long for login to converge.
const CONVERGENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// With `--without`, login may never converge, so the summary waits only this long.
const SHORT_CONVERGENCE_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_STATUS_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct UpOptions {
    #[command(flatten)]
    pub folder: FolderOptions,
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

struct Cluster {
    folder: ClusterFolder,
    layout: Layout,
    credentials: Credentials,
    supervisor: Arc<Supervisor>,
    without: Vec<String>,
    htpasswd: Option<HtpasswdFile>,
    clock: Clock,
}

pub async fn up(options: UpOptions, stop: CancellationToken, clock: &Clock) -> Result<()> {
    let UpOptions { folder, apiservers, replicas, attach, htpasswd, without } = options;
    let htpasswd = htpasswd.as_deref().map(HtpasswdFile::read).transpose()?;
    let (folder, _lock) = ClusterFolder::claim(&ClusterFolder::choose(folder.dir)?)?;
    folder.remove(CLUSTER_JSON);
    let mut layout = Layout::load(&folder, apiservers, replicas)?;
    if let Some(attach) = attach {
        layout.impersonates = matches!(attach, Attachment::Impersonate);
    }
    if let Some(unknown) = without.iter().find(|name| !layout.processes().contains(name)) {
        bail!("--without: there is no process {unknown:?}; there are {}", layout.processes().join(", "));
    }
    match stop.run_until_cancelled(tools::provide(&folder.root().join(BIN))).await {
        Some(result) => result?,
        None => return Ok(()),
    }
    layout.reserve_ports(&folder)?;

    let credentials = credentials::issue(&folder, &layout, clock.now())?;
    // This is looked up once, because after a rebuild the system no longer knows a running program's path.
    let portcullis = std::env::current_exe().context("cannot find this program's own file")?;
    let supervisor = Supervisor::new(folder.clone(), processes::describe(&folder, &layout, &portcullis)?, portcullis);
    let cluster = Cluster { folder, layout, credentials, supervisor, without, htpasswd, clock: clock.clone() };
    let mut balancers = JoinSet::new();
    balancer::start_for_apiservers(&cluster.layout, &cluster.credentials.trust, &mut balancers)?;
    let control = control::serve(control::listen(&cluster.folder)?, cluster.supervisor.clone());
    let result = tokio::select! {
        result = cluster.run() => result,
        () = control => Err(anyhow!("the control socket failed")),
        () = stop.cancelled() => Ok(()),
    };

    note("Stopping");
    let stages = [cluster.layout.portcullis_processes(), cluster.layout.apiservers(), vec![ETCD.to_owned()]];
    cluster.supervisor.stop_all(&stages).await;
    cluster.folder.remove(CONTROL_SOCKET);
    result
}

impl Cluster {
    /// Returns only if the cluster cannot be brought up.
    async fn run(&self) -> Result<()> {
        let kubeconfig = Some(self.folder.path(ADMIN_KUBECONFIG).into());
        let client = cluster::connect(&ClusterOptions { kubeconfig, context: None }).await?;
        let mut balancers = JoinSet::new();
        tokio::select! {
            started = self.start(&client, &mut balancers) => started?,
            crash = self.supervisor.crash() => bail!(crash),
        }
        self.supervisor.publish(json!({
            "server": self.layout.url(GATEWAY),
            "issuer": self.layout.url(ISSUER),
            "console": self.console_url(),
            "ca": self.folder.path(CA),
            "adminKubeconfig": self.folder.path(ADMIN_KUBECONFIG),
            "webhookKubeconfig": (!self.layout.impersonates).then(|| self.folder.path(TOKEN_WEBHOOK_KUBECONFIG)),
            "binDir": self.folder.path(BIN),
        }));
        tokio::join!(self.print_summary(&client), aggregation::maintain(client.clone()));
        Ok(())
    }

    async fn start(&self, client: &kube::Client, balancers: &mut JoinSet<()>) -> Result<()> {
        note(format!("Starting the control plane in {}", self.folder.root().display()));
        let started = self.clock.now();
        // kube-apiserver exits if it finds no etcd, so etcd is started first.
        self.start_and_await_any(&[ETCD.to_owned()]).await?;
        self.start_and_await_any(&self.layout.apiservers()).await?;
        bootstrap::await_control_plane(client, &self.folder.path("logs")).await?;
        let renewed = self.follow_rotation(client).await?;
        let credentials = renewed.as_ref().unwrap_or(&self.credentials);
        balancer::start_for_replicas(&self.layout, &credentials.trust, balancers)?;

        note("Installing Portcullis");
        bootstrap::install(client, &self.layout, &credentials.portcullis_authority).await?;
        if !self.without.iter().any(|name| name == OPERATOR) {
            bootstrap::unregister_groups(client).await?;
        }
        accounts::seed(client, &self.folder, self.htpasswd.as_ref()).await?;
        objects::retry("fill ClusterRoles", async || aggregation::fill(&kube::Api::all(client.clone())).await).await?;
        self.start_each(&self.layout.portcullis_processes())?;
        self.await_first_status(client, started).await;
        Ok(())
    }

    /// Whoever sees `cluster.json` appear should find this run's conditions, and not the last run's.
    async fn await_first_status(&self, client: &kube::Client, started: Timestamp) {
        let is_from_this_run =
            |heartbeat: Option<Heartbeat>| heartbeat.is_some_and(|heartbeat| heartbeat.probed > started);
        let first_status = async {
            while self.supervisor.is_running(OPERATOR) && !wait::heartbeat(client).await.is_ok_and(is_from_this_run) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::time::timeout(FIRST_STATUS_TIMEOUT, first_status).await.ok();
    }

    /// If Portcullis's authority has been rotated in the cluster, the folder and kube-apiserver get the new one.
    async fn follow_rotation(&self, client: &kube::Client) -> Result<Option<Credentials>> {
        let is_new = |found: &KeyedCertificate| found.certificate != self.credentials.portcullis_authority.certificate;
        let Some(authority) = bootstrap::authority_in_cluster(client).await?.filter(is_new) else { return Ok(None) };
        note("Restarting kube-apiserver with Portcullis's rotated authority");
        self.supervisor.stop_all(&[self.layout.apiservers()]).await;
        let credentials = credentials::replace_authority(&self.folder, &self.layout, &authority, self.clock.now())?;
        self.start_and_await_any(&self.layout.apiservers()).await?;
        bootstrap::await_control_plane(client, &self.folder.path("logs")).await?;
        Ok(Some(credentials))
    }

    /// Returns once one of the processes runs. If `--without` left them all out, that takes a `local start`.
    async fn start_and_await_any(&self, names: &[String]) -> Result<()> {
        self.start_each(names)?;
        let is_down = || !names.iter().any(|name| self.supervisor.is_running(name));
        if is_down()
            && let Some(name) = names.first()
        {
            let folder = shell_word(&self.folder.root().to_string_lossy());
            note(format!("Waiting for: portcullis local start {name} --dir {folder}"));
        }
        while is_down() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    fn start_each(&self, names: &[String]) -> Result<()> {
        for name in names {
            if !self.without.contains(name) {
                self.supervisor.start(name)?;
            }
        }
        Ok(())
    }

    fn console_url(&self) -> String {
        format!("{}{CONSOLE_PATH}", self.layout.url(ISSUER))
    }

    async fn print_summary(&self, client: &kube::Client) {
        let timeout = if self.without.is_empty() { CONVERGENCE_TIMEOUT } else { SHORT_CONVERGENCE_TIMEOUT };
        let headline = match wait::converge(client, timeout, &self.clock, |_| ()).await {
            Ok(_) => "Portcullis is up.".to_owned(),
            Err(cause) => format!("Portcullis is running, but has not converged: {cause}\n"),
        };
        let credentials = match (&self.htpasswd, accounts::kubeadmin_password(client, &self.folder).await) {
            (Some(file), _) => format!(" -u {}", shell_word(&file.first_user)),
            (None, Some(password)) => format!(" -u {KUBEADMIN} -p {}", password.expose()),
            (None, None) => " -u NAME".to_owned(),
        };
        let [bin, ca, admin] = [BIN, CA, ADMIN_KUBECONFIG].map(|name| shell_word(&self.folder.path(name)));
        say(format!(
            "\n{headline} Log in from another terminal:\n\n  \
             export PATH={bin}:\"$PATH\"\n  \
             oc login {} --certificate-authority={ca}{credentials}\n\n\
             In a browser:  {}\n\
             As the admin:  oc --kubeconfig={admin} get clusteroperators\n\
             Ctrl-C stops everything, and keeps users and tokens.",
            self.layout.url(GATEWAY),
            self.console_url(),
        ));
    }
}
