//! Token exchange (RFC 8693). No exchange gives a refresh token, or more than its subject token allows.
//!
//! | Subject token | Gives | Module |
//! |---|---|---|
//! | A job's ID token | A workload's token | `workload`, with `claims` |
//! | One of our tokens, with a `scope` | A child token | `child` |
//! | One of our tokens, with an `audience` | A ticket for that member | [`crate::hub`] |
//! | A ticket | A token at the member | [`crate::member`] |
//! | A ticket, with a `scope` | A child of that token | Both |

mod child;
mod claims;
mod workload;

use crate::audit::{Decision, Event, Facts};
use crate::clients::AuthenticatedClient;
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::grant::MAX_ACCESS_TOKEN_SECONDS;
use crate::grant::TokenResponse;
use crate::grant::session_of_refresh_token;
use crate::refusal::Refusal;
use crate::review::{ValidToken, validate_text};
use crate::{hub, member};
use portcullis_api::bundle::HELD_BACK;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::network::network_of;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::token_exchange::REFRESH_TOKEN;
use portcullis_api::token_exchange::{ACCESS_TOKEN, ID_TOKEN, JWT, TICKET};
use portcullis_api::well_known::KUBECTL_CLIENT;
use portcullis_pki::token::{new_token, object_name};

/// The parameters of the request. One that is absent is empty.
#[derive(Clone, Copy, Default)]
pub struct Parameters<'a> {
    pub subject_token: &'a str,
    pub subject_token_type: &'a str,
    pub requested_token_type: &'a str,
    pub actor_token: &'a str,
    pub audience: &'a str,
    pub resource: &'a str,
    pub scope: &'a str,
    /// These two are our own, and are for a child.
    pub expires_in: &'a str,
    pub purpose: &'a str,
}

pub async fn exchange(
    context: &Context,
    client: &AuthenticatedClient,
    parameters: Parameters<'_>,
) -> Result<TokenResponse, Refusal> {
    let Parameters { subject_token, subject_token_type, audience, scope, .. } = parameters;
    let refuse = |error| context.refuse(error);
    check(client, parameters).map_err(refuse)?;
    // An old replica would let a child outlive its parent, and would refuse the other tokens.
    if context.settings.bundle.has_old_replicas() {
        return Err(refuse(Error::ExchangeRefused(HELD_BACK)));
    }
    if ![ACCESS_TOKEN, REFRESH_TOKEN].contains(&subject_token_type) {
        context.core.exchanges.require(&network_of(context.source).to_string(), Limit::Exchanges).map_err(refuse)?;
    }
    let response = match (subject_token_type, audience, scope) {
        (JWT | ID_TOKEN, "", "") => workload::log_in(context, client, subject_token).await?,
        (TICKET, "", "") => member::exchange_ticket(context, client, subject_token, MAX_ACCESS_TOKEN_SECONDS).await?.0,
        (TICKET, "", _) => child_for_ticket(context, client, parameters).await?,
        (JWT | ID_TOKEN | TICKET, ..) => {
            return Err(refuse(Error::ExchangeRefused(
                "a ticket takes no audience, and an ID token takes no audience and no scope",
            )));
        }
        (ACCESS_TOKEN | REFRESH_TOKEN, "", _) => {
            child::issue(context, &subject(context, parameters).await?, parameters).await?
        }
        (ACCESS_TOKEN | REFRESH_TOKEN, _, "") => {
            return hub::ticket_for(context, &subject(context, parameters).await?, audience);
        }
        (ACCESS_TOKEN | REFRESH_TOKEN, ..) => {
            return Err(refuse(Error::ExchangeRefused("give an audience for a ticket, or a scope for a child token")));
        }
        _ => return Err(refuse(Error::ExchangeRefused("subject_token_type is missing, or is not supported"))),
    };
    Ok(TokenResponse { issued_token_type: Some(ACCESS_TOKEN), ..response })
}

fn check(client: &AuthenticatedClient, parameters: Parameters<'_>) -> Result<(), Error> {
    if client.metadata.name != KUBECTL_CLIENT {
        return Err(Error::GrantTypeNotAllowed);
    }
    if parameters.subject_token.is_empty() {
        return Err(Error::ExchangeRefused("subject_token is missing"));
    }
    if !parameters.actor_token.is_empty() || !parameters.resource.is_empty() {
        return Err(Error::ExchangeRefused("actor_token and resource are not supported"));
    }
    let issued_type = if parameters.audience.is_empty() { ACCESS_TOKEN } else { TICKET };
    if !["", issued_type].contains(&parameters.requested_token_type) {
        return Err(Error::ExchangeRefused("requested_token_type is not the type that this exchange gives"));
    }
    Ok(())
}

/// The ticket first creates or renews the person's record at this member, which becomes the parent.
async fn child_for_ticket(
    context: &Context,
    client: &AuthenticatedClient,
    parameters: Parameters<'_>,
) -> Result<TokenResponse, Refusal> {
    // Nobody is given the parent's access token, so it needs to last only as long as the ticket.
    let (parent, subject_ends_at) =
        member::exchange_ticket(context, client, parameters.subject_token, hub::TICKET_SECONDS).await?;
    let parent = access_token(context, parent.access_token.expose()).await?;
    let expires_at = subject_ends_at.into_iter().chain(parent.token.expires_at()).min();
    child::issue(context, &ValidToken { expires_at, ..parent }, parameters).await
}

async fn subject(context: &Context, parameters: Parameters<'_>) -> Result<ValidToken, Refusal> {
    match parameters.subject_token_type {
        REFRESH_TOKEN => context.audited(session_of_refresh_token(context, parameters.subject_token)).await,
        _ => access_token(context, parameters.subject_token).await,
    }
}

async fn access_token(context: &Context, token: &str) -> Result<ValidToken, Refusal> {
    let steps =
        async { validate_text(&context.core, &context.settings, token).await?.map_err(Error::InvalidSubjectToken) };
    context.audited(steps).await
}

/// Gives `token` a new secret and the name that goes with it, and stores it.
async fn store_new(context: &Context, token: OAuthAccessToken) -> Result<TokenResponse, Error> {
    let secret = new_token()?;
    let token = OAuthAccessToken { metadata: ObjectMeta::named(object_name(&secret).unwrap_or_default()), ..token };
    let _turn = context.core.token_queue.acquire(context.source).await?;
    context.store().create(token.clone()).await?;
    context.audit(Event::TokenIssued, Decision::Allow, Facts::of(&token));
    Ok(TokenResponse::new(&token, secret.into(), token.expires_in))
}
