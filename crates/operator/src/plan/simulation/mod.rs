//! Drives the planner against a model of a cluster. The invariants are checked at every write, in every test.

// The model.
mod driver;
mod inputs;
mod invariants;
mod peers;
mod world;

// The tests.
mod access;
mod cluster_links;
mod console;
mod exposure;
mod guest;
mod missing_and_misspelt;
mod openshift;
mod plain_cluster;
mod platforms;
mod properties;
mod settings;
mod signing_keys;
mod status;
mod upgrades;
mod workloads;
