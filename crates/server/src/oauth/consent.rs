//! `/oauth/authorize/approve`: asks a person before a `prompt` client gets access, and remembers the answer.

use super::authenticate::{Attempt, Person};
use super::authorize::{Authorization, Resumption, Terms, chosen_provider};
use super::problem::Problem;
use super::{Call, found, pages};
use crate::audit::{Decision, Event, Facts};
use crate::net::params::Params;
use axum::response::Response;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::oauth::{OAuthClient, OAuthClientAuthorization as Consent};
use portcullis_api::scope::{EMAIL, MAX_SCOPES, OFFLINE_ACCESS, OPENID, PROFILE, Scope};
use portcullis_store::Error as StoreError;
use std::sync::Arc;

const WRITE_ATTEMPTS: usize = 3;

/// What this very person has approved for this very client; namesakes inherit nothing.
fn approved<'a>(consent: Option<&'a Arc<Consent>>, client: &OAuthClient, person: &Person) -> &'a [String] {
    let applies = |consent: &&Arc<Consent>| {
        consent.metadata.is_live() && consent.user_uid == person.uid && consent.client_uid == client.metadata.uid
    };
    consent.filter(applies).map_or(&[], |consent| &consent.scopes)
}

pub(super) async fn is_given(
    call: &Call,
    client: &OAuthClient,
    person: &Person,
    scopes: &[String],
) -> Result<bool, StoreError> {
    if client.grant_method == "auto" {
        return Ok(true);
    }
    let covers =
        |consent: Option<&Arc<Consent>>| scopes.iter().all(|scope| approved(consent, client, person).contains(scope));
    let name = Consent::name_for(&person.name, &client.metadata.name);
    let indexed = call.store().index()?.live::<Consent>(&name);
    // The approval may have gone through another replica a moment ago.
    Ok(covers(indexed.as_ref()) || covers(call.store().fetch(&name).await?.as_ref()))
}

pub(super) fn ask(request: &Authorization, terms: &Terms) -> Response {
    let params = Params::default()
        .with("client_id", &request.client.metadata.name)
        .with("redirect_uri", request.redirect_uri.as_str())
        .with("scope", &terms.scopes.join(" "))
        .with("then", &request.resumption().url());
    found(&format!("authorize/approve?{}", params.encode()))
}

pub(super) async fn get(call: Call) -> Response {
    call.answer(show(&call).await)
}

pub(super) async fn post(call: Call) -> Response {
    call.answer(decide(&call).await)
}

/// Client, address and scopes all come from `then`, so the page cannot show one thing and grant another.
async fn resume(call: &Call, then: &str) -> Result<(Authorization, Terms, Option<Person>), Problem> {
    let request = Authorization::new(call, Resumption::parse(then)?.0).await?;
    let terms = request.terms()?;
    let person = match call.authenticate(chosen_provider(call, &request.params)?).await? {
        Attempt::Known(person) => Some(person),
        _ => None,
    };
    Ok((request, terms, person))
}

async fn show(call: &Call) -> Result<Response, Problem> {
    let (request, terms, person) = resume(call, call.query.text("then")).await?;
    let then = request.resumption().url();
    let Some(person) = person else { return Ok(back_to(call, &request.resumption())) };
    call.form_page(|csrf| {
        pages::render(&pages::Consent {
            action: if call.vouched_for().is_some() { "approve" } else { "/oauth/authorize/approve" },
            client: &request.client.metadata.name,
            user: &person.name,
            redirect_uri: request.redirect_uri.as_str(),
            scopes: terms.scopes.iter().map(|scope| (scope.as_str(), describe(scope))).collect(),
            then: &then,
            csrf,
        })
    })
}

async fn decide(call: &Call) -> Result<Response, Problem> {
    call.require_our_form()?;
    let (request, terms, person) = resume(call, call.form.text("then")).await?;
    // If someone else has logged in since the page was shown, they are asked afresh.
    let Some(person) = person.filter(|person| person.name == call.form.text("user_name")) else {
        return Ok(back_to(call, &request.resumption()));
    };
    let mut scopes = terms.scopes.clone();
    scopes.retain(|scope| call.form.all("scope").any(|ticked| ticked == scope));
    let facts = Facts { user: &person.name, client: &request.client.metadata.name, ..Facts::default() };
    // Alone, `offline_access` would be read as a request for everything.
    if call.form.all("approve").next().is_none() || scopes.iter().all(|scope| scope == OFFLINE_ACCESS) {
        call.audit(Event::Consent, Decision::Deny("access_denied"), Facts { scopes: &terms.scopes, ..facts });
        return Ok(back_to(call, &Resumption(request.params.with("error", "access_denied"))));
    }
    remember(call, &request.client, &person, &scopes).await?;
    call.audit(Event::Consent, Decision::Allow, Facts { scopes: &scopes, ..facts });
    Ok(back_to(call, &Resumption(request.params.with("scope", &scopes.join(" ")))))
}

/// A front proxy may serve us under a path of its own.
fn back_to(call: &Call, then: &Resumption) -> Response {
    found(&if call.vouched_for().is_some() { format!("../authorize?{}", then.0.encode()) } else { then.url() })
}

async fn remember(call: &Call, client: &OAuthClient, person: &Person, scopes: &[String]) -> Result<(), StoreError> {
    let name = Consent::name_for(&person.name, &client.metadata.name);
    for _ in 0..WRITE_ATTEMPTS {
        let existing = call.store().fetch::<Consent>(&name).await?;
        let earlier = approved(existing.as_ref(), client, person).iter().filter(|scope| !scopes.contains(scope));
        let consent = Consent {
            metadata: existing.as_ref().map_or_else(|| ObjectMeta::named(&name), |existing| existing.metadata.clone()),
            client_name: client.metadata.name.clone(),
            client_uid: client.metadata.uid.clone(),
            user_name: person.name.clone(),
            user_uid: person.uid.clone(),
            scopes: scopes.iter().chain(earlier).take(MAX_SCOPES).cloned().collect(),
        };
        let written =
            if existing.is_some() { call.store().update(consent).await } else { call.store().create(consent).await };
        if !written.as_ref().is_err_and(StoreError::is_lost_race) {
            return written.map(drop);
        }
    }
    Err(StoreError::Conflict)
}

pub(super) fn describe(scope: &str) -> String {
    match Scope::parse(scope) {
        Some(Scope::Full) => "Do everything that you can do, including reading Secrets".to_owned(),
        Some(Scope::Info) => "Read your user name, identities and groups".to_owned(),
        Some(Scope::CheckAccess) => "Check what you are allowed to do".to_owned(),
        Some(Scope::ListProjects) => "List your projects".to_owned(),
        Some(Scope::ListScopedProjects) => "List the projects that its other scopes cover".to_owned(),
        Some(Scope::Role { role, namespace, escalating }) => {
            let place = if namespace == "*" { "every namespace".to_owned() } else { format!("namespace {namespace}") };
            let secrets = if escalating { "including" } else { "but not" };
            format!("Use your rights within role {role} in {place}, {secrets} Secrets and access control")
        }
        Some(Scope::OpenId(scope)) => match scope {
            OPENID => "Know your user name and groups",
            PROFILE => "Know your full name",
            EMAIL => "Know your email address",
            OFFLINE_ACCESS => "Stay logged in without asking you again",
            _ => "Know your groups",
        }
        .to_owned(),
        None => String::new(),
    }
}
