//! Reads a client's credentials at the token endpoint and its neighbours (RFC 6749, section 2.3).

use crate::authenticate::basic_credentials;
use crate::request::Request;
use portcullis_api::Secret;
use portcullis_identity::Refusal;
use portcullis_identity::clients::{self, AuthenticatedClient};

pub(crate) const PARAMETERS: [&str; 18] = [
    "grant_type",
    "code",
    "redirect_uri",
    "client_id",
    "client_secret",
    "code_verifier",
    "refresh_token",
    "device_code",
    "scope",
    "token",
    "subject_token",
    "subject_token_type",
    "requested_token_type",
    "actor_token",
    "audience",
    "resource",
    "expires_in",
    "name",
];

pub(crate) async fn authenticate_client(request: &Request) -> Result<AuthenticatedClient, Refusal> {
    request.require_unrepeated(&request.form, &PARAMETERS)?;
    let (name, secrets) = match (credentials_in_header(request)?, request.form.get("client_id")) {
        (Some((name, _)), Some(client_id)) if form_decoded(&name) != client_id => {
            return Err(request.malformed("client_id differs from the name in the Authorization header"));
        }
        // RFC 6749 has both parts form-encoded inside Basic. Go's clients do that, and curl's users do not.
        (Some((name, secret)), _) => (form_decoded(&name), vec![form_decoded(secret.expose()).into(), secret]),
        (None, Some(client_id)) => (client_id.to_owned(), vec![request.form.text("client_secret").into()]),
        (None, None) => return Err(request.malformed("the client must be named, by HTTP Basic or client_id")),
    };
    clients::authenticate(&request.context, &name, &secrets).await
}

/// A service account's name has colons, and HTTP Basic alone would end the name at the first of them.
fn credentials_in_header(request: &Request) -> Result<Option<(String, Secret)>, Refusal> {
    let Some((name, rest)) = basic_credentials(request)? else { return Ok(None) };
    Ok(Some(match rest.expose().rsplit_once(':') {
        Some((tail, secret)) if name == "system" && tail.starts_with("serviceaccount:") => {
            (format!("{name}:{tail}"), secret.into())
        }
        _ => (name, rest),
    }))
}

fn form_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}
