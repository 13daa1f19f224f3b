//! The device flow (RFC 8628). The first write is a person's decision, after they have logged in.
//!
//! The decision is an OAuthAuthorizeToken whose name is derived from the user code, so no code hashes to it. The device
//! code holds the token that it will yield, and is spent as any other code is.

use super::authenticate::{Attempt, Person};
use super::authorize::{Resumption, chosen_provider, permitted_scopes};
use super::grant::{DEAD_CODE, Grant, Issued};
use super::problem::Problem;
use super::token::authenticated_client;
use super::user_code::{LIFE_SECONDS, UserCode};
use super::{Call, consent, found, login, pages};
use crate::apiserver::Recent;
use crate::audit::{Decision, Event, Facts};
use crate::net::params::Params;
use axum::Json;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use portcullis_api::meta::ObjectMeta;
use portcullis_api::names::{self, TOKEN_PREFIX};
use portcullis_api::oauth::{OAuthAuthorizeToken, OAuthClient};
use portcullis_api::{Kind, Resource, Secret};
use portcullis_pki::seal::Purpose;
use portcullis_pki::token::new_token;
use portcullis_store::{CODE_LIFETIME, Error as StoreError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";
pub(super) const START_PATH: &str = "/oauth/device/code";
pub(super) const PAGE_PATH: &str = "/oauth/device";
const POLL_SECONDS: u64 = 2;
const TOO_SOON: Duration = Duration::from_secs(1);
/// Wrong codes from one address, with under five seconds between them, before it is told to slow down.
const WRONG_CODES: u32 = 10;
/// Each is a record in the cluster for as long as a code lasts.
const MAX_DECISIONS_PER_USER: usize = 20;
const MISTYPED: &str = "that code is mistyped or has expired";

#[derive(Default)]
pub(super) struct Devices {
    polls: Recent<Instant>,
    wrong_codes: Recent<u32>,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    user_code: String,
    client_uid: String,
    token: Secret,
    expires_at: i64,
}

fn decision_name(call: &Call, user_code: &str, client_uid: &str) -> String {
    format!("{TOKEN_PREFIX}{}", call.settings.sealer.derive(Purpose::Device, &["decision", user_code, client_uid]))
}

pub(super) async fn start(call: Call) -> Response {
    call.answer_in_json(codes(&call).await.map(Json))
}

async fn codes(call: &Call) -> Result<Value, Problem> {
    let client = authenticated_client(call).await?;
    if names::service_account(&client.metadata.name).is_some() {
        return Err(Problem::unauthorized_client("a service account cannot use the device flow"));
    }
    let (sealer, now) = (&call.settings.sealer, Timestamp::now().as_second());
    let code = UserCode::new(sealer, &client.metadata.uid, &permitted_scopes(&client, call.form.text("scope"))?, now)?;
    let user_code =
        code.ok_or_else(|| Problem::new("invalid_scope", "a device cannot ask for a role scope"))?.to_string();
    let (client_uid, token) = (client.metadata.uid.clone(), new_token()?.into());
    let waiting = Waiting { user_code: user_code.clone(), client_uid, token, expires_at: now + LIFE_SECONDS };
    let page = format!("{}{PAGE_PATH}", call.settings.issuer());
    Ok(json!({
        // It opens for ever, so that one that has expired can be told from one that was never ours.
        "device_code": sealer.seal(Purpose::Device, &waiting, i64::MAX)?,
        "verification_uri_complete": format!("{page}?user_code={user_code}"),
        "verification_uri": page,
        "user_code": user_code,
        "expires_in": LIFE_SECONDS,
        "interval": POLL_SECONDS,
    }))
}

pub(super) async fn poll(call: &Call, client: &OAuthClient) -> Result<Issued, Problem> {
    let (sealer, now) = (&call.settings.sealer, Timestamp::now());
    let waiting = sealer.open::<Waiting>(Purpose::Device, call.form.text("device_code"), now);
    let waiting = waiting.filter(|waiting| waiting.client_uid == client.metadata.uid);
    let waiting = waiting.ok_or_else(|| Problem::invalid_grant("device_code is missing, or is not this client's"))?;
    if now.as_second() >= waiting.expires_at {
        return Err(Problem::new("expired_token", "the code was not entered in time"));
    }
    let name = decision_name(call, &waiting.user_code, &waiting.client_uid);
    let decision = call.store().index()?.live::<OAuthAuthorizeToken>(&name);
    let person = decision.and_then(|decision| sealer.open::<Option<Person>>(Purpose::Device, &decision.state, now));
    let Some(person) = person else {
        let polls = &call.issuer.devices.polls;
        let is_too_soon = polls.get(&name).is_some_and(|at| at.elapsed() < TOO_SOON);
        polls.remember(name, Instant::now());
        let code = if is_too_soon { "slow_down" } else { "authorization_pending" };
        return Err(Problem::new(code, "the code has not been approved yet").audited());
    };
    let person = person.ok_or_else(|| Problem::access_denied("the user refused"))?;
    let scopes = UserCode::parse(&waiting.user_code).map(|code| code.scopes().join(" ")).unwrap_or_default();
    let mut grant = Grant::new(client, person, permitted_scopes(client, &scopes)?, String::new(), None)?;
    grant.token = waiting.token;
    let issued = grant.issue(call, client, Some(name)).await;
    issued.map_err(|problem| if problem.description == DEAD_CODE { Problem::invalid_grant(DEAD_CODE) } else { problem })
}

fn recognise(call: &Call, typed: &str) -> Result<(UserCode, Arc<OAuthClient>), Problem> {
    let (index, now) = (call.store().index()?, Timestamp::now().as_second());
    let recognised = UserCode::parse(typed).and_then(|code| {
        let mut clients = index.objects(Kind::OAuthClient, "").filter_map(|it| OAuthClient::within(&it).cloned());
        let client =
            clients.find(|it| it.metadata.is_live() && code.is_for(&call.settings.sealer, &it.metadata.uid, now))?;
        Some((code, client.clone()))
    });
    recognised.ok_or_else(|| {
        let (tally, source) = (&call.issuer.devices.wrong_codes, call.source.to_string());
        let count = tally.get(&source).unwrap_or(0).saturating_add(1);
        tally.remember(source, count);
        match count > WRONG_CODES {
            true => Problem::too_many("too many wrong codes have been tried", Duration::from_secs(5)),
            false => Problem::invalid_request(MISTYPED),
        }
    })
}

fn resumption(code: &UserCode) -> Resumption {
    Resumption(Params::default().with("user_code", &code.to_string()))
}

pub(super) async fn enter(call: Call) -> Response {
    match call.query.get("user_code").map(|typed| recognise(&call, typed)) {
        None => pages::render(&pages::DeviceCode { error: None }),
        Some(Ok((code, _))) => found(&resumption(&code).url()),
        Some(Err(problem)) => {
            call.audit_problem(&problem);
            let page = pages::render(&pages::DeviceCode { error: Some(&problem.description) });
            (problem.status, problem.retry_after(), page).into_response()
        }
    }
}

fn require_room(call: &Call, user: &str) -> Result<(), Problem> {
    let index = call.store().index()?;
    let decisions = index.objects(Kind::OAuthAuthorizeToken, "");
    let own = decisions.filter(|decision| decision.parties().is_some_and(|parties| parties.user == user));
    let has_room = own.count() < MAX_DECISIONS_PER_USER;
    let refusal = || {
        Problem::too_many("you have answered for too many devices", Duration::from_secs(CODE_LIFETIME.unsigned_abs()))
    };
    has_room.then_some(()).ok_or_else(refusal)
}

/// Always asks, whatever the client's `grantMethod`: a link must not be enough to hand over an account.
pub(super) async fn approve(call: &Call, params: Params) -> Result<Response, Problem> {
    let (code, client) = recognise(call, params.text("user_code"))?;
    let (user_code, scopes, provider) = (code.to_string(), code.scopes(), chosen_provider(call, &params)?);
    let person = match call.authenticate(provider).await? {
        Attempt::Known(person) => person,
        Attempt::Anonymous => return login::invite(call, provider, &resumption(&code)).await,
        Attempt::Denied(why) => return Err(Problem::forbidden("access_denied", why).audited()),
        Attempt::Unmapped(fault) => return Err(Problem::forbidden(fault.reason(), fault.to_string()).audited()),
    };
    let (client_name, user) = (&client.metadata.name, &person.name);
    if call.form.text("user_name") != user {
        let scopes = scopes.iter().map(|scope| consent::describe(scope)).collect();
        return call.form_page(|csrf| {
            pages::render(&pages::DeviceApproval { client: client_name, user, user_code: &user_code, scopes, csrf })
        });
    }
    call.require_our_form()?;
    require_room(call, user)?;
    let is_approved = call.form.all("approve").next().is_some();
    let expires_at = Timestamp::now().as_second() + CODE_LIFETIME;
    let decision = OAuthAuthorizeToken {
        metadata: ObjectMeta::named(decision_name(call, &user_code, &client.metadata.uid)),
        client_name: client_name.clone(),
        expires_in: CODE_LIFETIME,
        scopes: scopes.clone(),
        state: call.settings.sealer.seal(Purpose::Device, &is_approved.then_some(&person), expires_at)?,
        user_name: user.clone(),
        user_uid: person.uid.clone(),
        ..OAuthAuthorizeToken::default()
    };
    match call.store().create(decision).await {
        Ok(stored) => call.store().settle(&stored).await,
        Err(StoreError::AlreadyExists) => return Err(Problem::invalid_request("this code has been used already")),
        Err(other) => return Err(other.into()),
    }
    let facts = Facts { user, identity: &person.identity, client: client_name, scopes: &scopes, ..Facts::default() };
    call.audit(
        Event::DeviceApproval,
        if is_approved { Decision::Allow } else { Decision::Deny("access_denied") },
        facts,
    );
    Ok(call.end_session(pages::render(&pages::DeviceDone { is_approved })))
}
