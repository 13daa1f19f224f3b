//! The `openshift` attachment: Portcullis in the place of the built-in stack, among the same neighbours.

mod hand_off;
pub(super) mod ingress;
pub(super) mod proxy;
mod route;
pub(super) mod service_ca;

use super::evidence::Health;
use super::webhooks::Access;
use super::{Duty, Pass};
use portcullis_api::bundle::Bundle;

pub(super) use route::key as route_key;

pub(super) fn attach(pass: &mut Pass<'_>, bundle: &Bundle, access: Option<Access<'_>>, health: Health, duty: Duty) {
    let is_admitted = route::plan(pass, bundle, health);
    route::report_to_ingress(pass, Some(bundle));
    if duty == Duty::Serving {
        hand_off::offer(pass, bundle, access.filter(|_| health.replica_is_ready), is_admitted);
    } else {
        hand_off::withdraw(pass);
    }
}

pub(super) fn detach(pass: &mut Pass<'_>) {
    if hand_off::withdraw(pass) {
        hand_off::remove(pass);
    }
    pass.remove(&route::key(), portcullis_health::Component::Route);
    route::report_to_ingress(pass, None);
}
