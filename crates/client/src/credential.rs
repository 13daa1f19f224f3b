//! `portcullis credential`, which is kubectl's exec plugin.
//!
//! It never prompts. It waits for the network only if the cached token is due for renewal or was refused.

use crate::cache::SessionFile;
use crate::caller::Caller;
use crate::issuer::Tokens;
use crate::kubeconfig::EXEC_API_VERSION;
use crate::session::{read_session, renew};
use crate::session_key::SessionKey;
use crate::terminal::{note, say};
use crate::{members, rotation};
use anyhow::Result;
use clap::Args;
use jiff::SignedDuration;
use portcullis_api::meta::whole_seconds;
use portcullis_clock::Clock;
use serde_json::json;
use std::path::PathBuf;

#[derive(Args)]
pub struct CredentialOptions {
    #[command(flatten)]
    key: SessionKey,
    /// Print no token, and bring the certificate authorities of the session and of these kubeconfigs up to date
    #[arg(long, value_name = "FILE", num_args = 0.., hide = true)]
    update_authorities: Option<Vec<PathBuf>>,
}

pub async fn credential(options: CredentialOptions, clock: &Clock) -> Result<()> {
    let key = &options.key;
    if let Some(kubeconfigs) = &options.update_authorities {
        return rotation::update(key, kubeconfigs).await;
    }
    let file = SessionFile::of(key)?;
    let mut session = read_session(&file, key)?;
    if let Some(warning) = file.take_warning() {
        note(warning);
    }
    let caller = Caller::find();
    rotation::update_in_background(&file, &session, key, caller.as_ref(), clock.now());

    // One kubectl process asks twice only if the cluster refused the token. A plugin gets no other sign that its
    // session was revoked.
    let is_repeat = |tokens: &Tokens| {
        let request = caller.as_ref().and_then(|caller| identify_request(caller, tokens));
        request.is_some_and(|request| file.record_request(&request))
    };
    let tokens = if key.member.is_some() {
        let refused = match session.members.get(&key.server) {
            Some(member) if is_repeat(&member.tokens) && member.is_rejected().await => Some(&member.tokens),
            _ => None,
        };
        members::current_token(key, refused, clock).await?.tokens
    } else {
        let is_repeat = is_repeat(&session.tokens);
        let is_due = session.tokens.is_due_for_renewal(clock.now());
        if is_due || (is_repeat && session.issuer.client()?.rejects(&session.tokens).await) {
            session = renew(&file, &session.tokens, key, clock).await?;
        }
        session.tokens
    };
    let Tokens { access, renew_at, expires, .. } = &tokens;
    // A long-running program asks again at this time.
    let expiration = whole_seconds((*renew_at + SignedDuration::from_secs(1)).min(*expires));
    let status = json!({"token": access, "expirationTimestamp": expiration});
    say(json!({"apiVersion": EXEC_API_VERSION, "kind": "ExecCredential", "status": status}).to_string());
    Ok(())
}

/// Returns text that identifies this token and the kubectl process that asks for it, or `None` for another caller.
fn identify_request(caller: &Caller, tokens: &Tokens) -> Option<String> {
    Some(format!("{} {} {}", caller.id, caller.kubectl_name()?, tokens.obtained))
}
