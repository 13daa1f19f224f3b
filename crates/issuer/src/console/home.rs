//! The visitor's own page: who they are, how they prove it, their grants and sessions, and how to get in from a terminal.

use super::error::ConsoleError;
use super::frame::Frame;
use super::times::rough_duration;
use super::visitor::{OWN_TOKENS, Visitor};
use super::{access, factors};
use crate::login_command::login_command;
use crate::pages::render;
use askama::Template;
use axum::response::Response;
use portcullis_api::account::OwnAccount;
use portcullis_api::history::ChangeEntry;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::people::{AuditQuery, Grant, GrantList};
use portcullis_api::user::User;
use portcullis_api::well_known as known;
use portcullis_identity::history;
use serde::Deserialize;

const RECENT_EVENTS: usize = 10;
const PAST_GRANTS: usize = 3;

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
    account: OwnAccount,
    methods: String,
    is_kubeadmin: bool,
    grants: Vec<Grant>,
    may_request: bool,
    sessions: Vec<Session>,
    events: Vec<ChangeEntry>,
    server: &'a str,
    command: String,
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
    let account = visitor.session().await?.describe()?;
    let GrantList { grants, requestable } = portcullis_identity::access::list(&visitor.caller).await?;
    Ok(render(&Home {
        frame,
        user,
        methods: account.methods.iter().map(|method| method_in_words(method)).collect::<Vec<_>>().join(" and "),
        is_kubeadmin: account.user == known::KUBEADMIN_USER,
        grants: own_grants(grants, &account.user),
        may_request: !requestable.is_empty(),
        sessions,
        events: recent_events(visitor).await?,
        account,
        server: &request.settings().bundle.installation.gateway,
        command: login_command(request.settings(), None),
    }))
}

fn method_in_words(method: &str) -> &str {
    match method {
        "basic" | "form" => "a password",
        "redirect" => "your provider's pages",
        "header" => "a front proxy",
        "totp" => "an authenticator app",
        "passkey" => "a passkey",
        "recovery" => "a recovery code",
        other => other,
    }
}

fn own_grants(grants: Vec<Grant>, user: &str) -> Vec<Grant> {
    let (past, mut shown): (Vec<_>, Vec<_>) =
        grants.into_iter().filter(|grant| grant.user == user).partition(access::is_over);
    shown.extend(past.into_iter().take(PAST_GRANTS));
    shown
}

/// What they have done to others is left out, because it would push their logins off the list.
async fn recent_events(visitor: &Visitor<'_>) -> Result<Vec<ChangeEntry>, ConsoleError> {
    let user = visitor.caller.name();
    let wanted = AuditQuery { user: user.to_owned(), with_logins: true, ..AuditQuery::default() };
    let events = history::query(&visitor.caller, &wanted).await?.events;
    Ok(events.into_iter().filter(|event| &*event.user == user).take(RECENT_EVENTS).collect())
}

pub(super) async fn submit(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    match visitor.request.form.text("intent") {
        "end" => access::submit(visitor, frame).await,
        _ => factors::submit(visitor, frame).await,
    }
}
