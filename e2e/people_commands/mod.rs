//! The commands for people, groups, factors, grants and the history, as an admin and their colleagues use them.
//!
//! A factor and `spec.mfa` change every login of a cluster, so this module has a cluster of its own.

mod access;
mod accounts;
pub mod authenticator;
mod factors;
mod groups;
mod history;

use crate::harness::*;
use crate::kubectl_login::login_line;
use crate::kubectl_login::terminal::with_portcullis;
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
async fn an_admin_and_their_colleagues_manage_access_by_command() {
    let cluster = &Cluster::with_accounts("people-commands", &["--replicas=2"]);
    let admin = &Person { cluster, shell: with_portcullis(cluster.admin_shell()) };
    groups::edits_are_safe_to_repeat_and_to_race(admin);
    groups::what_may_not_be_edited_is_refused_before_any_write(admin).await;
    accounts::an_invitation_is_spent_only_by_its_form(admin).await;
    accounts::a_person_changes_their_own_password(admin).await;
    accounts::disabling_closes_a_watch_and_enabling_revives_nothing(admin).await;
    access::a_request_needs_an_approver_who_is_someone_else(admin).await;
    factors::oc_takes_a_code_or_a_recovery_code_after_the_password(admin).await;
    factors::a_program_enrols_and_a_terminal_asks_for_the_code(admin).await;
    factors::a_terminal_enrols_and_a_code_works_at_one_replica_only(admin).await;
    factors::a_required_factor_is_enrolled_through_a_link(admin).await;
    factors::nobody_locks_themselves_out(admin);
    history::a_review_is_safe_to_hand_over(admin);

    cluster.local("stop", "operator").ok();
    access::a_grant_reaches_a_token_and_ends_by_itself(admin).await;
    history::accounts_are_managed_without_replicas_and_the_history_outlasts_them(admin).await;
}

/// Someone at their own machine.
struct Person<'a> {
    cluster: &'a Cluster,
    shell: Shell,
}

impl<'a> Person<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, shell: with_portcullis(cluster.shell()) }
    }

    /// The kubeconfig then holds a plain token.
    fn from_oc_login(cluster: &'a Cluster, name: &str) -> Self {
        let person = Self::new(cluster);
        person.oc_login(name, PASSWORD).ok();
        person
    }

    /// The kubeconfig then holds an exec plugin.
    fn from_portcullis_login(cluster: &'a Cluster, name: &str) -> Self {
        let person = Self::new(cluster);
        person.shell.pipe(PASSWORD, &person.login_line(name)).ok();
        person
    }

    fn oc_login(&self, name: &str, password: &str) -> Outcome {
        self.cluster.oc_login(&self.shell, &format!("-u {name} -p {password}"))
    }

    fn login_line(&self, name: &str) -> String {
        format!("{} -u {name}", login_line(self.cluster))
    }

    fn run(&self, arguments: &str) -> Outcome {
        self.shell.run(&format!("portcullis {arguments}"))
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} -o json")).ok()).unwrap()
    }

    fn token(&self) -> String {
        self.shell.run("oc whoami --show-token").ok()
    }

    /// Changes `Portcullis/cluster`, and returns once the replicas have the change.
    async fn configure(&self, spec: Value) {
        self.cluster.patch(INSTALLATION, &json!({"spec": spec})).await.expect(200);
        self.cluster.converge();
    }
}

/// Returns one field of each item in a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or_default()).collect()
}

fn watch_namespaces(cluster: &Cluster, token: &str) -> reqwest::RequestBuilder {
    cluster.at_gateway(Method::GET, "/api/v1/namespaces?watch=true", token)
}
