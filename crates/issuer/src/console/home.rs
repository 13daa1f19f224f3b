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
use portcullis_api::clusters::HUB_USER_PREFIX;
use portcullis_api::history::ChangeEntry;
use portcullis_api::oauth::OAuthAccessToken;
use portcullis_api::people::{AuditQuery, Grant, GrantList};
use portcullis_api::user::User;
use portcullis_api::well_known as known;
use portcullis_identity::history;
use portcullis_identity::member;
use portcullis_identity::review::MAX_CHILD_DEPTH;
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
    is_child: bool,
}

#[derive(Template)]
#[template(path = "console/home.html")]
struct Home<'a> {
    frame: &'a Frame,
    user: User,
    account: OwnAccount,
    methods: String,
    /// kubeadmin has no account, and a hub's person has theirs at the hub.
    has_account: bool,
    hub: Option<String>,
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
    let application = match (token.is_child(), &*token.purpose) {
        (true, "") => "Child token".to_owned(),
        (true, name) => format!("Child token {name}"),
        (false, "") => application.to_owned(),
        (false, member) => format!("Login at the member {member}"),
    };
    let ends = match (token.expires_at(), token.times_out_at()) {
        (_, Some(end)) if end <= now => "timed out".to_owned(),
        (Some(end), _) => format!("ends in {}", rough_duration(end - now)),
        (None, _) => "never ends".to_owned(),
    };
    Session {
        application,
        is_child: token.is_child(),
        access: token.scopes.join(" "),
        started: rough_duration(now - token.metadata.created_second()),
        is_this_one: token.metadata.name == own,
        name: token.metadata.name,
        ends,
    }
}

/// The children of `parent`, each followed by its own. A child whose parent has gone has ended, and is left out.
fn with_descendants<'a>(tokens: &'a [OAuthAccessToken], parent: &str, depth: usize) -> Vec<&'a OAuthAccessToken> {
    let children = tokens.iter().filter(|token| depth <= MAX_CHILD_DEPTH && *token.parent == *parent);
    children
        .flat_map(|child| [vec![child], with_descendants(tokens, &child.metadata.name, depth + 1)].concat())
        .collect()
}

pub(super) async fn show(visitor: &Visitor<'_>, frame: &Frame) -> Result<Response, ConsoleError> {
    let request = visitor.request;
    let (user, Tokens { mut items }) =
        tokio::try_join!(visitor.get("/apis/user.openshift.io/v1/users/~"), visitor.get(OWN_TOKENS))?;
    items.sort_by_key(|token| std::cmp::Reverse(token.metadata.created_second()));
    let own_token = visitor.token_name();
    let in_order = with_descendants(&items, "", 0).into_iter().cloned();
    let sessions = in_order.map(|token| describe(token, &own_token, request.context.now())).collect();
    let account = visitor.session().await?.describe()?;
    let hub = member::hub_url(&request.context).filter(|_| account.user.starts_with(HUB_USER_PREFIX));
    let GrantList { grants, requestable } = portcullis_identity::access::list(&visitor.caller).await?;
    // The history of a hub's person is at the hub.
    let events = if hub.is_some() { Vec::new() } else { recent_events(visitor).await? };
    Ok(render(&Home {
        frame,
        user,
        methods: account.methods.iter().map(|method| method_in_words(method)).collect::<Vec<_>>().join(" and "),
        has_account: account.user != known::KUBEADMIN_USER && hub.is_none(),
        hub,
        grants: own_grants(grants, &account.user),
        may_request: !requestable.is_empty(),
        sessions,
        events,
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
