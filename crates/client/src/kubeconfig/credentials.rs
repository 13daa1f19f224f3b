//! Finds the login that a context holds.

use super::authorities::server_authority;
use super::document::{CLUSTERS, CONTEXTS, USERS};
use super::merged::Kubeconfig;
use crate::discovery::parse_address;
use crate::http::Server;
use crate::session_key::SessionKey;
use anyhow::{Context, Result, ensure};
use portcullis_api::Secret;
use portcullis_api::names::TOKEN_PREFIX;

pub(crate) enum Credentials {
    /// `portcullis login` wrote the context.
    Session(SessionKey),
    /// `oc login` wrote the context.
    Token { server: String, token: Secret },
}

impl Kubeconfig {
    /// Returns the credentials of `context`, or else of the current context.
    pub fn credentials_of(&self, context: Option<&str>) -> Result<Credentials> {
        const LOG_IN: &str = "log in with `portcullis login` or `oc login`";
        let name = context.or(self.current_context());
        let name = name.with_context(|| format!("the kubeconfig has no current context; {LOG_IN}"))?;
        let context = self.entry(CONTEXTS, name).with_context(|| format!("the kubeconfig has no context {name}"))?;
        let user = self.entry(USERS, context.text("/context/user"));
        if let Some(key) = user.and_then(|user| user.session_key()) {
            return Ok(Credentials::Session(key));
        }
        // Any other token, such as a service account's, is not the issuer's to see.
        let token = user.map_or("", |user| user.text("/user/token"));
        ensure!(token.starts_with(TOKEN_PREFIX), "context {name} holds no person's login; {LOG_IN}");
        let cluster = self.entry(CLUSTERS, context.text("/context/cluster"));
        let cluster = cluster.with_context(|| format!("context {name} names no cluster"))?;
        Ok(Credentials::Token { server: cluster.text("/cluster/server").to_owned(), token: token.into() })
    }

    /// Returns the cluster of `context`, or else of the current context.
    pub fn server_of(&self, context: Option<&str>) -> Result<Server> {
        let context = context.or(self.current_context()).and_then(|name| self.entry(CONTEXTS, name));
        let cluster = context.and_then(|context| self.entry(CLUSTERS, context.text("/context/cluster")));
        let cluster = cluster.context("the context names no cluster")?;
        Ok(Server { origin: parse_address(cluster.text("/cluster/server"))?, authority: server_authority(cluster) })
    }
}
