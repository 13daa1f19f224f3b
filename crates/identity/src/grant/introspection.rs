//! Describes a token: to a client with a secret (RFC 7662), or to its own holder, as OpenShift's `/oauth/info` does.

use super::refresh::fetch_session;
use super::session::RefreshToken;
use crate::clients::{AuthenticatedClient, is_service_account};
use crate::context::Context;
use crate::error::Error;
use crate::groups::groups_of_token;
use crate::openid::subject;
use crate::refusal::Refusal;
use crate::review::validate_text;
use portcullis_api::oauth::OAuthAccessToken;
use serde::Serialize;

#[derive(Serialize)]
pub struct Introspection {
    active: bool,
    /// Nothing is said of a token that is not active.
    #[serde(flatten)]
    details: Option<Details>,
}

#[derive(Serialize)]
struct Details {
    token_type: &'static str,
    iss: String,
    client_id: String,
    scope: String,
    sub: String,
    username: String,
    groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    amr: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_time: Option<i64>,
    iat: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    exp: Option<i64>,
}

pub async fn introspect(context: &Context, client: &AuthenticatedClient, text: &str) -> Result<Introspection, Refusal> {
    let steps = async {
        if client.is_public() && !is_service_account(client) {
            return Err(Error::PublicClientCannotIntrospect);
        }
        let details = match RefreshToken::open(context, text) {
            Some(refresh_token) => describe_refresh_token(context, client, &refresh_token).await?,
            None => describe_access_token(context, text).await?,
        };
        Ok(Introspection { active: details.is_some(), details })
    };
    context.audited(steps).await
}

/// A refresh token is active only for its own client, and only until it is spent.
async fn describe_refresh_token(
    context: &Context,
    client: &AuthenticatedClient,
    token: &RefreshToken,
) -> Result<Option<Details>, Error> {
    let Ok(session) = fetch_session(context, token).await? else { return Ok(None) };
    let is_current = session.renewal.as_ref().is_some_and(|renewal| renewal.generation == token.generation());
    if !is_current || session.client_uid != client.metadata.uid {
        return Ok(None);
    }
    details(context, &session, "refresh_token", session.expires_at()).map(Some)
}

async fn describe_access_token(context: &Context, text: &str) -> Result<Option<Details>, Error> {
    let Ok(valid) = validate_text(&context.core, &context.settings, text).await? else { return Ok(None) };
    details(context, &valid.token.to_token(), "Bearer", valid.expires_at).map(Some)
}

fn details(
    context: &Context,
    token: &OAuthAccessToken,
    token_type: &'static str,
    expires_at: Option<i64>,
) -> Result<Details, Error> {
    Ok(Details {
        token_type,
        iss: context.settings.issuer().to_owned(),
        client_id: token.client_name.clone(),
        scope: token.scopes.join(" "),
        sub: subject(token).to_owned(),
        username: token.user_name.clone(),
        groups: groups_of_token(context, &*context.store().index()?, token),
        amr: token.amr.clone(),
        auth_time: Some(token.auth_time).filter(|&time| time > 0),
        iat: token.metadata.created_second(),
        exp: expires_at,
    })
}

#[derive(Serialize)]
pub struct TokenInfo<'a> {
    access_token: &'a str,
    client_id: String,
    /// 0 means that the token never expires.
    expires_in: i64,
    scope: String,
    token_type: &'static str,
}

pub async fn token_info<'a>(context: &Context, access_token: &'a str) -> Result<TokenInfo<'a>, Refusal> {
    let steps = async {
        let valid = validate_text(&context.core, &context.settings, access_token).await?;
        let valid = valid.map_err(|_| Error::NoTokenInfo)?;
        Ok(TokenInfo {
            access_token,
            client_id: valid.outline().client_name.clone(),
            expires_in: valid.expires_at.map_or(0, |end| end - context.now()),
            scope: valid.outline().scopes.join(" "),
            token_type: "Bearer",
        })
    };
    context.audited(steps).await
}
