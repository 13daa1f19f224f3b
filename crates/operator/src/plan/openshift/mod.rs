//! The `openshift` attachment: Portcullis replaces the built-in OAuth stack, and works with the same operators.

mod attachment;
mod hand_off;
pub(super) mod ingress;
pub(super) mod proxy;
pub(super) mod route;
pub(super) mod service_ca;

pub(super) use attachment::{attach, can_take_over, detach};
