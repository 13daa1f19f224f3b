//! Each identity provider, configured as on OpenShift. The tests take turns on one cluster.

mod directory;
mod django;
mod github;
mod gitlab_and_google;
mod issuer;
mod keystone;
mod ldap;
mod nginx;
mod openid;
mod outbound;
mod peer;
mod stage;
mod stand_in;
