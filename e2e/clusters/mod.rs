//! A hub and two members, on three real control planes, with the people, scripts and jobs that use them.

mod child_tokens;
pub mod ci_services;
mod links;
mod people;
pub mod workloads;

use crate::harness::*;
use crate::kubectl_login::login_line;
use serde_json::Value;

/// The hub has two replicas. `prod` is attached by webhook, and `edge` impersonates.
struct Clusters {
    hub: Cluster,
    prod: Cluster,
    edge: Cluster,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn one_login_serves_every_cluster_script_and_job() {
    let clusters = &Clusters {
        hub: Cluster::with_accounts("hub", &["--replicas=2"]),
        prod: Cluster::with_accounts("member-prod", &[]),
        edge: Cluster::with_accounts("member-edge", &["--attach=impersonate"]),
    };
    links::two_clusters_join_with_an_invitation_each(clusters).await;
    let laptop = &people::one_login_with_a_factor_works_at_all_three(clusters).await;
    people::a_grant_at_the_hub_comes_and_goes_at_a_member(clusters, laptop).await;
    people::oc_login_web_at_a_member_goes_through_the_hub(clusters).await;
    let scripts = child_tokens::a_script_gets_only_its_role(clusters, laptop).await;
    links::the_review_and_the_console_cover_every_member(clusters).await;
    people::a_suspension_ends_everything(clusters, laptop, &scripts).await;

    workloads::a_github_job_finds_its_own_token(&clusters.prod).await;
    workloads::a_gitlab_job_takes_its_token_from_a_file(&clusters.edge).await;
    workloads::another_clusters_service_account_logs_in(&clusters.prod, &clusters.edge).await;

    links::a_member_that_loses_its_hub_says_so_and_recovers(clusters).await;
    links::either_side_ends_a_link(clusters).await;
}

impl Clusters {
    fn members(&self) -> [(&'static str, &Cluster); 2] {
        [("prod", &self.prod), ("edge", &self.edge)]
    }

    /// A machine on which `user` has logged in at the hub.
    fn laptop_of(&self, user: &str, password: &str) -> Shell {
        let shell = machine(&self.hub);
        shell.pipe(password, &format!("{} -u {user}", login_line(&self.hub))).ok();
        shell
    }
}

fn machine(cluster: &Cluster) -> Shell {
    crate::kubectl_login::terminal::with_portcullis(cluster.shell())
}

fn json_of(outcome: Outcome) -> Value {
    serde_json::from_str(&outcome.ok()).unwrap()
}

/// `flags` are kubectl's own, such as `--context prod`.
fn whoami(shell: &Shell, flags: &str) -> Value {
    json_of(shell.run(&format!("kubectl {flags} auth whoami -o json")))["status"]["userInfo"].take()
}

fn kubectl(cluster: &Cluster, arguments: &str) -> String {
    cluster.admin_shell().run(&format!("kubectl {arguments}")).ok()
}
