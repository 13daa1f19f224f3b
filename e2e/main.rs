//! End-to-end tests: the built binary, on real etcd and kube-apiservers, driven by real `oc`, kubectl and Chromium.
//!
//! Most share one cluster, and keep apart by using accounts and object names of their own. Those that break things or
//! count requests start their own. `xtask/src/tests.rs` lists the modules that run in a process of their own.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "this is how tests fail"
)]

mod api;
mod api_access;
mod api_clients;
mod browser;
mod chaos;
mod clusters;
mod configuration;
mod console;
mod console_flows;
mod cost;
mod device;
mod doctor;
mod faults;
mod from_first_release;
mod gateway;
mod guessing;
mod harness;
mod hosted;
mod impersonation;
mod install;
mod installed;
mod kept_settings;
mod kubectl_login;
mod limits;
mod load;
mod local;
mod login;
mod manual;
mod monitoring;
mod node;
mod oauth;
mod openid;
mod openshift;
mod operator;
mod people;
mod people_commands;
mod plain_cluster;
mod pods;
mod providers;
mod released;
mod removal;
mod scopes;
mod service_accounts;
mod sessions;
mod shipping;
mod status;
mod store_contract;
mod templates;
mod tokens;
mod tools;
mod transfer;
mod user_command;
mod verdict;
mod watch;
