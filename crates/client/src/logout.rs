//! `portcullis logout`. The kubeconfig stays as it is, so that the next login knows the cluster's authority.

use super::cache::{Held, Slot};
use super::discovery;
use super::kubeconfig::Kubeconfig;
use super::options::{CredentialOptions, LogoutOptions};
use crate::terminal::Output;
use crate::terminal::say;
use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;

pub async fn logout(options: LogoutOptions) -> Result<()> {
    let kubeconfig = Kubeconfig::read(options.kubeconfig.as_deref())?;
    let sessions = match options.url.as_deref().map(discovery::origin).transpose()?.map(|origin| origin.url()) {
        None => vec![kubeconfig.session_of(options.context.as_deref())?],
        Some(url) => {
            let found: Vec<_> = kubeconfig.sessions().filter(|key| key.server == url || key.issuer == url).collect();
            ensure!(!found.is_empty(), "the kubeconfig has no login at {url}; see `kubectl config get-contexts`");
            found
        }
    };
    let (mut ended, mut failures) = (Vec::new(), Vec::new());
    for key in &sessions {
        match end(key).await {
            Ok(was_live) => ended.push((key, was_live)),
            Err(error) => failures.push(portcullis_pki::explain(error.as_ref())),
        }
    }
    if options.output == Output::Json {
        let rows =
            ended.iter().map(|(key, was_live)| json!({"user": key.user, "server": key.server, "revoked": was_live}));
        say(json!({"sessions": rows.collect::<Vec<_>>()}).to_string());
    } else {
        for (CredentialOptions { user, server, .. }, was_live) in ended {
            say(if was_live {
                format!("Logged {user} out of {server}.")
            } else {
                format!("{user} is not logged in to {server}.")
            });
        }
    }
    ensure!(failures.is_empty(), failures.join("\nerror: "));
    Ok(())
}

/// False if there was no session.
async fn end(key: &CredentialOptions) -> Result<bool> {
    let (slot, user) = (Slot::of(key)?, &key.user);
    let lock = slot.lock().await?;
    match slot.read()? {
        Held::Nothing => Ok(false),
        Held::Damaged => {
            lock.remove()?;
            bail!(
                "the saved session of {user} was damaged, so it is removed but could not be revoked; end it in the console"
            )
        }
        Held::Session(session) => {
            session.issuer.line()?.revoke(&session.tokens).await.map_err(|why| {
                anyhow!(
                    "could not revoke the session at {} ({why}), so {user} is still logged in; try again",
                    key.issuer
                )
            })?;
            lock.remove().map(|()| true)
        }
    }
}
