//! Each identity provider, configured as on OpenShift. The tests take turns on one cluster.

mod active_directory;
mod command;
mod directory;
mod django;
mod entra_id;
mod github;
mod gitlab_and_google;
mod group_owners;
mod group_sync;
pub mod issuer;
mod keycloak;
mod keystone;
mod ldap;
mod limits;
mod nginx;
mod openid;
mod outbound;
mod password_route;
pub mod peer;
mod recheck;
mod stage;
pub mod stand_in;
