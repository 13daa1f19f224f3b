//! `portcullis login`. Whatever can be refused is refused before a password is asked for.

use super::cache::{self, Held, Session, Slot};
use super::discovery::{self, Site};
use super::flows;
use super::issuer::{self, Tokens};
use super::kubeconfig::{Kubeconfig, Login};
use super::options::{CredentialOptions, LoginOptions};
use super::trust::{Judge, Peer};
use crate::json::text;
use crate::terminal::Output;
use crate::terminal::{note, say};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use std::path::Path;

const REVIEW_PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

pub async fn login(options: LoginOptions) -> Result<()> {
    let kubeconfig = Kubeconfig::read(options.kubeconfig.as_deref())?;
    let typed = options.url.clone().or_else(|| kubeconfig.current_server());
    let typed = typed.context("give the cluster's address: portcullis login URL")?;
    let site = discovery::discover(discovery::origin(&typed)?, &mut Judge::new(&options, &kubeconfig)?).await?;
    kubeconfig.check_writable().await?;
    cache::prepare()?;

    let line = site.issuer.line()?;
    let tokens = flows::run(&site, &line, &options).await?;
    let mut session = Session::new(String::new(), site.issuer.clone(), tokens);
    let outcome = adopt(&site, &mut session, &kubeconfig, options.user).await;
    if outcome.is_err() {
        // Nobody holds it, so nobody could end it later.
        line.revoke(&session.tokens).await.ok();
    }
    let (context, replaced) = outcome?;
    if let Held::Session(replaced) = replaced
        && let Err(why) = line.revoke(&replaced.tokens).await
    {
        note(format!("warning: could not revoke the session that this replaces ({why}); end it in the console"));
    }
    let (server, user) = (site.cluster.origin.url(), &session.user);
    say(match options.output {
        Output::Text => format!("Logged in to {server} as {user}. kubectl now uses context {context}."),
        Output::Json => {
            json!({"user": user, "server": server, "issuer": site.issuer.url, "context": context}).to_string()
        }
    });
    Ok(())
}

/// Names the session and saves it. Returns its context, and what the cache held before.
async fn adopt(
    site: &Site,
    session: &mut Session,
    kubeconfig: &Kubeconfig,
    account: Option<String>,
) -> Result<(String, Held)> {
    session.user = user_name(&site.cluster, &session.tokens).await?;
    let (server, issuer) = (site.cluster.origin.url(), site.issuer.url.clone());
    let key = CredentialOptions { server, issuer, user: session.user.clone(), account };
    let program = std::env::current_exe().context("cannot find this program's own path")?;
    let login = Login {
        key: &key,
        program: program.to_str().context("this program's path is not UTF-8")?,
        server_authority: site.cluster.authority.as_deref(),
        issuer_authority: site.issuer.certificate_authority.as_deref(),
    };
    let slot = Slot::of(&key)?;
    let lock = slot.lock().await?;
    let (replaced, context) = (slot.read().unwrap_or(Held::Damaged), kubeconfig.record(&login).await?);
    session.has_fixed_authorities = site.has_fixed_authorities;
    // Kubeconfigs from earlier logins use this session too.
    if let Held::Session(replaced) = &replaced {
        session.kubeconfigs.clone_from(&replaced.kubeconfigs);
    }
    session.kubeconfigs.extend(kubeconfig.paths());
    session.kubeconfigs.retain(|path| Path::new(path).is_file());
    lock.write(session)?;
    Ok((context, replaced))
}

/// This also proves that the cluster takes the token.
async fn user_name(cluster: &Peer, tokens: &Tokens) -> Result<String> {
    let (client, url) = (cluster.client()?, cluster.origin.url());
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = || client.post(format!("{url}{REVIEW_PATH}")).bearer_auth(tokens.access.expose()).json(&review);
    let body = issuer::persist(request).await.map_err(|why| {
        anyhow!("the login worked, but {url} does not take its token ({why}); your administrator can run `portcullis doctor`")
    })?;
    let name = text(&serde_json::from_slice(&body).unwrap_or_default(), "/status/userInfo/username").to_owned();
    ensure!(portcullis_api::names::path_segment(&name).is_ok(), "{url} does not say who you are");
    Ok(name)
}
