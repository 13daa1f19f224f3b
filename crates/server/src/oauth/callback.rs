//! A browser's trip to a provider, and `/oauth2callback/NAME`, where it comes back.
//!
//! Nothing is stored meanwhile. `state` is sealed and tied to the browser's cookie, and the nonce and the PKCE verifier
//! are derived from it.

use super::authenticate::{Attempt, Method};
use super::authorize::Resumption;
use super::problem::Problem;
use super::{Call, found, login, throttle};
use crate::audit::{Decision, Event, Facts};
use crate::login_provider::LoginProvider;
use axum::extract::Path;
use axum::response::Response;
use jiff::Timestamp;
use portcullis_api::Secret;
use portcullis_pki::seal::Purpose;
use portcullis_providers::{RedirectProvider, UpstreamLogin, Verdict};
use serde::{Deserialize, Serialize};

/// Long enough for a second factor, or a forgotten password.
const TRIP_SECONDS: i64 = 15 * 60;
const MAX_ERROR_BYTES: usize = 60;

#[derive(Serialize, Deserialize)]
struct Trip {
    /// Stands for the browser and the provider together.
    binding: Secret,
    then: String,
}

struct Papers {
    redirect_uri: String,
    state: String,
    nonce: String,
    verifier: Secret,
}

impl Papers {
    fn new(call: &Call, provider: &LoginProvider, state: &str) -> Self {
        let derive = |what| call.settings.sealer.derive(Purpose::UpstreamLogin, &[what, state]);
        Self {
            redirect_uri: format!("{}/oauth2callback/{}", call.settings.issuer(), login::path_segment(provider)),
            state: state.to_owned(),
            nonce: derive("nonce"),
            verifier: derive("verifier").into(),
        }
    }

    fn errand(&self) -> UpstreamLogin<'_> {
        let Self { redirect_uri, state, nonce, verifier } = self;
        UpstreamLogin { redirect_uri, state, nonce, code_verifier: verifier }
    }
}

fn binding(call: &Call, provider: &LoginProvider, csrf: &str) -> Secret {
    call.settings.sealer.derive(Purpose::UpstreamLogin, &["binding", &provider.name, csrf]).into()
}

pub(super) async fn depart(
    call: &Call,
    provider: &LoginProvider,
    redirects: &dyn RedirectProvider,
    then: &Resumption,
) -> Result<Response, Problem> {
    let csrf = call.csrf_value()?;
    let trip = Trip { binding: binding(call, provider, &csrf), then: then.url() };
    let state =
        call.settings.sealer.seal(Purpose::UpstreamLogin, &trip, Timestamp::now().as_second() + TRIP_SECONDS)?;
    let papers = Papers::new(call, provider, &state);
    let url = redirects.begin(papers.errand()).await.map_err(|error| provider.failed(error))?;
    Ok(call.with_csrf(&csrf, found(url.as_str())))
}

pub(super) async fn get(Path(name): Path<String>, call: Call) -> Response {
    call.answer(arrive(&call, &name).await)
}

async fn arrive(call: &Call, name: &str) -> Result<Response, Problem> {
    let provider = call.settings.provider(name).and_then(|provider| Some((provider, provider.source.redirects()?)));
    let (provider, redirects) =
        provider.ok_or_else(|| Problem::invalid_request("this address names no identity provider"))?;
    if let Some(name) = call.query.repeated(&["state", "code", "iss"]) {
        return Err(Problem::repeated(name));
    }
    let state = call.query.text("state");
    let trip = call.settings.sealer.open::<Trip>(Purpose::UpstreamLogin, state, Timestamp::now());
    let is_ours = |trip: &Trip| call.csrf_cookie().is_some_and(|csrf| trip.binding == binding(call, provider, &csrf));
    let trip = trip.filter(is_ours).ok_or_else(|| {
        Problem::invalid_request("this login has expired, or was started in another browser; start again")
    })?;
    let then = Resumption::parse(&trip.then)?;
    let verdict = match (call.query.get("error"), call.query.get("code")) {
        (None, Some(code)) => {
            let papers = Papers::new(call, provider, state);
            let party = call.known_account(provider).unwrap_or_else(|| throttle::network(call.source).to_string());
            let check = redirects.finish(papers.errand(), code, call.query.get("iss"));
            call.issuer.returns.in_turn(format!("{party} {name}"), check).await?.map_err(|error| {
                let facts = Facts { provider: name, method: Method::Redirect.word(), ..Facts::default() };
                call.audit(Event::Login, Decision::Error("provider_unavailable"), facts);
                Problem::from(provider.failed(error)).audited()
            })?
        }
        (error, _) => {
            let is_a_code = |error: &&str| {
                error.len() <= MAX_ERROR_BYTES && error.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            };
            Verdict::Denied(format!(
                "{name} ended the login: {}",
                error.filter(is_a_code).unwrap_or("it gave no reason")
            ))
        }
    };
    Err(match call.conclude(provider, Method::Redirect, verdict).await? {
        Attempt::Known(person) => {
            return call.mark_as_known(provider, &person.identity, call.start_session(&person, found(&then.url()))?);
        }
        Attempt::Anonymous => {
            Problem::forbidden("access_denied", format!("{name} did not accept this login; start again"))
        }
        Attempt::Denied(why) => Problem::forbidden("access_denied", why),
        Attempt::Unmapped(fault) => Problem::forbidden(fault.reason(), fault.to_string()),
    }
    .audited())
}
