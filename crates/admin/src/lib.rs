//! The commands that an admin runs against a cluster. Each acts with the rights of the admin's kubeconfig.
//!
//! Internal to Portcullis: this crate's Rust interface may change in any release. The flags are public, so add to them,
//! and never change or remove one.

pub mod access;
pub mod audit;
pub mod cluster;
pub mod clusters;
mod dates;
pub mod doctor;
mod documents;
mod duration;
pub mod group;
pub mod hosted;
pub mod htpasswd;
pub mod install;
pub mod last_good;
mod login_settings;
pub mod objects;
mod people_api;
pub mod provider;
mod published;
mod rights;
mod status;
pub mod transfer;
pub mod user;
pub mod wait;
