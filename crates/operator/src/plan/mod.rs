//! The planner: a pure function from a snapshot and the time to writes, and to what should be watched and probed next.
//! Every pass considers everything, so no order of events can leave a step undone.
//!
//! `cluster` lists the steps of a pass in order, and is the place to start reading. Each step reads, reports and
//! writes through a `Pass`.

mod api_server_checks;
mod api_servers;
mod api_services;
mod bundle;
mod certificates;
mod clients;
mod cluster;
mod cluster_links;
mod console;
mod controls;
mod endpoints;
pub mod guest;
mod ingress;
mod installation;
mod keys;
mod load_balancer;
mod login_checks;
mod memory;
mod openshift;
mod pass;
mod pods;
mod probe_results;
mod providers;
mod server_config;
mod services;
mod signing_keys;
mod stand_down;
mod status;
mod templates;
mod webhooks;
mod workload;
mod write;

pub(crate) use cluster::plan;
pub use controls::built_in_operator_refusal;
pub use memory::Memory;
pub use pods::{deployment_spec, drop_node_affinity};
pub use write::{Action, Material, Precondition, Write};
pub(crate) use write::{Event, SEALING_KEY};

#[cfg(test)]
mod bundle_size_tests;
#[cfg(test)]
mod simulation;
