//! Authentication types `None` and `OIDC`: stop serving, remove what leads to us, and keep all data and keys.

use super::bundle::{self, Published, Shelf};
use super::installation::Installation;
use super::management::Orders;
use super::{Duty, Pass, clients, console, evidence, openshift, services, workload};
use crate::probes::{Canary, ProbePlan, Proof};
use portcullis_api::bundle::Bundle;
use portcullis_api::installation::Attachment;
use portcullis_api::meta::Condition;
use portcullis_api::well_known::STOOD_DOWN;
use portcullis_health::{Component, Finding, Reason};
use portcullis_pki::Trust;

/// OpenShift restarts its API servers one by one without our webhook. Stopping sooner would lock everyone out meanwhile.
pub(super) fn duty(
    pass: &mut Pass<'_>,
    orders: &Orders<'_>,
    installation: &Installation<'_>,
    published: Option<&Published>,
) -> Duty {
    if !orders.stand_down() {
        return Duty::Serving;
    }
    if installation.spec.attachment != Attachment::OpenShift
        || published.is_none_or(|published| published.bundle.stood_down)
    {
        return Duty::StoodDown;
    }
    let mut duty = Duty::StoodDown;
    for server in &installation.api_servers {
        if !matches!(evidence::proof_for(pass, server), Some(Proof::Up { canary: Canary::Refused(_), .. })) {
            let message = format!("waiting for {} to restart without the token webhook", server.name);
            pass.report(Finding::waiting(Component::Webhooks, Reason::StandingDown, message));
            duty = Duty::Withdrawing;
        }
    }
    duty
}

pub(super) fn plan(pass: &mut Pass<'_>, orders: &Orders<'_>, installation: &Installation<'_>, shelf: &Shelf<'_>) {
    let is_openshift = installation.spec.attachment == Attachment::OpenShift;
    if is_openshift {
        openshift::detach(pass);
    }
    if console::is_ours_to_run(pass, &installation.spec) {
        pass.remove(&console::address_key(), Component::Console);
    }
    if let Some(published) = &shelf.published {
        let (verbose, current) = (orders.replicas_are_verbose, published.bundle.clone());
        bundle::publish(
            pass,
            shelf,
            Bundle { stood_down: true, providers: Vec::new(), kubeadmin: None, verbose, ..current },
        );
        await_replicas(pass, installation, published);
    }
    // A group whose server has gone would break discovery, and keep namespaces from being deleted.
    if clients::unregister(pass) {
        workload::remove(pass);
    }
    // The `api` Service stays, since its address is in kube-apiserver's files.
    pass.remove(&services::public_key(), Component::Services);
    pass.remove(&services::ingress_key(), Component::Services);
    let pods = workload::pods(pass);
    if !pods.running.is_empty() || !pods.awaited.is_empty() {
        pass.report(Finding::waiting(
            Component::Replicas,
            Reason::StandingDown,
            "waiting for the replicas' pods to stop",
        ));
    }
}

/// Makes the Available condition say why there is no login.
pub(super) fn announce(orders: &Orders<'_>, available: &mut Condition) {
    available.reason = STOOD_DOWN.to_owned();
    available.message =
        format!("Built-in login is off, since the authentication type is {:?}.", orders.authentication.r#type);
}

/// Replicas that the admin runs go on running. One that is down loads the new bundle before it serves again.
fn await_replicas(pass: &mut Pass<'_>, installation: &Installation<'_>, published: &Published) {
    let replicas: Vec<_> = workload::listed(&installation.spec).collect();
    for replica in &replicas {
        if evidence::status_of(pass, replica)
            .is_none_or(|status| status.as_ref().is_ok_and(|status| status.bundle != published.name))
        {
            let message = format!("waiting for {} to stop serving logins", replica.name);
            pass.report(Finding::waiting(Component::Replicas, Reason::StandingDown, message));
        }
    }
    let replica_trust = Trust::from_pem(&published.bundle.authority).unwrap_or_default();
    evidence::request(
        pass,
        ProbePlan { bundle: published.name.clone(), replicas, replica_trust, ..ProbePlan::default() },
    );
}
