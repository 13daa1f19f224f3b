//! Finds and authenticates a client: an OAuthClient, or a service account that stands for one.

use crate::context::Context;
use crate::core::Core;
use crate::error::Error;
use crate::error::Limit;
use crate::guessing::{CheckOutcome, Guesser};
use crate::outage::Outage;
use crate::refusal::Refusal;
use portcullis_api::oauth::OAuthClient;
use portcullis_api::well_known::{BROWSER_CLIENT, CONSOLE};
use portcullis_api::{Secret, names, scope};
use portcullis_pki::signing::unverified_claims;
use serde_json::Value;
use std::ops::Deref;
use std::sync::Arc;

const UNGUESSABLE_SECRET_BYTES: usize = 32;

/// A client that has proved who it is, or that needs no proof because it is public or is the issuer itself.
pub struct AuthenticatedClient(Arc<OAuthClient>);

impl Deref for AuthenticatedClient {
    type Target = OAuthClient;

    fn deref(&self) -> &OAuthClient {
        &self.0
    }
}

pub(crate) fn is_service_account(client: &OAuthClient) -> bool {
    names::service_account(&client.metadata.name).is_some()
}

pub(crate) async fn find(core: &Core, name: &str) -> Result<Option<Arc<OAuthClient>>, Outage> {
    match names::service_account(name) {
        Some(_) => core.service_account_clients.find(&*core.cluster, name).await,
        None => Ok(core.store.index()?.live(name)),
    }
}

/// `secrets` are the possible readings of the one secret that was sent. An empty secret stands for none.
pub async fn authenticate(context: &Context, name: &str, secrets: &[Secret]) -> Result<AuthenticatedClient, Refusal> {
    let steps = async {
        let accepted = find_accepted(context, name, secrets).await?;
        // A long secret cannot be guessed, so a right one skips the throttle, where a stranger could hold it up.
        let is_guessable = match &accepted {
            Some((_, secret)) => (1..UNGUESSABLE_SECRET_BYTES).contains(&secret.expose().len()),
            None => secrets.iter().any(|secret| !secret.is_empty()),
        };
        if is_guessable {
            let permit = context.core.client_secret_throttle.acquire(Guesser::new(context, name)).await;
            let mut permit = permit.map_err(|wait| Error::RateLimited { limit: Limit::WrongClientSecrets, wait })?;
            permit.outcome = if accepted.is_some() { CheckOutcome::Right } else { CheckOutcome::Wrong };
        }
        accepted.map(|(client, _)| AuthenticatedClient(client)).ok_or(Error::WrongClientCredentials)
    };
    context.audited(steps).await
}

/// Returns the client, and the one of `secrets` that it accepts.
async fn find_accepted<'a>(
    context: &Context,
    name: &str,
    secrets: &'a [Secret],
) -> Result<Option<(Arc<OAuthClient>, &'a Secret)>, Outage> {
    let Some(client) = find(&context.core, name).await? else { return Ok(None) };
    for secret in secrets {
        if accepts_secret(context, &client, secret).await? {
            return Ok(Some((client, secret)));
        }
    }
    Ok(None)
}

/// A service account's secret is one of its tokens for the cluster or for the issuer. It is never a public client.
async fn accepts_secret(context: &Context, client: &OAuthClient, secret: &Secret) -> Result<bool, Outage> {
    if !is_service_account(client) {
        return Ok(client.accepts_secret(secret));
    }
    let name = &client.metadata.name;
    let token = secret.expose().trim_end();
    let Some(claims) = unverified_claims(token).filter(|claims| claims["sub"] == **name) else { return Ok(false) };
    let issuer = context.settings.issuer();
    let is_for_issuer = claims.get("aud").and_then(Value::as_array).is_some_and(|all| all.contains(&issuer.into()));
    let audiences = if is_for_issuer { vec![issuer.to_owned()] } else { Vec::new() };
    let user = context.core.cluster.review_token(token, &audiences, Some(context.source)).await?;
    Ok(user.is_some_and(|user| user.username == *name && user.uid == client.metadata.uid))
}

/// The client of the page that shows a person their token.
pub fn token_page(context: &Context) -> Result<AuthenticatedClient, Refusal> {
    let client = own_client(context, BROWSER_CLIENT)?;
    client.map(AuthenticatedClient).ok_or_else(|| context.refuse(Error::BrowserClientMissing))
}

/// The console's client. One of this name that lacks `redirect_uri` belongs to another application.
pub fn console(context: &Context, redirect_uri: &String) -> Result<AuthenticatedClient, Refusal> {
    let client = own_client(context, CONSOLE)?.filter(|client| client.redirect_uris.contains(redirect_uri));
    client.map(AuthenticatedClient).ok_or_else(|| context.refuse(Error::ConsoleClientMissing))
}

fn own_client(context: &Context, name: &str) -> Result<Option<Arc<OAuthClient>>, Refusal> {
    let client = context.store().index().map(|index| index.live(name));
    client.map_err(|error| context.refuse(error))
}

/// Reads the `scope` parameter, and checks it against the client's restrictions.
pub(crate) fn permitted_scopes(client: &OAuthClient, parameter: &str) -> Result<Vec<String>, Error> {
    let scopes = scope::parse_list(parameter).map_err(Error::InvalidScope)?;
    if scope::client_allows(client, &scopes) { Ok(scopes) } else { Err(Error::ScopeOutsideRestrictions) }
}
