//! The planner: a pure function from a snapshot and a clock to writes, and to what should be watched and probed next.
//! Every pass considers everything, so no order of events can leave a step undone.

mod api_servers;
mod bundle;
mod clients;
mod console;
mod evidence;
mod front;
pub mod guest;
mod installation;
mod keys;
mod management;
mod openshift;
mod pass;
pub(crate) mod pods;
mod providers;
mod services;
mod signing_keys;
mod stand_down;
mod status;
mod templates;
mod webhooks;
mod workload;

pub(crate) use keys::SEALING_KEY;
pub use management::built_in_operator_refusal;

use crate::probes::ProbePlan;
use crate::snapshot::{Key, Snapshot};
use bundle::{Published, Shelf};
use installation::Installation;
use jiff::Timestamp;
use management::Orders;
use pass::Pass;
use portcullis_api::bundle::SigningKey;
use portcullis_api::installation::Attachment;
use portcullis_health::{Component, Finding, StartTimes};
use portcullis_pki::certificate::KeyedCertificate;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What one pass hands to the next. A new operator starts without it.
#[derive(Default)]
pub struct Memory {
    pub start_times: StartTimes,
    pub failures: Vec<Finding>,
    /// Writes that the cluster accepted, and that changed nothing.
    pub no_op_writes: BTreeMap<Key, Value>,
    /// What is slow to work out, by the UID and version of the Secret that it came from.
    pub signing_keys: BTreeMap<String, Vec<SigningKey>>,
    pub bundles: BTreeMap<String, Arc<Published>>,
    pub password_files: BTreeMap<String, Arc<providers::CheckedFile>>,
}

#[derive(Default)]
pub struct Plan {
    pub watches: BTreeSet<Key>,
    pub probes: Option<ProbePlan>,
    pub writes: Vec<Write>,
    /// When the evidence behind the planned status was gathered. `None` while status is left as it is.
    pub status_as_of: Option<Timestamp>,
    pub is_verbose: bool,
    /// Why the operator must not run at all.
    pub refusal: Option<String>,
    pub memory: Memory,
}

pub struct Write {
    pub key: Key,
    /// Whose finding it is if this fails.
    pub component: Component,
    pub action: Action,
    pub precondition: Option<Precondition>,
    /// To record once it has landed.
    pub events: Vec<Event>,
}

/// Another object, which must still have this resource version when the write is made.
pub struct Precondition {
    pub key: Key,
    pub resource_version: String,
}

pub enum Action {
    /// Creates the object, or replaces the version that it names.
    Put(Value),
    /// The same for an object that needs random material, which the planner does not have.
    Generate(Value, Material),
    PutStatus(Value),
    Delete {
        uid: String,
    },
}

pub enum Material {
    Authority,
    Serving { authority: KeyedCertificate, hosts: BTreeSet<String> },
    WebhookCaller { authority: KeyedCertificate },
    SealingKey,
    SigningKey { signs_from: i64 },
    ClientSecret,
}

pub struct Event {
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
}

/// What the cluster's authentication type asks of Portcullis.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Duty {
    Serving,
    /// Still serving, until the API servers have stopped asking.
    Withdrawing,
    StoodDown,
}

pub(crate) fn plan(snapshot: &Snapshot, memory: &Memory, now: Timestamp) -> Plan {
    let mut pass = Pass::new(snapshot, memory, now);
    let orders = management::read(&mut pass);
    if orders.is_unmanaged {
        status::plan_unmanaged(&mut pass, &orders);
    } else {
        manage(&mut pass, &orders);
    }
    if !orders.are_known {
        // Whether we may write is itself unknown. Status can still say why.
        pass.plan.writes.retain(|write| orders.has_no_rival && matches!(write.action, Action::PutStatus(_)));
        pass.plan.status_as_of.take_if(|_| !orders.has_no_rival);
    }
    pass.plan
}

fn manage<'a>(pass: &mut Pass<'a>, orders: &Orders<'a>) {
    let shelf = bundle::read(pass);
    let published = shelf.as_ref().and_then(|shelf| shelf.published.as_deref());
    let installation = installation::read(pass, published.map(|published| &published.bundle));
    let mut duty = Duty::Serving;
    match installation.as_ref().zip(shelf.as_ref()) {
        Some((installation, shelf)) => {
            duty = stand_down::duty(pass, orders, installation, published);
            match duty {
                Duty::StoodDown => stand_down::plan(pass, orders, installation, shelf),
                _ => serve(pass, orders, installation, shelf, duty),
            }
        }
        None => evidence::report_unprobed(pass),
    }
    status::plan(pass, orders, installation.as_ref(), published, duty);
}

fn serve<'a>(pass: &mut Pass<'a>, orders: &Orders<'a>, installation: &Installation<'a>, shelf: &Shelf<'a>, duty: Duty) {
    let (spec, published) = (&installation.spec, shelf.published.as_deref());
    let current = published.map(|published| &published.bundle);
    let addresses = services::plan(pass, spec);
    let front = front::choose(pass, installation, addresses.load_balancer, current);
    let keys = keys::plan(pass, spec, front.as_ref());
    bundle::plan(pass, shelf, orders, installation, front, &keys);
    let replicas = workload::plan(pass, spec, published.is_some(), pods::server);
    let Some(published) = published else { return evidence::report_unprobed(pass) };

    let health = evidence::weigh(pass, orders, published, &replicas, duty);
    pass.may_adopt =
        spec.attachment != Attachment::OpenShift || openshift::can_take_over(pass, &published.bundle, health);
    if clients::plan(pass, &published.bundle, health.replica_is_ready) && console::is_ours_to_run(pass, spec) {
        console::plan(pass, &published.bundle);
    }
    let access = webhooks::Access::new(&published.bundle, addresses.cluster_ip, keys.webhook_caller.as_ref());
    match spec.attachment {
        Attachment::Webhook => webhooks::publish(pass, access),
        Attachment::Impersonate => {}
        Attachment::OpenShift => openshift::attach(pass, &published.bundle, access, health, duty),
    }
}

#[cfg(test)]
mod simulation;
