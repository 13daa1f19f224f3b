//! The visitor's own page: who they are, their sessions, and how to get in from a terminal.

use super::error::ConsoleError;
use super::frame::Frame;
use super::visitor::Visitor;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_api::well_known as known;
use portcullis_pki::certificate::from_pem;
use portcullis_pki::token::sha256_hex;
use serde::Deserialize;

pub(super) const OWN_TOKENS: &str = "/apis/oauth.openshift.io/v1/useroauthaccesstokens";

#[derive(Default, Deserialize)]
struct Tokens {
    items: Vec<OAuthAccessToken>,
}

struct Session {
    name: String,
    application: String,
    access: String,
    started: String,
    ends: String,
    is_this_one: bool,
}

#[derive(Template)]
#[template(path = "console/home.html")]
struct Home<'a> {
    frame: &'a Frame,
    user: User,
    sessions: Vec<Session>,
    server: &'a str,
    /// This is empty unless the certificate authority is Portcullis's own.
    fingerprints: Vec<String>,
}

/// Times are shown as rough durations, since a page cannot know its reader's time zone.
fn rough_duration(seconds: i64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= 2 * length) {
        Some((length, unit)) => format!("{} {unit}s", (seconds + length / 2) / length),
        None => "a moment".to_owned(),
    }
}

fn describe(token: OAuthAccessToken, own: &str, now: i64) -> Session {
    let application = match token.client_name.as_str() {
        known::KUBECTL_CLIENT => "kubectl",
        known::CHALLENGING_CLIENT | known::CLI_CLIENT => "oc login",
        known::BROWSER_CLIENT => "Token page",
        known::CONSOLE if token.redirect_uri.is_empty() => "Downloaded kubeconfig",
        known::CONSOLE => "Console",
        other => other,
    };
    let ends = match (token.expires_at(), token.times_out_at()) {
        (_, Some(end)) if end <= now => "timed out".to_owned(),
        (Some(end), _) => format!("ends in {}", rough_duration(end - now)),
        (None, _) => "never ends".to_owned(),
    };
    Session {
        application: application.to_owned(),
        access: token.scopes.join(" "),
        started: rough_duration(now - token.metadata.created_second()),
        is_this_one: token.metadata.name == own,
        name: token.metadata.name,
        ends,
    }
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let request = visitor.request;
    let (user, Tokens { mut items }) =
        tokio::try_join!(visitor.get("/apis/user.openshift.io/v1/users/~"), visitor.get(OWN_TOKENS))?;
    items.sort_by_key(|token| std::cmp::Reverse(token.metadata.created_second()));
    let own_token = visitor.token_name();
    let sessions = items.into_iter().map(|token| describe(token, &own_token, request.context.now())).collect();
    let bundle = &request.settings().bundle;
    let own_authority = if bundle.public_certificate.is_none() { bundle.authority.as_str() } else { "" };
    let fingerprints = from_pem(own_authority).unwrap_or_default().iter().map(|der| sha256_hex(der)).collect();
    Ok(render(&Home { frame, user, sessions, server: &bundle.installation.gateway, fingerprints }))
}
