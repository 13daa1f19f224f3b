//! The visitor's own page: who they are, their sessions, and how to get in from a terminal.

use super::visitor::{Trouble, Visitor};
use super::{Frame, sign_in};
use crate::oauth::{Call, Grant, Problem, found, render};
use askama::Template;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Method, header};
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use portcullis_api::installation::Origin;
use portcullis_api::names;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::user::User;
use portcullis_api::well_known::{self as known, CONSOLE_PATH};
use portcullis_pki::token::object_name;
use serde::Deserialize;
use serde_json::{Value, json};

const OWN_TOKENS: &str = "/apis/oauth.openshift.io/v1/useroauthaccesstokens";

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
    /// Empty unless the authority is Portcullis's own.
    fingerprints: Vec<String>,
}

/// Roughly, since a page cannot know its reader's time zone.
fn span(seconds: i64) -> String {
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
        (Some(end), _) => format!("ends in {}", span(end - now)),
        (None, _) => "never ends".to_owned(),
    };
    Session {
        application: application.to_owned(),
        access: token.scopes.join(" "),
        started: span(now - token.metadata.created_second()),
        is_this_one: token.metadata.name == own,
        name: token.metadata.name,
        ends,
    }
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, Trouble> {
    let (user, Tokens { mut items }) =
        tokio::try_join!(visitor.get("/apis/user.openshift.io/v1/users/~"), visitor.get(OWN_TOKENS))?;
    items.sort_by_key(|token| std::cmp::Reverse(token.metadata.created_second()));
    let (own, now) = (object_name(visitor.token.expose()).unwrap_or_default(), Timestamp::now().as_second());
    let sessions = items.into_iter().map(|token| describe(token, &own, now)).collect();
    let settings = &visitor.call.settings;
    let own_authority =
        if settings.bundle.public_certificate.is_none() { settings.public_authority.as_str() } else { "" };
    let certificates = portcullis_pki::certificate::from_pem(own_authority).unwrap_or_default();
    let fingerprints = certificates.iter().map(|der| portcullis_pki::token::sha256_hex(der)).collect();
    Ok(render(&Home { frame, user, sessions, server: &settings.bundle.installation.gateway, fingerprints }))
}

pub(super) async fn end_session(visitor: &Visitor<'_>, name: &str) -> Result<(), Problem> {
    names::token(name).map_err(|rule| Problem::invalid_request(format!("the session's name {rule}")))?;
    let path = format!("{OWN_TOKENS}/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    Ok(visitor.send::<Value>(Method::DELETE, &path, None).await.map(drop)?)
}

pub(super) async fn revoke(call: Call) -> Response {
    let outcome = async {
        call.require_our_form()?;
        let (visitor, name) = (Visitor::of(&call).await?, call.form.text("name"));
        end_session(&visitor, name).await?;
        let is_this_one = object_name(visitor.token.expose()).is_some_and(|own| own == name);
        Ok(if is_this_one { sign_in::signed_out(&call) } else { found(CONSOLE_PATH) })
    };
    call.answer(outcome.await)
}

/// With a token of its own, so that it can be revoked alone, and outlasts signing out.
pub(super) async fn kubeconfig(call: Call) -> Response {
    let outcome = async {
        call.require_our_form()?;
        let visitor = Visitor::of(&call).await?;
        let token = Grant::duplicate(&call, &*sign_in::client(&call)?, &visitor.token).await?;
        let server = &call.settings.bundle.installation.gateway;
        let cluster = Origin::parse(server).map(|it| format!("{}:{}", it.host, it.port)).unwrap_or_default();
        let user = format!("{}/{cluster}", visitor.user.username);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": user,
            "contexts": [{"name": user, "context": {"cluster": cluster, "user": user}}],
            "clusters": [{"name": cluster, "cluster": {"server": server, "certificate-authority-data": STANDARD.encode(&call.settings.public_authority)}}],
            "users": [{"name": user, "user": {"token": token}}],
        });
        let headers = [
            (header::CONTENT_TYPE, "application/yaml"),
            (header::CONTENT_DISPOSITION, "attachment; filename=kubeconfig"),
        ];
        Ok((headers, serde_saphyr::to_string(&config).unwrap_or_else(|_| config.to_string())).into_response())
    };
    call.answer(outcome.await)
}
