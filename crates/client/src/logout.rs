//! `portcullis logout`. The kubeconfig stays as it is, so that the next login knows the cluster's authority.

use crate::cache::{Cached, SessionFile};
use crate::discovery;
use crate::kubeconfig::Kubeconfig;
use crate::session_key::SessionKey;
use crate::terminal::{Output, say};
use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(Args)]
pub struct LogoutOptions {
    /// End each of the kubeconfig's sessions at this cluster [default: the current context's session]
    #[arg(conflicts_with = "context")]
    url: Option<String>,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context whose session to end
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The form of the result
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

pub async fn logout(options: LogoutOptions) -> Result<()> {
    let mut ended = Vec::new();
    let mut errors = Vec::new();
    for key in chosen_sessions(&options)? {
        match end_session(&key).await {
            Ok(was_revoked) => ended.push((key, was_revoked)),
            Err(error) => errors.push(portcullis_pki::explain(error.as_ref())),
        }
    }
    let mut rows = Vec::new();
    for (key, was_revoked) in ended {
        let user = &key.user;
        let server = key.login_address();
        match options.output {
            Output::Json => rows.push(json!({"user": user, "server": server, "revoked": was_revoked})),
            Output::Text if was_revoked => say(format!("Logged {user} out of {server}.")),
            Output::Text => say(format!("{user} is not logged in to {server}.")),
        }
    }
    if options.output == Output::Json {
        say(json!({"sessions": rows}).to_string());
    }
    ensure!(errors.is_empty(), errors.join("\nerror: "));
    Ok(())
}

fn chosen_sessions(options: &LogoutOptions) -> Result<Vec<SessionKey>> {
    let kubeconfig = Kubeconfig::read(options.kubeconfig.as_deref())?;
    let Some(address) = &options.url else {
        return Ok(vec![kubeconfig.session_of(options.context.as_deref())?]);
    };
    let url = discovery::parse_address(address)?.url();
    let mut keys: Vec<_> = kubeconfig.sessions().filter(|key| key.server == url || key.issuer == url).collect();
    // A hub and its members share one session.
    let mut seen = BTreeSet::new();
    keys.retain(|key| seen.insert((key.issuer.clone(), key.user.clone())));
    ensure!(!keys.is_empty(), "the kubeconfig has no login at {url}; see `kubectl config get-contexts`");
    Ok(keys)
}

/// Revokes the session and removes it from the cache. Returns false if there was none.
async fn end_session(key: &SessionKey) -> Result<bool> {
    let SessionKey { user, issuer, .. } = key;
    let file = SessionFile::of(key)?;
    let lock = file.lock().await?;
    match file.read()? {
        Cached::Missing => Ok(false),
        Cached::Damaged => {
            lock.remove()?;
            bail!(
                "the saved session of {user} was damaged, so it is removed but could not be revoked; end it in the console"
            )
        }
        Cached::Session(session) => {
            if let Err(error) = session.issuer.client()?.revoke(&session.tokens).await {
                bail!("could not revoke the session at {issuer} ({error}), so {user} is still logged in; try again");
            }
            lock.remove()?;
            Ok(true)
        }
    }
}
