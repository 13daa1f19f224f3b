//! The forms that have addresses of their own: sign out, end a session, and download a kubeconfig.

use super::error::ConsoleError;
use super::sign_in;
use super::visitor::Visitor;
use crate::cookies;
use crate::pages::render;
use crate::request::Request;
use crate::response::found;
use askama::Template;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header;
use portcullis_api::installation::Origin;
use portcullis_api::names;
use portcullis_api::well_known::CONSOLE_PATH;
use portcullis_identity::{Refusal, grant};
use serde_json::json;

#[derive(Template)]
#[template(path = "console/signed_out.html")]
struct SignedOut;

/// This ends the console's own token, and no other session.
pub(super) async fn logout(request: Request) -> Response {
    let outcome = async {
        cookies::require_own_form(&request)?;
        match Visitor::of(&request).await {
            Ok(visitor) => delete_token(&visitor, &visitor.token_name()).await?,
            Err(ConsoleError::SignedOut) => {}
            Err(error) => return Err(error.audited(&request)),
        }
        Ok(signed_out(&request))
    };
    request.respond(outcome.await)
}

pub(super) async fn revoke(request: Request) -> Response {
    let outcome = async {
        let visitor = submitter(&request).await?;
        let name = request.form.text("name");
        delete_token(&visitor, name).await?;
        Ok(if name == visitor.token_name() { signed_out(&request) } else { found(CONSOLE_PATH) })
    };
    request.respond(outcome.await)
}

pub(super) async fn kubeconfig(request: Request) -> Response {
    request.respond(new_kubeconfig(&request).await)
}

/// The kubeconfig gets a token of its own, so that it can be revoked alone, and outlasts signing out.
async fn new_kubeconfig(request: &Request) -> Result<Response, Refusal> {
    let visitor = submitter(request).await?;
    let certificates = request.issuer.replica.certificates().map_err(|outage| request.refuse(outage))?;
    let token = grant::copy_token(&request.context, &sign_in::client(request)?, &visitor.token).await?;
    let server = &request.settings().bundle.installation.gateway;
    let cluster = Origin::parse(server).map(|origin| format!("{}:{}", origin.host, origin.port)).unwrap_or_default();
    let user = format!("{}/{cluster}", visitor.user.username);
    let authority = STANDARD.encode(&certificates.public_authority);
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": user,
        "contexts": [{"name": user, "context": {"cluster": cluster, "user": user}}],
        "clusters": [{"name": cluster, "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": user, "user": {"token": token}}],
    });
    let headers =
        [(header::CONTENT_TYPE, "application/yaml"), (header::CONTENT_DISPOSITION, "attachment; filename=kubeconfig")];
    Ok((headers, serde_saphyr::to_string(&config).unwrap_or_else(|_| config.to_string())).into_response())
}

/// The visitor who submitted one of our own forms.
async fn submitter(request: &Request) -> Result<Visitor<'_>, Refusal> {
    cookies::require_own_form(request)?;
    Visitor::of(request).await.map_err(|error| error.audited(request))
}

async fn delete_token(visitor: &Visitor<'_>, name: &str) -> Result<(), Refusal> {
    let request = visitor.request;
    names::token(name).map_err(|rule| request.malformed(format!("the session's name {rule}")))?;
    visitor.delete_token(name).await.map_err(|error| error.audited(request))
}

/// This is a page and not a redirect, which a provider with single sign-on would answer by signing them in again.
fn signed_out(request: &Request) -> Response {
    let response = cookies::remove(request, cookies::CONSOLE, render(&SignedOut));
    cookies::remove_session(request, response)
}
