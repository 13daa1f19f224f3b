//! End-to-end tests: the built binary, on real etcd and kube-apiservers, driven by real `oc`, kubectl and Chromium.
//!
//! Most share one cluster, and keep apart by using accounts and object names of their own. Those that break things or
//! count requests start their own.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "this is how tests fail"
)]

mod api;
mod api_access;
mod browser;
mod configuration;
mod cost;
mod doctor;
mod faults;
mod gateway;
mod harness;
mod install;
mod installed;
mod limits;
mod local;
mod login;
mod oauth;
mod openshift;
mod operator;
mod pods;
mod scopes;
mod status;
mod tokens;
mod tools;
mod watch;
