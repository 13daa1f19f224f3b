//! Each identity provider, configured as on OpenShift. The tests take turns on one cluster.

mod directory;
mod django;
mod github;
mod gitlab_and_google;
mod group_owners;
mod issuer;
mod keystone;
mod ldap;
mod nginx;
mod openid;
mod outbound;
mod password_route;
mod peer;
mod recheck;
mod stage;
mod stand_in;
